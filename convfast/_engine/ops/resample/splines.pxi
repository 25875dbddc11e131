# Which cells each output reads along one axis, and their weights. Every rounding is that of `scipy.ndimage`.

cdef enum:  # how the data goes on, by SciPy's names
    MIRRORED, REFLECTED, WRAPPED, GRID_WRAPPED, NEAREST, FILLED, GRID_FILLED

MODES = {"mirror": MIRRORED, "reflect": REFLECTED, "grid-mirror": REFLECTED, "wrap": WRAPPED, "grid-wrap": GRID_WRAPPED,
         "nearest": NEAREST, "constant": FILLED, "grid-constant": GRID_FILLED}

cdef enum:  # in place of a cell
    FILL_CELL = -1
    NO_CELL = -2  # the output is the fill itself

# Output `i` has the cells and weights from `i * taps` on.
cdef struct Samples:
    Size size, outputs
    Size* cells
    double* weights


cdef double folded(double place, Size size, int mode) noexcept nogil:
    """A place outside the data as one inside it, or within a cell of it. -1 if there is none."""
    if 0 <= place <= size - 1:
        return place
    if mode == FILLED or mode == NEAREST or size == 1:
        return -1 if mode == FILLED else 0 if place < 0 else size - 1
    cdef Size period = (2 * size - 2 if mode == MIRRORED else 2 * size if mode == REFLECTED
                        else size - 1 if mode == WRAPPED else size)
    if place > 0:
        place -= period * <Size>(place / period)
        return place if place < size else period - place if mode == MIRRORED else period - place - 1
    if mode == WRAPPED or mode == GRID_WRAPPED:
        return place + period * (<Size>((-place if mode == WRAPPED else -1 - place) / period) + 1)
    if mode == MIRRORED or place < -period:
        place += period * <Size>(-place / period)
    if mode == MIRRORED:
        return place + period if place <= 1 - size else -place
    return place + period if place < -size else max(-place, 1e-15) - 1


cdef void spline_weights(double past, int order, double* weights) noexcept nogil:
    """For a place so far `past` the nearest cell; or for an odd order, past the one below."""
    cdef double short = 1 - past
    if order == 1:
        weights[0] = short
    elif order == 2:
        weights[0], weights[1] = 0.5 * (0.5 - past) * (0.5 - past), 0.75 - past * past
    elif order == 3:
        weights[0] = short * short * short / 6
        weights[1], weights[2] = (past * past * (past - 2) * 3 + 4) / 6, (short * short * (short - 2) * 3 + 4) / 6
    weights[order] = 1
    for tap in range(order):
        weights[order] -= weights[tap]


cdef void sample_axis(Samples* samples, double shift, double scale, bint on_grid, Size margin, int order,
                      int mode) noexcept nogil:
    """Output `i` lies at `(i + shift) * scale`, counted `on_grid` from a cell's edge. The data has a `margin` more."""
    cdef double place, anchor, half = 0.5 * on_grid
    cdef Size output, cell, size = samples.size
    cdef int tap
    cdef bint folds = mode != NEAREST and mode != GRID_FILLED
    for output in range(samples.outputs):
        place = (output + shift + half) * scale - half + margin
        place = folded(place, size, mode) if folds else place
        anchor = floor(place if order % 2 else place + 0.5)
        spline_weights(place - anchor, order, samples.weights + output * (order + 1))
        for tap in range(order + 1):
            cell = <Size>anchor - order // 2 + tap
            if folds and place <= -1:
                cell = NO_CELL
            elif not 0 <= cell < size:
                cell = FILL_CELL if mode == GRID_FILLED else <Size>folded(
                    cell, size, MIRRORED if mode == FILLED or mode == WRAPPED else mode)
            samples.cells[output * (order + 1) + tap] = cell
