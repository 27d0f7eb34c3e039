"""Brings the checkpoints of earlier releases to the current format, in place."""

import math
from dataclasses import asdict
from typing import Any

from ..support.errors import InputError
from .network import Architecture

FORMAT_VERSION = 2
ENTRY = "shapelight"
# Where version 1 kept the parts that have moved. MultiTask had its backbone in both places.
MOVED = {"encoder.": "", "image_encoder.backbone.": "backbone."}
OPTIMIZERS = {"sgd": "SGD", "adamw": "AdamW", "muon": "Muon"}


def upgrade(checkpoint: dict[str, Any], name: object) -> None:
    if checkpoint[ENTRY].get("format_version") == 1:
        _from_version_1(checkpoint)
    if (version := checkpoint[ENTRY].get("format_version")) != FORMAT_VERSION:
        raise InputError(
            f"{name} has format version {version}, and this shapelight reads up to "
            f"{FORMAT_VERSION}. Upgrade shapelight."
        )


def _from_version_1(checkpoint: dict[str, Any]) -> None:
    """The networks were the module's own children then, and the task implied which there were."""
    entry, arguments = checkpoint[ENTRY], checkpoint["hyper_parameters"]
    weights = {_moved(key): value for key, value in checkpoint["state_dict"].items()}
    checkpoint["state_dict"] = weights
    parts = {key.split(".")[1] for key in weights}
    implied = {"voxel_encoder": "conv3d", "decoder": "deconv3d"}
    architecture = Architecture.among(arguments | {k: implied[k] for k in implied if k in parts})
    # A subclass was recorded without its module, so it opens as the preset that it extends.
    task = "MGNet" if "voxel_encoder" in parts else "MultiTask" if "decoder" in parts else "MVCNN"
    if task == "MGNet" and "image_encoder" in entry["trained"]:
        entry["trained"] = ["backbone", *entry["trained"]]
    entry.update(format_version=2, task=task, architecture=asdict(architecture))
    entry["stages"] = {name: stage["epochs"] for name, stage in arguments["stages"].items()}
    entry["optimizer"] = OPTIMIZERS[arguments["optimizer"]]
    if "data" in entry["run"]:
        entry["run"]["data"]["rules_version"] = 1

    # The optimizer had a group for each number of dimensions, with its parameters in order.
    # Buffers are named along with them here, and resuming passes over those.
    ranges = [(2, 2), (0, 1), (3, math.inf)]
    ranges = ranges if arguments["optimizer"] == "muon" else [(2, math.inf), (0, 1)]
    for optimizer in checkpoint.get("optimizer_states", []):
        for group, (least, most) in zip(optimizer["param_groups"], ranges, strict=False):
            group["param_names"] = [key for key in weights if least <= weights[key].ndim <= most]
    if "Stages" in checkpoint.get("callbacks", {}):
        checkpoint["callbacks"]["StageStopping"] = checkpoint["callbacks"].pop("Stages")


def _moved(key: str) -> str:
    old = next((prefix for prefix in MOVED if key.startswith(prefix)), "")
    return f"network.{MOVED.get(old, '')}{key.removeprefix(old)}"
