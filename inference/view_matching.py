"""Matches photos against each shape's views, so that the angle of a photo does not matter.

A view or photo is cut to its object and stretched to a square. Its summary, which is held in
memory, finds a shortlist. Its details, which say what lies where, rank that.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from ..pictures.edges import EDGE_NUMBERS, edge_histograms
from .diffusion import euclidean
from .space import unit

GRID = 4
SHORTLIST = 200
# A summary's last number is its box's aspect: so many steps for each factor of e.
ASPECT_STEPS = 40
# What a factor of e between two boxes' aspects takes off their cosine.
ASPECT_WEIGHT = 0.2
EDGES_SHARE = 0.35
# This share of a picture's mean feature is taken for its style, in which photos and views differ.
STYLE = 0.5
CHUNK_ROWS = 1024


class Codes(NamedTuple):
    """int8, with a row for each of V pictures.

    Attributes:
        summaries: [V, C + 1], the mean feature and the aspect.
        details: [V, GRID GRID (C + 1) + EDGE_NUMBERS], each cell's feature and weight, and edges.
    """

    summaries: np.ndarray
    details: np.ndarray

    @classmethod
    def of(cls, cells: np.ndarray, pictures: Sequence[Image.Image]) -> "Codes":
        """`cells` [V, GRID GRID, C + 1] hold a weighted feature, and last its weight within 1."""
        features, weights = cells[..., :-1], cells[..., -1:]
        aspects = np.log([[each.width / each.height] for each in pictures]) * ASPECT_STEPS / 127
        edges = np.array([edge_histograms(each.getchannel("L")) for each in pictures])
        placed = np.dstack([_within_1(features), weights]).reshape(len(cells), -1)
        return cls(_int8(_within_1(features.sum(1)), aspects), _int8(placed, edges))


def mean_views(summaries: np.ndarray, width: int) -> np.ndarray:
    """[N, width]: each shape's mean feature, from its views' summaries [N, V (width + 1)]."""
    return np.array([_unit(each.reshape(-1, width + 1)[:, :-1]).mean(0) for each in summaries])


class ViewMatcher:
    """Holds the summaries of N shapes' views, [N, V (width + 1)].

    `details(rows)` gives the details of those shapes, each flat.
    """

    def __init__(
        self, summaries: np.ndarray, width: int, details: Callable[[np.ndarray], list[np.ndarray]]
    ) -> None:
        self.shapes, self.width, self.details = len(summaries), width, details
        views = summaries.reshape(-1, width + 1)
        self.aspects = views[:, -1:].astype("f4")
        # They stay int8, a quarter of the size, and are compared about their mean.
        self.chunks = np.array_split(views[:, :-1], -(-len(views) // CHUNK_ROWS))
        self.centre = np.sum([_unit(each).sum(0) for each in self.chunks], 0) / len(views)
        self.scales = 1 / np.concatenate([_lengths(each.astype("f4")) for each in self.chunks])
        self.lengths = np.concatenate([_lengths(_unit(each) - self.centre) for each in self.chunks])

    def distances(self, pictures: Sequence[Codes]) -> np.ndarray:
        """[N]: the mean over pictures of the distance from any of its forms to the nearest view.

        Shapes beyond the shortlist keep the order of their summaries, behind those on it.
        """
        aspects = [each.summaries[:, -1] for each in pictures]
        cosines = [self._summary_cosines(each.summaries[:, :-1]) for each in pictures]
        distances = self._nearest(cosines, self.aspects, aspects, self.shapes)
        rows = np.argsort(distances, kind="stable")[:SHORTLIST]
        views = self._vectors(np.reshape(self.details(rows), (-1, pictures[0].details.shape[1])))
        cosines = [views @ self._vectors(each.details).T for each in pictures]
        own = self.aspects.reshape(self.shapes, -1)[rows].reshape(-1, 1)
        closer = self._nearest(cosines, own, aspects, len(rows))
        distances += closer.max() - distances[rows].max() + 1e-4
        distances[rows] = closer
        return distances

    def _summary_cosines(self, features: np.ndarray) -> np.ndarray:
        """[N V, forms]"""
        features = unit(_unit(features) - self.centre)
        products = np.concatenate([each.astype("f4") @ features.T for each in self.chunks])
        return (products * self.scales - features @ self.centre) / self.lengths

    def _vectors(self, details: np.ndarray) -> np.ndarray:
        cells = details[:, :-EDGE_NUMBERS].reshape(len(details), -1, self.width + 1)
        features = _unit(cells[..., :-1]) - self.centre
        features = unit(features - STYLE * features.mean(1, keepdims=True)) * cells[..., -1:]
        placed, edges = unit(features.reshape(len(details), -1)), _unit(details[:, -EDGE_NUMBERS:])
        return np.hstack([(1 - EDGES_SHARE) ** 0.5 * placed, EDGES_SHARE**0.5 * edges])

    @staticmethod
    def _nearest(
        cosines: list[np.ndarray], own: np.ndarray, aspects: list[np.ndarray], shapes: int
    ) -> np.ndarray:
        """[shapes], from each picture's cosines [shapes V, forms] and the aspects of both."""
        fits = [
            each - ASPECT_WEIGHT / ASPECT_STEPS * np.abs(own - theirs)
            for each, theirs in zip(cosines, aspects, strict=True)
        ]
        return np.mean([euclidean(each.reshape(shapes, -1).max(1)) for each in fits], 0)


def _within_1(rows: np.ndarray) -> np.ndarray:
    return rows / np.abs(rows).max(-1, keepdims=True).clip(1e-12)


def _int8(*parts: np.ndarray) -> np.ndarray:
    return (127 * np.hstack(parts).clip(-1, 1)).round().astype(np.int8)


def _unit(codes: np.ndarray) -> np.ndarray:
    return unit(codes.astype("f4"))


def _lengths(rows: np.ndarray) -> np.ndarray:
    return np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-6)
