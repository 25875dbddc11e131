# The gradient of the input, where windows are strided: each output's gradient is spread over its window. With a bias
# and an activation, this is also a transposed layer.
#
# A tile owns one panel of a block of input cells. For each tap it visits just the outputs whose tap falls in that
# block, so no work is wasted on the gaps and no two tiles write the same cell.

cdef struct Reach:
    Block cells
    Block outputs  # whose windows may touch those cells; a count is 0 if there are none
    Size cell_steps[4]
    Size output_steps[4]

# For one tap: the outputs that it links to a cell, as offsets from `output` and `cell`.
cdef struct Links:
    Size count
    Size output
    Size cell
    Size* outputs
    Size* cells


cdef inline Size outputs_before(const Axis* axis, Size position) noexcept nogil:
    """How many windows start before a position."""
    return min(divide_up(max(position + axis.before, 0), axis.stride), axis.outputs)


cdef class Spread(LayerJob):
    """A pass from the gradient of the outputs to the cells under their windows."""

    cdef const char* grad
    cdef char* dx
    cdef Size most_outputs, grad_at, sums_at, outputs_at, cells_at

    cdef void begin_spread(self, Layer layer, grad, dx, other):
        self.begin(layer, (grad, dx, other), True)
        self.grad, self.dx = data(grad, 0), data(dx, 0)
        self.tiles = self.blocks * self.spec.groups * self.spec.panels
        cdef Size[4] counts
        self.count_outputs(counts)
        self.most_outputs = volume(counts)
        self.grad_at = self.reserve(self.most_outputs * self.cell_bytes(self.spec.channels))
        self.outputs_at = self.reserve(self.most_outputs * sizeof(Size))
        self.cells_at = self.reserve(self.most_outputs * sizeof(Size))

    cdef void count_outputs(self, Size* counts) noexcept:
        """The most that reach a block."""
        cdef Axis* axis
        cdef int index
        for index in range(4):
            axis = &self.spec.axes[index]
            counts[index] = min(divide_up(axis.block + (axis.taps - 1) * axis.dilation, axis.stride), axis.outputs)

    cdef Reach reach(self, Size block) noexcept nogil:
        cdef Reach reach
        cdef const Axis* axis
        cdef Size first
        cdef int index
        reach.cells = self.block(block)
        for index in range(4):
            axis, first = &self.spec.axes[index], reach.cells.first[index]
            reach.outputs.first[index] = outputs_before(axis, first - (axis.taps - 1) * axis.dilation)
            reach.outputs.count[index] = (outputs_before(axis, first + reach.cells.count[index])
                                          - reach.outputs.first[index])
        dense_steps(reach.cells.count, self.panel_bytes, reach.cell_steps)
        dense_steps(reach.outputs.count, self.cell_bytes(self.spec.channels), reach.output_steps)
        return reach

    cdef Links link(self, const Reach* reach, Size tap, char* scratch) noexcept nogil:
        cdef Links links = Links(0, 0, 0, <Size*>(scratch + self.outputs_at), <Size*>(scratch + self.cells_at))
        cdef const Axis* axis
        cdef Size[4] counts, steps
        cdef Size start, first, low
        cdef int index
        for index in range(3, -1, -1):
            axis, first = &self.spec.axes[index], reach.outputs.first[index]
            start = reach.cells.first[index] - tap % axis.taps * axis.dilation
            tap //= axis.taps
            low = max(outputs_before(axis, start), first)
            counts[index] = min(outputs_before(axis, start + reach.cells.count[index]),
                                first + reach.outputs.count[index]) - low
            if counts[index] <= 0:
                return links
            links.output += (low - first) * reach.output_steps[index]
            links.cell += (low * axis.stride - axis.before - start) * reach.cell_steps[index]
            steps[index] = reach.cell_steps[index] * (axis.stride if counts[index] > 1 else 0)
        list_cells(counts, reach.output_steps, links.outputs)
        links.count = list_cells(counts, steps, links.cells)
        return links

    cdef void stage_grad(self, const Reach* reach, Size group, char* target) noexcept nogil:
        cdef const Strides* strides = &self.spec.source
        cdef Size lanes = self.lanes_in(group, 0) if self.spec.lanewise else 1
        cdef Box box
        cdef int axis
        if self.spec.lanewise and lanes < self.width:
            memset(target, 0, reach.outputs.count[0] * reach.output_steps[0])
        open_box(&box, self.grad + group * strides.group + dot(reach.outputs.first, strides.cells), target)
        for axis in range(4):
            add_run(&box, reach.outputs.count[axis], strides.cells[axis], reach.output_steps[axis])
        add_run(&box, self.spec.channels, strides.channel, self.channel_bytes())
        add_run(&box, lanes, strides.lane, self.spec.itemsize)
        copy_box(&box, self.spec.itemsize, &strides.reader)


cdef enum:
    PACKED_TAPS = 256  # at a time; a larger kernel is packed in runs along its rows

MOST_PACKED_TAPS = PACKED_TAPS


cdef class InputGradient(Spread):
    """`run` returns 1 if a weight is not finite."""

    cdef const char* weights
    cdef const char* bias
    cdef Size terms_at, chunk_at, tap_pitch

    def __init__(self, Layer layer, grad, dx, weights, bias, /):
        self.begin_spread(layer, grad, dx, (weights, bias))
        self.bias = data(bias, 0)
        cdef Block block = self.block(0)
        self.sums_at = self.reserve(volume(block.count) * self.panel_bytes)
        self.weights, self.tap_pitch = data(weights, 0), odd_lines(self.spec.chunk * self.panel_bytes)
        self.terms_at = self.reserve(self.spec.chunk * sizeof(Size))
        self.chunk_at = self.reserve(min(self.taps, PACKED_TAPS) * self.tap_pitch)

    cdef int add_taps(self, const Reach* reach, Size group, Size panel, char* scratch) noexcept nogil:
        cdef Size* terms = <Size*>(scratch + self.terms_at)
        cdef char* packed = scratch + self.chunk_at
        cdef Size[4] steps
        cdef Size index, tap, first = 0, end, row = self.sides[3]
        cdef Block chunk
        cdef Links links
        cdef Product product
        cdef bint finite = True, checks = dot(reach.cells.first, ONE_CELL.count) == 0  # the first block does
        list_run(self.spec.chunk, self.channel_bytes(), terms)
        dense_steps(self.sides, self.tap_pitch, steps)
        steps[0] = self.panel_bytes
        if self.lanes_in(group, panel) < self.width:
            memset(packed, 0, min(self.taps, PACKED_TAPS) * self.tap_pitch)
        self.expect_panel(emptied(scratch), self.dx, &self.spec.target, &reach.cells, group, panel)
        for index in range(divide_up(self.spec.channels, self.spec.chunk)):
            chunk = self.weight_block(index * self.spec.chunk)
            end = 0
            for tap in range(self.taps):
                if tap == end:
                    if self.taps > PACKED_TAPS:
                        chunk.first[1], chunk.first[2] = tap // row // self.sides[2], tap // row % self.sides[2]
                        chunk.first[3], chunk.count[3] = tap % row, min(row - tap % row, PACKED_TAPS)
                        chunk.count[1] = chunk.count[2] = 1
                    first, end = tap, tap + chunk.count[1] * chunk.count[2] * chunk.count[3]
                    self.move_panel(<char*>self.weights, &self.spec.weights, &chunk, group, panel, packed, steps, True)
                links = self.link(reach, tap, scratch)
                product = Product(scratch + self.grad_at + links.output + chunk.first[0] * self.channel_bytes(),
                                  links.outputs, links.cells, links.count, terms, chunk.count[0],
                                  packed + (tap - first) * self.tap_pitch, NULL, scratch + self.sums_at + links.cell,
                                  queue_in(scratch), self.busy_bytes(group, panel))
                self.multiply(&product, False)
                if checks:
                    finite &= self.is_finite(product.weights, chunk.count[0] * self.panel_bytes)
        return not finite

    cdef int run_tile(self, Py_ssize_t tile, char* scratch) noexcept nogil:
        cdef Size unit = tile // self.spec.panels, panel = tile % self.spec.panels, group = unit % self.spec.groups
        cdef Reach reach = self.reach(unit // self.spec.groups)
        cdef Size nbytes = volume(reach.cells.count) * self.panel_bytes
        if self.bias == NULL:
            memset(scratch + self.sums_at, 0, nbytes)
        else:
            self.read_panel(self.bias, &self.spec.bias, &ONE_CELL, group, panel, scratch + self.chunk_at)
            repeat(scratch + self.chunk_at, self.panel_bytes, scratch + self.sums_at, nbytes)
        if volume(reach.outputs.count) and self.is_new(unit, scratch):
            self.stage_grad(&reach, group, scratch + self.grad_at)
        cdef int flags = self.add_taps(&reach, group, panel, scratch)
        self.activate(scratch + self.sums_at, nbytes)
        self.write_panel(self.dx, &self.spec.target, &reach.cells, group, panel, scratch + self.sums_at)
        return flags
