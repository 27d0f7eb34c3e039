import json

import numpy as np
import pytest
import torch

from shapelight.commands.main import run
from shapelight.metrics import ShapeRetrieval, write_cla, write_matrix
from shapelight.support.errors import InputError

CLA = "PSB 1\n3 5\n[red]a 0 2\n0\n1\nb 0 2\n2\n3\nalone 0 1\n4\n"
PLACES = np.float32([0, 1, 10, 11, 30])
DISTANCES = np.abs(PLACES[:, None] - PLACES)


@pytest.fixture
def score(tmp_path, capsys):
    def score(*options, distances=None, cla=CLA):
        if distances is not None:
            distances.tofile(tmp_path / "m")
            (tmp_path / "c").write_text(cla)
        run(["score", "--matrix", str(tmp_path / "m"), "--cla", str(tmp_path / "c"), *options])
        return capsys.readouterr().out

    return score


@pytest.mark.parametrize("seed", range(6))
def test_a_runs_files_give_exactly_its_figures(tmp_path, score, seed):
    torch.manual_seed(seed)
    names = ["night stand", "absent", "a/b", "sofa", "alone"]
    labels = torch.tensor([0, 2, 3])[torch.randint(3, (300,))].index_fill(0, torch.tensor(9), 4)
    # Twenty distinct descriptors, so that ties across classes decide most ranks.
    embeddings = torch.randn(20, 33)[torch.randint(20, (300,))]
    metric = ShapeRetrieval(names)
    metric.update(embeddings, labels)
    write_matrix(tmp_path / "m", embeddings, labels)
    write_cla(tmp_path / "c", labels, names)
    assert json.loads(score("--json")) == {key: x.item() for key, x in metric.compute().items()}


def test_the_table_names_classes_and_queries_left_out(score):
    text = score(distances=DISTANCES)
    assert "[red]a" in text and "mean over queries  1.0000" in text
    assert "only model of their class: 1" in text


def test_distances_may_be_negative_and_the_diagonal_anything(score):
    shifted = DISTANCES - 10
    np.fill_diagonal(shifted, np.nan)
    assert score("--json", distances=shifted) == score("--json", distances=DISTANCES)


@pytest.mark.parametrize("diagonal", [0, 1, np.nan])
def test_similarities_are_refused_unless_they_are_called_so(score, diagonal):
    places = np.arange(24) // 4 * 10 + np.arange(24) % 4
    distances = np.abs(places[:, None] - places).astype("f4")
    groups = (f"c{c} 0 4\n" + "".join(f"{4 * c + n}\n" for n in range(4)) for c in range(6))
    cla, similarities = "PSB 1\n6 24\n" + "".join(groups), 1 / (1 + distances)
    np.fill_diagonal(similarities, diagonal)
    with pytest.raises(InputError, match="Add --similarity"):
        score(distances=similarities, cla=cla)
    assert score("--similarity") == score(distances=distances, cla=cla)
    with pytest.raises(InputError, match="Leave out --similarity"):
        score("--similarity")


@pytest.mark.parametrize(
    ("distances", "cla", "message"),
    [
        (DISTANCES[:4], CLA, "80 bytes, but 5 x 5"),
        (DISTANCES.astype(float), CLA, "float64"),
        (np.where(DISTANCES == 19, np.float32("nan"), DISTANCES), CLA, "row 4: a distance is NaN"),
        (DISTANCES[:1, :1], "PSB 1\n1 1\na 0 1\n0\n", "no class of two"),
    ],
)
def test_bad_files_are_explained(score, distances, cla, message):
    with pytest.raises(InputError, match=message):
        score(distances=distances, cla=cla)
