# Direct sums for one box, over only the taps that meet data and not a border of zeros.
#
# The outputs that a transform cannot give are often those at the ends of a full convolution, which have a few products
# out of millions. These sums read the weights as they lie, so they also serve where a kernel is too large to be worth
# the engine's program. They are slower for each product.

cdef enum:
    PATCH_ROWS = 16  # taps that are taken at once, down
    PATCH_COLUMNS = 256  # and along
    PATCH_PITCH = PATCH_COLUMNS + 4 * GROUP
    PATCH_CELLS = (PATCH_ROWS + 3) * PATCH_PITCH

cdef double LARGEST_CLIPPED_SHARE = 0.3  # of the taps, beyond which the engine's sums are quicker


cdef struct Totals:
    # Of a box, compensated, since millions of products go into each.
    double[4 * GROUP] sums
    double[4 * GROUP] lost


cdef double clip_taps(Tile* tile, const Size* low, const Size* high, Size* first, Size* end) noexcept nogil:
    """Find the taps that meet data from the outputs between two corners. Returns their share of all the taps."""
    cdef FftAxis* each
    cdef double share = 1
    cdef int axis
    for axis in range(tile.tiling.rank):
        each = &tile.tiling.axes[axis]
        first[axis] = max(each.data_first - tile.first[axis] - min(high[axis], tile.reach[axis]) + 1, 0)
        end[axis] = max(min(each.data_end - tile.first[axis] - low[axis], each.taps), first[axis])
        share *= <double>(end[axis] - first[axis]) / each.taps
    return share


cdef void add_products(
    Totals* totals, const real* cells, Size step, const char* weights, Size stride, Size taps, double scale
) noexcept nogil:
    """Of one row of taps, with four groups of cells that are `step` apart."""
    cdef Regs[real] sums
    cdef Vec[real] weight
    cdef const real* values = <const real*>&sums
    cdef double term, total
    cdef int L = lanes(cells), k
    cdef Size tap
    for k in range(4 * GROUP // L):
        sums[k] = splat(<real>0)
    for tap in range(taps):
        weight = splat(<real>(scale * (<const double*>(weights + tap * stride))[0]))
        unroll()
        for k in range(32):
            if k * L < 4 * GROUP:
                sums[k] = muladd(load(cells + tap + k * L // GROUP * step + k * L % GROUP), weight, sums[k])
    for k in range(4 * GROUP):
        term = values[k] - totals.lost[k]
        total = totals.sums[k] + term
        term = total - totals.sums[k] - term
        totals.sums[k], totals.lost[k] = total, term if fabs(term) < INFINITY else 0


cdef void add_patch(
    Totals* totals, real* patch, Tile* tile, const FftBox* outputs, const Size* taps, const Size* end
) noexcept nogil:
    """Read the input for the taps from these on, as many as fit, and add their products to each part's totals."""
    cdef FftTask* task = tile.task
    cdef FftAxis* axes = tile.tiling.axes
    cdef int last = tile.tiling.rank - 1, axis, index, part
    cdef Size rows = 1 if last == 0 else min(end[last - 1] - taps[last - 1], PATCH_ROWS), row
    cdef Size columns = min(end[last] - taps[last], PATCH_COLUMNS), step = GROUP if last == 0 else PATCH_PITCH
    cdef const char* weights = tile.weights
    cdef FftBox inputs = outputs[0]
    for axis in range(last + 1):
        index, weights = axes[axis].index, weights + taps[axis] * axes[axis].kernel_stride
        inputs.first[index] += taps[axis]
        inputs.count[index] += columns - 1 if axis == last else rows - 1 if axis == last - 1 else 0
        inputs.strides[index] = sizeof(real) * (1 if axis == last else PATCH_PITCH)
    inputs.real_part, inputs.imaginary_part = <char*>patch, <char*>(patch + PATCH_CELLS)
    task.read(task.context, &inputs, NULL)
    for row in range(rows):
        for part in range(tile.parts):
            add_products(totals + part, <const real*>patch + part * PATCH_CELLS, step, weights,
                         axes[last].kernel_stride, columns, task.weight_scale)
            if task.imaginary_weights != NULL:
                add_products(totals + 1 - part, <const real*>patch + part * PATCH_CELLS, step,
                             task.imaginary_weights + (weights - task.real_weights), axes[last].kernel_stride, columns,
                             -task.weight_scale if part else task.weight_scale)
        patch, weights = patch + PATCH_PITCH, weights + axes[max(last - 1, 0)].kernel_stride


cdef bint is_better_clipped(Tile* tile, const Size* low, const Size* high) noexcept nogil:
    cdef Size[MOST_TILE_AXES] first, end
    if tile.task.sum_directly == NULL:
        return True
    return tile.task.may_clip and clip_taps(tile, low, high, first, end) < LARGEST_CLIPPED_SHARE


cdef int sum_clipped(real* patch, Tile* tile, const Size* low, const Size* high) noexcept nogil:
    """Sum and write the box between two corners. Returns the flags of that."""
    cdef Size[MOST_TILE_AXES] first, end, taps
    cdef Totals[2] totals
    cdef FftBox box
    cdef int last = tile.tiling.rank - 1, axis, k
    cdef bint has_taps = clip_taps(tile, low, high, first, end) > 0
    find_box(&box, <real*>tile.values, tile, low, high, False)
    memset(totals, 0, sizeof(totals))
    taps = first
    while has_taps:
        add_patch(totals, patch, tile, &box, taps, end)
        has_taps = False
        for axis in range(last, -1, -1):
            taps[axis] += PATCH_COLUMNS if axis == last else PATCH_ROWS if axis == last - 1 else 1
            has_taps = taps[axis] < end[axis]
            if has_taps:
                break
            taps[axis] = first[axis]
    for k in range(2 * 4 * GROUP):
        patch[k] = totals[k // (4 * GROUP)].sums[k % (4 * GROUP)]
    for axis in range(last):
        box.strides[tile.tiling.axes[axis].index] = GROUP * sizeof(real)
    box.real_part, box.imaginary_part = <char*>patch, <char*>(patch + 4 * GROUP)
    return tile.task.write(tile.task.context, &box, NULL)
