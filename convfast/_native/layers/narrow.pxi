# The gradient of an input with few channels, such as an image, which would leave most lanes idle.
#
# With channels together, the cells under one row of taps are one run of memory, so the lanes run along that.

cdef enum:
    RUN_SPACING = 16  # neighbours' runs overlap, and reading one just after writing the other would stall


cdef void add_runs(const real* runs, Size panel_bytes, Size length, char* sums, const Links* links) noexcept nogil:
    """Adds the first `length` lanes of each panel to the cells at its link."""
    cdef real[16] numbers
    cdef Vec[real] wanted, zero = splat(<real>0), values
    cdef Size lanes = VECTOR_BYTES // sizeof(real), part, phase, index
    cdef real* out
    for index in range(lanes):
        numbers[index] = index
    for part in range(divide_up(length, lanes)):
        wanted = splat(<real>(length - part * lanes))
        for phase in range(RUN_SPACING):
            index = phase
            while index < links.count:
                out = <real*>(sums + links.cell + links.cells[index]) + part * lanes
                values = load_at(runs, index * panel_bytes + part * VECTOR_BYTES)
                store(out, add(load(out), if_less(load(<real*>numbers), wanted, values, zero)))
                index += RUN_SPACING


cdef class NarrowInputGradient(Spread):
    """A tile is every channel of a group's block.

    The weights come with their rows of taps already in lanes, and the bias is contiguous and of the working type.
    """

    cdef const char* weights
    cdef const char* bias
    cdef Size inputs, terms_at, chunk_at, runs_at, places_at

    def __init__(self, Layer layer, grad, dx, weights, bias, /):
        self.begin_spread(layer, grad, dx, (weights, bias))
        self.bias = data(bias, 0)
        self.weights, self.inputs = data(weights, 0), self.spec.lanes // self.sides[3]
        self.tiles = self.blocks * self.spec.groups
        cdef Block block = self.block(0)
        block.count[3] += 2 * self.sides[3]
        self.sums_at = self.reserve(volume(block.count) * self.inputs * self.spec.itemsize + VECTOR_BYTES)
        self.terms_at = self.reserve(self.spec.chunk * sizeof(Size))
        self.chunk_at = self.reserve(self.spec.chunk * self.panel_bytes)
        self.runs_at = self.reserve(self.most_outputs * self.panel_bytes)
        self.places_at = self.reserve(self.most_outputs * sizeof(Size))

    cdef void add_row(self, const Links* links, Size row, Size group, Size panel, char* scratch) noexcept nogil:
        cdef Product product = Product(NULL, links.outputs, <Size*>(scratch + self.places_at), links.count,
                                       <Size*>(scratch + self.terms_at), 0, scratch + self.chunk_at, ZEROS,
                                       scratch + self.runs_at, queue_in(scratch), self.busy_bytes(group, panel))
        cdef char* sums = scratch + self.sums_at + panel * self.panel_bytes
        cdef Block chunk = ONE_CELL
        cdef Size index
        chunk.first[1], chunk.first[2] = row // self.sides[2], row % self.sides[2]
        for index in range(divide_up(self.spec.channels, self.spec.chunk)):
            chunk.first[0] = index * self.spec.chunk
            chunk.count[0] = product.term_count = min(self.spec.chunk, self.spec.channels - chunk.first[0])
            self.read_panel(self.weights, &self.spec.weights, &chunk, group, panel, scratch + self.chunk_at)
            product.source = scratch + self.grad_at + links.output + chunk.first[0] * self.spec.itemsize
            self.multiply(&product, False)
            product.start = NULL
        if self.spec.itemsize == 4:
            add_runs(<float*>product.sums, self.panel_bytes, self.lanes_in(group, panel), sums, links)
        else:
            add_runs(<double*>product.sums, self.panel_bytes, self.lanes_in(group, panel), sums, links)

    cdef int run_tile(self, Py_ssize_t tile, char* scratch) noexcept nogil:
        cdef Size group = tile % self.spec.groups, margin = self.sides[3] - 1, row, panel
        cdef Reach reach = self.reach(tile // self.spec.groups)
        cdef Block owned = reach.cells
        cdef const Strides* strides = &self.spec.target
        cdef Links links
        cdef Box box
        cdef int axis
        # A margin on each side takes the ends of runs that belong to other tiles.
        reach.cells.first[3] -= margin
        reach.cells.count[3] += 2 * margin
        dense_steps(reach.cells.count, self.inputs * self.spec.itemsize, reach.cell_steps)
        cdef Size cell = reach.cell_steps[3], nbytes = reach.cells.count[0] * reach.cell_steps[0]
        if self.bias == NULL:
            memset(scratch + self.sums_at, 0, nbytes + VECTOR_BYTES)
        else:
            repeat(self.bias + group * cell, cell, scratch + self.sums_at, nbytes + VECTOR_BYTES)
        if volume(reach.outputs.count):
            self.stage_grad(&reach, group, scratch + self.grad_at)
            list_run(self.spec.chunk, self.spec.itemsize, <Size*>(scratch + self.terms_at))
            list_run(volume(reach.outputs.count), self.panel_bytes, <Size*>(scratch + self.places_at))
            for row in range(self.taps // self.sides[3]):
                links = self.link(&reach, row * self.sides[3], scratch)
                for panel in range(self.spec.panels if links.count else 0):
                    self.add_row(&links, row, group, panel, scratch)
        self.activate(scratch + self.sums_at, nbytes)
        open_box(&box, scratch + self.sums_at + margin * cell,
                 self.dx + group * self.inputs * strides.lane + dot(owned.first, strides.cells))
        add_run(&box, self.inputs, self.spec.itemsize, strides.lane)
        for axis in range(4):
            add_run(&box, owned.count[axis], reach.cell_steps[axis], strides.cells[axis])
        copy_box(&box, self.spec.itemsize, NULL)
        return 0
