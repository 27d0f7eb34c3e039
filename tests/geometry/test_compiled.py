from shapelight.geometry.compiled import compiled


def test_a_function_compiles_where_numba_finds_no_place_for_its_cache(monkeypatch):
    def refuse(path, *arguments, **options):
        raise PermissionError(path)

    with monkeypatch.context() as read_only:
        read_only.setattr("os.makedirs", refuse)
        doubled = compiled(lambda number: 2 * number)
    assert doubled(21) == 42
    assert doubled.stats.cache_path is None
