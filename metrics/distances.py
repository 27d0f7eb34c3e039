"""L2 distances between descriptors that depend on the two descriptors alone.

The quick way, |q|^2 + |g|^2 - 2 q.g, rounds differently from one place in a matrix product to the
next, so that copies of a shape neither tie nor lie at zero. Here each descriptor is first rounded
to a grid about as fine as float32, on which float64 sums its products without any error.
"""

from collections.abc import Iterator

import torch
from torch import Tensor

# Products of two descriptors, and sums of four such, then fit the 53 bits of float64.
NORM_BITS = 25
CHUNK_DISTANCES = {"cpu": 2**19, "cuda": 2**24}
LEAST_CHUNK_ROWS = 128
# Up to here, a rough look at the gallery for each query is quicker than rounding all of it.
FEW_QUERIES = 8
SHORTLIST_SLACK = 1e-3


def distance_rows(queries: Tensor, gallery: Tensor | None = None) -> Iterator[Tensor]:
    """float32 [rows, N] chunks: distances from queries [Q, D] to gallery [N, D] or themselves."""
    targets = _on_grid(queries if gallery is None else gallery)
    target_squares = torch.cat([part.square().sum(1) for part in targets.split(4096)])
    budget = CHUNK_DISTANCES.get(targets.device.type, CHUNK_DISTANCES["cpu"])
    for chunk in queries.split(max(LEAST_CHUNK_ROWS, budget // max(1, len(targets)))):
        sources = _on_grid(chunk)
        squares = (-2 * sources) @ targets.T
        squares.add_(target_squares).add_(sources.square().sum(1, keepdim=True))
        yield squares.clamp_(min=0).sqrt_().float()


def nearest(queries: Tensor, gallery: Tensor, top: int) -> tuple[Tensor, Tensor]:
    """Distances and gallery indices [Q, min(top, N)], nearest first, ties to the lower index."""
    top = min(top, len(gallery))
    candidates = torch.arange(len(gallery), device=gallery.device)
    if 0 < len(queries) <= FEW_QUERIES and top > 0:
        candidates = _shortlist(queries, gallery, top)
        gallery = gallery[candidates]
    distances, indices = [], []
    for chunk in distance_rows(queries, gallery):
        order = sort_keys(chunk).topk(top, largest=False).indices
        distances.append(chunk.gather(1, order))
        indices.append(candidates[order])
    return torch.cat(distances), torch.cat(indices)


def sort_keys(distances: Tensor) -> Tensor:
    """Even int64 keys that order float32 [rows, N] by value, then by column."""
    bits = distances.view(torch.int32)
    # A float is a sign and a magnitude, and magnitudes order as their bits do.
    ordered = (bits & 0x7FFFFFFF).mul_((bits >> 31).bitwise_or_(1))
    columns = torch.arange(0, 2 * distances.shape[1], 2, device=distances.device)
    return ordered.long().bitwise_left_shift_(32).bitwise_or_(columns)


def _on_grid(descriptors: Tensor) -> Tensor:
    """float64 rows, each a multiple of a power of two that lies NORM_BITS below its norm."""
    rows = descriptors.detach().to(torch.float64, copy=True)
    norms = torch.linalg.vector_norm(rows, dim=1, keepdim=True).clamp_(min=1e-100)
    steps = norms / norms.frexp().mantissa / 2**NORM_BITS
    return rows.div_(steps).round_().mul_(steps)


def _shortlist(queries: Tensor, gallery: Tensor, top: int) -> Tensor:
    """The indices, rising, of all that may be among any query's `top` nearest."""
    queries = queries.detach().float()
    rough = torch.cdist(queries, gallery.float(), compute_mode="donot_use_mm_for_euclid_dist")
    last = rough.topk(top, largest=False).values[:, -1:]
    limit = last + SHORTLIST_SLACK * (last + queries.norm(dim=1, keepdim=True))
    # Written so that NaN, which compares as false, shortens nothing.
    return (~(rough > limit)).any(0).nonzero()[:, 0]
