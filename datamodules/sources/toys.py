"""The built-in data set: generated meshes, written once as CLASS/NAME.off."""

import zlib
from pathlib import Path

import numpy as np

from ...geometry import write_mesh
from ..cache import writing_to
from ..classes import Wanted, choose_classes
from ..records import Collection, Shape
from .toy_designs import DESIGNS
from .toy_parts import assemble

# Raise the number when a design changes.
FOLDER = "toy-meshes-v1"


def find_toys(parent: Path, wanted: Wanted, count: int) -> Collection:
    """Writes the meshes that are missing. Each depends only on its name."""
    root = parent.resolve() / FOLDER
    classes = choose_classes(sorted(DESIGNS), wanted)
    shapes = []
    with writing_to(root):
        for label, name in enumerate(classes):
            for number in range(count):
                shape_id = f"{name}/{name}_{number:04}"
                path = root / f"{shape_id}.off"
                if not path.exists():
                    generator = np.random.default_rng(zlib.crc32(shape_id.encode()))
                    write_mesh(assemble(DESIGNS[name](generator)), path)
                shapes.append(Shape(shape_id, label, mesh=str(path)))
    return Collection(
        root, "built-in meshes", "seeded", classes, shapes, mirror="z", benchmark=True
    )
