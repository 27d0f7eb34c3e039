"""Histograms of oriented gradients (Dalal and Triggs 2005): which way the edges run, and where."""

import numpy as np
from PIL import Image

CELLS, CELL_SIDE, DIRECTIONS = 12, 8, 9
EDGE_NUMBERS = CELLS * CELLS * DIRECTIONS
# A cell with weaker gradients than this counts for less, so that noise is not taken for edges.
FAINT = 0.02


def edge_histograms(grey: Image.Image) -> np.ndarray:
    """float32 [EDGE_NUMBERS] within [-1, 1], of a picture stretched to a square.

    Each cell's histogram has the mean 0, so a cell of clutter is like none.
    """
    side = CELLS * CELL_SIDE
    pixels = np.asarray(grey.resize((side, side), Image.Resampling.BILINEAR), np.float32)
    down, across = np.gradient(np.sqrt(pixels / 255))
    strengths = 2 * np.hypot(down, across) / CELL_SIDE**2
    directions = np.arctan2(down, across) * (DIRECTIONS / np.pi)
    lower = np.floor(directions)
    cell = np.arange(side) // CELL_SIDE
    starts = DIRECTIONS * (CELLS * cell[:, None] + cell)
    counts = np.zeros(EDGE_NUMBERS)
    for nearby in lower, lower + 1:
        bins, shares = starts + nearby.astype(int) % DIRECTIONS, 1 - np.abs(directions - nearby)
        counts += np.bincount(bins.ravel(), (shares * strengths).ravel(), EDGE_NUMBERS)
    cells = counts.reshape(-1, DIRECTIONS).astype(np.float32)
    cells /= np.linalg.norm(cells, axis=1, keepdims=True) + FAINT
    return (cells - cells.mean(1, keepdims=True)).ravel()
