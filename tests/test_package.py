"""The project as it installs."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from shapelight.commands.config import shipped_configs
from shapelight.commands.study_file import shipped_studies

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


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_the_docs_name_only_files_and_configs_that_exist(page):
    text = page.read_text()
    links = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []
    configs = re.findall(r"\b((?:quickstart|cpu|paper|best)/\w+)[` \n]", text)
    assert set(configs) <= {*shipped_configs(), *shipped_studies()}


def test_the_manuals_python_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/configs.md").read_text(), re.S)
    names = {}
    exec(example, names)
    assert names["model"].results["test/accuracy"] > 1 / 6
    assert (tmp_path / "checkpoints/best.ckpt").exists()
