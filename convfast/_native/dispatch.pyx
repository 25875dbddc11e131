# The commonest call, a plain array whose plan is known, without the half microsecond that Python would add.

cimport numpy as cnp
from cpython.ref cimport Py_INCREF, PyObject, PyTypeObject

import numpy as np

from convfast._native.signature import signature

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    object PyArray_NewFromDescr(PyTypeObject*, cnp.dtype, int ndim, cnp.npy_intp* shape, cnp.npy_intp* strides,
                                void* data, int flags, PyObject* owner)

cdef object ndarray = np.ndarray


cpdef allocate(layout):
    """An uninitialised array, from a shape, a dtype and strides."""
    cdef cnp.npy_intp[64] dimensions, steps
    cdef Py_ssize_t axis, ndim = len(layout[0])
    if ndim > 64:
        raise ValueError(f"the result would have {ndim} dimensions, and NumPy allows 64")
    cdef tuple shape = layout[0], strides = layout[2]
    cdef cnp.dtype dtype = layout[1]
    for axis in range(ndim):
        dimensions[axis], steps[axis] = shape[axis], strides[axis]
    Py_INCREF(dtype)  # NumPy takes the reference
    return PyArray_NewFromDescr(<PyTypeObject*>ndarray, dtype, ndim, dimensions, steps, NULL, 0, NULL)


cdef bint is_apart(out, cnp.ndarray x):
    """Whether `out` is a writable array with memory of its own, of which x is no view."""
    if type(out) is not ndarray or not cnp.PyArray_CHKFLAGS(out, cnp.NPY_ARRAY_OWNDATA | cnp.NPY_ARRAY_WRITEABLE):
        return False
    return <size_t>cnp.PyArray_DATA(x) - <size_t>cnp.PyArray_DATA(out) >= <size_t>cnp.PyArray_NBYTES(out)


cdef bint is_count(workers):
    return workers is None or (type(workers) is int and workers > 0)


def dispatcher(dict plans, general, run, double alone_nanoseconds):
    """A function like `general`, to which it leaves any call that is not a plain one found in `plans`."""

    def call(planner, x, out, workers, tuple options):
        if type(x) is not ndarray or not (out is None or is_apart(out, x)) or not is_count(workers):
            return general(planner, x, out, workers, options)
        plan = plans.get(signature(planner, (x, None, out), options))
        if plan is None or not plan.is_plain:
            return general(planner, x, out, workers, options)
        result = allocate(plan.result) if out is None else out
        for stage in plan.stages:
            job = stage.job((x, result, None, None))
            if job.nanoseconds < alone_nanoseconds:
                job.lead()
            else:
                run(job, workers)
        return result

    return call
