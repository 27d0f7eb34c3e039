import multiprocessing
import os
import shutil
import signal
import sqlite3
from contextlib import closing
from itertools import count

import pytest
import timm
import torch
from filelock import FileLock
from layouts import write_shape
from runs import checkpoint, lightning
from safetensors.torch import save, save_file

from shapelight.inference import Describer, ShapeIndex, update_index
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


def change(out, statement, *values):
    with closing(sqlite3.connect(out / "index.sqlite")) as database, database:
        database.execute(statement, values)


def test_a_pretrained_backbone_needs_no_checkpoint(meshes, out, tmp_path):
    torch.manual_seed(0)
    weights = tmp_path / "weights.safetensors"
    save_file(timm.create_model("test_resnet.r160_in1k").state_dict(), weights)
    options = "--backbone=test_resnet.r160_in1k", "--weights", weights
    lightning("index", meshes, "--out", out, *options)
    lightning("index", meshes, "--out", out, *options)
    weights.unlink()
    index = ShapeIndex(out)
    assert (index.names, index.up) == (NAMES, "z")
    assert [index.search_mesh(meshes / name)[0].name for name in NAMES] == NAMES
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
    assert torch.equal(updated.descriptors, fresh.descriptors)


def test_a_moved_folder_keeps_its_index_and_another_is_refused(meshes, out, describer, tmp_path):
    update_index(meshes, out, describer)
    moved = shutil.copytree(meshes, tmp_path / "moved")
    with pytest.raises(InputError, match="is the index of"):
        update_index(moved, out)
    shutil.rmtree(meshes)
    assert update_index(moved, out).described == 0
    assert ShapeIndex(out).root == moved


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_killed_run_loses_nothing(meshes, out, describer):
    def die_at_the_third_mesh():
        calls, describe = count(1), describer.describe_mesh
        describer.describe_mesh = lambda mesh: (
            describe(mesh) if next(calls) < 3 else os.kill(os.getpid(), signal.SIGKILL)
        )
        update_index(meshes, out, describer)

    process = multiprocessing.get_context("fork").Process(target=die_at_the_third_mesh, daemon=True)
    process.start()
    process.join(60)
    assert process.exitcode == -signal.SIGKILL
    assert ShapeIndex(out).names == NAMES[:2]
    assert update_index(meshes, out).described == 2


def test_bad_meshes_are_reported_and_the_rest_indexed(meshes, out, mvcnn_run):
    lightning("index", meshes, "--out", out, "--ckpt_path", checkpoint(mvcnn_run))
    (meshes / NAMES[0]).write_text("OFF\n3 1")
    (meshes / "gone.off").symlink_to(meshes / "nowhere")
    write_shape(meshes / "table_0.off")
    with pytest.raises(InputError, match=r"(?s)2 of 6 files.*chair_0\.off.*gone\.off"):
        lightning("index", meshes, "--out", out)
    assert ShapeIndex(out).names == [*NAMES[1:], "table_0.off"]


def test_other_weights_preprocessing_or_up_are_refused(meshes, out, describer, mvcnn_run):
    update_index(meshes, out, describer)
    earlier = Describer.from_checkpoint(checkpoint(mvcnn_run))
    earlier.network.pooling.weights.data += 0.01
    settings = describer.settings
    settings["spec"]["rig"] = "ring4"
    for other in earlier, Describer.restore(settings, describer.weights):
        with pytest.raises(InputError, match="another model"):
            update_index(meshes, out, other)
    with pytest.raises(InputError, match="--up y, not z"):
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


def test_an_altered_index_is_refused(meshes, out, describer):
    update_index(meshes, out, describer)
    replace = "UPDATE weights SET safetensors = ? WHERE name = 'pooling.weights'"
    change(out, replace, save({"pooling.weights": torch.ones(2)}))
    with pytest.raises(InputError, match="did not make its descriptors"):
        ShapeIndex(out)
    change(out, replace, b"cut short")
    with pytest.raises(InputError, match="model is damaged"):
        ShapeIndex(out)
    change(out, "PRAGMA user_version = 99")
    with pytest.raises(InputError, match="format version 99"):
        ShapeIndex(out)
