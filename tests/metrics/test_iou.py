import numpy as np
import pytest
import torch

from shapelight.metrics import VoxelIoU
from shapelight.metrics.iou import _overlaps, _overlaps_on_cpu

THRESHOLDS = (0.1, 0.3, 0.5, 0.7, 0.9)


def random_grids(seed):
    torch.manual_seed(seed)
    # In tenths, so that many voxels lie exactly on a threshold.
    probabilities = torch.randint(11, (9, 3, 5, 7)) / 10
    return probabilities, torch.rand(9, 3, 5, 7) < torch.rand(9, 1, 1, 1)


@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("target_type", [torch.bool, torch.uint8, torch.float32])
def test_equals_a_loop_in_any_batch_order_with_repeats(precision, target_type):
    probabilities, target = random_grids(0)
    probabilities = probabilities.to(precision).requires_grad_()
    labels = torch.tensor([0] * 7 + [2] * 2)
    metric = VoxelIoU(class_names=["chair", "absent", "sofa"])
    for index in torch.tensor([8, 3, 1, 0, 7, 2, 5, 4, 6, 8]).split(3):
        metric.update(probabilities[index], target[index].to(target_type), labels[index], index)

    expected = {}
    for t in THRESHOLDS:
        pairs = zip(probabilities.float() > t, target, strict=True)
        ious = [int((a & b).sum()) / int((a | b).sum()) for a, b in pairs]
        chair, sofa = np.mean(ious[:7]), np.mean(ious[7:])
        expected |= {f"iou@{t}": np.mean(ious), f"class_mean_iou@{t}": (chair + sofa) / 2}
        expected |= {f"iou@{t}/chair": chair, f"iou@{t}/sofa": sofa}
    assert {key: iou.item() for key, iou in metric.compute().items()} == pytest.approx(expected)


def test_other_devices_count_as_the_cpu_does():
    probabilities, target = (grids.flatten(1) for grids in random_grids(1))
    arguments = probabilities, target, THRESHOLDS
    assert torch.equal(_overlaps(*arguments), _overlaps_on_cpu(*arguments))


def test_update_never_reads_a_value_from_the_device():
    # Meta tensors have no values, so any read on the host would raise.
    probabilities, target = (grids.to("meta") for grids in random_grids(2))
    metric = VoxelIoU()
    metric.update(probabilities, target, torch.zeros(9, dtype=torch.long, device="meta"))
    assert all(parts[0].is_meta for parts in metric.metric_state.values())


def test_an_empty_prediction_is_right_only_for_an_empty_grid():
    metric = VoxelIoU([0.5])
    target = torch.tensor([0, 1, 1, 1]).view(4, 1, 1, 1).expand(4, 2, 2, 2)
    metric.update(torch.zeros(4, 2, 2, 2), target)
    assert metric.compute() == {"iou@0.5": 0.25}


def test_grids_of_two_shapes_are_refused():
    with pytest.raises(ValueError, match="one shape"):
        VoxelIoU().update(torch.zeros(1, 2, 4, 2), torch.zeros(1, 4, 2, 2))
