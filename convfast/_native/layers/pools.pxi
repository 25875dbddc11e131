# The gradients of pools, and the places of maxima. The layers here are lanewise, with one channel for each group.

cdef void find_winners(const real* cells, const Size* corners, Size count, const Size* taps, Size tap_count,
                       Size panel_bytes, Size length, real* winners) noexcept nogil:
    """The number of the first largest tap or, as in PyTorch, of the last NaN; or -1 if none is above -inf."""
    cdef Vec[real] zero = splat(<real>0), one = splat(<real>1), number, winner, nan, best, values
    cdef Size output, part, tap
    for output in range(count):
        for part in range(length // VECTOR_BYTES):
            number, winner, nan, best = zero, splat(<real>-1), splat(<real>-1), splat(<real>-INFINITY)
            for tap in range(tap_count):
                values = held(load_at(cells, corners[output] + part * VECTOR_BYTES + taps[tap]))
                winner, nan = if_less(best, values, number, winner), if_equal(values, values, nan, number)
                best, number = larger(values, best), add(number, one)
            store_at(winners, output * panel_bytes + part * VECTOR_BYTES, if_less(nan, zero, winner, nan))


cdef enum:
    WINNERS = 16  # outputs at a time, so that either layout of the indices is written in whole cache lines


cdef class Winners(LayerJob):
    """The index of each window's maximum within its plane, as int64."""

    cdef const char* x
    cdef char* indices
    cdef Size[4] plane_steps
    cdef Size staged_at, corners_at, starts_at, places_at, taps_at, shifts_at, winners_at

    def __init__(self, Layer layer, x, indices, /):
        self.begin(layer, (x, indices), False)
        self.x, self.indices, self.tiles = data(x, 0), data(indices, 0), self.blocks * self.spec.groups
        self.plane_steps = [0, self.spec.axes[2].size * self.spec.axes[3].size, self.spec.axes[3].size, 1]
        cdef Block block = self.block(0)
        cdef Size table = volume(block.count) * sizeof(Size)
        self.staged_at = self.reserve(self.staging(block.count, 1).nbytes)
        self.corners_at, self.starts_at, self.places_at = self.reserve(table), self.reserve(table), self.reserve(table)
        self.taps_at, self.shifts_at = self.reserve(self.taps * sizeof(Size)), self.reserve(self.taps * sizeof(Size))
        self.winners_at = self.reserve(WINNERS * self.panel_bytes)

    cdef Size first_cell(self, const Block* block, Size output) noexcept nogil:
        """The index of a window's first cell that is not padding."""
        cdef const Axis* axis
        cdef Size cell = 0, start
        cdef int index
        for index in range(3, 0, -1):
            axis = &self.spec.axes[index]
            start = (block.first[index] + output % block.count[index]) * axis.stride - axis.before
            cell += (start + round_up(max(-start, 0), axis.dilation)) * self.plane_steps[index]
            output //= block.count[index]
        return cell

    cdef void write_winners(self, const Block* block, Size group, Size first, Size count, Size origin,
                            char* scratch) noexcept nogil:
        cdef const Size* shifts = <Size*>(scratch + self.shifts_at)
        cdef const char* winners = scratch + self.winners_at
        cdef char* target = self.indices + group * self.spec.target.group + dot(block.first, self.spec.target.cells)
        cdef Size lanes = self.lanes_in(group, 0), step = self.spec.target.lane, lane, output, start
        cdef int[WINNERS * 64] taps
        cdef const int* row
        cdef char* out
        if self.spec.itemsize == 4:
            for lane in range(count * self.width):
                taps[lane] = <int>(<float*>winners)[lane]
        else:
            for lane in range(count * self.width):
                taps[lane] = <int>(<double*>winners)[lane]
        for output in range(count):
            start = origin + (<Size*>(scratch + self.starts_at))[first + output]
            out, row = target + (<Size*>(scratch + self.places_at))[first + output], &taps[output * self.width]
            for lane in range(lanes):
                (<int64_t*>(out + lane * step))[0] = (start + shifts[row[lane]] if likely(row[lane] >= 0)
                                                      else self.first_cell(block, first + output))

    cdef int run_tile(self, Py_ssize_t tile, char* scratch) noexcept nogil:
        cdef Size group = tile % self.spec.groups, length = self.busy_bytes(group, 0), origin = 0, part, count
        cdef Block block = self.block(tile // self.spec.groups)
        cdef Staging staged = self.staging(block.count, 1)
        cdef char* cells = scratch + self.staged_at
        cdef Size* corners = <Size*>(scratch + self.corners_at)
        cdef Size* taps = <Size*>(scratch + self.taps_at)
        cdef Size[4] output_steps, tap_steps
        cdef float single = -INFINITY
        cdef double wide = -INFINITY
        cdef int index
        if self.has_gaps(block.first, &staged, group):
            repeat(<char*>&single if self.spec.itemsize == 4 else <char*>&wide, self.spec.itemsize, cells,
                   staged.nbytes)
        self.copy_windows(self.x, block.first, &staged, group, 1, cells)
        for index in range(4):
            output_steps[index] = self.spec.axes[index].stride * self.plane_steps[index]
            tap_steps[index] = self.spec.axes[index].dilation * self.plane_steps[index]
            origin += block.first[index] * output_steps[index] - self.spec.axes[index].before * self.plane_steps[index]
        list_cells(block.count, staged.output_step, corners)
        list_cells(block.count, output_steps, <Size*>(scratch + self.starts_at))
        list_cells(block.count, self.spec.target.cells, <Size*>(scratch + self.places_at))
        list_cells(self.sides, tap_steps, <Size*>(scratch + self.shifts_at))
        self.list_terms(&staged, 1, taps)
        for part in range(divide_up(volume(block.count), WINNERS)):
            count = min(volume(block.count) - part * WINNERS, WINNERS)
            if self.spec.itemsize == 4:
                find_winners(<float*>cells, corners + part * WINNERS, count, taps, self.taps, self.panel_bytes, length,
                             <float*>(scratch + self.winners_at))
            else:
                find_winners(<double*>cells, corners + part * WINNERS, count, taps, self.taps, self.panel_bytes,
                             length, <double*>(scratch + self.winners_at))
            self.write_winners(&block, group, part * WINNERS, count, origin, scratch)
        return 0


cdef bint route(const real* grad, const int64_t* indices, Size outputs, Size channels, real* dx,
                size_t cells) noexcept nogil:
    cdef Size index, channel = 0
    for index in range(outputs * channels):
        if <uint64_t>indices[index] >= cells:
            return True
        dx[indices[index] * channels + channel] += grad[index]
        channel = channel + 1 if channel + 1 < channels else 0
    return False


cdef class MaxGradient(Job):
    """Adds the gradients of outputs `first` to `end` to the cells that their indices name, or returns 1 for a stray.

    The arrays are contiguous, with axes of items, cells and channels. A tile is an item, which `clears` zeroes first.
    """

    cdef object arrays
    cdef const char* grad
    cdef const int64_t* indices
    cdef char* dx
    cdef Size outputs, cells, channels, itemsize, first, end
    cdef bint clears

    def __init__(self, cnp.ndarray grad, cnp.ndarray indices, cnp.ndarray dx, Size first, Size end, bint clears, /):
        self.arrays, self.first, self.end, self.clears = (grad, indices, dx), first, end, clears
        self.grad, self.indices, self.dx = data(grad, 0), <int64_t*>data(indices, 0), data(dx, 0)
        self.tiles, self.cells, self.channels = cnp.PyArray_DIM(dx, 0), cnp.PyArray_DIM(dx, 1), cnp.PyArray_DIM(dx, 2)
        self.outputs, self.itemsize = cnp.PyArray_DIM(grad, 1), cnp.PyArray_ITEMSIZE(dx)
        self.nanoseconds = self.tiles * self.channels * (end - first + clears * self.cells / 8.0)

    cdef int run_tile(self, Py_ssize_t tile, char* scratch) noexcept nogil:
        cdef Size start = (tile * self.outputs + self.first) * self.channels
        cdef Size nbytes = self.cells * self.channels * self.itemsize
        cdef char* dx = self.dx + tile * nbytes
        if self.clears:
            memset(dx, 0, nbytes)
        if self.itemsize == 4:
            return route(<float*>self.grad + start, self.indices + start, self.end - self.first, self.channels,
                         <float*>dx, self.cells)
        return route(<double*>self.grad + start, self.indices + start, self.end - self.first, self.channels,
                     <double*>dx, self.cells)


# Neighbouring outputs of a row whose windows are clipped alike.
cdef struct Windows:
    Size count
    Size step
    const Size* taps
    Size tap_count
    double share


cdef void spread_windows(const real* grad, char* sums, Windows windows, Size panel_bytes, Size length) noexcept nogil:
    cdef Vec[real] share
    cdef Size output, part, tap
    cdef real* cells
    for output in range(windows.count):
        for part in range(length // VECTOR_BYTES):
            share = multiply(load_at(grad, output * panel_bytes + part * VECTOR_BYTES), splat(<real>windows.share))
            cells = <real*>(sums + output * windows.step + part * VECTOR_BYTES)
            for tap in range(windows.tap_count):
                store_at(cells, windows.taps[tap], add(load_at(cells, windows.taps[tap]), share))


cdef class MeanGradient(Spread):
    """With a `divisor` of 0, each window's is its number of cells."""

    cdef bint counts_padding
    cdef double divisor
    cdef Size taps_at

    def __init__(self, Layer layer, grad, dx, bint counts_padding, double divisor, /):
        self.begin_spread(layer, grad, dx, None)
        self.counts_padding, self.divisor = counts_padding, divisor
        cdef Block block = self.block(0)
        self.sums_at = self.reserve(volume(block.count) * self.panel_bytes)
        self.taps_at = self.reserve(volume(block.count) * sizeof(Size))

    cdef void add_row(self, const Reach* reach, Size* output, const char* grad, Size length,
                      char* scratch) noexcept nogil:
        cdef const Axis* axis
        cdef Windows windows = Windows(0, 0, <Size*>(scratch + self.taps_at), 0, 0)
        cdef Size last = reach.outputs.first[3] + reach.outputs.count[3], start = 0, end = 0, first
        cdef Size[4] counts
        cdef char* sums
        cdef double counted
        cdef int index
        while output[3] < last:
            sums, counted = scratch + self.sums_at, 1
            for index in range(4):
                axis = &self.spec.axes[index]
                start = output[index] * axis.stride - axis.before
                first, end = max(start, reach.cells.first[index]), reach.cells.first[index] + reach.cells.count[index]
                counts[index] = min(start + axis.taps, end) - first
                sums += (first - reach.cells.first[index]) * reach.cell_steps[index]
                counted *= (min(axis.taps, axis.size + axis.after - start) if self.counts_padding
                            else min(start + axis.taps, axis.size) - max(start, 0))
            windows.count = 1
            if counts[3] == axis.taps:
                windows.count = min((end - axis.taps - start) // axis.stride + 1, last - output[3])
            windows.step, windows.share = axis.stride * self.panel_bytes, 1 / (self.divisor or counted)
            windows.tap_count = list_cells(counts, reach.cell_steps, <Size*>(scratch + self.taps_at))
            if self.spec.itemsize == 4:
                spread_windows(<const float*>grad, sums, windows, self.panel_bytes, length)
            else:
                spread_windows(<const double*>grad, sums, windows, self.panel_bytes, length)
            grad += windows.count * self.panel_bytes
            output[3] += windows.count

    cdef int run_tile(self, Py_ssize_t tile, char* scratch) noexcept nogil:
        cdef Size group = tile % self.spec.groups, row, rest
        cdef Reach reach = self.reach(tile // self.spec.groups)
        cdef Size[4] output
        cdef int index
        if volume(reach.outputs.count):
            self.stage_grad(&reach, group, scratch + self.grad_at)
        memset(scratch + self.sums_at, 0, volume(reach.cells.count) * self.panel_bytes)
        for row in range(volume(reach.outputs.count) // max(reach.outputs.count[3], 1)):
            rest, output[3] = row, reach.outputs.first[3]
            for index in range(2, -1, -1):
                output[index] = reach.outputs.first[index] + rest % reach.outputs.count[index]
                rest //= reach.outputs.count[index]
            self.add_row(&reach, output, scratch + self.grad_at + row * reach.output_steps[2],
                         self.busy_bytes(group, 0), scratch)
        self.write_panel(self.dx, &self.spec.target, &reach.cells, group, 0, scratch + self.sums_at)
        return 0
