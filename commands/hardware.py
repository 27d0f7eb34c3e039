"""The settings that suit this machine, and those that no machine can serve."""

from typing import Any

import torch

from ..models.devices import best_device, card_problem, cuda_works, multiplies_in_bfloat16
from ..support.errors import InputError

ACCELERATORS = ("auto", "cpu", "gpu", "cuda", "CPUAccelerator", "CUDAAccelerator")
STRATEGIES = (
    *("auto", "single_device", "SingleDeviceStrategy", "ddp", "DDPStrategy"),
    *("ddp_find_unused_parameters_true", "ddp_find_unused_parameters_false"),
)
# cuBLAS, cuDNN and NCCL allocate outside torch, and fail with a plain RuntimeError.
OUT_OF_MEMORY = ("out of memory", "STATUS_ALLOC_FAILED", "DEVICE_ALLOCATION_FAILED")


def check_served(trainer: Any) -> None:
    """Refuses, from a Trainer's config, what would hang or crash later."""
    if not _is_among(trainer.accelerator, ACCELERATORS):
        raise InputError(
            f"trainer.accelerator {_name(trainer.accelerator)} is not supported: the metrics need "
            "float64, which Apple's GPUs and TPUs lack. Use cpu or cuda."
        )
    starts_anew = trainer.get("strategy.init_args.start_method", "popen") == "popen"
    if not (_is_among(trainer.strategy, STRATEGIES) and starts_anew):
        raise InputError(
            f"trainer.strategy {_name(trainer.strategy)} is not supported: the stages need the "
            "whole model in each rank, and each rank started as a command of its own. Leave it "
            "out: --trainer.devices N uses DDP."
        )


def _name(component: Any) -> str:
    return str(getattr(component, "class_path", component)).rpartition(".")[2]


def _is_among(component: Any, served: tuple[str, ...]) -> bool:
    """A user's own class is taken on trust."""
    is_own = not getattr(component, "class_path", "lightning.").startswith("lightning.")
    return is_own or _name(component) in served


def choose_accelerator(given: Any, fitting: bool) -> Any:
    """A fit never falls back to the CPU beside a card, as that could cost days."""
    if given in ("gpu", "cuda") and not cuda_works():
        reason = card_problem() or "torch finds no NVIDIA card. Use --trainer.accelerator cpu."
        raise InputError(f"trainer.accelerator is {given}, but {reason}")
    if given == "auto" and fitting and (problem := card_problem()):
        raise InputError(f"{problem}\nTo train on the CPU instead, add --trainer.accelerator cpu")
    return best_device().type if given == "auto" else given


def is_out_of_memory(error: BaseException) -> bool:
    by_text = isinstance(error, RuntimeError) and any(each in str(error) for each in OUT_OF_MEMORY)
    return isinstance(error, torch.OutOfMemoryError) or by_text


def smaller_batch(size: int, accumulated: int, training: bool) -> list[str]:
    """The options for the next smaller batch that, in training, adds up to the same step."""
    if not training:
        return ["--data.batch_size", str(size // 2)]
    parts = next(count for count in range(2, size + 1) if size % count == 0)
    return [
        *("--data.batch_size", str(size // parts)),
        *("--trainer.accumulate_grad_batches", str(accumulated * parts)),
    ]


def best_precision(accelerator: object) -> str:
    """bf16 where the hardware computes in it; fp16 on older GPUs; else float32."""
    on_gpu = accelerator != "cpu" and torch.cuda.is_available()
    if multiplies_in_bfloat16(torch.device("cuda" if on_gpu else "cpu")):
        return "bf16-mixed"
    return "16-mixed" if on_gpu else "32-true"
