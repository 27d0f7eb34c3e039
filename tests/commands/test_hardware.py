"""What a fit makes of the machine, with made-up cards."""

import os
import shlex
import subprocess
import sys
from contextlib import nullcontext

import pytest
import torch
from fake_cuda import WrongDevice, fake_cuda
from machines import pretend_card
from runs import checkpoint, fit, lightning, results
from torch._subclasses import FakeTensorMode

from shapelight.commands.hardware import choose_accelerator, smaller_batch
from shapelight.lightning_modules import MVCNN
from shapelight.metrics import VoxelIoU
from shapelight.models import preprocess
from shapelight.models.devices import best_device
from shapelight.support.errors import InputError

pytestmark = pytest.mark.usefixtures("undrawn")


@pytest.fixture(autouse=True)
def forgotten_device():
    best_device.cache_clear()
    yield
    best_device.cache_clear()


def test_beside_an_unusable_card_a_fit_stops_and_a_test_says_why(
    mvcnn_run, tmp_path, monkeypatch, capsys
):
    pretend_card(monkeypatch, tmp_path, "Tesla V100, 535.104.05, 7.0")
    for accelerator in ("auto", "gpu"):
        with pytest.raises(InputError, match=r"(?s)cannot use the Tesla V100.*whl/cu126"):
            fit("mvcnn", tmp_path / "run", {"trainer.accelerator": accelerator})
    assert not (tmp_path / "run").exists()
    lightning("test", "--ckpt_path", checkpoint(mvcnn_run), "--run_dir", tmp_path / "run")
    assert "whl/cu126" in capsys.readouterr().err
    assert choose_accelerator("cpu", fitting=True) == "cpu"


def test_apples_gpu_is_not_chosen(tmp_path, monkeypatch, capsys):
    pretend_card(monkeypatch, tmp_path, "")
    monkeypatch.setattr("lightning.pytorch.accelerators.MPSAccelerator.is_available", lambda: True)
    fit("mvcnn", tmp_path / "run", {"trainer.accelerator": "auto", "trainer.max_steps": 1})
    assert "Running on 1 x cpu" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("accelerator", "mps"),
        ("strategy", "fsdp"),
        ("strategy", "deepspeed_stage_2"),
        ("strategy", "ddp_spawn"),
        ("strategy", "{class_path: FSDPStrategy}"),
        ("strategy", "{class_path: DeepSpeedStrategy}"),
        ("strategy", "{class_path: DDPStrategy, init_args: {start_method: fork}}"),
    ],
)
def test_what_would_hang_or_crash_is_refused_at_once(key, value, tmp_path):
    with pytest.raises(InputError, match=f"trainer.{key} .* is not supported"):
        fit("mvcnn", tmp_path / "run", {f"trainer.{key}": value})
    assert not (tmp_path / "run").exists()


def test_running_out_of_memory_names_a_command_that_keeps_the_recipe(tmp_path, monkeypatch, capsys):
    def small_card(self, batch, number, step=MVCNN.training_step):
        if self.current_epoch == 2 and len(batch["index"]) > 4:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")
        return step(self, batch, number)

    monkeypatch.setattr(MVCNN, "training_step", small_card)
    with pytest.raises(InputError, match="out of memory with batches of 8") as caught:
        fit("mvcnn", tmp_path)
    assert "lightning fit" not in capsys.readouterr().err
    command = str(caught.value).splitlines()[-1]
    assert command.endswith("--data.batch_size 4 --trainer.accumulate_grad_batches 2")
    lightning(*shlex.split(command)[1:])
    assert "test/map" in results(tmp_path)
    assert torch.load(checkpoint(tmp_path, "last"), weights_only=True)["global_step"] == 4 * 4


def test_every_smaller_batch_adds_up_to_the_same_step():
    for size in range(2, 70):
        _, smaller, _, accumulated = smaller_batch(size, 3, training=True)
        assert int(smaller) < size and int(smaller) * int(accumulated) == 3 * size


@pytest.mark.parametrize(("accumulated", "mode"), [(1, "reduce-overhead"), (2, None)])
def test_accumulated_gradients_go_without_cuda_graphs(accumulated, mode, tmp_path, monkeypatch):
    modes = []
    monkeypatch.setattr(torch, "compile", lambda run, mode: modes.append(mode) or run)
    options = {"model.compile": True, "trainer.accumulate_grad_batches": accumulated}
    with fake_cuda() as on_card:
        fit("mvcnn", tmp_path, on_card | options | {"trainer.max_steps": 1})
    assert modes == [mode]


@pytest.mark.parametrize("place", ["augmentation", "loss", "metric"])
def test_the_fake_card_finds_a_tensor_left_on_the_cpu(place, tmp_path, monkeypatch):
    owner, name = {
        "augmentation": (preprocess, "_jitter"),
        "loss": (torch.nn.functional, "binary_cross_entropy_with_logits"),
        "metric": (VoxelIoU, "update"),
    }[place]
    sound = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda a, b, *c, **d: sound(a, b * torch.ones(1), *c, **d))
    with fake_cuda() as on_card, pytest.raises(WrongDevice, match=r"\[1\] on the CPU"):
        fit("3dmgnet", tmp_path, on_card | {"trainer.limit_train_batches": 1})


@pytest.mark.parametrize(
    ("work", "allowed"),
    [
        (lambda x: x + torch.ones(3), False),
        (lambda x: torch.cat([x, torch.ones(3)]), False),
        (lambda x: torch.where(torch.ones(3) > 0, x, x), False),
        (lambda x: x.cpu() * x, False),
        (lambda x: x * torch.tensor(2.0), True),
        (lambda x: x[torch.tensor([0, 2])], True),
        (lambda x: x.new_zeros(3) + torch.ones(3).to(x.device) + torch.ones_like(x), True),
    ],
)
def test_the_fake_card_has_the_rules_of_torchs_own(work, allowed):
    for mode, error in (fake_cuda, WrongDevice), (FakeTensorMode, RuntimeError):
        with mode(), nullcontext() if allowed else pytest.raises(error):
            assert work(torch.ones(3, device="cuda")).is_cuda


@pytest.mark.parametrize(
    ("given", "spins"),
    [({}, "3000"), ({"GOMP_SPINCOUNT": "7"}, "7"), ({"OMP_WAIT_POLICY": "ACTIVE"}, "None")],
)
def test_idle_threads_spin_briefly_unless_the_user_says_otherwise(given, spins):
    program = (
        "import os, sys, shapelight.commands.main; "
        "print('torch' in sys.modules, os.environ.get('GOMP_SPINCOUNT'))"
    )
    others = {key: os.environ[key] for key in os.environ if "OMP_" not in key}
    printed = subprocess.check_output([sys.executable, "-c", program], env=others | given)
    assert printed.decode().split() == ["False", spins]
