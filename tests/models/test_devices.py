"""Choosing a device, with made-up drivers and cards."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
import torch
from machines import pretend_card
from runs import checkpoint

from shapelight.models.checkpoint import load_network
from shapelight.models.devices import best_device, card_problem, true_float32
from shapelight.support import cards


@pytest.fixture(autouse=True)
def forgotten_device():
    best_device.cache_clear()
    yield
    best_device.cache_clear()


@pytest.mark.parametrize(
    ("card", "cuda", "starts", "words"),
    [
        ("Tesla V100, 580.65.06, 7.0", "13.0", True, ["V100", "no kernels", "whl/cu126"]),
        ("NVIDIA A100, 535.104.05, 8.0", "13.0", False, ["driver 535", "TORCH=cu126"]),
        ("NVIDIA H100, 580.65.06, 9.0", None, False, ["without CUDA", "whl/cu130"]),
        ("RTX 5090, 570.86.16, 12.0", "13.0", False, ["Update the driver to 580"]),
        ("Tesla T4, 470.82.01", "13.0", False, ["Update the driver to 580"]),
        ("NVIDIA H100, 580.65.06, 9.0", "13.0", False, ["CUDA_VISIBLE_DEVICES"]),
        ("Tesla K80, 580.65.06, 3.7", "13.0", True, ["No current build"]),
    ],
)
def test_an_unusable_card_is_named_with_the_remedy(
    card, cuda, starts, words, tmp_path, monkeypatch, capsys
):
    pretend_card(monkeypatch, tmp_path, card, cuda, starts)
    assert best_device().type == "cpu"
    printed = capsys.readouterr().err
    assert [word for word in words if word not in printed] == []


@pytest.mark.parametrize("capability", ["7.5", "8.9", "12.1", "13.0"])
def test_a_card_that_has_kernels_is_used(capability, tmp_path, monkeypatch):
    pretend_card(monkeypatch, tmp_path, f"New, 580.65.06, {capability}", starts=True)
    assert (best_device().type, card_problem()) == ("cuda", None)


@pytest.mark.parametrize("hidden", [False, True])
def test_a_card_without_a_driver_is_named_unless_hidden(hidden, tmp_path, monkeypatch, capsys):
    pretend_card(monkeypatch, tmp_path, "Tesla V100, 580.65.06, 7.0" if hidden else "")
    if hidden:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    (device := tmp_path / "pci/0000:01:00.0").mkdir(parents=True)
    (device / "vendor").write_text("0x10de\n")
    (device / "class").write_text("0x030200\n")
    monkeypatch.setattr(cards, "PCI_DEVICES", device.parent)
    assert best_device().type == "cpu"
    printed = capsys.readouterr().err
    assert printed == "" if hidden else "Install or reload its driver" in printed


def test_only_training_may_use_tf32(mvcnn_run):
    network, seen = load_network(checkpoint(mvcnn_run)), []
    first = next(each for each in network.modules() if isinstance(each, torch.nn.Conv2d))
    first.register_forward_hook(lambda *_: seen.append(torch.backends.cudnn.conv.fp32_precision))
    for training in (False, True):
        network.train(training)(torch.rand(2, 3, 1, 32, 32))
    assert seen == ["ieee", "tf32"]
    assert torch.backends.cudnn.allow_tf32


def test_tf32_stays_off_until_the_last_thread_is_done():
    entered, left = Event(), Event()

    def slower():
        with true_float32:
            entered.set()
            left.wait()
            return torch.backends.cudnn.conv.fp32_precision

    with ThreadPoolExecutor(1) as pool:
        with true_float32:
            seen = pool.submit(slower)
            entered.wait()
        left.set()
    assert (seen.result(), torch.backends.cudnn.conv.fp32_precision) == ("ieee", "tf32")


@pytest.mark.gpu
def test_a_card_computes_what_the_cpu_does(mvcnn_run):
    network, images = load_network(checkpoint(mvcnn_run)), torch.rand(4, 3, 1, 32, 32)
    on_cpu = network(images)["descriptors"]
    on_card = network.cuda()(images.cuda())["descriptors"].cpu()
    assert (on_card - on_cpu).norm() < 5e-5 * on_cpu.norm()
