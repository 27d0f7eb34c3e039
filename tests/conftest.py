import os

# Before torch is imported: tests run side by side, and idle threads spin on each other's core.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from runs import fit

ROOT = Path(__file__).parents[1]
FIRST_RELEASE = "3f76d51"


@pytest.fixture(scope="session", autouse=True)
def sealed_environment(tmp_path_factory):
    """No test sees the user's cache or accounts, or reaches the network."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("WANDB_", "SLURM_"))]:
            patch.delenv(name)
        for name in ("SHAPELIGHT_CACHE", "WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
            patch.setenv(name, str(home / name.lower()))
        patch.setenv("NETRC", str(home / "netrc"))
        patch.setenv("WANDB_MODE", "disabled")
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
        patch.setenv("HF_HUB_CACHE", str(home / "hub"))
        patch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(home / "hub"))
        patch.chdir(home)
        yield


@pytest.fixture(autouse=True)
def restored_environment():
    """Lightning and our commands leave seeds and modes in the environment."""
    before = os.environ.copy()
    yield
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture
def undrawn(tmp_path, monkeypatch):
    """The test's own fits draw nothing, which would take as long as the rest of a tiny one."""
    from shapelight.callbacks import Pictures
    from shapelight.reports import plots

    draw, plot = Pictures.on_test_end, plots.plot_losses

    def is_own(folder):
        return Path(folder).absolute().is_relative_to(tmp_path)

    def draw_others(self, trainer, module):
        return is_own(trainer.default_root_dir) or draw(self, trainer, module)

    monkeypatch.setattr(Pictures, "on_test_end", draw_others)
    monkeypatch.setattr(plots, "plot_losses", lambda folder: is_own(folder) or plot(folder))


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture(scope="session")
def mgnet_run(sealed_environment, tmp_path_factory):
    """The folder of a finished tiny 3DMGNet run. Tests only read it."""
    return fit("3dmgnet", tmp_path_factory.mktemp("mgnet") / "run")


@pytest.fixture(scope="session")
def mvcnn_run(sealed_environment, tmp_path_factory):
    """The folder of a finished tiny MVCNN run. Tests only read it."""
    return fit("mvcnn", tmp_path_factory.mktemp("mvcnn") / "run")


@pytest.fixture(scope="session")
def multi_task_run(sealed_environment, tmp_path_factory):
    """The folder of a finished tiny MultiTask run, which lifts and fuses. Tests only read it."""
    return fit("multi_task", tmp_path_factory.mktemp("multi_task") / "run")


@pytest.fixture(scope="session")
def tiny_weights(tmp_path_factory):
    """A file of random weights for timm's test_resnet, which stands in for a pretrained model."""
    import timm
    from safetensors.torch import save_file

    path = tmp_path_factory.mktemp("weights") / "test_resnet.safetensors"
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        save_file(timm.create_model("test_resnet", zero_init_last=False).state_dict(), path)
    return path


@pytest.fixture(scope="session")
def released(sealed_environment, tmp_path_factory):
    """The folder that released.py has filled with the first release's code. Tests only read it."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "released"
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / "done").exists():
            code = folder / "code"
            archive = ["git", "-C", ROOT, "archive", "--prefix=shapelight/", FIRST_RELEASE]
            if (packed := subprocess.run(archive, capture_output=True)).returncode:
                pytest.skip(f"needs commit {FIRST_RELEASE} in the git history")
            code.mkdir(parents=True)
            subprocess.run(["tar", "-xC", code], input=packed.stdout, check=True)
            (code / "shapelight/__init__.py").touch()
            shutil.copy(ROOT / "tests/released.py", code)
            paths = os.pathsep.join(map(str, [code, code / "shapelight/tests"]))
            environment = os.environ | {"PYTHONPATH": paths}
            subprocess.run(
                [sys.executable, code / "released.py"], cwd=folder, env=environment, check=True
            )
    return folder


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """A folder into which the wheel of this checkout has been installed."""
    folder = tmp_path_factory.mktemp("wheel")
    ignored = shutil.ignore_patterns(".*", "build", "data", "runs", "*.egg-info", "__pycache__")
    copy = shutil.copytree(ROOT, folder / "copy", ignore=ignored)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder]
    subprocess.run(build, cwd=copy, check=True, capture_output=True)
    install = ["install", "--no-deps", "--no-index", "--no-compile", "--target", folder / "site"]
    wheel = next(folder.glob("*.whl"))
    subprocess.run([sys.executable, "-m", "pip", *install, wheel], check=True, capture_output=True)
    return folder / "site"
