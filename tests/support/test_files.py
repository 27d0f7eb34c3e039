import errno

import pytest

from shapelight.support.errors import InputError
from shapelight.support.files import find_files, replacing, survey
from shapelight.support.outputs import expand_inputs

MESHES, PICTURES = (".stl", ".obj", ".stl.gz"), (".png",)


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def write(path, text, overwrite):
    with replacing(path, overwrite) as partial:
        partial.write_text(text)


def test_other_content_is_replaced_only_on_request(tmp_path):
    path = tmp_path / "chair.glb"
    write(path, "mine", False)
    write(path, "mine", False)
    with pytest.raises(InputError, match=r"chair\.glb.*--force"):
        write(path, "ours", False)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
    write(path, "ours", True)
    assert path.read_text() == "ours"


def test_a_full_disk_names_the_file(tmp_path):
    with pytest.raises(OSError, match=r"No space.*/out\.png"), replacing(tmp_path / "out.png"):
        raise OSError(errno.ENOSPC, "No space left on device")


def test_what_is_not_read_is_named_and_side_files_are_not(tmp_path, capsys):
    read = ["a.STL", "b.stl.gz", "deep/c.obj"]
    named = ["d.SLDPRT", "deep/e.dae", "f.zip", "g.tar.gz", "h.obj.xz", ".i.stl"]
    quiet = ["c.mtl", "c.bin", "wood.png", "wood.tga", "LICENSE", "._a.STL", "__MACOSX/._a.stl"]
    touch(tmp_path, *read, *named, *quiet, ".old/more/j.stl", ".git/HEAD")
    assert find_files(tmp_path, MESHES) == [tmp_path / name for name in read]
    lines = capsys.readouterr().err.splitlines()
    assert {line.strip() for line in lines if line.startswith(" ")} == {
        str(tmp_path / name) for name in [*named, ".old"]
    }
    assert "Not read (.dae is a 3D format without a reader here; convert it):" in lines
    unread = {path.name for path in survey(tmp_path, PICTURES).passed_over}
    assert unread == {"wood.tga", "f.zip", "g.tar.gz"}


def test_a_dead_link_to_a_folder_is_refused(tmp_path):
    touch(tmp_path, "a.stl")
    (tmp_path / "b.stl").symlink_to("gone.stl")
    (tmp_path / "b.mtl").symlink_to("gone.mtl")
    (tmp_path / "loop").symlink_to(tmp_path)
    assert find_files(tmp_path, MESHES) == [tmp_path / "a.stl", tmp_path / "b.stl"]
    (tmp_path / "parts.v2").symlink_to(tmp_path / "unmounted")
    for given in tmp_path, tmp_path / "parts.v2":
        with pytest.raises(InputError, match=r"parts\.v2: it links to .*unmounted.*Mount"):
            expand_inputs([given], MESHES)


@pytest.mark.parametrize("link", ["latest", "zzz", "a/deep"])
def test_a_folder_with_a_link_to_it_is_read_once_by_its_own_name(link, tmp_path):
    touch(tmp_path, "v3/part.stl", "a/notes.txt")
    (tmp_path / link).symlink_to(tmp_path / "v3")
    files, passed_over = survey(tmp_path, MESHES)
    assert (files, list(passed_over)) == ([tmp_path / "v3/part.stl"], [tmp_path / link])
