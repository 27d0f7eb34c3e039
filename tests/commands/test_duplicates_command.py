import json

import numpy as np
import pytest
from runs import checkpoint, lightning

from shapelight.geometry import Mesh, write_mesh
from shapelight.support.errors import InputError

POINTS = np.array([[0, 0, 0], [4, 0, 0], [0, 2, 0], [0, 0, 1.0]])
FACES = [[0, 1, 2], [0, 2, 3], [0, 3, 1], [1, 3, 2]]
SHAPES = {
    "left.stl": POINTS,
    "old/<b>left.glb": POINTS[:, [1, 2, 0]] * 25.4,
    "other.off": POINTS * [1, 3, 1],
    "right.obj": POINTS * [-1, 1, 1],
}


@pytest.fixture
def folder(tmp_path):
    for name, points in SHAPES.items():
        write_mesh(Mesh(points, FACES), tmp_path / "parts" / name)
    return tmp_path / "parts"


def expected(folder):
    left, copy, _, right = (str(folder / name) for name in SHAPES)
    return [
        {"files": [left, copy], "kind": "exact", "shapes": [[left, copy]]},
        {"files": [left, copy, right], "kind": "mirror", "shapes": [[left, copy], [right]]},
    ]


def test_the_good_files_are_grouped_and_the_bad_ones_named(folder, capsys):
    (folder / "empty.ply").touch()
    before = sorted(folder.rglob("*"))
    with pytest.raises(InputError, match=r"(?s)1 of 5.*empty\.ply: it is empty"):
        lightning("duplicates", folder, "--json")
    assert json.loads(capsys.readouterr().out) == expected(folder)
    assert sorted(folder.rglob("*")) == before


def test_the_page_keeps_names_as_text_and_replaces_no_other_file(folder, tmp_path, capsys):
    page = tmp_path / "page.html"
    page.write_text("mine")
    with pytest.raises(InputError, match="--force"):
        lightning("duplicates", folder, "--html", page)
    assert capsys.readouterr().out.count("mirror") == 3
    lightning("duplicates", folder, "--html", page, "--force")
    lightning("duplicates", folder, "--html", page)
    assert page.read_text().count("<img") == 5
    assert "old/&lt;b&gt;left.glb" in page.read_text()


def test_an_index_stands_for_its_files(folder, tmp_path, mvcnn_run, capsys):
    lightning("index", folder, "--ckpt_path", checkpoint(mvcnn_run), "--out", tmp_path / "index")
    write_mesh(Mesh(POINTS, FACES), folder / "not indexed.stl")
    capsys.readouterr()
    lightning("duplicates", tmp_path / "index", "--json")
    assert json.loads(capsys.readouterr().out) == expected(folder)
    folder.rename(tmp_path / "moved")
    with pytest.raises(InputError, match="which is not there"):
        lightning("duplicates", tmp_path / "index")
