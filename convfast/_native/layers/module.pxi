# The arithmetic of `convfast.nn`, compiled once per vector target.
#
# A vector's lanes are channels. Most jobs stage a block of their source in scratch, sum products into a panel a few
# vectors wide, and copy that to the target; forward passes skip either copy where the layout allows. Strides and
# pitches are in bytes. Parameters in capitals are constants at every call.

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from convfast._native.jobs cimport Job
from convfast._native.loop cimport Loop, Plane
from convfast._native.simd cimport *
from convfast._native.sizes cimport Size, distance, divide_up, even_part, round_up

import numpy as np

cnp.import_array()

cdef extern from * nogil:
    bint likely(bint)  # Cython's own hint

ctypedef fused real:
    float
    double

BYTES = VECTOR_BYTES
REGISTERS = VECTOR_REGISTERS
LOADS_SPANS, STORES_SPANS = bool(SPAN_LOADS), bool(MASKED_ACCESS)


cdef inline Size odd_lines(Size amount) noexcept nogil:
    """A pitch at which rows spread over all of a cache's sets."""
    return round_up(amount, 64) | 64


cdef inline Vec[real] load_at(const real* address, Size offset) noexcept nogil:
    return load(<const real*>(<const char*>address + offset))


cdef inline void store_at(real* address, Size offset, Vec[real] values) noexcept nogil:
    store(<real*>(<char*>address + offset), values)


include "cells.pxi"
include "copying.pxi"
include "fetching.pxi"
include "products.pxi"
include "spec.pxi"
include "blocks.pxi"
include "direct.pxi"
include "depthwise.pxi"
include "transforms.pxi"
include "guard.pxi"
include "winograd.pxi"
include "gather.pxi"
include "spread.pxi"
include "narrow.pxi"
include "pools.pxi"
