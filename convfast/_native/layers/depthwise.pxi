# The forward pass of depthwise layers. They have too few products to repay a copy, so this reads and writes in place.
#
# The lanes run along whatever is contiguous: channels, or else a row. Registers hold a strip of outputs, which lies
# along a row in the first case and down a column in the second. Taps that are a stride apart along the strip read the
# same cells for neighbouring outputs, so they form a chain that shares its loads. Where lanes run along a row with a
# stride of 2, every lane is summed and every other one is kept.

cdef enum:
    STRIP = 8  # unrolled loops need these two as literals
    LONGEST_CHAIN = 3
    MAX_CHAINS = 128
    FETCH_BYTES = 1024  # beyond the next strip

cdef struct Chain:
    Size along  # its first tap's place in the window
    Size across
    Size source  # and that tap's offsets
    Size weight
    Size length

# A layer in the strips' terms.
cdef struct Sweep:
    Axis along
    Axis across
    Size lanes  # in all
    Size kept  # of each vector
    Size vectors
    Size source_step  # from one output of a strip to the next
    Size target_step
    Size weight_step  # from one tap of a chain to the next
    Size chain_count
    Chain chains[MAX_CHAINS]

# A channel's plane if the lanes run along rows, and else a row.
cdef struct Line:
    const char* source  # the corner of its first window, which may lie in the padding
    const char* weights
    const char* bias
    char* target
    Size across  # that corner's position


cdef inline void advance(Line* line, const Spec* spec, Size count) noexcept nogil:
    if spec.planar:
        line.source += count * spec.source.lane
        line.target += count * spec.target.lane
        line.weights += count * spec.weights.lane
        line.bias += count * spec.bias.lane
    else:
        line.source += count * spec.axes[2].stride * spec.source.cells[2]
        line.target += count * spec.target.cells[2]
        line.across += count * spec.axes[2].stride


cdef inline Vec[real] parameter_at(const real* address, Size lane, bint planar) noexcept nogil:
    cdef real value
    if not planar:
        return load(address + lane)
    memcpy(&value, <const char*>address, sizeof(real))  # the caller's array may be unaligned
    return splat(value)


cdef inline void add_chain(const real* source, const real* weights, Size lane, Size position,
                           const LaneSpan[real]* span, const Sweep* sweep, Regs[real]* sums, int LENGTH,
                           bint PLANAR) noexcept nogil:
    cdef LaneSpan[real] inside = span[0]
    cdef Regs[real] weight
    cdef Vec[real] values
    cdef size_t size = sweep.along.size
    cdef int i, j
    unroll()
    for j in range(3):
        if j < LENGTH:
            weight[j] = parameter_at(<const real*>(<const char*>weights + j * sweep.weight_step), lane, PLANAR)
    unroll()
    for i in range(10):
        if i >= STRIP + LENGTH - 1:
            break
        if likely(<size_t>position < size):
            values = held(load_span(source, inside) if PLANAR else load(source))
            unroll()
            for j in range(3):
                if j < LENGTH and 0 <= i - j < STRIP:
                    sums[0][i - j] = muladd(values, weight[j], sums[0][i - j])
        source = <const real*>opaque(<const char*>source + sweep.source_step)
        position += sweep.along.stride


cdef inline void add_window(const real* source, const Sweep* sweep, const Line* line, Size along, Size lane,
                            const LaneSpan[real]* spans, Regs[real]* sums, bint PLANAR) noexcept nogil:
    """One vector of a strip."""
    cdef const Chain* chain
    cdef const real* cells
    cdef const real* weights
    cdef Size index
    for index in range(sweep.chain_count):
        chain = sweep.chains + index
        if not PLANAR and <size_t>(line.across + chain.across) >= <size_t>sweep.across.size:
            continue
        cells = <const real*>(<const char*>source + chain.source)
        weights = <const real*>(line.weights + chain.weight)
        if chain.length == 3:
            add_chain(cells, weights, lane, along + chain.along, spans + index, sweep, sums, 3, PLANAR)
        elif chain.length == 2:
            add_chain(cells, weights, lane, along + chain.along, spans + index, sweep, sums, 2, PLANAR)
        else:
            add_chain(cells, weights, lane, along + chain.along, spans + index, sweep, sums, 1, PLANAR)


cdef inline void store_strip(real* out, Size step, Size count, Regs[real]* sums, Vec[real] bias, Vec[real] floor,
                             Vec[real] ceiling, int kept, bint HALVES) noexcept nogil:
    cdef Vec[real] values
    cdef int i
    unroll()
    for i in range(8):
        values = clamped(add(sums[0][i], bias), floor, ceiling)
        store_first(out, evens(values, values) if HALVES else values, kept)
        if i + 1 == count:
            break
        out = <real*>opaque(<char*>out + step)


cdef inline Size first_lane(Size vector, const Sweep* sweep) noexcept nogil:
    """The last vector overlaps the one before it."""
    return min(vector * sweep.kept, sweep.lanes - sweep.kept)


cdef void list_spans(const real* _, const Sweep* sweep, char* table) noexcept nogil:
    """For each vector of a row and each chain, the lanes that are not padding."""
    cdef LaneSpan[real]* spans = <LaneSpan[real]*>table
    cdef Size vector, index, start
    for vector in range(sweep.vectors):
        for index in range(sweep.chain_count):
            start = first_lane(vector, sweep) * sweep.across.stride + sweep.chains[index].across - sweep.across.before
            spans[sweep.chain_count * vector + index] = lanes_between(_, -start, sweep.across.size - start)


cdef inline void fetch_ahead(const char* start, Size step, Size lines, Size vector) noexcept nogil:
    """A vector's share of the memory that a later strip covers, in the order in which it lies."""
    cdef Size line
    for line in range(vector * lines, (vector + 1) * lines):
        prefetch(start + FETCH_BYTES + STRIP * step + 64 * line)


cdef void sweep_lines(const real* _, const Spec* spec, const Sweep* sweep, Line line, Size count,
                      const char* table) noexcept nogil:
    cdef Size lanes = VECTOR_BYTES // sizeof(real), vectors = sweep.vectors, step = sweep.target_step
    cdef Size read = min(divide_up(STRIP * sweep.source_step, 64 * vectors), 4 * STRIP)
    cdef Size written = divide_up(STRIP * step, 64 * vectors)
    cdef Size _line, strip, vector, lane, along, row
    cdef int i, kept = sweep.kept
    cdef bint planar = SPAN_LOADS and spec.planar, halves = planar and sweep.across.stride == 2
    cdef Vec[real] bias, floor = splat(<real>spec.floor), ceiling = splat(<real>spec.ceiling)
    cdef Regs[real] sums
    cdef const LaneSpan[real]* spans
    cdef const real* source
    cdef char* out
    for _line in range(count):
        for strip in range(divide_up(sweep.along.outputs, STRIP)):
            source = <const real*>(line.source + strip * STRIP * sweep.source_step)
            along = strip * STRIP * sweep.along.stride - sweep.along.before
            for vector in range(vectors):
                lane, out = first_lane(vector, sweep), line.target + strip * STRIP * step
                spans = <const LaneSpan[real]*>table + sweep.chain_count * vector
                if spec.source.far or halves:
                    fetch_ahead(out, step, written, vector)
                    for row in range(1 if planar else min(sweep.across.stride, sweep.across.taps)):
                        fetch_ahead(<const char*>source + sweep.chains[sweep.across.taps - 1 - row].source,
                                    sweep.source_step, read, vector)
                unroll()
                for i in range(8):
                    sums[i] = splat(<real>0)
                if planar:
                    add_window(source + (lane << halves), sweep, &line, along, lane, spans, &sums, True)
                else:
                    add_window(source + lane, sweep, &line, along, lane, spans, &sums, False)
                bias = splat(<real>0) if line.bias == NULL else parameter_at(<const real*>line.bias, lane, planar)
                row, out = sweep.along.outputs - strip * STRIP, out + lane * sizeof(real)
                if halves:
                    store_strip(<real*>out, step, row, &sums, bias, floor, ceiling,
                                min(kept, lanes // 2) if MASKED_ACCESS else lanes // 2, True)
                elif MASKED_ACCESS and kept < lanes:
                    store_strip(<real*>out, step, row, &sums, bias, floor, ceiling, kept, False)
                else:
                    store_strip(<real*>out, step, row, &sums, bias, floor, ceiling, lanes, False)
        advance(&line, spec, 1)


cdef class Depthwise(LayerJob):
    """A tile is `chunk` lines of one sample and depth. Weights that are not finite may go unseen."""

    cdef Sweep sweep
    cdef Line origin
    cdef Size lines, parts, spans_at

    def __init__(self, Layer layer, source, target, weights, bias, /):
        self.begin(layer, (source, target, weights, bias), False)
        cdef Spec* spec = &self.spec
        cdef Sweep* sweep = &self.sweep
        cdef int along = 3 - spec.planar, across = 2 + spec.planar
        sweep.along, sweep.across = spec.axes[along], spec.axes[across]
        self.lines = spec.lanes if spec.planar else sweep.across.outputs
        sweep.lanes = sweep.across.outputs if spec.planar else spec.lanes
        sweep.kept = min(self.width // (sweep.across.stride if spec.planar else 1), sweep.lanes)
        sweep.vectors = divide_up(sweep.lanes, sweep.kept)
        sweep.source_step, sweep.target_step = sweep.along.stride * spec.source.cells[along], spec.target.cells[along]
        self.list_chains(along, across)
        cdef Size corner = (sweep.along.before * spec.source.cells[along]
                            + sweep.across.before * spec.source.cells[across])
        self.origin = Line(data(source, -corner), data(weights, spec.weights.offset), data(bias, 0), data(target, 0),
                           -sweep.across.before)
        self.spans_at = self.reserve(sweep.chain_count * sweep.vectors * sizeof(LaneSpan[float]))
        self.parts = divide_up(self.lines, spec.chunk)
        self.tiles = self.extents[0] * self.extents[1] * self.parts

    cdef void list_chains(self, int along, int across) noexcept:
        cdef Sweep* sweep = &self.sweep
        cdef const Size* cells = self.spec.source.cells
        cdef const Size* taps = self.spec.weights.cells
        cdef Size apart = max(sweep.along.stride // sweep.along.dilation, 1), i, j
        cdef Size longest = 1 if sweep.along.stride % sweep.along.dilation else LONGEST_CHAIN
        cdef Chain* chain
        sweep.weight_step = apart * taps[along]
        for i in range(sweep.along.taps):
            for j in range(0 if i // apart % longest else sweep.across.taps):
                chain = sweep.chains + sweep.chain_count
                chain.along, chain.across = i * sweep.along.dilation, j * sweep.across.dilation
                chain.source = chain.along * cells[along] + chain.across * cells[across]
                chain.weight = i * taps[along] + j * taps[across]
                chain.length = min(divide_up(sweep.along.taps - i, apart), longest)
                sweep.chain_count += 1

    cdef int run_tile(self, Py_ssize_t tile, char* scratch) noexcept nogil:
        cdef Size first = tile % self.parts * self.spec.chunk, count = min(self.spec.chunk, self.lines - first)
        cdef Size[4] place = [tile // self.parts // self.extents[1], tile // self.parts % self.extents[1], 0, 0]
        cdef char* spans = scratch + self.spans_at
        cdef bint listing = self.spec.planar and self.is_new(0, scratch)
        cdef Line line = self.origin
        line.source += dot(place, self.spec.source.cells)
        line.target += dot(place, self.spec.target.cells)
        advance(&line, &self.spec, first)
        if self.spec.itemsize == 4:
            if listing:
                list_spans(<float*>NULL, &self.sweep, spans)
            sweep_lines(<float*>NULL, &self.spec, &self.sweep, line, count, spans)
        else:
            if listing:
                list_spans(<double*>NULL, &self.sweep, spans)
            sweep_lines(<double*>NULL, &self.spec, &self.sweep, line, count, spans)
        return 0
