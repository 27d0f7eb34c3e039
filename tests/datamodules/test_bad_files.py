import pytest
from layouts import contents, write_folders

from shapelight.datamodules import ModelNet, Needs
from shapelight.support.errors import InputError

TRIANGLE = "0 0 0\n1 0 0\n0 1 0\n"
BAD = {
    "empty.off": "",
    "cut.off": "OFF\n3 1 0\n0 0 0\n1 0",
    "nan.off": "OFF\n3 1 0\nnan 0 0\n1 0 0\n0 1 0\n3 0 1 2\n",
    "index.off": f"OFF\n3 1 0\n{TRIANGLE}3 0 1 7\n",
    "points.off": f"OFF\n3 0 0\n{TRIANGLE}",
    "billion.off": f"OFF\n1000000000 1 0\n{TRIANGLE}3 0 1 2\n",
}


@pytest.fixture
def root(tmp_path):
    write_folders(tmp_path)
    for name, text in BAD.items():
        (tmp_path / "chair/test" / name).write_text(text)
    (tmp_path / "chair/test/link.off").symlink_to("nowhere")
    return tmp_path


def test_one_pass_names_them_all_and_keeps_the_finished_work(root, meshes_read):
    data = ModelNet(root=root, view_size=16)
    with pytest.raises(InputError, match=r"(?s)7 of 25 shapes.*skip_bad") as raised:
        data.prepare(Needs(voxels=True))
    paths = sorted(root / "chair/test" / name for name in [*BAD, "link.off"])
    lines = str(raised.value).splitlines()[1:-1]
    assert [line.partition(": ")[0] for line in lines] == list(map(str, paths))
    with pytest.raises(InputError, match="7 of 25 shapes"):
        data.train_dataloader()

    for path in paths:
        path.unlink()
    meshes_read.clear()
    assert len(contents(ModelNet(root=root, view_size=16), Needs(voxels=True))) == 18
    assert meshes_read == []


def test_they_are_skipped_and_counted_on_request(root):
    for _ in range(2):
        data = ModelNet(root=root, view_size=16, skip_bad=True)
        assert len(contents(data)) == 18
        assert len(data.skipped) == len(data.describe()["skipped"]) == 7


def test_a_long_list_goes_to_a_file(tmp_path, empty_cache):
    write_folders(tmp_path)
    for number in range(80):
        (tmp_path / f"chair/train/empty_{number}.off").touch()
    with pytest.raises(InputError, match=r"bad-files\.txt") as raised:
        ModelNet(root=tmp_path, view_size=16).prepare(Needs())
    (listing,) = empty_cache.glob("*/bad-files.txt")
    assert len(str(raised.value).splitlines()) < len(listing.read_text().splitlines()) == 80
