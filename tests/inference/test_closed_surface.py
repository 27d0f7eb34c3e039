import numpy as np
import open3d
import pytest

from shapelight.geometry import read_binvox, read_mesh
from shapelight.inference import Reconstruction


def shape_of(*voxels, side=4):
    probabilities = np.zeros((side,) * 3, np.float32)
    probabilities[tuple(np.transpose(voxels))] = 1
    return Reconstruction(np.zeros((1, 8, 8), np.float32), probabilities, 0.3)


def noise(seed):
    return np.random.default_rng(seed).random((8, 8, 8), np.float32)


def volume(vertices, faces):
    return np.linalg.det(np.asarray(vertices)[np.asarray(faces)]).sum() / 6


SHAPES = {
    "edge": shape_of((1, 1, 1), (2, 2, 1)),
    "corner": shape_of((1, 1, 1), (2, 2, 2)),
    "border": shape_of((0, 0, 0), (1, 1, 0), (3, 3, 3)),
    "full": shape_of(*np.ndindex(4, 4, 4)),
    "hollows": shape_of(*(set(np.ndindex(4, 4, 4)) - {(1, 1, 1), (2, 2, 2)})),
    "noise": Reconstruction(np.zeros(0), noise(0), 0.5),
    "saturated": Reconstruction(np.zeros(0), noise(1).round(), 0.3),
    "at the threshold": Reconstruction(np.zeros(0), (2 * noise(2)).round() / 2, 0.5),
}


@pytest.mark.parametrize("surface", ["cubes", "smooth"])
@pytest.mark.parametrize(
    ("name", "suffix"),
    [*((name, "glb") for name in SHAPES), *(("saturated", s) for s in ("obj", "ply", "stl"))],
)
def test_meshes_load_in_open3d_closed_and_facing_outwards(tmp_path, name, suffix, surface):
    SHAPES[name].write(tmp_path / f"shape.{suffix}", surface)
    mesh = open3d.io.read_triangle_mesh(str(tmp_path / f"shape.{suffix}"))
    if suffix == "stl":  # The format has no shared vertices.
        mesh = mesh.merge_close_vertices(1e-9)
    assert mesh.is_edge_manifold(allow_boundary_edges=False)
    assert mesh.is_watertight()
    faces = np.asarray(mesh.triangles)
    directed = np.stack([faces, np.roll(faces, 1, axis=1)], axis=2).reshape(-1, 2)
    assert len(np.unique(directed, axis=0)) == len(directed)
    assert volume(mesh.vertices, faces) > 0


@pytest.mark.parametrize("name", SHAPES)
def test_cubes_enclose_the_voxels(name):
    mesh = SHAPES[name].mesh()
    assert volume(mesh.vertices, mesh.faces) == pytest.approx(SHAPES[name].grid().mean(), rel=0.03)


def test_a_smooth_surface_passes_where_the_probability_is_the_threshold():
    centres = (np.indices((16, 16, 16)) + 0.5) / 16 - 0.5
    ball = Reconstruction(np.zeros(0), 1 - np.linalg.norm(centres, axis=0), 0.7)
    assert np.linalg.norm(ball.mesh("smooth").vertices, axis=1) == pytest.approx(0.3, abs=0.02)


@pytest.mark.parametrize("up", ["x", "y", "z"])
def test_up_turns_meshes_and_grids_as_reading_turns_them_back(tmp_path, up):
    shape = shape_of((0, 3, 1))
    for suffix in ("ply", "binvox", "npy"):
        shape.write(tmp_path / f"shape.{suffix}", up=up)
    centre = read_mesh(tmp_path / "shape.ply", up).vertices.mean(0)
    assert centre == pytest.approx((np.array([0, 3, 1]) + 0.5) / 4 - 0.5)
    grid = read_binvox(tmp_path / "shape.binvox")
    assert np.argwhere(grid)[0, "xyz".index(up)] == 3
    assert np.array_equal(np.load(tmp_path / "shape.npy"), grid)
