# What the jobs share: a layer's blocks of cells, and the copies into and out of scratch.

cdef struct Block:
    Size first[4]
    Size count[4]

# Where a block's windows lie in scratch.
cdef struct Staging:
    Size length[4]  # of each tap's piece, if the axis is split
    Size pitch[4]
    Size output_step[4]
    Size tap_step[4]
    Size channel_step
    Size nbytes

# The start of each thread's scratch.
cdef struct Header:
    Size unit  # what is staged
    Queue queue


cdef inline Queue* queue_in(char* scratch) noexcept nogil:
    return &(<Header*>scratch).queue


cdef inline Queue* emptied(char* scratch) noexcept nogil:
    cdef Queue* queue = queue_in(scratch)
    queue.head = queue.tail = 0
    return queue


cdef char* data(cnp.ndarray array, Size offset) except? NULL:
    if array is None:
        return NULL
    return <char*>cnp.PyArray_DATA(array) + offset


def aligned_empty(tuple shape, cnp.dtype dtype):
    """`numpy.empty`, but a large array starts on a cache line, so that its vectors do not straddle two."""
    cdef Size nbytes = dtype.itemsize
    for side in shape:
        nbytes *= <Size>side
    if nbytes < 1 << 16:
        return np.empty(shape, dtype)
    cdef cnp.ndarray memory = np.empty(nbytes + 63, np.uint8)
    return np.ndarray(shape, dtype, memory, -<size_t>cnp.PyArray_DATA(memory) & 63)


cdef class LayerJob(Job):
    """What every pass shares: its blocks, and the copies between arrays and scratch."""

    cdef object arrays
    cdef Spec spec
    cdef Size width, panel_bytes, taps, blocks
    cdef Size[4] sides, extents

    cdef void begin(self, Layer layer, tuple arrays, bint over_inputs):
        """The blocks divide the forward pass's outputs, or else its inputs."""
        cdef int axis
        self.arrays, self.spec, self.nanoseconds = arrays, layer.spec, layer.spec.nanoseconds
        self.panel_bytes = self.spec.vectors * VECTOR_BYTES
        self.width = self.panel_bytes // self.spec.itemsize
        self.blocks = 1
        for axis in range(4):
            self.sides[axis] = self.spec.axes[axis].taps
            self.extents[axis] = self.spec.axes[axis].size if over_inputs else self.spec.axes[axis].outputs
            self.blocks *= divide_up(self.extents[axis], self.spec.axes[axis].block)
        self.taps = volume(self.sides)
        self.reserve(sizeof(Header))

    cdef Size reserve(self, Size nbytes) noexcept:
        """The offset of a new part of the scratch."""
        cdef Size offset = self.scratch_bytes
        self.scratch_bytes += round_up(nbytes, 64)
        return offset

    cdef bint work(self, Py_ssize_t stripe, char* scratch, double seconds) noexcept nogil:
        (<Header*>scratch).unit = -1
        cdef Queue* queue = emptied(scratch)
        for index in range(MAX_TERMS):
            queue.idle[index] = <Size>queue
        return Job.work(self, stripe, scratch, seconds)

    cdef bint is_new(self, Size unit, char* scratch) noexcept nogil:
        """Whether this thread's last tile staged some other unit. Neighbouring tiles share theirs."""
        cdef bint changed = (<Header*>scratch).unit != unit
        (<Header*>scratch).unit = unit
        return changed

    cdef Block block(self, Size index) noexcept nogil:
        """The first is as large as any."""
        cdef Block block
        cdef Size side, blocks
        cdef int axis
        for axis in range(3, -1, -1):
            side = self.spec.axes[axis].block
            blocks = divide_up(self.extents[axis], side)
            block.first[axis] = index % blocks * side
            block.count[axis] = min(side, self.extents[axis] - block.first[axis])
            index //= blocks
        return block

    cdef Size lanes_in(self, Size group, Size panel) noexcept nogil:
        return min(self.width, self.spec.lanes - (group if self.spec.lanewise else panel) * self.width)

    cdef Size busy_bytes(self, Size group, Size panel) noexcept nogil:
        """The last panel may need fewer vectors than the others."""
        return round_up(self.lanes_in(group, panel) * self.spec.itemsize, VECTOR_BYTES)

    cdef Size channel_bytes(self) noexcept nogil:
        return self.panel_bytes if self.spec.lanewise else self.spec.itemsize

    cdef Size cell_bytes(self, Size channels) noexcept nogil:
        """Of a staged cell that holds its channels together."""
        cdef Size nbytes = channels * self.channel_bytes()
        return nbytes + 64 * (nbytes % 512 == 0)

    cdef Staging staging(self, const Size* counts, Size channels) noexcept nogil:
        cdef Staging staged
        cdef const Axis* axis
        cdef Size pitch = self.spec.itemsize if self.spec.planar else self.cell_bytes(channels)
        cdef int index
        for index in range(3, -1, -1):
            axis = &self.spec.axes[index]
            staged.pitch[index] = pitch
            if axis.split:
                staged.length[index] = counts[index]
                staged.output_step[index], staged.tap_step[index] = pitch, pitch * counts[index]
                pitch *= counts[index] * axis.taps
            else:
                staged.length[index] = (counts[index] - 1) * axis.stride + (axis.taps - 1) * axis.dilation + 1
                staged.output_step[index], staged.tap_step[index] = pitch * axis.stride, pitch * axis.dilation
                pitch *= staged.length[index]
        if self.spec.planar:
            staged.channel_step = odd_lines(pitch)
            staged.nbytes = staged.channel_step * channels
        else:
            staged.channel_step = self.channel_bytes()
            staged.nbytes = pitch
        return staged

    cdef bint has_gaps(self, const Size* first, const Staging* staged, Size group) noexcept nogil:
        """Whether the windows of the block that starts at output `first` have padding or idle lanes."""
        cdef const Axis* axis
        cdef Size origin, last
        cdef int index
        for index in range(4):
            axis = &self.spec.axes[index]
            origin, last = first[index] * axis.stride - axis.before, staged.length[index] - 1
            if axis.split:
                last = last * axis.stride + (axis.taps - 1) * axis.dilation
            if origin < 0 or origin + last >= axis.size:
                return True
        return self.spec.lanewise and self.lanes_in(group, 0) < self.width

    cdef void stage(self, const char* source, const Size* first, const Staging* staged, Size group, Size channels,
                    bint clear, char* target) noexcept nogil:
        """Copies a block's windows, with zeros in the gaps."""
        if clear or self.has_gaps(first, staged, group):
            memset(target, 0, staged.nbytes)
        self.copy_windows(source, first, staged, group, channels, target)

    cdef void copy_windows(self, const char* source, const Size* first, const Staging* staged, Size group,
                           Size channels, char* target) noexcept nogil:
        cdef const Strides* strides = &self.spec.source
        cdef Box box
        cdef const Axis* axis
        cdef Size lanes = self.lanes_in(group, 0) if self.spec.lanewise else 1
        cdef Size pieces = 1, piece, rest, tap, origin, step, low, high
        cdef int index
        for index in range(4):
            pieces *= self.sides[index] if self.spec.axes[index].split else 1
        for piece in range(pieces):
            open_box(&box, source + group * strides.group, target)
            rest = piece
            for index in range(4):
                axis = &self.spec.axes[index]
                tap, step = 0, 1
                if axis.split:
                    tap, rest, step = rest % axis.taps, rest // axis.taps, axis.stride
                origin = first[index] * axis.stride - axis.before + tap * axis.dilation
                low = divide_up(max(-origin, 0), step)
                high = min(divide_up(max(axis.size - origin, 0), step), staged.length[index])
                if low >= high:
                    break
                box.source += (origin + low * step) * strides.cells[index]
                box.target += tap * staged.tap_step[index] + low * staged.pitch[index]
                add_run(&box, high - low, step * strides.cells[index], staged.pitch[index])
            else:
                add_run(&box, channels, strides.channel, staged.channel_step)
                add_run(&box, lanes, strides.lane, self.spec.itemsize)
                copy_box(&box, self.spec.itemsize, &strides.reader)

    cdef Size list_terms(self, const Staging* staged, Size channels, Size* offsets) noexcept nogil:
        """The offset of each tap of each channel, from its window's corner."""
        cdef Size[4] counts = [channels, self.sides[1], self.sides[2], self.sides[3]]
        cdef Size[4] steps = [staged.channel_step, staged.tap_step[1], staged.tap_step[2], staged.tap_step[3]]
        return list_cells(counts, steps, offsets)

    cdef void move_panel(self, char* array, const Strides* strides, const Block* block, Size group, Size panel,
                         char* rows, const Size* steps, bint reading) noexcept nogil:
        """Reads a block of one panel into rows of scratch or writes it from there."""
        cdef Box box
        cdef Size lanes = self.lanes_in(group, panel)
        cdef int axis
        array += group * strides.group + panel * strides.panel + dot(block.first, strides.cells)
        if not reading:
            open_box(&box, rows, array)
            add_run(&box, lanes, self.spec.itemsize, strides.lane)
            for axis in range(4):
                add_run(&box, block.count[axis], steps[axis], strides.cells[axis])
        else:
            if lanes < self.width:
                memset(rows, 0, volume(block.count) * self.panel_bytes)
            open_box(&box, array, rows)
            add_run(&box, lanes, strides.lane, self.spec.itemsize)
            for axis in range(4):
                add_run(&box, block.count[axis], strides.cells[axis], steps[axis])
        copy_box(&box, self.spec.itemsize, &strides.reader if reading else NULL)

    cdef void expect_panel(self, Queue* queue, const char* array, const Strides* strides, const Block* block,
                           Size group, Size panel) noexcept nogil:
        cdef Box box
        cdef int axis
        if not strides.far:
            return
        open_box(&box, array + group * strides.group + panel * strides.panel + dot(block.first, strides.cells), NULL)
        add_span(&box, self.lanes_in(group, panel), strides.lane)
        for axis in range(4):
            add_span(&box, block.count[axis], strides.cells[axis])
        enqueue(queue, &box)

    cdef void expect_windows(self, Queue* queue, const char* source, Block block, Size group,
                             Size channels) noexcept nogil:
        cdef const Strides* strides = &self.spec.source
        cdef const Axis* axis
        cdef Box box
        cdef Size start, end, step
        cdef int index
        if not strides.far:
            return
        open_box(&box, source + group * strides.group, NULL)
        add_span(&box, self.lanes_in(group, 0) if self.spec.lanewise else 1, strides.lane)
        add_span(&box, channels, strides.channel)
        for index in range(4):
            axis = &self.spec.axes[index]
            start = block.first[index] * axis.stride - axis.before
            end = min(start + (block.count[index] - 1) * axis.stride + (axis.taps - 1) * axis.dilation + 1, axis.size)
            start, step = max(start, 0), axis.stride if axis.taps == 1 else 1
            if start >= end or (axis.split and axis.taps > 1):
                return
            box.source += start * strides.cells[index]
            add_span(&box, divide_up(end - start, step), step * strides.cells[index])
        enqueue(queue, &box)

    cdef Block weight_block(self, Size channel) noexcept nogil:
        """One chunk of the weights, whose first axis of cells is the channel."""
        cdef Block block
        memset(&block, 0, sizeof(block))
        block.count = self.sides
        block.first[0], block.count[0] = channel, min(self.spec.chunk, self.spec.channels - channel)
        return block

    cdef void read_panel(self, const char* array, const Strides* strides, const Block* block, Size group, Size panel,
                         char* rows) noexcept nogil:
        cdef Size[4] steps
        dense_steps(block.count, self.panel_bytes, steps)
        self.move_panel(<char*>array, strides, block, group, panel, rows, steps, True)

    cdef void write_panel(self, char* array, const Strides* strides, const Block* block, Size group, Size panel,
                          char* rows) noexcept nogil:
        cdef Size[4] steps
        dense_steps(block.count, self.panel_bytes, steps)
        self.move_panel(array, strides, block, group, panel, rows, steps, False)

    cdef bint is_finite(self, const char* sums, Size length) noexcept nogil:
        if self.spec.itemsize == 4:
            return all_finite(<const float*>sums, length)
        return all_finite(<const double*>sums, length)

    cdef void activate(self, char* sums, Size length) noexcept nogil:
        if self.spec.floor == -INFINITY:
            return
        if self.spec.itemsize == 4:
            clamp(<float*>sums, length, <float>self.spec.floor, <float>self.spec.ceiling)
        else:
            clamp(<double*>sums, length, self.spec.floor, self.spec.ceiling)

    cdef void multiply(self, const Product* product, bint activates) noexcept nogil:
        cdef const Spec* spec = &self.spec
        cdef double floor = spec.floor if activates else -INFINITY, ceiling = spec.ceiling if activates else INFINITY
        if spec.itemsize == 4:
            add_products(<const float*>product.weights, self.panel_bytes, product[0], spec.lanewise, spec.terms,
                         <float>floor, <float>ceiling)
        else:
            add_products(<const double*>product.weights, self.panel_bytes, product[0], spec.lanewise, spec.terms,
                         floor, ceiling)


cdef Block ONE_CELL = Block([0, 0, 0, 0], [1, 1, 1, 1])
cdef double[32] zero_panel
cdef const char* ZEROS = <char*>zero_panel
