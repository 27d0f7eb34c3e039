"""The F-score of surface points (Tatarchenko et al., 2019), by Pix2Vox++'s protocol."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from .means import named_means
from .sample_state import SampleMetric

POINTS = 8192


class SurfaceFScore(SampleMetric):
    """Each shape's harmonic mean of precision and recall of surface points, averaged over shapes.

    Gives f_score, with the variants that `VoxelIoU` has. It runs on the host.

    Args:
        threshold: The probability above which a voxel is solid.
        distance: How near to the other surface's points a point must be, as a share of the
            grid's side.
        class_names: Adds a figure for each class.
    """

    higher_is_better = True

    def __init__(
        self, threshold: float = 0.3, distance: float = 0.01, class_names: list[str] | None = None
    ) -> None:
        super().__init__()
        self.threshold, self.distance, self.class_names = threshold, distance, class_names

    def update(
        self,
        probabilities: Tensor,
        target: Tensor,
        labels: Tensor | None = None,
        index: Tensor | None = None,
    ) -> None:
        """As `VoxelIoU.update`."""
        grids = (probabilities > self.threshold).cpu().numpy(), target.bool().cpu().numpy()
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            scores = torch.tensor(list(pool.map(self._score, *grids)), device=probabilities.device)
        self.keep(index, scores=scores, labels=labels)

    def by_shape(self) -> dict[str, Tensor]:
        return {"f_score": self.rows()["scores"]}

    def compute(self) -> dict[str, Tensor]:
        if not (rows := self.rows()):
            return {}
        scores = rows["scores"][:, None]
        return named_means(["f_score"], scores, rows.get("labels"), self.class_names)

    def _score(self, predicted: np.ndarray, true: np.ndarray) -> float:
        if not (predicted.any() and true.any()):
            return float(predicted.any() == true.any())
        # Fixed seeds, so that a shape's score depends on nothing else.
        first, second = surface_points(predicted, seed=0), surface_points(true, seed=1)
        precision, recall = self._share_near(first, second), self._share_near(second, first)
        return 2 * precision * recall / (precision + recall or 1)

    def _share_near(self, points: np.ndarray, others: np.ndarray) -> float:
        tree = KDTree(others, balanced_tree=False, compact_nodes=False)
        distances, _ = tree.query(points, distance_upper_bound=self.distance)
        return float(np.isfinite(distances).mean())


def surface_points(grid: np.ndarray, seed: int) -> np.ndarray:
    """[POINTS, 3], drawn evenly from the marching-cubes surface of a bool grid of side 1."""
    from ..geometry.closed_surface import smooth_surface  # The other metrics do without numba.

    mesh, random = smooth_surface(grid.astype(np.float32), 0.5), np.random.default_rng(seed)
    a, b, c = mesh.vertices[mesh.faces.T]
    areas = np.linalg.norm(np.cross(b - a, c - a), axis=1)
    faces = np.repeat(np.arange(len(areas)), random.multinomial(POINTS, areas / areas.sum()))
    u, v, w = random.dirichlet(np.ones(3), POINTS).T[:, :, None]
    return u * a[faces] + v * b[faces] + w * c[faces]
