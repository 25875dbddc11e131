"""The engine's structure: the order of its folders, and what its cache keeps."""

import re
from pathlib import Path

import numpy as np
import pytest

import convfast as cf
from convfast._engine.core.contract import KEPT_ENTRIES
from convfast._engine.ops.correlate.request import FilterRequest
from convfast._engine.ops.pool.request import PoolRequest
from convfast._engine.runtime import cache

PACKAGE = Path(cf.__file__).parent
LAYERS = [
    "_native",
    "_engine.core",
    "_engine.runtime",
    "_engine.compiler",
    "_engine.ops.pool",
    "_engine.ops.rank",
    "_engine.ops.resample",
    "_engine.ops.fft",
    "_engine.ops.correlate",
    "_engine.frontend",
]


def layer_of(name):
    """Everything else in the package lies above the engine."""
    return next((index for index, layer in enumerate(LAYERS) if f"{name}.".startswith(f"{layer}.")), len(LAYERS))


def test_imports_point_down():
    imports = [
        (".".join(path.relative_to(PACKAGE).with_suffix("").parts), imported)
        for path in PACKAGE.rglob("*")
        if path.suffix in (".py", ".pyx", ".pxd", ".pxi")
        for imported in re.findall(r"^\s*(?:from|c?import) convfast\.([\w.]+)", path.read_text("utf-8"), re.MULTILINE)
    ]
    assert len(imports) > 100
    assert [(name, imported) for name, imported in imports if layer_of(imported) > layer_of(name)] == []


@pytest.mark.usefixtures("fresh_plans")
def test_new_sizes_and_weights_need_no_new_plan(monkeypatch, rng):
    made = []
    for request in (FilterRequest, PoolRequest):
        monkeypatch.setattr(request, "plan", lambda *given, plan=request.plan: made.append(given[0]) or plan(*given))
    for size in range(8, 30):
        x = rng.random((size, 40 - size))
        cf.correlate(x, rng.random((size // 2, 3)))
        cf.correlate(x.T[::-1], np.ones((3, size)))
        cf.max_filter(x, size // 2)
    assert list(map(type, made)) == [FilterRequest, PoolRequest]


@pytest.mark.usefixtures("fresh_plans")
def test_the_least_recently_used_entry_makes_room():
    def maker(number):
        return object()

    used, unused = (cache.for_forms(maker, (), (number,)) for number in (-1, -2))
    for number in range(KEPT_ENTRIES):
        cache.for_forms(maker, (), (number,))
        assert cache.for_forms(maker, (), (-1,)) is used
    assert cache.for_forms(maker, (), (-2,)) is not unused


@pytest.mark.parametrize("taps", [3, 480, 1100])
@pytest.mark.parametrize("method", ["direct", "fft"])
def test_a_kept_schedule_does_not_read_the_callers_kernel(taps, method, rng):
    x, kernel = rng.random(3000), rng.random(taps)
    same = kernel.copy()
    for _ in range(3):
        expected = cf.correlate(x, kernel, method=method)
    kernel[:] = 0
    np.testing.assert_array_equal(cf.correlate(x, same, method=method), expected)
    assert not cf.correlate(x, kernel, method=method).any()


def test_a_window_of_another_length_is_refused():
    x = np.ones((2,) * 10)
    cf.max_pool(x, np.ones(10, int))
    with pytest.raises(ValueError, match="has 11 values"):
        cf.max_pool(x, np.ones(11, int))
