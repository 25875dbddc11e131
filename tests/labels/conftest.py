import functools
import inspect

import dask
import pytest

import convfast as cf

WINDOWED = [
    name for name in cf.__all__ if "x" in getattr(getattr(cf, name), "__annotations__", ()) and name != "explain"
]
ON_THREE_BY_THREE = {"kernel": [[1, 2, 1], [0, 3, 1], [2, 1, 1]], "sigma": 0.3, "window": 3, "q": 0.3}


@pytest.fixture(params=[name for name in WINDOWED if name != "filter_bank"])
def function(request):
    """Every filter and pool, ready for a 2-D input."""
    function = getattr(cf, request.param)
    required = inspect.signature(function).parameters.keys() & ON_THREE_BY_THREE
    return functools.partial(function, **{name: ON_THREE_BY_THREE[name] for name in required})


@pytest.fixture
def lazily():
    """A context in which Dask must compute nothing."""
    return lambda: dask.config.set(scheduler=lambda *_, **__: pytest.fail("it was computed"))
