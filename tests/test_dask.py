"""Dask arrays give, lazily, what their NumPy arrays give."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given

import convfast as cf
from convfast._engine.runtime import threads

from .support import BORDERS, generators, pick, random_geometry

da = pytest.importorskip("dask.array")


def random_chunks(rng, shape):
    return tuple(int(rng.integers(max(size // 8, 1), size + 1)) for size in shape)


@given(generators)
def test_filters_with_every_option(rng):
    shape, sides, options = random_geometry(rng, work=10**5)
    x, kernel = rng.normal(size=shape), rng.random(sides)
    x[rng.random(shape) < 0.02] = np.nan
    options.update(nan=pick(rng, ["propagate", "omit"]), fill=pick(rng, [None, 3]))
    lazy = cf.convolve(da.from_array(x, random_chunks(rng, shape)), kernel, **options)
    expected = cf.convolve(x, kernel, **options)
    assert (type(lazy), lazy.shape, lazy.dtype) == (da.Array, expected.shape, expected.dtype)
    np.testing.assert_allclose(lazy.compute(scheduler="threads"), expected, atol=1e-10)


@given(generators)
def test_pools_with_every_option(rng):
    shape, window, options = random_geometry(rng, [*BORDERS, "ignore", "ignore", "wrap"], work=10**5)
    x = rng.integers(0, 100, shape)
    if rng.random() < 0.3:
        window = rng.random(window) < 0.6
        window.flat[-1] = True
    x = np.ma.array(x, mask=rng.random(shape) < 0.1) if rng.random() < 0.2 else x
    pool, chunked = pick(rng, [cf.max_pool, cf.min_pool, cf.avg_pool]), da.from_array(x, random_chunks(rng, shape))
    options.update(ceil=pick(rng, [False, True]), nan=pick(rng, ["propagate", "omit"]), fill=1)
    try:
        expected = pool(x, window, **options)
    except ValueError:
        with pytest.raises(ValueError, match="holds no cell"):
            pool(chunked, window, **options)
    else:
        result = pool(chunked, window, **options).compute(scheduler="sync")
        np.testing.assert_allclose(np.ma.filled(result, -1), np.ma.filled(expected, -1), atol=1e-10)


@pytest.mark.parametrize("border", BORDERS)
def test_chunks_smaller_than_the_halo(border, rng):
    x = rng.random((60, 50))
    lazy = cf.gaussian_filter(da.from_array(x, 3), 2.5, border=border)
    assert lazy.numblocks > (1, 1)
    np.testing.assert_allclose(lazy.compute(), cf.gaussian_filter(x, 2.5, border=border), atol=1e-13)


def test_a_bank_of_different_sizes(rng):
    x, kernels = rng.random((41, 37, 3)), [rng.random((3, 3)), rng.random((8, 5))]
    options = {"axes": (0, 1), "stride": 2, "border": "wrap"}
    lazy = cf.filter_bank(da.from_array(x, (15, 11, 1)), kernels, **options)
    np.testing.assert_allclose(lazy.compute(), cf.filter_bank(x, kernels, **options), atol=1e-12)


def test_a_chunk_reads_only_its_neighbours():
    read = []

    def source(block_id=None):
        read.append(block_id)
        return np.ones((20, 20))

    lazy = cf.mean_filter(da.map_blocks(source, chunks=((20,) * 6,) * 2, meta=np.empty((0, 0))), 5)
    assert read == []
    lazy.blocks[2, 3].compute()
    assert sorted(read) == [(row, column) for row in (1, 2, 3) for column in (2, 3, 4)]


def test_tasks_start_no_threads_of_their_own(monkeypatch):
    asked = set()
    monkeypatch.setattr(threads, "allowance", lambda workers, *_: asked.add(workers) or 1)
    cf.gaussian_filter(da.ones((1200, 1200), chunks=600), 3).compute(scheduler="threads")
    assert asked == {1}


def test_the_kernel_is_read_when_the_call_is_made():
    kernel, x = np.ones(3), da.ones(9, chunks=4)
    first = cf.correlate(x, kernel, border="edge")
    kernel *= 2
    np.testing.assert_array_equal((first + cf.correlate(x, kernel, border="edge")).compute(), np.full(9, 9))


def test_errors_come_before_any_task():
    x = da.ones((8, 8), chunks=4)
    with pytest.raises(ValueError, match="out cannot be used with a Dask array"):
        cf.max_pool(x, 2, out=np.empty((4, 4)))
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        cf.max_pool(x[x > 0], 2)
    with pytest.raises(ValueError, match="border='bounce'"):
        cf.correlate(x, np.ones((3, 3)), border="bounce")


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_cluster_of_two_processes(rng):
    distributed = pytest.importorskip("distributed")
    x = rng.random((50, 60, 70), "f4")
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(processes=True, **settings) as cluster, distributed.Client(cluster):
        blurred = cf.gaussian_filter(da.from_array(x, 25), (1, 2, 1.5), border="wrap")
        result = cf.max_pool(blurred, (2, 3, 2), ceil=True).compute()
    expected = cf.max_pool(cf.gaussian_filter(x, (1, 2, 1.5), border="wrap"), (2, 3, 2), ceil=True)
    np.testing.assert_allclose(result, expected, atol=1e-5)


def test_the_zarr_example(tmp_path, rng):
    zarr = pytest.importorskip("zarr")
    x = rng.integers(0, 4096, (50, 41, 64), "u2")
    da.from_array(x, 16).to_zarr(tmp_path / "in.zarr")
    example = runpy.run_path(Path(__file__).parents[1] / "examples" / "zarr_volume.py")
    example["main"]([tmp_path / "in.zarr", tmp_path / "out.zarr"])
    expected = cf.gaussian_filter(x, (2, 2, 2), stride=2)
    np.testing.assert_allclose(zarr.open(tmp_path / "out.zarr")[:], expected, atol=0.51)
