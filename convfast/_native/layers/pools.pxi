# The gradients of pools. They are lanewise, with one channel for each group.

cdef inline Vec[real] winning_taps(const real* cells, const Size* taps, Size count) noexcept nogil:
    """The first of the largest or, as in PyTorch, the last NaN."""
    cdef Vec[real] zero = splat(<real>0), one = splat(<real>1), number = zero, winner = zero, nan = splat(<real>-1)
    cdef Vec[real] best = splat(<real>-INFINITY), values
    cdef Size tap
    for tap in range(count):
        values = held(load_at(cells, taps[tap]))
        winner, nan = if_less(best, values, number, winner), if_equal(values, values, nan, number)
        best, number = larger(values, best), add(number, one)
    return if_less(nan, zero, winner, nan)


# Neighbouring outputs of a row whose windows are clipped alike.
cdef struct Windows:
    Size count
    Size step
    Size corner
    const Size* taps
    Size tap_count
    double share  # of a mean


cdef void spread_windows(const real* grad, const char* x, char* sums, Windows windows, Size panel_bytes,
                         Size length) noexcept nogil:
    """To the winners among x, or without an x to every cell."""
    cdef Vec[real] share, winner, zero = splat(<real>0), one = splat(<real>1)
    cdef Size output, part, corner, tap, offset
    cdef real* cells
    for output in range(windows.count):
        for part in range(length // VECTOR_BYTES):
            corner = windows.corner + output * windows.step + part * VECTOR_BYTES
            share, cells = load_at(grad, output * panel_bytes + part * VECTOR_BYTES), <real*>(sums + corner)
            if x == NULL:
                share = multiply(share, splat(<real>windows.share))
                for tap in range(windows.tap_count):
                    offset = windows.taps[tap]
                    store_at(cells, offset, add(load_at(cells, offset), share))
            else:
                winner = winning_taps(<const real*>(x + corner), windows.taps, windows.tap_count)
                for tap in range(windows.tap_count):
                    offset = windows.taps[tap]
                    store_at(cells, offset, add(load_at(cells, offset), if_equal(winner, zero, share, zero)))
                    winner = subtract(winner, one)


cdef class PoolGradient(Spread):
    """That of a maximum needs x, whose strides take the weights' place.

    A tile spreads whole windows, and stores the part of the result that it owns.
    """

    cdef const char* x
    cdef bint counts_padding
    cdef Size x_at, taps_at

    def __init__(self, Layer layer, grad, dx, x, bint counts_padding):
        self.begin_spread(layer, grad, dx, x)
        self.x, self.counts_padding = data(x, 0), counts_padding
        cdef Size cells = 1, taps = 1
        cdef int index
        for index in range(4):
            cells *= min(self.spec.axes[index].block + 2 * (self.sides[index] - 1), self.extents[index])
            taps *= min(self.sides[index], self.extents[index])
        self.sums_at, self.taps_at = self.reserve(cells * self.panel_bytes), self.reserve(taps * sizeof(Size))
        self.x_at = self.reserve(0 if x is None else cells * self.panel_bytes)

    cdef Block covering(self, const Reach* reach) noexcept nogil:
        """The tile's cells, and all those of the windows that reach them."""
        cdef Block box = reach.cells
        cdef const Axis* axis
        cdef Size start, end
        cdef int index
        for index in range(4 if volume(reach.outputs.count) else 0):
            axis = &self.spec.axes[index]
            start = reach.outputs.first[index] * axis.stride - axis.before
            end = min(start + (reach.outputs.count[index] - 1) * axis.stride + axis.taps, axis.size)
            end = max(end, box.first[index] + box.count[index])
            box.first[index] = min(box.first[index], max(start, 0))
            box.count[index] = end - box.first[index]
        return box

    cdef void add_row(self, const Reach* reach, Size* output, const char* grad, Size length,
                      char* scratch) noexcept nogil:
        cdef const Axis* axis
        cdef Windows windows = Windows(0, 0, 0, <Size*>(scratch + self.taps_at), 0, 0)
        cdef Size last = reach.outputs.first[3] + reach.outputs.count[3], start = 0, counted
        cdef Size[4] counts
        cdef int index
        while output[3] < last:
            windows.corner, counted = 0, 1
            for index in range(4):
                axis = &self.spec.axes[index]
                start = output[index] * axis.stride - axis.before
                counts[index] = min(start + axis.taps, axis.size) - max(start, 0)
                counted *= min(axis.taps, axis.size + axis.after - start) if self.counts_padding else counts[index]
                windows.corner += (max(start, 0) - reach.cells.first[index]) * reach.cell_steps[index]
            windows.count = 1
            if counts[3] == axis.taps:
                windows.count = min((axis.size - axis.taps - start) // axis.stride + 1, last - output[3])
            windows.step, windows.share = axis.stride * self.panel_bytes, 1.0 / counted
            windows.tap_count = list_cells(counts, reach.cell_steps, <Size*>(scratch + self.taps_at))
            self.add_windows(grad, windows, length, scratch)
            grad += windows.count * self.panel_bytes
            output[3] += windows.count

    cdef void add_windows(self, const char* grad, Windows windows, Size length, char* scratch) noexcept nogil:
        cdef const char* x = NULL
        if self.x != NULL:
            x = scratch + self.x_at
        if self.spec.itemsize == 4:
            spread_windows(<const float*>grad, x, scratch + self.sums_at, windows, self.panel_bytes, length)
        else:
            spread_windows(<const double*>grad, x, scratch + self.sums_at, windows, self.panel_bytes, length)

    cdef int run_tile(self, Py_ssize_t tile, char* scratch) noexcept nogil:
        cdef Size group = tile % self.spec.groups, row, rest, offset = 0
        cdef Reach reach = self.reach(tile // self.spec.groups)
        cdef Block owned = reach.cells
        cdef Size[4] output
        cdef int index
        reach.cells = self.covering(&reach)
        dense_steps(reach.cells.count, self.panel_bytes, reach.cell_steps)
        if volume(reach.outputs.count):
            self.stage_grad(&reach, group, scratch + self.grad_at)
            if self.x != NULL:
                self.read_panel(self.x, &self.spec.weights, &reach.cells, group, 0, scratch + self.x_at)
        memset(scratch + self.sums_at, 0, volume(reach.cells.count) * self.panel_bytes)
        for row in range(volume(reach.outputs.count) // max(reach.outputs.count[3], 1)):
            rest, output[3] = row, reach.outputs.first[3]
            for index in range(2, -1, -1):
                output[index] = reach.outputs.first[index] + rest % reach.outputs.count[index]
                rest //= reach.outputs.count[index]
            self.add_row(&reach, output, scratch + self.grad_at + row * reach.output_steps[2],
                         self.busy_bytes(group, 0), scratch)
        for index in range(4):
            offset += (owned.first[index] - reach.cells.first[index]) * reach.cell_steps[index]
        self.move_panel(self.dx, &self.spec.target, &owned, group, 0, scratch + self.sums_at + offset,
                        reach.cell_steps, False)
        return 0
