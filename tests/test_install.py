"""`make install`, with a pip that only notes what it is asked and an index on this machine."""

import os
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest
from machines import put_on_path

ROOT = Path(__file__).parents[1]
PIP = """\
import sys
print(*sys.argv[1:], file=open("asked", "a"))
sys.exit(any(word.endswith("/none") for word in sys.argv))
"""


@pytest.fixture
def make(tmp_path, monkeypatch):
    """Runs it in a copy, as a user without root or a card. Returns each build that pip fetched."""
    shutil.copytree(ROOT / ".ci", tmp_path / ".ci")
    for name in ("Makefile", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / "support").mkdir()
    cards = (ROOT / "support/cards.py").read_text().replace("/sys/bus", "bus")
    (tmp_path / "support/cards.py").write_text(cards)
    (tmp_path / "pip.py").write_text(PIP)
    (tmp_path / ".venv").mkdir()
    put_on_path(monkeypatch, tmp_path / ".venv", "python", f'exec {sys.executable} -S "$@"')
    put_on_path(monkeypatch, tmp_path / ".venv", "pip", 'exec .venv/bin/python -m pip "$@"')
    put_on_path(monkeypatch, tmp_path, "id", "echo 1000")
    for name in ("bash", "cat", "echo", "find", "make", "touch", "true"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    for build in ("cpu", "cu126"):
        (tmp_path / "whl" / build / "torch").mkdir(parents=True)
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    index = f"http://127.0.0.1:{server.server_port}/whl"
    environment = {"PATH": str(tmp_path / "bin"), "TORCH_INDEX": index, "PYTHONPATH": os.curdir}

    def run(*options):
        (tmp_path / "asked").write_text("")
        command = ["make", "install", "PYTHON=true", *options]
        subprocess.run(command, cwd=tmp_path, env=environment, check=True)
        lines = [line for line in (tmp_path / "asked").read_text().splitlines() if "torch>" in line]
        return [line.partition(f"{index}/")[2].partition(" ")[0] or "pypi" for line in lines]

    yield run
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(
    ("program", "prints", "builds"),
    [
        ("other", "", ["cpu"]),
        ("sbatch", "", []),
        ("nvidia-smi", "Tesla V100, 580.65.06, 7.0", ["cu126"]),
        ("nvidia-smi", "NVIDIA H100, 580.65.06, 9.0", []),
    ],
)
def test_the_build_fits_the_machine(program, prints, builds, make, tmp_path, monkeypatch):
    put_on_path(monkeypatch, tmp_path, program, f"echo '{prints}'")
    assert make() == builds


def test_it_finishes_without_root_or_pytorchs_index(make, tmp_path, capfd):
    shutil.rmtree(tmp_path / "whl")
    assert make() == []
    assert "--editable .[dev]" in (tmp_path / "asked").read_text()
    printed = capfd.readouterr()
    assert "comes from pip's own index" in printed.out
    assert "sudo apt-get install libusb" in printed.err


def test_a_choice_stays_until_another_is_given(make, tmp_path):
    assert make("TORCH=pypi") == []
    assert make("TORCH=cu126") == ["cu126"]
    (tmp_path / "torch-2.dist-info").mkdir()
    (tmp_path / "torch-2.dist-info/METADATA").write_text("Name: torch\nVersion: 2+cu126\n")
    assert make() == make("TORCH=cu126") == []
    with pytest.raises(subprocess.CalledProcessError):
        make("TORCH=none")
    assert make("TORCH=pypi") == ["pypi"]
