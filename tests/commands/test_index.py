import multiprocessing
import os
import shutil
import signal
import sqlite3
from contextlib import closing
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import torch
from filelock import FileLock
from layouts import mesh_of, write_shape
from runs import checkpoint, lightning
from safetensors.torch import save

from shapelight.geometry import Mesh, write_mesh
from shapelight.inference import Describer, ShapeIndex, update_index
from shapelight.inference.index_store import IndexStore
from shapelight.support.errors import InputError

NAMES = ["chair_0.off", "chair_1.obj", "deep/lamp_0.ply", "mug_0.off"]


@pytest.fixture
def meshes(tmp_path):
    for name in NAMES:
        write_shape(tmp_path / "meshes" / name)
    return tmp_path / "meshes"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "index"


@pytest.fixture(scope="module")
def describer(mvcnn_run):
    return Describer.from_checkpoint(checkpoint(mvcnn_run))


def test_a_pretrained_backbone_needs_no_checkpoint(meshes, out, tmp_path, tiny_weights):
    weights = shutil.copy(tiny_weights, tmp_path / "weights.safetensors")
    options = "--backbone=test_resnet", "--weights", weights
    lightning("index", meshes, "--out", out, *options)
    lightning("index", meshes, "--out", out, *options)
    weights.unlink()
    index = ShapeIndex(out)
    assert index.names == NAMES
    assert index.search_mesh(mesh_of("lamp_0"))[0].name == "deep/lamp_0.ply"
    with pytest.raises(InputError, match="--weights FILE"):
        lightning("index", meshes, "--out", tmp_path / "other", *options)
    assert not (tmp_path / "other").exists()


def test_indexing_again_handles_only_what_changed(meshes, out, describer, tmp_path):
    assert update_index(meshes, out, describer).described == 4
    write_shape(meshes / "table_0.off")
    write_shape(meshes / "chair_0.off", "chair_7")
    (meshes / "mug_0.off").unlink()
    (meshes / "chair_1.obj").touch()
    (meshes / "deep" / "lamp_0.ply").rename(meshes / os.fsdecode(b"l\xe4mp.ply"))
    update = update_index(meshes, out)
    assert (update.described, update.kept, update.removed) == (2, 2, 2)

    update_index(meshes, tmp_path / "fresh", describer)
    updated, fresh = ShapeIndex(out), ShapeIndex(tmp_path / "fresh")
    assert updated.names == fresh.names
    np.testing.assert_allclose(updated.descriptors, fresh.descriptors, atol=0.02)


def test_a_moved_folder_keeps_its_index_and_another_is_refused(meshes, out, describer, tmp_path):
    update_index(meshes, out, describer)
    moved = shutil.copytree(meshes, tmp_path / "moved")
    with pytest.raises(InputError, match="is the index of"):
        update_index(moved, out)
    shutil.rmtree(meshes)
    assert update_index(moved, out).described == 0
    assert ShapeIndex(out).root == moved


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_killed_run_loses_nothing_and_is_not_searched_as_whole(meshes, out, describer):
    def die_at_the_third_mesh():
        calls, put = count(1), IndexStore.put
        IndexStore.put = lambda *given: (
            put(*given) if next(calls) < 3 else os.kill(os.getpid(), signal.SIGKILL)
        )
        update_index(meshes, out, describer)

    process = multiprocessing.get_context("fork").Process(target=die_at_the_third_mesh, daemon=True)
    process.start()
    process.join(60)
    assert process.exitcode == -signal.SIGKILL
    for command in ("search", meshes / NAMES[0]), ("score",):
        with pytest.raises(InputError, match=r"is unfinished.*lightning index"):
            lightning(*command, "--index", out)
    with pytest.raises(InputError, match="is unfinished"):
        lightning("duplicates", out)
    assert update_index(meshes, out).described == 2
    assert ShapeIndex(out).names == NAMES


def test_bad_meshes_are_reported_and_the_rest_indexed(meshes, out, mvcnn_run):
    lightning("index", meshes, "--out", out, "--ckpt_path", checkpoint(mvcnn_run))
    (meshes / NAMES[0]).write_text("OFF\n3 1")
    (meshes / "gone.off").symlink_to(meshes / "nowhere")
    write_shape(meshes / "table_0.off")
    with pytest.raises(InputError, match=r"(?s)2 of 6 files.*gone\.off.*chair_0\.off"):
        lightning("index", meshes, "--out", out)
    assert ShapeIndex(out).names == [*NAMES[1:], "table_0.off"]


def test_other_weights_preprocessing_or_up_are_refused(meshes, out, describer, mvcnn_run):
    update_index(meshes, out, describer)
    earlier = Describer.from_checkpoint(checkpoint(mvcnn_run))
    earlier.network.pooling.weights.data += 0.01
    other_rig = Describer.from_checkpoint(checkpoint(mvcnn_run))
    other_rig.settings["spec"]["rig"] = "ring4"
    for other in earlier, other_rig:
        with pytest.raises(InputError, match="another model"):
            update_index(meshes, out, other)
    with pytest.raises(InputError, match="made without --up"):
        update_index(meshes, out, up="z")


@pytest.mark.parametrize("name", ["index", "index/notes.txt", "index/index.sqlite"])
def test_what_is_not_an_index_is_never_clobbered(meshes, out, describer, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("precious")
    with pytest.raises(InputError, match="not an index"):
        update_index(meshes, out, describer)
    assert (tmp_path / name).read_text() == "precious"


def test_one_process_writes_at_a_time(meshes, out, describer):
    with FileLock(out / ".lock"), pytest.raises(InputError, match="another process"):
        update_index(meshes, out, describer)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("UPDATE weights SET safetensors = :other WHERE name = 'pooling.weights'", "did not make"),
        ("UPDATE weights SET safetensors = 'cut short'", "model cannot be read"),
        ("UPDATE shapes SET descriptor = zeroblob(length(descriptor))", "descriptor has changed"),
        ("UPDATE shapes SET moments = NULL", "moments has changed"),
        ("UPDATE about SET json = '{' WHERE key = 'model'", "settings cannot be read"),
        ("DELETE FROM about WHERE key = 'root'", "does not state its root"),
        ("DELETE FROM space", "matrix has changed"),
        ("DROP TABLE shapes", "no such table"),
        ("PRAGMA user_version = 99", "format version 99"),
    ],
)
def test_an_altered_index_is_refused(meshes, out, describer, statement, message):
    update_index(meshes, out, describer)
    with closing(sqlite3.connect(out / "index.sqlite")) as database, database:
        database.execute(statement, {"other": save({"pooling.weights": torch.ones(2)})})
    with pytest.raises(InputError, match=message):
        ShapeIndex(out).search_mesh(mesh_of("chair_5"))


def test_an_index_cut_short_is_refused(meshes, out, describer):
    update_index(meshes, out, describer)
    os.truncate(out / "index.sqlite", 20_000)
    for command in ("search", meshes / NAMES[0], "--index"), ("index", meshes, "--out"):
        with pytest.raises(InputError, match=r"damaged.*Delete it"):
            lightning(*command, out)


@pytest.mark.parametrize("gone", [Path.rename, lambda disk, to: (disk.rename(to), disk.mkdir())])
def test_a_disk_that_is_not_mounted_drops_no_entries(meshes, out, describer, tmp_path, gone):
    disk = write_shape(tmp_path / "disk" / "table_0.off").parent
    (meshes / "more").symlink_to(disk)
    update_index(meshes, out, describer)
    gone(disk, tmp_path / "away")
    with pytest.raises(InputError, match="Mount that disk"):
        update_index(meshes, out)
    assert "more/table_0.off" in ShapeIndex(out).names


def test_unread_and_nearly_empty_files_are_named(meshes, out, describer, capsys):
    (meshes / "model.blend").write_bytes(b"BLENDER")
    mug = mesh_of("mug_0")
    dots = np.vstack([mug.vertices + 5000 * np.eye(3)[axis] for axis in range(3)])
    faces = np.vstack([mug.faces + part * len(mug.vertices) for part in range(3)])
    write_mesh(Mesh(dots, faces), meshes / "dots.off")
    (problem,) = update_index(meshes, out, describer).problems
    assert "dots.off" in problem and "nearly empty" in problem
    assert "model.blend" in capsys.readouterr().err
    assert ShapeIndex(out).names == NAMES


def test_a_format_keeps_its_own_up_axis_unless_the_index_was_told_one(describer, tmp_path):
    """The model's training data has y up, as glTF has."""
    upright = mesh_of("chair_0")
    lying = Mesh(upright.vertices[:, [0, 2, 1]] * (1, -1, 1), upright.faces)
    for name, mesh in ("told/a.stl", lying), ("told/b.stl", mesh_of("mug_0")), ("q.glb", upright):
        write_mesh(mesh, tmp_path / name)
    update_index(tmp_path / "told", tmp_path / "index", describer, up="z")
    write_mesh(lying, tmp_path / "told/later.off")
    update_index(tmp_path / "told", tmp_path / "index")
    index = ShapeIndex(tmp_path / "index")
    point = index.query(tmp_path / "q.glb").point
    assert (index.descriptors @ point > 0.99).tolist() == [True, False, True]
    assert index.query(tmp_path / "q.glb", up="z").point @ point < 0.99
