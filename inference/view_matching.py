"""Matches photos against each shape's views, so that the angle of a photo does not matter.

A view or photo is cut to its object and stretched to a square. Its summary, which is held in
memory, finds a shortlist. Its details, a feature for each cell of a grid, rank that.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from ..pictures.edges import EDGE_NUMBERS, edge_histograms
from .diffusion import euclidean
from .space import unit

VIEWS, GRID = 4, 8
# Channels are summed in groups, to at most so many.
SUMMARY_WIDTH, CELL_WIDTH = 384, 192
SHORTLIST = 200
# A summary's last number is its box's aspect: so many steps for each factor of e.
ASPECT_STEPS = 40
# What a factor of e between two boxes' aspects takes off their likeness. A photo that cuts its
# object off has any aspect, so the loss has a limit.
ASPECT_WEIGHT, MOST_ASPECT_LOSS = 0.2, 0.08
# The shares of a likeness: the view's cells found in the photo, the reverse, and the edges.
VIEW_SHARE, PHOTO_SHARE, EDGES_SHARE = 0.53, 0.18, 0.29
# This share of a picture's mean feature is taken for its style, in which photos and views differ.
STYLE = 0.6
# What the background counts beside the object. A found outline is too rough to cut along.
BACKGROUND_WEIGHT = 0.1
# What it takes off two cells' cosine that they lie a picture's side apart. It grows as the square.
MOVE_COST = 0.4
CHUNK_ROWS = 1024


class Codes(NamedTuple):
    """int8, with a row for each of V pictures.

    Attributes:
        summaries: [V, C + 1], the object's mean feature and the aspect.
        details: [V, GRID GRID (W + 1) + EDGE_NUMBERS], each cell's feature and the root of the
            share of it that the object covers, and the edges.
    """

    summaries: np.ndarray
    details: np.ndarray

    @classmethod
    def of(cls, cells: np.ndarray, pictures: Sequence[Image.Image]) -> "Codes":
        """`cells` [V, GRID GRID, C] hold the features of pictures that have an alpha."""
        size, box = (GRID, GRID), Image.Resampling.BOX
        alphas = np.array([each.getchannel("A").resize(size, box) for each in pictures], "f4")
        covered = np.sqrt(alphas.reshape(len(cells), -1, 1) / 255)
        weights = _with_background(covered)
        mean = (weights * cells).sum(1) / weights.sum(1)
        aspects = np.log([[each.width / each.height] for each in pictures]) * ASPECT_STEPS / 127
        edges = np.array([edge_histograms(each.convert("L")) for each in pictures])
        placed = np.dstack([_folded(cells - STYLE * mean[:, None], CELL_WIDTH), covered])
        summaries = _int8(_folded(mean, SUMMARY_WIDTH), aspects)
        return cls(summaries, _int8(placed.reshape(len(cells), -1), edges))


def mean_views(summaries: np.ndarray) -> np.ndarray:
    """[N, C]: each shape's mean feature, from its views' summaries [N, VIEWS (C + 1)]."""
    return np.array([_unit(each.reshape(VIEWS, -1)[:, :-1]).mean(0) for each in summaries])


class ViewMatcher:
    """Holds the summaries of N shapes' views, [N, VIEWS (C + 1)].

    `details(rows)` gives the details of those shapes, each flat.
    """

    def __init__(
        self, summaries: np.ndarray, details: Callable[[np.ndarray], list[np.ndarray]]
    ) -> None:
        self.shapes, self.details = len(summaries), details
        views = summaries.reshape(self.shapes * VIEWS, -1)
        self.aspects = views[:, -1].astype("f4").reshape(self.shapes, -1)
        # They stay int8, a quarter of the size, and are compared about their mean.
        self.chunks = np.array_split(views[:, :-1], -(-len(views) // CHUNK_ROWS))
        self.centre = np.sum([_unit(each).sum(0) for each in self.chunks], 0) / len(views)
        self.scales = 1 / np.concatenate([_lengths(each.astype("f4")) for each in self.chunks])
        self.lengths = np.concatenate([_lengths(_unit(each) - self.centre) for each in self.chunks])

    def distances(self, pictures: Sequence[Codes]) -> np.ndarray:
        """[N]: the mean over pictures of the distance from any of its forms to the nearest view.

        Shapes beyond the shortlist keep the order of their summaries, behind those on it.
        """
        cosines = [self._summary_cosines(each.summaries[:, :-1]) for each in pictures]
        distances = _nearest(cosines, self.aspects, pictures)
        rows = np.argsort(distances, kind="stable")[:SHORTLIST]
        views = np.reshape(self.details(rows), (-1, pictures[0].details.shape[1]))
        likenesses = [likeness(views, each.details) for each in pictures]
        closer = _nearest(likenesses, self.aspects[rows], pictures)
        distances += closer.max() - distances[rows].max() + 1e-4
        distances[rows] = closer
        return distances

    def _summary_cosines(self, features: np.ndarray) -> np.ndarray:
        """[N V, forms]"""
        features = unit(_unit(features) - self.centre)
        products = np.concatenate([each.astype("f4") @ features.T for each in self.chunks])
        return (products * self.scales - features @ self.centre) / self.lengths


def likeness(views: np.ndarray, forms: np.ndarray) -> np.ndarray:
    """[V, F], at most 1, between rows of details. Each cell takes its best match nearby."""
    (cells, covered, edges), (photo, shown, photo_edges) = _unpacked(views), _unpacked(forms)
    rows, columns = np.indices((GRID, GRID), "f4").reshape(2, -1, 1) / GRID
    costs = MOVE_COST * ((rows - rows.T) ** 2 + (columns - columns.T) ** 2)
    covered /= covered.sum(1, keepdims=True).clip(1e-6)
    total = EDGES_SHARE * edges @ photo_edges.T
    for form, (features, weights) in enumerate(zip(photo, _with_background(shown), strict=True)):
        # The photo's cells lead, since numpy is slow to reduce a short last axis.
        cosines = features @ cells.reshape(-1, cells.shape[2]).T
        fits = cosines.reshape(GRID**2, len(cells), -1) - costs[:, None]
        total[:, form] += VIEW_SHARE * (fits.max(0) * covered).sum(1)
        total[:, form] += PHOTO_SHARE * weights @ fits.max(2) / weights.sum()
    return total


def _unpacked(details: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    cells = details[:, :-EDGE_NUMBERS].reshape(len(details), GRID**2, -1)
    covered = cells[..., -1] / np.float32(127)
    return _unit(cells[..., :-1]), covered, _unit(details[:, -EDGE_NUMBERS:])


def _nearest(
    likenesses: list[np.ndarray], own: np.ndarray, pictures: Sequence[Codes]
) -> np.ndarray:
    """[N], from each picture's likenesses [N V, forms] and the views' aspects [N, V]."""
    distances = []
    for each, picture in zip(likenesses, pictures, strict=True):
        steps = np.abs(own.reshape(-1, 1) - picture.summaries[:, -1])
        fits = each - np.minimum(ASPECT_WEIGHT / ASPECT_STEPS * steps, MOST_ASPECT_LOSS)
        distances.append(euclidean(fits.reshape(len(own), -1).max(1)))
    return np.mean(distances, 0)


def _with_background(covered: np.ndarray) -> np.ndarray:
    return covered * (1 - BACKGROUND_WEIGHT) + BACKGROUND_WEIGHT


def _folded(features: np.ndarray, width: int) -> np.ndarray:
    """Within [-1, 1], and no wider than `width`. Cosines stay much the same."""
    channels = features.shape[-1]
    rows = np.add.reduceat(features, np.arange(0, channels, -(-channels // width)), axis=-1)
    return rows / np.abs(rows).max(-1, keepdims=True).clip(1e-12)


def _int8(*parts: np.ndarray) -> np.ndarray:
    return (127 * np.hstack(parts).clip(-1, 1)).round().astype(np.int8)


def _unit(codes: np.ndarray) -> np.ndarray:
    rows = codes.astype("f4")
    rows /= _lengths(rows)
    return rows


def _lengths(rows: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...i,...i->...", rows, rows))[..., None].clip(1e-6)
