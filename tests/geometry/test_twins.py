import numpy as np
import trimesh

from shapelight.geometry import Mesh, find_twins, read_mesh, shape_signature, write_mesh


def twins_among(meshes):
    return find_twins([shape_signature(mesh) for mesh in meshes], meshes.__getitem__)


def lump(seed):
    ball = trimesh.creation.icosphere(2)
    radii = np.random.default_rng(seed).uniform(0.7, 1, (len(ball.vertices), 1))
    return Mesh(ball.vertices * radii, ball.faces)


def test_a_mesh_saved_again_is_a_twin(tmp_path):
    first = lump(0)
    write_mesh(first, tmp_path / "a.stl")
    meshes = [
        first,
        lump(1),
        read_mesh(tmp_path / "a.stl", "z"),
        Mesh(first.vertices.round(4), first.faces[::-1]),
        Mesh(first.vertices * 25.4 + 7, first.faces),
        lump(2),
        lump(1),
    ]
    assert twins_among(meshes) == [[0, 2, 3, 4], [1, 6]]


def test_mirror_images_revisions_and_opened_shapes_are_not_twins():
    first = lump(0)
    revised = first.vertices.copy()
    revised[np.linalg.norm(revised, axis=1).argmin()] *= 1.003
    meshes = [
        first,
        Mesh(first.vertices * [-1, 1, 1], first.faces),
        Mesh(revised, first.faces),
        Mesh(first.vertices, first.faces[::2]),
    ]
    assert twins_among(meshes) == []
    assert twins_among([]) == []
