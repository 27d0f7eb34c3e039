import tracemalloc

import numpy as np
import pytest
from mesh_samples import BAD_FILES, POINTS, TRIANGLES, VARIANTS, off, scene

from shapelight.geometry import Mesh, parse_mesh, read_mesh, render, voxelize, write_mesh
from shapelight.geometry.formats.text_numbers import read_rows
from shapelight.geometry.polygons import Polygons, triangulate
from shapelight.support.errors import InputError


@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_gives_the_views_of_its_clean_twin(tmp_path, capfd, name):
    (tmp_path / "the buffer.bin").write_bytes(scene()[1])
    (tmp_path / name).write_bytes(VARIANTS[name])
    mesh, twin = read_mesh(tmp_path / name), Mesh(POINTS, TRIANGLES)
    assert np.array_equal(render(mesh, "dodeca20", 48), render(twin, "dodeca20", 48))
    assert np.array_equal(voxelize(mesh), voxelize(twin))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_named_with_its_cause(tmp_path, capfd, name):
    data, cause = BAD_FILES[name]
    path = tmp_path / name
    path.write_bytes(data)
    with pytest.raises(InputError) as error:
        read_mesh(path)
    assert str(error.value).startswith(f"{path}: ")
    assert cause in str(error.value).removeprefix(str(path))
    assert capfd.readouterr() == ("", "")

    tracemalloc.start()
    with pytest.raises(InputError):
        read_mesh(path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 30e6


def naive_off(data):
    def numbers(row):
        return [float(word.replace(b",", b".")) for word in row]

    text = data.rstrip(b"\0\x1a").partition(b"OFF")[2]
    counts, *rows = filter(None, (line.partition(b"#")[0].split() for line in text.splitlines()))
    vertex_count, face_count = map(int, numbers(counts[:2]))
    faces = [numbers(row[1:][: int(*numbers(row[:1]))]) for row in rows[vertex_count:][:face_count]]
    return [numbers(row[:3]) for row in rows[:vertex_count]], [f for f in faces if len(f) >= 3]


def test_a_mutated_off_is_read_correctly_or_refused(mutations):
    accepted = 0
    for data in mutations(off(), 3000):
        try:
            mesh = parse_mesh(data, "a.off")
        except InputError:
            continue
        vertices, faces = naive_off(data)
        np.testing.assert_allclose(mesh.vertices, vertices, rtol=1e-15)
        assert mesh.faces.tolist() == faces
        render(mesh, "ring1", 16, threads=1)
        accepted += 1
    assert 300 < accepted < 2700


@pytest.mark.parametrize(
    "name",
    [
        "polygons.obj",
        "text.ply",
        "little.ply",
        "text.stl",
        "binary.STL",
        "nodes.glb",
        "packed.ply.gz",
    ],
)
def test_other_mutated_files_render_or_are_refused(mutations, capfd, name):
    refused = 0
    for data in mutations(VARIANTS[name], 400):
        try:
            render(parse_mesh(data, name), "ring1", 16, threads=1)
        except InputError as error:
            assert str(error).startswith(name)
            refused += 1
    assert refused > 40
    out, err = capfd.readouterr()
    assert out == "" and all("left out" in line for line in err.splitlines())


def test_numbers_are_read_as_python_reads_them():
    random = np.random.default_rng(0)
    values = random.normal(size=300) * 10.0 ** random.integers(-30, 30, 300)
    words = [f"{value:{form}}" for value in values for form in ("", "+.3E", "f", ".40f")]
    words += [".5", "5.", "-0", "007"]
    found = read_rows(" ".join(words).encode(), 0).values
    np.testing.assert_allclose(found, [float(word) for word in words], rtol=1e-15)


@pytest.mark.parametrize("size", [4, 5, 9, 40, 300])
def test_triangles_cover_a_concave_polygon_once(size):
    random = np.random.default_rng(size)
    for _ in range(20):
        angles = (np.arange(size) + random.random(size)) * 2 * np.pi / size
        outline = random.uniform(0.1, 1, (size, 1)) * np.stack([np.cos(angles), np.sin(angles)], 1)
        points = outline @ random.normal(size=(2, 3))
        a, b, c = points[triangulate(Polygons(points, np.arange(size), np.array([size]))).T]
        area = np.linalg.norm(np.cross(points, np.roll(points, 1, axis=0)).sum(axis=0))
        assert np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() == pytest.approx(area)


@pytest.mark.parametrize(("up", "turned"), [("y", [1, 2, 3]), ("z", [1, 3, -2]), ("x", [-2, 1, 3])])
def test_the_up_axis_is_rotated_to_y_and_not_mirrored(up, turned):
    points = np.array([[1.0, 2, 3], [0, 1, 0], [0, 0, 1]])
    mesh = parse_mesh(off(points, [[0, 1, 2]]), "a.off", up)
    assert mesh.vertices[0].tolist() == turned
    assert np.linalg.det(mesh.vertices) == pytest.approx(np.linalg.det(points))


@pytest.mark.parametrize("suffix", ["off", "obj", "ply", "stl", "GLB"])
def test_a_written_mesh_reads_back(tmp_path, soup, suffix):
    write_mesh(soup, tmp_path / f"a.{suffix}")
    mesh = read_mesh(tmp_path / f"a.{suffix}")
    np.testing.assert_allclose(mesh.vertices[mesh.faces], soup.vertices[soup.faces], atol=1e-6)


@pytest.mark.parametrize("faces", [[[0, 1, 12]], [[0, 1, -1]], [[0.0, 1.0, 2.0]], [0, 1, 2]])
def test_a_mesh_refuses_bad_faces(faces):
    with pytest.raises(InputError):
        Mesh(POINTS, faces)


def test_a_mesh_cannot_be_changed_after_its_check():
    faces = TRIANGLES.astype(np.int32)
    mesh = Mesh(POINTS, faces)
    faces[0] = 99
    assert mesh.faces.max() == 11
    with pytest.raises(ValueError, match="read-only"):
        mesh.faces[0] = 99
