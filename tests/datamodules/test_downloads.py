import hashlib
import io
import shutil
import tarfile
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from layouts import contents, write_folders, write_r2n2, write_split_file

from shapelight.datamodules import ModelNet, Needs, ShapeNet, downloads
from shapelight.datamodules.downloads import Download, download
from shapelight.datamodules.sources import modelnet, shapenet
from shapelight.support.errors import InputError


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        content = self.server.files.get(self.path)
        if content is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        cut = len(self.server.asked) <= self.server.broken_replies
        self.wfile.write(content[: len(content) // 2] if cut else content)

    def log_message(self, *args):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch):
    """A server on loopback, to which every download address is turned."""
    served = HTTPServer(("127.0.0.1", 0), Handler)
    served.files, served.asked, served.broken_replies = {}, [], 0
    served.url = f"http://127.0.0.1:{served.server_port}"

    def local(item):
        return replace(item, url=f"{served.url}/{item.url.rpartition('/')[2]}")

    archives = {version: local(item) for version, item in modelnet.ARCHIVES.items()}
    monkeypatch.setattr(modelnet, "ARCHIVES", archives)
    for name in ("RENDERINGS", "GRIDS", "SPLIT_FILE"):
        monkeypatch.setattr(shapenet, name, local(getattr(shapenet, name)))
    monkeypatch.setattr(downloads, "RETRIES", 0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=served.serve_forever, args=[0.01], daemon=True).start()
    yield served
    served.shutdown()
    served.server_close()


def packed(folder, kind):
    return Path(shutil.make_archive(folder, kind, folder.parent, folder.name)).read_bytes()


@pytest.fixture
def original(tmp_path, server):
    folder = write_folders(tmp_path / "original/ModelNet10")
    server.files["/ModelNet10.zip"] = server.files["/ModelNet40.zip"] = packed(folder, "zip")
    return folder


def test_modelnet_is_fetched_once_and_only_on_request(tmp_path, server, original):
    settings = {"root": tmp_path / "data", "version": 10, "view_size": 16}
    write_folders(tmp_path / "data/unrelated", classes=("lamp",))
    with pytest.raises(InputError):
        ModelNet(root=tmp_path / "data/ModelNet10").describe()
    assert server.asked == []
    expected = contents(ModelNet(root=original, view_size=16))
    for _ in range(2):
        assert contents(ModelNet(download=True, **settings)) == expected
    assert contents(ModelNet(root=original, download=True, view_size=16)) == expected
    assert server.asked == ["/ModelNet10.zip"]
    assert not list((tmp_path / "data").rglob("*.zip"))


def test_r2n2_comes_with_its_split_file(tmp_path, server):
    original = write_r2n2(tmp_path / "original", count=3, views=2)
    split_file = write_split_file(original / "ShapeNet.json", train=[0], val=[1], test=[2])
    server.files["/ShapeNet.json"] = split_file.read_bytes()
    for name in ("ShapeNetRendering", "ShapeNetVox32"):
        server.files[f"/{name}.tgz"] = packed(original / name, "gztar")
    ShapeNet(root=tmp_path / "data", download=True, views_from_grids=True).describe()
    assert sorted(server.asked) == ["/ShapeNet.json", "/ShapeNetVox32.tgz"]
    data, both = ShapeNet(root=tmp_path / "data", download=True), Needs(voxels=True)
    assert contents(data, both) == contents(ShapeNet(root=original), both)
    assert server.asked[2:] == ["/ShapeNetRendering.tgz"]


def test_the_checksum_decides(tmp_path, server, original):
    with pytest.raises(InputError, match="MD5"):
        ModelNet(root=tmp_path / "data", version=40, download=True).describe()
    assert not (tmp_path / "data/ModelNet40").exists()
    checksum = "md5:" + hashlib.md5(server.files["/ModelNet10.zip"]).hexdigest()
    download(replace(modelnet.ARCHIVES[10], checksum=checksum), tmp_path / "data")
    assert (tmp_path / "data/ModelNet10/chair/train").is_dir()


def test_half_a_file_is_never_trusted(tmp_path, server, original, monkeypatch):
    server.broken_replies = 2
    with pytest.raises(InputError, match="the download failed"):
        download(modelnet.ARCHIVES[10], tmp_path / "data")
    assert not (tmp_path / "data/ModelNet10").exists()
    half_unpacked = tmp_path / "data/.downloads/ModelNet10/unpacked/ModelNet10/chair/train/x.off"
    half_unpacked.parent.mkdir(parents=True)
    half_unpacked.touch()
    monkeypatch.setattr(downloads, "RETRIES", 1)
    download(modelnet.ARCHIVES[10], tmp_path / "data")
    assert len(server.asked) == 3
    assert len(list((tmp_path / "data/ModelNet10").rglob("*.off"))) == 18


def test_a_page_in_place_of_the_archive_is_dropped(tmp_path, server, original):
    archive, server.files["/ModelNet10.zip"] = server.files["/ModelNet10.zip"], b"<html>Moved"
    with pytest.raises(InputError, match="the archive is unusable"):
        download(modelnet.ARCHIVES[10], tmp_path / "data")
    server.files["/ModelNet10.zip"] = archive
    download(modelnet.ARCHIVES[10], tmp_path / "data")
    assert (tmp_path / "data/ModelNet10/chair/train").is_dir()


def test_a_member_cannot_leave_the_folder(tmp_path, server):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tarred:
        for name in ("Set/inside", "../../../outside"):
            tarred.addfile(tarfile.TarInfo(name))
    server.files["/Set.tgz"] = archive.getvalue()
    with pytest.raises(InputError, match="the archive is unusable"):
        download(Download("Set", f"{server.url}/Set.tgz"), tmp_path / "data")
    assert not list(tmp_path.rglob("outside"))
