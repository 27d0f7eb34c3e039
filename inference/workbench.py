"""All that an index and a checkpoint can say of one file."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

from PIL import Image

from .. import inference
from ..geometry import MESH_SUFFIXES, Mesh, UpAxis, read_mesh
from ..models.checkpoint import load_network
from ..pictures.files import PICTURE_SUFFIXES, open_picture
from ..pictures.finding import from_shown
from ..support.errors import InputError
from .labelling import UNKNOWN
from .photos import find_object
from .shape_index import Match

TOP_CLASSES, TOP_MATCHES = 5, 12
SHOWN_SIDE = 512


@dataclass
class Answer:
    """What is not known stays empty.

    Attributes:
        taken: A photo in a square of SHOWN_SIDE pixels, with the object outlined.
        mesh: The shape in a photo, or a mesh file's own, with y up.
        classes: The likeliest classes: a mesh's probabilities, or the votes of a photo's matches.
        unknown: Whether a mesh is too unlike all classes to belong to one.
        matches: The nearest shapes, each with a WebP picture of it.
    """

    taken: Image.Image | None = None
    mesh: Mesh | None = None
    classes: dict[str, float] = field(default_factory=dict)
    unknown: bool = False
    matches: list[tuple[Match, bytes]] = field(default_factory=list)


class Workbench:
    """Holds an index, a checkpoint's model, or both."""

    def __init__(
        self, index: Path | None = None, ckpt_path: Path | None = None, threshold: float = 0.3
    ) -> None:
        if not (index or ckpt_path):
            raise InputError("Give --ckpt_path for a trained model, --index for an index, or both.")
        self.index = inference.ShapeIndex(index) if index else None
        self.reconstructor, self.classifier, self.examples = None, None, None
        if ckpt_path:
            network = load_network(ckpt_path)
            if "classifier" in network.wiring.parts:
                self.classifier = inference.Classifier(network)
            if "decoder" in network.wiring.parts or not self.classifier:
                self.reconstructor = inference.Reconstructor(network, threshold)
        if self.index:
            with suppress(InputError):  # Without a folder for each class, it is only searched.
                self.examples = inference.IndexClassifier(self.index)

    @property
    def takes_photos(self) -> bool:
        return bool(self.reconstructor) or self._searches_by_photo

    @property
    def _searches_by_photo(self) -> bool:
        return self.index is not None and self.index.about.get("photos", True)

    @property
    def takes_meshes(self) -> bool:
        return bool(self.index or self.classifier)

    def answer(self, path: Path, point: Sequence[float] | None = None) -> Answer:
        """For a mesh or a photo. `point` picks the object at that pixel of an answer's `taken`."""
        if path.name.lower().endswith(MESH_SUFFIXES):
            return self._of_mesh(path)
        if path.name.lower().endswith(PICTURE_SUFFIXES):
            return self._of_photo(path, point)
        raise InputError(
            f"{path} is neither a mesh nor a picture. Use a format such as GLB, OBJ, STL or JPEG."
        )

    def _of_mesh(self, path: Path) -> Answer:
        if self.index:
            matches = self.index.search_mesh(path, TOP_MATCHES)
            answer = Answer(mesh=self.index.read(path), matches=self._pictured(matches))
        elif self.classifier:
            up = cast(UpAxis, self.classifier.network.spec.up)
            answer = Answer(mesh=read_mesh(path, default_up=up))
        else:
            raise InputError(f"{path} is a mesh, but this model takes photos. Add an --index.")
        if classifier := self.classifier or self.examples:
            label = classifier.label(path)
            answer.classes = dict(list(label.classes.items())[:TOP_CLASSES])
            answer.unknown = label.name == UNKNOWN
        return answer

    def _of_photo(self, path: Path, point: Sequence[float] | None) -> Answer:
        if not self.takes_photos:
            if self.index:
                self.index.check_takes_pictures()
            raise InputError(f"{path} is a picture, but this model takes meshes. Add an --index.")
        if point is not None:
            point = from_shown(point, open_picture(path)[0].size, SHOWN_SIDE)
        found = find_object(path, point=point)
        answer = Answer(taken=found.shown(SHOWN_SIDE))
        if self.reconstructor:
            answer.mesh = self.reconstructor.of_object(found, path).mesh("smooth")
        if self.index and self._searches_by_photo:
            matches = self.index.search_objects([found], TOP_MATCHES)
            answer.matches, answer.classes = self._pictured(matches), self._votes(matches)
        return answer

    def _votes(self, matches: list[Match]) -> dict[str, float]:
        """Each class's share, where the nth match has 1 / n of a vote."""
        votes: dict[str, float] = defaultdict(float)
        for rank, match in enumerate(matches, 1):
            if self.examples and (name := self.examples.class_of(match.name)):
                votes[name] += 1 / rank
        likeliest = sorted(votes, key=lambda name: -votes[name])[:TOP_CLASSES]
        return {name: votes[name] / sum(votes.values()) for name in likeliest}

    def _pictured(self, matches: list[Match]) -> list[tuple[Match, bytes]]:
        assert self.index
        return list(zip(matches, self.index.thumbnails(matches), strict=True))
