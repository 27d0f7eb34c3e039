"""The project as it installs."""

import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from shapelight.commands.config import shipped_configs

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_every_source_file_and_config(tmp_path):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    folders = [path.parent.name for path in ROOT.glob("*/__init__.py")]
    folders = [folder for folder in folders if folder != "benchmarks"]
    copy = tmp_path / "copy"
    for folder in folders:
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("__init__.py", "py.typed"):
        shutil.copy(ROOT / file, copy)
    expected = {
        f"shapelight/{path.relative_to(copy).as_posix()}"
        for path in copy.rglob("*")
        if path.is_file()
    }
    for file in ("pyproject.toml", project["project"]["readme"], "LICENSE"):
        shutil.copy(ROOT / file, copy)

    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path]
    subprocess.run(build, cwd=copy, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected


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
    assert set(configs) <= set(shipped_configs())


def test_the_manuals_python_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/configs.md").read_text(), re.S)
    names = {}
    exec(example, names)
    assert names["model"].results["test/accuracy"] > 1 / 6
    assert (tmp_path / "checkpoints/best.ckpt").exists()
