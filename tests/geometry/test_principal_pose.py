import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from shapelight.geometry import Camera, Mesh
from shapelight.geometry.measures import MEASURES, surface_measures
from shapelight.geometry.principal_pose import principal_pose
from shapelight.geometry.relief import relief_views
from shapelight.geometry.scene import Scene


def posed(vertices, faces):
    return principal_pose(Scene.of_mesh(Mesh(np.asarray(vertices), np.asarray(faces))))


def lopsided():
    """A shape with no symmetry."""
    return trimesh.convex.convex_hull(np.random.default_rng(0).normal(size=(12, 3)) * (3, 2, 1))


def test_the_integrals_are_those_of_points_on_the_surface():
    pose = posed(lopsided().vertices, lopsided().faces)
    surface = trimesh.Trimesh(pose.shape.vertices, pose.shape.faces)
    points = trimesh.sample.sample_surface(surface, 200_000, seed=0)[0]
    assert points.mean(0) == pytest.approx(pose.centroid, abs=0.005)
    points = (points - pose.centroid) / pose.radius
    np.testing.assert_allclose(np.cov(points.T), np.diag(pose.moments[1:4]), atol=0.01)
    assert np.mean(points[:, 0] ** 3) == pytest.approx(pose.moments[4], abs=0.01)


def test_a_turned_and_divided_copy_has_the_same_moments_and_a_mirror_image_has_not():
    shape, turn = lopsided(), Rotation.random(random_state=0).as_matrix()
    first, finer = posed(shape.vertices, shape.faces), shape.subdivide()
    copy = posed(7 * finer.vertices @ turn + 40, finer.faces)
    assert copy.moments == pytest.approx(first.moments, abs=1e-5)
    measures, copied = surface_measures(first), surface_measures(copy)
    assert measures.shape == (MEASURES,)
    assert np.linalg.norm(measures - copied) < 0.05 * np.linalg.norm(measures)
    assert posed(-shape.vertices, shape.faces).moments != pytest.approx(first.moments, abs=1e-3)


def test_faces_stored_for_both_sides_count_once():
    shape = lopsided().subdivide().subdivide().subdivide()
    twice = posed(shape.vertices, np.vstack([shape.faces, shape.faces[:, ::-1]]))
    assert twice.moments == pytest.approx(posed(shape.vertices, shape.faces).moments, abs=1e-9)


@pytest.mark.parametrize("sides", [(1, 1, 1), (1, 1, 0.2), (3, 1, 1)])
def test_a_box_with_equal_sides_ends_square_to_the_axes(sides):
    box = trimesh.creation.box(sides)
    pose = posed(box.vertices @ Rotation.random(random_state=1).as_matrix(), box.faces)
    assert np.ptp(np.abs(pose.shape.vertices), axis=0).max() < 1e-4


def test_a_flat_sheet_has_a_pose_measures_and_views_from_its_edge():
    pose = posed([(0.0, 0, 0), (2, 0, 0), (0, 1, 0)], [(0, 1, 2)])
    assert np.isfinite(np.r_[pose.moments, surface_measures(pose)]).all()
    for picture in relief_views(pose.shape, [Camera(0, 0), Camera(90, 0), Camera(90, 90)], 64):
        assert np.asarray(picture)[..., 1].any()


def test_a_hollow_is_darker_than_a_face_that_leans_the_same_way():
    def centre_grey(mesh):
        (picture,) = relief_views(Scene.of_mesh(mesh), [Camera(0, 90)], 128)
        return picture.getpixel((picture.width // 2, picture.height // 2))[0]

    def box(sides, x=0, y=0):
        return trimesh.creation.box(sides).apply_translation((x, y, 0))

    floor = box((2, 0.1, 2))
    slot = floor + box((0.9, 1, 2), -0.55, 0.5) + box((0.9, 1, 2), 0.55, 0.5)
    plain, hollow = (centre_grey(Mesh(each.vertices, each.faces)) for each in (floor, slot))
    assert hollow < 0.8 * plain
