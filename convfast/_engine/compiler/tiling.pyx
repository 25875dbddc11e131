"""In which order the loops meet the axes, how the result is cut into tiles, and a stage in two.

Nothing here depends on the number of threads, so neither does any result.
"""

cimport cython
from libc.math cimport INFINITY, log2
from libc.string cimport memcpy

from convfast._engine.core.geometry cimport (MAX_AXES, batch_axis, common_divisor, distance, divide_up, is_batch,
                                             round_up, span_of, window_outputs)
from convfast._engine.core.layout cimport NO_MASK, moved, pack_strides
from convfast._engine.runtime.plan cimport miniature
from convfast._native.loop cimport size_of

from convfast._engine.core import costs

cdef double CYCLE_NANOSECONDS = costs.CYCLE_NANOSECONDS, SHARE_NANOSECONDS = costs.SHARE_NANOSECONDS
cdef double STAGING_CYCLES = costs.STAGING_CYCLES, MOSTLY_HALO = costs.MOSTLY_HALO
cdef double L2_BYTES = costs.L2_BYTES, TILE_BYTES = costs.TILE_BYTES, TILE_NANOSECONDS = costs.TILE_NANOSECONDS
cdef double ROW_OVERHEAD_BYTES = costs.ROW_OVERHEAD_BYTES, TILE_OVERHEAD_BYTES = costs.TILE_OVERHEAD_BYTES
cdef double SMALL_TEMPORARY_BYTES = costs.SMALL_TEMPORARY_BYTES, APART_TEMPORARY_BYTES = costs.APART_TEMPORARY_BYTES
cdef double PIECE_HALO = costs.PIECE_HALO, WAKE_NANOSECONDS = costs.WAKE_NANOSECONDS
cdef Size SHORTEST_ROW = costs.SHORTEST_ROW, LONGEST_UNTILED_AXIS = costs.LONGEST_UNTILED_AXIS
cdef int MOST_TEMPORARIES = costs.MOST_TEMPORARIES

cdef struct Score:
    double cost  # of an output, relative to that in other tiles
    double footprint
    double first_growth  # of the rows, by a halo that only the first pass meets
    bint is_too_large


cdef Cut cut_of(const Axis* axis, Size tile) noexcept:
    cdef Size common = axis.stride, stride = 1, dilation = axis.dilation, reach
    if axis.stride > 1:
        common = common_divisor(axis.stride, axis.dilation) if axis.taps > 1 else axis.stride
        stride, dilation = axis.stride // common, max(axis.dilation // common, 1)
    reach = (axis.taps - 1) * dilation + 1
    if 2.0 * axis.taps * tile < (tile - 1) * stride + reach:
        return Cut(0, tile, axis.stride, axis.taps, 1, tile, (axis.taps - 1) * tile + 1, axis.taps * tile, 0, 0)
    return Cut(0, tile, common, 1, stride, dilation, reach, (tile - 1) * stride + reach, 0, 0)


cdef inline bint is_item_axis(Tiling tiling, int array_axis) noexcept:
    return tiling.demand.item_axes >> array_axis & 1


cdef inline bint interleaves(Tiling tiling) noexcept:
    """Whether the last axis is a few channels, which lie side by side in rows along the one before."""
    cdef const Axis* last = tiling.axes + tiling.ndim - 1
    return (tiling.ndim > 1 and is_batch(last) and last.size < tiling.lanes * (1 if (last - 1).stride > 1 else 4)
            and not is_item_axis(tiling, tiling.cuts[tiling.ndim - 1].array_axis))


cdef inline bint are_adjacent(const Operand* operand, int outer, int inner, Size size) noexcept:
    return operand.strides[outer] == operand.strides[inner] * size and (
        operand.mask_slot == NO_MASK or operand.mask_strides[outer] == operand.mask_strides[inner] * size)


cdef void order_axes(Tiling tiling, const Axis* window, const Operand* source, const Operand* destination) noexcept:
    """Outermost in the source's memory first."""
    cdef int[MAX_AXES] kept
    cdef double[MAX_AXES] gaps
    cdef int count = 0, place, index, last, longest = -1
    cdef double gap, length = 1
    for index in range(tiling.schedule.ndim):
        if is_batch(window + index) and window[index].size == 1:
            continue
        gap = distance(source.strides[index]) if source.strides[index] and window[index].size > 1 else 1e30
        gap = INFINITY if is_item_axis(tiling, index) else gap
        place, count = count, count + 1
        while place and gaps[place - 1] < gap:
            kept[place], gaps[place], place = kept[place - 1], gaps[place - 1], place - 1
        kept[place], gaps[place] = index, gap
    if count == 0:
        kept[0], count = 0, 1
    tiling.axes[0], tiling.cuts[0].array_axis, last = window[kept[0]], kept[0], 0
    for place in range(1, count):
        index = kept[place]
        if (tiling.demand.joins and is_batch(window + index) and is_batch(tiling.axes + last)
                and not is_item_axis(tiling, kept[place - 1])
                and are_adjacent(source, kept[place - 1], index, window[index].size)
                and are_adjacent(destination, kept[place - 1], index, window[index].size)):
            tiling.axes[last] = batch_axis(tiling.axes[last].size * window[index].size)
        else:
            last += 1
            tiling.axes[last] = window[index]
        tiling.cuts[last].array_axis = index
    tiling.ndim = last + 1

    # Rows that cannot fill a vector cost more than transposing while staging does.
    for place in range(last - interleaves(tiling), last + 1):
        length *= max(tiling.axes[place].outputs * tiling.axes[place].stride, tiling.axes[place].taps)
    for place in range(last + 1 if length <= SHORTEST_ROW else 0):
        if not is_item_axis(tiling, tiling.cuts[place].array_axis) and tiling.axes[place].outputs > 4 * SHORTEST_ROW:
            if longest < 0 or tiling.axes[place].outputs >= min(tiling.axes[longest].outputs, 256):
                longest = place
    for place in range(longest if longest >= 0 else last, last):
        tiling.axes[place], tiling.axes[place + 1] = tiling.axes[place + 1], tiling.axes[place]
        tiling.cuts[place], tiling.cuts[place + 1] = tiling.cuts[place + 1], tiling.cuts[place]


cdef Score score(Tiling tiling, const Size* tile) noexcept:
    cdef const Demand* demand = &tiling.demand
    cdef double rows = 1, outputs = 1, strides = 1, row_bytes = 0, cost, footprint, nanoseconds
    cdef double first_growth = demand.first_halo_share == demand.halo_share
    cdef Size extent
    for index in range(tiling.ndim):
        extent = cut_of(tiling.axes + index, tile[index]).extent
        outputs, strides = outputs * tile[index], strides * tiling.axes[index].stride
        if index < tiling.lane_axis:
            rows *= extent
            if not first_growth and tiling.axes[index].taps > 1:
                first_growth = max(extent / <double>(tile[index] * tiling.axes[index].stride), 1)
        elif index == tiling.lane_axis:
            if demand.descends:  # the margins are only copies
                extent = min(extent, tiling.axes[index].size + tile[index] // 8)
            row_bytes = round_up(extent * tiling.channels * demand.itemsize, 64)
    first_growth = max(first_growth, 1)
    cdef double later_rows = rows / first_growth
    footprint, nanoseconds = (rows + later_rows * (demand.blocks - 1)) * row_bytes, outputs * tiling.output_nanoseconds
    rows = demand.halo_share * later_rows + demand.first_halo_share * (rows - later_rows)
    cost = (rows * (row_bytes + ROW_OVERHEAD_BYTES) + demand.halo_share * TILE_OVERHEAD_BYTES) / outputs
    cached = footprint - demand.descends * (first_growth - 1) * later_rows * row_bytes
    if cached > L2_BYTES:
        cost *= 1 + 0.25 * min(log2(cached / L2_BYTES), 3)
    cost += (1 - demand.halo_share) * demand.itemsize * strides
    if tiling.serial_nanoseconds > 2 * WAKE_NANOSECONDS:  # threads idle while the last tile finishes
        cost *= 1 + 2 * nanoseconds / tiling.serial_nanoseconds
    return Score(cost, footprint, first_growth, footprint > tiling.most_bytes or nanoseconds > TILE_NANOSECONDS)


cdef void choose_tile(Tiling tiling, Size* best) noexcept:
    """Start from one register tile, keep doubling the side that gains most, and take the best seen."""
    cdef Size[MAX_AXES] limits, units, tile
    cdef Size side = tiling.schedule.loops.tile_side, lanes = side * tiling.lanes, before, grown = 0, pieces
    cdef int ndim = tiling.ndim, untiled = tiling.loop_axis(tiling.demand.untiled_axis), index, chosen
    cdef double lowest, cost
    cdef Score tried
    for index in range(ndim):
        best[index] = 1 if is_item_axis(tiling, tiling.cuts[index].array_axis) else tiling.axes[index].outputs
        limits[index] = best[index]
    if tiling.serial_nanoseconds <= 2 * WAKE_NANOSECONDS and score(tiling, limits).footprint <= L2_BYTES:
        # A brief job is not worth a search. Its halves serve two threads, if it comes in a run.
        if tiling.serial_nanoseconds > 2 * SHARE_NANOSECONDS and untiled != 0 and best[0] >= tiling.axes.taps:
            best[0] = min(round_up(divide_up(best[0], 2), side if tiling.lane_axis else lanes), best[0])
        return
    for index in range(ndim):
        units[index] = side if tiling.axes[index].taps > 1 or index == tiling.lane_axis - 1 else 1
    units[tiling.lane_axis] = lanes // common_divisor(tiling.channels, lanes)
    for _ in range(2):  # from single outputs, if a register tile is too large
        for index in range(ndim):
            tile[index] = min(units[index] if index != untiled and index <= tiling.lane_axis else limits[index],
                              limits[index])
        tried = score(tiling, tile)
        if not tried.is_too_large:
            break
        for index in range(ndim):
            units[index] = 1
    cost, lowest = tried.cost, INFINITY
    while cost <= 1.25 * lowest:
        if cost < lowest:
            lowest = cost
            memcpy(best, tile, ndim * sizeof(Size))
        cost, chosen = INFINITY, -1
        for index in range(ndim):
            before = tile[index]
            if before < limits[index]:
                pieces = max(divide_up(limits[index], before) // 2, 1)  # of equal size, so that the last is no sliver
                tile[index] = min(round_up(divide_up(limits[index], pieces), units[index]), limits[index])
                tried = score(tiling, tile)
                if not tried.is_too_large and tried.cost <= cost:
                    cost, chosen, grown = tried.cost, index, tile[index]
                tile[index] = before
        if chosen < 0:
            return
        tile[chosen] = grown


cdef Tiling tiling_for(Schedule schedule, const Axis* window, const Operand* source, const Operand* destination,
                       Demand demand):
    cdef Tiling tiling = Tiling.__new__(Tiling)
    cdef Size[MAX_AXES] tile
    cdef double window_bytes, staged = 1, kept = 1, outputs, row
    cdef int index, array_axis
    tiling.schedule, tiling.demand, tiling.lanes = schedule, demand, schedule.loops.vector_bytes // demand.itemsize
    tiling.axes, tiling.cuts = schedule.new_window(NULL), <Cut*>schedule.arena.take(schedule.ndim * sizeof(Cut))
    order_axes(tiling, window, source, destination)
    tiling.demand.descends &= source.strides[tiling.cuts[tiling.ndim - 1].array_axis] == size_of(source.type)
    tiling.lane_axis = tiling.ndim - 1 - interleaves(tiling)
    tiling.channels = tiling.axes[tiling.ndim - 1].size if tiling.lane_axis < tiling.ndim - 1 else 1

    outputs, row = window_outputs(tiling.axes, tiling.ndim), tiling.axes[tiling.lane_axis].outputs * tiling.channels
    tiling.output_nanoseconds = demand.cycles * CYCLE_NANOSECONDS * divide_up(<Size>row, tiling.lanes) / row
    tiling.serial_nanoseconds = outputs * tiling.output_nanoseconds
    window_bytes = tiling.channels * demand.itemsize
    for index in range(tiling.ndim):
        window_bytes *= cut_of(tiling.axes + index, 1).extent
    tiling.most_bytes = max(TILE_BYTES, 4 * window_bytes * demand.blocks)
    choose_tile(tiling, tile)
    for index in range(tiling.ndim):
        array_axis = tiling.cuts[index].array_axis
        if miniature and index <= tiling.lane_axis and array_axis != demand.untiled_axis:
            tile[index] = min(tile[index], 5 if index < tiling.lane_axis else 3 * tiling.lanes + 1)
        tiling.cuts[index] = cut_of(tiling.axes + index, tile[index])
        tiling.cuts[index].array_axis = array_axis
        staged, kept = staged * tiling.cuts[index].extent, kept * tile[index] * tiling.cuts[index].stride
    tiling.footprint = staged * demand.blocks * demand.itemsize
    cdef double growth = score(tiling, tile).first_growth
    growth /= 1 + demand.first_halo_share * (growth - 1)
    tiling.is_mostly_halo = staged / growth > MOSTLY_HALO * kept and tiling.footprint > L2_BYTES
    tiling.nanoseconds = (tiling.serial_nanoseconds
                          + outputs * (staged / kept - 1) * STAGING_CYCLES * CYCLE_NANOSECONDS / tiling.lanes)
    return tiling


cdef bint cut_into_pieces(Tiling tiling, Split* halves, int whole_axis, double room) noexcept:
    """Halve the middle's sides, where that adds the least halo, until it has room. False if it cannot."""
    cdef Size* sides = halves.sides
    cdef int ndim = tiling.schedule.ndim, first_pass = MAX_AXES, chosen, rank
    cdef double elements, halo, least
    for index in range(ndim):
        if halves.inner[index].taps > 1:
            first_pass = min(tiling.loop_axis(index), first_pass)
    while True:
        elements, least, chosen, halves.pieces = 1, PIECE_HALO, -1, 1
        for index in range(ndim):
            axis, rank = halves.inner + index, tiling.loop_axis(index)
            elements, halves.pieces = elements * sides[index], halves.pieces * divide_up(axis.outputs, sides[index])
            if index == whole_axis or sides[index] == 1 or span_of(axis) > axis.size:
                continue
            # The first pass's halo is only staged, and shorter rows have a cost of their own.
            halo = (span_of(axis) - 1.0) / axis.stride * (0.25 if rank == first_pass else 1)
            halo = (halo + (ROW_OVERHEAD_BYTES / 8 if rank >= tiling.lane_axis else 0)) / (sides[index] // 2)
            if halo < least:
                least, chosen = halo, index
        if chosen < 0 or elements <= room:
            return elements <= room
        sides[chosen] = divide_up(sides[chosen], 2)


@cython.final
@cython.no_gc
@cython.freelist(8)
cdef class Tiling:
    """A window's axes in loop order, with a cut for each.

    Rows run along `lane_axis`. If that is not the last axis, the last holds `channels` interleaved channels.
    """

    cdef int loop_axis(self, int array_axis) noexcept:
        """Where the loops meet an axis of the array, or -1."""
        for index in range(self.ndim):
            if self.cuts[index].array_axis == array_axis:
                return index
        return -1

    cdef int longest_outer_axis(self) noexcept:
        """The array's axis with the longest window, but for the innermost that has one; or -1."""
        cdef int longest = -1, previous = -1
        for index in range(self.ndim):
            if self.axes[index].taps > 1:
                if previous >= 0 and (longest < 0 or span_of(self.axes + previous) > span_of(self.axes + longest)):
                    longest = previous
                previous = index
        return -1 if longest < 0 else self.cuts[longest].array_axis

    cdef bint split(self, const Axis* window, int axis, Operand destination, int middle_type, int parts, bint apart,
                    Split* halves, bint in_pieces=False) except -1:
        """Give an axis a stage of its own, where tiles would be mostly halo. False if that takes too much memory.

        The destination holds the middle if it can, unless that should be `apart`. Otherwise a temporary does, but
        only one that is small or not much larger than fused tiles would be. It may be so `in_pieces`.
        """
        cdef Schedule schedule = self.schedule
        cdef Size* shape = <Size*>schedule.arena.take(2 * schedule.ndim * sizeof(Size))
        cdef Size* strides = shape + schedule.ndim
        cdef Size part_bytes
        halves.inner, halves.outer = schedule.new_window(window), schedule.new_window(window)
        halves.inner[axis] = batch_axis(window[axis].size)
        for index in range(schedule.ndim):
            shape[index] = halves.inner[index].outputs
            if index != axis:
                halves.outer[index] = batch_axis(shape[index])
        halves.pieces, halves.sides = 1, shape
        cdef double room = max(APART_TEMPORARY_BYTES if apart else SMALL_TEMPORARY_BYTES, self.footprint)
        room /= size_of(middle_type)
        cdef bint is_affordable = window_outputs(halves.inner, schedule.ndim) <= room
        cdef bint is_reusable = (destination.type == middle_type and destination.parts == parts
                                 and window[axis].outputs == window[axis].size <= LONGEST_UNTILED_AXIS)
        if in_pieces and not (is_reusable or is_affordable):
            is_affordable = cut_into_pieces(self, halves, axis, room)
        is_affordable &= schedule.temporaries < MOST_TEMPORARIES
        if is_reusable and not (apart and is_affordable):
            halves.middle, halves.untiled_axis = destination, axis
            halves.middle.mask_slot = NO_MASK
        elif is_affordable:
            part_bytes = pack_strides(strides, shape, schedule.ndim, size_of(middle_type), schedule.source.strides)
            halves.middle = Operand(schedule.add_temporary(part_bytes * parts), 0, strides, middle_type, False, False,
                                    parts, part_bytes, NO_MASK, 0, NULL)
            halves.untiled_axis = -1
        return is_reusable or is_affordable

    cdef Split piece(self, Split whole, Size number, Operand* source, Operand* destination) except *:
        """The halves for one piece of the result. The operands are moved to it."""
        cdef Split piece = whole
        cdef Axis* axis
        cdef Size across, first, count
        piece.inner, piece.outer = self.schedule.new_window(whole.inner), self.schedule.new_window(whole.outer)
        for index in range(self.schedule.ndim):
            axis = piece.inner + index
            across = divide_up(axis.outputs, whole.sides[index])
            if across == 1:
                continue
            first, number = number % across * whole.sides[index], number // across
            count = min(whole.sides[index], axis.outputs - first)
            if is_batch(axis):
                source[0], axis.size = moved(source[0], index, first), count
            else:
                axis.before -= first * axis.stride
            axis.outputs, piece.outer[index] = count, batch_axis(count)
            destination[0] = moved(destination[0], index, first)
        return piece
