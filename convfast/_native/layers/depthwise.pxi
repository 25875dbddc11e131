# The forward pass of depthwise layers. They have too few products to repay a copy, so this reads and writes in place.
#
# The lanes run along whatever is contiguous: channels, or else a row. Registers hold a strip of outputs, which lies
# along a row in the first case and down a column in the second. Taps that are a stride apart along the strip read the
# same cells for neighbouring outputs, so they form a chain that shares its loads.

cdef enum:
    STRIP = 8
    LONGEST_CHAIN = 3
    MAX_CHAINS = 128

cdef struct Chain:
    Size along  # its first tap's place in the window
    Size across
    Size source  # and that tap's offsets
    Size weight
    Size length

# A layer in the strips' terms. A line is a channel if the lanes run along rows, and else a row.
cdef struct Sweep:
    Axis along
    Axis across
    Size lanes  # in all
    Size source_step  # from one output of a strip to the next
    Size target_step
    Size weight_step  # from one tap of a chain to the next
    Size source_ahead  # how far to fetch
    Size target_ahead
    double floor
    double ceiling
    Size chain_count
    Chain chains[MAX_CHAINS]

cdef struct Strip:
    const char* source  # the corner of its first window, which may lie in the padding
    const char* weights
    const char* bias  # or NULL
    char* target
    Size along  # that corner's position
    Size across
    Size count


cdef inline Vec[real] parameter_at(const real* address, Size lane, int LANE_STEP) noexcept nogil:
    return splat(<real>address[0]) if LANE_STEP else load(address + lane)


cdef inline void add_chain(const real* source, const real* weights, Size lane, Size position, LaneSpan[real] first,
                           LaneSpan[real] second, const Sweep* sweep, Regs[real]* sums, int LENGTH,
                           int LANE_STEP) noexcept nogil:
    cdef Regs[real] weight
    cdef Vec[real] values
    cdef int i, j
    unroll()
    for j in range(3):
        if j < LENGTH:
            weight[j] = parameter_at(<const real*>(<const char*>weights + j * sweep.weight_step), lane, LANE_STEP)
    unroll()
    for i in range(10):
        if i < STRIP + LENGTH - 1 and <size_t>position < <size_t>sweep.along.size:
            values = held(load_span(source, first) if LANE_STEP else load(source))
            if LANE_STEP == 2:
                values = evens(values, load_span(source + VECTOR_BYTES // sizeof(real), second))
            unroll()
            for j in range(3):
                if j < LENGTH and 0 <= i - j < STRIP:
                    sums[0][i - j] = muladd(values, weight[j], sums[0][i - j])
        source = <const real*>opaque(<const char*>source + sweep.source_step)
        position += sweep.along.stride


cdef inline void sweep_vector(const real* source, const Sweep* sweep, const Strip* strip, Size lane,
                              int LANE_STEP) noexcept nogil:
    """LANE_STEP is the stride along a row if the lanes run that way, and else 0."""
    cdef Size lanes = VECTOR_BYTES // sizeof(real), index, start, position
    cdef Regs[real] sums
    cdef Vec[real] bias = splat(<real>0), floor = splat(<real>sweep.floor), ceiling = splat(<real>sweep.ceiling)
    cdef LaneSpan[real] first, second
    cdef const Chain* chain
    cdef const real* cells
    cdef const real* weights
    cdef real* out = <real*>strip.target + lane
    cdef int i
    source += lane * max(LANE_STEP, 1)
    unroll()
    for i in range(8):
        sums[i] = bias
    for index in range(sweep.chain_count):
        chain = sweep.chains + index
        start, position = strip.across + chain.across + lane * LANE_STEP, strip.along + chain.along
        if not LANE_STEP and <size_t>start >= <size_t>sweep.across.size:
            continue
        first = lanes_between(source, -start, sweep.across.size - start)
        second = lanes_between(source, -start - lanes, sweep.across.size - start - lanes)
        cells, weights = <const real*>(<const char*>source + chain.source), <const real*>(strip.weights + chain.weight)
        if chain.length == 3 and LANE_STEP < 2:
            add_chain(cells, weights, lane, position, first, second, sweep, &sums, 3, LANE_STEP)
        elif chain.length == 2:
            add_chain(cells, weights, lane, position, first, second, sweep, &sums, 2, LANE_STEP)
        else:
            add_chain(cells, weights, lane, position, first, second, sweep, &sums, 1, LANE_STEP)
    if strip.bias != NULL:
        bias = parameter_at(<const real*>strip.bias, lane, LANE_STEP)
    unroll()
    for i in range(8):
        if i == strip.count:
            break
        if sweep.source_ahead:
            prefetch(<const char*>source + sweep.source_ahead + i * sweep.source_step)
            prefetch(<char*>out + sweep.target_ahead)
        store_first(out, clamped(add(sums[i], bias), floor, ceiling),
                    min(sweep.lanes, lanes) if MASKED_ACCESS and LANE_STEP else lanes)
        out = <real*>(<char*>out + sweep.target_step)


cdef void sweep_strip(const real* source, const Sweep* sweep, const Strip* strip, bint planar) noexcept nogil:
    """The last vector overlaps the one before it."""
    cdef Size lanes = VECTOR_BYTES // sizeof(real), index, lane
    for index in range(divide_up(sweep.lanes, lanes)):
        lane = max(min(index * lanes, sweep.lanes - lanes), 0)
        if not (SPAN_LOADS and planar):
            sweep_vector(source, sweep, strip, lane, 0)
        elif sweep.across.stride == 1:
            sweep_vector(source, sweep, strip, lane, 1)
        else:
            sweep_vector(source, sweep, strip, lane, 2)


cdef class Depthwise(LayerJob):
    """A tile is `chunk` lines of one sample and depth. Padding is skipped, so weights that are not finite go unseen."""

    cdef Sweep sweep
    cdef Strip origin
    cdef Size lines, parts

    def __init__(self, Layer layer, source, target, weights, bias):
        self.begin(layer, (source, target, weights, bias), False)
        cdef Spec* spec = &self.spec
        cdef Sweep* sweep = &self.sweep
        cdef int along = 3 - spec.planar, across = 2 + spec.planar
        sweep.along, sweep.across = spec.axes[along], spec.axes[across]
        self.lines = spec.lanes if spec.planar else sweep.across.outputs
        sweep.lanes = sweep.across.outputs if spec.planar else spec.lanes
        sweep.source_step, sweep.target_step = sweep.along.stride * spec.source.cells[along], spec.target.cells[along]
        if spec.source.far:
            sweep.source_ahead = max(STRIP * sweep.source_step, 2048)
            sweep.target_ahead = max(STRIP * sweep.target_step, 2048)
        sweep.floor, sweep.ceiling = spec.floor, spec.ceiling
        self.list_chains(along, across)
        self.origin = Strip(data(source, 0), data(weights, spec.weights.offset), data(bias, 0), data(target, 0),
                            -sweep.along.before, -sweep.across.before, 0)
        self.origin.source += (self.origin.along * spec.source.cells[along]
                               + self.origin.across * spec.source.cells[across])
        self.parts = divide_up(self.lines, spec.chunk)
        self.tiles = self.extents[0] * self.extents[1] * self.parts

    cdef void list_chains(self, int along, int across) noexcept:
        cdef Sweep* sweep = &self.sweep
        cdef const Size* cells = self.spec.source.cells
        cdef const Size* taps = self.spec.weights.cells
        cdef Size apart = max(sweep.along.stride // sweep.along.dilation, 1), longest = 1, i, j
        cdef Chain* chain
        if sweep.along.stride % sweep.along.dilation == 0:
            longest = LONGEST_CHAIN - (self.spec.planar and sweep.across.stride == 2)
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
        cdef const Spec* spec = &self.spec
        cdef const Sweep* sweep = &self.sweep
        cdef Size first = tile % self.parts * spec.chunk, line, _index
        cdef Size[4] place = [tile // self.parts // self.extents[1], tile // self.parts % self.extents[1], 0, 0]
        cdef Size source = dot(place, spec.source.cells), target = dot(place, spec.target.cells)
        cdef Strip strip
        for line in range(first, min(first + spec.chunk, self.lines)):
            strip = self.origin
            if spec.planar:
                strip.source += source + line * spec.source.lane
                strip.target += target + line * spec.target.lane
                strip.weights += line * spec.weights.lane
                strip.bias += line * spec.bias.lane
            else:
                strip.source += source + line * sweep.across.stride * spec.source.cells[2]
                strip.target += target + line * spec.target.cells[2]
                strip.across += line * sweep.across.stride
            strip.count = sweep.along.outputs
            for _index in range(divide_up(sweep.along.outputs, STRIP)):
                if spec.itemsize == 4:
                    sweep_strip(<const float*>strip.source, sweep, &strip, spec.planar)
                else:
                    sweep_strip(<const double*>strip.source, sweep, &strip, spec.planar)
                strip.source += STRIP * sweep.source_step
                strip.target += STRIP * sweep.target_step
                strip.along += STRIP * sweep.along.stride
                strip.count -= STRIP
        return 0
