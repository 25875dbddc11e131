# A correlation whose kernel is an argument, for jobs that are over before a plan could be made.
#
# Each output is a dot product over the cells where data and kernel overlap, so nothing is padded.

cimport numpy as cnp
from libc.stdint cimport uint64_t

cnp.import_array()

ctypedef double complex complex128

ctypedef fused element:
    float
    double
    uint64_t
    complex128

ctypedef fused total:
    double
    uint64_t
    complex128

cdef enum:
    LANES = 16  # independent sums, which the compiler keeps in vectors
    STRETCH = 256 * LANES  # taps before the lanes are emptied


cdef struct Stack:
    void* data
    Py_ssize_t items, rows, columns


cdef inline total add_products(total result, const element* x, const element* taps, Py_ssize_t count) noexcept nogil:
    cdef total[LANES] sums
    cdef Py_ssize_t done = 0, end, lane, half
    while count - done >= LANES:
        end = min(done + STRETCH, count - count % LANES)
        for lane in range(LANES):
            sums[lane] = 0
        while done < end:
            for lane in range(LANES):
                sums[lane] = sums[lane] + <total>x[done + lane] * <total>taps[done + lane]
            done += LANES
        half = LANES // 2
        while half:
            for lane in range(half):
                sums[lane] = sums[lane] + sums[lane + half]
            half //= 2
        result = result + sums[0]
    for lane in range(done, count):
        result = result + <total>x[lane] * <total>taps[lane]
    return result


cdef void correlate_stacks(element* target, Stack x, Stack kernel, Stack out, Py_ssize_t above,
                           Py_ssize_t before) noexcept nogil:
    cdef Py_ssize_t item, row, column, top, left, first, count, tap_row
    cdef const element* line
    cdef const element* taps
    cdef double real_sum
    cdef element other_sum
    for item in range(out.items):
        for row in range(out.rows):
            top = row - above
            for column in range(out.columns):
                left = column - before
                first = max(-left, 0)
                count = min(kernel.columns, x.columns - left) - first
                real_sum = 0
                other_sum = 0
                for tap_row in range(max(-top, 0), min(kernel.rows, x.rows - top)):
                    line = <const element*>x.data + (item * x.rows + top + tap_row) * x.columns + left + first
                    taps = <const element*>kernel.data + (item * kernel.rows + tap_row) * kernel.columns + first
                    if element is float:
                        real_sum = add_products(real_sum, line, taps, count)
                    else:
                        other_sum = add_products(other_sum, line, taps, count)
                target[0] = <element>real_sum if element is float else other_sum
                target += 1


cdef Stack stack(cnp.ndarray array, int type_number) except *:
    cdef int ndim = cnp.PyArray_NDIM(array)
    cdef cnp.npy_intp* shape = cnp.PyArray_DIMS(array)
    if not (1 <= ndim <= 3 and cnp.PyArray_ISCARRAY_RO(array)
            and cnp.PyArray_EquivTypenums(cnp.PyArray_TYPE(array), type_number)):
        raise ValueError("the arrays must be packed, of one type, and of one to three dimensions")
    return Stack(cnp.PyArray_DATA(array), shape[0] if ndim == 3 else 1, shape[ndim - 2] if ndim > 1 else 1,
                 shape[ndim - 1])


def correlate(cnp.ndarray x, cnp.ndarray kernel, cnp.ndarray out, Py_ssize_t above, Py_ssize_t before):
    """Correlates each item of x with that item of the kernel, whose first window starts outside by these counts.

    The arrays are items × rows × columns, or have only the last of those axes. They are float32, float64, uint64
    (which wraps around) or complex128.
    """
    cdef int kind = cnp.PyArray_TYPE(out)
    cdef Stack data = stack(x, kind), taps = stack(kernel, kind), result = stack(out, kind)
    if not data.items == taps.items == result.items:
        raise ValueError("the arrays must have the same number of items")
    if kind not in (cnp.NPY_FLOAT32, cnp.NPY_FLOAT64, cnp.NPY_UINT64, cnp.NPY_COMPLEX128):
        raise TypeError(f"there is no loop for {out.dtype}")
    with nogil:
        if kind == cnp.NPY_FLOAT32:
            correlate_stacks(<float*>result.data, data, taps, result, above, before)
        elif kind == cnp.NPY_FLOAT64:
            correlate_stacks(<double*>result.data, data, taps, result, above, before)
        elif kind == cnp.NPY_UINT64:
            correlate_stacks(<uint64_t*>result.data, data, taps, result, above, before)
        else:
            correlate_stacks(<complex128*>result.data, data, taps, result, above, before)
