from convfast._engine.core.geometry cimport IGNORE, MAX_AXES, Axis, Size, counted_end, divide_up
from convfast._engine.core.layout cimport Arena
from convfast._engine.runtime.plan cimport Stage
from convfast._native.loop cimport Loop, Operands

cdef enum:  # in place of an array's slot
    SCRATCH = -1
    ABSOLUTE = -2  # the offset is the address of a constant

cdef enum:  # kinds of step
    APPLY
    STAGE  # the source is read through the borders
    DESCEND  # the same, but a line of taps runs down the rows on the way
    AVERAGE  # the operands get each window's count of cells, through the first row of scratch
    WHOLE_TILE  # the action's loop is a TileLoop

# How one axis is cut into tiles, and how a tile's input lies along it in scratch: as one stretch of every
# `spacing`-th element or, where that would be mostly gaps, as one of `segments` stretches for each tap.
cdef struct Cut:
    int array_axis
    Size tile
    Size spacing, segments
    Size stride, dilation, reach  # what is left for the loops to apply; `n` outputs use `(n - 1) * stride + reach`
    Size extent  # that, for a whole tile
    Size inner_first, inner_end  # the outputs whose input can be read in place

# For a tile of `n` outputs, a view has `(n - 1) * scale + reach` elements along an axis, `stride` bytes apart.
cdef struct Span:
    Size scale, reach, stride

# A box of elements that moves and shrinks with the tile.
cdef struct View:
    int slot
    int block  # which block of scratch, if the slot is SCRATCH
    int type
    bint swapped
    Size offset
    const Span* spans

# A loop and its operands. If it takes only adjacent, native elements and the data may be neither,
# `gather` and `scatter` are the moves that bring each side through a small buffer.
cdef struct Action:
    Loop loop, gather, scatter
    Operands operands
    Size source_size, target_size
    bint source_swapped, target_swapped

# An action over the elements of the target.
cdef struct Step:
    int kind
    int row_axis  # that runs down the loop's rows; -1 if any may
    Action action
    const Action* fill  # for STAGE: its values are the fill, then the value of an ignored cell
    const Size* item_strides  # if not NULL, the action's values move by these with the tile's first output
    View source, target

cdef struct Extent:
    Size count
    Size source, target  # strides, in bytes

cdef struct Tile:
    const Axis* axes
    const Cut* cuts
    int ndim
    int lane_axis
    Size ahead  # bytes from its outputs' place in the input to what the next tile reads afresh, or 0
    Size[MAX_AXES] first
    Size[MAX_AXES] count
    Extent[MAX_AXES] box

# For work that needs more than a plane. Its workspace is the start of the scratch.
ctypedef void (*TileLoop)(const Step*, const Tile*, const char* source, char* target, char* scratch) noexcept nogil


cdef class Program(Stage):
    cdef Arena arena
    cdef const Axis* axes  # in loop order
    cdef const Cut* cuts
    cdef int ndim, lane_axis
    cdef const Step* staged
    cdef const Step* in_place
    cdef int staged_count, in_place_count
    cdef bint streams
    cdef Size scratch_bytes
    cdef double nanoseconds

    cdef int run_box(self, const Size* first, const Size* count, char** arrays, char* scratch) noexcept nogil


cdef int apply_box(const Action* action, const char* source, char* target, const Extent* box, int ndim,
                   int row_axis) noexcept nogil
cdef void copy_padded(const Action* action, const Action* fill, const Axis* axes, int ndim, const Size* first,
                      const Extent* box, const char* source, char* target) noexcept nogil


cdef inline Size extent_of(const Span* span, Size outputs) noexcept nogil:
    return (outputs - 1) * span.scale + span.reach


cdef inline Size first_element_from(const Tile* tile, int index, Size position) noexcept nogil:
    """The first of the tile's elements along an axis that lies at a position of the array, or after."""
    cdef Size start = tile.first[index] * tile.axes[index].stride - tile.axes[index].before
    return divide_up(max(position - start, 0), tile.cuts[index].spacing)


cdef inline (Size, Size) counted_elements(const Tile* tile, int index) noexcept nogil:
    """The range of a tile's input that is not ignored. Where that is staged in segments, there is none: all of it."""
    cdef const Axis* axis = tile.axes + index
    if tile.cuts[index].segments > 1:
        return 0, tile.cuts[index].extent
    return (first_element_from(tile, index, 0) if axis.border == IGNORE else 0,
            first_element_from(tile, index, counted_end(axis)))


cdef inline Size fill_row_bytes(const Cut* cuts, int lane_axis, Size channels) noexcept nogil:
    """Of the scratch that DESCEND uses, before its table of rows."""
    return 8 * channels * cuts[lane_axis].extent


cdef inline Size channels_of(const Tile* tile) noexcept nogil:
    return tile.count[tile.ndim - 1] if tile.lane_axis < tile.ndim - 1 else 1
