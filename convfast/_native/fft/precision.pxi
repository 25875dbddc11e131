# A transform's round-off, and the precise transform, which has far less for twice the time.
#
# float32 is widened. float64 is split: values and weights are each a whole number of coarse steps plus a remainder.
# The whole numbers are small enough for their sums to be rounded back to exactness, and the rest is small.

cdef enum Conversion:
    TO_PRECISE
    FROM_PRECISE

cdef int EXACT_BITS = 44  # that a product of whole values and weights may have, which leaves room for the round-off
cdef double PRECISE_COST = 2.2


cdef inline int value_bits(Tile* tile) noexcept nogil:
    """The share of EXACT_BITS that makes the two remainders' products about equal."""
    return (EXACT_BITS - binary_exponent(tile.taps)) // 2


cdef inline double value_step(Tile* tile) noexcept nogil:
    return ldexp(1, binary_exponent(largest(&tile.data)) - value_bits(tile))


cdef inline double weight_step(Tile* tile) noexcept nogil:
    return ldexp(1, binary_exponent(tile.kernel.gain) - EXACT_BITS + value_bits(tile))


cdef double round_off(Tile* tile, Precision precision) noexcept nogil:
    """The most by which any sum can be wrong. Infinity if the numbers are too large or small for the transform.

    The bound is empirical: a test holds it against a search for bad inputs, which come to about 0.7 of it.
    """
    cdef bint is_double = tile.tiling.is_double, single = precision == PLAIN and not is_double
    cdef double top = largest(&tile.data) * tile.parts, gain = tile.kernel.gain, size = top * gain, norm
    cdef double growth = tile.cells * (1 + top) * (1 + gain), squarable = 1e-140 if is_double else 1e-15
    if top == 0 or gain == 0:
        return 0
    if not growth < (FLT_MAX / 16 if single else 1e280):
        return INFINITY
    if precision == PRECISE and is_double:
        size = tile.parts * (value_step(tile) * gain + top * tile.taps * weight_step(tile))
    elif top > squarable and largest(&tile.kernel) > squarable:
        norm = sqrt(tile.data.energy)
        size = min(size, (top + norm / sqrt(tile.cells)) / 2 * gain, norm * sqrt(tile.kernel.energy))
    size *= binary_exponent(tile.cells) * (FLT_EPSILON if single else DBL_EPSILON)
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
