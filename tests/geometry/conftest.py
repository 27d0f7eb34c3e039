import numpy as np
import pytest

from shapelight.geometry import Mesh, grid_to_mesh


@pytest.fixture
def tripod_grid() -> np.ndarray:
    """Arms of 8, 6 and 4 voxels along +x, +y and +z: no rotation gives its mirror image."""
    grid = np.zeros((8, 8, 8), bool)
    grid[:, 1, 2] = grid[0, 1:7, 2] = grid[0, 1, 2:6] = True
    return grid


@pytest.fixture
def tripod(tripod_grid) -> Mesh:
    return grid_to_mesh(tripod_grid)


@pytest.fixture
def soup() -> Mesh:
    """Triangles of all sizes that cut through each other."""
    random = np.random.default_rng(0)
    sizes = 10 ** random.uniform(-2, 0, (150, 1, 1))
    corners = random.uniform(-1, 1, (150, 1, 3)) + sizes * random.normal(size=(150, 3, 3))
    return Mesh(corners.reshape(-1, 3), np.arange(450).reshape(-1, 3))


@pytest.fixture
def mutations():
    """Yields seeded copies of some bytes, each with a part cut, changed, added or repeated."""
    words = [b"-1", b"1e999", b"nan", b"999999999999", b"0.5", b"\n", b" ", b"#", b"\0", b"\xff"]

    def mutate(data: bytes, count: int):
        random = np.random.default_rng(0)
        for _ in range(count):
            at = random.integers(len(data))
            before, after = data[:at], data[at:]
            choices = [
                before,
                before + after[random.integers(1, 9) :],
                before + random.bytes(1) + after[1:],
                before + str(random.integers(10)).encode() + after[1:],
                before + words[random.integers(len(words))] + after,
                before + after[: random.integers(1, 30)] + after,
            ]
            yield choices[random.integers(len(choices))]

    return mutate
