# What lies outside the array. Along any axis, a border is a few straight runs of the data, forwards,
# backwards or repeated, so staging is one plain copy for each combination of runs.

cdef enum:  # where a run's values come from; the higher wins in a corner
    FROM_DATA
    FROM_FILL
    FROM_NOTHING

cdef struct Stretch:
    int origin
    Size index
    Size direction
    Size length


cdef inline Size modulo(Size value, Size period) noexcept nogil:
    value %= period
    return value + period if value < 0 else value


cdef Stretch stretch_at(const Axis* axis, Size position) noexcept nogil:
    """The straight run that starts at `position`, which may be outside the data."""
    cdef Size size = axis.size, end = size + axis.after, mirror, phase
    cdef Stretch run
    if 0 <= position < size:
        run = Stretch(FROM_DATA, position, 1, size - position)
    elif position >= end:  # a partial window's overhang
        return Stretch(FROM_NOTHING, 0, 0, <Size>1 << 62)
    elif axis.border == WRAP:
        phase = modulo(position, size)
        run = Stretch(FROM_DATA, phase, 1, size - phase)
    elif (axis.border == SYMMETRIC or axis.border == REFLECT) and size > 1:
        mirror = 2 * size - 1 if axis.border == SYMMETRIC else 2 * size - 2
        phase = modulo(position, mirror + (axis.border == SYMMETRIC))
        if phase < size:
            run = Stretch(FROM_DATA, phase, 1, size - phase)
        else:
            run = Stretch(FROM_DATA, mirror - phase, -1, mirror - phase + (axis.border == SYMMETRIC))
    else:
        run = Stretch(FROM_FILL if axis.border == CONSTANT else FROM_NOTHING if axis.border == IGNORE else FROM_DATA,
                      0 if position < 0 else size - 1, 0, -position if position < 0 else end - position)
    run.length = min(run.length, end - position)
    return run


cdef Size cells_counted(const Axis* axis, Size output) noexcept nogil:
    """How many taps of this output's window are neither ignored nor overhanging."""
    cdef Size first = output * axis.stride - axis.before, skipped = 0
    if first < 0 and axis.border == IGNORE:
        skipped = (-first - 1) // axis.dilation + 1
    return min(axis.taps, (counted_end(axis) - 1 - first) // axis.dilation + 1) - skipped


cdef Size next_count_change(const Axis* axis, Size output) noexcept nogil:
    """The first later output whose count may differ from this one's."""
    cdef Size first = output * axis.stride - axis.before
    cdef Size room = counted_end(axis) - 1 - first - (axis.taps - 1) * axis.dilation
    if room < 0 or (first < 0 and axis.border == IGNORE):
        return output + 1
    return output + 1 + room // axis.stride
