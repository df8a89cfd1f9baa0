from rlsuite.core.jit import compile_function


def test_compiled_functions_work_without_a_writable_cache(monkeypatch):
    monkeypatch.setattr("numba.core.caching.CacheImpl._locator_classes", [])
    assert compile_function()(lambda number: number + 1)(1) == 2
