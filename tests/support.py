"""Random cases, and the contract's measures of a right answer."""

import numpy as np
from hypothesis import strategies as st

from convfast import reference
from convfast.reference._windows import margins

BORDERS = ["constant", "edge", "symmetric", "reflect", "wrap"]
PADDINGS = ["valid", "same", "same_after", "full", "causal"]
REAL_TYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
LAYOUTS = ["C", "F", "reversed", "sliced", "permuted", "unaligned", "swapped"]

# Hypothesis supplies the seed; NumPy draws the case, which is far quicker than drawing every element.
generators = st.integers(0, 2**32).map(np.random.default_rng)


def pick(rng, options):
    return options[rng.integers(len(options))]


def random_array(rng, shape, dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    if dtype.kind in "iu":
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    values = rng.normal(size=shape)
    return (values + 1j * rng.normal(size=shape) if dtype.kind == "c" else values).astype(dtype)


def laid_out(x, layout):
    """The same values in other memory."""
    if layout in "CF":
        return np.array(x, order=layout)
    if layout == "reversed":
        return np.flip(np.flip(x).copy())
    if layout == "swapped":
        return x.astype(x.dtype.newbyteorder())
    if layout == "permuted":
        return np.moveaxis(np.moveaxis(x, 0, -1).copy(), -1, 0)
    if layout == "sliced":
        result = np.zeros([2 * size + 1 for size in x.shape], x.dtype)[(slice(1, None, 2),) * x.ndim]
    else:
        result = np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    result[...] = x
    return result


def random_geometry(rng, borders=BORDERS, work=6000):
    """A shape, a window's sides and options that leave an output, with about `work` multiplications at most."""
    while True:
        ndim = pick(rng, [1, 1, 2, 2, 2, 3, 3, 4])
        axes = tuple(rng.permutation(ndim)[: rng.integers(1, min(ndim, 3) + 1)].tolist())
        shape = [int(rng.integers(1, pick(rng, [3, 6, 12, 40, 300]))) for _ in range(ndim)]
        sides = [int(rng.integers(1, pick(rng, [4, 4, 8, 20, 70]))) for _ in axes]
        options = {
            "axes": axes,
            "padding": [pick(rng, [*PADDINGS, "same", 1, tuple(rng.integers(0, 7, 2).tolist())]) for _ in axes],
            "border": [pick(rng, borders) for _ in axes] if rng.random() < 0.3 else pick(rng, borders),
            "stride": [pick(rng, [1, 1, 1, 1, 1, 2, 2, 3, 4, 9]) for _ in axes],
            "dilation": [pick(rng, [1, 1, 1, 1, 1, 1, 2, 3, 25]) for _ in axes],
        }
        outputs = list(shape)
        for axis, side, pad, step, gap in zip(axes, sides, options["padding"], options["stride"], options["dilation"]):
            span = (side - 1) * gap + 1
            outputs[axis] = max((shape[axis] + sum(margins(pad, span)) - span) // step + 1, 0)
        if 0 < np.prod(outputs) * np.prod(sides) <= work and np.prod(shape) <= work:
            return shape, sides, options


def tolerance(dtype, taps):
    return (1e-5 if np.finfo(dtype).bits == 32 else 1e-13) * (10 if taps > 255 else 1)


def assert_close(actual, expected, bound):
    """Non-finite in the same places, and elsewhere within `bound`."""
    expected = np.asarray(expected)
    assert actual.shape == expected.shape
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(np.isfinite(actual), finite)
    excess = np.abs(actual[finite] - expected[finite]) - np.broadcast_to(bound, expected.shape)[finite]
    assert (excess <= 0).all(), f"{np.count_nonzero(~(excess <= 0))} outputs are out, by up to {excess.max()}"


def assert_matches_reference(actual, x, kernel, **options):
    """Guarantees 1 and 2, output by output."""
    kernel = np.asarray(kernel)
    sizes = np.abs(np.ma.filled(x.astype(complex), np.nan))
    fill = None if options.get("fill") is None else abs(options["fill"])
    products = reference.correlate(sizes, np.abs(kernel.astype(complex)), **{**options, "fill": fill})
    bound = tolerance(actual.dtype, kernel.size) * np.array(products)
    assert_close(actual, reference.correlate(x, kernel, **options), bound)


def windows(x, sides, padding="same", border="constant", fill=0, stride=1, dilation=1, axes=None):
    """Every window of x on new last axes, by `numpy.pad`: the oracle for arrays too large for the reference."""
    axes = list(range(x.ndim)) if axes is None else list(np.atleast_1d(axes))
    spans = [(side - 1) * dilation + 1 for side in sides]
    pads, steps = [(0, 0)] * x.ndim, [slice(None)] * x.ndim
    for axis, span in zip(axes, spans):
        pads[axis], steps[axis] = margins(padding, span), slice(None, None, stride)
    padded = np.pad(x, pads, border, **({"constant_values": fill} if border == "constant" else {}))
    view = np.lib.stride_tricks.sliding_window_view(padded, spans, axes)
    return view[(*steps, *[slice(None, None, dilation)] * len(axes))]


def assert_matches_numpy(actual, x, kernel, **options):
    kernel = np.asarray(kernel)
    view = windows(x.astype(np.result_type(x, np.float64)), kernel.shape, **options)
    expected, products = np.zeros(actual.shape, np.result_type(view, kernel, np.longdouble)), np.zeros(actual.shape)
    with np.errstate(invalid="ignore"):
        for tap in np.ndindex(kernel.shape):
            expected += kernel[tap] * view[(..., *tap)]
            products += np.abs(kernel[tap] * view[(..., *tap)])
    assert_close(actual, expected, tolerance(actual.dtype, kernel.size) * products)
