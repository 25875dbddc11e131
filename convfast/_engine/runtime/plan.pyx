"""The lifetimes of a call.

A plan is a request checked against the types of its arrays. Binding it to their sizes and strides, and to a stencil
(a kernel, a window or a sigma), gives a schedule: a list of stages. Running it on data makes a job of each stage.
"""

cimport cython
from cpython.ref cimport Py_INCREF, PyObject, PyTypeObject

from convfast._engine.core.geometry cimport MAX_AXES
from convfast._engine.core.layout cimport (MASK, NO_MASK, RESULT, RESULT_MASK, SOURCE, TEMPORARY, may_overlap,
                                           operand_of, pack_strides)
from convfast._engine.runtime.cache cimport is_met_again, keep, key_of, recall
from convfast._native.jobs cimport now

import numpy as np

from convfast._engine.core import contract, costs
from convfast._engine.core.outline import Outline
from convfast._engine.core.validate import warn
from convfast._engine.runtime import targets, threads

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    object PyArray_NewFromDescr(PyTypeObject*, cnp.dtype, int ndim, const Size* shape, const Size* strides, void* data,
                                int flags, PyObject* owner)

cdef object ndarray = np.ndarray
cdef cnp.dtype BOOL = np.dtype(bool)
cdef double SHARE_NANOSECONDS = costs.SHARE_NANOSECONDS, MAX_RESULT_BYTES = contract.MAX_RESULT_BYTES
cdef double WAKE_NANOSECONDS = costs.WAKE_NANOSECONDS, RUN_GAP = costs.RUN_GAP
cdef double run_nanoseconds = 0, run_ended = 0  # of the latest jobs that followed each other closely
cdef Size COSTLY_SCHEDULE_BYTES = costs.COSTLY_SCHEDULE_BYTES


def set_miniature(bint on):
    """For tests: bring tiles, reading in place and threads down to sizes that the reference can check."""
    global miniature
    miniature = on


cpdef int run_job(Job job, workers) except -1:
    """Run a job to its end, with as many helpers as it is worth. Returns its tiles' flags."""
    global run_nanoseconds, run_ended
    cdef double shares = min(job.nanoseconds / (1 if miniature else SHARE_NANOSECONDS), job.tiles)
    if shares < 2:
        return job.run()
    # A brief job does not repay waking a helper, but a run of them does.
    run_nanoseconds = job.nanoseconds + run_nanoseconds * ((now() - run_ended) * 1e9 < RUN_GAP * job.nanoseconds)
    shares = min(shares, run_nanoseconds / (1 if miniature else WAKE_NANOSECONDS))
    cdef int flags = job.run() if shares < 2 else threads.share(job, <Size>shares, workers)
    run_ended = now()
    return flags


cdef object allocate(cnp.dtype dtype, int ndim, const Size* shape, const Size* strides):
    Py_INCREF(dtype)  # NumPy takes the reference
    return PyArray_NewFromDescr(<PyTypeObject*>ndarray, dtype, ndim, shape, strides, NULL, 0, NULL)


cdef class Stage:
    """One pass over the data. It holds none, so many calls and threads may share it."""

    cdef Job job(self, tuple arrays):
        """The job that runs it on these arrays, by slot. Its tiles return 1 if they wrote 0 for a NaN."""
        raise NotImplementedError

    cdef int run(self, tuple arrays, workers) except -1:
        """Returns the tiles' flags. A stage of several jobs overrides this instead."""
        return run_job(self.job(arrays), workers)


@cython.final
cdef class Schedule:
    """The stages for arrays of one layout and one stencil, and what they need allocated. `Plan.bind` fills it."""

    cdef Axis* new_window(self, const Axis* like) except NULL:
        """A copy of a window, or with NULL a blank one."""
        cdef Size nbytes = self.ndim * sizeof(Axis)
        return <Axis*>(self.arena.take(nbytes) if like == NULL else self.arena.copy(like, nbytes))

    cdef int read_source(self, cnp.ndarray x, cnp.ndarray mask) except -1:
        cdef Size nbytes = self.ndim * sizeof(Size)
        self.source = operand_of(SOURCE, x.descr, <Size*>self.arena.copy(cnp.PyArray_STRIDES(x), nbytes))
        if mask is not None:
            self.source.mask_slot = MASK
            self.source.mask_strides = <Size*>self.arena.copy(cnp.PyArray_STRIDES(mask), nbytes)
        return 0

    cdef bint lay_out_result(self, const Axis* window, Size stacked, cnp.dtype dtype, cnp.ndarray out) except -1:
        """Set the destination, behind a first axis of length `stacked` unless that is 0. False if it is empty."""
        cdef int extra = stacked > 0, ndim = self.ndim + extra, axis
        cdef double nbytes = dtype.itemsize
        cdef bint is_empty = False
        if ndim > MAX_AXES:
            raise ValueError(f"the result would have {ndim} dimensions, and NumPy allows {MAX_AXES}")
        self.dtype, self.result_ndim = dtype if out is None else out.descr, ndim
        self.shape = <Size*>self.arena.take(3 * ndim * sizeof(Size))
        cdef Size* strides = self.shape + ndim
        cdef Size* mask_strides = strides + ndim
        for axis in range(ndim):
            self.shape[axis] = stacked if axis < extra else window[axis - extra].outputs
            nbytes, is_empty = nbytes * max(self.shape[axis], 1), is_empty or self.shape[axis] == 0
        if out is not None:
            check_out(out, self.shape, ndim)
            for axis in range(ndim):
                strides[axis] = cnp.PyArray_STRIDE(out, axis)
        elif nbytes > MAX_RESULT_BYTES:
            raise ValueError(f"the result would have shape {as_tuple(self.shape, ndim)}, which is too large; "
                             "check padding and dilation")
        else:
            pack_like(strides, self.shape, ndim, extra, dtype.itemsize, self.source.strides)
        self.destination = operand_of(RESULT, self.dtype, strides)
        if self.source.mask_slot != NO_MASK:
            pack_like(mask_strides, self.shape, ndim, extra, 1, self.source.strides)
            self.destination.mask_slot, self.destination.mask_strides = RESULT_MASK, mask_strides
        return not is_empty

    cdef int add_temporary(self, Size nbytes) except -1:
        """Returns the slot of an array that is allocated for each call, and shared by its stages."""
        if TEMPORARY + self.temporaries == MAX_ARRAYS:
            raise MemoryError(f"a call may have only {self.temporaries} temporary arrays")
        self.temporary_bytes[self.temporaries] = nbytes
        self.temporaries += 1
        return TEMPORARY + self.temporaries - 1


cdef tuple as_tuple(const Size* values, int count):
    return tuple([value for value in values[:count]])


cdef void pack_like(Size* strides, const Size* shape, int ndim, int extra, Size itemsize, const Size* like) noexcept:
    """Contiguous strides in the memory order of `like`, behind an `extra` first axis."""
    itemsize = pack_strides(strides + extra, shape + extra, ndim - extra, itemsize, like)
    if extra:
        strides[0] = itemsize


cdef int check_out(cnp.ndarray out, const Size* shape, int ndim) except -1:
    cdef bint fits = cnp.PyArray_NDIM(out) == ndim, is_broadcast = False
    for axis in range(ndim if fits else 0):
        fits &= cnp.PyArray_DIM(out, axis) == shape[axis]
        is_broadcast |= shape[axis] > 1 and cnp.PyArray_STRIDE(out, axis) == 0
    if not fits:
        raise ValueError(f"out has shape {(<object>out).shape}, but the result has shape {as_tuple(shape, ndim)}")
    if is_broadcast and cnp.PyArray_SIZE(out):
        raise ValueError("out is a broadcast array, whose elements share memory; pass an ordinary array")
    return 0


cdef Schedule new_schedule(Plan plan, cnp.ndarray x, cnp.ndarray mask):
    cdef Schedule schedule = Schedule.__new__(Schedule)
    if cnp.PyArray_NDIM(x) != plan.geometry.ndim:
        raise ValueError(f"x has {cnp.PyArray_NDIM(x)} dimensions, but the plan is for {plan.geometry.ndim}")
    schedule.plan, schedule.loops, schedule.ndim = plan, plan.loops, plan.geometry.ndim
    schedule.arena, schedule.stages = Arena.__new__(Arena), []
    schedule.read_source(x, mask)
    return schedule


cdef class Plan:
    """What a request comes to for arrays of given types and dimensions. An operation overrides `bind`."""

    def __init__(self, Geometry geometry not None, cnp.dtype dtype not None):
        """`dtype` is the result's."""
        self.geometry, self.dtype = geometry, dtype
        self.loops = <const Loops*><size_t>targets.compiled().TABLE

    cdef int bind(self, Schedule schedule, cnp.ndarray x, stencil, cnp.ndarray out) except -1:
        """Check the stencil, lay out the result and add the stages. Of x and out, only the layouts may be used."""
        raise NotImplementedError

    cdef tuple execute(self, cnp.ndarray x, cnp.ndarray mask, stencil, cnp.ndarray out, workers):
        """The result, its mask or None, and whether a NaN was stored as 0."""
        global run_nanoseconds
        cdef int lost_nan = 0, index
        if out is not None:
            if not cnp.PyArray_ISWRITEABLE(out):
                raise ValueError("out is read-only; pass a writable array")
            if may_overlap(x, out):
                x = x.copy("K")
            if mask is not None and may_overlap(mask, out):
                mask = mask.copy("K")
        cdef bytes key = key_of(self, (), (x, mask, out), (stencil,))
        cdef Schedule schedule = recall(key)
        if schedule is None:
            run_nanoseconds = 0  # a helper would find none of a new schedule in its cache
            schedule = new_schedule(self, x, mask)
            self.bind(schedule, x, stencil, out)
            if is_met_again(key) or schedule.arena.nbytes > COSTLY_SCHEDULE_BYTES:
                keep(key, schedule, schedule.arena.nbytes)

        cdef Operand* result = &schedule.destination
        if out is None:
            out = allocate(schedule.dtype, schedule.result_ndim, schedule.shape, result.strides)
        out_mask = None if mask is None else allocate(BOOL, schedule.result_ndim, schedule.shape, result.mask_strides)
        cdef tuple arrays = (x, out, mask, out_mask)
        for index in range(schedule.temporaries):
            arrays += (allocate(BOOL, 1, schedule.temporary_bytes + index, NULL),)
        for stage in schedule.stages:
            lost_nan |= (<Stage>stage).run(arrays, workers)
        return out, out_mask, lost_nan & 1

    cpdef run(self, cnp.ndarray x, stencil, cnp.ndarray out=None, workers=None):
        """The result for a plain array."""
        result, _, lost_nan = self.execute(x, None, stencil, out, workers)
        if lost_nan:
            warn_of_lost_nan(result)
        return result

    def run_masked(self, cnp.ndarray x not None, cnp.ndarray mask not None, stencil, cnp.ndarray out, workers):
        """The result, its mask, and whether a NaN was stored as 0. Masked elements count as NaN."""
        return self.execute(x, mask, stencil, out, workers)

    def outline(self, cnp.ndarray x not None, stencil, cnp.ndarray out=None):
        """What `run` would do."""
        cdef Schedule schedule = new_schedule(self, x, None)
        schedule.windows, schedule.reasons = [], []
        self.bind(schedule, x, stencil, out)
        coupled = tuple([axis for axis in range(schedule.ndim) if schedule.coupled_axes >> axis & 1])
        return Outline(as_tuple(schedule.shape, schedule.result_ndim), schedule.dtype, schedule.windows, coupled,
                       tuple(schedule.reasons))


def warn_of_lost_nan(result):
    warn(f"the result holds NaN, which was stored as 0 in {result.dtype}", RuntimeWarning)


@cython.final
cdef class Derived(Plan):
    """A plan whose stencil must first be worked out, as weights are from a sigma. A repeated call skips that.

    `derive(stencil)` gives the plan to bind, which is `like` or has its dimensions and result, and that plan's stencil.
    """

    cdef object derive

    def __init__(self, Plan like not None, derive):
        super().__init__(like.geometry, like.dtype)
        self.derive = derive

    cdef int bind(self, Schedule schedule, cnp.ndarray x, stencil, cnp.ndarray out) except -1:
        plan, derived = self.derive(stencil)
        return (<Plan?>plan).bind(schedule, x, derived, out)
