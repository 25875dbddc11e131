# The gradients of the weights and the bias: the forward product with its tables swapped, so that the rows are taps,
# the terms are outputs and the outputs' gradient stands in for the weights.

cdef void add_rows(const real* rows, Size count, Size panel_bytes, Size most, real* total) noexcept nogil:
    cdef Vec[real] partial
    cdef Size part, index, row
    for part in range(divide_up(count, most)):
        for index in range(panel_bytes // VECTOR_BYTES):
            partial = splat(<real>0)
            for row in range(part * most, min((part + 1) * most, count)):
                partial = add(partial, load_at(rows, row * panel_bytes + index * VECTOR_BYTES))
            store_at(total, index * VECTOR_BYTES, add(partial, load_at(total, index * VECTOR_BYTES)))


cdef class WeightGradient(LayerJob):
    """Sums blocks `first` to `end` in as many shares as `dweight` and `dbias` have items, for the caller to add up.

    A tile is one share of one chunk of channels, for a band of panels.
    """

    cdef const char* x
    cdef const char* grad
    cdef char* dweight
    cdef char* dbias
    cdef Size first, end, shares, weight_pitch, bias_pitch, chunks, band, bands, sum_bytes
    cdef Size staged_at, grad_at, rows_at, places_at, terms_at, sums_at

    def __init__(self, Layer layer, x, grad, cnp.ndarray dweight, cnp.ndarray dbias, Size band, Size first,
                 Size end, /):
        self.begin(layer, (x, grad, dweight, dbias), False)
        self.x, self.grad, self.dweight, self.dbias = data(x, 0), data(grad, 0), data(dweight, 0), data(dbias, 0)
        self.first, self.end, self.shares = first, end, cnp.PyArray_DIM(dweight, 0)
        self.weight_pitch, self.bias_pitch = cnp.PyArray_STRIDE(dweight, 0), cnp.PyArray_STRIDE(dbias, 0)
        self.chunks = divide_up(self.spec.channels, self.spec.chunk)
        self.band, self.bands = band, divide_up(self.spec.panels, band)
        self.tiles = self.shares * self.spec.groups * self.chunks * self.bands
        cdef Block block = self.block(0)
        cdef Size rows = self.spec.chunk * self.taps, cells = volume(block.count)
        # A shorter chunk's cells may be padded where a full one's are not.
        self.staged_at = self.reserve(max(self.staging(block.count, self.spec.chunk).nbytes,
                                          self.staging(block.count, self.spec.channels % self.spec.chunk).nbytes))
        self.grad_at = self.reserve(cells * self.panel_bytes)
        self.rows_at, self.places_at = self.reserve(rows * sizeof(Size)), self.reserve(rows * sizeof(Size))
        self.terms_at = self.reserve(cells * sizeof(Size))
        self.sum_bytes = (rows + 1) * self.panel_bytes  # the bias's row comes first
        self.sums_at = self.reserve(band * self.sum_bytes)

    cdef Size list_rows(self, const Staging* staged, Size channels, char* scratch) noexcept nogil:
        """In the order of the staged cells, so that the rows of a tile of registers share cache lines."""
        cdef Size* rows = <Size*>(scratch + self.rows_at)
        cdef Size* places = <Size*>(scratch + self.places_at)
        cdef Size[4] counts = [self.sides[1], self.sides[2], self.sides[3], channels]
        cdef Size[4] steps = [staged.tap_step[1], staged.tap_step[2], staged.tap_step[3], staged.channel_step]
        if self.spec.planar:
            list_run(channels * self.taps, self.panel_bytes, places)
            return self.list_terms(staged, channels, rows)
        list_cells(counts, steps, rows)
        counts[3] = 1
        dense_steps(counts, self.panel_bytes, steps)
        counts[3], steps[3] = channels, self.taps * self.panel_bytes
        return list_cells(counts, steps, places)

    cdef void add_block(self, Size index, const Block* chunk, Size group, Size first_panel, Size panels,
                        char* scratch) noexcept nogil:
        cdef Block block = self.block(index)
        cdef Staging staged = self.staging(block.count, chunk.count[0])
        cdef char* grad = scratch + self.grad_at
        cdef char* sums
        cdef Size panel
        cdef Block following = self.block(min(index + 1, self.blocks - 1))
        cdef const char* x = self.x + chunk.first[0] * self.spec.source.channel
        cdef Product product = Product(
            scratch + self.staged_at, <Size*>(scratch + self.rows_at), <Size*>(scratch + self.places_at),
            self.list_rows(&staged, chunk.count[0], scratch),
            <Size*>(scratch + self.terms_at),
            list_cells(block.count, staged.output_step, <Size*>(scratch + self.terms_at)),
            grad, NULL, NULL, queue_in(scratch), 0,
        )
        self.stage(x, block.first, &staged, group, chunk.count[0], False, scratch + self.staged_at)
        for panel in range(panels):
            sums = scratch + self.sums_at + panel * self.sum_bytes
            self.read_panel(self.grad, &self.spec.target, &block, group, first_panel + panel, grad)
            self.expect_panel(emptied(scratch), self.grad, &self.spec.target,
                              &block if panel + 1 < panels else &following, group, first_panel + (panel + 1) % panels)
            if panel + 1 == panels:
                self.expect_windows(product.queue, x, following, group, chunk.count[0])
            product.sums, product.length = sums + self.panel_bytes, self.busy_bytes(group, first_panel + panel)
            self.multiply(&product, False)
            if chunk.first[0] == 0 and self.spec.itemsize == 4:
                add_rows(<float*>grad, product.term_count, self.panel_bytes, self.spec.terms, <float*>sums)
            elif chunk.first[0] == 0:
                add_rows(<double*>grad, product.term_count, self.panel_bytes, self.spec.terms, <double*>sums)

    cdef int run_tile(self, Py_ssize_t tile, char* scratch) noexcept nogil:
        cdef Size first_panel = tile % self.bands * self.band, panels = min(self.band, self.spec.panels - first_panel)
        cdef Block chunk = self.weight_block(tile // self.bands % self.chunks * self.spec.chunk)
        cdef Size unit = tile // (self.bands * self.chunks), group = unit % self.spec.groups
        cdef Size share = unit // self.spec.groups, blocks = self.end - self.first, index
        cdef Size first = self.first + blocks * share // self.shares
        cdef char* sums
        memset(scratch + self.sums_at, 0, panels * self.sum_bytes)
        for index in range(first, self.first + blocks * (share + 1) // self.shares):
            self.add_block(index, &chunk, group, first_panel, panels, scratch)
        for index in range(panels):
            sums = scratch + self.sums_at + index * self.sum_bytes
            self.write_panel(self.dweight + share * self.weight_pitch, &self.spec.weights, &chunk, group,
                             first_panel + index, sums + self.panel_bytes)
            if chunk.first[0] == 0:
                self.write_panel(self.dbias + share * self.bias_pitch, &self.spec.bias, &ONE_CELL, group,
                                 first_panel + index, sums)
        return 0
