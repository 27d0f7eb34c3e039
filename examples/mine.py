"""A researcher's own pooling, head, loss, metric and data set. docs/extending.md explains each.

lightning fit --import mine.py --config mine.yaml
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import trimesh
from torch import Tensor, nn
from torchmetrics import MeanAbsoluteError

from shapelight.datamodules import Collection, Shape, ShapeData, Wanted, choose_classes


class Attention(nn.Module):
    """A pooling: each view counts as much as a small network says. `width` is passed in."""

    def __init__(self, width: int, hidden: int = 16) -> None:
        super().__init__()
        self.score = nn.Sequential(nn.Linear(width, hidden), nn.Tanh(), nn.Linear(hidden, 1))

    def forward(self, features: Tensor) -> Tensor:
        """[B, V, C, ...] to [B, C, ...]."""
        shares = self.score(features.movedim(2, -1)).movedim(-1, 2).softmax(1)
        return (shares * features).sum(1)


class Volume(nn.Module):
    """A head. Its parameter names what it reads, and the config names what it gives."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(width, 1)

    def forward(self, features: Tensor) -> Tensor:
        return self.linear(features)[:, 0].float().sigmoid()


class LogError(nn.Module):
    """A loss. It reads the head's output and a target of the data set."""

    def forward(self, volume: Tensor, true_volume: Tensor) -> Tensor:
        return (volume.clamp(min=1e-6) / true_volume).log().abs().mean()


class VolumeError(MeanAbsoluteError):
    """A metric. The parameters of `update` name what it reads."""

    def update(self, volume: Tensor, true_volume: Tensor) -> None:
        super().update(volume, true_volume)


SOLIDS = {
    "box": lambda: trimesh.creation.box(),
    "cone": lambda: trimesh.creation.cone(radius=0.5, height=1),
    "ellipsoid": lambda: trimesh.creation.icosphere(subdivisions=2, radius=0.5),
}


@dataclass(kw_only=True, eq=False)
class Solids(ShapeData):
    """A data set: stretched solids, with the share of their bounding cube that each fills.

    Args:
        count: How many there are of each class.
    """

    count: int = 60

    def find_shapes(self, wanted: Wanted) -> Collection:
        root, classes = Path(self.root or "solids").absolute(), choose_classes(SOLIDS, wanted)
        root.mkdir(parents=True, exist_ok=True)
        shapes = []
        for label, name in enumerate(classes):
            for number in range(self.count):
                # Yours would list files that exist, and look their targets up.
                mesh, path = SOLIDS[name](), root / f"{name}_{number}.stl"
                mesh.apply_scale(np.random.default_rng(number).uniform(0.3, 1, 3))
                if not path.exists():
                    mesh.export(path)
                targets = {"true_volume": mesh.volume / mesh.extents.max() ** 3}
                shapes.append(Shape(f"{name}/{number}", label, mesh=str(path), targets=targets))
        return Collection(root, "generated solids", "seeded", classes, shapes)
