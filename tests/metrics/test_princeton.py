import random

import numpy as np
import pytest
import torch

from shapelight.metrics.princeton import (
    read_matrix,
    write_cla,
    write_matrix,
)
from shapelight.support.cla import Classification, read_cla
from shapelight.support.errors import InputError

CLA = "PSB 1\n3 5\n\nseat 0 0\n\ndesk chair seat 2\n12\n3\n\nsofa seat 3\n40\n0\n7\n"
MEANING = Classification(["seat", "desk chair", "sofa"], [12, 3, 40, 0, 7], [1, 1, 2, 2, 2])


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "shapes.cla"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_cla(path)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLA,
        "\ufeff" + CLA.replace("\n", "\r\n"),
        CLA.replace("\n\n", "\n").strip(),
        CLA.replace("\n", " \t\n  "),
        CLA.replace("40\n0\n7", "40 0\t7"),
    ],
)
def test_layout_does_not_matter(read, text):
    assert read(text) == MEANING


def test_files_are_grouped_by_class_in_the_benchmarks_format(tmp_path):
    labels = torch.tensor([1, 0, 1])
    write_cla(tmp_path / "a.cla", labels, ["night stand", "bed"])
    write_matrix(tmp_path / "a.matrix", torch.tensor([[0.0], [1], [5]]), labels)
    expected = "PSB 1\n2 3\n\nnight%20stand 0 1\n1\n\nbed 0 2\n0\n2\n"
    assert (tmp_path / "a.cla").read_text() == expected
    assert np.fromfile(tmp_path / "a.matrix", "<f4").tolist() == [0, 1, 4, 1, 0, 5, 4, 5, 0]
    assert read_matrix(tmp_path / "a.matrix", 3)[2].tolist() == [4, 5, 0]


def test_any_class_name_survives(tmp_path):
    names = ["a b", "a_b", "a%20b", " 7\n", "0", "stühl\u00a0e"]
    write_cla(tmp_path / "a.cla", torch.arange(6), names)
    assert read_cla(tmp_path / "a.cla").class_names == names


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a .cla file"),
        (CLA.replace("3 5", "3 6"), "line 2: 3 classes and 6 models are announced"),
        (CLA.replace("seat 2", "seat 3"), "line 10: expected 1 more ids of class 'desk chair'"),
        (CLA.replace("seat 2", "seat 1"), "line 8: expected 'NAME PARENT COUNT'"),
        (CLA.replace("40", "12"), "line 11: model 12 is listed twice"),
        (CLA.replace("sofa", "seat"), "line 10: class 'seat' is listed twice"),
    ],
)
def test_a_fault_is_named_with_its_line(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_no_line_can_be_lost_or_doubled_unnoticed(read):
    lines = [line for line in CLA.splitlines() if line]
    for i in range(len(lines)):
        for mutant in (lines[:i], lines[:i] + lines[i + 1 :], lines[: i + 1] + lines[i:]):
            with pytest.raises(InputError, match=r"shapes\.cla"):
                read("\n".join(mutant))


def test_mutants_are_refused_or_consistent(read):
    rng = random.Random(0)
    pieces = [b"", b" ", b"\n", b"-", b"1", b"9" * 5000, b"\0", b"\xff", b"%", b".", "²".encode()]
    accepted = 0
    for _ in range(1000):
        content = bytearray(CLA.encode())
        for _ in range(rng.randint(1, 3)):
            start = rng.randrange(len(content))
            content[start : start + rng.randint(0, 2)] = rng.choice(pieces)
        try:
            mutant = read(bytes(content))
        except InputError as error:
            assert len(str(error)) < 500
            continue
        accepted += 1
        assert len(set(mutant.ids)) == len(mutant.labels) == 5
        assert mutant.labels == MEANING.labels
    assert 50 < accepted < 950
