# What the planner of a median tells its loops.

from libc.stdint cimport uint32_t

from convfast._native.loop cimport TYPES

cdef enum Rule:  # what a window of `count` cells gives
    MEDIAN  # the middle cell, or the mean of the two
    LINEAR  # interpolated at the position `quantile * (count - 1)` among the sorted cells
    NEAREST  # the cell nearest to that position

cdef enum Method:
    BY_NETWORK
    BY_SORTING
    BY_HISTOGRAM

# Adjacent cells in one row of a window. A window of more than two dimensions is a stack of layers.
cdef struct Segment:
    int layer
    int row
    int column
    int length

cdef struct Cells:
    const Segment* segments
    Py_ssize_t segment_count
    Py_ssize_t count

# How a window changes from one output to the next. Both lists are placed relative to the first of the two.
cdef struct Move:
    Cells entering
    Cells leaving

# A network is a list of instructions: one of these, a count, and then that many groups of operands.
# A slot is the byte offset of two vectors in the workspace.
cdef enum:
    END = 0
    SORT_MOST = 8  # an instruction of up to this value sorts that many inputs, which come in order, into slots
    PICK = 9  # pairs of slots; the least of each pair's greater goes to one last slot
    MERGE = 16  # MERGE * a + b: the slots of a sorted values, those of b more, and a + b slots for all, sorted

cdef enum:
    UNUSED_SLOT = 0  # takes the values that nothing reads
    HIGHEST_SLOT = 1  # pads a short list

# Sorts as much of a column of windows as it takes to find the ranks from `first` to `last` in each.
cdef struct Network:
    int first
    int last
    const uint32_t* instructions
    const uint32_t* inputs  # for each load, an index into the column's cells
    Py_ssize_t loads
    const uint32_t* results  # a slot for each window and rank
    Py_ssize_t slots

cdef enum:
    TALLY_BITS = 10  # a network's window has fewer than 2**TALLY_BITS cells
    COMPILED_ROWS = 4

cdef struct Selection:
    Rule rule
    double quantile
    bint omits_nan
    Method method
    int layers
    int height
    int width
    int row_stride
    int column_stride  # 1 unless BY_SORTING
    Cells window
    Move down
    Move along
    int block_rows  # the most outputs that are found together
    int block_columns
    # BY_NETWORK:
    Cells column  # those of a block's windows, in one lane
    Network exact
    Network band  # gives a few more ranks, for windows with missing cells
    int compiled_side  # 3 or 5 if the window is that square, and its median is wanted
    const Selection* edge  # if not NULL, the same for blocks only as tall as an ignored border reaches, or as wide

# A plane of outputs, and where their cells lie. Rows and elements are counted from the first output's first cell.
cdef struct Region:
    Py_ssize_t rows  # of outputs
    Py_ssize_t columns
    char* target
    Py_ssize_t target_pitch  # in bytes, as are all steps and offsets
    Py_ssize_t target_step
    const char* source
    Py_ssize_t source_pitch
    Py_ssize_t source_step
    Py_ssize_t lag  # elements between neighbouring cells of a window; 1 if the columns have a stride
    const Py_ssize_t* layers  # the offset of each, or IGNORED_LAYER
    # Cells outside these ranges do not count, and are never read.
    Py_ssize_t first_row
    Py_ssize_t end_row
    Py_ssize_t first_element
    Py_ssize_t end_element
    Py_ssize_t mask  # 0, or the offset to cells of the same type that are not 0 where a cell does not count
    bint has_slack  # whether a slot may be read from anywhere in a row

cdef extern from "Python.h":
    const Py_ssize_t IGNORED_LAYER "PY_SSIZE_T_MIN"

# Its first argument is NULL, and only names the type.
ctypedef void (*Select)(const void*, const Selection*, const Region*, char* workspace) noexcept nogil

# One target's loops.
cdef struct Selectors:
    int slot_bytes
    Py_ssize_t (*workspace_bytes)(const Selection*, const Region*, int size) noexcept nogil
    Select[TYPES] select  # for U1, I2, U2, I8, U8, F4 and F8


cdef inline int lower_rank(Rule rule, double quantile, int count) noexcept nogil:
    if rule == MEDIAN:
        return (count - 1) >> 1
    return <int>(quantile * (count - 1) + (0.5 if rule == NEAREST else 0))


cdef inline int upper_rank(Rule rule, double quantile, int count) noexcept nogil:
    cdef int lower = lower_rank(rule, quantile, count)
    return count >> 1 if rule == MEDIAN else lower + ((rule == LINEAR) & (quantile * (count - 1) > lower))


cdef inline bint interpolates(const Selection* selection) noexcept nogil:
    """Whether a window with all its cells needs two of them."""
    return (upper_rank(selection.rule, selection.quantile, selection.window.count)
            > lower_rank(selection.rule, selection.quantile, selection.window.count))
