"""The page, in a real browser."""

import json
import os
import re
import shutil
import socket
import time
from contextlib import ExitStack
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from drawn import chair
from layouts import write_shape
from runs import checkpoint, lightning, started

from shapelight.geometry import read_mesh
from shapelight.pictures.finding import from_shown
from shapelight.support.errors import InputError

CHROMIUM = shutil.which("chromium")
MARKUP = "<img src=x onerror=document.title=1>"
SECONDS = 120
# The shape is drawn without a GPU.
SMALL = {"width": 720, "height": 480}


@pytest.fixture(scope="module")
def address(multi_task_run, tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("app"), checkpoint(multi_task_run)
    for name in ("chair_0", "chair_1", "lamp_0", "mug_0"):
        write_shape(folder / "library" / name[:-2] / f"{MARKUP}{name}.off", name)
    lightning("index", folder / "library", "--ckpt_path", model, "--out", folder / "index")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ["--index", "index", "--ckpt_path", model, f"--port={port}", "--threshold=0.02"]
    (log := folder / "log").touch()
    with ExitStack() as stack:
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(folder)
            patch.setenv("GRADIO_ALLOWED_PATHS", str(folder))
            server = stack.enter_context(started(log, "app", *options))
        while "Open" not in log.read_text():
            assert server.is_alive(), log.read_text()
            time.sleep(0.1)
        uploads = Path(re.search("kept in (.+) until", log.read_text())[1])
        assert uploads.is_dir()
        yield f"http://127.0.0.1:{port}", folder
        server.terminate()
        server.join(SECONDS)
    assert not uploads.exists()


def status(address, **headers):
    try:
        return build_opener(ProxyHandler({})).open(Request(address, headers=headers)).status
    except HTTPError as error:
        return error.code


def test_it_serves_no_other_file_and_answers_to_no_other_name(address):
    url, folder = address
    assert status(url) == 200 and status(url, Host="other.invalid") == 400
    for path in (folder / "index" / "index.sqlite", "index/index.sqlite"):
        assert status(f"{url}/gradio_api/file={path}") == 403


@pytest.mark.skipif(not CHROMIUM, reason="needs chromium")
def test_a_photo_a_mesh_and_a_bad_file_are_dropped(address, tmp_path):
    from playwright.sync_api import expect, sync_playwright

    url, _ = address
    chair().save(tmp_path / "photo.png")
    (tmp_path / f"{MARKUP}.jpg").write_text("no picture")
    expect.set_options(timeout=1000 * SECONDS)
    with sync_playwright() as playwright:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=[offline])
        page = browser.new_page(viewport=SMALL)
        page.set_default_timeout(1000 * SECONDS)
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(url)

        def drop(path):
            if (clear := page.locator("#upload [aria-label=Clear]")).count():
                clear.click()
                expect(page.locator("#nearest")).to_be_hidden()
            page.locator("#upload input[type=file]").set_input_files(path)

        def download(name):
            with page.expect_download() as started:
                page.locator(f"#downloads a[download='{name}']").click()
            started.value.save_as(tmp_path / name)
            return tmp_path / name

        drop(tmp_path / "photo.png")
        expect(page.locator("#taken img")).to_be_visible()
        expect(page.locator("#shape canvas")).to_be_visible()
        assert len(read_mesh(download("photo.glb")).faces)
        found = json.loads(download("photo.json").read_text())
        assert len(found["matches"]) == 4 and found["classes"].keys() == {"chair", "lamp", "mug"}

        drop(write_shape(tmp_path / "mine.obj", "lamp_0"))
        nearest = json.loads(download("mine.json").read_text())["matches"][0]
        expect(page.locator("#shape canvas")).to_be_visible()
        assert nearest["name"] == f"lamp/{MARKUP}lamp_0.off" and nearest["distance"] < 0.01
        expect(page.locator("#nearest")).to_contain_text(nearest["name"])
        expect(page.locator("#classes")).to_contain_text("lamp")

        drop(tmp_path / f"{MARKUP}.jpg")
        message = page.locator("#problem textarea, #problem input").input_value()
        assert message.endswith(".jpg is not a readable picture. Save it as PNG or JPEG.")
        assert os.sep not in message and page.title() == "shapelight"
        expect(page.locator("#shape canvas")).to_be_hidden()
    assert [each for each in asked if not each.removeprefix("blob:").startswith(url)] == []


def test_a_click_on_the_shown_photo_is_a_pixel_of_the_photo():
    assert from_shown((128, 192), (2000, 1000), 512) == [500, 250]
    assert from_shown((256, 5), (2000, 1000), 512) == [1000, 0]


def test_it_needs_a_model_or_an_index():
    with pytest.raises(InputError, match=r"--ckpt_path.*--index"):
        lightning("app")
