import json
import sys

import numpy as np
import onnxruntime
import pytest
import torch
from runs import checkpoint, lightning

from shapelight.lightning_modules import MVCNN, MGNet
from shapelight.support.errors import InputError


def exported(run, folder):
    lightning("export", "--ckpt_path", checkpoint(run), "--out", folder / "model.onnx")
    assert [path.name for path in folder.iterdir()] == ["model.onnx"]
    return onnxruntime.InferenceSession(folder / "model.onnx")


def images(*sizes):
    return torch.rand(*sizes, 1, 32, 32, generator=torch.Generator().manual_seed(0))


def test_3dmgnet_matches_pytorch_for_any_batch(mgnet_run, tmp_path):
    session = exported(mgnet_run, tmp_path)
    module = MGNet.load_from_checkpoint(checkpoint(mgnet_run))
    for batch in images(1), images(5):
        (found,) = session.run(["probabilities"], {"images": batch.numpy()})
        np.testing.assert_allclose(found, module(batch).detach(), atol=1e-5)


def test_mvcnn_matches_pytorch_for_any_batch_and_views(mvcnn_run, tmp_path):
    session = exported(mvcnn_run, tmp_path)
    module = MVCNN.load_from_checkpoint(checkpoint(mvcnn_run))
    for batch in images(1, 1), images(3, 7):
        outputs = session.run(["logits", "descriptors"], {"images": batch.numpy()})
        for found, expected in zip(outputs, module(batch), strict=True):
            np.testing.assert_allclose(found, expected.detach(), atol=1e-4)
    metadata = session.get_modelmeta().custom_metadata_map
    assert json.loads(metadata["classes"]) == ["chair", "lamp", "mug"]
    assert json.loads(metadata["preprocessing"]).items() >= {("rig", "ring3"), ("image_size", 32)}


def test_a_multi_task_model_gives_the_outputs_of_both(multi_task_run, tmp_path):
    session = exported(multi_task_run, tmp_path)
    module = MGNet.load_from_checkpoint(checkpoint(multi_task_run))
    for batch in images(1, 1), images(3, 5):
        outputs = session.run(["logits", "descriptors", "probabilities"], {"images": batch.numpy()})
        for found, expected in zip(outputs, module(batch), strict=True):
            np.testing.assert_allclose(found, expected.detach(), atol=1e-4)


def test_what_cannot_be_exported_says_why(mgnet_run, tmp_path, monkeypatch):
    def export(name, out):
        lightning("export", "--ckpt_path", checkpoint(mgnet_run, name), "--out", tmp_path / out)

    with pytest.raises(InputError, match="past stage 1"):
        export("stage-1", "model.onnx")
    with pytest.raises(InputError, match=r"FILE\.onnx"):
        export("best", "best.pt")
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    with pytest.raises(InputError, match="pip install onnx"):
        export("best", "model.onnx")
