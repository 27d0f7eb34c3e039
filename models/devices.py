"""Which device to compute on, and computing on it in true float32."""

import os
import threading
import warnings
from functools import cache

import torch

from ..support import cards
from ..support.progress import notice

# Set it to 1 to keep every network in float32.
FLOAT32_VARIABLE = "SHAPELIGHT_FLOAT32"
NO_DRIVER = (
    "This machine has an NVIDIA card that nvidia-smi does not show. Install or reload its driver, "
    "or ask for the card (docker --gpus, sbatch --gpus-per-node)."
)


@cache
def best_device() -> torch.device:
    """The GPU, or else the CPU and a word on why. Never Apple's MPS, which has no float64."""
    if cuda_works():
        return torch.device("cuda")
    if problem := card_problem():
        notice(f"Running on the CPU. {problem}")
    elif cards.has_card_on_bus() and not cards.cards_are_hidden():
        notice(f"Running on the CPU. {NO_DRIVER}")
    return torch.device("cpu")


def cuda_works() -> bool:
    """Whether torch sees a card and has kernels for it. No memory is taken on the card."""
    with warnings.catch_warnings(action="ignore"):  # `card_problem` says it more briefly.
        return torch.cuda.is_available() and _has_kernels()


def multiplies_in_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    features = torch.cpu.get_capabilities()
    return bool(features.get("avx512_bf16") or features.get("amx_bf16"))


def has_bfloat16(device: torch.device) -> bool:
    """Whether inference may use it: the hardware has it, and the user has not turned it off."""
    return os.environ.get(FLOAT32_VARIABLE) != "1" and multiplies_in_bfloat16(device)


def card_problem() -> str | None:
    """Why torch cannot use the card that the driver shows, and the remedy."""
    if cuda_works() or cards.cards_are_hidden() or not (found := cards.find_cards()):
        return None
    build, driver = cards.fitting_build(found), found[0].driver
    own = f"cu{torch.version.cuda}".replace(".", "")
    if not torch.version.cuda:
        reason = "it is built without CUDA"
    elif torch.cuda.is_available():
        reason = "it has no kernels for that card"
    else:
        reason = f"CUDA {torch.version.cuda} does not start with driver {driver}"
    if build == own:
        remedy = "The build fits, so check CUDA_VISIBLE_DEVICES, or reload the driver."
    elif build:
        remedy = (
            f"Install the build that fits, with `make install TORCH={build}` or:\n"
            "  pip uninstall -y torch torchvision && "
            f"pip install torch torchvision --index-url {cards.TORCH_INDEX}/{build}"
        )
    elif newer := cards.builds_for(found):
        remedy = f"Update the driver to {newer[0].driver} or later."
    else:
        remedy = "No current build of torch serves it."
    return f"torch {torch.__version__} cannot use the {found[0].name}: {reason}. {remedy}"


class _TrueFloat32:
    """cuDNN would round the inputs of float32 convolutions to TF32, which has 10 bits.

    The switch is the whole process's, so the last thread to leave sets it back.
    """

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._before = self._switch("ieee", "ieee")
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._switch(*self._before)

    @staticmethod
    def _switch(convolutions: str, products: str) -> tuple[str, str]:
        conv, matmul = torch.backends.cudnn.conv, torch.backends.cuda.matmul  # type: ignore[attr-defined]
        before = conv.fp32_precision, matmul.fp32_precision
        conv.fp32_precision, matmul.fp32_precision = convolutions, products
        return before


true_float32 = _TrueFloat32()


def _has_kernels() -> bool:
    """Machine code serves its own generation, and PTX (compute_N) every later one too."""
    major, minor = torch.cuda.get_device_capability()
    codes = [each.rstrip("af").split("_") for each in torch.cuda.get_arch_list()]
    return bool(torch.version.hip or not codes) or any(
        int(number) <= 10 * major + minor and (kind == "compute" or int(number) // 10 == major)
        for kind, number in codes
    )
