# The forward pass, by its definition. A tile is one panel of one block of outputs.

cdef class Packing(LayerJob):
    """Lays the weights out for `Direct`: by group, panel, channel and tap, a panel at a time."""

    cdef const char* weights
    cdef char* packed
    cdef Size chunks

    def __init__(self, Layer layer, cnp.ndarray weights, cnp.ndarray packed, /):
        self.begin(layer, (weights, packed), False)
        self.weights, self.packed = data(weights, self.spec.weights.offset), data(packed, 0)
        self.chunks = divide_up(self.spec.channels, self.spec.chunk)
        self.tiles = self.spec.groups * self.spec.panels * self.chunks
        self.nanoseconds = cnp.PyArray_NBYTES(packed) / 32.0

    cdef void pack(self, Size tile, char* target) noexcept nogil:
        cdef Size panel = tile // self.chunks
        cdef Block block = self.weight_block(tile % self.chunks * self.spec.chunk)
        self.read_panel(self.weights, &self.spec.weights, &block, panel // self.spec.panels, panel % self.spec.panels,
                        target)

    cdef int run_tile(self, Py_ssize_t tile, char* scratch) noexcept nogil:
        cdef Size channel = tile // self.chunks * self.spec.channels + tile % self.chunks * self.spec.chunk
        self.pack(tile, self.packed + channel * self.taps * self.panel_bytes)
        return 0


cdef class Forward(LayerJob):
    """`run` returns 1 if it met sums that are not finite, as any weight that is not will cause."""

    cdef const char* source
    cdef const char* weights
    cdef const char* packed
    cdef const char* bias
    cdef char* target
    cdef Size staged_at, rows_at, places_at, terms_at, chunk_at, bias_at, sums_at

    cdef void begin_forward(self, Layer layer, source, target, weights, bias, packed):
        self.begin(layer, (source, target, weights, bias, packed), False)
        self.source, self.target = data(source, 0), data(target, 0)
        self.weights, self.packed = data(weights, self.spec.weights.offset), data(packed, 0)
        self.bias = data(bias, 0)
        self.tiles = self.blocks * self.spec.groups * self.spec.panels

    cdef void reserve_block(self, Size staged_bytes, Size cells) noexcept:
        self.staged_at = self.reserve(staged_bytes)
        self.rows_at = self.reserve(cells * sizeof(Size))
        self.places_at = self.reserve(cells * sizeof(Size))
        self.terms_at = self.reserve(self.spec.chunk * self.taps * sizeof(Size))
        self.bias_at = self.reserve(self.panel_bytes)
        self.sums_at = self.reserve(cells * self.panel_bytes)
        self.chunk_at = self.reserve(0 if self.packed else self.spec.chunk * self.taps * self.panel_bytes)

    cdef const char* panel_bias(self, Size group, Size panel, char* scratch) noexcept nogil:
        if self.bias == NULL:
            return ZEROS
        self.read_panel(self.bias, &self.spec.bias, &ONE_CELL, group, panel, scratch + self.bias_at)
        return scratch + self.bias_at

    cdef const char* packed_chunk(self, Size group, Size panel, const Block* chunk, char* scratch) noexcept nogil:
        cdef Size channel = (group * self.spec.panels + panel) * self.spec.channels + chunk.first[0]
        if self.packed != NULL:
            return self.packed + channel * self.taps * self.panel_bytes
        self.read_panel(self.weights, &self.spec.weights, chunk, group, panel, scratch + self.chunk_at)
        return scratch + self.chunk_at

    cdef void expect_chunk(self, Size group, Size panel, const Block* current, char* scratch) noexcept nogil:
        """The weights after this chunk, which after a panel's last are the next panel's first."""
        cdef Size channel = (current.first[0] + current.count[0]) % self.spec.channels
        cdef Block chunk = self.weight_block(channel)
        cdef Box box
        panel += channel == 0
        if panel == self.spec.panels or not self.spec.weights.far:
            return
        if self.packed == NULL:
            self.expect_panel(queue_in(scratch), self.weights, &self.spec.weights, &chunk, group, panel)
        else:
            open_box(&box, self.packed_chunk(group, panel, &chunk, scratch), NULL)
            add_span(&box, volume(chunk.count) * self.panel_bytes, 1)
            enqueue(queue_in(scratch), &box)

    cdef void expect_ends(self, Size written, Size tile, char* scratch) noexcept nogil:
        """The target of tile `written` and, if the one after `tile` has a new source, that."""
        cdef Size unit = min(written, self.tiles - 1) // self.spec.panels, groups = self.spec.groups
        cdef Block block = self.block(unit // groups)
        self.expect_panel(emptied(scratch), self.target, &self.spec.target, &block, unit % groups,
                          written % self.spec.panels)
        unit, panel = tile // self.spec.panels, tile % self.spec.panels
        if panel + 1 == self.spec.panels and tile + 1 < self.tiles:
            self.expect_windows(queue_in(scratch), self.source, self.block((unit + 1) // groups),
                                (unit + 1) % groups, self.spec.channels)

    cdef void sum_windows(self, const char* source, Size channel_step, char* sums, Size count, Size group, Size panel,
                          bint activates, char* scratch) noexcept nogil:
        """The sums of the windows that the tables of rows, places and terms list."""
        cdef Product product = Product(NULL, <Size*>(scratch + self.rows_at), <Size*>(scratch + self.places_at), count,
                                       <Size*>(scratch + self.terms_at), 0, NULL,
                                       self.panel_bias(group, panel, scratch), sums, queue_in(scratch),
                                       self.busy_bytes(group, panel))
        cdef Block chunk
        cdef Size index
        for index in range(divide_up(self.spec.channels, self.spec.chunk)):
            chunk = self.weight_block(index * self.spec.chunk)
            product.source = source + chunk.first[0] * channel_step
            product.term_count = volume(chunk.count)
            product.weights = self.packed_chunk(group, panel, &chunk, scratch)
            self.expect_chunk(group, panel, &chunk, scratch)
            self.multiply(&product, activates and chunk.first[0] + chunk.count[0] == self.spec.channels)
            product.start = NULL

    cdef int finish(self, const Block* block, const Size* counts, Size group, Size panel, bint activated,
                    char* sums) noexcept nogil:
        """Activates and stores the block's part of a box of sums."""
        cdef bint finite = self.is_finite(sums, self.busy_bytes(group, panel))
        cdef Size[4] steps
        self.activate(sums, 0 if activated else volume(counts) * self.panel_bytes)
        dense_steps(counts, self.panel_bytes, steps)
        self.move_panel(self.target, &self.spec.target, block, group, panel, sums, steps, False)
        return not finite


cdef class Direct(Forward):
    """Without `packed` weights, each tile packs its own, a chunk at a time."""

    def __init__(self, Layer layer, source, target, weights, bias, packed, /):
        self.begin_forward(layer, source, target, weights, bias, packed)
        if not cnp.PyArray_ISALIGNED(source):  # the loop loads single values by their type
            self.spec.reads_in_place = False
        cdef Block block = self.block(0)
        self.reserve_block(self.staging(block.count, self.spec.channels).nbytes, volume(block.count))

    cdef int run_tile(self, Py_ssize_t tile, char* scratch) noexcept nogil:
        cdef Size unit = tile // self.spec.panels, panel = tile % self.spec.panels, group = unit % self.spec.groups
        cdef Block block = self.block(unit // self.spec.groups)
        cdef Staging staged = self.staging(block.count, self.spec.channels)
        cdef const Strides* strides = &self.spec.source
        cdef const char* source = scratch + self.staged_at
        cdef char* sums = scratch + self.sums_at
        cdef int axis
        cdef bint stages = not self.spec.reads_in_place or self.has_gaps(block.first, &staged, group)
        if not stages:
            source, staged.channel_step = self.source + group * strides.group, strides.channel
            for axis in range(4):
                staged.output_step[axis] = self.spec.axes[axis].stride * strides.cells[axis]
                staged.tap_step[axis] = self.spec.axes[axis].dilation * strides.cells[axis]
                source += block.first[axis] * staged.output_step[axis]
                source -= self.spec.axes[axis].before * strides.cells[axis]
        if self.is_new(unit, scratch):
            if stages:
                self.stage(self.source, block.first, &staged, group, self.spec.channels, False, <char*>source)
            list_cells(block.count, staged.output_step, <Size*>(scratch + self.rows_at))
            self.list_terms(&staged, self.spec.chunk, <Size*>(scratch + self.terms_at))
        # An activation could hide a weight that is not finite, so the first block's sums are checked without it.
        cdef bint activates = self.packed != NULL or unit >= self.spec.groups
        cdef bint in_place = (self.spec.writes_in_place and activates
                              and self.lanes_in(group, panel) * self.spec.itemsize % VECTOR_BYTES == 0)
        if in_place:
            strides = &self.spec.target
            sums = self.target + group * strides.group + panel * strides.panel + dot(block.first, strides.cells)
            list_cells(block.count, strides.cells, <Size*>(scratch + self.places_at))
        else:
            list_run(volume(block.count), self.panel_bytes, <Size*>(scratch + self.places_at))
        self.expect_ends(tile + in_place, tile, scratch)
        self.sum_windows(source, staged.channel_step, sums, volume(block.count), group, panel, activates, scratch)
        return 0 if in_place else self.finish(&block, block.count, group, panel, activates, sums)
