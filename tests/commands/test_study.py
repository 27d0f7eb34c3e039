import csv
import json
import os
import signal
import subprocess
import sys
import time
from unittest import mock

import pytest
import torch
import yaml
from runs import LIGHTNING, TINY, checkpoint, lightning, results, weights

from shapelight.commands import launchers
from shapelight.commands.launchers import Fit
from shapelight.commands.study_file import read_study, shipped_studies
from shapelight.commands.study_plan import plan, resolve
from shapelight.support.classes import imported
from shapelight.support.errors import InputError

STUDY = {
    "config": "quickstart/mvcnn",
    "seeds": [0, 1],
    "options": TINY["mvcnn"],
    "after_first_stage": ["model.pooling"],
    "variants": {"max_pool": {"model.pooling": "max"}, "[mean] & 50%/2": {"model.pooling": "mean"}},
}
MEAN = "[mean] & 50%-2"


def write(folder, **changes):
    (folder / "study.yaml").write_text(yaml.safe_dump(STUDY | changes, sort_keys=False))
    return folder / "study.yaml"


def stamps(out):
    return {path: path.stat().st_mtime_ns for path in out.glob("*/*/results.json")}


def planned(name, out):
    study = read_study(str(name))
    configs, errors = resolve(study)
    assert errors == {}
    return plan(study, configs, out)


@pytest.fixture(scope="module", autouse=True)
def no_imports_of_other_tests():
    with mock.patch.dict(imported, clear=True):
        yield


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    lightning("study", write(folder), "--out", folder / "out")
    return folder / "out"


def test_variants_run_by_seeds_from_one_first_stage(finished):
    first_stages = sorted(finished.glob(".first-stages/*/seed-*"))
    assert [folder.name for folder in first_stages] == ["seed-0", "seed-1"]
    for first in first_stages:
        for variant, pooling in {"max_pool": "max", MEAN: "mean"}.items():
            run = finished / variant / first.name
            config = yaml.safe_load((run / "config.yaml").read_text())
            assert f"seed-{config['seed_everything']}" == run.name
            assert config["model"]["init_args"]["pooling"] == pooling
            assert config["model"]["init_args"]["start_from"] == str(checkpoint(first, "stage-1"))
            assert (run / "pictures/losses.png").exists()
            with (run / "metrics.csv").open() as file:
                assert {row["stage"] for row in csv.DictReader(file)} == {"2", ""}


def test_the_report_pairs_each_variant_with_the_first(finished, capsys):
    lightning("report", finished, "--table", "differences", "--metrics", "map", "--json")
    ((row,),) = (table["rows"] for table in json.loads(capsys.readouterr().out))
    gaps = [
        results(finished / MEAN / seed)["test/map"]
        - results(finished / "max_pool" / seed)["test/map"]
        for seed in ("seed-0", "seed-1")
    ]
    assert row["labels"] == ["[mean] & 50%/2"]
    assert row["cells"][0]["mean"] == pytest.approx(sum(gaps) / 2)
    assert row["cells"][0]["high"] == pytest.approx(
        sum(gaps) / 2 + 12.7062 * abs(gaps[0] - gaps[1]) / 2, abs=1e-4
    )
    assert "### Test metrics, minus max_pool" in (finished / "report.md").read_text()
    assert r"{[}mean{]} \& 50\%/2 & " in (finished / "report.tex").read_text()
    assert (finished / "curves.png").exists()


def test_killed_and_started_again_it_gives_the_same_report(finished, tmp_path):
    out = tmp_path / "out"
    arguments = ["study", write(tmp_path), "--out", out]
    halfway = checkpoint(out / MEAN / "seed-0", "last")
    with subprocess.Popen([LIGHTNING, *arguments], start_new_session=True) as process:
        while not halfway.exists():
            assert process.poll() is None
            time.sleep(0.005)
        os.killpg(process.pid, signal.SIGKILL)
    before = stamps(out)
    assert 0 < len(before) < 4
    lightning(*arguments)
    assert before.items() < stamps(out).items()
    assert (out / "report.md").read_text() == (finished / "report.md").read_text()


def test_changed_settings_never_get_the_old_runs_table(finished, tmp_path):
    before = stamps(finished)
    with pytest.raises(InputError, match=r"holds runs with data\.batch_size 8, not 4"):
        lightning("study", "--data.batch_size", 4, write(tmp_path), "--out", finished)
    lightning("study", write(tmp_path), "--out", finished, "--data.num_workers=0")
    assert stamps(finished) == before


def test_it_carries_on_past_failures_with_a_users_class(tmp_path):
    (tmp_path / "study_pooling.py").write_text(
        "import torch\n"
        "class Least(torch.nn.Module):\n"
        "    def forward(self, features): return features.amin(1)\n"
    )
    variants = {
        "own": {"import": "study_pooling.py", "model.pooling": "study_pooling.Least"},
        "typo": {"model.poling": "max"},
        "no data": {"data.classes": "[tuba]"},
        "last": None,
    }
    options = TINY["mvcnn"] | {"model.stages": {"only": {"epochs": 1, "lr": 1e-3}}}
    file, out = write(tmp_path, variants=variants, options=options), tmp_path / "out"
    with pytest.raises(InputError, match=r"(?s)typo: .*'pooling'.*no data/seed-3: .*tuba"):
        lightning("study", file, "--out", out, "--seeds", 3)
    assert {path.parts[-3:-1] for path in stamps(out)} == {("own", "seed-3"), ("last", "seed-3")}
    report = (out / "report.md").read_text()
    assert "- no data/seed-3: " in report and "minus own" in report


@pytest.mark.parametrize(
    ("options", "first_stages"),
    [
        ({"model.stages.shapes.lr": 1}, 2),
        ({"model.stages.single.lr": 1}, 0),
        ({"model.dropout": 0}, 0),
        ({"data.image_size": 40}, 0),
        ({"model.stages.shapes.epochs": 0}, 0),
    ],
)
def test_only_identical_first_stages_are_shared(tmp_path, options, first_stages):
    fits = planned(write(tmp_path, variants={"a": {}, "b": options}), tmp_path)
    assert len(fits) == 4 + first_stages


@pytest.mark.parametrize("name", shipped_studies())
def test_each_shipped_study_resolves_to_different_variants(name):
    study = read_study(name)
    configs, errors = resolve(study)
    assert errors == {}
    models = {json.dumps([config["model"], config["data"]]) for config in configs.values()}
    assert len(models) == len(study.variants)


def test_classes_get_a_model_each_unless_a_variant_names_its_own(tmp_path):
    fits = planned("paper/3dmgnet_joint", tmp_path)
    places = [fit.folder.relative_to(tmp_path).as_posix() for fit in fits]
    assert len(places) == 3 * (3 + 3 + 1)
    assert {"TL-Net/seed-2/sofa", "Joint-3DMGNet/seed-2"} <= set(places)
    assert '--data.classes=["sofa"]' in fits[places.index("TL-Net/seed-2/sofa")].options
    assert fits[0].environment == {"WANDB_RUN_GROUP": tmp_path.name, "WANDB_JOB_TYPE": "TL-Net"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model: {class_path: MVCNN}", "is no study"),
        ("{seed: 1, variants: {a: }}", "Did you mean 'seeds'"),
        ("{seeds: [0, 0], variants: {a: }}", "different whole numbers"),
        ("{seeds: 3, variants: {a: }}", "different whole numbers"),
        ("variants: {no: }", "in quotes"),
        ("variants: {a/b: , A-b: }", "share a folder"),
        ("variants: {a: max}", "holds no options"),
        ("variants: {a: {seed_everything: 1}}", "sets seed_everything for each run"),
    ],
)
def test_a_wrong_study_file_is_explained(tmp_path, text, message):
    (tmp_path / "study.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        lightning("study", tmp_path / "study.yaml", "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_each_run_gets_gpus_of_its_own(tmp_path, monkeypatch):
    """Stand-in processes, which end one at a time, record what they were given."""
    started, running = [], []

    class Process:
        def __init__(self, target, args):
            self.sentinel = self
            self.gpus = set(args[1]["CUDA_VISIBLE_DEVICES"].split(","))

        def start(self):
            assert not any(self.gpus & other.gpus for other in running)
            running.append(self)
            started.append((sorted(self.gpus), len(running)))

        def join(self):
            running.remove(self)

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr("multiprocessing.context.ForkServerContext.Process", Process)
    monkeypatch.setattr(launchers, "wait", lambda sentinels: sentinels[:1])
    fits = [Fit(tmp_path, [], tmp_path, {"devices": count}, {}) for count in (1, 2, 1, "auto")]
    fits.insert(1, Fit(tmp_path, [], tmp_path, {"devices": 1}, {}, after=fits[0]))
    assert set(launchers.run_here(fits)) == set(fits)
    assert started == [(["4"], 1), (["5", "6"], 2), (["4"], 2), (["5"], 2), (["4", "5", "6"], 1)]


SBATCH = """#!/bin/bash
export SLURM_JOB_ID=$$ SLURM_PROCID=0 SLURM_NTASKS=1 SLURM_LOCALID=0 SLURM_NODEID=0
cp "$1" "$(dirname "$0")/job-$$.sh"
bash "$(dirname "$0")/job-$$.sh" >/dev/null 2>&1 &
echo "Submitted batch job $$"
"""
SRUN = f'#!/bin/bash\nwhile [ "$1" != "{sys.executable}" ]; do shift; done\nexec "$@"\n'


def test_slurm_jobs_give_the_same_run(finished, tmp_path, monkeypatch):
    for name, script in {"sbatch": SBATCH, "srun": SRUN, "sacct": "#!/bin/bash\n"}.items():
        (tmp_path / name).write_text(script)
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    file, out = write(tmp_path, seeds=[0]), tmp_path / "out"
    subprocess.run(["cp", "-a", finished, out], check=True)
    subprocess.run(["rm", "-r", out / MEAN / "seed-0"], check=True)
    lightning("study", file, "--out", out, "--slurm", "{partition: short, time: 7}")
    (job,) = (path.read_text() for path in tmp_path.glob("job-*.sh"))
    assert all(
        f"#SBATCH --{each}" in job for each in ("partition=short", "time=7", "dependency=singleton")
    )
    ours, theirs = (weights(folder / MEAN / "seed-0") for folder in (finished, out))
    assert all(torch.equal(ours[name], theirs[name]) for name in ours)
