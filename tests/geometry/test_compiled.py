import errno

import numba
import pytest

from shapelight.geometry import compiled as compiling
from shapelight.geometry.compiled import compiled


def doubled(number):
    return 2 * number


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))


def is_loaded_from_the_cache():
    function = compiled(doubled)
    assert function(21) == 42
    return bool(function.stats.cache_hits)


def test_the_cache_lasts_until_a_helper_in_another_file_changes(monkeypatch):
    assert [is_loaded_from_the_cache() for _ in range(2)] == [False, True]
    monkeypatch.setattr(compiling, "_digest_of_helpers", lambda: b"an upgrade")
    assert not is_loaded_from_the_cache()


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_damaged_cache_is_rebuilt(tmp_path, pattern):
    is_loaded_from_the_cache()
    (path,) = tmp_path.rglob(pattern)
    path.write_bytes(path.read_bytes()[:40])
    assert [is_loaded_from_the_cache() for _ in range(2)] == [False, True]


@pytest.mark.parametrize(
    ("call", "code"), [("os.makedirs", errno.EROFS), ("os.replace", errno.ENOSPC)]
)
def test_a_function_compiles_on_a_read_only_or_full_disk(monkeypatch, tmp_path, call, code):
    def refuse(*arguments, **options):
        raise OSError(code, "refused")

    monkeypatch.setattr(call, refuse)
    assert not is_loaded_from_the_cache()
    assert not list(tmp_path.rglob("*.nb[ic]"))
