# The one signature that every loop has. A loop sees a plane of rows and nothing of the array around it.

cdef struct Plane:
    Py_ssize_t rows
    Py_ssize_t length  # elements in a row; the rest are bytes
    Py_ssize_t source_pitch
    Py_ssize_t target_pitch
    Py_ssize_t source_step  # only `move`, `swap` and `weigh_dot` take elements that are not adjacent
    Py_ssize_t target_step

cdef struct Operands:
    int operation
    Py_ssize_t count  # entries in `taps`, or the length of a sliding window
    Py_ssize_t lag  # rows or elements between neighbouring taps
    const Py_ssize_t* taps  # byte offsets from the source; for `weigh`, a table of Run
    const void* values  # in the loop's own type
    double scale
    # For `combine`, after the taps:
    int halvings  # keep every other lane, this many times
    bint pairwise  # and merge the lanes that are dropped into them
    double divisor  # if not 0; multiplied by `values`, if there are any
    bint by_reciprocal  # which is faster, where it is as good
    # A float32 loop may read or write small integers itself, which saves a pass. See NARROW_TYPES.
    int source_type
    int target_type
    # If not NULL, the next tile's input, to prefetch while `weigh` or `combine` works.
    const char* ahead
    Py_ssize_t ahead_pitch
    Py_ssize_t ahead_step

# `count` columns of `height` taps each, `step` bytes apart. A height of 0 banks the running sums.
cdef struct Run:
    Py_ssize_t offset
    Py_ssize_t step
    Py_ssize_t count
    Py_ssize_t height

# Returns 1 if it wrote 0 for a NaN.
ctypedef int (*Loop)(const void* source, void* target, const Plane*, const Operands*) noexcept nogil
