import subprocess
import sys
import threading

import numpy as np
import pytest

from shapelight.geometry import (
    Camera,
    Mesh,
    cameras,
    grid_to_mesh,
    r2n2_cameras,
    render,
    render_coloured_grid,
    render_grid,
)
from shapelight.geometry.lighting import face_greys, face_planes
from shapelight.geometry.raster import NEAR_PLANE
from shapelight.support.errors import InputError

FAR = {"distance": 1000, "field_of_view": 0.12}


def ray_cast(mesh, camera, size):
    o3d = pytest.importorskip("open3d", exc_type=ImportError)

    low, high = mesh.vertices.min(0), mesh.vertices.max(0)
    vertices = mesh.vertices - (low + high) / 2
    radius = np.linalg.norm(vertices, axis=1).max()
    vertices /= radius
    unit = np.linalg.norm(high - low) / radius if camera.unit == "diagonal" else 1.0
    azimuth, elevation = np.radians([camera.azimuth, camera.elevation])

    def direction(tilt):
        return np.array([np.cos(azimuth), np.tan(tilt), np.sin(azimuth)]) * np.cos(tilt)

    scene = o3d.t.geometry.RaycastingScene(nthreads=1)
    scene.add_triangles(vertices.astype(np.float32), mesh.faces.astype(np.uint32))
    eye, down = camera.distance * unit * direction(elevation), direction(elevation - np.pi / 2)
    rays = scene.create_rays_pinhole(camera.field_of_view, [0, 0, 0], eye, down, size, size).numpy()
    rays[..., :3] += NEAR_PLANE * rays[..., 3:]
    hits = scene.cast_rays(o3d.core.Tensor(rays), nthreads=1)["primitive_ids"].numpy()
    planes = face_planes(vertices, mesh.faces.copy())
    greys = face_greys(planes, camera.axes(), camera.distance * unit, False)
    return np.append(greys, 0)[np.minimum(hits, len(greys))]


@pytest.mark.parametrize(
    "rig",
    [
        "ring3",
        "isocube6",
        "random3",
        [Camera(20, 90), Camera(20, -90)],
        [Camera(azimuth, 10, 0.3, 100) for azimuth in range(0, 360, 40)],
        [Camera(5, -40, 1.005, 60), Camera(70, 0, 30, 1)],
    ],
    ids=["ring", "isocube", "random", "poles", "inside", "close and zoomed"],
)
@pytest.mark.parametrize("size", [97, 224])
def test_views_agree_with_ray_casting(soup, rig, size):
    for camera, view in zip(cameras(rig), render(soup, rig, size), strict=True):
        expected = ray_cast(soup, camera, size)
        assert (expected > 0).mean() > 0.02
        assert (view == expected).mean() >= 0.999


def test_nothing_is_mirrored(tripod, tripod_grid):
    # Seen from +z, x points right. From +x, z points left. From above +z, z points down.
    rig = [Camera(90, 0, **FAR), Camera(0, 0, **FAR), Camera(90, 90, **FAR)]
    expected = [tripod_grid.any(2).T[::-1], tripod_grid.any(0)[::-1, ::-1], tripod_grid.any(1).T]
    for views in render(tripod, rig, 200), render_grid(tripod_grid, rig, 200):
        for view, cells in zip(views, expected, strict=True):
            cells = np.trim_zeros(cells)
            seen = np.trim_zeros(view)
            rows, columns = (
                ((np.arange(n) + 0.5) * pixels / n).astype(int)
                for n, pixels in zip(cells.shape, seen.shape, strict=True)
            )
            assert np.array_equal(seen[np.ix_(rows, columns)] > 0, cells)


def test_winding_order_and_duplicates_of_faces_do_not_matter(soup):
    copies = Mesh(
        np.tile(soup.vertices, (2, 1)), np.vstack([soup.faces[::-1, ::-1], soup.faces + 450])
    )
    assert np.array_equal(render(copies, size=64), render(soup, size=64))


def test_faces_that_overlap_in_a_plane_have_one_grey():
    random = np.random.default_rng(0)
    sheet = Mesh(
        random.normal(size=(90, 2)) @ random.normal(size=(2, 3)), np.arange(90).reshape(-1, 3)
    )
    assert [len(np.unique(view)) for view in render(sheet)] == [2] * 12


@pytest.mark.parametrize("size", [63, 64])
def test_shared_edges_leave_no_cracks(size):
    head_on = [Camera(0, 0), Camera(90, 0), Camera(0, 90), Camera(0, -90)]
    for view in render_grid(np.ones((16, 16, 16), bool), head_on, size):
        assert np.trim_zeros(view).all()


@pytest.mark.parametrize("rig", ["ring12", "isocube24", "dodeca20"])
def test_the_sides_of_a_box_can_be_told_apart(rig):
    for camera, view in zip(
        cameras(rig), render_grid(np.ones((1, 1, 1), bool), rig, 96), strict=True
    ):
        sides = np.abs(camera.axes()[2]) * camera.distance > 0.7
        greys = np.unique(view[view > 0])
        assert len(greys) == sides.sum()
        assert (np.diff(greys) >= 3).all()


def test_the_bounding_sphere_nearly_fills_the_view():
    points = np.random.default_rng(0).normal(size=(1500, 3))
    points = (
        np.vstack([points, -points]) / np.linalg.norm(np.vstack([points, points]), axis=1)[:, None]
    )
    for view in render(Mesh(7 * points + 100, np.arange(3000).reshape(-1, 3)), "ring3", 100):
        assert all(96 <= side <= 98 for side in np.trim_zeros(view).shape)


def test_one_thread_gives_the_same_views_and_starts_no_other(soup, monkeypatch):
    expected = render(soup, size=48, threads=3)
    monkeypatch.delattr(threading.Thread, "start")
    assert np.array_equal(render(soup, size=48, threads=1), expected)


@pytest.mark.parametrize("rig", ["dodeca20", "random4"])
def test_a_grid_renders_as_its_mesh(rig):
    grid = np.random.default_rng(0).random((9, 9, 9)) < 0.2
    assert (render_grid(grid, rig, 96) == render(grid_to_mesh(grid), rig, 96)).mean() > 0.999


def test_a_grid_with_a_scale_is_a_cube_of_that_side():
    rig = r2n2_cameras([[0, 0, 0, 0.8, 25]])
    (view,) = render_grid(np.ones((4, 4, 4), bool), rig, 400, scale=0.6)
    width = 400 * 0.3 / (1.75 * 0.8 - 0.3) / np.tan(np.radians(49.1 / 2))
    assert np.trim_zeros(view).shape == pytest.approx((width, width), abs=1)


def test_coloured_voxels_stay_in_their_places():
    grid, colours = np.zeros((4, 4, 4), bool), np.zeros((4, 4, 4, 3), np.uint8)
    grid[3, 3, 3], colours[3, 3, 3], colours[0, 0, 3] = True, (255, 0, 0), (0, 0, 255)
    (alone,) = render_coloured_grid(grid, colours, Camera(90, 0), 64)
    grid[0, 0, 3] = True
    (both,) = render_coloured_grid(grid, colours, Camera(90, 0), 64)
    assert np.array_equal(alone[:32], both[:32])
    assert (alone[32:] == 255).all() and (alone[:, :32] == 255).all()
    assert (both[16, 48] > 100).tolist() == [True, False, False]
    assert (both[48, 16] > 100).tolist() == [False, False, True]


def test_empty_grids_are_background():
    empty = np.zeros((4, 4, 4), bool)
    assert np.array_equal(render_grid(empty, "random2", 8), np.zeros((2, 8, 8)))
    assert (render_coloured_grid(empty, np.zeros((4, 4, 4, 3), np.uint8), "ring2", 8) == 255).all()


@pytest.mark.parametrize("size", [0, -1, 100_000])
def test_a_bad_size_is_refused(soup, size):
    with pytest.raises(InputError, match="from 1 to 4096"):
        render(soup, size=size)


def test_importing_the_package_loads_nothing_slow():
    code = "import sys, shapelight.geometry; print({'torch', 'open3d', 'trimesh'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
