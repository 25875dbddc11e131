# Hands a tile of any number of dimensions to the loops, as regions of two.

# Which of the loops' axes a region's rows and columns follow. Any other axis that has taps makes layers.
cdef struct Orientation:
    int row_axis  # -1 if there is none
    int column_axis

# The values of the step.
cdef struct Selecting:
    const Selection* selection
    Select select
    Orientation orientation
    Size layer_bytes  # the scratch starts with the layers' offsets, and the workspace follows

# The outputs along one axis that read the same evenly spaced elements.
cdef struct Phase:
    Size outputs
    Size source, target  # the first one's offsets
    Size source_step, target_step
    Size first, end  # of the elements that count


cdef inline Size first_element_from(const Tile* tile, int index, Size position) noexcept nogil:
    """The first of the tile's elements along an axis that lies at a position of the array, or after."""
    cdef Size start = tile.first[index] * tile.axes[index].stride - tile.axes[index].before
    return divide_up(max(position - start, 0), tile.cuts[index].spacing)


cdef inline (Size, Size) counted_elements(const Tile* tile, int index) noexcept nogil:
    """An axis that is staged in segments has its ignored cells masked instead."""
    cdef const Axis* axis = tile.axes + index
    if tile.cuts[index].segments > 1:
        return 0, tile.cuts[index].extent
    return (first_element_from(tile, index, 0) if axis.border == IGNORE else 0,
            first_element_from(tile, index, counted_end(axis)))


cdef Phase phase_of(const Step* step, const Tile* tile, int index, Size number) noexcept nogil:
    """Every `dilation`-th output, from output `number`."""
    if index < 0:
        return Phase(1, 0, 0, 0, 0, 0, 1)
    cdef Size lag = tile.cuts[index].dilation, skipped = number * tile.cuts[index].stride
    cdef Size source = step.source.spans[index].stride, target = step.target.spans[index].stride
    first, end = counted_elements(tile, index)
    return Phase(divide_up(tile.count[index] - number, lag), skipped * source, number * target, lag * source,
                 lag * target, divide_up(max(first - skipped, 0), lag), divide_up(max(end - skipped, 0), lag))


cdef Phase whole_rows(const Step* step, const Tile* tile) noexcept nogil:
    """For a network: an output at every element of the lane axis, whatever its stride, and for every channel."""
    cdef int lane = tile.lane_axis
    cdef Size channels = channels_of(tile), size = step.source.spans[tile.ndim - 1].stride
    first, end = counted_elements(tile, lane)
    return Phase(extent_of(step.target.spans + lane, tile.count[lane]) * channels, 0, 0, size, size, first * channels,
                 end * channels)


cdef inline Size channels_of(const Tile* tile) noexcept nogil:
    return tile.count[tile.ndim - 1] if tile.lane_axis < tile.ndim - 1 else 1


cdef void select_plane(const Step* step, const Tile* tile, const char* source, char* target,
                       char* scratch) noexcept nogil:
    cdef const Selecting* selecting = <const Selecting*>step.action.operands.values
    cdef int row_axis = selecting.orientation.row_axis, column_axis = selecting.orientation.column_axis
    cdef bint in_lanes = selecting.selection.method == BY_NETWORK
    cdef Size lag = tile.cuts[column_axis].dilation, row, column
    cdef Phase down, along
    cdef Region region
    region.layers, region.lag = <Size*>scratch, lag * channels_of(tile) if in_lanes else 1
    region.mask = step.action.operands.taps[1] if step.action.operands.count > 1 else 0
    region.has_slack = step.source.slot == SCRATCH
    for row in range(1 if row_axis < 0 else min(tile.cuts[row_axis].dilation, tile.count[row_axis])):
        down = phase_of(step, tile, row_axis, row)
        region.rows, region.first_row, region.end_row = down.outputs, down.first, down.end
        region.source_pitch, region.target_pitch = down.source_step, down.target_step
        for column in range(1 if in_lanes else min(lag, tile.count[column_axis])):
            along = whole_rows(step, tile) if in_lanes else phase_of(step, tile, column_axis, column)
            region.columns, region.first_element, region.end_element = along.outputs, along.first, along.end
            region.source_step, region.target_step = along.source_step, along.target_step
            region.source, region.target = source + down.source + along.source, target + down.target + along.target
            selecting.select(NULL, selecting.selection, &region, scratch + selecting.layer_bytes)


cdef void select_planes(const Step* step, const Tile* tile, int index, Size* place, const char* source, char* target,
                        char* scratch) noexcept nogil:
    """For each `place` along the axes from `index` on that a region does not span."""
    cdef const Selecting* selecting = <const Selecting*>step.action.operands.values
    cdef Size output
    if index == (tile.lane_axis + 1 if selecting.selection.method == BY_NETWORK else tile.ndim):
        list_layers(step, tile, selecting.orientation, place, index, <Size*>scratch)
        select_plane(step, tile, source, target, scratch)
    elif index in (selecting.orientation.row_axis, selecting.orientation.column_axis):
        select_planes(step, tile, index + 1, place, source, target, scratch)
    else:
        for output in range(tile.count[index]):
            place[index] = output * tile.cuts[index].stride
            select_planes(step, tile, index + 1, place, source + place[index] * step.source.spans[index].stride,
                          target + output * step.target.spans[index].stride, scratch)


cdef void list_layers(const Step* step, const Tile* tile, Orientation orientation, const Size* place, int ndim,
                      Size* layers) noexcept nogil:
    """Their offsets from the first, with the last axis varying fastest."""
    cdef Size count = 1, tap, layer, element
    cdef int index
    layers[0] = 0
    for index in range(ndim - 1, -1, -1):
        if index == orientation.row_axis or index == orientation.column_axis:
            continue
        first, end = counted_elements(tile, index)
        for tap in range(tile.axes[index].taps - 1, -1, -1):
            element = tap * tile.cuts[index].dilation
            for layer in range(count):
                layers[tap * count + layer] = (
                    layers[layer] + element * step.source.spans[index].stride
                    if layers[layer] != IGNORED_LAYER and first <= place[index] + element < end else IGNORED_LAYER)
        count *= tile.axes[index].taps


cdef void select_tile(const Step* step, const Tile* tile, const char* source, char* target,
                      char* scratch) noexcept nogil:
    cdef Size[MAX_AXES] place
    select_planes(step, tile, 0, place, source, target, scratch)
