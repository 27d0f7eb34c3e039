import pytest
from PIL import Image

from shapelight.reports import plots
from shapelight.reports.curves import read_curves
from shapelight.support.errors import InputError

METRICS = """step,epoch,stage,a/own_loss,val/map,b/own_loss,test/map
1,0,1,8,,,
4,0,1,4,,,
4,0,,,0.9,,
8,1,2,,,2,
8,1,,,{},,
8,2,,,,,0.1
9,2,2,,,1"""


def test_curves_weigh_rows_by_steps_and_give_the_last_validation(add_run, report, tables, tmp_path):
    for method, score in {"max": 0.5, "_$ours^$": 0.75}.items():
        folder = add_run(method, 0.1)
        (folder / "metrics.csv").write_text(METRICS.format(score))
    curves = read_curves(folder)
    assert curves.means == {"train/own_loss": {1: 5, 2: 2}, "val/map": {1: 0.9, 2: 0.75}}
    assert curves.stages == {1: "a", 2: "b"}
    assert tables("validation", "--baseline", "max")[1]["_$ours^$", "mAP"][0] == 0.25

    plot = tmp_path / "curves.png"
    for _ in range(2):
        report("--plot", str(plot))
    colours = {colour for _, colour in Image.open(plot).convert("RGB").getcolors(1 << 24)}
    assert {(31, 119, 180), (255, 127, 14)} <= colours
    report("--plot", str(tmp_path / "own.svg"), "--metrics", "map")
    assert (tmp_path / "own.svg").read_text().count('id="axes_') == 1
    with pytest.raises(InputError, match="None of these metrics is in results"):
        report("--metrics", "own_loss")
    (folder / "metrics.csv").write_text(METRICS.format(0.2))
    with pytest.raises(InputError, match="--force"):
        report("--plot", str(plot))


def test_losses_of_very_different_sizes_get_plain_ticks(tmp_path, monkeypatch):
    rows = ["step,epoch,stage,a/loss,b/loss", "1,0,1,5000,", "2,1,2,,5", ""]
    (tmp_path / "metrics.csv").write_text("\n".join(rows))
    figures = []
    monkeypatch.setattr(plots, "_legend", lambda figure, labels: figures.append(figure))
    plots.plot_losses(tmp_path)
    (panel,) = figures[0].axes
    assert {"10", "1000"} <= {label.get_text() for label in panel.get_yticklabels()}
    assert [text.get_text() for text in panel.texts] == ["a", "b"]


def test_the_plot_averages_only_what_the_tables_do(add_run, report, tmp_path, monkeypatch):
    for seed, classes in enumerate([["chair", "sofa"], ["chair", "sofa"], ["car", "lamp"]]):
        folder = add_run("LMPF", 0.5, seed, classes=classes)
        (folder / "metrics.csv").write_text(METRICS.format(0.2))
    legends = []
    monkeypatch.setattr(plots, "_legend", lambda figure, labels: legends.append(labels))
    report("--plot", str(tmp_path / "curves.png"))
    assert legends == [["LMPF", f"LMPF ({folder})"]]
