"""Matches photos against each shape's views, so that the angle of a photo does not matter."""

import numpy as np

from .diffusion import euclidean
from .space import unit

# A code's last number is its box's aspect: so many steps for each factor of e.
ASPECT_STEPS = 40
# What a factor of e between two boxes' aspects takes off their cosine.
ASPECT_WEIGHT = 0.25
CHUNK_ROWS = 1024


def view_codes(features: np.ndarray, aspects: np.ndarray) -> np.ndarray:
    """Flat int8, for the features [V, C] of views and the logarithms [V] of their aspects."""
    scaled = 127 * features / np.abs(features).max(1, keepdims=True).clip(1e-12)
    codes = np.column_stack([scaled, (ASPECT_STEPS * aspects).clip(-127, 127)])
    return codes.round().astype(np.int8).ravel()


class ViewMatcher:
    """Holds the `view_codes` of N shapes, [N, V (width + 1)]."""

    def __init__(self, codes: np.ndarray, width: int) -> None:
        self.shapes, self.codes = len(codes), codes.reshape(-1, width + 1)
        self.chunks = np.array_split(self.codes[:, :-1], -(-len(self.codes) // CHUNK_ROWS))
        # Features are compared about their mean. Only scales are kept, since codes are a quarter
        # of the size.
        self.scales = np.concatenate([1 / _lengths(each.astype("f4")) for each in self.chunks])
        sums = [unit(each.astype("f4")).sum(0) for each in self.chunks]
        self.centre = np.sum(sums, 0) / len(self.codes)
        along = self._products(self.centre[None])[:, 0]
        self.lengths = np.sqrt((1 - 2 * along + self.centre @ self.centre).clip(1e-6))

    def distances(self, pictures: np.ndarray) -> np.ndarray:
        """[N]: the mean over pictures [P, forms, width + 1] of the distance to the nearest view."""
        return np.mean([self._distances(forms) for forms in pictures], axis=0)

    def _distances(self, forms: np.ndarray) -> np.ndarray:
        features = unit(unit(forms[:, :-1].astype("f4")) - self.centre)
        cosines = (self._products(features) - features @ self.centre) / self.lengths[:, None]
        misfits = np.abs(self.codes[:, -1:] - forms[:, -1].astype("f4")) / ASPECT_STEPS
        return euclidean((cosines - ASPECT_WEIGHT * misfits).reshape(self.shapes, -1).max(1))

    def _products(self, vectors: np.ndarray) -> np.ndarray:
        """[N V, K], of the views' features at length 1 with vectors [K, width]."""
        products = np.concatenate([each.astype("f4") @ vectors.T for each in self.chunks])
        return products * self.scales[:, None]


def _lengths(rows: np.ndarray) -> np.ndarray:
    return np.linalg.norm(rows, axis=1).clip(1e-12)
