"""`out` may show the same bytes as `x` at another address."""

import mmap
import sys
import tempfile

import numpy as np
import pytest

import convfast as cf
from convfast._engine.core import overlap

SHAPE = (300, 512)
BYTES = 300 * 512 * 8


def by_memmap(file):
    return np.memmap(file, "f8", "r+", shape=SHAPE)


def by_mmap(file, offset=0):
    return np.frombuffer(mmap.mmap(file.fileno(), BYTES, offset=offset)).reshape(SHAPE)


def by_strides(file):
    return np.lib.stride_tricks.as_strided(np.ndarray(SHAPE, buffer=memoryview(mmap.mmap(file.fileno(), BYTES))))


@pytest.fixture(params=["listed", "unlisted"])
def is_listed(request, monkeypatch, tmp_path):
    """Runs a test again as on a system that does not list a process's mappings."""
    if request.param == "unlisted":
        monkeypatch.setattr(overlap, "_MAPS", tmp_path / "missing")
    return request.param == "listed" and sys.platform == "linux"


@pytest.fixture
def file(tmp_path):
    with tempfile.TemporaryFile(dir=tmp_path) as file:
        file.truncate(4 * BYTES)
        yield file


@pytest.mark.usefixtures("is_listed")
@pytest.mark.parametrize("source", [by_memmap, by_mmap, by_strides])
@pytest.mark.parametrize("result", [by_memmap, by_mmap, lambda file: by_mmap(file, mmap.ALLOCATIONGRANULARITY)])
def test_a_file_with_no_name(source, result, file, rng):
    x, out = source(file), result(file)
    for run in (lambda x, **out: cf.gaussian_filter(x, 3, **out), lambda x, **out: cf.max_filter(x, 9, **out)):
        x[:] = rng.random(SHAPE)
        expected = run(np.array(x))
        np.testing.assert_allclose(run(x, out=out), expected, rtol=1e-13)


def test_other_bytes_are_not_copied(is_listed, file, tmp_path):
    one, other = (np.memmap(tmp_path / name, "f8", "w+", shape=SHAPE) for name in "ab")
    again = np.memmap(tmp_path / "a", "f8", "r+", offset=100 * 512 * 8, shape=(200, 512))
    assert not overlap.share_file_bytes(one, other)
    assert not overlap.share_file_bytes(one[:100], again)
    assert overlap.share_file_bytes(one[:101], again)
    assert not overlap.share_file_bytes(one[:100], one[100:])
    assert not overlap.share_file_bytes(by_mmap(file), np.zeros(SHAPE)[1:])
    far = by_mmap(file, 16 * 65536 * 2)
    assert overlap.share_file_bytes(by_mmap(file), far) != is_listed
