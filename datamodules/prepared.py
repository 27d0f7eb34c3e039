"""A data set without Lightning: its files found, cached and split."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, cast

import torch

from ..geometry import UpAxis
from ..models.augmentation import Augmentation
from ..models.batch import Batch, DataSpec, Needs
from ..support.errors import InputError, unknown_choice
from ..support.progress import notice
from . import findings, products
from .classes import Wanted, find_class, match_classes
from .copies import copies_across
from .dataset import CachedShapes, Fresh
from .locations import cache_root
from .needed import made_up, needed_products, views_product
from .records import SPLITS, Collection, Shape, Split
from .sampler import Request
from .scenes import views_in_new_pose
from .settings import DataSettings
from .splits import make_splits
from .stock import Stock

R2N2_VIEW_SIZE = 137


@dataclass(kw_only=True, eq=False)
class PreparedShapes(DataSettings):
    """Views and voxel grids of labelled shapes, served from a cache that is built on first use."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._splits: dict[Split, list[Shape]] = {}
        self._model_classes: list[str] = []
        self._learned: DataSpec | None = None
        self._said: set[str] = set()
        self.quiet = False  # Whether to keep back the notices of what it finds.

    def find_shapes(self, wanted: Wanted) -> Collection:
        """Lists the data set's files, without reading them."""
        raise NotImplementedError

    @property
    def up_axis(self) -> str:
        """The axis that points up in the data set's mesh files, unless their format defines one."""
        return "y"

    @property
    def forced_up(self) -> UpAxis | None:
        """The axis that points up whatever the format defines."""
        return cast(UpAxis, self.up_axis) if self.rules_version == 1 else None

    @cached_property
    def collection(self) -> Collection:
        wanted = [self.classes] if isinstance(self.classes, str | int) else self.classes
        try:
            found = self.find_shapes(wanted)
        except InputError:
            if not (wanted and self._model_classes):
                raise
            # A checkpoint brings its list of classes along, and new data may have only some.
            here, known = self.find_shapes(None).classes, self._model_classes
            wanted = [one for one in wanted if find_class(here, one) or not find_class(known, one)]
            found = self.find_shapes(wanted or None)
        self._say(findings.unused_files(found.unused))
        if up := self.forced_up:
            return replace(found, shapes=[replace(s, up=up) if s.mesh else s for s in found.shapes])
        return found

    @cached_property
    def stock(self) -> Stock:
        return Stock(self.collection, cache_root(self.cache_dir))

    @cached_property
    def spec(self) -> DataSpec:
        found = self.collection
        colour, view_size = found.colour, R2N2_VIEW_SIZE if found.colour else self.image_size
        learned, in_rooms = self._learned, bool(self.photo_like and self.photo_like.rooms)
        if made_up(self, found):
            colour, view_size = True, 2 * self.image_size
        if found.photos:
            colour, view_size = (
                (learned.colour, learned.view_size) if learned else (True, self.image_size)
            )
        return DataSpec(
            classes=list(dict.fromkeys(self._model_classes + self._class_names)),
            rig=self.rig,
            up=self.up_axis,
            view_size=self.view_size or view_size,
            colour=colour,
            image_size=self.image_size,
            crop=self.crop,
            resolution=self.resolution,
            photos=found.photos,
            on_black=learned.on_black if learned else found.photos or self.photo_like is not None,
            surroundings=learned.surroundings if learned else found.photos or in_rooms,
            mirror=learned.mirror if learned else self.augmentation.mirror,
        )

    @property
    def view_count(self) -> int:
        """How many views each shape has."""
        return views_product(self, self.collection, self.spec, self.stock.digest).shape[0]

    @property
    def augmentation(self) -> Augmentation:
        """`augment`, where `mirror: auto` has become the data's own axis, if it has one."""
        if self.augment.mirror != "auto":
            return self.augment
        return replace(self.augment, mirror=self.collection.mirror)

    def use_classes(self, names: Sequence[str]) -> None:
        """Labels the shapes by a model's classes, matched by name. Other classes follow those."""
        if list(names) != self._model_classes:
            self._model_classes, self._splits = list(names), {}
            vars(self).pop("spec", None)

    def adapt_to(self, learned: DataSpec) -> None:
        """Serves the shapes as a model that has learned from other data expects them."""
        self.use_classes(learned.classes)
        if learned != self._learned:
            self._learned = learned
            if self.collection.photos:
                self.stock.stores.pop("views", None)
            vars(self).pop("spec", None)

    def test_all_unless_learned(self, learned_from: torch.Tensor) -> None:
        """Makes your data with no parts of its own all test data, if a model knows none of it."""
        found = self.collection
        if found.benchmark or self.rules_version == 1 or any(s.split for s in found.shapes):
            return
        if len(learned_from) and not self._learned_among(found.shapes, learned_from):
            self.test_fraction, self._splits = 1, {}
            self._say([f"The model has learned from none of {found.root}, so all of it is tested."])

    def prepare(self, needs: Needs) -> None:
        """Caches what `needs` asks for, and makes the splits."""
        found = self.collection
        findings.check_needs(found, needs, self.random_poses)
        if (needs.views or 0) > self.view_count:
            raise InputError(
                f"The model asks for {needs.views} views of a shape, but the data has "
                f"{self.view_count}. Ask for fewer, or use a rig with more."
            )
        wanted = needed_products(self, found, self.spec, self.stock.digest, needs)
        if self._compares_meshes:
            wanted += [products.signatures(self.spec.up)]
        if self.stock.open(*wanted) or not self._splits:
            self._splits = {}  # They stay empty if the new ones are refused.
            self._splits = self._make_splits()

    @property
    def refuses_copies(self) -> bool:
        """Whether a shape on two sides of the split stops a run."""
        return not (self.allow_copies or self.collection.benchmark or self.rules_version == 1)

    def shapes(self, split: Split) -> list[Shape]:
        """A split's shapes. A batch's `index` is a position in this list."""
        if split not in SPLITS:
            raise unknown_choice("split", split, SPLITS)
        if not self._splits:
            self.prepare(Needs(views=0))
        return self._splits[split]

    @property
    def skipped(self) -> list[str]:
        return list(self.stock.failures.values())

    def fingerprints(self, split: Split) -> torch.Tensor:
        """[2N] int64, by which a split's shapes are known again, under their own ids or others."""
        shapes, number = self.shapes(split), self.stock.fingerprint
        numbers = [number(shape, named) for shape in shapes for named in (True, False)]
        return torch.tensor(numbers, dtype=torch.int64)

    def check_unseen(self, split: Split, learned_from: torch.Tensor) -> None:
        """Refuses a split with shapes that a model has trained on, by their `fingerprints`."""
        if learned := self._learned_among(self.shapes(split), learned_from):
            raise findings.learned_error(split, learned)

    def describe(self) -> dict[str, Any]:
        """Which shapes are where, as plain data."""
        classes, rule = self.spec.classes, self.collection.split
        labels = {name: Counter(shape.label for shape in self.shapes(name)) for name in SPLITS}
        return {
            "source": self.collection.source + (", in random poses" if self.random_poses else ""),
            "split": "all" if rule == "seeded" and self.test_fraction == 1 else rule,
            "split_seed": self.split_seed,
            "classes": classes,
            "counts": {
                split: {name: labels[split][label] for label, name in enumerate(classes)}
                for split in SPLITS
            },
            "ids": {split: [shape.id for shape in self.shapes(split)] for split in SPLITS},
            "skipped": self.skipped,
            "unused": list(self.collection.unused),
            "copies": copies_across(self._splits, self.stock.shape_keys()),
        }

    def fetch(
        self, split: Split, indices: Sequence[int], needs: Needs, seed: int | None = None
    ) -> Batch:
        """These shapes as one batch, on the CPU. With a `seed` it varies as training batches do."""
        self.prepare(needs)
        varied = None if seed is None else (seed, 0)
        return self._dataset(split)[Request([int(index) for index in indices], needs, varied)]

    @property
    def _class_names(self) -> list[str]:
        """The collection's classes, as the model spells them."""
        return match_classes(self.collection.classes, self._model_classes)

    @cached_property
    def _compares_meshes(self) -> bool:
        return any(shape.mesh and not shape.grid for shape in self.collection.shapes)

    def _learned_among(self, shapes: list[Shape], learned_from: torch.Tensor) -> list[str]:
        """Their ids. Renamed copies count wherever copies across the split would."""
        known, number = set(learned_from.tolist()), self.stock.fingerprint
        ways = (True, False) if self.refuses_copies else (True,)
        return [s.id for s in shapes if any(number(s, named) in known for named in ways)]

    def _say(self, messages: list[str]) -> None:
        for message in messages:
            if not self.quiet and message not in self._said:
                self._said.add(message)
                notice(message)

    def _make_splits(self) -> dict[Split, list[Shape]]:
        """Bad shapes go last, so that no other shape's side depends on what was prepared."""
        found, failures = self.collection, self.stock.failures
        if failures:
            listing = self.stock.list_failures()
            self._say([findings.bad_files(found, failures, listing, self.skip_bad)])
        fractions = self.test_fraction if found.split == "seeded" else 0, self.val_fraction
        # A benchmark's drawn parts must not move.
        keys = self.stock.shape_keys(by_geometry=self.rules_version > 1 and not found.benchmark)
        drawn = make_splits(found.shapes, keys, *fractions, self.split_seed)
        labels = [self.spec.classes.index(name) for name in self._class_names]
        splits = {
            name: [s.labelled(labels[s.label]) for s in part if s.id not in failures]
            for name, part in drawn.items()
        }
        if copies := copies_across(splits, self.stock.shape_keys()):
            if self.refuses_copies:
                raise findings.copies_error(found.root, copies)
            self._say([findings.copies_note(copies)])
        if self._model_classes in ([], found.classes):
            self._say(findings.small_classes(splits, self.spec.classes))
        elif new := self.spec.classes[len(self._model_classes) :]:
            self._say([findings.unknown_classes(new)])
        return splits

    def _dataset(self, split: Split) -> CachedShapes:
        fresh: Fresh | None = None
        if photo_like := made_up(self, self.collection):
            fresh = partial(photo_like.fresh_views, self.spec, self.random_poses)
        elif self.random_poses:
            fresh = partial(views_in_new_pose, self.spec)
        return CachedShapes(self.shapes(split), self.stock.stores, fresh)
