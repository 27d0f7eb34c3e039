"""Drops repeated faces. ModelNet stores a third of its faces twice, once for each side."""

import numpy as np

from .compiled import compiled, inlined

MIX = np.uint64(0x9E3779B97F4A7C15)
HALF = np.uint64(32)
TABLE_BITS = 14


@compiled
def without_duplicates(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Faces count as equal by a 64-bit hash of their corners' places, in any order.

    Only recent faces are remembered: a duplicate that stays costs time, and changes no pixel.
    """
    hashes = place_hashes(vertices)
    recent = np.zeros(1 << TABLE_BITS, np.uint64)
    kept = np.empty((len(faces), 3), np.int32)
    count = 0
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        key = hashes[a] + hashes[b] + hashes[c]
        slot = key >> np.uint64(64 - TABLE_BITS)
        kept[count, 0], kept[count, 1], kept[count, 2] = a, b, c
        count += recent[slot] != key
        recent[slot] = key
    return kept[:count]


@compiled
def place_hashes(vertices: np.ndarray) -> np.ndarray:
    """[N] uint64, equal for vertices in the same place."""
    bits = vertices.view(np.uint64)
    hashes = np.empty(len(vertices), np.uint64)
    for i in range(len(vertices)):
        hashes[i] = _mix(_mix(_mix(bits[i, 0] + MIX) + bits[i, 1]) + bits[i, 2])
    return hashes


@inlined
def _mix(bits: np.uint64) -> np.uint64:
    for _ in range(2):
        bits = (bits ^ bits >> HALF) * MIX
    return bits ^ bits >> HALF
