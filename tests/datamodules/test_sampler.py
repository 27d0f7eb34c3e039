import pytest

from shapelight.datamodules import Needs
from shapelight.datamodules.sampler import RequestSampler

SIZES = [(count, ranks) for count in (1, 2, 3, 9, 16, 17) for ranks in (1, 2, 3)]


def batches(count, ranks, epoch=None):
    """Each rank's batches, of at most 4."""
    samplers = [RequestSampler(count, 4, ranks, r, Needs, epoch is not None) for r in range(ranks)]
    for sampler in samplers:
        sampler.set_epoch(epoch)
    dealt = [[request.indices for request in sampler] for sampler in samplers]
    assert {len(own) for own in dealt} == {len(sampler) for sampler in samplers}
    assert len({len(own) for own in dealt}) == 1
    return dealt


@pytest.mark.parametrize(("count", "ranks"), SIZES)
def test_training_sees_every_shape_in_batches_of_one_size(count, ranks):
    every = [batch for own in batches(count, ranks, epoch=0) for batch in own]
    assert {index for batch in every for index in batch} == set(range(count))
    (size,) = {len(batch) for batch in every} | {len(set(batch)) for batch in every}
    assert min(count, 2) <= size <= 4
    assert size * len(every) < count + size * ranks


@pytest.mark.parametrize(("count", "ranks"), SIZES)
def test_evaluation_deals_out_the_batches_of_one_process(count, ranks):
    (alone,) = batches(count, 1)
    assert [index for batch in alone for index in batch] == list(range(count))
    in_turn = [batch for step in zip(*batches(count, ranks), strict=True) for batch in step]
    assert in_turn[: len(alone)] == alone
    assert all(batch in alone for batch in in_turn)


def test_the_order_follows_the_seed_and_the_epoch(monkeypatch):
    first = batches(17, 1, epoch=3)
    assert first == batches(17, 1, epoch=3) != batches(17, 1, epoch=4)
    monkeypatch.setenv("PL_GLOBAL_SEED", "1")
    assert first != batches(17, 1, epoch=3)
