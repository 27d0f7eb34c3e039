import numpy as np
import pytest

from shapelight.commands.main import run
from shapelight.geometry import read_binvox
from shapelight.support.errors import InputError

# Long in z, and wide at the end where z is low.
SPIKE = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 4\nf 1 2 3\nf 1 2 4\nf 1 3 4\nf 2 3 4\n"


@pytest.mark.parametrize(
    ("flags", "side", "axis"), [([], 32, 1), (["--up", "y", "--resolution", "64"], 64, 2)]
)
def test_grids_are_written_with_y_up(tmp_path, flags, side, axis):
    (tmp_path / "spike.obj").write_text(SPIKE)
    run(["voxelize", str(tmp_path), "--out", str(tmp_path / "out"), *flags])
    layers = np.moveaxis(read_binvox(tmp_path / "out/spike.binvox"), axis, 0).sum(axis=(1, 2))
    assert len(layers) == side
    assert layers[0] > layers[-1] > 0


def test_a_bad_file_does_not_stop_the_rest(tmp_path):
    (tmp_path / "bad.obj").write_text("v 0 0 0\n")
    (tmp_path / "good.obj").write_text(SPIKE)
    with pytest.raises(InputError, match=r"bad\.obj: .*no faces"):
        run(["voxelize", str(tmp_path), "--out", str(tmp_path / "out")])
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["good.binvox"]


def test_a_bad_resolution_is_refused(tmp_path):
    with pytest.raises(InputError, match="from 1 to 512"):
        run(["voxelize", "a.obj", "--out", str(tmp_path), "--resolution", "0"])
