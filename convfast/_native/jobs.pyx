# Work as numbered tiles that threads claim without the GIL.
#
# The tiles are cut into one stripe per thread, so that each thread walks its own part of memory; one that
# runs out takes from the others. The caller works too, and waits only for tiles that are already claimed,
# so a helper that never gets a core costs nothing. Which thread runs a tile cannot change its result.

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.pythread cimport PyThread_allocate_lock, PyThread_free_lock, PyThread_release_lock, PyThread_type_lock
from libc.stdlib cimport calloc, free

from convfast._native cimport simd

cdef extern from "pythread.h" nogil:
    int PyThread_acquire_lock_timed(PyThread_type_lock, long long microseconds, int interruptible)

cdef extern from * nogil:
    """
    #ifdef __linux__
    #include <sched.h>
    #include <sys/mman.h>
    static void prefer_huge_pages(char* start, size_t size) {
        const size_t skipped = -(size_t)start % (2 << 20);
        madvise(start + skipped, size - skipped, MADV_HUGEPAGE);
    }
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
    static void prefer_huge_pages(char*, size_t) {}
    #endif
    """
    int sched_getcpu()
    void leave_core(int)
    void prefer_huge_pages(char*, size_t)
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
cdef Py_ssize_t HUGE_SCRATCH_BYTES = 8 << 20  # faulting this in by small pages takes longer than an FFT on it

# A helper that wakes on the caller's own core shows that the others are taken. It would only get in the way
# of a brief job, so those then go alone for a moment.
cdef double BRIEF_NANOSECONDS = 300e3
cdef double CROWDED_SECONDS = 1e-3

cdef enum:  # a helper's state
    IDLE, OFFERED, WORKING

cdef atomic[double] crowded_until
cdef list spare_scratch = [], spare_helpers = []


cdef double now() noexcept nogil:
    return (<Moment>steady_now()).time_since_epoch().count()


def cpu_level():
    """0, 1 or 2: how many of the x86 targets past the baseline this CPU runs."""
    return simd.cpu_level()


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
    if size >= HUGE_SCRATCH_BYTES:
        prefer_huge_pages(scratch.start, size)
    return scratch


cdef void return_scratch(Scratch scratch):
    if scratch.size <= KEPT_SCRATCH_BYTES:
        spare_scratch.append(scratch)


cdef class Job:
    """Tiles that may run in any order on any thread. A job runs once."""

    cdef int run_tile(self, Py_ssize_t tile, char* scratch) noexcept nogil:
        """Do one tile, in well under 0.1 s. What it returns is ORed into the result of `run`."""
        return 0

    cdef bint work(self, Py_ssize_t stripe, char* scratch, double seconds) noexcept nogil:
        """Claim and run tiles. Returns whether it ran out of `seconds` first."""
        cdef Py_ssize_t visited = 0, first, end, tile
        cdef double deadline = now() + seconds if self.nanoseconds > BATCH_NANOSECONDS and self.tiles > 1 else 0
        cdef int flags
        while visited < self.stripes and not self.closed.load():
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

    cpdef int run(self, int helpers=0) except -1:
        """Run the job on this thread, and on up to so many helpers as are spare."""
        cdef Scratch scratch = borrow_scratch(self.scratch_bytes)
        cdef Helper team = None
        cdef bint unfinished = True
        if helpers:
            read_float_mode(&self.float_mode)
            helpers *= self.nanoseconds > BRIEF_NANOSECONDS or now() > crowded_until.load()
        self.batch = <Py_ssize_t>min(BATCH_NANOSECONDS * self.tiles / (self.nanoseconds + 1), 1e6) + 1
        self.stripes = min(helpers + 1, MAX_STRIPES)
        try:
            while unfinished:
                team = enlisted(team, helpers, self)
                with nogil:
                    unfinished = self.work(0, scratch.start, SIGNAL_SECONDS)
                    if helpers and not unfinished:
                        unfinished = is_working(<void*>team, SIGNAL_SECONDS)
                if unfinished:
                    PyErr_CheckSignals()
        finally:
            if unfinished:
                self.closed.store(1)
                with nogil:
                    is_working(<void*>team, 1e9)
            disband(team)
            return_scratch(scratch)
        return self.flags.load()


cdef PyThread_type_lock held_lock() except NULL:
    cdef PyThread_type_lock lock = PyThread_allocate_lock()
    if lock == NULL:
        raise MemoryError("cannot allocate a lock")
    PyThread_acquire_lock_timed(lock, 0, 0)
    return lock


# Lets one thread sleep until another rings. A ring may come early, and then ends the next sleep.
cdef cppclass Bell:
    PyThread_type_lock lock
    atomic[int] is_awaited


cdef inline void ring(Bell* bell) noexcept nogil:
    if bell.is_awaited.load() and bell.is_awaited.exchange(0):
        PyThread_release_lock(bell.lock)


cdef inline void await_ring(Bell* bell, bint is_needed, long long microseconds) noexcept nogil:
    """After `is_awaited` was set, and then whether a ring `is_needed` was found. -1 is no limit."""
    if is_needed and PyThread_acquire_lock_timed(bell.lock, microseconds, 0):
        return
    if not bell.is_awaited.exchange(0):  # it is being rung
        PyThread_acquire_lock_timed(bell.lock, -1, 0)


@cython.final
cdef class Helper:
    """What a thread needs to serve jobs. A caller takes it from the spare ones, and owns it until the job ends."""

    cdef atomic[int] state, is_dismissed, callers_core
    cdef void* job
    cdef char* memory
    cdef int number  # in its team, from 1
    cdef Bell offer, finish
    cdef Scratch scratch
    cdef Helper teammate

    def __cinit__(self):
        self.offer.lock, self.finish.lock = held_lock(), held_lock()

    def __dealloc__(self):
        if self.finish.lock != NULL:
            PyThread_free_lock(self.offer.lock)
            PyThread_free_lock(self.finish.lock)

    def report(self):
        """Become spare, once its thread has started."""
        spare_helpers.append(self)

    def dismiss(self):
        """Have its thread end soon. The caller of its job finishes alone."""
        self.is_dismissed.store(1)
        ring(&self.offer)

    def serve(self):
        """The whole life of its thread, which never needs the GIL."""
        cdef int offered
        with nogil:
            while self.wait_for_offer():
                offered = OFFERED
                if self.state.compare_exchange_strong(offered, WORKING):
                    set_float_mode(&(<Job>self.job).float_mode)
                    while (<Job>self.job).work(self.number % (<Job>self.job).stripes, self.memory, SIGNAL_SECONDS):
                        if self.is_dismissed.load():
                            break
                    self.state.store(IDLE)
                    ring(&self.finish)

    cdef bint wait_for_offer(self) noexcept nogil:
        """False once it is dismissed. It stays awake for a moment, since calls tend to come in runs."""
        cdef double sleep_at = now() + SPIN_SECONDS
        while self.state.load() != OFFERED and not self.is_dismissed.load():
            if now() > sleep_at:
                self.offer.is_awaited.store(1)
                await_ring(&self.offer, self.state.load() != OFFERED and not self.is_dismissed.load(), -1)
                self.make_way()
                sleep_at = now() + SPIN_SECONDS
        self.make_way()
        return not self.is_dismissed.load()

    cdef void make_way(self) noexcept nogil:
        cdef int core = sched_getcpu()
        if 0 <= core == self.callers_core.load():
            crowded_until.store(now() + CROWDED_SECONDS)
            leave_core(core)  # or it would keep waking here, even once the others are free


cdef Helper enlisted(Helper team, int wanted, Job job):
    """The team with as many more helpers as are wanted and spare. Each is offered the job."""
    cdef Helper helper
    cdef int count = 0 if team is None else team.number
    while count < wanted and spare_helpers:
        try:
            scratch = borrow_scratch(job.scratch_bytes)
            helper = spare_helpers.pop()
        except (MemoryError, IndexError):
            break  # the caller has its own scratch, and can finish alone
        if helper.is_dismissed.load():
            return_scratch(scratch)
            continue
        count += 1
        helper.job, helper.memory, helper.number = <void*>job, scratch.start, count
        helper.scratch, helper.teammate, team = scratch, team, helper
        helper.callers_core.store(sched_getcpu())
        helper.state.store(OFFERED)
        ring(&helper.offer)
    return team


cdef bint is_working(void* team, double seconds) noexcept nogil:
    """Withdraw the offers that were not taken. Returns whether a helper is still at work after `seconds`."""
    cdef double start = now()
    cdef int offered
    while team != <void*>None:
        offered = OFFERED
        (<Helper>team).state.compare_exchange_strong(offered, IDLE)
        while (<Helper>team).state.load() != IDLE:
            if now() > start + seconds:
                return True
            if now() > start + SPIN_SECONDS:
                (<Helper>team).finish.is_awaited.store(1)
                await_ring(&(<Helper>team).finish, (<Helper>team).state.load() != IDLE, 1000)
        team = <void*>(<Helper>team).teammate
    return False


cdef void disband(Helper team):
    """In the reverse order of their enlisting, so that each gets the same stripe and scratch next time."""
    cdef Helper helper
    while team is not None:
        helper, team = team, team.teammate
        return_scratch(helper.scratch)
        helper.scratch = helper.teammate = None
        spare_helpers.append(helper)
