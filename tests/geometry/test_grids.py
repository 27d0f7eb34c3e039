import numpy as np
import pytest

from shapelight.geometry import (
    Mesh,
    grid_to_mesh,
    read_binvox,
    read_binvox_with_scale,
    voxelize,
    write_binvox,
)
from shapelight.geometry.solid import _touched_voxels
from shapelight.support.errors import InputError

HEADER = b"#binvox 1\ndim 2 2 2\ntranslate 0 0 0\nscale 0.75\ndata\n"
RUNS = bytes([0, 1, 1, 1, 0, 6])


def test_surface_voxels_are_open3ds(soup):
    o3d = pytest.importorskip("open3d", exc_type=ImportError)

    points = (soup.vertices - soup.vertices.min()) * 23.5 / np.ptp(soup.vertices) - 0.25
    mesh = o3d.geometry.TriangleMesh(
        o3d.utility.Vector3dVector(points), o3d.utility.Vector3iVector(soup.faces.copy())
    )
    voxels = o3d.geometry.VoxelGrid.create_from_triangle_mesh_within_bounds(
        mesh, 1, np.full(3, -0.5), np.full(3, 23.5)
    )
    expected = np.zeros((24, 24, 24), bool)
    expected[*np.transpose([voxel.grid_index for voxel in voxels.get_voxels()])] = True
    found = _touched_voxels(points, soup.faces.copy(), 24)
    assert expected.sum() > 500
    assert not (expected & ~found).any()
    assert (found & ~expected).sum() <= 2


@pytest.mark.parametrize("resolution", [32, 64])
def test_voxelizing_mirrors_nothing(tripod, tripod_grid, resolution):
    factor = resolution // 8
    exact = np.kron(tripod_grid, np.ones((factor,) * 3, bool))
    grid = voxelize(tripod, resolution)
    assert grid[exact].all()
    assert not grid[~touching(exact)].any()


def touching(grid):
    return np.lib.stride_tricks.sliding_window_view(np.pad(grid, 1), (3, 3, 3)).any(axis=(3, 4, 5))


def test_a_box_with_a_hole_is_solid_and_a_cup_is_not():
    box = grid_to_mesh(np.ones((4, 4, 4), bool))
    assert voxelize(box).all()
    assert voxelize(Mesh(box.vertices, box.faces[2:])).mean() > 0.95
    lid = (box.vertices[box.faces, 1] == 0.5).all(axis=1)
    cup = voxelize(Mesh(box.vertices, box.faces[~lid]))
    assert not cup[1:-1, 1:, 1:-1].any() and cup[:, 0].all()


def test_a_flat_mesh_has_voxels():
    grid = voxelize(Mesh([[0, 0, 0], [1, 0, 0], [0, 0, 1]], [[0, 1, 2]]), 8)
    assert np.flatnonzero(grid.any(axis=(0, 2))).tolist() == [3, 4]


def test_a_grids_surface_faces_outward_and_has_no_inner_faces():
    grid = np.random.default_rng(0).random((6, 6, 6)) < 0.5
    mesh = grid_to_mesh(grid)
    a, b, c = mesh.vertices[mesh.faces].transpose(1, 0, 2)
    normals = np.cross(b - a, c - a) * 36
    padded = np.pad(grid, 1)
    for side, occupied in (-0.5, True), (0.5, False):
        cells = np.floor(((a + b + c) / 3 + 0.5) * 6 + side * normals + 1).astype(int)
        assert (padded[*cells.T] == occupied).all()
    assert np.linalg.det(mesh.vertices[mesh.faces]).sum() / 6 == pytest.approx(grid.mean())


@pytest.mark.parametrize("grid", [np.zeros((2, 2, 3), bool), np.full((2, 2, 2), 0.4)])
def test_only_cubes_of_booleans_are_grids(grid):
    with pytest.raises(InputError, match="A grid must"):
        grid_to_mesh(grid)


@pytest.mark.parametrize("header", [HEADER, HEADER.replace(b"\n", b"\r\n")])
def test_binvox_runs_along_y_first(tmp_path, header):
    (tmp_path / "a.binvox").write_bytes(header + RUNS)
    grid, scale = read_binvox_with_scale(tmp_path / "a.binvox")
    assert (np.argwhere(grid).tolist(), scale) == ([[0, 1, 0]], 0.75)


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 1])
def test_binvox_round_trip(tmp_path, share):
    grid = np.random.default_rng(0).random((32, 32, 32)) < share
    write_binvox(grid, tmp_path / "a.binvox")
    assert np.array_equal(read_binvox(tmp_path / "a.binvox"), grid)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (HEADER[:20], "header"),
        (HEADER + RUNS[:-1], "cut short"),
        (HEADER + RUNS * 2, "too long"),
        (HEADER.replace(b"2 2 2", b"99999 99999 99999") + RUNS, "dim"),
        (HEADER.replace(b"2 2 2", b"2 4 1") + RUNS, "dim"),
        (HEADER.replace(b"0.75", b"nan") + RUNS, "scale"),
        (HEADER + bytes([7, 8]), "value 7"),
    ],
)
def test_a_bad_binvox_is_named_with_its_cause(tmp_path, data, cause):
    path = tmp_path / "a.binvox"
    path.write_bytes(data)
    with pytest.raises(InputError) as error:
        read_binvox(path)
    assert cause in str(error.value).partition(f"{path}: ")[2]


def test_a_mutated_binvox_is_read_correctly_or_refused(tmp_path, mutations):
    path = tmp_path / "a.binvox"
    write_binvox(np.random.default_rng(0).random((4, 4, 4)) < 0.4, path)
    accepted = 0
    for data in mutations(path.read_bytes(), 2000):
        path.unlink()  # Overwriting makes some file systems wait for the disk.
        path.write_bytes(data)
        try:
            grid = read_binvox(path)
        except InputError:
            continue
        body = data.partition(b"data\n")[2]
        voxels = [
            value for value, run in zip(body[::2], body[1::2], strict=False) for _ in range(run)
        ]
        assert np.array_equal(grid, np.reshape(voxels, (4, 4, 4)).transpose(0, 2, 1))
        accepted += 1
    assert 50 < accepted < 1500


def test_a_binvox_file_needs_no_translate_or_scale(tmp_path):
    (tmp_path / "a.binvox").write_bytes(b"#binvox 1\ndim 2 2 2\ndata\n" + RUNS)
    grid, scale = read_binvox_with_scale(tmp_path / "a.binvox")
    assert (np.argwhere(grid).tolist(), scale) == ([[0, 1, 0]], 1)
