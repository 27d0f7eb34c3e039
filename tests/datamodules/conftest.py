import pytest

from shapelight.datamodules import solids


@pytest.fixture(autouse=True)
def empty_cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("SHAPELIGHT_CACHE", str(folder))
    monkeypatch.delenv("PL_GLOBAL_SEED", raising=False)
    return folder


@pytest.fixture
def meshes_read(monkeypatch):
    """The names of the mesh files that have been parsed."""
    names = []
    read_mesh = solids.read_mesh

    def recording(path, *axes):
        names.append(path.name)
        return read_mesh(path, *axes)

    monkeypatch.setattr(solids, "read_mesh", recording)
    return names
