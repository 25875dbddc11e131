"""The expected values were printed by GNU Octave 7.3 and its signal package."""

import numpy as np
import pytest
from numpy import inf, nan

from convfast.compat.matlab import conv2, filter2, xcorr2

A = [[3, 1, 4, 1], [5, 9, 2, 6], [5, 3, 5, 8]]
B = [[2, 7], [1, -8]]
C = [1, 2, 3]
Z = [[1 + 2j, 3], [-1j, 2]]
COEFFICIENTS = [
    [0.801783725737, 0.917778872768, 0.587378478571, 0.267261241912],
    [0.801783725737, -0.729292898545, -0.497245158099, -0.267261241912],
]


@pytest.mark.parametrize(
    ("function", "args", "expected"),
    [
        (conv2, (A, B), [[6, 23, 15, 30, 7], [13, 30, 63, -5, 34], [15, 10, -39, 41, 8], [5, -37, -19, -32, -64]]),
        (conv2, (A, B, "same"), [[30, 63, -5, 34], [10, -39, 41, 8], [-37, -19, -32, -64]]),
        (conv2, (A, B, "valid"), [[30, 63, -5], [10, -39, 41]]),
        (conv2, (B, A, "same"), [[63, -5], [-39, 41]]),
        (conv2, (B, A, "valid"), np.empty((0, 0))),
        (conv2, (B, C, "valid"), np.empty((2, 0))),
        (conv2, ([1, -1], C, A, "same"), [[12, 20, 25, 4], [-6, -9, -10, 13], [-13, -26, -27, -31]]),
        (conv2, ([1, -1], C, A, "valid"), [[20, 25], [-9, -10]]),
        (conv2, ([1, nan, 2], [0, 1, 0]), [[0, 1, nan, 2, 0]]),
        (conv2, ([1, 2, 2], [inf, 1, 1]), [[inf, inf, inf, 4, 2]]),
        (conv2, (np.uint8([200, 1]), np.uint8([2, 3])), [[400, 602, 3]]),
        (filter2, (B, A), [[-54, 23, -31, 8], [54, -5, -13, 20], [31, 41, 66, 16]]),
        (filter2, (B, A, "valid"), [[-54, 23, -31], [54, -5, -13]]),
        (filter2, (C, B, "full"), [[6, 25, 16, 7], [3, -22, -15, -8]]),
        (filter2, (Z, B), [[7 + 3j, 7 + 22j], [-23 + 2j, -8 - 16j]]),
        (xcorr2, (B, C), [[6, 25, 16, 7], [3, -22, -15, -8]]),
        (xcorr2, (B,), [[-16, -54, 7], [6, 118, 6], [7, -54, -16]]),
        (xcorr2, (B, Z), [[4, 14 + 2j, 7j], [8, 7 - 3j, 7 - 22j], [3, -23 - 2j, -8 + 16j]]),
        (xcorr2, (B, C, "biased"), [[3, 12.5, 8, 3.5], [1.5, -11, -7.5, -4]]),
        (xcorr2, (B, C, "unbiased"), [[6, 12.5, 8, 7], [3, -11, -7.5, -8]]),
        (xcorr2, (B, C, "coeff"), COEFFICIENTS),
    ],
)
def test_octave_values(function, args, expected):
    np.testing.assert_allclose(function(*args), np.array(expected) * 1.0, atol=1e-11, strict=True)


def test_single_precision_wins():
    np.testing.assert_array_equal(conv2(np.float32([2, 1]), [2.0, 3]), np.float32([[4, 8, 3]]), strict=True)


def test_options_by_position_or_by_name():
    np.testing.assert_array_equal(conv2(A, B, shape="same"), conv2(A, B, "same"))
    np.testing.assert_array_equal(xcorr2(B, "biased"), xcorr2(B, B, scale="biased"))


@pytest.mark.parametrize("shape", ["full", "same", "valid"])
@pytest.mark.parametrize("empty", [(0, 0), (0, 3), (2, 0)])
def test_an_empty_matrix_gives_0_by_0_as_in_octave(shape, empty):
    assert conv2(A, np.empty(empty), shape).shape == conv2(np.empty(empty), A, shape).shape == (0, 0)


@pytest.mark.parametrize(
    ("args", "error", "words"),
    [
        ((A,), TypeError, "takes the arrays"),
        ((A, B, "middle"), ValueError, "shape='middle'"),
        ((np.ones((2, 2, 3)), B), ValueError, "2-D matrix"),
        ((B, C, A), ValueError, "must be vectors"),
    ],
)
def test_errors(args, error, words):
    with pytest.raises(error, match=words):
        conv2(*args)
