# The key under which a call's plan is remembered: everything about its arguments but the data, as bytes.
#
# Unlike a tuple it tells 1 from 1.0 and True, takes lists and arrays, and costs a fraction of a microsecond.

cimport numpy as cnp
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libcpp.string cimport string

import numpy as np

cnp.import_array()

cdef enum:
    MAX_BYTES = 1 << 20  # a larger kernel dwarfs its planning
    MAX_DEPTH = 8

cdef object ndarray = np.ndarray, generic = np.generic


cdef inline void put(string* key, char tag, long long value) except *:
    key.push_back(tag)
    key.append(<char*>&value, sizeof(value))


cdef bint put_dtype(string* key, cnp.dtype dtype) except -1:
    put(key, dtype.byteorder, dtype.type_num)
    return dtype.type_num <= cnp.NPY_CDOUBLE or dtype.type_num == cnp.NPY_FLOAT16


cdef bint put_layout(string* key, cnp.ndarray array) except -1:
    cdef int ndim = cnp.PyArray_NDIM(array)
    put(key, b"A", ndim * 2 + cnp.PyArray_ISALIGNED(array))
    if ndim:
        key.append(<char*>cnp.PyArray_DIMS(array), ndim * sizeof(cnp.npy_intp))
        key.append(<char*>cnp.PyArray_STRIDES(array), ndim * sizeof(cnp.npy_intp))
    return put_dtype(key, array.descr)


cdef bint put_value(string* key, object value, int depth) except -1:
    """False if the value has no reliable key."""
    cdef Py_ssize_t size
    cdef const char* text
    cdef double number
    cdef int overflow
    cdef type kind = type(value)
    if value is None or kind is bool:
        key.push_back(b"N" if value is None else b"T" if value is True else b"F")
    elif kind is int:
        put(key, b"i", PyLong_AsLongLongAndOverflow(value, &overflow))
        return not overflow
    elif kind is str:
        text = PyUnicode_AsUTF8AndSize(value, &size)
        put(key, b"s", size)
        key.append(text, size)
    elif kind is float:
        number = value
        key.push_back(b"f")
        key.append(<char*>&number, sizeof(number))
    elif kind is ndarray:
        if cnp.PyArray_NBYTES(value) > MAX_BYTES or not put_layout(key, value):
            return False
        value = cnp.PyArray_GETCONTIGUOUS(value)
        key.append(<char*>cnp.PyArray_DATA(value), cnp.PyArray_NBYTES(value))
    elif isinstance(value, tuple) or kind is list:
        put(key, b"(", <size_t><void*>kind if kind is tuple or kind is list else hash(kind))
        for item in value:
            if depth == MAX_DEPTH or not put_value(key, item, depth + 1):
                return False
        key.push_back(b")")
    elif kind is complex or isinstance(value, generic):
        key.push_back(b"c" if kind is complex else b"g")
        return put_value(key, np.asarray(value), depth)
    elif isinstance(value, cnp.dtype):
        return put_dtype(key, value)
    elif kind is type and (issubclass(value, generic) or value in (bool, int, float, complex)):
        put(key, b"t", <size_t><void*>value)
    elif kind is dict:
        key.push_back(b"{")
        return depth < MAX_DEPTH and put_value(key, list(value.items()), depth + 1)
    elif hasattr(kind, "_plan_key"):
        put(key, b"o", <size_t><void*>kind)
        return put_value(key, value._plan_key(), depth)
    else:
        return False
    return key.size() <= MAX_BYTES


def signature(planner, tuple arrays, tuple options):
    """The key for a module-level `planner`, the layouts of `arrays` (or None) and the values of `options`.

    None if some argument has no key. A class can give its objects one with a `_plan_key()` method.
    """
    cdef string key
    key.reserve(512)
    put(&key, b"P", <size_t><void*>planner)
    for array in arrays:
        if array is None:
            key.push_back(b"N")
        elif not put_layout(&key, array):
            return None
    for option in options:
        if not put_value(&key, option, 0):
            return None
    return PyBytes_FromStringAndSize(key.data(), key.size())
