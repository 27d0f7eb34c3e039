import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from shapelight.geometry import Mesh, grid_to_mesh, read_mesh, render, write_mesh
from shapelight.support.errors import InputError


def box(sides, centre=(0, 0, 0)):
    part = trimesh.creation.box(sides)
    return Mesh(part.vertices + centre, part.faces)


def plane(width, length, centre=(0, 0, 0)):
    corners = np.array([[-1, 0, -1], [1, 0, -1], [1, 0, 1], [-1, 0, 1]]) * [width, 0, length] / 2
    return Mesh(corners + centre, [[0, 1, 2], [0, 2, 3]])


def joined(*parts):
    firsts = np.cumsum([0, *(len(part.vertices) for part in parts)])
    faces = [part.faces + first for part, first in zip(parts, firsts, strict=False)]
    return Mesh(np.vstack([part.vertices for part in parts]), np.vstack(faces))


def saved_and_read(mesh, folder):
    write_mesh(mesh, folder / "a.off")
    return read_mesh(folder / "a.off")


RANDOM = np.random.default_rng(0)
STRAYS = {
    "a far speck": [box([1e-3] * 3, [1e6, 0, 0])],
    "a near speck": [plane(0.01, 0.01, [1.5, 1.5, 0])],
    "specks all around": [plane(0.004, 0.004, 30 * RANDOM.normal(size=3)) for _ in range(12)],
    "a plane": [plane(10, 10, [0, -0.5, 0])],
    "a slab": [box([60, 0.2, 200], [20, -0.6, 0])],
    "tiles": [plane(20, 20, [x, -0.5, z]) for x in (-21, 0, 21) for z in (-21, 0, 21)],
    "a plane and a speck": [plane(50, 50, [0, -0.5, 0]), plane(0.01, 0.01, [0, 300, 0])],
}


@pytest.mark.parametrize("turn", [np.eye(3), Rotation.random(random_state=0).as_matrix()])
@pytest.mark.parametrize("name", STRAYS)
def test_strays_are_named_and_do_not_decide_the_framing(tmp_path, capsys, tripod, name, turn):
    clean, cluttered = (
        Mesh(mesh.vertices @ turn, mesh.faces) for mesh in (tripod, joined(tripod, *STRAYS[name]))
    )
    views = render(saved_and_read(cluttered, tmp_path), "ring3", 64)
    assert (views == render(clean, "ring3", 64)).mean() > 0.999
    assert "a.off: left out" in capsys.readouterr().err


SOUND = {
    "a rod": box([1, 2000, 1]),
    "a bent wire": joined(box([1, 1000, 1]), box([700, 1, 1], [350, 500, 0])),
    "a sheet": plane(3, 2),
    "a door with a knob": joined(box([90, 200, 4]), box([5, 5, 6], [35, 0, 5])),
    "a board with a chip": joined(box([100, 1.6, 100]), box([8, 2, 8], [0, 1.8, 0])),
    "a radio with an aerial": joined(box([10, 10, 10]), box([0.02, 60, 0.02], [0, 35, 0])),
    "two parts on a print bed": joined(box([1, 1, 1]), box([1, 2, 1], [6, 0, 0])),
    "a needle": Mesh(*(lambda cone: (cone.vertices, cone.faces))(trimesh.creation.cone(1, 900))),
}


@pytest.mark.parametrize("name", SOUND)
def test_thin_and_loose_shapes_are_read_whole_and_seen(tmp_path, capsys, name):
    mesh = saved_and_read(SOUND[name], tmp_path)
    assert np.array_equal(mesh.faces, SOUND[name].faces)
    assert capsys.readouterr().err == ""
    assert np.median(np.count_nonzero(render(mesh, "ring12", 64), axis=(1, 2))) > 16


def test_what_would_be_a_few_dots_is_refused(tmp_path, tripod):
    with pytest.raises(InputError, match=r"a\.off: its pieces lie so far apart"):
        saved_and_read(joined(tripod, Mesh(tripod.vertices + 40, tripod.faces)), tmp_path)
    cube = grid_to_mesh(np.random.default_rng(0).random((4, 4, 4)) < 0.5)
    vertices = cube.vertices.copy()
    vertices[7] = [300, 200, 0]
    with pytest.raises(InputError, match=r"a\.off: vertex 7, counted from 0, lies so far"):
        saved_and_read(Mesh(vertices, cube.faces), tmp_path)
