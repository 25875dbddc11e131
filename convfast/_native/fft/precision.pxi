# A transform's round-off, and the precise transform, which has far less for twice the time.
#
# float32 is widened. float64 is split: values and weights are each a whole number of coarse steps plus a remainder.
# The whole numbers are small enough for their sums to be rounded back to exactness, and the rest is small.

cdef enum Conversion:
    TO_PRECISE
    FROM_PRECISE

cdef double PRECISE_COST = 2.2
cdef double STEP_MARGIN = 8  # a step of the coarse sums is at least this many times their round-off


cdef inline double relative_round_off(Tile* tile, bint single) noexcept nogil:
    """Of `sums_size`. It is empirical: a test holds it against a search for bad inputs, which reach about 0.7 of it."""
    return binary_exponent(tile.cells) * (FLT_EPSILON if single else DBL_EPSILON)


cdef inline double norm_of(Tile* tile, const Survey* found) noexcept nogil:
    """Infinity if the squares may have underflowed."""
    return sqrt(found.energy) if largest(found) > (1e-140 if tile.tiling.is_double else 1e-15) else INFINITY


cdef inline double sums_size(Tile* tile, double top, double norm, double gain, double kernel_norm) noexcept nogil:
    """What the round-off follows, for values up to `top` and weights whose magnitudes add up to `gain`."""
    return min((top + min(top, norm / sqrt(tile.cells))) / 2 * gain, norm * kernel_norm)


cdef inline double plain_size(Tile* tile) noexcept nogil:
    cdef double top = largest(&tile.data) * tile.parts
    return sums_size(tile, top, norm_of(tile, &tile.data), tile.kernel.gain, norm_of(tile, &tile.kernel))


cdef inline double weight_step(Tile* tile) noexcept nogil:
    """It makes the remainders of the weights and of the values count about equally."""
    cdef double norm = min(norm_of(tile, &tile.kernel), tile.kernel.gain)
    return ldexp(1, binary_exponent(norm * sqrt(STEP_MARGIN * relative_round_off(tile, False))))


cdef inline double value_step(Tile* tile) noexcept nogil:
    cdef double least_product = STEP_MARGIN * relative_round_off(tile, False) * plain_size(tile)
    return ldexp(1, binary_exponent(least_product / weight_step(tile)))


cdef double round_off(Tile* tile, Precision precision) noexcept nogil:
    """The most by which any sum can be wrong. Infinity if the numbers are too large or small for the transform."""
    cdef bint single = precision == PLAIN and not tile.tiling.is_double
    cdef double top = largest(&tile.data) * tile.parts, gain = tile.kernel.gain, size, remainder
    cdef double growth = tile.cells * (1 + top) * (1 + gain)
    if top == 0 or gain == 0:
        return 0
    if not growth < (FLT_MAX / 16 if single else 1e280):
        return INFINITY
    if precision == PRECISE and tile.tiling.is_double:
        remainder = value_step(tile) / 2 * tile.parts
        size = sums_size(tile, remainder, remainder * sqrt(tile.cells), gain, norm_of(tile, &tile.kernel))
        remainder = weight_step(tile) / 2 * tile.parts
        size += sums_size(tile, top, norm_of(tile, &tile.data), remainder * tile.taps, remainder * sqrt(tile.taps))
    else:
        size = plain_size(tile)
    size *= relative_round_off(tile, single)
    return size if size > growth * (FLT_MIN if single else DBL_MIN) else INFINITY


cdef inline Vec[double] in_steps(Vec[double] values, double step) noexcept nogil:
    cdef Vec[double] shift = splat(1.5 * 2.0**52 * step)
    return subtract(add(values, shift), shift)


cdef int convert_piece(real* cells, Tile* tile, Size piece, char* scratch) noexcept nogil:
    """float32 goes to or from `doubles`. float64 is split at steps of `number`, or its two terms are joined."""
    cdef Size start, count, i
    cdef real* values
    cdef double* others
    cdef Vec[double] given, whole
    cdef double step = tile.number
    cdef int part
    start, count = piece_range(tile, piece)
    for part in range(tile.parts):
        i = address(tile, start) + part * tile.plane
        values = cells + i
        if real is float:
            others = <double*>tile.doubles + i
            if tile.mode == TO_PRECISE:
                for i in range(count):
                    others[i] = values[i]
            else:
                for i in range(count):
                    values[i] = <float>others[i]
        else:
            for _ in range(count // lanes(cells)):
                given, others = load(<const double*>values), values + tile.extent
                whole = in_steps(given, step)
                if tile.mode == TO_PRECISE:
                    store(others, subtract(given, whole))
                else:
                    whole = add(whole, load(<const double*>others))
                store(values, whole)
                values += lanes(cells)
    return 0


cdef void convert(real* cells, Tile* tile, Conversion conversion, double step) noexcept nogil:
    tile.mode, tile.number = conversion, step
    visit(tile, <Stage>convert_piece[real], cells)


cdef void correlate_cells(real* cells, Tile* tile, Precision precision) noexcept nogil:
    """Turn the tile's values into their sums."""
    if not tile.has_spectrum[precision]:
        find_spectrum(cells, tile, precision)
    if precision == PLAIN:
        run_transform(cells, tile, <const real*>tile.spectra[PLAIN], 1)
        return
    convert(cells, tile, TO_PRECISE, value_step(tile))
    if real is float:
        run_transform(<double*>tile.doubles, tile, <const double*>tile.spectra[PRECISE], 1)
    else:
        run_transform(cells, tile, <const double*>tile.spectra[PRECISE], 2)
    convert(cells, tile, FROM_PRECISE, value_step(tile) * weight_step(tile))
