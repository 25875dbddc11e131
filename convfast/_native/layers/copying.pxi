# Copies between any two layouts of a box of elements.

ctypedef fused word:
    uint32_t
    uint64_t

cdef enum:
    MAX_AXES = 9
    CONVERTED_RUN = 256

cdef struct Run:
    Size count
    Size source
    Size target

cdef struct Box:
    const char* source
    char* target
    int axes
    Run runs[MAX_AXES]  # the one with the smallest target stride first

# The addresses of two of the filters' loops, for a source that is not of the working type; else zeros.
cdef struct Reader:
    Size gather
    Size convert
    Size itemsize


cdef inline void open_box(Box* box, const char* source, char* target) noexcept nogil:
    box.source, box.target, box.axes = source, target, 0


cdef void add_run(Box* box, Size count, Size source, Size target) noexcept nogil:
    cdef int place = box.axes
    if count == 1:
        return
    if source < 0:
        box.source += (count - 1) * source
        box.target += (count - 1) * target
        source, target = -source, -target
    while place and distance(box.runs[place - 1].target) > distance(target):
        box.runs[place] = box.runs[place - 1]
        place -= 1
    box.runs[place] = Run(count, source, target)
    box.axes += 1


cdef inline void merge_runs(Box* box) noexcept nogil:
    """Joins axes that are one in both layouts, and leaves at least three."""
    cdef int axis, kept = min(box.axes, 1)
    cdef Run* inner
    for axis in range(1, box.axes):
        inner = &box.runs[kept - 1]
        if box.runs[axis].source == inner.count * inner.source and box.runs[axis].target == inner.count * inner.target:
            inner.count *= box.runs[axis].count
        else:
            box.runs[kept] = box.runs[axis]
            kept += 1
    for axis in range(kept, 3):
        box.runs[axis] = Run(1, 0, 0)
    box.axes = max(kept, 3)


cdef inline void promote_run(Box* box, int axis, int place) noexcept nogil:
    while axis > place:
        box.runs[axis], box.runs[axis - 1] = box.runs[axis - 1], box.runs[axis]
        axis -= 1


cdef void copy_rows(const char* source, char* target, Size length, Run rows, Run planes) noexcept nogil:
    cdef const float* row
    cdef float* out
    cdef Size plane, index, x
    for plane in range(planes.count):
        for index in range(rows.count):
            row = <const float*>(source + plane * planes.source + index * rows.source)
            out = <float*>(target + plane * planes.target + index * rows.target)
            if length < VECTOR_BYTES:
                store_first(out, load_first(row, length >> 2), length >> 2)
                continue
            x = 0
            while x < length - VECTOR_BYTES:
                store_at(out, x, load_at(row, x))
                x += VECTOR_BYTES
            store_at(out, length - VECTOR_BYTES, load_at(row, length - VECTOR_BYTES))


cdef void repeat(const char* pattern, Size length, char* target, Size nbytes) noexcept nogil:
    """Fills the target with copies of the pattern."""
    memcpy(target, pattern, min(length, nbytes))
    while length < nbytes:
        memcpy(target + length, target, min(length, nbytes - length))
        length *= 2


cdef void copy_elements(const word* source, char* target, Run run, Run rows) noexcept nogil:
    cdef Size row, _x
    cdef const char* element
    cdef char* out
    for row in range(rows.count):
        element, out = <const char*>source + row * rows.source, target + row * rows.target
        for _x in range(run.count):
            memcpy(out, element, sizeof(word))
            element += run.source
            out += run.target


cdef inline void turn_square(const real* source, char* target, Size source_pitch, Size target_pitch,
                             int reads, int writes) noexcept nogil:
    """Transposes `reads` rows of `writes` elements."""
    cdef Regs[real] rows
    cdef int i, lanes = VECTOR_BYTES // sizeof(real)
    unroll()
    for i in range(16):
        if i < lanes:
            rows[i] = load_first(source, writes)
            if i + 1 < reads:
                source = <const real*>(<const char*>source + source_pitch)
    transpose(&rows)
    unroll()
    for i in range(16):
        if i < lanes and i < writes:
            store_first(<real*>target, rows[i], reads)
            target += target_pitch


cdef void turn_planes(const real* source, char* target, Run written, Run read, Run planes) noexcept nogil:
    """The target is contiguous along `written`, and the source along `read`."""
    cdef Size lanes = VECTOR_BYTES // sizeof(real), i, j, plane, along, across
    cdef int reads = min(written.count, lanes), writes = min(read.count, lanes)
    # The side whose rows lie farther apart is an array in memory: finish with each of its rows before the next.
    cdef Run outer = written if written.source > distance(read.target) else read
    cdef Run inner = read if written.source > distance(read.target) else written
    cdef const real* corner
    cdef char* out
    for i in range(divide_up(outer.count, lanes)):
        across = max(min(i * lanes, outer.count - lanes), 0)
        for plane in range(planes.count):
            for j in range(divide_up(inner.count, lanes)):
                along = max(min(j * lanes, inner.count - lanes), 0)
                corner = <const real*>(<const char*>source + across * outer.source + plane * planes.source
                                       + along * inner.source)
                out = target + across * outer.target + plane * planes.target + along * inner.target
                if not MASKED_ACCESS or reads == writes == lanes:
                    turn_square(corner, out, written.source, read.target, lanes, lanes)
                else:
                    turn_square(corner, out, written.source, read.target, reads, writes)


cdef inline void scatter(const char* source, char* target, Run run, Run rows, Size itemsize) noexcept nogil:
    if itemsize == 4:
        copy_elements(<const uint32_t*>source, target, run, rows)
    else:
        copy_elements(<const uint64_t*>source, target, run, rows)


cdef void convert_run(const char* source, char* target, Run run, const Reader* reader, Size itemsize) noexcept nogil:
    cdef double[CONVERTED_RUN] gathered, converted
    cdef Plane plane = Plane(1, 0, 0, 0, 0, 0)
    cdef Size done = 0
    while done < run.count:
        plane.length = min(run.count - done, CONVERTED_RUN)
        plane.source_step, plane.target_step = run.source, reader.itemsize
        (<Loop>reader.gather)(source + done * run.source, gathered, &plane, NULL)
        plane.source_step, plane.target_step = reader.itemsize, itemsize
        (<Loop>reader.convert)(gathered, converted, &plane, NULL)
        scatter(<char*>converted, target + done * run.target, Run(plane.length, itemsize, run.target), Run(1, 0, 0),
                itemsize)
        done += plane.length


cdef enum Way:
    ROWS, TURNED, ELEMENTS, CONVERTED


cdef Way arrange(Box* box, Size itemsize, bint converted) noexcept nogil:
    """Chooses how to copy, and puts first the axes which that way runs along."""
    cdef Size lanes = VECTOR_BYTES // itemsize, length, square
    cdef int axis, longest = 0
    merge_runs(box)
    length = box.runs[0].count
    if box.runs[0].target == itemsize and not converted:
        if box.runs[0].source == itemsize and (MASKED_ACCESS or length >= lanes):
            return ROWS
        for axis in range(1, box.axes):
            square = min(length, lanes) * min(box.runs[axis].count, lanes)
            if box.runs[axis].source == itemsize and square >= lanes * (2 if MASKED_ACCESS else lanes):
                promote_run(box, axis, 1)
                return TURNED
    # Otherwise an element at a time, along a long axis that is close-packed in both layouts.
    for axis in range(1, box.axes):
        if box.runs[longest].count < min(box.runs[axis].count, 16) or (
            box.runs[axis].count >= 8 and box.runs[axis].source + distance(box.runs[axis].target)
            < box.runs[longest].source + distance(box.runs[longest].target)
        ):
            longest = axis
    promote_run(box, longest, 0)
    return CONVERTED if converted else ELEMENTS


cdef void copy_box(Box* box, Size itemsize, const Reader* reader) noexcept nogil:
    cdef Way way = arrange(box, itemsize, reader != NULL and reader.gather)
    cdef int axis, inner = 1 if way == CONVERTED else 2 if way == ELEMENTS else 3
    cdef Size[MAX_AXES] index
    cdef const char* source = box.source
    cdef char* target = box.target
    cdef Run* runs = box.runs
    memset(index, 0, sizeof(index))
    while True:
        if way == ROWS:
            copy_rows(source, target, runs[0].count * itemsize, runs[1], runs[2])
        elif way == TURNED and itemsize == 4:
            turn_planes(<const float*>source, target, runs[0], runs[1], runs[2])
        elif way == TURNED:
            turn_planes(<const double*>source, target, runs[0], runs[1], runs[2])
        elif way == ELEMENTS:
            scatter(source, target, runs[0], runs[1], itemsize)
        else:
            convert_run(source, target, runs[0], reader, itemsize)
        for axis in range(inner, box.axes):
            index[axis] += 1
            if index[axis] < runs[axis].count:
                source += runs[axis].source
                target += runs[axis].target
                break
            index[axis] = 0
            source -= (runs[axis].count - 1) * runs[axis].source
            target -= (runs[axis].count - 1) * runs[axis].target
        else:
            return
