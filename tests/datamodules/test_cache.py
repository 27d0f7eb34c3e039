import errno
import json
import os
import pickle
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import trimesh
from layouts import contents, mesh_of, write_folders, write_shape

from shapelight.commands.main import run
from shapelight.datamodules import ModelNet, Needs, ShapeFolder, cache, segments
from shapelight.support.errors import InputError

BOTH = Needs(voxels=True)


@pytest.fixture
def root(tmp_path):
    return write_folders(tmp_path / "data")


def small(root, **settings):
    return ModelNet(root=root, **{"view_size": 24, "resolution": 8} | settings)


def test_only_what_is_needed_is_built_and_only_once(root, meshes_read, empty_cache):
    small(root).prepare(Needs())
    assert len(meshes_read) == 18
    assert not list(empty_cache.glob("*/voxels*"))
    small(root).prepare(Needs(views=1))
    small(root, classes="table", image_size=64, split_seed=3).prepare(Needs())
    small(root).prepare(Needs())
    assert len(meshes_read) == 18


def test_changed_added_and_removed_files_are_noticed(root, meshes_read, tmp_path, empty_cache):
    before = contents(small(root))
    edited = root / "chair/test/chair_0007.off"
    state = edited.stat()
    lines = edited.read_text().splitlines(keepends=True)
    lines[2], lines[-(len(lines) // 4 * 3)] = lines[-(len(lines) // 4 * 3)], lines[2]
    edited.write_text("".join(lines))
    os.utime(edited, ns=(state.st_atime_ns, state.st_mtime_ns))
    assert edited.stat().st_size == state.st_size
    write_shape(root / "table/test/table_0100.off")
    (root / "table/test/table_0009.off").unlink()

    meshes_read.clear()
    after = contents(small(root))
    assert sorted(meshes_read) == ["chair_0007.off", "table_0100.off"]
    assert after["chair/chair_0007"] != before["chair/chair_0007"]
    assert after == contents(small(root, cache_dir=tmp_path / "fresh"))
    kept = map(cache.Segment, empty_cache.glob("*/views*/*.arrow"))
    assert sum(len(segment.labels()) for segment in kept) == 18


@pytest.mark.parametrize(
    "change", [{"view_size": 16}, {"rig": "ring4"}, {"resolution": 4}, {"up": "x"}], ids=str
)
def test_a_changed_setting_is_noticed(root, tmp_path, change):
    settings = {"root": root, "view_size": 24, "resolution": 8}
    before = contents(ShapeFolder(**settings), BOTH)
    after = contents(ShapeFolder(**settings | change), BOTH)
    assert after != before
    assert after == contents(ShapeFolder(**settings | change, cache_dir=tmp_path / "fresh"), BOTH)


def test_a_changed_gltf_buffer_is_noticed(root):
    mesh = mesh_of("chair_1")
    for name, data in trimesh.exchange.gltf.export_gltf(
        trimesh.Trimesh(mesh.vertices, mesh.faces), merge_buffers=True
    ).items():
        (root / "chair/test" / name).write_bytes(data)
    before = contents(small(root))["chair/model"]
    (buffer,) = root.glob("chair/test/*.bin")
    data = buffer.read_bytes()
    buffer.write_bytes(data[:-24] + data[-12:] + data[-24:-12])
    assert contents(small(root))["chair/model"] != before


@pytest.mark.parametrize("mapped", [0, 1 << 30])
def test_a_reader_outlives_the_sweeping_of_its_files(root, empty_cache, monkeypatch, mapped):
    monkeypatch.setattr(segments, "MOST_MAPPED_BYTES", mapped)
    reader = small(root, num_workers=1)
    before = reader.fetch("test", range(6), Needs())["views"]
    (old,) = empty_cache.glob("*/views*/*.arrow")
    write_shape(root / "chair/test/chair_0007.off", "chair_99")
    small(root).prepare(Needs())
    assert not old.exists()
    assert torch.equal(next(iter(reader.test_dataloader()))["views"], before)


def test_runs_that_ask_at_once_share_the_work(root, meshes_read):
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(contents, [small(root) for _ in range(3)])
    assert others == [first, first]
    assert len(meshes_read) == 18


def test_the_data_folder_is_never_written(root):
    before = {path: path.stat().st_mtime_ns for path in [root, *root.rglob("*")]}
    small(root).prepare(BOTH)
    assert {path: path.stat().st_mtime_ns for path in [root, *root.rglob("*")]} == before


def test_a_prepared_data_set_can_be_sent_to_a_spawned_process(root):
    data = small(root)
    served = contents(data)
    assert contents(pickle.loads(pickle.dumps(data))) == served


def test_a_full_disk_keeps_the_finished_work(root, tmp_path, monkeypatch, meshes_read):
    small(root).prepare(Needs(views=0))
    monkeypatch.setattr(cache, "SEGMENT_ROWS", 5)
    room = iter(range(2))

    def fill_up(descriptor):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fill_up)
        with pytest.raises(InputError, match=r"No space left.*Make room"):
            small(root).prepare(Needs())
    meshes_read.clear()
    resumed = contents(small(root))
    assert len(meshes_read) == 8
    assert resumed == contents(small(root, cache_dir=tmp_path / "fresh"))


def test_a_damaged_cache_file_is_rebuilt(root, empty_cache):
    before = contents(small(root))
    for path in empty_cache.rglob("*.arrow"):
        path.write_bytes(path.read_bytes()[:100])
    assert contents(small(root)) == before


@pytest.mark.parametrize("seed", range(8))
def test_damage_anywhere_in_a_cache_file_changes_no_batch(tmp_path, empty_cache, seed):
    root = write_folders(tmp_path, train=1, test=1)
    before = contents(small(root, rig="ring2"), BOTH)
    generator = np.random.default_rng(seed)
    for path in sorted(empty_cache.rglob("*.arrow")):
        data = bytearray(path.read_bytes())
        for at in generator.integers(len(data), size=4):
            data[at] ^= generator.integers(1, 256)
        path.write_bytes(data)
    for _ in range(2):
        assert contents(small(root, rig="ring2"), BOTH) == before


def test_one_reading_of_a_mesh_serves_all_products_and_later_runs(root, meshes_read):
    write_shape(root / "chair/train/chair_0100.stl", "chair_0001")
    for _ in range(2):
        ShapeFolder(root=root, view_size=16).prepare(Needs(voxels=True, cameras=True))
    twins = ["chair_0001.off", "chair_0100.stl"]
    assert sorted(meshes_read) == sorted([path.name for path in root.rglob("*.*")] + twins)


def test_links_to_one_file_are_read_once(root, meshes_read):
    for number in range(5):
        (root / f"chair/train/chair_10{number}.off").hardlink_to(
            root / "chair/train/chair_0001.off"
        )
    served = contents(small(root))
    assert (len(served), len(meshes_read)) == (23, 18)
    assert served["chair/chair_104"] == served["chair/chair_0001"]


# Forks a `prepare` for each moment, to import only once. Each dies at the nth call of a function.
KILLER = """
import itertools, os, signal, sys
from pathlib import Path
from shapelight.datamodules import ModelNet, Needs, cache, making, products

cache.SEGMENT_ROWS = making.SHAPES_AT_ONCE = 4
moments = [(os, "fsync", 2), (products, "rendered_shot", 7), (Path, "replace", 2),
           (products, "grid_at", 6), (os, "fsync", 2), (Path, "unlink", 2)]
for number, (owner, name, fatal) in enumerate(moments):
    if number == 5:
        Path(sys.argv[1], "chair/train/chair_0001.off").touch()
    if os.fork() == 0:
        real, calls = getattr(owner, name), itertools.count(1)
        def dying(*args, **kwargs):
            if next(calls) == fatal:
                os.kill(os.getpid(), signal.SIGKILL)
            return real(*args, **kwargs)
        setattr(owner, name, dying)
        ModelNet(root=sys.argv[1], view_size=24, resolution=8).prepare(Needs(voxels=True))
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_killing_prepare_at_any_moment_loses_nothing(root, tmp_path, empty_cache, meshes_read):
    """The kills land while hashing, rendering, saving, voxelising, saving again and sweeping."""
    unbroken = contents(small(root, cache_dir=tmp_path / "fresh"), BOTH)
    killer = subprocess.run(
        [sys.executable, "-c", KILLER, root], capture_output=True, text=True, timeout=300
    )
    assert killer.stdout.split() == [str(-signal.SIGKILL)] * 6, killer.stderr
    meshes_read.clear()
    assert contents(small(root), BOTH) == unbroken
    assert 0 < len(meshes_read) < 18
    assert not list(empty_cache.rglob(".partial-*"))


def test_the_command_shows_the_place_and_size(root, empty_cache, capsys):
    small(root).prepare(Needs())
    run(["cache", "--json"])
    shown = json.loads(capsys.readouterr().out)
    assert shown["path"] == str(empty_cache)
    assert shown["bytes"] == sum(p.stat().st_size for p in empty_cache.glob("*/*/*"))
    run(["cache"])
    assert "views-ring12-24" in capsys.readouterr().out
