"""Random layers, and a NumPy oracle for those too large for the reference."""

import math

import numpy as np
from hypothesis import settings

from convfast import nn, reference
from tests.support import LAYOUTS, assert_close, laid_out, pick, tolerance

some = settings(max_examples=max(settings.default.max_examples // 3, 1))


def assert_near(actual, expected):
    tolerance = 2e-5 if actual.dtype == np.float32 else 1e-12
    expected = np.asarray(expected, float)
    assert_close(actual, expected, tolerance * (1 + np.abs(expected[np.isfinite(expected)]).max(initial=0)))


def both(name, dimensions):
    """Ours and the reference, from a name such as "conv{}d"."""
    return getattr(nn, name.format(dimensions)), getattr(reference, name.format(dimensions))


def to_last(x):
    return np.moveaxis(x, 1, -1)


def to_keras(weight):
    return np.moveaxis(weight, (0, 1), (-1, -2))


def rearranged(rng, array):
    return laid_out(array, pick(rng, ["C", "C", "C", *LAYOUTS]))


def random_conv(rng, work, dtype=None):
    """Channels-first x and weights, and options with explicit padding, of at most about `work` multiplications."""
    while True:
        dimensions = pick(rng, [1, 2, 2, 2, 3])
        groups = pick(rng, [1, 1, 1, 1, 2, 3, 9, 20, 70])
        inputs, outputs = (int(rng.integers(1, pick(rng, [2, 2, 4, 20, 80, 300]))) for _ in range(2))
        sizes = [int(rng.integers(1, pick(rng, [4, 9, 20, 70]))) for _ in range(dimensions)]
        sides = [pick(rng, [1, 2, 3, 3, 3, 4, 5, 7, 19]) for _ in sizes]
        options = {
            "stride": [pick(rng, [1, 1, 1, 1, 2, 2, 3, 7]) for _ in sizes],
            "padding": [tuple(rng.integers(0, pick(rng, [1, 2, 3, 9]), 2).tolist()) for _ in sizes],
            "dilation": [pick(rng, [1, 1, 1, 1, 2, 3, 11]) for _ in sizes],
            "groups": groups,
        }
        counts = [
            max((size + sum(pad) - (side - 1) * gap - 1) // step + 1, 0)
            for size, side, step, pad, gap in zip(sizes, sides, *list(options.values())[:3])
        ]
        samples = int(rng.integers(1, 4))
        products = samples * groups * inputs * outputs * math.prod(sides) * math.prod(counts)
        if work / 100 < products <= work and samples * groups * inputs * math.prod(sizes) <= work / 4:
            dtype = dtype or pick(rng, ["f4", "f4", "f8"])
            x = rng.normal(size=(samples, groups * inputs, *sizes)).astype(dtype)
            return x, rng.normal(size=(groups * outputs, inputs, *sides)).astype(dtype), options


class Oracle:
    """A channels-first layer in extended precision, one tap at a time. Results come with the contract's bounds."""

    def __init__(self, x, weight, stride=1, padding=0, dilation=1, groups=1):
        count = x.ndim - 2
        strides, gaps = (np.broadcast_to(value, count) for value in (stride, dilation))
        pads = np.broadcast_to(padding, (count, 2))
        self.dtype, self.shape, self.groups = weight.dtype, weight.shape, groups
        self.wide = np.longdouble if weight.dtype == np.float64 else np.float64
        self.x = self.grouped(np.pad(x, [(0, 0), (0, 0), *pads]))
        self.weight = weight.astype(self.wide).reshape(groups, -1, *weight.shape[1:])
        self.inside = (..., *(slice(before, before + size) for (before, _), size in zip(pads, x.shape[2:])))
        reach = np.array(self.x.shape[3:]) - (np.array(weight.shape[2:]) - 1) * gaps
        self.views = {
            (..., *tap): (..., *map(slice, tap * gaps, tap * gaps + reach, strides))
            for tap in np.ndindex(weight.shape[2:])
        }

    def grouped(self, array):
        return array.astype(self.wide).reshape(len(array), self.groups, -1, *array.shape[2:])

    @staticmethod
    def merged(array):
        return array.reshape(len(array), -1, *array.shape[3:])

    @np.errstate(invalid="ignore")
    def forward(self):
        y = largest = 0
        for tap, view in self.views.items():
            y = y + np.einsum("ngi...,goi->ngo...", self.x[view], self.weight[tap])
            largest = np.fmax(largest, np.abs(self.x[view]).max(2))
        gains = np.abs(self.weight).reshape(*self.weight.shape[:2], -1).sum(2)
        bound = tolerance(self.dtype, math.prod(self.shape[1:])) * np.einsum("ng...,go->ngo...", largest, gains)
        return self.merged(y), self.merged(bound)

    @np.errstate(invalid="ignore")
    def backward(self, grad):
        grad, dweight, sizes = self.grouped(grad), np.zeros_like(self.weight), np.zeros_like(self.weight)
        dx, largest = np.zeros_like(self.x), np.zeros_like(self.x[:, :, 0])
        flat = grad.reshape(*grad.shape[:3], -1)
        for tap, view in self.views.items():
            dx[view] += np.einsum("ngo...,goi->ngi...", grad, self.weight[tap])
            largest[view] = np.fmax(largest[view], np.abs(grad).max(2))
            cells = self.x[view].reshape(*self.x.shape[:3], -1)
            dweight[tap] = np.einsum("ngop,ngip->goi", flat, cells)
            sizes[tap] = np.einsum("go,gi->goi", np.abs(flat).sum((0, 3)), np.abs(cells).max((0, 3)))
        gains = np.abs(self.weight).reshape(*self.weight.shape[:3], -1).sum((1, 3))
        dx_bound = tolerance(self.dtype, self.weight[0, :, 0].size) * np.einsum("ng...,gi->ngi...", largest, gains)
        summing = tolerance(self.dtype, flat[:, 0, 0].size)
        return [
            (self.merged(dx[self.inside]), self.merged(dx_bound[self.inside])),
            (dweight.reshape(self.shape), summing * sizes.reshape(self.shape)),
            (flat.sum((0, 3)).ravel(), summing * np.abs(flat).sum((0, 3)).ravel()),
        ]


def check_forward(x, weight, **options):
    y = getattr(nn, f"conv{x.ndim - 2}d")(x, weight, **options)
    assert_close(y, *Oracle(x, weight, **options).forward())
    return y


def check_backward(grad, x, weight, **options):
    results = getattr(nn, f"conv{x.ndim - 2}d_backward")(grad, x, weight, **options)
    for actual, expected in zip(results, Oracle(x, weight, **options).backward(grad), strict=True):
        assert_close(actual, *expected)
    return results


def random_transposed(rng, work):
    """As `random_conv`, for a transposed layer."""
    image, weight, options = random_conv(rng, work)
    x = rng.normal(size=getattr(nn, f"conv{image.ndim - 2}d")(image, weight, **options).shape).astype(image.dtype)
    least = [
        (count - 1) * step + (side - 1) * gap + 1 - sum(pad)
        for count, side, step, pad, gap in zip(x.shape[2:], weight.shape[2:], *list(options.values())[:3])
    ]
    options["output_padding"] = [
        size - shortest if shortest < 1 else int(rng.integers(max(step, gap)))
        for size, shortest, step, gap in zip(image.shape[2:], least, options["stride"], options["dilation"])
    ]
    return x, weight, options


def random_pool(rng, work):
    """A name such as "max_pool{}d", the dimensions, a channels-first shape, and options that leave no window empty."""
    while True:
        dimensions, largest = pick(rng, [1, 2, 2, 3]), bool(rng.integers(2))
        sides = [pick(rng, [1, 2, 2, 3, 3, 4, 7]) for _ in range(dimensions)]
        gaps = [pick(rng, [1, 1, 2, 5]) if largest else 1 for _ in sides]
        pads = [int(rng.integers(0, side // 2 + 1)) for side in sides]
        sizes = [side * gap + int(rng.integers(0, pick(rng, [1, 4, 12, 60]))) for side, gap in zip(sides, gaps)]
        shape = [int(rng.integers(1, 3)), int(rng.integers(1, pick(rng, [4, 20, 90]))), *sizes]
        stride = pick(rng, [None, (2,), [pick(rng, [1, 2, 2, 3, 5]) for _ in sides]])
        if math.prod(shape) * math.prod(sides) <= work:
            options = {"kernel_size": sides, "stride": stride, "padding": pads, "ceil_mode": bool(rng.integers(2))}
            if largest:
                return "max_pool{}d", dimensions, shape, {**options, "dilation": gaps}
            options.update(count_include_pad=bool(rng.integers(2)), divisor_override=pick(rng, [None, None, 1, -3]))
            return "avg_pool{}d", dimensions, shape, options
