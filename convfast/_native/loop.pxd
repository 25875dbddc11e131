# The one signature that every loop has, and the table of one target's loops.
#
# A loop sees a plane of rows and nothing of the array around it.

cdef enum:  # element types, by NumPy's names; bool is U1
    U1, I1, U2, I2, U4, I4, U8, I8, F2, F4, F8, TYPES

cdef enum:  # a type that a loop reads or writes itself, which saves a pass
    OWN_TYPE, AS_UINT8, AS_UINT16, AS_INT16, AS_FLOAT32
    SMALL_INTEGERS = 1 << AS_UINT8 | 1 << AS_UINT16 | 1 << AS_INT16

cdef enum:  # the operations of `combine` and the slides
    MAX, MIN, SUM, NANMAX, NANMIN
    WEIGH  # only the lines have it
    SINGLY, PAIRS_ADDED, PAIRS_SUBTRACTED  # how `weigh_in_order` takes the taps after the first; `line_down` has pairs
    NANSUM  # only `scan_along` has it
    MOMENTS, VARIANCE, DEVIATION  # what `merge_moments` writes

cdef enum:
    LINE_ROWS = 4  # that `line_down` takes at a time

cdef enum:  # of a bank of `weigh`: it stays, starts a bank of banks, joins that, or takes that back
    NO_CARRY, CARRY_FIRST, CARRY_MORE, CARRY_BACK

cdef enum:  # of `pointwise`, on taps a, b, c
    PRESENT  # 1, or 0 where a is NaN
    ABSENT  # the opposite
    COMPLEMENT  # 1 - a
    ZERO_NAN
    SPREAD_NAN  # b, or NaN where a is
    OFFSET  # a + scale
    RATIO  # scale * a / b, and NaN unless b is above `too_few`
    ENOUGH  # a, and NaN unless b is above `too_few`
    IMPUTE  # a + scale * b * c, where 0 times infinity is 0
    TRUNCATE
    # In float64 only. With a single tap, that is b, and a is left out.
    PLUS  # a + b
    PLUS_SQUARE  # a + b * b
    ROOT_OF_PLUS_SQUARE

# As a C cast to an integer type does: towards zero, and wrapping around.
cdef struct Truncation:
    double slack, most  # a value this much of itself short of an integer, and at most this much, is that integer
    bint wraps  # whether any value can
    double lowest, span, per_span  # of the type

# A sum plus `bias`, and with `ties_to_even` plus the last bit of its quotient, is multiplied by two fractions of 2**16.
cdef struct Division:
    int bias, high, low  # the second is left out if it is 0
    bint ties_to_even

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
    Py_ssize_t width  # of the kernel of `weigh_mirrored`
    Py_ssize_t lag  # rows or elements between neighbouring taps
    const Py_ssize_t* taps  # byte offsets from the source; for `weigh`, a table of Columns
    const void* values  # in the loop's own type
    const void* weights  # of a line, likewise
    double scale
    double too_few  # the greatest count or weight that gives NaN
    # For `combine`, after the taps:
    int halvings  # keep every other lane, this many times
    bint pairwise  # and merge the lanes that are dropped into them
    double divisor  # if not 0; multiplied by `values`, if there are any
    bint by_reciprocal  # which is faster, where it is as good
    bint ties_up  # sums of floats round to whole numbers that way
    Division division  # of 16-bit sums that are stored as bytes
    bint to_single  # `weigh_in_order` and PLUS round to float32's precision
    const Truncation* truncation  # for TRUNCATE, and if not NULL for `weigh_in_order`
    int source_type  # OWN_TYPE, or one of the narrow types after it
    int target_type
    # If not NULL, the next tile's input, to prefetch while the loop works.
    const char* ahead
    Py_ssize_t ahead_pitch
    Py_ssize_t ahead_step

# `count` columns of `height` taps each, `step` bytes apart. A height of 0 banks the running sums, and its
# count says what then becomes of the bank.
cdef struct Columns:
    Py_ssize_t offset
    Py_ssize_t step
    Py_ssize_t count
    Py_ssize_t height

# The `weights` of `weigh_in_order`, if it has any: each load that four rows of outputs make, and last one for no row.
cdef struct SharedTap:
    Py_ssize_t offset
    Py_ssize_t rows  # a bit for each that has a weight for it
    double[LINE_ROWS] weights

# The values of `box_spread`, for each of its two axes.
cdef struct BoxSide:
    Py_ssize_t taps
    Py_ssize_t first, end  # of the cells that count

# The values of `add_terms`. A term is a cell times each of the outer weights, and then times one or two of its own.
cdef struct Terms:
    Py_ssize_t count, pitch  # the weights have two rows for each term, with an entry for each output
    const double* weights
    bint has_two_weights
    const double* outer_weights
    int outer_count

# Returns 1 if it wrote 0 for a NaN.
ctypedef int (*Loop)(const void* source, void* target, const Plane*, const Operands*) noexcept nogil

# All that the choice of an algorithm needs to know of some weights' values.
cdef struct Traits:
    double total
    double magnitude  # the sum of their sizes; not finite if a weight is not
    double lowest
    double highest
    double faintest  # the least size that is not 0
    bint has_zeros
    bint is_whole

# Indexed by element type. NULL where there is no such loop.
cdef struct Loops:
    int vector_bytes
    int tile_side  # of `weigh`'s tile of registers
    int column_height  # the most that `weigh` takes
    void (*survey)(const double* weights, Py_ssize_t count, Traits*) noexcept nogil
    Loop[TYPES] move, swap, combine, slide_down, slide_along, weigh_down, weigh_along, weigh_dot, pointwise, hide
    Loop[TYPES] difference, scan_along, line_down, line_along, weigh_mirrored
    Loop[TYPES][TYPES] convert
    Loop weigh_in_order, cell_moments, merge_moments, box_spread, add_terms, pick


cdef inline int size_of(int element) noexcept nogil:
    return 2 << (element - F2) if element >= F2 else 1 << (element >> 1)


cdef inline int narrow_type(int element) noexcept nogil:
    return (AS_UINT8 if element == U1 else AS_UINT16 if element == U2 else AS_INT16 if element == I2
            else AS_FLOAT32 if element == F4 else OWN_TYPE)


cdef inline bint is_float(int element) noexcept nogil:
    return element >= F2


cdef inline bint is_signed(int element) noexcept nogil:
    return element >= F2 or element & 1
