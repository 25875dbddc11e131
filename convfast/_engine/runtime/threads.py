"""How many threads a call may use, and the pool of helpers that join its job."""

from __future__ import annotations

import contextlib
import operator
import os
import queue
import threading
from collections.abc import Iterator

from convfast._engine.runtime.cores import usable_cores
from convfast._native import jobs

_MAX_THREADS = 256

_scope = threading.local()
_queue: queue.SimpleQueue[jobs.Job | None] = queue.SimpleQueue()
_helpers: list[threading.Thread] = []
_hiring = threading.RLock()


def checked(workers: int) -> int:
    """The argument as an int, which must be a number of threads or -1."""
    try:
        count = operator.index(workers)
    except TypeError:
        raise TypeError(f"workers={workers!r} must be a positive integer, or -1 for all cores") from None
    if count < 1 and count != -1:
        raise ValueError(f"workers={workers!r} must be a positive integer, or -1 for all cores")
    return count


def _from_environment() -> int:
    text = os.environ.get("CONVFAST_NUM_THREADS", "").strip()
    if text:
        if not (text == "-1" or (text.isdecimal() and int(text))):
            raise ValueError(f"CONVFAST_NUM_THREADS={text!r} must be a positive integer, or -1 for all cores")
        return int(text)
    # OpenMP's variable may list one count per nesting level, and is not ours to reject.
    text = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return (text.isdecimal() and int(text)) or -1


def allowance(workers: int | None) -> int:
    """The number of threads that `workers` stands for, here and now."""
    count = getattr(_scope, "workers", None) or _from_environment() if workers is None else checked(workers)
    return usable_cores() if count == -1 else count


def set_workers(workers: int) -> contextlib.AbstractContextManager[None]:
    """A context manager that sets the default `workers` for calls on this thread; -1 is every core.

    >>> with set_workers(1):
    ...     allowance(None)
    1
    """
    return _scoped(checked(workers))


@contextlib.contextmanager
def _scoped(workers: int) -> Iterator[None]:
    outer = getattr(_scope, "workers", None)
    _scope.workers = workers
    try:
        yield
    finally:
        _scope.workers = outer


def share(job: jobs.Job, shares: int, workers: int | None) -> int:
    """Run a job that is worth `shares` threads to its end. Returns its tiles' flags."""
    wanted = min(allowance(workers), shares, _MAX_THREADS) - 1
    if wanted > len(_helpers):
        _hire(wanted)
    return job.run(min(wanted, len(_helpers)), _queue.put)


def _serve(waiting: queue.SimpleQueue[jobs.Job | None]) -> None:
    while (job := waiting.get()) is not None:
        job.help()
    waiting.put(None)  # for the next helper


def _hire(count: int) -> None:
    # Starting a thread fails at interpreter shutdown or at a system limit; the caller then does without.
    with _hiring, contextlib.suppress(RuntimeError):
        while len(_helpers) < count:
            helper = threading.Thread(target=_serve, args=(_queue,), name="convfast", daemon=True)
            helper.start()
            _helpers.append(helper)


def _before_fork() -> None:
    """Stop the helpers, so that the child inherits no lock that one of them holds. They restart on demand."""
    global _queue
    _hiring.acquire()
    leaving, waiting = _helpers.copy(), _queue
    _helpers.clear()
    _queue = queue.SimpleQueue()
    jobs.dismiss_helpers(True)
    try:
        waiting.put(None)
        for helper in leaving:
            helper.join()
    finally:
        jobs.dismiss_helpers(False)


def _in_child() -> None:
    global _hiring, _queue
    _hiring, _queue = threading.RLock(), queue.SimpleQueue()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=lambda: _hiring.release(), after_in_child=_in_child)
