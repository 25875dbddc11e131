# From the two cells between which a window's answer lies, to that answer.

cdef inline cell midpoint(cell low, cell high) noexcept nogil:
    cdef cell half
    if cell is float or cell is double:
        half = (low + high) * <cell>0.5
        return half if half - half == 0 else low * <cell>0.5 + high * <cell>0.5  # the sum may have overflowed
    else:
        half = (low & high) + (<cell>(low ^ high) >> 1)
        return half + (half & (low ^ high) & 1)  # ties to even


cdef inline cell between(cell low, cell high, double fraction) noexcept nogil:
    cdef double gap, step
    cdef uint64_t whole
    if cell is float or cell is double:
        gap = <double>high - low
        if gap - gap != 0:
            return <cell>(low * (1 - fraction) + high * fraction) if fraction else low
        return <cell>(low + gap * fraction if fraction < 0.5 else high - gap * (1 - fraction))  # as NumPy rounds
    else:
        step = (<uint64_t>high - <uint64_t>low) * fraction
        whole = <uint64_t>step
        step -= whole
        whole += <uint64_t>low
        return <cell>(whole + ((step > 0.5) | ((step == 0.5) & <bint>(whole & 1))))


cdef void interpolate(const Selection* selection, cell* low, const cell* high, const int32_t* counts,
                      Py_ssize_t length) noexcept nogil:
    cdef double position, quantile = selection.quantile
    cdef int cells = selection.window.count
    cdef cell nothing = 0
    cdef Py_ssize_t x
    if selection.rule == LINEAR:
        for x in range(length):
            position = quantile * (max(counts[x] if counts else cells, 1) - 1)
            low[x] = between(low[x], high[x], position - <int>position)
    else:
        for x in range(length):
            low[x] = midpoint(low[x], high[x])
    if cell is float or cell is double:
        nothing = NAN
    for x in range(length if counts else 0):
        low[x] = low[x] if counts[x] else nothing


cdef void deliver(const Selection* selection, const Region* block, cell* low, const cell* high, const int32_t* counts,
                  Py_ssize_t pitch) noexcept nogil:
    """Interpolate into `low`, and store. `counts` is NULL if no cell is missing, and a count of 0 gives NaN or 0."""
    cdef Py_ssize_t row
    if high != low or counts:
        interpolate(selection, low, high, counts, block.rows * pitch)
    for row in range(block.rows):
        copy_line(high, <const char*>(low + row * pitch), sizeof(cell), block.target + row * block.target_pitch,
                  block.target_step, block.columns)
