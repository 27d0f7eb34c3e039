"""Descriptors relative to a library: without what all its shapes share. It needs no labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

# A part of a descriptor: its length, and how much it counts.
Block = tuple[int, float]

# The directions in which the library varies most are damped: one for so many shapes, up to a limit.
SHAPES_PER_DIRECTION, MOST_DIRECTIONS = 10, 64
# Their variances go to this power: 0 would be whitening, and 1 no change.
VARIANCE_POWER = 0.55
MOST_SAMPLES = 1536
# Keeps a few shapes from losing all that they have in common.
CENTRE_PRIOR = 1
CHUNK_ROWS = 4096


@dataclass(frozen=True)
class Space:
    """`matrix` is [1 + K, D]: the centre, and the directions to damp, each within one block."""

    blocks: Sequence[Block]
    matrix: np.ndarray

    @classmethod
    def fit(cls, descriptors: np.ndarray, blocks: Sequence[Block]) -> Self:
        mean = descriptors.mean(0, dtype=np.float64)
        samples = descriptors[:: -(-len(descriptors) // MOST_SAMPLES)] - mean
        rows = [mean[None] * len(descriptors) / (len(descriptors) + CENTRE_PRIOR)]
        for columns, _ in _columns(blocks):
            part = samples[:, columns]
            count = min(len(part) // SHAPES_PER_DIRECTION, MOST_DIRECTIONS, part.shape[1] // 4)
            variances, mixes = np.linalg.eigh(part @ part.T)
            variances, mixes = variances[-count - 1 :].clip(1e-6), mixes[:, -count - 1 :]
            damping = 1 - (variances[0] / variances) ** ((1 - VARIANCE_POWER) / 2)
            rows.append(np.zeros((count + 1, len(mean))))
            rows[-1][:, columns] = (mixes * np.sqrt(damping / variances)).T @ part
        return cls(blocks, np.concatenate(rows, dtype=np.float32))

    def place(self, descriptors: np.ndarray) -> np.ndarray:
        """Turns float32 [N, D] into points of length 1, in place."""
        centre, directions = self.matrix[0], self.matrix[1:]
        for start in range(0, len(descriptors), CHUNK_ROWS):
            chunk = descriptors[start : start + CHUNK_ROWS]
            chunk -= centre
            chunk -= chunk @ directions.T @ directions
            unit_blocks(chunk, self.blocks)
        return descriptors


def unit_blocks(rows: np.ndarray, blocks: Sequence[Block]) -> np.ndarray:
    """Gives each block of [N, D] its weight, and each row the length 1, in place."""
    for columns, weight in _columns(blocks):
        rows[:, columns] = weight * unit(rows[:, columns])
    rows[:] = unit(rows)
    return rows


def unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True).clip(1e-12)


def _columns(blocks: Sequence[Block]) -> Iterator[tuple[slice, float]]:
    start = 0
    for length, weight in blocks:
        yield slice(start, start + length), weight
        start += length
