"""Errors that name our word for another library's keyword.

A wrapper in Python would cost a small call a tenth of its time. This one hands the arguments on as they came.
"""

cimport cython
from cpython.object cimport PyObject

import functools
import inspect
import types

cdef extern from "Python.h":
    ctypedef object (*vectorcallfunc)(object function, PyObject* const* arguments, size_t count, PyObject* names)
    object PyObject_Vectorcall(object function, PyObject* const* arguments, size_t count, PyObject* names)
    ctypedef struct PyTypeObject:
        Py_ssize_t tp_vectorcall_offset
        unsigned long tp_flags
    unsigned long Py_TPFLAGS_HAVE_VECTORCALL

# Their word, and ours: the first of these that the function has.
OUR_WORDS = {
    "axis": "axes", "dim": "axes", "dims": "axes",
    "mode": "border", "boundary": "border", "borderType": "border",
    "cval": "fill", "fillvalue": "fill", "fill_value": "fill",
    "output": "out", "dst": "out",
    "size": "window sigma kernel kernels", "ksize": "window sigma kernel kernels",
    "kernel_size": "window sigma kernel kernels", "footprint": "window", "structure": "window",
    "input": "x", "weights": "kernel kernels", "strides": "stride", "origin": "padding", "center": "padding",
    "min_periods": "min_count", "skipna": "nan", "nan_policy": "nan", "nan_treatment": "nan", "ceil_mode": "ceil",
}
ADVICE = {
    "mode": " for what lies outside the array (SciPy's 'reflect' is 'symmetric' here), and padding= for 'same', "
            "'valid' or 'full'",
    "cval": ", with border='constant'",
    "output": " for an array, and dtype= for a type",
}
SIZE_ADVICE = {"sigma": " and truncate= for the size", "kernel": " for the weights; a box is mean_filter's window=",
               "kernels": " for the weights"}


cdef object lesson(function, tuple given):
    """The error for the keywords that belong to other libraries, or None if there is none."""
    parameters, lessons = inspect.signature(function).parameters, []
    for theirs in given:
        for ours in [word for word in OUR_WORDS.get(theirs, "").split() if word in parameters][:1]:
            advice = SIZE_ADVICE.get(ours, "") if "size" in theirs else ADVICE.get(theirs, "")
            lessons.append(f"has no argument {theirs!r}: use {ours}={advice}")
    return TypeError(f"{function.__name__}() {'; and '.join(lessons)}") if lessons else None


@cython.final
cdef class teaching:
    """Decorates a public function."""

    cdef vectorcallfunc vectorcall
    cdef object function
    cdef dict __dict__

    def __init__(self, function):
        self.vectorcall, self.function = forward, function
        functools.update_wrapper(self, function)

    def __call__(self, *arguments, **keywords):
        try:
            return self.function(*arguments, **keywords)
        except TypeError:
            explain(self.function, tuple(keywords))
            raise

    def __get__(self, instance, owner):
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self):
        return self.function.__qualname__

    def __repr__(self):
        return repr(self.function)


cdef int explain(function, tuple given) except -1:
    if (error := lesson(function, given)) is not None:
        raise error from None
    return 0


cdef object forward(wrapper, PyObject* const* arguments, size_t count, PyObject* names):
    if names == NULL:
        return PyObject_Vectorcall((<teaching>wrapper).function, arguments, count, names)
    try:
        return PyObject_Vectorcall((<teaching>wrapper).function, arguments, count, names)
    except TypeError:
        explain((<teaching>wrapper).function, <tuple>names)
        raise


# Cython has no syntax for a class that takes vector calls.
cdef teaching sample = teaching.__new__(teaching)
(<PyTypeObject*>teaching).tp_vectorcall_offset = <char*>&sample.vectorcall - <char*><PyObject*>sample
(<PyTypeObject*>teaching).tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL
