import csv
import io
import shutil
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

from shapelight.reports import paper
from shapelight.reports.study_folder import record_study
from shapelight.support.errors import InputError

SIX_CLASSES = ["plane", "sofa", "bench", "monitor", "speaker", "telephone"]


def test_poolings_have_mean_and_sample_deviation_in_the_papers_order(add_run, tables, report):
    for seed, score in enumerate([0.7, 0.8, 0.9]):
        add_run("LMPF", score, seed)
    add_run("Max pooling", 0.6)
    add_run(None, 0.5)
    (table,) = tables("pooling")
    assert [method for method, _ in table] == ["Max pooling", "LMPF", "unnamed"]
    assert table["LMPF", "mAP"] == pytest.approx((0.8, 0.1, 3))
    assert table["Max pooling", "mAP"] == (0.6, None, 1)
    assert "0.800 ± 0.100 (n=3)" in report().out
    rows = list(csv.DictReader(io.StringIO(report("--format", "csv").out)))
    assert [rows[1][key] for key in ("mAP", "mAP std", "mAP n")] == ["0.8", "0.1", "3"]


def test_runs_for_each_class_merge_with_both_means(add_run, tables):
    for seed, plane, bench in [(0, 0.6, 0.4), (1, 0.8, 0.4)]:
        add_run("3DMGNet", {"plane": plane}, seed)
        add_run("3DMGNet", {"bench": bench}, seed)
    (table,) = tables("4")
    assert table["mean over classes", "3DMGNet"] == pytest.approx((0.55, 0.1 / 2**0.5, 2))
    by_shape = (810 * 0.7 + 364 * 0.4) / (810 + 364)
    assert table["mean over shapes", "3DMGNet"][0] == pytest.approx(by_shape)
    assert table["plane", "Mean training shape"][0] == 0.2
    assert table["plane", "3DMGNet (paper)"] == (0.704, None, None)
    assert ("mean over classes", "3DMGNet (paper)") not in table

    add_run("3DMGNet", {"bench": 0.7}, seed=2)
    assert tables("4")[0]["mean over classes", "3DMGNet"] == (pytest.approx(0.6), None, 2)


def test_the_papers_experiments_give_its_three_tables(add_run, tables):
    for name in paper.COUNTS:
        add_run("3DMGNet", {name: 0.5 if name in SIX_CLASSES else 0.9})
    for name in SIX_CLASSES:
        add_run("TL-Net", {name: 0.4})
    for method in ("Joint-3DMGNet", "Direct-2D-3D"):
        add_run(method, {"plane": 0.6, "sofa": 0.5, "bench": 0.1})
    (ablation,), (methods,), (joint,) = tables("3"), tables("4"), tables("5")
    assert ablation["mean over classes", "3DMGNet", "IoU@0.1"][0] == pytest.approx(0.7)
    assert ablation["mean over classes", "3DMGNet (paper)", "IoU@0.1"][0] == 0.6514
    assert ("mean over classes", "Direct-2D-3D", "IoU@0.1") not in ablation
    assert methods["mean over classes", "3DMGNet (paper)"][0] == 0.639
    assert methods["mean over shapes", "Pix2Vox-F (paper)"][0] == 0.634
    assert joint["mean over classes", "Joint-3DMGNet", "IoU@0.3"][0] == pytest.approx(0.4)
    assert joint["mean over classes", "Joint-3DMGNet (paper)", "IoU@0.3"][0] == 0.6219
    assert not any(name == "monitor" or method == "3DMGNet" for name, method, _ in joint)


def test_the_quoted_means_of_table_4_are_of_the_kind_stated():
    tested = [count for _, count in paper.COUNTS.values()]
    for kind, weights in ((paper.CLASS_MEAN, None), (paper.SHAPE_MEAN, tested)):
        for method, (mean,) in paper.TABLE_4[kind].items():
            ious = [paper.TABLE_4[name][method][0] for name in paper.COUNTS]
            assert np.average(ious, weights=weights) == pytest.approx(mean, abs=0.0006)


@pytest.mark.parametrize(
    "other",
    [
        {"source": "ShapeNet grids"},
        {"split": "r2n2"},
        {"counts": {"chair": (4000, 1357)}},
        {"data": {"resolution": 64}},
    ],
)
def test_other_data_gets_its_own_table_without_the_papers_figures(add_run, tables, other):
    add_run("3DMGNet", {"chair": 0.5})
    add_run("3DMGNet", {"chair": 0.7}, seed=1, **other)
    quoted = {t["chair", "3DMGNet"][0]: ("chair", "3DMGNet (paper)") in t for t in tables("4")}
    assert quoted == {0.5: True, 0.7: False}


@pytest.mark.parametrize("other", [{"classes": ["chair"]}, {"ids": {"test": ["others"]}}])
def test_retrieval_among_other_shapes_gets_its_own_table(add_run, tables, other):
    add_run("LMPF", 0.5)
    add_run("Max pooling", 0.6, **other)
    assert len(tables("pooling")) == 2


def test_other_settings_are_no_seeds(add_run, tables):
    add_run("LMPF", 0.5, 0, model={"stages": [{"epochs": 1}]})
    add_run("LMPF", 0.6, 1, model={"stages": [{"epochs": 2}]})
    add_run("LMPF", 0.7, 2, model={"stages": [{"epochs": 2}], "start": "a/stage-1.ckpt"})
    add_run("LMPF", 0.7, 3, model={"stages": [{"epochs": 2}], "start": "b/stage-1.ckpt"})
    assert {method: n for (method, _), (_, _, n) in tables("pooling")[0].items()} == {
        "LMPF (model.stages.0.epochs=1, model.start=null)": 1,
        "LMPF (model.stages.0.epochs=2, model.start=null)": 1,
        "LMPF (model.stages.0.epochs=2, model.start=a file)": 2,
    }


def test_a_joint_model_is_no_seed_of_a_model_for_one_class(add_run, tables):
    add_run("3DMGNet", {"plane": 0.7})
    add_run("3DMGNet", {"plane": 0.6, "sofa": 0.5}, seed=1)
    (table,) = tables("4")
    assert table["plane", "3DMGNet (one model per class)"] == (pytest.approx(0.7), None, 1)
    assert table["plane", "3DMGNet (one model for plane + sofa)"] == (pytest.approx(0.6), None, 1)


def test_unfinished_and_repeated_runs_are_named_and_left_out(add_run, report):
    repeated, last, unfinished = add_run("LMPF", 0.1), add_run("LMPF", 0.5), add_run("LMPF", 0.9, 1)
    (unfinished / "results.json").unlink()
    out, err = report(str(last))
    assert "0.500 " in out and "n = 1" in out
    assert f"{unfinished}: the run is unfinished" in err and f"{repeated}: {last} repeats" in err
    assert len(err.splitlines()) == 2


def test_user_text_stays_text(add_run, report):
    add_run("=1+1 | <b>*x*\n[a](b) night_stand _y_", 0.5)
    assert r"| =1+1 \| \<b\>\*x\* \[a\](b) night_stand \_y\_ |" in report().out
    (row,) = csv.DictReader(io.StringIO(report("--format", "csv").out))
    assert row["method"].startswith("'=1+1 |")


def test_a_diverged_seed_is_not_hidden(add_run, tables):
    add_run("LMPF", 0.5)
    add_run("LMPF", None, 1)
    assert tables("pooling")[0]["LMPF", "mAP"] == (None, None, 2)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("results.json", '{"test/map": 0.', r"results\.json cannot be read"),
        ("config.yaml", "- a list", r"config\.yaml holds no names"),
        ("split.json", '{"format_version": 2}', "format version 2"),
        ("split.json", '{"format_version": 1}', "not as `lightning fit` writes them"),
    ],
)
def test_a_damaged_run_is_explained(add_run, report, name, text, message):
    (add_run("LMPF", 0.5) / name).write_text(text)
    with pytest.raises(InputError, match=message):
        report()


def test_nothing_to_report_is_explained(add_run, report, tmp_path):
    with pytest.raises(InputError, match="No finished run"):
        report()
    with pytest.raises(InputError, match="not a folder"):
        report(str(tmp_path / "missing"))
    add_run("LMPF", 0.5)
    with pytest.raises(InputError, match="choose from: pooling"):
        report("--table", "3")


@pytest.mark.parametrize("count", [2, 3, 5])
def test_differences_pair_by_seed_and_have_students_interval(add_run, tables, report, count):
    base, gains = np.random.default_rng(count).random((2, count)) * [[0.5], [0.01]] + 0.2
    for seed in range(count):
        add_run("max", base[seed], seed)
    for seed in reversed(range(count)):
        add_run("ours", base[seed] + gains[seed], seed)
    add_run("ours", 0.0, seed=9)
    (table,) = tables("differences", "--baseline", "max")
    interval = stats.ttest_rel(base + gains, base).confidence_interval(0.95)
    expected = gains.mean(), gains.std(ddof=1), count, *interval
    assert table == {("ours", "mAP"): pytest.approx(expected)}
    assert f"**+{gains.mean():.3f} [{interval.low:+.3f}, " in report("--baseline", "max").out
    text = report("--baseline", "max", "--table", "differences", "--format", "csv").out
    assert float(next(csv.DictReader(io.StringIO(text)))["mAP high"]) == pytest.approx(
        interval.high, 1e-5
    )
    with pytest.raises(InputError, match="Did you mean 'max'"):
        report("--baseline", "maxi")


def test_models_of_one_class_merge_before_they_pair_with_a_joint_model(add_run, tables):
    for name, iou in {"plane": 0.7, "bench": 0.4}.items():
        add_run("single", {name: iou}, results={"test/iou@0.3": iou})
    add_run("single", {"plane": 0.1}, seed=1, results={"test/iou@0.3": 0.1})
    for seed in range(2):
        add_run("joint", {"plane": 0.6, "bench": 0.6}, seed, results={"test/iou@0.3": 0.6})
    add_run("fewer", {"plane": 0.9}, results={"test/iou@0.3": 0.9})
    gap = 0.6 - (810 * 0.7 + 364 * 0.4) / (810 + 364)
    assert tables("differences", "--baseline", "single") == [
        {("joint", "IoU@0.3"): (pytest.approx(gap), None, 1, None, None)}
    ]
    assert tables("metrics")[0]["fewer (plane)", "IoU@0.3"][0] == 0.9


def test_any_metric_reaches_a_table(add_run, tables, report):
    own = {"test/f_score": 0.3, "test/fused_iou@0.3": 0.7, "test/chamfer": 0.00012}
    add_run("ours", {"chair": 0.5}, results=own)
    add_run("ours", 0.5, results={"test/volume_error": 2.5, "test/map/sofa": 0.25})
    assert {heading: cell[0] for (_, heading), cell in tables("metrics")[0].items()} == {
        "F-score": 0.3,
        "fused IoU@0.3": 0.7,
        "chamfer": 0.00012,
    }
    assert " 0.00012 " in report().out
    assert list(tables("pooling")[0]) == [("ours", "mAP"), ("ours", "volume_error")]
    assert tables("pooling", "--metrics", "map/*") == [{("ours", "map/sofa"): (0.25, None, 1)}]
    with pytest.raises(InputError, match="Did you mean 'chamfer'"):
        report("--metrics", "map,chamfre")


@pytest.mark.parametrize("trainer", [{"fast_dev_run": True}, {"limit_test_batches": 1}])
def test_a_trial_run_is_no_result(add_run, report, trainer):
    add_run("LMPF", 0.5, trainer={"fast_dev_run": False, "limit_test_batches": None})
    trial = add_run("LMPF", 0.9, trainer=trainer)
    out, err = report()
    assert "0.500" in out and "0.900" not in out
    assert f"Left out {trial}" in err and next(iter(trainer)) in err


def test_latex_keeps_user_text_as_text(add_run, report, tmp_path):
    for seed in range(2):
        for method in ("a_b & 50%", r"[\input{x}] #1 $y^2$ ~<*>"):
            scores = {"r&d_9%": 0.5 + seed / len(method)}
            counts, results = {"r&d_9%": (5, 5)}, {"test/iou@0.3": scores["r&d_9%"]}
            add_run(method, scores, seed, counts=counts, results=results)
    text = report("--format", "latex", "--baseline", "a_b & 50%").out
    assert r"r\&d\_9\% & a\_b \& 50\% & " in text
    assert r"{[}\textbackslash{}input\{x\}{]} \#1 \$y\textasciicircum{}2\$ " in text
    if shutil.which("pdflatex"):
        start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
        (tmp_path / "paper.tex").write_text(start + text + r"\end{document}")
        latex = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "paper.tex"]
        subprocess.run(latex, cwd=tmp_path, check=True)


def test_needs_no_torch():
    code = "import sys, shapelight.commands.report; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_any_setting_may_take_a_studys_seed(add_run, report, tmp_path):
    for seed in (0, 1):
        place = tmp_path / "noisy" / f"seed-{seed}"
        shutil.move(add_run("LMPF", 0.5 + seed / 10, seed, model={"noise_seed": seed}), place)
    record_study(tmp_path, ["noisy"], {}, ["model.noise_seed"], force=False)
    assert "0.550 ± 0.071" in report().out
