"""Slurm jobs, by their variables and signals."""

import os
import shlex
import signal
import subprocess
from pathlib import Path

import pytest
from machines import put_on_path
from runs import assert_same_weights, checkpoint, fit, results, weights

from shapelight.commands.cli import ShapeCLI
from shapelight.commands.trainer import make_trainer
from shapelight.lightning_modules import MVCNN
from shapelight.support.errors import InputError

pytestmark = pytest.mark.usefixtures("undrawn")
SCRIPTS = Path(__file__).parents[2] / "examples/slurm"
SHORT = {"model.stages": "{only: {epochs: 2, lr: 1e-3}}", "trainer.limit_train_batches": 1}
SHORT |= {"trainer.limit_val_batches": 0, "trainer.limit_test_batches": 0}


@pytest.fixture(autouse=True)
def job(tmp_path, monkeypatch):
    """A job's script. Its scontrol notes what it is asked, and ends the job as Slurm would."""
    monkeypatch.chdir(tmp_path)
    variables = {"JOB_ID": "71", "JOB_NAME": "fit", "NTASKS": "1", "PROCID": "0", "LOCALID": "0"}
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    monkeypatch.setenv("ENVIRONMENT", "BATCH")
    put_on_path(monkeypatch, tmp_path, "scontrol", 'echo "$@" >> asked; kill -TERM $PPID')
    interrupting = signal.getsignal(signal.SIGINT)
    yield
    signal.signal(signal.SIGINT, interrupting)


@pytest.fixture
def time_runs_out(monkeypatch):
    """Each epoch put into this list is warned, once, in its second step."""
    epochs = []

    def warn(self, batch, number):
        if number == 1 and self.current_epoch in epochs:
            epochs.remove(self.current_epoch)
            os.kill(os.getpid(), signal.SIGUSR1)

    monkeypatch.setattr(MVCNN, "on_train_batch_start", warn)
    return epochs


def folders():
    return sorted(Path().glob("runs/quickstart/mvcnn/*"))


@pytest.mark.parametrize(
    ("run_dir", "options"),
    [
        ("null", {}),
        ("runs/quickstart/mvcnn/named", {}),
        ("runs/quickstart/mvcnn/named", {"ckpt_path": "last"}),
    ],
)
def test_a_warned_job_requeues_and_goes_on(run_dir, options, mvcnn_run, time_runs_out, monkeypatch):
    time_runs_out.append(2)
    with pytest.raises(SystemExit):
        fit("mvcnn", run_dir, options)
    assert Path("asked").read_text() == "requeue 71\n"
    (folder,) = folders()
    first_stage = checkpoint(folder, "stage-1").stat().st_mtime_ns

    monkeypatch.setenv("SLURM_RESTART_COUNT", "1")
    time_runs_out.append(2)  # No epoch has ended since, so another requeue would gain nothing.
    fit("mvcnn", run_dir, options)
    assert Path("asked").read_text() == "requeue 71\n"
    assert folders() == [folder]
    assert checkpoint(folder, "stage-1").stat().st_mtime_ns == first_stage
    assert not list(folder.rglob("hpc_*"))
    assert_same_weights(weights(folder), weights(mvcnn_run))
    assert results(folder) == results(mvcnn_run)


def test_each_fit_of_a_job_finds_its_own_folder(monkeypatch, capsys):
    def script(*seeds):
        for seed in seeds:
            fit("mvcnn", "null", SHORT | {"seed_everything": seed})
        lines = capsys.readouterr().err.splitlines()
        return [line.rpartition("/")[2] for line in lines if line.startswith("Running on")]

    before = script(0, 1, 0)
    monkeypatch.setenv("SLURM_RESTART_COUNT", "1")
    after = script(1, 0, 0, 0)
    assert after[:3] == [before[1], before[0], before[2]]
    monkeypatch.setenv("SLURM_JOB_ID", "72")
    assert len({*before, *after, *script(0)}) == 5


def test_without_srun_a_fit_starts_its_own_ranks(tmp_path):
    cli = ShapeCLI("fit", ["--config=quickstart/mvcnn", "--trainer.devices=2"])
    trainer = make_trainer(cli, tmp_path, "cpu", True, [])
    assert not trainer.strategy.cluster_environment.creates_processes_externally
    assert trainer.world_size == 2


@pytest.mark.parametrize(
    ("variables", "options", "message"),
    [
        ("SLURM_STEP_ID=0 SLURM_NTASKS=8 SLURM_NTASKS_PER_NODE=4", {}, "devices 4 .*num_nodes 2"),
        ("SLURM_STEP_ID=0 SLURM_NTASKS=2", {"trainer.devices": 2}, "--ntasks-per-node"),
        ("SLURM_NTASKS=2 SLURM_NTASKS_PER_NODE=1", {"trainer.num_nodes": 2}, "put srun before"),
        ("TORCHELASTIC_RUN_ID=a WORLD_SIZE=2 LOCAL_WORLD_SIZE=2", {}, "torchrun started 2"),
    ],
)
def test_processes_that_do_not_match_the_devices_are_refused(
    variables, options, message, monkeypatch
):
    for variable in variables.split():
        monkeypatch.setenv(*variable.split("="))
    with pytest.raises(InputError, match=message):
        fit("mvcnn", "null", options)
    assert folders() == []


@pytest.mark.parametrize(("script", "nodes"), [("one_node", 1), ("two_nodes", 2)])
def test_the_job_scripts_ask_for_the_ranks_that_they_start(script, nodes, tmp_path, monkeypatch):
    path = SCRIPTS / f"{script}.sh"
    lines = [line.split()[1] for line in path.read_text().splitlines() if "#SBATCH" in line]
    asked = dict(line.partition("=")[::2] for line in lines)
    assert (asked["--nodes"], asked["--ntasks-per-node"]) == (str(nodes), asked["--gpus-per-node"])
    monkeypatch.setenv("SLURM_JOB_NUM_NODES", asked["--nodes"])
    monkeypatch.setenv("SLURM_NTASKS_PER_NODE", asked["--ntasks-per-node"])
    put_on_path(monkeypatch, tmp_path, "srun", 'echo "$@"')
    started = subprocess.check_output(["bash", path, "--config", "paper/3dmgnet"], text=True)
    words = shlex.split(started)
    trainer = ShapeCLI("fit", words[words.index("fit") + 1 :]).config.trainer
    assert (int(trainer.devices), trainer.num_nodes) == (int(asked["--gpus-per-node"]), nodes)
