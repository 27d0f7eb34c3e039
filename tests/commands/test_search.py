import json
import shutil
from base64 import b64decode
from html.parser import HTMLParser
from io import BytesIO

import pytest
from layouts import mesh_of, write_shape
from PIL import Image
from runs import checkpoint, lightning

from shapelight.geometry import Mesh, write_mesh
from shapelight.support.errors import InputError

MARKUP = "<img src=x onerror=alert(1)>[red]&amp;.off"


@pytest.fixture(scope="module")
def folder(mvcnn_run, tmp_path_factory):
    """Holds meshes and their index, whose checkpoint is gone."""
    folder = tmp_path_factory.mktemp("search")
    for name in ("chair_0", "chair_1", "lamp_0", "lamp_1", "mug_0"):
        write_shape(folder / "meshes" / f"{name}.off")
    write_shape(folder / "meshes" / MARKUP, "table_0")
    model = shutil.copy(checkpoint(mvcnn_run), folder / "model.ckpt")
    lightning("index", folder / "meshes", "--out", folder / "index", "--ckpt_path", model)
    model.unlink()
    return folder


@pytest.fixture
def search(folder, capsys):
    def run(*arguments):
        lightning("search", *arguments, "--index", folder / "index", "--json")
        return json.loads(capsys.readouterr().out)

    return run


@pytest.mark.parametrize("suffix", ["obj", "ply", "stl", "glb"])
def test_a_moved_and_scaled_copy_finds_its_original_first(search, folder, tmp_path, suffix):
    mesh = mesh_of("chair_1")
    write_mesh(Mesh(37 * mesh.vertices + (5, -80, 11), mesh.faces), tmp_path / f"copy.{suffix}")
    (answer,) = search(tmp_path / f"copy.{suffix}", "--top=3")
    first, second, third = answer["matches"]
    assert first["path"] == str(folder / "meshes" / "chair_1.off")
    assert first["distance"] == 0 < second["distance"] <= third["distance"]


def test_pictures_are_one_query_unless_separate(search, folder, tmp_path):
    mesh = folder / "meshes" / "lamp_1.off"
    lightning("render", mesh, "--rig=ring3", "--size=40", "--up=y", "--out", tmp_path)
    (answer,) = search(tmp_path)
    assert (len(answer["query"]), len(answer["matches"])) == (3, 6)
    assert answer["matches"][0]["name"] == "lamp_1.off"
    assert answer["matches"][0]["distance"] < 0.1 * answer["matches"][1]["distance"]
    assert [len(answer["query"]) for answer in search(tmp_path, "--separate")] == [1, 1, 1]


def test_file_names_stay_text_in_the_table_and_the_page(folder, tmp_path, capsys):
    page, query = tmp_path / "page.html", write_shape(tmp_path / MARKUP, "table_0")
    lightning("search", query, "--index", folder / "index", "--top=2", "--html", page)
    assert capsys.readouterr().out.count(MARKUP) == 2

    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append(dict(attributes))
    parser.handle_data = texts.append
    parser.feed(page.read_text())
    assert texts.count(MARKUP) == 2
    sources = [tag["src"] for tag in tags if "src" in tag]
    assert len(sources) == 3
    for source in sources:
        darkest, _ = Image.open(BytesIO(b64decode(source.split(",")[1]))).convert("L").getextrema()
        assert darkest < 200


def test_good_queries_are_answered_beside_bad_ones(search, folder, tmp_path, capsys):
    with pytest.raises(InputError, match=r"(?s)2 of 3 files.*absent\.off.*absent\.png"):
        search(tmp_path / "absent.off", tmp_path / "absent.png", folder / "meshes" / "mug_0.off")
    (answer,) = json.loads(capsys.readouterr().out)
    assert len(answer["matches"]) == 5


def test_a_missing_index_says_how_to_make_one(folder, tmp_path):
    with pytest.raises(InputError, match="lightning index FOLDER"):
        lightning("search", folder / "meshes", "--index", tmp_path)
    assert not list(tmp_path.iterdir())
