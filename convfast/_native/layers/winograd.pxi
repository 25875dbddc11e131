# The forward pass of 3×3 layers with fewer multiplications. Taps along the depth count as further channels.
#
# Round-off here follows the largest value in a tile's 6×6 cells, not in an output's own window, and a NaN spreads over
# the tile. So outputs that the guard doubts, and any that come out non-finite, are summed again directly, from the same
# staged cells.

cdef Size kernel_pitch(const Spec* spec) noexcept nogil:
    """Between the matrices of a chunk of transformed weights."""
    return odd_lines(spec.chunk * spec.axes[1].taps * spec.vectors * VECTOR_BYTES)


cdef Size chunk_bytes(const Spec* spec) noexcept nogil:
    """Of those matrices, and the guard's tallies after them."""
    return POINTS * kernel_pitch(spec) + TALLIES * spec.vectors * VECTOR_BYTES


cdef void transform_chunk(const Spec* spec, const char* packed, Size channels, char* points) noexcept nogil:
    cdef Size count = channels * spec.axes[1].taps, panel_bytes = spec.vectors * VECTOR_BYTES
    cdef char* tallies = points + POINTS * kernel_pitch(spec)
    if spec.itemsize == 4:
        tally_kernels(<const float*>packed, count, panel_bytes, <float*>tallies)
        transform_kernels(<const float*>packed, count, panel_bytes, points, kernel_pitch(spec))
    else:
        tally_kernels(<const double*>packed, count, panel_bytes, <double*>tallies)
        transform_kernels(<const double*>packed, count, panel_bytes, points, kernel_pitch(spec))


def transformed_bytes(Layer layer):
    cdef Spec* spec = &layer.spec
    return spec.groups * spec.panels * divide_up(spec.channels, spec.chunk) * chunk_bytes(spec)


cdef class Transforming(Packing):
    """Lays the weights out for `Winograd`: by group, panel, chunk and point."""

    cdef Size chunk_at

    def __init__(self, Layer layer, cnp.ndarray weights, cnp.ndarray transformed, /):
        Packing.__init__(self, layer, weights, transformed)
        self.chunk_at = self.reserve(self.spec.chunk * self.taps * self.panel_bytes)

    cdef int run_tile(self, Py_ssize_t tile, char* scratch) noexcept nogil:
        cdef Size channels = self.weight_block(tile % self.chunks * self.spec.chunk).count[0]
        self.pack(tile, scratch + self.chunk_at)
        transform_chunk(&self.spec, scratch + self.chunk_at, channels, self.packed + tile * chunk_bytes(&self.spec))
        return 0


# A block's tiles.
cdef struct Tiling:
    Size outputs[4]  # the block's, rounded up to whole tiles
    Size tiles[4]
    Size sources[4]  # tiles of the staged cells, which have planes for the depth's taps
    Staging staged
    Size data_pitch
    Size product_pitch


cdef class Winograd(Forward):
    """Without `transformed` weights, each tile transforms its own, a chunk at a time."""

    cdef const char* transformed
    cdef Size padded_channels, corners_at, data_at, data_rows_at, data_terms_at, kernels_at, products_at
    cdef Size product_places_at, cell_peaks_at, point_peaks_at, point_corners_at, sizes_at, tallies_at, doubtful_at

    def __init__(self, Layer layer, source, target, weights, bias, packed, transformed, /):
        self.begin_forward(layer, source, target, weights, bias, packed)
        self.arrays, self.transformed = (self.arrays, transformed), data(transformed, 0)
        self.padded_channels = round_up(self.spec.channels, VECTOR_BYTES // self.spec.itemsize)
        cdef Block block = self.block(0)
        cdef Tiling tiling = self.tiling(&block)
        cdef Size cell = tiling.staged.pitch[3], tiles = volume(tiling.tiles)
        self.reserve_block(tiling.staged.nbytes, volume(tiling.outputs))
        self.cell_peaks_at = self.reserve((tiling.staged.nbytes // cell + 16) * self.spec.itemsize)
        self.point_peaks_at = self.reserve((POINTS * volume(tiling.sources) + 16) * self.spec.itemsize)
        self.point_corners_at = self.reserve(tiles * sizeof(Size))
        self.sizes_at = self.reserve(SIZES * round_up(tiles * self.spec.itemsize, VECTOR_BYTES))
        self.tallies_at = self.reserve(TALLIES * self.panel_bytes)
        self.doubtful_at = self.reserve(tiles * sizeof(unsigned))
        self.corners_at = self.reserve(max(volume(tiling.sources), tiles) * sizeof(Size))
        self.data_rows_at = self.reserve(tiles * sizeof(Size))
        self.data_terms_at = self.reserve(self.spec.chunk * self.sides[1] * sizeof(Size))
        self.product_places_at = self.reserve(tiles * sizeof(Size))
        self.data_at = self.reserve(POINTS * tiling.data_pitch)
        self.products_at = self.reserve(POINTS * tiling.product_pitch)
        self.kernels_at = self.reserve(0 if self.transformed else chunk_bytes(&self.spec))

    cdef Tiling tiling(self, const Block* block) noexcept nogil:
        cdef Tiling tiling
        cdef int axis
        for axis in range(4):
            tiling.tiles[axis] = block.count[axis] if axis < 2 else divide_up(block.count[axis], 4)
            tiling.outputs[axis] = tiling.tiles[axis] * (1 if axis < 2 else 4)
        tiling.staged = self.staging(tiling.outputs, self.padded_channels)
        tiling.sources = tiling.tiles
        tiling.sources[1] = tiling.staged.pitch[0] // tiling.staged.pitch[1]
        tiling.data_pitch = odd_lines(volume(tiling.sources) * tiling.staged.pitch[3])
        tiling.product_pitch = odd_lines(volume(tiling.tiles) * self.panel_bytes)
        return tiling

    cdef Size* list_corners(self, const Size* tiles, const Size* cell_steps, char* scratch) noexcept nogil:
        cdef Size[4] steps = [cell_steps[0], cell_steps[1], 4 * cell_steps[2], 4 * cell_steps[3]]
        list_cells(tiles, steps, <Size*>(scratch + self.corners_at))
        return <Size*>(scratch + self.corners_at)

    cdef void prepare(self, const Block* block, const Tiling* tiling, Size group, char* scratch) noexcept nogil:
        """Stages and transforms a block, and lists where the products find it."""
        cdef const Staging* staged = &tiling.staged
        cdef char* cells = scratch + self.staged_at
        cdef Size cell = staged.pitch[3], length = self.padded_channels * self.spec.itemsize
        cdef Size* corners = self.list_corners(tiling.sources, staged.pitch, scratch)
        cdef Size[4] steps, counts = [1, 1, self.spec.chunk, self.sides[1]]
        self.stage(self.source, block.first, staged, group,
                   self.spec.channels, self.padded_channels > self.spec.channels, cells)
        if self.spec.itemsize == 4:
            transform_tiles(<float*>cells, corners, volume(tiling.sources), staged.pitch[2], cell, length,
                            scratch + self.data_at, tiling.data_pitch)
        else:
            transform_tiles(<double*>cells, corners, volume(tiling.sources), staged.pitch[2], cell, length,
                            scratch + self.data_at, tiling.data_pitch)
        dense_steps(tiling.sources, cell, steps)
        cdef Size plane = steps[1]
        steps[1] = staged.output_step[1] // staged.pitch[1] * plane
        list_cells(tiling.tiles, steps, <Size*>(scratch + self.data_rows_at))
        steps[2], steps[3] = self.spec.itemsize, staged.tap_step[1] // staged.pitch[1] * plane
        list_cells(counts, steps, <Size*>(scratch + self.data_terms_at))
        list_run(volume(tiling.tiles), self.panel_bytes, <Size*>(scratch + self.product_places_at))

    cdef void find_peaks(self, const char* cells, Size count, Size cell, const char* peaks) noexcept nogil:
        if self.spec.itemsize == 4:
            find_peaks(<const float*>cells, count, cell, 4 * self.padded_channels, <float*>peaks)
        else:
            find_peaks(<const double*>cells, count, cell, 8 * self.padded_channels, <double*>peaks)

    cdef void measure(self, const Tiling* tiling, char* scratch) noexcept nogil:
        """What the guard needs to know of a prepared block."""
        cdef const Staging* staged = &tiling.staged
        cdef Size cell = staged.pitch[3], sources = volume(tiling.sources), index
        cdef Size[4] steps
        for index in range(4):
            steps[index] = staged.output_step[index] // cell
        cdef Peaks cells = Peaks(scratch + self.cell_peaks_at, self.list_corners(tiling.tiles, steps, scratch),
                                 staged.pitch[2] // cell, 1, self.sides[1], staged.tap_step[1] // cell)
        dense_steps(tiling.sources, 1, steps)
        cdef Peaks points = Peaks(scratch + self.point_peaks_at, <Size*>(scratch + self.point_corners_at), 6 * sources,
                                  sources, self.sides[1], staged.tap_step[1] // staged.pitch[1] * steps[1])
        steps[1] *= staged.output_step[1] // staged.pitch[1]
        cdef Size tiles = list_cells(tiling.tiles, steps, <Size*>points.corners)
        self.find_peaks(scratch + self.staged_at, staged.nbytes // cell, cell, cells.values)
        for index in range(POINTS):
            self.find_peaks(scratch + self.data_at + index * tiling.data_pitch, sources, cell,
                            points.values + index * sources * self.spec.itemsize)
        if self.spec.itemsize == 4:
            measure_tiles(<float*>(scratch + self.sizes_at), &points, &cells, tiles)
        else:
            measure_tiles(<double*>(scratch + self.sizes_at), &points, &cells, tiles)

    cdef void multiply_points(self, const Tiling* tiling, Size group, Size panel, char* scratch) noexcept nogil:
        cdef Product product = Product(NULL, <Size*>(scratch + self.data_rows_at),
                                       <Size*>(scratch + self.product_places_at), volume(tiling.tiles),
                                       <Size*>(scratch + self.data_terms_at), 0, NULL, ZEROS, NULL,
                                       queue_in(scratch), self.busy_bytes(group, panel))
        cdef Size chunks = divide_up(self.spec.channels, self.spec.chunk), pitch = kernel_pitch(&self.spec)
        cdef Size index, point
        cdef const char* kernels = scratch + self.kernels_at
        cdef char* tallies = scratch + self.tallies_at
        cdef Block chunk
        memset(tallies, 0, TALLIES * self.panel_bytes)
        for index in range(chunks):
            chunk = self.weight_block(index * self.spec.chunk)
            if self.transformed != NULL:
                kernels = (self.transformed
                           + ((group * self.spec.panels + panel) * chunks + index) * chunk_bytes(&self.spec))
            else:
                transform_chunk(&self.spec, self.packed_chunk(group, panel, &chunk, scratch), chunk.count[0],
                                scratch + self.kernels_at)
                self.expect_chunk(group, panel, &chunk, scratch)
            product.term_count = chunk.count[0] * self.sides[1]
            for point in range(POINTS):
                product.source = (scratch + self.data_at + point * tiling.data_pitch
                                  + chunk.first[0] * self.spec.itemsize)
                product.weights = kernels + point * pitch
                product.sums = scratch + self.products_at + point * tiling.product_pitch
                self.multiply(&product, False)
            product.start = NULL
            if self.spec.itemsize == 4:
                add_tallies(<float*>(kernels + POINTS * pitch), self.panel_bytes, chunks - index, <float*>tallies)
            else:
                add_tallies(<double*>(kernels + POINTS * pitch), self.panel_bytes, chunks - index, <double*>tallies)

    cdef Size list_doubtful(self, const Block* block, const Tiling* tiling, bint finite, Size length,
                            char* scratch) noexcept nogil:
        """Fills the tables of rows and places with the outputs to sum again. Returns how many."""
        cdef Size* rows = <Size*>(scratch + self.rows_at)
        cdef Size* places = <Size*>(scratch + self.places_at)
        cdef unsigned* doubtful = <unsigned*>(scratch + self.doubtful_at)
        cdef Size count = 0, height = tiling.outputs[2], width = tiling.outputs[3], line, y, x, index
        list_cells(tiling.outputs, tiling.staged.output_step, rows)
        for line in range(tiling.outputs[0] * tiling.outputs[1] * height):
            y = line % height
            for x in range(block.count[3] if y < block.count[2] else 0):
                index = line * width + x
                if doubtful[line // 4 * tiling.tiles[3] + x // 4] >> (y % 4 * 4 + x % 4) & 1 or not (
                    finite or self.is_finite(scratch + self.sums_at + index * self.panel_bytes, length)
                ):
                    rows[count], places[count] = rows[index], index * self.panel_bytes
                    count += 1
        return count

    cdef int run_tile(self, Py_ssize_t tile, char* scratch) noexcept nogil:
        cdef Size unit = tile // self.spec.panels, panel = tile % self.spec.panels, group = unit % self.spec.groups
        cdef Block block = self.block(unit // self.spec.groups)
        cdef Tiling tiling = self.tiling(&block)
        cdef Size tiles = volume(tiling.tiles), length = self.busy_bytes(group, panel), doubtful
        cdef char* sums = scratch + self.sums_at
        cdef const char* bias = self.panel_bias(group, panel, scratch)
        cdef Size[4] steps
        cdef bint finite, doubts
        if self.is_new(unit, scratch):
            self.prepare(&block, &tiling, group, scratch)
            self.measure(&tiling, scratch)
        self.expect_ends(tile, tile, scratch)
        self.multiply_points(&tiling, group, panel, scratch)
        dense_steps(tiling.outputs, self.panel_bytes, steps)
        cdef Size* corners = self.list_corners(tiling.tiles, steps, scratch)
        if self.spec.itemsize == 4:
            finite = transform_results(<float*>(scratch + self.products_at), tiling.product_pitch, tiles,
                                       self.panel_bytes, length, bias, sums, corners, steps[2])
            doubts = find_doubtful(<float*>(scratch + self.sizes_at), tiles, <float*>(scratch + self.tallies_at),
                                   self.panel_bytes, self.spec.units, <unsigned*>(scratch + self.doubtful_at))
        else:
            finite = transform_results(<double*>(scratch + self.products_at), tiling.product_pitch, tiles,
                                       self.panel_bytes, length, bias, sums, corners, steps[2])
            doubts = find_doubtful(<double*>(scratch + self.sizes_at), tiles, <double*>(scratch + self.tallies_at),
                                   self.panel_bytes, self.spec.units, <unsigned*>(scratch + self.doubtful_at))
        if doubts or not finite:
            doubtful = self.list_doubtful(&block, &tiling, finite, length, scratch)
            if doubtful:
                self.list_terms(&tiling.staged, self.spec.chunk, <Size*>(scratch + self.terms_at))
                self.sum_windows(scratch + self.staged_at, tiling.staged.channel_step, sums, doubtful, group, panel,
                                 False, scratch)
        return self.finish(&block, tiling.outputs, group, panel, False, sums)
