"""The checkpoint format: Lightning's, plus one entry of plain data under `shapelight`."""

import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ..models.batch import DataSpec
from ..support.errors import InputError

FORMAT_VERSION = 1
ENTRY = "shapelight"


@dataclass(frozen=True)
class Saved:
    """What a checkpoint says of its model.

    Attributes:
        task: The LightningModule's name. It is looked up in a fixed table, never imported.
        arguments: That module's arguments.
        spec: The data that it learned from.
        trained: The parts that have taken training steps.
        finished: The stages that it has completed.
        cuts: As in `Schedule`.
        epochs: The epochs that it has completed.
        learned_from: The fingerprints of the shapes that it has trained on.
        run: The rest of the config, where the command line wrote the checkpoint.
        weights: The state dict.
    """

    task: str
    arguments: dict[str, Any]
    spec: DataSpec
    trained: list[str]
    finished: list[str]
    cuts: dict[str, int]
    epochs: int
    learned_from: Tensor
    run: dict[str, Any]
    weights: dict[str, Tensor]

    @classmethod
    def of(cls, checkpoint: Any, name: object = "The checkpoint") -> "Saved":
        if not isinstance(checkpoint, dict) or not isinstance(checkpoint.get(ENTRY), dict):
            raise InputError(f"{name} is not a shapelight checkpoint. Use a run's best.ckpt.")
        entry = dict(checkpoint[ENTRY])
        if (version := entry.pop("format_version", None)) != FORMAT_VERSION:
            raise InputError(
                f"{name} has format version {version}, and this shapelight reads "
                f"{FORMAT_VERSION}. Upgrade shapelight."
            )
        try:
            entry["spec"] = DataSpec(**entry["spec"])
            return cls(
                arguments=checkpoint["hyper_parameters"], weights=checkpoint["state_dict"], **entry
            )
        except (KeyError, TypeError) as error:
            raise InputError(f"{name} is incomplete ({error}). Use another checkpoint.") from error


def read_checkpoint(path: str | Path) -> Saved:
    """Reads a checkpoint onto the CPU, running no code from it."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give a checkpoint: RUN/checkpoints/best.ckpt.")
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except (pickle.UnpicklingError, RuntimeError, OSError, EOFError) as error:
        raise InputError(
            f"{path} is cut short, or holds more than tensors and plain data. "
            "Use a checkpoint that shapelight wrote, or copy it again."
        ) from error
    return Saved.of(checkpoint, path)


def check_weights(network: nn.Module, weights: dict[str, Tensor]) -> None:
    """Refuses weights of another architecture, with one line in place of PyTorch's hundreds."""
    expected = {name: value.shape for name, value in network.state_dict().items()}
    found = {name: value.shape for name, value in weights.items()}
    if differing := sorted(name for name, _ in expected.items() ^ found.items()):
        raise InputError(
            f"The checkpoint's weights do not fit the model, starting at {differing[0]}. "
            "Use the architecture that the checkpoint was trained with."
        )
