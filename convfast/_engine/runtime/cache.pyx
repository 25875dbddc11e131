"""The one cache, for plans, schedules and the like. The entries that were used least recently make room.

A key is bytes. Unlike a tuple it tells 1 from 1.0 and True, takes lists and arrays, and costs tens of nanoseconds.
"""

cimport cython
cimport numpy as cnp
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.string cimport memcpy

import numpy as np

from convfast._engine.core import contract

cnp.import_array()

cdef enum:
    KEY_BYTES = 4000  # a larger kernel takes as long to hash as to bind
    MAX_DEPTH = 8
    SHORT_VECTOR = 8
    RECENT_KEYS = 512

cdef enum Detail:  # how much of an argument a key holds
    FORM  # an array's type and number of dimensions, a number's type, a sequence's length
    LAYOUT  # an array's shape and strides too
    VALUE

cdef struct Key:
    Py_ssize_t size
    char[KEY_BYTES] data

cdef object ndarray = np.ndarray, generic = np.generic
cdef Py_ssize_t KEPT_ENTRIES = contract.KEPT_ENTRIES, KEPT_BYTES = contract.KEPT_BYTES


cdef inline bint put_bytes(Key* key, const void* data, Py_ssize_t size) noexcept:
    """False if there is no room, as for all of these."""
    if key.size + size > KEY_BYTES:
        return False
    if size:
        memcpy(key.data + key.size, data, size)
    key.size += size
    return True


cdef inline bint put_tag(Key* key, char tag) noexcept:
    return put_bytes(key, &tag, 1)


cdef inline bint put(Key* key, char tag, long long value) noexcept:
    cdef signed char small = value
    if small == value:
        return put_tag(key, tag) and put_tag(key, small)
    return put_tag(key, tag | -128) and put_bytes(key, &value, sizeof(value))


cdef bint put_dtype(Key* key, cnp.dtype dtype) noexcept:
    is_number = dtype.type_num <= cnp.NPY_CDOUBLE or dtype.type_num == cnp.NPY_FLOAT16
    return is_number and put(key, dtype.byteorder, dtype.type_num)


cdef bint put_array(Key* key, cnp.ndarray array, Detail detail) except -1:
    cdef int ndim = cnp.PyArray_NDIM(array)
    if not (put(key, c"A", ndim) and put_dtype(key, array.descr)):
        return False
    if detail == FORM:  # a short vector may hold one value for each axis
        return ndim != 1 or put(key, c"n", min(cnp.PyArray_DIM(array, 0), SHORT_VECTOR + 1))
    if not put_bytes(key, cnp.PyArray_DIMS(array), ndim * sizeof(cnp.npy_intp)):
        return False
    if detail == LAYOUT:
        return (put_tag(key, cnp.PyArray_ISALIGNED(array))
                and put_bytes(key, cnp.PyArray_STRIDES(array), ndim * sizeof(cnp.npy_intp)))
    if cnp.PyArray_NBYTES(array) > KEY_BYTES:
        return False
    array = cnp.PyArray_GETCONTIGUOUS(array)
    return put_bytes(key, cnp.PyArray_DATA(array), cnp.PyArray_NBYTES(array))


cdef bint put_argument(Key* key, value, Detail detail, int depth) except -1:
    """Also False if the value has no reliable key."""
    cdef Py_ssize_t size
    cdef const char* text
    cdef double number
    cdef int overflow = 0
    cdef type kind = type(value)
    if value is None or kind is bool:
        return put_tag(key, c"N" if value is None else c"T" if value is True else c"F")
    if kind is int:
        return put(key, c"i", 0 if detail == FORM else PyLong_AsLongLongAndOverflow(value, &overflow)) and not overflow
    if kind is str:
        text = PyUnicode_AsUTF8AndSize(value, &size)
        return put(key, c"s", size) and put_bytes(key, text, size)
    if kind is float:
        number = 0 if detail == FORM else value
        return put_tag(key, c"f") and put_bytes(key, &number, sizeof(number))
    if kind is ndarray or (detail != VALUE and isinstance(value, cnp.ndarray)):
        return put_array(key, value, detail)
    if isinstance(value, tuple) or kind is list:
        if depth == MAX_DEPTH or not put(key, c"(", 0 if kind is tuple else 1 if kind is list else hash(kind)):
            return False
        for item in value:
            if not put_argument(key, item, detail, depth + 1):
                return False
        return put_tag(key, c")")
    if kind is complex or isinstance(value, generic):
        return put_tag(key, c"c" if kind is complex else c"g") and put_array(key, cnp.PyArray_FROM_O(value), detail)
    if isinstance(value, cnp.dtype):
        return put_dtype(key, value)
    if kind is type and (issubclass(value, generic) or value in (bool, int, float, complex)):
        return put(key, c"t", <size_t><void*>value)
    return kind is dict and put_tag(key, c"{") and put_argument(key, list(value.items()), detail, depth)


cdef inline bint put_each(Key* key, tuple arguments, Detail detail) except -1:
    for argument in arguments:
        if not put_argument(key, argument, detail, 0):
            return False
    return put_tag(key, c";")


cdef bytes key_of(maker, tuple forms, tuple layouts, tuple values):
    """The key for what `maker`, which the entry must keep alive, makes of such arguments. None if there is none."""
    cdef Key key
    key.size = 0
    put(&key, c"M", <size_t><void*>maker)
    if put_each(&key, forms, FORM) and put_each(&key, layouts, LAYOUT) and put_each(&key, values, VALUE):
        return PyBytes_FromStringAndSize(key.data, key.size)


@cython.final
@cython.no_gc
cdef class Entry:
    """A link in a ring, in order of use. The dictionary owns it."""

    cdef bytes key
    cdef object value
    cdef Py_ssize_t nbytes
    cdef void* older
    cdef void* newer


cdef dict entries = {}
cdef Entry ring = Entry()  # it lies between the newest and the oldest
ring.older = ring.newer = <void*>ring
cdef Py_ssize_t kept_bytes = 0
cdef size_t[RECENT_KEYS] recent_keys  # their hashes; a clash, or a race, only changes what is kept


cdef inline void unlink(Entry entry) noexcept:
    (<Entry>entry.older).newer, (<Entry>entry.newer).older = entry.newer, entry.older


cdef inline void link_as_newest(Entry entry) noexcept:
    entry.older, entry.newer = ring.older, <void*>ring
    (<Entry>entry.older).newer = ring.older = <void*>entry


cdef object recall(bytes key):
    """What is kept under the key, or None."""
    cdef Entry entry
    with cython.critical_section(entries):
        entry = entries.get(key)
        if entry is not None:
            unlink(entry)
            link_as_newest(entry)
            return entry.value


cdef list drop_oldest(Py_ssize_t most_entries, Py_ssize_t most_bytes):
    """Returns them, since freeing one may run any code, and so must wait until the ring is whole."""
    global kept_bytes
    cdef Entry entry
    cdef list dropped = []
    with cython.critical_section(entries):
        while len(entries) > most_entries or kept_bytes > most_bytes:
            entry = <Entry>ring.newer
            dropped.append(entry)
            del entries[entry.key]
            unlink(entry)
            kept_bytes -= entry.nbytes
    return dropped


cdef int keep(bytes key, value, Py_ssize_t nbytes) except -1:
    global kept_bytes
    if key is None or nbytes > KEPT_BYTES // 4:
        return 0
    cdef Entry entry = Entry.__new__(Entry)
    entry.key, entry.value, entry.nbytes = key, value, nbytes + len(key)
    with cython.critical_section(entries):
        if entries.setdefault(key, entry) is entry:
            link_as_newest(entry)
            kept_bytes += entry.nbytes
    drop_oldest(KEPT_ENTRIES, KEPT_BYTES)
    return 0


cdef bint is_met_again(bytes key) noexcept:
    """Whether this was lately asked of the same key. Most of what is made only once can then stay out of the cache."""
    cdef size_t digest = hash(key), place = digest % RECENT_KEYS
    cdef bint found = recent_keys[place] == digest
    recent_keys[place] = digest
    return found


def forget():
    """Empty the cache."""
    drop_oldest(0, 0)


cdef object remembered(maker, tuple forms, tuple layouts, tuple values):
    cdef bytes key = key_of(maker, forms, layouts, values)
    made = recall(key)
    if made is None:
        made = maker(*forms, *layouts, *values)
        keep(key, made, 0)
    return made


def for_forms(maker, tuple arguments, tuple options):
    """`maker(*arguments, *options)`, for a module-level maker that uses only the arguments' types and dimensions."""
    return remembered(maker, arguments, (), options)


def for_layouts(maker, tuple arrays, tuple options):
    """The same, for one that may use the arrays' shapes and strides too."""
    return remembered(maker, (), arrays, options)
