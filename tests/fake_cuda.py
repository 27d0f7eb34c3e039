"""A CUDA device for machines without one.

Torch's FakeTensorMode holds no values, so nothing that sorts, counts or draws can run under it.
Here the values stay real and on the CPU. A mark on their storage says that they are on the card,
and each operation is held to CUDA's rules.
"""

from contextlib import contextmanager
from unittest import mock

import torch
from lightning.pytorch.strategies import SingleDeviceStrategy
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

CARD = torch.device("cuda", 0)
ANSWERS = {Tensor.device: CARD, Tensor.is_cuda: True, Tensor.is_cpu: False}
HOST_ONLY = {Tensor.numpy, Tensor.__array__}
INDEXING = {Tensor.__getitem__, Tensor.__setitem__}
BETWEEN_DEVICES = {Tensor.copy_, torch._has_compatible_shallow_copy_type}


class WrongDevice(BaseException):
    """No Exception, so that nothing that forgives errors, such as drawing, can hide it."""


class FakeCardStrategy(SingleDeviceStrategy):
    def __init__(self):
        super().__init__(CARD)

    def setup_environment(self):
        """There is no driver to start."""


@contextmanager
def fake_cuda():
    """Yields the options with which a command runs on the card."""
    described = mock.Mock(L2_cache_size=2**22)  # timm's optimizers ask.
    with mock.patch("torch.cuda.get_device_properties", return_value=described), CudaRules():
        yield {
            "trainer.accelerator": "cpu",
            "trainer.strategy": "{class_path: fake_cuda.FakeCardStrategy}",
            "trainer.precision": "32-true",
            "data.num_workers": 0,
        }


class CudaRules(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function in (Tensor.to, Tensor.cpu, Tensor.cuda):
            return _moved(function, *args, **kwargs)
        tensors = _tensors((args, kwargs))
        on_card = any(map(is_on_card, tensors))
        attribute = getattr(function, "__self__", None)
        if function.__name__ == "__get__" and on_card and attribute in ANSWERS:
            return ANSWERS[attribute]
        if function in BETWEEN_DEVICES or function.__name__ == "__set__":
            return function(*args, **kwargs)
        if on_card:
            _check(function, args, tensors)
        if kwargs.get("device") is not None:
            on_card = torch.device(kwargs["device"]).type == "cuda"
            result = function(*args, **kwargs | {"device": "cpu"})
            return _copy_to(result, on_card)
        result = function(*args, **kwargs)
        for each in _tensors(result) if on_card else ():
            each.untyped_storage().on_card = True
        return result


def is_on_card(tensor):
    return getattr(tensor.untyped_storage(), "on_card", False)


def _tensors(values):
    return [each for each in tree_leaves(values) if isinstance(each, Tensor)]


def _check(function, args, tensors):
    if function in HOST_ONLY:
        raise WrongDevice("NumPy cannot read a tensor on the card.")
    if function in INDEXING and is_on_card(args[0]):
        # Indices may come from the host, and so may what is copied into a slice.
        tensors = _tensors(args[2:]) if _tensors(args[1]) else []
    # Single numbers mix with tensors anywhere.
    for left in (each for each in tensors if each.ndim and not is_on_card(each)):
        raise WrongDevice(f"{function.__name__} got a tensor {list(left.shape)} on the CPU.")


def _moved(function, tensor, *args, **kwargs):
    if function is not Tensor.to:
        return _copy_to(tensor, function is Tensor.cuda)
    given = kwargs.pop("device", None)
    if args and isinstance(args[0], Tensor):
        return _copy_to(tensor.to(*args, **kwargs), is_on_card(args[0]))
    if args and not isinstance(args[0], torch.dtype):
        given, *args = args
    on_card = is_on_card(tensor) if given is None else torch.device(given).type == "cuda"
    return _copy_to(tensor.to("cpu", *args, **kwargs), on_card)


def _copy_to(tensor, on_card):
    if is_on_card(tensor) != on_card:
        tensor = tensor.clone()
        tensor.untyped_storage().on_card = on_card
    return tensor
