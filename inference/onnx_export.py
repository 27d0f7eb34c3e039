"""Writes a model as one ONNX file."""

import json
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.export import Dim

from ..models.batch import DataSpec
from ..models.checkpoint import load_network, read_checkpoint
from ..models.network import ShapeNetwork
from ..models.preprocess import COLOUR_BACKGROUND, GREY_FLOOR, OBJECT_SHARE
from ..support.errors import InputError
from ..support.files import replacing


class _Exported(nn.Module):
    """Only a network that pools takes several views."""

    def __init__(self, network: ShapeNetwork) -> None:
        super().__init__()
        self.network, self.pools = network, "pooling" in network.wiring.parts

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.network(images if self.pools else images[:, None]).values())


def export_onnx(ckpt_path: str | Path, out: str | Path, force: bool = False) -> None:
    """Writes a checkpoint's model, with its classes and preprocessing in the file's metadata.

    3DMGNet takes `images` [batch, C, S, S] and gives `probabilities` [batch, R, R, R].
    MVCNN takes `images` [batch, views, C, S, S] and gives `logits` and `descriptors`.
    MultiTask is like MVCNN, and also gives the `probabilities` of the first view. Your own heads
    give outputs of their names.
    """
    out = Path(out)
    if not (find_spec("onnx") and find_spec("onnxscript")):
        raise InputError("Exporting needs onnx and onnxscript: pip install onnx onnxscript")
    if out.suffix.lower() != ".onnx" or out.is_dir():
        raise InputError(
            f"{out} is not a name for an ONNX file. Give --out FILE.onnx or FILE.ckpt."
        )
    network = load_network(ckpt_path)
    network.check_usable()
    module, spec = _Exported(network).eval(), network.spec
    free = {"batch": 2, "views": 3} if module.pools else {"batch": 2}

    # The example's free sizes differ from 1 and from each other, or they would be taken as fixed.
    example = torch.zeros(*free.values(), 3 if spec.colour else 1, spec.image_size, spec.image_size)
    program = torch.onnx.export(
        module,
        (example,),
        input_names=["images"],
        output_names=list(network.outputs),
        dynamic_shapes=[{axis: Dim(name) for axis, name in enumerate(free)}],
        dynamo=True,
        verbose=False,
    )
    assert program is not None
    program.model.metadata_props.update(
        task=read_checkpoint(ckpt_path).task,
        classes=json.dumps(spec.classes),
        preprocessing=json.dumps(_preprocessing(spec)),
    )
    with replacing(out, force) as partial:
        program.save(partial, external_data=False)


def _preprocessing(spec: DataSpec) -> dict[str, object]:
    settings = {name: value for name, value in asdict(spec).items() if name != "classes"}
    return settings | {
        "range": [0, 1],
        "background": COLOUR_BACKGROUND if spec.on_light_grey else 0,
        "grey_floor": None if spec.on_light_grey else GREY_FLOOR,
        "object_share": OBJECT_SHARE if spec.crop is None else None,
    }
