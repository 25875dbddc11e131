"""Nothing is read out of bounds, leaked, or allocated out of proportion."""

import contextlib
import ctypes
import gc
import itertools
import mmap
import os
import sys
import threading
import weakref

import numpy as np
import pytest

import convfast as cf
from convfast._engine.runtime import cache, plan, targets, threads

from ..support import REAL_TYPES
from .isolation import isolated, linux_only, memory, peak_growth, unsanitized

pytestmark = linux_only
MEGABYTE = 1 << 20


class Fenced:
    """Memory between two unreadable pages."""

    def __init__(self, size=4 * MEGABYTE):
        self.bytes = np.frombuffer(mmap.mmap(-1, size + 2 * mmap.PAGESIZE), np.uint8)
        for offset in (0, size + mmap.PAGESIZE):
            address = ctypes.c_void_p(self.bytes.ctypes.data + offset)
            assert ctypes.CDLL(None).mprotect(address, mmap.PAGESIZE, 0) == 0
        self.bytes = self.bytes[mmap.PAGESIZE : -mmap.PAGESIZE]

    def flush(self, like, at_end):
        part = self.bytes[-like.nbytes :] if at_end else self.bytes[: like.nbytes]
        result = part.view(like.dtype).reshape(like.shape)
        result[...] = like
        return result


@pytest.mark.parametrize("name", cf.runtime()["targets"])
@isolated
def test_arrays_flush_against_unreadable_pages(name):
    targets.current = name
    plan.set_miniature(True)
    rng, source, result = np.random.default_rng(0), Fenced(), Fenced()
    kernel, long = rng.random((3, 3)), rng.random((2, 40))
    operations = [
        lambda x, **given: cf.correlate(x, kernel, border="reflect", axes=(0, 1), **given),
        lambda x, **given: cf.correlate(x, np.ones((1, 1)), axes=(0, 1), **given),
        lambda x, **given: cf.correlate(x, kernel[:2, :2], padding="valid", stride=2, axes=(0, 1), **given),
        lambda x, **given: cf.correlate(x[::-1, ::2], long, stride=(1, 9), axes=(0, 1), **given),
        lambda x, **given: cf.correlate(x, kernel, method="fft", axes=(0, 1), **given),
        lambda x, **given: cf.gaussian_filter(x, 1, border="wrap", axes=(0, 1), **given),
        lambda x, **given: cf.gaussian_filter(x, (0, 1), border="constant", axes=(0, 1), **given),
        lambda x, **given: cf.correlate(x, np.eye(7) + np.eye(7)[::-1], axes=(0, 1), **given),
        lambda x, **given: cf.mean_filter(x, (23, 3), border="constant", axes=(0, 1), **given),
        lambda x, **given: cf.max_filter(x.real, (23, 5), border="edge", axes=(0, 1), **given),
        lambda x, **given: cf.avg_pool(x, 2, axes=(0, 1), **given),
        lambda x, **given: cf.avg_pool(x[:, ::-1], 4, axes=(0, 1), ceil=True, **given),
        lambda x, **given: cf.mean_filter(x, (1, min(x.shape[1], 150)), padding="valid", axes=(0, 1), **given),
        lambda x, **given: cf.max_pool(x.real, (2, 3), stride=4, axes=(0, 1), **given),
        lambda x, **given: cf.min_filter(x.real, (9, 3), padding=(4, 0), axes=(0, 1), **given),
        lambda x, **given: cf.median_filter(x.real, 3, axes=(0, 1), **given),
        lambda x, **given: cf.median_filter(x.real, (4, 6), border="edge", axes=(0, 1), **given),
        lambda x, **given: cf.median_filter(x.real, (2, 200), axes=(0, 1), **given),
        lambda x, **given: cf.top_hat(x.real, 3, axes=(0, 1), **given),
    ]
    for dtype, shape in itertools.product([*REAL_TYPES, "c8", ">f4"], [(2, 3), (6, 67), (24, 300), (10, 50, 3)]):
        x = rng.integers(0, 100, shape).astype(dtype)
        for operation in operations:
            expected = operation(x, dtype=None if dtype == "?" else dtype)
            for at_end in (False, True):
                out = result.flush(np.zeros(expected.shape, expected.dtype), at_end)
                np.testing.assert_array_equal(operation(source.flush(x, at_end), out=out), expected)


@unsanitized
@isolated
def test_nothing_grows_over_many_calls():
    rng = np.random.default_rng(0)
    x, large, kernel, out = rng.random((9, 9)), rng.random((300, 300)), rng.random((3, 3)), np.empty((9, 9))

    def some_calls(count):
        for index in range(count // 5):
            cf.correlate(x, kernel)
            cf.convolve(x, kernel, out=out)
            cf.max_pool(x, 2)
            for mistake in ({"out": large}, {"workers": 0}):
                with contextlib.suppress(ValueError):
                    cf.avg_pool(x, 3, **mistake)
            if index % 10 == 0:
                cf.correlate(large, rng.random((3, 3)), method="fft" if index % 200 == 0 else "auto")
        cache.forget()
        gc.collect()
        return memory("RssAnon"), sys.getallocatedblocks(), [*map(sys.getrefcount, (x, large, kernel, out))]

    before, after = some_calls(60_000), some_calls(100_000)  # each fills the cache
    assert after[0] - before[0] < 3 * MEGABYTE
    assert after[1] - before[1] < 500
    assert after[2] == before[2]

    # The result's dtype is counted apart from planning, where NumPy 2.2 itself leaks references to it.
    counts = [cf.correlate(x, kernel).size and sys.getrefcount(x.dtype) for _ in range(1000)]
    assert counts[-1] == counts[1]


@pytest.mark.parametrize("method", ["direct", "fft"])
def test_arrays_are_released_on_return(method):
    x = np.ones((700, 700))
    references = weakref.ref(x), weakref.ref(cf.correlate(x, np.arange(81).reshape(9, 9) % 7, method=method, workers=4))
    del x
    assert [reference() for reference in references] == [None, None]


@unsanitized
@isolated
def test_a_failed_allocation_is_a_memory_error():
    import resource

    x, kernel = np.broadcast_to(np.float32(1), (6000, 6000)), np.random.default_rng(0).random((700, 700))
    cf.correlate(x[:50, :50], kernel[:3, :3], method="fft")
    out, (_, most) = np.empty(x.shape, "f4"), resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (memory("VmSize") + 30 * MEGABYTE, most))
    for call in (
        lambda: cf.gaussian_filter(x, 1),  # the result
        lambda: cf.avg_pool(x, 6000, nan="omit"),  # scratch
        lambda: cf.correlate(x, kernel, out=out, method="fft"),  # spectra
    ):
        with pytest.raises(MemoryError):
            call()
    assert cf.max_pool(x, 3).min() == 1  # with no room for a thread's stack, perhaps


@isolated
def test_absurd_sizes_end_at_once():
    x, kernel = np.arange(100.0).reshape(10, 10), np.ones((3, 3))
    for call in (
        lambda: cf.correlate(x, kernel, padding=10**7),
        lambda: cf.correlate(x, kernel, padding=10**30),
        lambda: cf.correlate(x, kernel, padding="full", dilation=10**9),
        lambda: cf.correlate(x, kernel, dilation=10**18),
        lambda: cf.gaussian_filter(x, 1e12),
        lambda: cf.gaussian_filter(x, 1, truncate=1e200),
        lambda: cf.max_pool(x, 10**12),
        lambda: cf.max_filter(x, 10**12, padding="full"),
        lambda: cf.mean_filter(x, 10**9, border="reflect"),
        lambda: cf.max_filter(x, cf.kernels.disk(2), padding=10**12, border="edge"),
    ):
        with pytest.raises((ValueError, MemoryError)):
            call()
    np.testing.assert_array_equal(cf.correlate(x, kernel, dilation=10**12), x)
    np.testing.assert_array_equal(cf.correlate(x, kernel, dilation=10**12, border="wrap"), 9 * x)
    np.testing.assert_array_equal(cf.correlate(x, kernel, padding=10**12, stride=10**12)[1], [0, 99, 0])
    np.testing.assert_array_equal(cf.correlate(x, kernel, stride=10**30), [[22]])
    np.testing.assert_array_equal(cf.max_filter(x, 10**12, border="reflect"), np.full_like(x, 99))
    np.testing.assert_array_equal(cf.max_filter(x, 3, dilation=10**12), x)
    np.testing.assert_array_equal(cf.max_pool(x, 10**12, ceil=True), [[99]])
    np.testing.assert_allclose(cf.mean_filter(x, 10**12), 49.5)
    np.testing.assert_allclose(cf.gaussian_filter(x, 1e5), 49.5, rtol=1e-6)


SCRATCH_CASES = {
    "dense": lambda x: cf.correlate(x, np.arange(25.0).reshape(5, 5) % 3, border="reflect"),
    "gaussian": lambda x: cf.gaussian_filter(x, 10),
    "converted": lambda x: cf.gaussian_filter(x.view(">u2")[::-1, ::2].T, 1, dtype="u1"),
    "volume": lambda x: cf.gaussian_filter(x.reshape(-1, 400, 400), 8, axes=(0, 1, 2)),
    "fft": lambda x: cf.correlate(x, np.arange(4225.0).reshape(65, 65) ** 3 % 101),
    "omit": lambda x: cf.gaussian_filter(x, 2, nan="omit"),
    "signal": lambda x: cf.correlate(x.reshape(-1), np.arange(5001.0) % 7),
    "pool": lambda x: cf.mean_filter(x, 101),
}


@unsanitized
@pytest.mark.parametrize("name", SCRATCH_CASES)
@isolated
def test_scratch_follows_the_tile_and_not_the_array(name):
    """The second array is 1 GB, ten times the first."""
    for rows in (1600, 16_000):
        x = np.full((rows, 16_000), 1, "f4")
        with cf.set_workers(2):
            assert peak_growth(lambda x=x: SCRATCH_CASES[name](x)) < 32 * MEGABYTE


@pytest.mark.parametrize("name", SCRATCH_CASES)
def test_work_grows_no_faster_than_the_array(name, monkeypatch):
    """By the plans' own count of arithmetic and staging, which would show tiles that are mostly halo."""
    estimates = []
    monkeypatch.setattr(threads, "share", lambda job, *_: estimates[-1].append(job.nanoseconds) or 0)
    for rows in (1600, 16_000):
        estimates.append([])
        SCRATCH_CASES[name](np.empty((rows, 16_000), "f4"))
    assert 5 < sum(estimates[1]) / sum(estimates[0]) < 12


@unsanitized
@isolated
def test_a_memmap_streams(tmp_path):
    shape = (12_000, 10_000)
    x, out = (np.memmap(os.path.join(tmp_path, name), "f4", "w+", shape=shape) for name in ("x", "out"))
    x[6000, 5000] = x[-1, -1] = 1
    peak, done, before = [0], threading.Event(), memory("RssAnon")

    def watch():
        while not done.wait(0.002):
            peak[0] = max(peak[0], memory("RssAnon"))

    watcher = threading.Thread(target=watch)
    watcher.start()
    cf.gaussian_filter(x, 3, out=out)
    done.set()
    watcher.join()
    assert peak[0] - before < 64 * MEGABYTE
    np.testing.assert_allclose([out[5900:6100].sum(), out[-100:].sum(), out[:5900].max()], [1, 1, 0], rtol=1e-5)
    for array in (x, out):
        os.remove(array.filename)


@unsanitized
@pytest.mark.parametrize("shape", [(2**31 + 1000,), (2**16 + 1, 2**15 + 1)])
@isolated
def test_more_than_2_to_the_31_elements(shape):
    x = np.zeros(shape, "u1")
    x.flat[-2] = 8
    for result, expected in (
        (cf.max_filter(x, 3, axes=-1), [0, 8, 8, 8]),
        (cf.correlate(x, [1, 2, 3], axes=-1, dtype="u1"), [0, 24, 16, 8]),
    ):
        assert result.reshape(-1)[-4:].tolist() == expected
        assert np.count_nonzero(result) == 3
