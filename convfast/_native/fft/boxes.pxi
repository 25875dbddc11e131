# A tile's outputs in boxes, which is how doubts are tracked and direct sums are made.
#
# A box is four groups of cells: one under the other, or end to end in a tile that is one line.

cdef double RUN_NANOSECONDS = 1e6  # the most for one call of the direct sums, unless one box takes more
cdef double BOX_NANOSECONDS = 60  # to stage a box's input, and so on
cdef Size MOST_BOXES_IN_RUN = 512


cdef inline Size box_side(Tile* tile, int axis) noexcept nogil:
    cdef int rank = tile.tiling.rank
    return 4 * GROUP if rank == 1 else GROUP if axis == rank - 1 else 4 if axis == rank - 2 else 1


cdef inline Size boxes_across(Tile* tile) noexcept nogil:
    return tile.box_shape[tile.tiling.rank - 1]


cdef void open_boxes(Tile* tile) noexcept nogil:
    cdef int axis
    tile.box_rows = 1
    for axis in range(tile.tiling.rank):
        tile.box_shape[axis] = divide_up(tile.reach[axis], box_side(tile, axis))
        tile.box_rows *= tile.box_shape[axis] if axis < tile.tiling.rank - 1 else 1
    memset(tile.boxes, DOUBTFUL, tile.box_rows * boxes_across(tile))


cdef void change_boxes(Tile* tile, uint8_t old, uint8_t new) noexcept nogil:
    cdef uint8_t* boxes = tile.boxes
    cdef Size i
    for i in range(tile.box_rows * boxes_across(tile)):
        boxes[i] = new if boxes[i] == old else boxes[i]


cdef double box_nanoseconds(Tile* tile) noexcept nogil:
    cdef double outputs = 4 * GROUP
    cdef int axis
    for axis in range(tile.tiling.rank):
        outputs /= tile.tiling.axes[axis].stride
    return BOX_NANOSECONDS + outputs * tile.task.direct_nanoseconds


cdef Size count_boxes(Tile* tile, uint8_t state) noexcept nogil:
    cdef const uint8_t* boxes = tile.boxes
    cdef Size i
    cdef unsigned count = 0
    for i in range(tile.box_rows * boxes_across(tile)):
        count += boxes[i] == state
    return count


cdef double direct_nanoseconds(Tile* tile, uint8_t state) noexcept nogil:
    """For the boxes in one state. Those at the ends of a line may have few taps that meet data."""
    cdef double each = box_nanoseconds(tile), total = count_boxes(tile, state) * each, share
    cdef Size last = boxes_across(tile) - 1, box, low, high, first, end
    cdef int step
    for step in range(-1 if total and tile.tiling.rank == 1 and tile.task.may_clip else 2, 2, 2):
        box = 0 if step > 0 else last
        while 0 <= 2 * box < last if step > 0 else last < 2 * box:
            low, high = 4 * GROUP * box, 4 * GROUP * (box + 1)
            share = clip_taps(tile, &low, &high, &first, &end) / LARGEST_CLIPPED_SHARE
            if share >= 1:
                break
            total, box = total - (tile.boxes[box] == state) * (1 - share) * (each - BOX_NANOSECONDS), box + step
    return total


cdef struct Stretch:
    # Boxes side by side, and the corners of the first.
    uint8_t* states
    Size count
    Size[MOST_TILE_AXES] low
    Size[MOST_TILE_AXES] high


cdef bint find_stretch(Stretch* stretch, Tile* tile, Size piece, uint8_t state) noexcept nogil:
    """A piece of up to `amount` boxes. Returns whether any is in this state."""
    cdef int last = tile.tiling.rank - 1, axis
    cdef Size row = piece, index = 0, across
    if boxes_across(tile) > tile.amount:
        across = divide_up(boxes_across(tile), tile.amount)
        row, index = piece // across, piece % across * tile.amount
    stretch.states = tile.boxes + row * boxes_across(tile) + index
    stretch.count = min(tile.amount, boxes_across(tile) - index)
    if memchr(stretch.states, state, stretch.count) == NULL:
        return False
    for axis in range(last, -1, -1):
        if 0 < axis < last:
            index, row = row % tile.box_shape[axis], row // tile.box_shape[axis]
        elif axis < last:
            index = row
        stretch.low[axis], stretch.high[axis] = index * box_side(tile, axis), (index + 1) * box_side(tile, axis)
    return True


cdef int share_boxes(Tile* tile, Stage stage, void* cells, Size at_once, double nanoseconds) noexcept nogil:
    tile.amount = at_once
    return share(tile, stage, cells, tile.box_rows * divide_up(boxes_across(tile), at_once), nanoseconds)


cdef int finish_runs_piece(real* cells, Tile* tile, Size piece, char* scratch) noexcept nogil:
    """Write the runs of boxes that are sure, or else sum those that are left for it: `mode` is their state."""
    cdef BoxFunction finish = tile.task.write if tile.mode == SURE else tile.task.sum_directly
    cdef int last = tile.tiling.rank - 1, flags = 0
    cdef Stretch stretch
    cdef FftBox box
    if not find_stretch(&stretch, tile, piece, tile.mode):
        return 0
    cdef Size side = box_side(tile, last), origin = stretch.low[last], first = 0, end
    while first < stretch.count:
        end = first + 1
        if stretch.states[first] == tile.mode:
            stretch.low[last], stretch.high[last] = origin + first * side, origin + end * side
            if tile.mode != SURE and is_better_clipped(tile, stretch.low, stretch.high):
                flags, first = flags | sum_clipped(<real*>scratch, tile, stretch.low, stretch.high), end
                continue
            while end < stretch.count and stretch.states[end] == tile.mode and origin + end * side != tile.half:
                end += 1
            stretch.high[last] = origin + end * side
            if find_box(&box, cells, tile, stretch.low, stretch.high, False):
                flags |= finish(tile.task.context, &box, scratch)
        first = end
    return flags


cdef void write_sure_boxes(real* cells, Tile* tile) noexcept nogil:
    tile.mode = SURE
    tile.flags |= share_boxes(tile, <Stage>finish_runs_piece[real], cells, MOST_BOXES_IN_RUN, tile.visit_nanoseconds)


cdef void sum_remaining_boxes(real* cells, Tile* tile) noexcept nogil:
    change_boxes(tile, DOUBTFUL, FOR_DIRECT_SUMS)
    cdef double nanoseconds = direct_nanoseconds(tile, FOR_DIRECT_SUMS)
    cdef Size at_once = <Size>min(RUN_NANOSECONDS / box_nanoseconds(tile) + 1, MOST_BOXES_IN_RUN)
    if not nanoseconds:
        return
    spend(tile, nanoseconds)
    cdef bint are_all = count_boxes(tile, FOR_DIRECT_SUMS) == tile.box_rows * boxes_across(tile)
    if are_all and nanoseconds < 10 * RUN_NANOSECONDS and tile.task.sum_directly != NULL:
        tile.flags |= share(tile, <Stage>sum_piece[real], cells, tile.pieces, nanoseconds)  # with less halo than runs
    else:
        tile.mode = FOR_DIRECT_SUMS
        tile.flags |= share_boxes(tile, <Stage>finish_runs_piece[real], cells, at_once, nanoseconds)
