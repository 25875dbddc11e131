# The shape of the FFT's tiles, and what they cost.

cdef Size[8] ODD_FACTORS = [1, 3, 5, 9, 15, 25, 27, 45]
cdef double[8] ODD_PASSES = [0, 0.65, 0.95, 1.6, 1.8, 2.1, 2.6, 2.8]  # what each costs, in passes of radix 8

cdef double BYTE_NANOSECONDS = costs.FFT_BYTE_NANOSECONDS, PASS_NANOSECONDS = costs.FFT_PASS_NANOSECONDS
cdef double TILE_NANOSECONDS = costs.FFT_TILE_NANOSECONDS, ROW_NANOSECONDS = costs.FFT_ROW_NANOSECONDS
cdef double SETUP_NANOSECONDS = costs.FFT_SETUP_NANOSECONDS, KERNEL_SHARE = costs.FFT_KERNEL_SHARE
cdef double CACHED_BYTES = costs.FFT_CACHED_BYTES
cdef Size FEWEST_LANES = costs.FFT_FEWEST_LANES


cdef struct AxisCost:
    double length
    double tiles
    double passes


cdef inline double cache_penalty(double size) noexcept nogil:
    """For a tile of this many bytes, beside a spectrum as large."""
    return 1 + min(max(size - CACHED_BYTES, 0) / 1.6e6, 0.5) + min(size / 20e6, 0.8)


cdef inline double tile_nanoseconds(AxisCost tile, double cell_bytes, double slowness) noexcept nogil:
    cdef double size = tile.length * cell_bytes
    cdef double each = BYTE_NANOSECONDS + PASS_NANOSECONDS * tile.passes
    return TILE_NANOSECONDS + size * each * slowness * cache_penalty(size)


cdef inline AxisCost joined(AxisCost a, AxisCost b) noexcept nogil:
    return AxisCost(a.length * b.length, a.tiles * b.tiles, a.passes + b.passes)


cdef bint order_axes(
    FftTiling* tiling, const Axis* window, int ndim, const Size* strides, const Size* item_steps
) noexcept nogil:
    """The filtered axes first, in memory order. If many lines lie side by side within them, they fill the lanes."""
    cdef FftAxis* axes = tiling.axes
    cdef const Axis* given
    cdef int index, place, lanes = -1
    tiling.ndim, tiling.rank = ndim, 0
    for index in range(ndim):
        given, place = window + index, index
        tiling.rank += given.taps > 1
        while place and ((axes[place - 1].taps > 1) < (given.taps > 1) or (axes[place - 1].taps > 1) == (given.taps > 1)
                         and distance(strides[axes[place - 1].index]) < distance(strides[index])):
            axes[place], place = axes[place - 1], place - 1
        axes[place] = FftAxis(index, given.outputs, given.taps, given.stride, given.dilation if given.taps > 1 else 1,
                              span_of(given), 8 * item_steps[index], 0, 0, 1, 1)
    tiling.transformed = tiling.rank
    if not 0 < tiling.rank < MOST_TILE_AXES:
        return False
    for place in range(tiling.rank, ndim):
        if (axes[place].outputs >= FEWEST_LANES and axes[place].stride == 1 and not axes[place].kernel_stride
                and 0 < distance(strides[axes[place].index]) < distance(strides[axes[tiling.rank - 1].index])):
            lanes = place
    for place in range(lanes, tiling.rank, -1):
        axes[place], axes[place - 1] = axes[place - 1], axes[place]
    tiling.rank += lanes >= 0
    return True


cdef Size covering_length(const Axis* axis, bint pads_with_zeros) noexcept nogil:
    """Of one tile for the whole axis. The zeros before the data can serve again after it, since a tile is a circle."""
    cdef Size reach = (axis.outputs - 1) * axis.stride + 1, span = span_of(axis)
    cdef Size shared = min(axis.before, overrun(axis)) if pads_with_zeros and axis.border == CONSTANT else 0
    return max(reach + span - 1 - shared, reach, span)


cdef Size grain_of(FftTiling* tiling, int axis, int lanes) noexcept nogil:
    """What a tile's length must be a multiple of: the leaves take squares of vectors, and a real tile is halved."""
    cdef Size halves = 2 if axis == 0 and not tiling.is_complex else 1
    if tiling.rank == 1:
        return halves * max(lanes * lanes, 4 * GROUP)
    return GROUP if axis == tiling.rank - 1 else halves * max(lanes, 4) if axis == tiling.rank - 2 else halves


cdef double choose_length(
    FftTiling* tiling, int axis, Size covering, AxisCost* costs, double lines, double kernels, int vector_bytes
) noexcept nogil:
    """The best for one axis, given the others. One tile of length `covering` would do for all of it."""
    cdef FftAxis* each = &tiling.axes[axis]
    cdef int itemsize = 8 if tiling.is_double else 4, other, odd
    cdef Size grain = grain_of(tiling, axis, vector_bytes // itemsize), length, outputs
    cdef Size shortest = min(each.span + each.span // 4, covering), longest = max(24 * each.span, 4 * grain, 128)
    if miniature:
        longest = 2 * max(shortest, grain)
    cdef double cell_bytes = itemsize * (1 + tiling.is_complex), slowness = 0.3 + 0.7 * 64 / vector_bytes
    cdef double best = INFINITY, time, total, rows, twos
    cdef bint is_transformed = axis < tiling.transformed
    cdef AxisCost others = AxisCost(1, lines, 0), own, tile
    for other in range(tiling.rank):
        if other != axis:
            others = joined(others, costs[other])
    for odd in range(8 if is_transformed else 2):
        length, twos = ODD_FACTORS[odd] * grain, ilogb(<double>grain)
        while length < shortest:
            length, twos = 2 * length, twos + 1
        while length <= longest and length < 2 * max(covering, grain):
            outputs = each.outputs if length >= covering else length - each.span + 1
            if each.stride > 1 and length < covering:
                outputs = (outputs - 1) // each.stride + 1
            own = AxisCost(length, ceil(<double>each.outputs / outputs), is_transformed * (ODD_PASSES[odd] + twos / 3))
            tile = joined(others, own)
            rows = others.length if axis == tiling.rank - 1 else tile.length / costs[tiling.rank - 1].length
            time = tile_nanoseconds(tile, cell_bytes, slowness) + ROW_NANOSECONDS * rows
            total = time * (tile.tiles + KERNEL_SHARE * kernels)
            if total < best:
                best, costs[axis], each.length, each.tile_outputs = total, own, length, min(outputs, each.outputs)
                tiling.tile_nanoseconds, tiling.tiles = time, <Size>tile.tiles
            length, twos = 2 * length, twos + 1
    return best


cdef double choose_tiles(FftTiling* tiling, const Size* covering, int vector_bytes) noexcept nogil:
    """Set the lengths of the tile's axes, one at a time. Returns the time on one thread."""
    cdef AxisCost[MOST_TILE_AXES] costs
    cdef double lines = 1, kernels = 1, total = 0
    cdef FftAxis* each
    cdef int axis, turn
    for axis in range(tiling.ndim):
        each = &tiling.axes[axis]
        if axis >= tiling.rank:
            lines, kernels = lines * each.outputs, kernels * (each.outputs if each.kernel_stride else 1)
        else:
            costs[axis].length = min(max(5 * each.span, 2 * GROUP), covering[axis])
            costs[axis].tiles, costs[axis].passes = covering[axis] / costs[axis].length, 2
    for turn in range(2 * tiling.rank - 1):
        axis = (2 * tiling.rank - 1 - turn) % tiling.rank
        total = choose_length(tiling, axis, covering[axis], costs, lines, kernels, vector_bytes)
    return total
