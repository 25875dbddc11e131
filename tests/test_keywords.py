"""Errors for other libraries' keywords, and the wrapper that gives them."""

import inspect
import pickle

import numpy as np
import pytest

import convfast as cf

FUNCTIONS = [each for name in cf.__all__ if "x" in getattr(each := getattr(cf, name), "__annotations__", ())]


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_each_error_names_our_word(function):
    stencil = list(inspect.signature(function).parameters)[1]
    words = {"mode": "border=.*padding", "axis": "axes", "size": stencil, "cval": "fill", "output": "out=.*dtype"}
    for theirs, ours in words.items():
        for given in [], [3]:
            with pytest.raises(TypeError, match=f"{function.__name__}.. has no argument '{theirs}': use {ours}="):
                function(np.ones(5), *given, **{theirs: 0})
    assert pickle.loads(pickle.dumps(function)) is function
    assert function.__doc__ and inspect.isroutine(function)


def test_several_at_once_and_other_errors():
    with pytest.raises(TypeError, match=r"use window=; and has no argument 'axis': use axes=$"):
        cf.max_filter.__call__([1, 2], size=3, axis=0)
    with pytest.raises(TypeError, match="unexpected keyword argument 'colour'"):
        cf.max_filter([1, 2], 3, colour=1)
    with pytest.raises(TypeError, match="stride must be an integer"):
        cf.max_filter([1, 2], 3, stride=1.5)
