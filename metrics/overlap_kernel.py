"""Counts overlapping voxels on a CPU, where torch's comparisons and boolean sums are slow."""

import numpy as np

from ..geometry.compiled import compiled


@compiled
def count_overlaps(
    probabilities: np.ndarray, target: np.ndarray, thresholds: np.ndarray
) -> np.ndarray:
    """[B, T, 2] sizes of intersection and union, for flat grids [B, N]."""
    counts = np.empty((len(probabilities), len(thresholds), 2), np.int64)
    for shape in range(len(probabilities)):
        # One grid stays in the processor's cache through all thresholds.
        grid, truth = probabilities[shape], target[shape]
        for place, threshold in enumerate(thresholds):
            # The casts keep the sums 32 bits wide, which doubles the voxels per instruction.
            intersection = union = np.int32(0)
            for voxel in range(len(grid)):
                predicted, solid = grid[voxel] > threshold, truth[voxel] != 0
                intersection = np.int32(intersection + (predicted & solid))
                union = np.int32(union + (predicted | solid))
            counts[shape, place, 0], counts[shape, place, 1] = intersection, union
    return counts
