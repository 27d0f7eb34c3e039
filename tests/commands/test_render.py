import gzip
import sys

import numpy as np
import pytest
from PIL import Image

from shapelight.commands.main import main, run
from shapelight.geometry import read_mesh, render, write_mesh
from shapelight.support.errors import InputError

TETRAHEDRON = b"OFF\n4 4 0\n0 0 0\n3 0 0\n0 2 0\n0 0 1\n3 0 1 2\n3 0 1 3\n3 0 2 3\n3 1 2 3\n"
SMALL = ["--rig", "ring1", "--size", "16"]


def write(path, data=TETRAHEDRON):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return str(path)


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize(
    ("flags", "up", "rig", "size"),
    [
        ([], "z", "ring12", 224),
        (["--up", "y", "--rig", "isocube24", "--size", "32"], "y", "isocube24", 32),
    ],
)
def test_pictures_hold_the_rendered_greys_on_transparency(tmp_path, flags, up, rig, size):
    mesh = write(tmp_path / "shape.v2.off")
    run(["render", mesh, "--out", str(tmp_path / "out"), *flags])
    views = render(read_mesh(mesh, up), rig, size)
    assert names(tmp_path / "out") == [f"shape.v2_{i + 1:02}.png" for i in range(len(views))]
    for name, view in zip(names(tmp_path / "out"), views, strict=True):
        picture = np.asarray(Image.open(tmp_path / "out" / name))
        assert np.array_equal(picture, np.dstack([view, 255 * (view > 0)]))


def test_inputs_with_one_stem_do_not_overwrite_each_other(tmp_path):
    folder = tmp_path / "in"
    first = write(folder / "a/chair.off")
    write(folder / "b/Chair.OFF")
    write(folder / "c/chair.off.gz", gzip.compress(TETRAHEDRON))
    write(folder / "d/chair-2.off")
    write(folder / "__MACOSX/._chair.off", b"clutter")
    run(["render", str(folder), first, "--out", str(tmp_path / "out"), *SMALL])
    stems = ["Chair-3", "chair-2", "chair-4", "chair"]
    assert names(tmp_path / "out") == [f"{stem}_01.png" for stem in stems]


def test_bad_files_are_all_named_and_the_rest_are_done(tmp_path, monkeypatch):
    files = [write(tmp_path / "a.off", b""), str(tmp_path / "b.off"), write(tmp_path / "c.off")]
    monkeypatch.setattr(sys, "argv", ["", "render", *files, "--out", str(tmp_path / "out"), *SMALL])
    with pytest.raises(SystemExit, match=r"(?s)2 of 3.*a.off: it is empty.*b.off: No such file"):
        main()
    assert names(tmp_path / "out") == ["c_01.png"]


def test_a_folder_without_meshes_is_an_error(tmp_path):
    with pytest.raises(InputError, match=r"has no \.off"):
        run(["render", str(tmp_path), "--out", str(tmp_path / "out")])


def test_other_pictures_are_replaced_only_with_force(tmp_path):
    arguments = ["render", write(tmp_path / "a.off"), "--out", str(tmp_path), *SMALL]
    run(arguments)
    run(arguments)
    first = (tmp_path / "a_01.png").read_bytes()
    with pytest.raises(InputError, match=r"a_01\.png.*--force"):
        run([*arguments, "--up", "y"])
    assert (tmp_path / "a_01.png").read_bytes() == first
    run([*arguments, "--up", "y", "--force"])
    assert (tmp_path / "a_01.png").read_bytes() != first


def test_a_glb_stands_upright_without_an_option(tmp_path):
    mesh = read_mesh(write(tmp_path / "a.off"))
    write_mesh(mesh, tmp_path / "a.glb")
    run(["render", str(tmp_path / "a.glb"), "--out", str(tmp_path), *SMALL])
    picture = np.asarray(Image.open(tmp_path / "a_01.png"))
    assert np.array_equal(picture[..., 0], render(mesh, "ring1", 16)[0])
