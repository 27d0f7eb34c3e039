"""The default kind of index, through every command that uses it."""

import csv
import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
import torch
from layouts import mesh_of, write_shape
from PIL import Image
from pyarrow import parquet
from runs import lightning
from scipy.spatial.transform import Rotation

from shapelight.geometry import Camera, Mesh, render, write_mesh
from shapelight.inference import IndexClassifier, ShapeIndex, pose_free
from shapelight.metrics import ShapeRetrieval
from shapelight.models.backbone import Backbone
from shapelight.support.errors import InputError

CLASSES = ["chair", "lamp", "mug"]
NAMES = [f"{cls}/{cls}_{number}.obj" for cls in CLASSES for number in range(4)]


def turned(name, seed):
    mesh, turn = mesh_of(name), Rotation.random(random_state=seed).as_matrix()
    return Mesh(25.4 * mesh.vertices @ turn + (3, -70, 9), mesh.faces)


@pytest.fixture(scope="module")
def library(tiny_weights, tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    for name in NAMES:
        write_shape(folder / "meshes" / name)
    model = "--backbone=test_resnet", "--weights", tiny_weights
    lightning("index", folder / "meshes", "--out", folder / "index", *model)
    return folder


@pytest.fixture
def ask(library, capsys):
    def run(*arguments):
        lightning(*arguments, "--index", library / "index", "--json")
        return json.loads(capsys.readouterr().out)

    return run


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_a_turned_copy_in_any_format_lies_at_distance_0(ask, tmp_path):
    originals = {"chair_1.stl": "chair", "lamp_2.ply": "lamp", "mug_3.glb": "mug"}
    for seed, name in enumerate(originals):
        write_mesh(turned(name[:-4], seed), tmp_path / name)
    for answer, (name, cls) in zip(ask("search", tmp_path), originals.items(), strict=True):
        first, second, *_ = answer["matches"]
        assert (first["name"], first["distance"]) == (f"{cls}/{name[:-4]}.obj", 0)
        assert second["distance"] > 0


def test_the_pose_of_a_new_shape_does_not_matter(library):
    index = ShapeIndex(library / "index")
    upright = index.query(mesh_of("chair_9")).point
    assert min(index.query(turned("chair_9", seed)).point @ upright for seed in range(3)) > 0.9
    poses = mesh_of("chair_9"), turned("chair_9", 0)
    assert len({index.search_mesh(mesh)[0].name for mesh in poses}) == 1


def test_a_querys_own_file_is_no_match_even_through_a_link(ask, library, tmp_path):
    (tmp_path / "link.obj").symlink_to(library / "meshes" / NAMES[0])
    for query in library / "meshes" / NAMES[0], tmp_path / "link.obj":
        (answer,) = ask("search", query, "--top=99")
        assert sorted(match["name"] for match in answer["matches"]) == NAMES[1:]


def test_commands_on_indexed_files_load_no_model(library, tiny_weights):
    meshes, index = str(library / "meshes"), str(library / "index")
    commands = [
        ["index", meshes, "--out", index],
        ["index", meshes, "--out", index, "--backbone=test_resnet", f"--weights={tiny_weights}"],
        ["search", f"{meshes}/{NAMES[0]}", "--index", index],
        ["score", "--index", index],
        ["embed", index, "--out", str(library / "all.npz")],
    ]
    program = (
        f"import sys; from shapelight.commands.main import run; list(map(run, {commands}));"
        "sys.exit(' '.join({'torch', 'numba'} & sys.modules.keys()) or None)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_picture_finds_its_shape_from_either_side(library, tmp_path):
    index = ShapeIndex(library / "index")
    for azimuth in 25, 205:
        (view,) = render(mesh_of("lamp_1"), (Camera(azimuth, 20),), 200)
        Image.fromarray(np.dstack([view, 255 * view.clip(0, 1)])).save(tmp_path / "view.png")
        matches = index.search_pictures([tmp_path / "view.png"], top=3)
        assert "lamp/lamp_1.obj" in [match.name for match in matches]


def test_an_index_without_photos_stays_so_and_says_so(library, tiny_weights, tmp_path):
    command = "index", library / "meshes/mug", "--out", tmp_path / "index"
    lightning(*command, "--backbone=test_resnet", "--weights", tiny_weights, "--no-photos")
    lightning(*command)
    Image.new("RGB", (9, 9)).save(tmp_path / "photo.png")
    with pytest.raises(InputError, match="made with --no-photos"):
        lightning("search", tmp_path / "photo.png", "--index", tmp_path / "index")
    with pytest.raises(InputError, match="made without --no-photos"):
        lightning("index", library / "meshes", "--out", library / "index", "--no-photos")


def test_the_default_has_a_second_network_that_only_photos_load(library, monkeypatch, tmp_path):
    """Tiny transformers stand in for the two published ones."""
    asked = []
    monkeypatch.setattr(pose_free, "MESH_BACKBONE", "test_vit")
    monkeypatch.setattr(pose_free, "VIEW_BACKBONE", "test_vit2")
    monkeypatch.setattr(Backbone, "load_pretrained", lambda self, _: asked.append(self.name))
    lightning("index", library / "meshes/mug", "--out", tmp_path / "bare", "--no-photos")
    lightning("index", library / "meshes/mug", "--out", tmp_path / "index")
    assert asked == ["test_vit", "test_vit", "test_vit2"]

    (view,) = render(mesh_of("mug_1"), (Camera(25, 20),), 100)
    Image.fromarray(np.dstack([view, 255 * view.clip(0, 1)])).save(tmp_path / "view.png")
    assert len(ShapeIndex(tmp_path / "index").search_pictures([tmp_path / "view.png"])) == 4
    with closing(sqlite3.connect(tmp_path / "index/index.sqlite")) as database, database:
        database.execute("DELETE FROM view_weights WHERE name = 'mean'")
    assert len(ShapeIndex(tmp_path / "index").search_mesh(mesh_of("mug_9"))) == 4
    with pytest.raises(InputError, match="damaged"):
        lightning("search", tmp_path / "view.png", "--index", tmp_path / "index")
    assert len(asked) == 3


def test_score_gives_the_metrics_of_what_search_finds(ask, library):
    answers = ask("search", library / "meshes", "--top=3")
    hits = [
        [match["name"].split("/")[0] == name.split("/")[0] for match in answer["matches"]]
        for name, answer in zip(NAMES, answers, strict=True)
    ]
    scores = ask("score")
    assert (scores["nn"], scores["ft"]) == pytest.approx((np.mean(hits, 0)[0], np.mean(hits)))
    metric = ShapeRetrieval(CLASSES)
    metric.update(torch.eye(12), torch.arange(12) // 4)
    assert scores.keys() == metric.compute().keys()


def test_labels_may_come_from_a_spreadsheet_that_lists_some(ask, tmp_path, library, capsys):
    rows = [f"{name},{'seat' if 'chair' in name else 'light'}" for name in NAMES[:8]]
    (tmp_path / "labels.csv").write_text("\n".join(["mesh,class", *rows]))
    labels = "--labels", tmp_path / "labels.csv"
    assert {key for key in ask("score", *labels) if "map/" in key} == {"map/light", "map/seat"}
    lightning("classify", library / "meshes" / NAMES[0], "--index", library / "index", *labels)
    printed = capsys.readouterr()
    assert printed.out.splitlines()[1].split()[1] == "seat"
    assert "no class: 4 of 12" in printed.err


def test_classify_labels_new_shapes_and_knows_a_stranger(ask, library, tmp_path):
    for cls in [*CLASSES, "table"]:
        write_mesh(turned(f"{cls}_5", 1), tmp_path / f"{cls}.stl")
    entries = ask("classify", tmp_path, "--threshold=-1")
    assert [entry["class"] for entry in entries[:3]] == CLASSES
    *known, stranger = (entry["confidence"] for entry in entries)
    assert stranger < min(known)
    classifier = IndexClassifier(library / "index", threshold=(stranger + min(known)) / 2)
    assert classifier.label(tmp_path / "table.stl").name == "unknown"
    assert classifier.label(tmp_path / "mug.stl").name == "mug"


@pytest.mark.parametrize("pose", ["upright", "turned"])
def test_upright_views_count_only_where_they_tell_the_examples_apart(pose, tiny_weights, tmp_path):
    """A mug and a mug on its head differ in nothing else. Turned chairs and mugs do."""
    for number in range(6):
        first, second = turned(f"mug_{number}", number), turned(f"chair_{number}", number)
        if pose == "upright":
            first, other = mesh_of(f"mug_{number}"), mesh_of(f"mug_{number + 6}")
            second = Mesh(other.vertices * (-1, -1, 1), other.faces)
        write_mesh(first, tmp_path / f"meshes/a/{number}.obj")
        write_mesh(second, tmp_path / f"meshes/b/{number}.obj")
    model = "--backbone=test_resnet", "--weights", tiny_weights
    lightning("index", tmp_path / "meshes", "--out", tmp_path / "index", *model)
    classifier = IndexClassifier(tmp_path / "index", threshold=-1)
    assert classifier.is_upright == (pose == "upright")
    new = write_shape(tmp_path / "mug_20.off")
    standing, lying = (classifier.label(new, up).classes["a"] for up in ("y", "x"))
    assert standing > lying if pose == "upright" else standing == pytest.approx(lying, abs=0.01)


@pytest.mark.parametrize(("command", "column"), [("search", "query"), ("classify", "mesh")])
def test_a_csv_keeps_names_as_text_and_replaces_no_file(
    library, command, column, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    name, table = "=1+1,x.obj", tmp_path / "results.csv"
    write_shape(tmp_path / name, "mug_0")
    table.write_text("precious")
    with pytest.raises(InputError, match="--force"):
        lightning(command, name, "--csv", table, "--index", library / "index")
    assert table.read_text() == "precious"
    lightning(command, name, "--csv", table, "--force", "--index", library / "index")
    assert read_csv(table)[0][column] == f"'{name}"


def test_embed_writes_the_same_descriptors_in_each_format(library, tmp_path):
    index = ShapeIndex(library / "index")
    for suffix in "npz", "csv", "parquet":
        lightning("embed", library / "index", "--out", tmp_path / f"all.{suffix}")
    arrays, rows = np.load(tmp_path / "all.npz"), read_csv(tmp_path / "all.csv")
    table = parquet.read_table(tmp_path / "all.parquet").to_pydict()
    for names, descriptors in [
        (arrays["names"].tolist(), arrays["descriptors"]),
        ([row.pop("name") for row in rows], [list(map(float, row.values())) for row in rows]),
        (table["name"], table["descriptor"]),
    ]:
        assert names == NAMES
        np.testing.assert_allclose(descriptors, index.descriptors, atol=1e-6)


def test_embed_describes_meshes_alone_or_as_an_index_does(library, tiny_weights, tmp_path):
    meshes = [write_shape(tmp_path / f"{name}.off") for name in ("chair_0", "chair_1", "mug_0")]
    lightning("embed", meshes[0], "--index", library / "index", "--out", tmp_path / "one.npz")
    (point,) = np.load(tmp_path / "one.npz")["descriptors"]
    assert point @ ShapeIndex(library / "index").descriptors[0] > 0.97
    model = "--backbone=test_resnet", "--weights", tiny_weights
    with pytest.raises(InputError, match="--force"):
        lightning("embed", *meshes, *model, "--out", tmp_path / "one.npz")
    lightning("embed", *meshes, *model, "--out", tmp_path / "three.npz")
    chair, other_chair, mug = np.load(tmp_path / "three.npz")["descriptors"]
    assert chair @ chair == pytest.approx(1) and chair @ other_chair > chair @ mug


@pytest.mark.parametrize(
    "command", [("embed", "--out"), ("classify", "--csv"), ("search", "--csv")]
)
def test_an_interrupted_command_writes_no_partial_file(command, library, tmp_path, monkeypatch):
    def interrupted(files, description):
        yield files[0]
        raise KeyboardInterrupt

    monkeypatch.setattr("shapelight.support.outputs.progress", interrupted)
    (out := tmp_path / "out.csv").write_text("whole")
    with pytest.raises(KeyboardInterrupt):
        lightning(*command, out, library / "meshes", "--index", library / "index", "--force")
    assert out.read_text() == "whole"
