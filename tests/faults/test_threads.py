"""Thread settings, forks, exits and interrupts."""

import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import convfast as cf
from convfast._engine.runtime import targets

from .isolation import SANITIZED, isolated, linux_only, python

SETUP = "import numpy as np, convfast as cf\nx, k = np.ones((900, 900)), np.random.default_rng(0).random((41, 41))\n"


def work(seed=0):
    """Direct sums, an FFT and a pool, each large enough for threads."""
    rng = np.random.default_rng(seed)
    x = rng.random((500, 600), "f4")
    return np.stack([cf.gaussian_filter(x, 2), cf.correlate(x, rng.random((45, 45))), cf.max_filter(x, 15)])


def helpers():
    return sum(thread.name == "convfast" for thread in threading.enumerate())


def test_where_the_thread_count_comes_from(monkeypatch):
    monkeypatch.delenv("CONVFAST_NUM_THREADS", raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    assert cf.runtime()["workers"] == cores
    monkeypatch.setenv("OMP_NUM_THREADS", "5,2")
    assert cf.runtime()["workers"] == 5
    monkeypatch.setenv("CONVFAST_NUM_THREADS", "6")
    with cf.set_workers(7), ThreadPoolExecutor(1) as other:
        with cf.set_workers(-1):
            assert cf.runtime()["workers"] == cores
        assert (cf.runtime()["workers"], other.submit(cf.runtime).result()["workers"]) == (7, 6)
    monkeypatch.setenv("CONVFAST_NUM_THREADS", "many")
    with pytest.raises(ValueError, match="CONVFAST_NUM_THREADS='many'"):
        work()


@isolated
def test_small_jobs_and_one_worker_start_no_thread():
    cf.gaussian_filter(np.ones((32, 32)), 1)
    with cf.set_workers(1):
        work()
    assert helpers() == 0
    work()
    assert helpers() == 2


def test_forcing_a_target():
    report = "try:\n import convfast; print(convfast.runtime()['target'])\nexcept ValueError as error: print(error)"
    assert python(report, CONVFAST_TARGET="baseline") == "baseline"
    assert "CONVFAST_TARGET='sse9' is not a target" in python(report, CONVFAST_TARGET="sse9")


def test_a_target_that_the_cpu_lacks(monkeypatch):
    monkeypatch.setattr(targets, "USABLE", ("baseline",))
    monkeypatch.setenv("CONVFAST_TARGET", "avx512")
    with pytest.raises(ValueError, match="cannot run on this CPU"):
        targets._chosen()


@isolated
def test_many_python_threads_at_once():
    expected = [work(seed) for seed in range(4)]
    with ThreadPoolExecutor(12) as pool:
        for index, result in enumerate(pool.map(work, [0, 1, 2, 3] * 12)):
            np.testing.assert_array_equal(result, expected[index % 4])


@linux_only
@pytest.mark.parametrize("busy", [False, True])
@isolated
def test_fork_after_and_during_threaded_use(busy):
    import warnings

    expected, stop, wrong = work(), threading.Event(), []

    def keep_working():
        while not stop.is_set():
            wrong.append(not np.array_equal(work(), expected))

    other = threading.Thread(target=keep_working)
    if busy:
        warnings.filterwarnings("ignore", "This process .* is multi-threaded")  # Python's word on this test's thread
        other.start()
    for _ in range(6):
        if (child := os.fork()) == 0:
            os._exit(0 if np.array_equal(work(), expected) and helpers() == 2 else 1)
        assert os.waitpid(child, 0)[1] == 0
        np.testing.assert_array_equal(work(), expected)
    stop.set()
    if busy:
        other.join()
    assert not any(wrong)


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
@isolated
def test_multiprocessing(method):
    expected = [work(seed) for seed in range(3)]
    with multiprocessing.get_context(method).Pool(2) as pool:
        np.testing.assert_array_equal(pool.map(work, range(3)), expected)


@pytest.mark.parametrize("before", ["", "cf.correlate(x, k)"])
def test_a_call_from_atexit(before):
    late = "lambda: print(np.allclose(cf.correlate(x, k, padding='valid'), k.sum()), cf.max_filter(x, 9).min())"
    assert python(f"{SETUP}{before}\nimport atexit; atexit.register({late})") == "True 1.0"


@pytest.mark.parametrize("method", ["direct", "fft"])
def test_exit_while_a_daemon_thread_computes(method):
    code = f"""{SETUP}import threading
going = threading.Event()
def forever():
    while True:
        cf.correlate(x, k, method={method!r})
        going.set()
threading.Thread(target=forever, daemon=True).start()
print(going.wait())"""
    assert python(code) == "True"


def endless(name):
    """A call that takes many seconds, and little memory: the result is touched only as far as it gets."""
    rng = np.random.default_rng(0)
    image = np.broadcast_to(rng.random((1500, 1500), "f4"), (400, 1500, 1500))
    bell, options = np.hanning(201), {"axes": (1, 2)}
    if name == "repairs":
        image = np.broadcast_to(np.where(rng.random((1500, 1500)) < 1e-3, np.inf, 1).astype("f4"), image.shape)
    return {
        "direct": lambda: cf.correlate(image, rng.random((301, 301)), method="direct", **options),
        "separable": lambda: cf.gaussian_filter(image, 60, **options),
        "low-rank": lambda: cf.correlate(image, np.outer(bell, bell) + np.outer(bell**3, bell**3), **options),
        "box": lambda: cf.correlate(image, np.ones((101, 101)), nan="omit", **options),
        "fft": lambda: cf.correlate(image, rng.random((201, 201)), **options),
        "repairs": lambda: cf.correlate(image, rng.random((301, 301)), **options),
        "lags": lambda: cf.correlate(np.ones(2_000_000), rng.random(2_000_000), padding=10**5, method="direct"),
        "disk": lambda: cf.max_filter(image, cf.kernels.disk(100), **options),
        "median": lambda: cf.median_filter(image, 501, **options),
        "layer": lambda: cf.nn.conv2d(np.ones((16, 256, 100, 100), "f4"), np.ones((256, 256, 11, 11), "f4")),
    }[name]


@linux_only
@pytest.mark.parametrize(
    "name", ["direct", "separable", "low-rank", "box", "fft", "repairs", "lags", "disk", "median", "layer"]
)
@isolated
def test_ctrl_c(name):
    """The delay is in processor time, of the caller and its two helpers, so that a busy machine cannot add to it."""
    expected, call, sent = work(), endless(name), []

    def interrupt():
        while time.process_time() < start + 0.5:
            time.sleep(0.005)
        sent.append(time.process_time())
        os.kill(os.getpid(), signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    start = time.process_time()
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        call()
    assert time.process_time() - sent[0] < 0.2 * min(os.cpu_count(), 3) * (30 if SANITIZED else 1)
    np.testing.assert_array_equal(work(), expected)
