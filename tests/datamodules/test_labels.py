import pytest

from shapelight.datamodules.labels import label_files, read_labels
from shapelight.support.errors import InputError

CLEAN = {"a/1.stl": "bolt", "b/2.stl": "bolt", "3.stl": "nut"}


@pytest.mark.parametrize(
    "text",
    [
        "mesh,class\na/1.stl,bolt\nb/2.stl,bolt\n3.stl,nut\n",
        "\ufeffMesh;Class\r\na\\1.stl;bolt\r\n;\r\nb\\2.stl;Bolt\r\n3.stl;nut",
        'Our parts,,\n\n"label", "File",note\nbolt, a/1.stl ,"x\ny"\nbolt,b/2.stl\nnut,3.stl,,\n',
        "sep=\t\nmesh\tclass\ra/1.stl\tbolt\rb/2.stl\tbolt\rmesh\tclass\r3.stl\tnut\r4.stl\t",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "labels.csv").write_text(text, "utf-8", newline="")
    assert read_labels(tmp_path / "labels.csv") == CLEAN


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a.stl,bolt\n", "no header"),
        (b"mesh\na.stl\n", "columns mesh and class"),
        (b"mesh,class\n", "no rows"),
        (b"mesh,class\na.stl,St\xfchle\n", "CSV UTF-8"),
        (b"mesh,class\na.stl,bolt, long\n", "line 2: it has more cells"),
        (b'mesh,class\na.stl,"bolt\nb.stl,nut\n', "line break"),
        (b"mesh,class,class\na.stl,bolt,nut\n", "several columns"),
        (b"mesh,class\na.stl,bolt\n\na.stl,nut\n", "line 4: a.stl has the class bolt above"),
    ],
)
def test_an_ambiguous_table_is_refused(tmp_path, content, message):
    (tmp_path / "labels.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_labels(tmp_path / "labels.csv")


def test_files_are_matched_by_path_or_by_its_end(tmp_path):
    table = tmp_path / "labels.csv"
    table.write_text("mesh,class\n1.stl,near\nb/2.stl,far\nM8,bare\n")
    files = [tmp_path / name for name in ("1.stl", "x/1.stl", "x/b/2.stl", "x/ab/2.stl", "m8.obj")]
    assert label_files(table, files) == ["near", None, "far", None, "bare"]
    with pytest.raises(InputError, match="M8 fits files in 2 folders"):
        label_files(table, [*files, tmp_path / "x/m8.obj"])
    with pytest.raises(InputError, match="names none"):
        label_files(table, [tmp_path / "4.stl"])


def test_a_cla_names_models_by_their_numbers(tmp_path):
    (tmp_path / "a.cla").write_text("PSB 1\n3 2\nany 0 0\nbolt any 1\n12\nnut any 1\n2\n")
    files = [tmp_path / name for name in ("db/0/m12/m12.off", "2.obj", "m22.off")]
    assert label_files(tmp_path / "a.cla", files) == ["bolt", "nut", None]
