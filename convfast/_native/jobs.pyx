# Work as numbered tiles that threads claim without the GIL.
#
# The tiles are cut into one stripe per thread, so that each thread walks its own part of memory; one that
# runs out takes from the others. The caller works too, and waits only for tiles that are already claimed,
# so a helper that never gets a core costs nothing. Which thread runs a tile cannot change its result.

from cpython.exc cimport PyErr_CheckSignals
from cpython.pythread cimport PyThread_allocate_lock, PyThread_free_lock, PyThread_release_lock
from libc.stdlib cimport calloc, free

from convfast._native cimport simd

cdef extern from "pythread.h" nogil:
    int PyThread_acquire_lock_timed(PyThread_type_lock, long long microseconds, int interruptible)

cdef extern from * nogil:
    """
    #ifdef __linux__
    #include <sched.h>
    static void leave_core(int core) {
        cpu_set_t allowed, others;
        if (core >= CPU_SETSIZE || sched_getaffinity(0, sizeof allowed, &allowed)) return;
        others = allowed;
        CPU_CLR(core, &others);
        if (sched_setaffinity(0, sizeof others, &others) == 0) sched_setaffinity(0, sizeof allowed, &allowed);
    }
    #else
    static int sched_getcpu() { return -1; }
    static void leave_core(int) {}
    #endif
    """
    int sched_getcpu()
    void leave_core(int)
    bint CHECKED_BUILD

cdef extern from "<chrono>" nogil:
    cdef cppclass Seconds "std::chrono::duration<double>":
        double count()
    cdef cppclass Moment "std::chrono::time_point<std::chrono::steady_clock, std::chrono::duration<double>>":
        Seconds time_since_epoch()
    Moment steady_now "std::chrono::steady_clock::now"()

cdef double BATCH_NANOSECONDS = 4000  # of work per claim, which makes the atomic add negligible
cdef double SIGNAL_SECONDS = 0.05  # retaking the GIL beside a busy thread costs 5 ms, so do it seldom
cdef double SPIN_SECONDS = 60e-6  # about what sleeping and waking would cost
cdef Py_ssize_t KEPT_SCRATCH_BYTES = -1 if CHECKED_BUILD else 64 << 20  # reuse would hide an overrun from the sanitizer

# A helper that wakes on the caller's own core shows that the others are taken. It would only get in the way
# of a brief job, so those then go alone for a moment.
cdef double BRIEF_NANOSECONDS = 300e3
cdef double CROWDED_SECONDS = 1e-3

cdef atomic[int] posted, dismissed
cdef atomic[double] crowded_until
cdef list spare_scratch = []


cdef inline double now() noexcept nogil:
    return (<Moment>steady_now()).time_since_epoch().count()


def cpu_level():
    """0, 1 or 2: how many of the x86 targets past the baseline this CPU runs."""
    return simd.cpu_level()


def dismiss_helpers(bint leave):
    """While set, helpers leave their jobs between tiles, and the callers finish alone."""
    dismissed.store(leave)


cdef class Scratch:
    """Memory for one thread."""

    def __dealloc__(self):
        free(self.memory)


cdef Scratch borrow_scratch(Py_ssize_t size):
    """Scratch is reused between calls, since fresh pages cost more than a small job."""
    cdef Scratch scratch
    try:
        scratch = spare_scratch.pop()
        if scratch.size >= size:
            scratch.start[0] = 0
            return scratch
    except IndexError:
        pass
    scratch = Scratch()
    scratch.memory = calloc(size + 64, 1)
    if scratch.memory == NULL:
        raise MemoryError(f"cannot allocate {size} bytes of scratch memory")
    scratch.start = <char*>((<size_t>scratch.memory + 63) & ~<size_t>63)
    scratch.size = size
    return scratch


cdef void return_scratch(Scratch scratch):
    if scratch.size <= KEPT_SCRATCH_BYTES:
        spare_scratch.append(scratch)


cdef class Job:
    """Tiles that may run in any order on any thread. A job runs once."""

    def __dealloc__(self):
        if self.idle != NULL:
            PyThread_free_lock(self.idle)

    cdef int run_tile(self, Py_ssize_t tile, char* scratch) noexcept nogil:
        """Do one tile, in well under 0.1 s. What it returns is ORed into the result of `run`."""
        return 0

    cdef void release(self) noexcept:
        """Drop the arrays: the helpers' queue may hold the job long after it is done."""

    cdef bint work(self, Py_ssize_t stripe, char* scratch, double seconds) noexcept nogil:
        """Claim and run tiles. The caller gives `seconds`, and learns whether it ran out of them first."""
        cdef Py_ssize_t visited = 0, first, end, tile
        cdef double deadline = now() + seconds if seconds and self.tiles > 1 else 0
        cdef int flags
        while visited < self.stripes and not self.closed.load() and (seconds or not dismissed.load()):
            first = self.tiles * stripe // self.stripes + self.claimed[stripe].fetch_add(self.batch)
            end = min(first + self.batch, self.tiles * (stripe + 1) // self.stripes)
            if first >= end:
                stripe, visited = (stripe + 1) % self.stripes, visited + 1
                continue
            flags = 0
            for tile in range(first, end):
                flags |= self.run_tile(tile, scratch)
            if flags:
                self.flags.fetch_or(flags)
            if deadline and now() > deadline:
                return True
        return False

    cdef bint wait(self, double seconds) noexcept nogil:
        """Let no more tiles be claimed. Returns whether claimed ones are still running after `seconds`."""
        cdef double start = now()
        self.closed.store(1)
        while self.working.load():
            if now() > start + seconds:
                return True
            if now() > start + SPIN_SECONDS:
                PyThread_acquire_lock_timed(self.idle, 1000, 0)
        return False

    cpdef int run(self, int helpers=0, post=None) except -1:
        """Run the job on this thread, after offering it `helpers` times through `post`."""
        cdef Scratch scratch = borrow_scratch(self.scratch_bytes)
        cdef bint unfinished = True
        if helpers:
            self.core = sched_getcpu()
            helpers *= self.nanoseconds > BRIEF_NANOSECONDS or now() > crowded_until.load()
        self.batch = <Py_ssize_t>min(BATCH_NANOSECONDS * self.tiles / (self.nanoseconds + 1), 1e6) + 1
        self.stripes = min(helpers + 1, MAX_STRIPES)
        if helpers:
            self.idle = PyThread_allocate_lock()
            if self.idle == NULL:
                raise MemoryError("cannot allocate a lock")
            PyThread_acquire_lock_timed(self.idle, 0, 0)
        try:
            for _ in range(helpers):
                post(self)
            while unfinished:
                with nogil:
                    if helpers:
                        posted.fetch_add(1)
                    unfinished = self.work(0, scratch.start, SIGNAL_SECONDS)
                    if helpers and not unfinished:
                        unfinished = self.wait(SIGNAL_SECONDS)
                if unfinished:
                    PyErr_CheckSignals()
        finally:
            if helpers and unfinished:
                self.cancelled = True
                with nogil:
                    self.wait(1e9)
            self.release()
            return_scratch(scratch)
        return self.flags.load()

    def help(self):
        """Help with the job, if it is still running."""
        cdef Scratch scratch
        cdef double sleep_at
        cdef int seen
        if 0 <= self.core == sched_getcpu():
            crowded_until.store(now() + CROWDED_SECONDS)
            with nogil:
                leave_core(self.core)  # or it would keep waking here, even once the others are free
        if self.closed.load():
            return
        try:
            scratch = borrow_scratch(self.scratch_bytes)
        except MemoryError:
            return  # the caller has its own, and finishes alone
        with nogil:
            seen = posted.load()
            self.working.fetch_add(1)
            self.work((self.joined.fetch_add(1) + 1) % self.stripes, scratch.start, 0)
            if self.working.fetch_sub(1) == 1 and self.closed.load() and not self.woken.exchange(1):
                PyThread_release_lock(self.idle)
            # Stay awake for a moment: calls tend to come in runs, and this leaves the GIL to the caller.
            sleep_at = now() + SPIN_SECONDS
            while posted.load() == seen and now() < sleep_at:
                pass
        return_scratch(scratch)
