# The arithmetic of filters and pools, compiled once per vector target.
#
# The module exports TABLE, the address of its loops (see `loop.pxd`), from which the engine builds programs.
# Parameters in capitals are constants at every call, and `inline` is forced, so each call becomes code for that
# one size or operation.

from libc.float cimport DBL_MAX, FLT_MAX
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from convfast._native.loop cimport *
from convfast._native.simd cimport *

ctypedef fused real:
    float
    double

ctypedef fused number:
    int8_t
    uint8_t
    int16_t
    uint16_t
    int32_t
    uint32_t
    int64_t
    uint64_t
    float
    double

cdef Loops loops
loops.vector_bytes = VECTOR_BYTES
TABLE = <size_t>&loops
BYTES = VECTOR_BYTES


cdef inline const char* at(const void* address, Py_ssize_t offset) noexcept nogil:
    return <const char*>address + offset


cdef inline Plane phase(Plane plane, Py_ssize_t first, Py_ssize_t lag) noexcept nogil:
    """Every `lag`-th row, from row `first`."""
    if lag > 1:
        plane.rows = (plane.rows - first - 1) // lag + 1
        plane.source_pitch *= lag
        plane.target_pitch *= lag
    return plane


cdef inline void fetch_ahead(const Operands* operands, Py_ssize_t x, int ROWS, int ELEMENTS) noexcept nogil:
    """Start loading the next tile's counterpart of these outputs, so that memory and arithmetic overlap."""
    cdef Py_ssize_t offset = x * operands.ahead_step, end = offset + ELEMENTS * operands.ahead_step
    cdef int row
    while operands.ahead and offset < end:
        for row in range(ROWS):
            prefetch_far(operands.ahead + row * operands.ahead_pitch + offset)
        offset += 64


cdef int type_of(const number* _):
    if <number>0.5 > 0:
        return F4 if sizeof(number) == 4 else F8
    return (U1, U2, U4, U8)[sizeof(number) // 2 - (sizeof(number) == 8)] + (<number>-1 < <number>1)


include "move.pxi"
include "convert.pxi"
include "weigh.pxi"
include "dot.pxi"
include "reduce.pxi"
include "pairs.pxi"
include "lines.pxi"
include "mirrored.pxi"
include "scan.pxi"
include "moments.pxi"
include "box_spread.pxi"
include "pointwise.pxi"
include "in_order.pxi"
include "terms.pxi"
include "survey.pxi"
include "peak.pxi"


cdef void export(const number* kind):
    export_conversions(kind)
    export_reductions(kind)
    export_lines(kind)
    export_pointwise(kind)


export(<int8_t*>NULL)
export(<uint8_t*>NULL)
export(<int16_t*>NULL)
export(<uint16_t*>NULL)
export(<int32_t*>NULL)
export(<uint32_t*>NULL)
export(<int64_t*>NULL)
export(<uint64_t*>NULL)
export(<float*>NULL)
export(<double*>NULL)
export_scans(<float*>NULL)
export_scans(<double*>NULL)
