# What the FFT asks of the engine: the input of a box, the storing of its outputs, direct sums, and threads.

cdef struct Context:
    Copying* copying
    void* direct
    void* workers
    char* arrays[MAX_ARRAYS]


cdef inline int touch_up(const char* source, char* target, const Plane* plane, double offset, int WHAT,
                         cython.floating nan) noexcept nogil:
    """What masks and offsets need, which is rare enough to go one cell at a time."""
    cdef Size row, i
    cdef const char* given
    cdef char* cell
    for row in range(plane.rows):
        for i in range(plane.length):
            given = source + row * plane.source_pitch + i * plane.source_step
            cell = target + row * plane.target_pitch + i * plane.target_step
            if WHAT == HIDE and given[0]:
                (<cython.floating*>cell)[0] = nan
            elif WHAT == MARK:
                cell[0] = (<const cython.floating*>given)[0] != (<const cython.floating*>given)[0]
            elif WHAT == SHIFT:
                (<cython.floating*>cell)[0] += offset
    return 0


cdef enum:
    HIDE  # NaN where a mask is set
    MARK  # a mask where the values are NaN
    SHIFT  # add an offset
    KEEP


cdef int touch_up_loop(const void* source, void* target, const Plane* plane, const Operands* operands) noexcept nogil:
    if operands.operation == KEEP:
        return 0
    if operands.source_type == F4:
        return touch_up(<const char*>source, <char*>target, plane, operands.scale, operands.operation, <float>NAN)
    return touch_up(<const char*>source, <char*>target, plane, operands.scale, operands.operation, <double>NAN)


cdef Action touching_up(int operation, int work, double offset) noexcept:
    cdef Action action
    memset(&action, 0, sizeof(Action))
    action.loop, action.operands.operation = touch_up_loop, operation
    action.operands.source_type, action.operands.scale = work, offset
    return action


cdef void read_part(Copying* copying, const FftBox* box, const Action* action, const Action* fill,
                    const char* source, const Size* strides, char* target) noexcept nogil:
    """NULL strides are those of a constant."""
    cdef Size[MAX_AXES] first
    cdef Extent[MAX_AXES] extents
    cdef int axis, index
    for axis in range(copying.ndim):
        index = copying.order[axis]
        first[axis] = box.first[index]
        extents[axis] = Extent(box.count[index], 0 if strides == NULL else strides[index], box.strides[index])
    copy_padded(action, fill, copying.axes, copying.ndim, first, extents, source, target)


cdef int read_box(void* given, const FftBox* box, char* scratch) noexcept nogil:
    cdef Context* context = <Context*>given
    cdef Copying* copying = context.copying
    cdef const Operand* source = &copying.source
    cdef Action fill = copying.fill
    cdef int part
    for part in range(copying.parts):
        target, fill.operands.values = box.imaginary_part if part else box.real_part, &copying.outside[part]
        if part < source.parts:
            read_part(copying, box, &copying.read, &fill,
                      context.arrays[source.slot] + source.offset + part * source.part_stride, source.strides, target)
        else:
            read_part(copying, box, &fill, &fill, <const char*>&copying.outside[2], NULL, target)
    if source.mask_slot != NO_MASK:
        read_part(copying, box, &copying.hide, &copying.keep, context.arrays[source.mask_slot] + source.mask_offset,
                  source.mask_strides, box.real_part)
    return 0


cdef int write_part(Copying* copying, const FftBox* box, const Action* action, const char* source,
                    const Size* source_strides, char* target, const Size* strides, bint is_array) noexcept nogil:
    cdef Extent[MAX_AXES] extents
    cdef int axis, index
    for axis in range(copying.ndim):
        index = copying.order[axis]
        extents[axis] = Extent(box.count[index], 0 if source_strides == NULL else source_strides[index], strides[index])
        target += box.first[index] * strides[index] * is_array
    return apply_box(action, source, target, extents, copying.ndim, -1)


cdef int write_box(void* given, const FftBox* box, char* scratch) noexcept nogil:
    cdef Context* context = <Context*>given
    cdef Copying* copying = context.copying
    cdef const Operand* result = &copying.destination
    cdef const Size* strides = &box.strides[0]
    cdef int part, flags = 0
    if copying.shift.operands.scale:
        write_part(copying, box, &copying.shift, box.real_part, strides, box.real_part, strides, False)
    if result.mask_slot != NO_MASK:
        write_part(copying, box, &copying.mark, box.real_part, strides,
                   context.arrays[result.mask_slot] + result.mask_offset, result.mask_strides, True)
    for part in range(result.parts):
        target = context.arrays[result.slot] + result.offset + part * result.part_stride
        if part < copying.parts:
            flags |= write_part(copying, box, &copying.write, box.imaginary_part if part else box.real_part, strides,
                                target, result.strides, True)
        else:
            write_part(copying, box, &copying.write, <const char*>&copying.outside[2], NULL, target,
                       result.strides, True)
    return flags


cdef int sum_box(void* given, const FftBox* box, char* scratch) noexcept nogil:
    cdef Context* context = <Context*>given
    return (<Program>context.direct).run_box(&box.first[0], &box.count[0], context.arrays, scratch)


cdef int run_on_threads(void* given, job) except -1:
    return run_job(job, <object>(<Context*>given).workers)
