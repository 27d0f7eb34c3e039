"""The checkpoint format: Lightning's, plus one entry of plain data under `shapelight`."""

import pickle
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ..support.classes import find_class
from ..support.errors import InputError
from ..support.files import replacing
from .batch import DataSpec
from .migration import ENTRY, upgrade
from .network import Architecture, ShapeNetwork

NETWORK = "network."
SHARED_KEYS = (ENTRY, "state_dict", "hyper_parameters", "pytorch-lightning_version", "epoch")


@dataclass(frozen=True)
class Saved:
    """What a checkpoint says of its model. docs/training.md explains the entry's keys.

    Attributes:
        arguments: The arguments of the module that `task` names.
        weights: The network's state dict.
    """

    task: str
    architecture: Architecture
    spec: DataSpec
    optimizer: str
    stages: dict[str, int]
    trained: list[str]
    finished: list[str]
    cuts: dict[str, int]
    epochs: int
    learned_from: Tensor
    run: dict[str, Any]
    arguments: dict[str, Any]
    weights: dict[str, Tensor]
    least_confidence: float | None = None

    @classmethod
    def of(cls, checkpoint: Any, name: object = "The checkpoint") -> "Saved":
        """Also brings `checkpoint` to the current format."""
        if not isinstance(checkpoint, dict) or not isinstance(checkpoint.get(ENTRY), dict):
            raise InputError(f"{name} is not a shapelight checkpoint. Use a run's best.ckpt.")
        try:
            upgrade(checkpoint, name)
            entry = dict(checkpoint[ENTRY])
            del entry["format_version"]
            entry["spec"] = DataSpec(**entry["spec"])
            entry["architecture"] = Architecture(**entry["architecture"])
            weights = below(NETWORK, checkpoint["state_dict"])
            return cls(arguments=checkpoint["hyper_parameters"], weights=weights, **entry)
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{name} is incomplete ({error}). Use another checkpoint.") from error

    def module(
        self, presets: Mapping[str, type], wanted: type | None = None, **changes: Any
    ) -> Any:
        """The LightningModule that wrote it, or its subclass `wanted`, without a network yet."""
        kind = find_class(self.task, nn.Module, presets, "model")
        if not hasattr(kind, "build_network"):
            raise InputError(f"The checkpoint names {self.task}, which is not a ShapeModule.")
        kind = wanted if wanted and issubclass(wanted, kind) else kind
        try:
            return kind(**self.arguments | changes)
        except (TypeError, AttributeError) as error:
            raise InputError(f"{kind.__name__} does not take these settings: {error}") from error


def below(prefix: str, weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {key.removeprefix(prefix): weights[key] for key in weights if key.startswith(prefix)}


def read_whole(path: str | Path) -> dict[str, Any]:
    """Reads a checkpoint onto the CPU in the current format, running no code from it."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give a checkpoint: RUN/checkpoints/best.ckpt.")
    damaged = InputError(f"{path} is damaged. Copy it again, or use another checkpoint.")
    try:
        # PyTorch writes checksums, but does not look at them.
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():
                raise damaged
        checkpoint = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except (zipfile.BadZipFile, pickle.UnpicklingError, RuntimeError, EOFError) as error:
        raise InputError(
            f"{path} is cut short, or holds more than tensors and plain data. "
            "Use a checkpoint that shapelight wrote, or copy it again."
        ) from error
    if not are_finite(Saved.of(checkpoint, path).weights):
        raise damaged
    return checkpoint


def read_checkpoint(path: str | Path) -> Saved:
    return Saved.of(read_whole(path))


def load_network(path: str | Path) -> ShapeNetwork:
    """A checkpoint's network, on the CPU and ready for inference."""
    saved = read_checkpoint(path)
    if "." in saved.task:  # The user's own module, which may build it in its own way.
        network = saved.module({}).build_network(saved.spec)
    else:
        network = ShapeNetwork(saved.architecture, saved.spec)
    check_weights(network, saved.weights)
    network.load_state_dict(saved.weights)
    network.trained, network.least_confidence = set(saved.trained), saved.least_confidence
    return network.eval()


def export_checkpoint(ckpt_path: str | Path, out: str | Path, force: bool = False) -> None:
    """Writes a checkpoint to share: all but what only resuming needs."""
    whole = read_whole(ckpt_path)
    with replacing(Path(out), force) as partial, partial.open("wb") as file:
        torch.save({key: whole[key] for key in SHARED_KEYS if key in whole}, file)


def are_finite(weights: Mapping[str, Tensor]) -> bool:
    # A sum is finite only if all its terms are.
    sums = [each.sum() for each in weights.values() if each.is_floating_point()]
    return not sums or bool(torch.stack(sums).isfinite().all())


def check_weights(network: nn.Module, weights: dict[str, Tensor]) -> None:
    """Refuses weights of another architecture, with one line in place of PyTorch's hundreds."""
    expected = {name: value.shape for name, value in network.state_dict().items()}
    found = {name: value.shape for name, value in weights.items()}
    if differing := sorted(name for name, _ in expected.items() ^ found.items()):
        raise InputError(
            f"The checkpoint's weights do not fit the model, starting at {differing[0]}. Use the "
            "architecture that it was trained with, or give it as --model.start_from."
        )
