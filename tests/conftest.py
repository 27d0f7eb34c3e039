import os

# Before torch is imported: tests run side by side, and idle threads spin on each other's core.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import pytest
import torch
from runs import fit


@pytest.fixture(scope="session", autouse=True)
def sealed_environment(tmp_path_factory):
    """No test sees the user's cache or accounts, or reaches the network."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("WANDB_")]:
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
