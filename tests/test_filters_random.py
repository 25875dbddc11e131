"""Random filters against the reference, on every target."""

import numpy as np
import pytest
from hypothesis import given

import convfast as cf
from convfast import reference
from convfast.kernels import Separable

from .support import (
    LAYOUTS,
    REAL_TYPES,
    assert_close,
    assert_matches_reference,
    generators,
    laid_out,
    pick,
    random_array,
    random_geometry,
    tolerance,
)

pytestmark = pytest.mark.usefixtures("target", "tiles")


def random_kernel(rng, sides, dtype="f8"):
    form = pick(rng, ["dense", "dense", "given apart", "product", "two products", "box"])
    vectors = [random_array(rng, side, dtype) for side in sides]
    if form == "dense":
        return random_array(rng, sides, dtype)
    if form == "box":
        return np.full(sides, vectors[0][0])
    if form == "two products":
        return np.asarray(Separable(*vectors)) + np.asarray(Separable(*(rng.normal(size=side) for side in sides)))
    return Separable(*vectors) if form == "given apart" else np.asarray(Separable(*vectors))


@given(generators)
def test_every_geometry_type_and_layout(rng):
    shape, sides, options = random_geometry(rng)
    x = laid_out(random_array(rng, shape, pick(rng, [*REAL_TYPES, "c8", "c16", *["f4", "f8"] * 5])), pick(rng, LAYOUTS))
    kernel = random_kernel(rng, sides, pick(rng, ["f8"] * 5 + ["c16"]))
    options["fill"] = pick(rng, [None, -2.5])
    original = x.copy()
    assert_matches_reference(cf.correlate(x, kernel, **options), x, kernel, **options)
    np.testing.assert_array_equal(x, original)


@given(generators)
def test_awkward_values_stay_in_their_windows(rng):
    shape, sides, options = random_geometry(rng)
    x = random_array(rng, shape, pick(rng, ["f4", "f8"]))
    x[rng.random(shape) < 0.5] = 0
    x.flat[rng.integers(x.size, size=2)] = pick(rng, [np.nan, np.inf, -np.inf, 1e30, -1e30])
    kernel = np.asarray(random_kernel(rng, sides))
    kernel.flat[0] = 0 if rng.random() < 0.3 else kernel.flat[0]
    assert_matches_reference(cf.correlate(x, kernel, **options), x, kernel, **options)


@given(generators)
def test_integers_are_exact_in_any_destination(rng):
    shape, sides, options = random_geometry(rng)
    x = laid_out(rng.integers(0, 100, shape).astype(pick(rng, ["u1", "i2", "i4", "u8"])), pick(rng, LAYOUTS))
    product = np.asarray(Separable(*(rng.integers(-3, 4, side) for side in sides)))
    kernel = pick(rng, [product, rng.integers(-9, 10, sides)])
    expected = np.array(reference.convolve(x, kernel, **options))
    out = laid_out(np.ones(expected.shape, pick(rng, [*REAL_TYPES[1:], "c8", "c16"])), pick(rng, LAYOUTS))
    if out.dtype.kind in "iu":
        expected = expected.clip(max(np.iinfo(out.dtype).min, -(2**62)), min(np.iinfo(out.dtype).max, 2**62))
    assert cf.convolve(x, kernel, out=out, **options) is out
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(out, expected.astype(out.dtype))


@given(generators)
def test_omitted_and_masked_values(rng):
    shape, sides, options = random_geometry(rng)
    x = random_array(rng, shape, pick(rng, ["f4", "f8", "c16"]))
    x[rng.random(shape) < pick(rng, [0.02, 0.5, 0.95])] = np.nan
    if rng.random() < 0.5:
        x = np.ma.array(laid_out(x, pick(rng, LAYOUTS)), mask=laid_out(rng.random(shape) < 0.1, pick(rng, LAYOUTS)))
    kernel = np.abs(random_kernel(rng, sides)) * pick(rng, [1, 1, -3, 1 + 2j])
    options.update(nan=pick(rng, ["omit", "omit", "propagate"]), fill=pick(rng, [None, 2]))
    result = cf.correlate(x, kernel, **options)
    assert_matches_reference(np.ma.getdata(result), x, kernel, **options)
    if np.ma.isMaskedArray(x):
        np.testing.assert_array_equal(result.mask, np.isnan(result.data))


@given(generators)
def test_a_bank_is_its_correlations(rng):
    shape, sides, options = random_geometry(rng, work=2000)
    x = laid_out(random_array(rng, shape, pick(rng, ["f4", "u1", "c16"])), pick(rng, LAYOUTS))
    options["padding"] = "same"
    kernels = [random_kernel(rng, [side + extra for side in sides]) for extra in (0, 1, 0)]
    for result, kernel in zip(cf.filter_bank(x, kernels, **options), kernels, strict=True):
        assert_matches_reference(result, x, kernel, **options)


@given(generators)
def test_a_stride_keeps_every_nth_output(rng):
    shape, sides, options = random_geometry(rng)
    x, kernel = rng.integers(0, 255, shape), rng.integers(-9, 9, sides)
    kept = [slice(None)] * len(shape)
    for axis, step in zip(options["axes"], options["stride"]):
        kept[axis] = slice(None, None, step)
    assert_close(
        cf.correlate(x, kernel, **options), cf.correlate(x, kernel, **{**options, "stride": 1})[tuple(kept)], 0
    )


@given(generators)
def test_a_kernel_for_each_item(rng):
    shape, sides, options = random_geometry(rng, work=2000)
    kernel_shape = [pick(rng, [1, size, size]) if size > 1 else pick(rng, [1, 3]) for size in shape]
    for axis, side in zip(options["axes"], sides):
        kernel_shape[axis] = side
    if len(sides) == len(shape):  # then the kernel's axes follow `axes`
        kernel_shape = sides
    x = laid_out(random_array(rng, shape, pick(rng, ["f4", "f8", "u1", "c16"])), pick(rng, LAYOUTS))
    kernel = laid_out(random_array(rng, kernel_shape, pick(rng, ["f8", "f8", "i1", "c16"])), pick(rng, LAYOUTS))
    largest = np.abs(kernel.astype(complex)).max() * np.abs(x).max()
    if x.dtype.kind == "f" and rng.random() < 0.3:
        x, options["nan"] = np.ma.array(x, mask=rng.random(shape) < 0.2), "omit"
    name = pick(rng, ["correlate", "convolve"])
    result = np.ma.getdata(getattr(cf, name)(x, kernel, method="direct", **options))
    bound = tolerance(result.dtype, 1) * np.prod(sides) * largest
    assert_close(result, getattr(reference, name)(x, kernel, **options), bound)
