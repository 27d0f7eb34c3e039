"""The project as it installs."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


# Each may import only those after it.
LAYERS = ["commands", "reports", "lightning_modules", "callbacks", "inference", "datamodules"]
LAYERS += ["models", "metrics", "pictures", "geometry", "support"]


def test_the_wheel_holds_every_source_file_and_config(installed):
    def files(root):
        found = [path for name in [*LAYERS, "configs"] for path in (root / name).rglob("*.*")]
        return {path.relative_to(root) for path in found if "__pycache__" not in path.parts}

    assert files(installed / "shapelight") == files(ROOT)
    assert (installed / "shapelight/py.typed").exists()


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_down_and_leave_lightnings_private_names_alone(layer):
    banned = set(LAYERS[: LAYERS.index(layer)])
    banned |= {"lightning"} if layer in ("inference", *LAYERS[-5:]) else set()
    banned |= {"torch"} if layer in LAYERS[-3:] else set()
    for path in (ROOT / layer).rglob("*.py"):
        text, dots = path.read_text(), len(path.relative_to(ROOT).parts)
        named = re.findall(rf"^ *(?:from|import) (?:\.{{{dots}}}(?: import )?)?(\w+)", text, re.M)
        assert not banned & set(named), path
        assert not re.findall(r"(?:trainer|strategy|logger|loop)\.(_[a-z]\w*)", text), path


def test_help_and_geometry_import_no_torch():
    program = (
        "import sys; from shapelight.commands import main, render, report;"
        "print(*{'torch', 'lightning', 'open3d'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == ""
