import numpy as np
import pytest

from shapelight.geometry import Camera, cameras
from shapelight.geometry.rigs import isocube_band, isocube_cap
from shapelight.support.errors import InputError


def angles(rig):
    return {(round(camera.azimuth, 2), round(camera.elevation, 2)) for camera in cameras(rig)}


def directions(rig):
    return np.array([camera.axes()[2] for camera in cameras(rig)])


def test_ring12():
    assert angles("ring12") == {(30 * k, 30) for k in range(12)}


def test_isocube24():
    band = {(22.5 + 45 * k, sign * 19.47) for k in range(8) for sign in (1, -1)}
    caps = {(45 + 90 * k, sign * 66.44) for k in range(4) for sign in (1, -1)}
    assert angles("isocube24") == band | caps


@pytest.mark.parametrize("cells", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("to_sphere", [isocube_band, isocube_cap])
def test_isocube_cells_have_equal_areas(cells, to_sphere):
    steps = 60 // cells
    ticks = np.linspace(-1, 1, 61)
    points = np.array([[Camera(*to_sphere(u, v)).axes()[2] for v in ticks] for u in ticks])
    diagonals = points[1:, 1:] - points[:-1, :-1], points[1:, :-1] - points[:-1, 1:]
    patches = np.linalg.norm(np.cross(*diagonals), axis=-1) / 2
    areas = patches.reshape(cells, steps, cells, steps).sum(axis=(1, 3))
    assert areas == pytest.approx(np.full((cells, cells), 4 * np.pi / (6 * cells**2)), rel=0.01)
    assert len(angles(f"isocube{6 * cells**2}")) == 6 * cells**2
    assert directions(f"isocube{6 * cells**2}").sum(axis=0) == pytest.approx(np.zeros(3), abs=1e-9)


def test_each_corner_of_the_dodecahedron_has_three_neighbours():
    cosines = directions("dodeca20") @ directions("dodeca20").T
    assert np.isclose(cosines, np.sqrt(5) / 3).sum(axis=1).tolist() == [3] * 20


def test_random_cameras_follow_the_seed_and_3d_r2n2():
    rig = cameras("random200", seed=1)
    assert rig == cameras("random200", seed=1) != cameras("random200", seed=2)
    drawn = np.array([(c.azimuth / 360, c.elevation / 30, c.distance / 1.75) for c in rig])
    assert drawn.min(axis=0) == pytest.approx([0, 25 / 30, 0.65], abs=0.02)
    assert drawn.max(axis=0) == pytest.approx([1, 1, 0.95], abs=0.02)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("rign12", "Did you mean 'ring12'"),
        ("ring0", "Did you mean 'ring12'"),
        ("isocube25", "Did you mean 'isocube24'"),
        ("ring100000", "limit is 1000"),
    ],
)
def test_a_wrong_name_gives_the_nearest(name, message):
    with pytest.raises(InputError, match=message):
        cameras(name)


@pytest.mark.parametrize("values", [(np.nan, 0), (0, 0, 0), (0, 0, 2, 180)])
def test_an_impossible_camera_is_refused(values):
    with pytest.raises(InputError):
        Camera(*values)
