"""How many threads a call may use, and the pool of helpers that join its job.

It is compiled, since a job of a few microseconds is already worth sharing.
"""

cimport cython
from libc.stdlib cimport getenv

from convfast._native.jobs cimport Job, now

import contextlib
import functools
import operator
import os
import threading

from convfast._engine.runtime.cores import usable_cores
from convfast._native.jobs import Helper

cdef int MAX_THREADS = 256
cdef double RECOUNT_SECONDS = 1e-3  # counting the cores takes a microsecond


class Scope(threading.local):
    workers = None


cdef object scope = Scope(), hiring = threading.RLock()
cdef dict helpers = {}  # their threads
cdef int cores = 0
cdef double counted_at = 0


def checked(workers):
    """The argument as an int, which must be a number of threads or -1."""
    try:
        count = operator.index(workers)
    except TypeError:
        raise TypeError(f"workers={workers!r} must be a positive integer, or -1 for all cores") from None
    if count < 1 and count != -1:
        raise ValueError(f"workers={workers!r} must be a positive integer, or -1 for all cores")
    return count


cdef inline bytes setting(const char* name):
    cdef const char* value = getenv(name)
    return b"" if value == NULL else value


@functools.lru_cache(8)
def from_environment(own, openmp):
    text = os.fsdecode(own).strip()
    if text:
        if not (text == "-1" or (text.isdecimal() and int(text))):
            raise ValueError(f"CONVFAST_NUM_THREADS={text!r} must be a positive integer, or -1 for all cores")
        return int(text)
    # OpenMP's variable may list one count per nesting level, and is not ours to reject.
    text = os.fsdecode(openmp).partition(",")[0].strip()
    return (text.isdecimal() and int(text)) or -1


def allowance(workers, bint recounts=True):
    """The number of threads that `workers` stands for, here and now."""
    global cores, counted_at
    count = scope.workers if workers is None else checked(workers)
    if count is None:
        count = from_environment(setting("CONVFAST_NUM_THREADS"), setting("OMP_NUM_THREADS"))
    if count == -1 and (recounts or now() > counted_at + RECOUNT_SECONDS):
        cores, counted_at = usable_cores(), now()
    return cores if count == -1 else count


@cython.binding(True)
def set_workers(workers):
    """A context manager that sets the default `workers` for calls on this thread; -1 is every core."""
    return scoped(checked(workers))


@contextlib.contextmanager
def scoped(workers):
    outer, scope.workers = scope.workers, workers
    try:
        yield
    finally:
        scope.workers = outer


def share(Job job, shares, workers):
    """Run a job that is worth `shares` threads to its end. Returns its tiles' flags."""
    cdef int wanted = min(allowance(workers, False), shares, MAX_THREADS) - 1
    if wanted > len(helpers):
        hire(wanted)
    return job.run(wanted)


cdef hire(int count):
    # Starting a thread fails at interpreter shutdown or at a system limit; the caller then does without.
    with hiring, contextlib.suppress(RuntimeError):
        while len(helpers) < count:
            helper = Helper()
            thread = threading.Thread(target=helper.serve, name="convfast", daemon=True)
            thread.start()
            helpers[helper] = thread
            helper.report()


def before_fork():
    """Stop the helpers, so that the child inherits no lock that one of them holds. They restart on demand."""
    hiring.acquire()
    for helper in helpers:
        helper.dismiss()
    while helpers:
        helpers.popitem()[1].join()


def in_parent():
    hiring.release()


def in_child():
    global hiring
    hiring = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=before_fork, after_in_parent=in_parent, after_in_child=in_child)
