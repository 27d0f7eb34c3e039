from copy import copy

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation
from scipy.special import eval_legendre

from shapelight.geometry import Mesh, duplicates, grid_to_mesh
from shapelight.geometry.duplicates import find_duplicates
from shapelight.geometry.nearest import BoxTree
from shapelight.geometry.surface import DEGREES, INVARIANTS, _harmonics, surfaces_of


def groups_of(*meshes):
    return find_duplicates(enumerate(map(surfaces_of, meshes)), meshes.__getitem__)


def grouped(*meshes):
    return [(group.kind, group.shapes) for group in groups_of(*meshes)]


def moved(mesh, seed, mirror=False):
    generator = np.random.default_rng(seed)
    points = Rotation.random(random_state=seed).apply(mesh.vertices * [1, 1, -1 if mirror else 1])
    points = (points + generator.normal(size=3)) * 10 ** generator.uniform(-2, 2)
    return Mesh(points, generator.permutation(mesh.faces))


def of(*parts):
    whole = trimesh.util.concatenate(parts)
    return Mesh(whole.vertices, whole.faces)


def box(sides, centre=(0, 0, 0)):
    return trimesh.creation.box(sides).apply_translation(centre)


def wheel(sections):
    """Round but for a small key, which alone tells how it is turned."""
    rim = trimesh.creation.annulus(0.3, 1, 0.4, sections)
    return of(rim, box([0.08, 0.08, 0.08], [0.6, 0, 0.24]))


def test_the_nearest_points_are_those_of_a_search_through_all_faces(soup):
    triangles, points = soup.vertices[soup.faces], np.random.default_rng(0).normal(size=(200, 3))
    nearest = trimesh.triangles.closest_point(
        np.tile(triangles, (200, 1, 1)), np.repeat(points, len(triangles), axis=0)
    )
    expected = np.linalg.norm(nearest.reshape(200, -1, 3) - points[:, None], axis=2).min(axis=1)
    distances, offsets = BoxTree(triangles).offsets(points, 0.5)
    np.testing.assert_allclose(distances, np.minimum(expected, 0.5), atol=1e-6)
    np.testing.assert_allclose(np.linalg.norm(offsets, axis=1), distances * (distances < 0.5))


def test_the_harmonics_obey_the_addition_theorem():
    directions = Rotation.random(2, 0).apply([0, 0, 1])
    products = _harmonics(np.float32(directions.T)).prod(axis=1)
    expected = eval_legendre(np.arange(DEGREES), directions[0] @ directions[1])
    np.testing.assert_allclose(np.add.reduceat(products, np.arange(DEGREES) ** 2), expected, 1e-3)


def test_copies_mirror_images_and_revisions_are_told_apart(tripod, soup):
    split = Mesh(*trimesh.remesh.subdivide(tripod.vertices, tripod.faces))
    meshes = [tripod, soup, moved(split, 1), moved(tripod, 2, True), moved(tripod, 3, True)]
    assert grouped(*meshes) == [
        ("exact", [[0, 2]]),
        ("exact", [[3, 4]]),
        ("mirror", [[0, 2], [3, 4]]),
    ]
    pin = box([0.03, 0.1, 0.03], [0.2, -0.2, -0.2])
    revised = moved(of(trimesh.Trimesh(tripod.vertices, tripod.faces), pin), 4)
    assert grouped(tripod, revised) == [("revision", [[0], [1]])]


@pytest.mark.parametrize("seed", range(3))
def test_shapes_without_principal_axes_are_found(seed):
    cube, other_wheel = of(box([1, 1, 1])), moved(wheel(97), seed)
    found = grouped(cube, wheel(64), moved(cube, seed, True), other_wheel)
    assert found == [("exact", [[0, 2]]), ("remeshed", [[1, 3]])]


def test_an_edit_that_keeps_the_triangles_is_no_copy():
    first, second = (of(trimesh.creation.annulus(bore, 10, 4)) for bore in (1.5, 1.52))
    assert grouped(first, moved(second, 0)) == [("revision", [[0], [1]])]


def test_other_shapes_are_not_grouped():
    generator = np.random.default_rng(0)
    lumps = [grid_to_mesh(generator.random((4, 4, 4)) < 0.8) for _ in range(10)]
    rods = [of(box([1, 1, 100])), of(trimesh.creation.cylinder(0.7, 100))]
    mats = [of(box([2, 2, 0.02])), of(trimesh.creation.cylinder(1.13, 0.02))]
    assert grouped(*lumps, *rods, *mats) == []


def test_few_pairs_are_compared_in_a_crowded_library(monkeypatch):
    compared = []
    monkeypatch.setattr(duplicates, "compare", lambda *pair: compared.append(pair))
    generator, surface = np.random.default_rng(0), surfaces_of(of(box([1, 2, 3])))[0]
    crowd = [copy(surface) for _ in range(300)]
    for each in crowd:  # About 0.09 apart, as far as a rough copy may be from its original.
        each.invariants = generator.normal(0, 0.01, INVARIANTS).astype(np.float32)
    find_duplicates(((number, [each]) for number, each in enumerate(crowd)), None)
    assert 0 < len(compared) < 4 * duplicates.CROWD


def test_a_chain_of_small_changes_is_not_one_group():
    groups = grouped(*(of(box([1, 2, 3 * 1.007**step])) for step in range(12)))
    assert groups and all(shapes[-1][0] - shapes[0][0] < 6 for _, shapes in groups)


def test_faces_stored_twice_may_be_dropped_or_cut_differently(tripod):
    twice = np.vstack([tripod.faces, tripod.faces[:40, ::-1]])
    cut = Mesh(*trimesh.remesh.subdivide(tripod.vertices, twice, np.arange(30)))
    found = grouped(Mesh(tripod.vertices, twice), moved(tripod, 0), moved(cut, 1))
    assert found == [("exact", [[0, 1, 2]])]


def test_the_turns_lay_a_group_in_one_pose(tripod):
    meshes = moved(tripod, 0), moved(tripod, 1, True), moved(tripod, 2, True)
    group = groups_of(*meshes)[-1]
    posed = [(m.vertices - m.vertices.mean(axis=0)) @ group.turns[i] for i, m in enumerate(meshes)]
    for points in posed[1:]:
        np.testing.assert_allclose(points / points.std(), posed[0] / posed[0].std(), atol=1e-4)
