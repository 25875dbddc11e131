cimport numpy as cnp
from libc.stdint cimport uint64_t

from convfast._engine.core.geometry cimport Size
from convfast._native.loop cimport U1

cdef enum:  # the slots of the arrays that a schedule's stages receive; temporaries follow them
    SOURCE, RESULT, MASK, RESULT_MASK, TEMPORARY

cdef enum:
    MAX_ARRAYS = 16
    NO_MASK = -1

# How an array that a stage reads or writes lies in memory. A masked element stands for NaN.
cdef struct Operand:
    int slot
    Size offset
    const Size* strides
    int type  # of each part
    bint swapped, is_bool
    int parts  # real numbers to an element: two if it is complex, and any number in a temporary
    Size part_stride
    int mask_slot
    Size mask_offset
    const Size* mask_strides

# A fill, or a weight. `bits` is the same value for an integer type, where float64 may not hold it.
cdef struct Number:
    double real, imaginary
    uint64_t bits


cdef class Arena:
    cdef void* chunks
    cdef char* unused
    cdef Size room, nbytes
    cdef list held
    cdef void* take(self, Size nbytes) except NULL
    cdef void* copy(self, const void* source, Size nbytes) except NULL
    cdef int hold(self, owner) except -1


cdef int element_type(cnp.dtype dtype) except -1
cdef Operand operand_of(int slot, cnp.dtype dtype, const Size* strides) except *
cdef Number read_number(value) except *
cdef Size pack_strides(Size* strides, const Size* shape, int ndim, Size itemsize, const Size* like) noexcept
cdef bint may_overlap(cnp.ndarray a, cnp.ndarray b) except -1


cdef inline Number real_number(double value) noexcept nogil:
    return Number(value, 0, <uint64_t><long long>value if -9e18 < value < 9e18 else 0)


cdef inline Operand part_of(Operand operand, int index) noexcept nogil:
    operand.offset, operand.parts, operand.mask_slot = operand.offset + index * operand.part_stride, 1, NO_MASK
    return operand


cdef inline Operand mask_of(Operand operand) noexcept nogil:
    return Operand(operand.mask_slot, operand.mask_offset, operand.mask_strides, U1, False, True, 1, 0, NO_MASK, 0,
                   NULL)


cdef inline Operand item_of(Operand operand, Size index) noexcept nogil:
    """At one position of the first axis."""
    operand.offset += index * operand.strides[0]
    operand.strides += 1
    if operand.mask_slot != NO_MASK:
        operand.mask_offset += index * operand.mask_strides[0]
        operand.mask_strides += 1
    return operand


cdef inline bint is_plain(const Operand* operand) noexcept nogil:
    """Whether it is read as one block that no step changes."""
    return operand.parts == 1 and operand.mask_slot == NO_MASK
