# Applies a loop, which knows only planes, to a box of any number of dimensions.

cdef enum:
    BUFFERED = 512  # elements


cdef int apply_buffered(const Action* action, const char* source, char* target, const Plane* plane,
                        bint gather, bint scatter) noexcept nogil:
    cdef double[BUFFERED] before, after
    cdef Size width = min(plane.length, BUFFERED), height = BUFFERED // width, row = 0, x
    cdef Plane part, moved
    cdef const char* first
    cdef char* out
    cdef int flags = 0
    while row < plane.rows:
        x = 0
        while x < plane.length:
            part = plane[0]
            part.rows, part.length = min(height, plane.rows - row), min(width, plane.length - x)
            first = source + row * plane.source_pitch + x * plane.source_step
            out = target + row * plane.target_pitch + x * plane.target_step
            moved = part
            if gather:
                moved.target_pitch = part.source_pitch = width * action.source_size
                moved.target_step = part.source_step = action.source_size
                action.gather(first, before, &moved, NULL)
                first = <char*>before
            if scatter:
                moved.source_pitch = part.target_pitch = width * action.target_size
                moved.source_step = part.target_step = action.target_size
                moved.target_pitch, moved.target_step = plane.target_pitch, plane.target_step
                flags |= action.loop(first, after, &part, &action.operands)
                action.scatter(after, out, &moved, NULL)
            else:
                flags |= action.loop(first, out, &part, &action.operands)
            x += width
        row += height
    return flags


cdef int apply_planes(const Action* action, const char* source, char* target, const Plane* plane,
                      const Extent* outer, int depth) noexcept nogil:
    cdef Size i
    cdef int flags = 0
    cdef bint gather, scatter
    if depth:
        for i in range(outer.count):
            flags |= apply_planes(action, source + i * outer.source, target + i * outer.target, plane,
                                  outer + 1, depth - 1)
        return flags
    if action.gather != NULL:
        gather = action.source_swapped or (plane.source_step != action.source_size and plane.length > 1)
        scatter = action.target_swapped or (plane.target_step != action.target_size and plane.length > 1)
        if gather or scatter:
            return apply_buffered(action, source, target, plane, gather, scatter)
    return action.loop(source, target, plane, &action.operands)


cdef int apply_box(const Action* action, const char* source, char* target, const Extent* box, int ndim,
                   int row_axis) noexcept nogil:
    """The last axis runs along rows. `row_axis` runs down them; if it is -1, any axis may."""
    cdef Extent[MAX_AXES] outer
    cdef Extent line = box[ndim - 1], down = Extent(1, 0, 0)
    cdef Plane plane
    cdef int axis, depth = 0, longest = 0
    ndim -= 1
    while ndim and ndim - 1 != row_axis and (
            box[ndim - 1].count == 1
            or box[ndim - 1].source == line.count * line.source and box[ndim - 1].target == line.count * line.target):
        ndim -= 1
        line.count *= box[ndim].count
    for axis in range(ndim):
        if axis == row_axis:
            down = box[axis]
        elif box[axis].count == 1:
            continue
        elif depth and (outer[depth - 1].source == box[axis].count * box[axis].source
                        and outer[depth - 1].target == box[axis].count * box[axis].target):
            outer[depth - 1] = Extent(outer[depth - 1].count * box[axis].count, box[axis].source, box[axis].target)
        else:
            outer[depth] = box[axis]
            depth += 1
    if row_axis < 0 and depth:
        for axis in range(depth):  # the innermost, for locality, unless it is short
            if outer[axis].count >= min(outer[longest].count, 16):
                longest = axis
        down = outer[longest]
        depth -= 1
        for axis in range(longest, depth):
            outer[axis] = outer[axis + 1]
    plane = Plane(down.count, line.count, down.source, down.target, line.source, line.target)
    return apply_planes(action, source, target, &plane, outer, depth)
