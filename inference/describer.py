"""The networks that turn meshes and pictures into the descriptors that an index compares."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
import safetensors.torch
import torch
from PIL import Image
from safetensors import SafetensorError
from torch import Tensor, nn
from torch.nn import functional

from ..geometry import Mesh, cameras
from ..geometry.principal_pose import principal_pose
from ..geometry.scene import Scene
from ..models.backbone import Backbone
from ..models.batch import DataSpec
from ..models.checkpoint import check_weights, load_network
from ..models.devices import best_device
from ..models.network import Architecture, ShapeNetwork
from ..support.errors import InputError
from .fast import QuickNetwork, in_batches
from .index_files import model_source
from .index_store import Description, IndexStore, create_store, damaged, open_store
from .inputs import rendered_images, rendered_shape
from .space import Block
from .thumbnails import scene_thumbnail

if TYPE_CHECKING:
    from ..pictures.finding import FoundObject
    from .view_matching import Codes

Item = TypeVar("Item")
Weights = dict[str, Tensor]


class Prepared(NamedTuple):
    """A mesh, ready for the network.

    Attributes:
        images: [V, C, S, S], which give the descriptor.
        description: What needs no network.
        photo_views: The pictures that photos are matched against, if those are others.
    """

    images: Tensor
    description: Description
    photo_views: Sequence[Image.Image] = ()


class Describer:
    """Describes a mesh by the pooled features of a model's views.

    Make one with `pretrained` or `from_checkpoint`.

    Args:
        settings: The architecture and the preprocessing, as plain data. Those of format version 1
            have no `kind`; they run in float32, and may end in class `centres`.
        load_view_weights: Gives those of the second network, which a pretrained describer has for
            photos.
    """

    source: list[str] | None = None

    def __init__(
        self, settings: dict[str, Any], load_view_weights: Callable[[], Weights] = dict
    ) -> None:
        self._load_view_weights = load_view_weights
        self.settings, self.spec = settings, DataSpec(**settings["spec"])
        centres = settings.get("centres", 0)
        architecture = Architecture.among(settings | {"classifier": "centres" if centres else None})
        spec = DataSpec(**settings["spec"] | {"classes": [""] * centres}) if centres else self.spec
        self.device = best_device()
        self.network = ShapeNetwork(architecture, spec).to(self.device).eval()
        parts = dict(self.network.named_children())
        self.parts = nn.ModuleDict({k.replace("classifier", "centres"): parts[k] for k in parts})

    @cached_property
    def quick(self) -> QuickNetwork:
        return QuickNetwork(self.network, self.run, exact="kind" not in self.settings)

    @staticmethod
    def pretrained(backbone: str | None = None, weights: str | Path | None = None) -> "Describer":
        """A timm model with its published weights, which are downloaded, or those in a file."""
        from .pose_free import MESH_BACKBONE, PoseFreeDescriber, pose_free_settings

        settings = pose_free_settings(backbone or (MESH_BACKBONE if weights else None))

        def view_weights() -> Weights:
            network = Backbone(settings["view_backbone"], 3, settings["spec"]["image_size"])
            _load_pretrained(network, weights, " With --no-photos, this model is not needed.")
            return _weights_of(network.bfloat16())

        describer = PoseFreeDescriber(settings, view_weights)
        _load_pretrained(describer.network.backbone, weights)
        describer.source = model_source(None, backbone, weights)
        return describer

    @staticmethod
    def from_checkpoint(ckpt_path: str | Path) -> "Describer":
        """A trained MVCNN without its classifier, which would draw unseen classes to its own."""
        network = load_network(ckpt_path)
        network.check_usable("pooling")
        chosen = {key: getattr(network.architecture, key) for key in ("backbone", "pooling")}
        chosen |= {"pool_after": network.pool_after, "spec": asdict(network.spec)}
        describer = Describer(chosen | {"kind": "trained"})
        for name, part in describer.parts.items():
            weights = network.get_submodule(name).state_dict()
            check_weights(part, weights)
            part.load_state_dict(weights)
        describer.source = model_source(ckpt_path, None, None)
        return describer

    @staticmethod
    def from_store(store: IndexStore) -> "Describer":
        from .pose_free import PoseFreeDescriber

        folder, about = store.folder, store.about
        settings, weights = about["model"], _stored(store, "weights", about["fingerprint"])

        def view_weights() -> Weights:
            with open_store(folder) as again:
                return _stored(again, "view_weights", about.get("view_fingerprint"))

        kind = PoseFreeDescriber if settings.get("kind") == "pose_free" else Describer
        try:
            describer = kind(settings, view_weights)
            describer.parts.load_state_dict(weights)
        except (RuntimeError, KeyError, TypeError) as error:
            raise InputError(
                f"{store.folder}: its weights do not fit its model's classes as they are now. "
                "Use the code that made it, or delete it and run `lightning index` again."
            ) from error
        return describer

    @property
    def weights(self) -> Weights:
        return _weights_of(self.parts)

    @cached_property
    def view_weights(self) -> Weights:
        return self._load_view_weights()

    def create_index(self, folder: Path, facts: dict[str, Any]) -> None:
        """Writes an index without shapes, which holds the model. `facts` go into its `about`."""
        tables = {
            "weights": self.weights,
            "view_weights": self.view_weights if facts["photos"] else {},
        }
        about = facts | {"model": self.settings, "blocks": self.blocks}
        about |= {
            "default_up": self.spec.up or None,
            "fingerprint": self.fingerprint,
            "source": self.source,
        }
        about["view_fingerprint"] = _fingerprint(self.settings, tables["view_weights"])
        create_store(folder, about, {name: _packed(each) for name, each in tables.items()})

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that descriptors depend on."""
        return _fingerprint(self.settings, self.weights)

    @property
    def blocks(self) -> list[Block]:
        return [(self.network.sizes["width"], 1.0)]

    def shares_model(self, other: "Describer") -> bool:
        """Whether it has all the weights of `other`, whatever it does with them."""
        own = self.weights
        return all(name in own and own[name].equal(each) for name, each in other.weights.items())

    def describe_query(self, mesh: Mesh) -> Description:
        return self.finish([self.prepare(mesh, photos=False)])[0]

    def describe_all(
        self, items: Sequence[Item], read: Callable[[Item], Mesh], photos: bool = False
    ) -> Iterator[Description | InputError]:
        """With `photos`, it adds what only photos are matched against."""
        size = self.get_ready(len(items), photos)
        return in_batches(items, lambda item: self.prepare(read(item), photos), self.finish, size)

    def get_ready(self, meshes: int, photos: bool) -> int:
        """Prepares for so many meshes, and returns their batch size."""
        return self.quick.get_ready(meshes, self.images_shape)

    def describe_objects(self, objects: "Sequence[FoundObject]") -> "np.ndarray | list[Codes]":
        """The descriptor of pictures of one object."""
        from .photos import object_image

        images = torch.stack([object_image(found, self.spec) for found in objects])
        return self.quick(images[None])[0].numpy()

    @property
    def images_shape(self) -> tuple[int, ...]:
        """That of a mesh's images, [V, C, S, S]."""
        return rendered_shape(self.spec)

    def prepare(self, mesh: Mesh, photos: bool) -> Prepared:
        scene = Scene.of_mesh(mesh)
        # A random rig has one seed for all files, so that copies of a shape look alike.
        views = scene.views(cameras(self.spec.rig), self.spec.view_size)
        known = Description(np.empty(0), scene_thumbnail(scene), principal_pose(scene).moments)
        return Prepared(rendered_images(views, self.spec), known)

    def run(self, network: Any, images: Tensor) -> Tensor:
        wanted = "descriptors" if "centres" in self.parts else "features"
        return functional.normalize(network(images, wanted)[wanted].float())

    def finish(self, batch: list[Prepared]) -> list[Description]:
        descriptors = self.quick(torch.stack([each.images for each in batch])).numpy()
        return [
            each.description._replace(descriptor=descriptor)
            for each, descriptor in zip(batch, descriptors, strict=True)
        ]


def _load_pretrained(backbone: Backbone, file: str | Path | None, advice: str = "") -> None:
    try:
        backbone.load_pretrained(Path(file) if file else None)
    except InputError as error:
        # Its second line is advice for `fit`.
        raise InputError(
            f"{str(error).splitlines()[0]}\nGive a local file (--weights FILE), another "
            f"backbone (--backbone NAME) or a trained MVCNN (--ckpt_path FILE).{advice}"
        ) from error


def _weights_of(network: nn.Module) -> Weights:
    return {name: value.cpu().contiguous() for name, value in network.state_dict().items()}


def _packed(weights: Weights) -> Iterator[tuple[str, bytes]]:
    return ((name, safetensors.torch.save({name: each})) for name, each in weights.items())


def _stored(store: IndexStore, table: str, fingerprint: str | None) -> Weights:
    weights: Weights = {}
    try:
        for packed in store.weights(table):
            weights |= safetensors.torch.load(packed)
    except (SafetensorError, TypeError) as error:
        raise damaged(store.folder, "its model cannot be read") from error
    if _fingerprint(store.about["model"], weights) != fingerprint:
        raise damaged(store.folder, "its model did not make its descriptors")
    return weights


def _fingerprint(settings: dict[str, Any], weights: Weights) -> str:
    whole = sha256(json.dumps(settings, sort_keys=True).encode())
    for name, value in sorted(weights.items()):
        whole.update(name.encode())
        whole.update(value.flatten().view(torch.uint8).numpy().data)
    return whole.hexdigest()
