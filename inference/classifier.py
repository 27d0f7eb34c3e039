"""A mesh to its likeliest classes, by a trained MVCNN."""

from dataclasses import replace
from pathlib import Path

import torch

from ..geometry import UpAxis
from ..models.checkpoint import load_network
from .inputs import best_device, rendered_images, training_views


class Classifier:
    """Classifies meshes with the model of a checkpoint.

    Example:
        Classifier("best.ckpt")("chair.glb", up="y")  # {"chair": 0.93, "toilet": 0.02, ...}
    """

    def __init__(self, ckpt_path: str | Path) -> None:
        self.device = best_device()
        self.network = load_network(ckpt_path).to(self.device)
        self.network.check_usable("classifier")

    @torch.inference_mode()
    def __call__(self, mesh: str | Path, up: UpAxis | None = None) -> dict[str, float]:
        """Each class and its probability, likeliest first. `up` defaults to the model's."""
        spec = replace(self.network.spec, up=up or self.network.spec.up)
        images = rendered_images(training_views(Path(mesh), spec), spec)
        logits = self.network(images[None].to(self.device), "logits")["logits"]
        probabilities = zip(spec.classes, logits[0].softmax(0).tolist(), strict=True)
        return dict(sorted(probabilities, key=lambda pair: -pair[1]))
