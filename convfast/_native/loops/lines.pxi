# One straight line of three or more taps, as a weighted sum or a reduction.
#
# `line_down` reads the input itself, through a table of rows, so nothing is staged before it. `line_along` makes three
# neighbouring taps from one load, since a load that straddles two cache lines takes as long as two multiply-adds.

cdef enum:
    DOWN_VECTORS = VECTOR_REGISTERS >> 3
    SHORT_LINE = 20  # taps; a longer reduction slides
    STRIP_CELLS = 16384
    ALIGNED_VECTORS = 16  # in a row, from which one more is repaid by aligned loads


cdef inline void weigh_row(Regs[number]* sums, Regs[number]* weight, const char* row, Py_ssize_t mirror, int count,
                           int NEWEST, int FIRST_ROW, int TYPE, bint IS_PAIRED, int ROWS, int VECTORS) noexcept nogil:
    """Add a row of the input to the rows of sums from FIRST_ROW on. Each has the weight before that of the last."""
    cdef int vector, i, place
    cdef Vec[number] values
    row = opaque(row)
    unroll()
    for vector in range(4):
        if vector < VECTORS:
            values = fetch(row, vector, count, weight[0][0], WEIGH, TYPE)
            if IS_PAIRED:
                values = add(values, fetch(row + mirror, vector, count, weight[0][0], WEIGH, TYPE))
            values = held(values)
            unroll()
            for i in range(8):
                place = (FIRST_ROW + i) * VECTORS + vector
                if i <= NEWEST and FIRST_ROW + i < ROWS:
                    sums[0][place] = muladd(values, weight[0][NEWEST - i], sums[0][place])


cdef inline void add_column(Regs[number]* sums, const char* start, const Py_ssize_t* rows, Py_ssize_t pitch,
                            Py_ssize_t mirror, const number* weights, Py_ssize_t taps, int count, int TYPE,
                            bint IS_PAIRED, int ROWS, int VECTORS) noexcept nogil:
    """At least ROWS - 1 taps. They lie at `rows`; or if each IS_PAIRED with one `mirror` bytes on, `pitch` apart."""
    cdef Regs[number] weight
    cdef Py_ssize_t tap
    cdef int i
    unroll()
    for i in range(7):
        if i < ROWS - 1:
            weight[i] = splat(<number>weights[i])
            weigh_row(sums, &weight, start if IS_PAIRED else start + rows[i], mirror, count, i, 0, TYPE, IS_PAIRED,
                      ROWS, VECTORS)
            start = opaque(start + pitch) if IS_PAIRED else start
    for tap in range(ROWS - 1, taps):
        weight[ROWS - 1] = splat(<number>weights[tap])
        weigh_row(sums, &weight, start if IS_PAIRED else start + rows[tap], mirror, count, ROWS - 1, 0, TYPE, IS_PAIRED,
                  ROWS, VECTORS)
        start += pitch
        unroll()
        for i in range(7):
            if i < ROWS - 1:
                weight[i] = weight[i + 1]
    unroll()
    for i in range(7):
        if i < ROWS - 1:
            weigh_row(sums, &weight, start if IS_PAIRED else start + rows[taps + i], mirror, count, ROWS - 2, i + 1,
                      TYPE, IS_PAIRED, ROWS, VECTORS)
            start = opaque(start + pitch) if IS_PAIRED else start


cdef inline void reduce_rows_down(Regs[number]* best, const char* start, const Py_ssize_t* rows, const Operands* line,
                                  int count, int OPERATION, int TYPE, int VECTORS) noexcept nogil:
    """The four windows share all but three of their rows, and each pair of them all but one."""
    cdef Vec[number] scale = splat(<number>line.scale), upper, lower
    cdef Regs[number] shared, own
    cdef const char* row = start + rows[3]
    cdef Py_ssize_t tap, taps = line.count
    cdef int vector, i
    unroll()
    for vector in range(4):
        if vector < VECTORS:
            shared[vector] = fetch(row, vector, count, scale, OPERATION, TYPE)
    for tap in range(4, taps):
        row = opaque(start + rows[tap])
        unroll()
        for vector in range(4):
            if vector < VECTORS:
                shared[vector] = merge(shared[vector], fetch(row, vector, count, scale, OPERATION, TYPE), OPERATION)
    unroll()
    for vector in range(4):
        if vector < VECTORS:
            unroll()
            for i in range(6):
                own[i] = held(fetch(start + rows[i if i < 3 else taps + i - 3], vector, count, scale, OPERATION, TYPE))
            upper, lower = merge(own[1], own[2], OPERATION), merge(own[3], own[4], OPERATION)
            if taps > 3:
                upper, lower = merge(upper, shared[vector], OPERATION), merge(lower, shared[vector], OPERATION)
            best[0][vector] = merge(upper, own[0], OPERATION)
            best[0][VECTORS + vector] = merge(upper, own[3], OPERATION)
            best[0][2 * VECTORS + vector] = merge(lower, own[2], OPERATION)
            best[0][3 * VECTORS + vector] = merge(lower, own[5], OPERATION)


cdef inline void down_tile(const char* source, number* target, Py_ssize_t x, Py_ssize_t row, const Plane* plane,
                           const Operands* line, int count, int OPERATION, int TYPE, int VECTORS) noexcept nogil:
    """`count` lanes of each vector."""
    cdef const char* start = source + x * stored_size(sizeof(number), TYPE)
    cdef Regs[number] results
    cdef int i
    if OPERATION == WEIGH:
        unroll()
        for i in range(16):
            results[i] = splat(<number>0)
        add_column(&results, start, line.taps + row, 0, 0, <const number*>line.weights, line.count, count, TYPE, False,
                   LINE_ROWS, VECTORS)
    elif OPERATION < WEIGH:
        reduce_rows_down(&results, start, line.taps + row, line, count, OPERATION, TYPE, VECTORS)
    elif number is double:
        add_pairs_down(&results, start, line.taps + row, 0, line.count // 2, <const double*>line.weights, count,
                       OPERATION, TYPE, True, VECTORS)
        unroll()
        for i in range(8):
            if i < LINE_ROWS * VECTORS and line.to_single:
                results[i] = as_single(results[i])
    unroll()
    for i in range(16):
        if i < LINE_ROWS * VECTORS:
            store_first(<number*>at(target + x, (row + i // VECTORS) * plane.target_pitch + i % VECTORS * VECTOR_BYTES),
                        results[i], count)


cdef inline void down_plane(const char* source, number* target, Plane plane, Operands line, int OPERATION,
                            int TYPE) noexcept nogil:
    """A long line goes down one strip at a time, so that its rows stay in the cache."""
    cdef int VECTORS = 2 if OPERATION > WEIGH else DOWN_VECTORS
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(number), width = VECTORS * lanes, head = 0, first, end, row, x
    if OPERATION < WEIGH and line.count > SHORT_LINE:
        x = slide_span(source, target, 0, &plane, &line, OPERATION, TYPE, True, CHAINS)
        slide_span(source, target, x, &plane, &line, OPERATION, TYPE, True, 1)
        return
    if TYPE == OWN_TYPE and plane.source_pitch % VECTOR_BYTES == 0 and plane.length >= ALIGNED_VECTORS * lanes:
        head = -<size_t>source % VECTOR_BYTES // sizeof(number)  # after which no load straddles two cache lines
    cdef Py_ssize_t rest = (plane.length - head) % width
    cdef Py_ssize_t wide = plane.length - rest * (rest <= lanes or plane.length < width)
    cdef Py_ssize_t strip = wide if line.count <= SHORT_LINE else max(STRIP_CELLS // line.count // width, 1) * width
    first = head
    while first < plane.length:
        row, end = 0, min(first + strip, wide)
        while row < plane.rows:
            x = first
            while x < end:
                down_tile(source, target, min(x, wide - width), row, &plane, &line, lanes, OPERATION, TYPE, VECTORS)
                x += width
            x = wide if end == wide else plane.length
            while x < plane.length + lanes * (0 < head == first):  # the last of these is the head
                down_tile(source, target, max(min(x, plane.length - lanes), 0) if x < plane.length else 0, row, &plane,
                          &line, min(plane.length, lanes), OPERATION, TYPE, 1)
                x += lanes
            row += LINE_ROWS
        first = plane.length if end == wide else end


cdef inline void sum_down(const char* source, number* target, const Plane* plane, const Operands* line,
                          int TYPE) noexcept nogil:
    if line.operation == WEIGH:
        down_plane(source, target, plane[0], line[0], WEIGH, TYPE)
    elif line.operation == SUM:
        down_plane(source, target, plane[0], line[0], SUM, TYPE)
    elif number is double:
        if line.operation == PAIRS_ADDED:
            down_plane(source, target, plane[0], line[0], PAIRS_ADDED, TYPE)
        else:
            down_plane(source, target, plane[0], line[0], PAIRS_SUBTRACTED, TYPE)


cdef int line_down(const char* source, number* target, const Plane* plane, const Operands* line) noexcept nogil:
    """`taps` has the offset of each row of the input. Rows go in fours, and both sides must have room for that."""
    if line.operation == MAX:
        down_plane(source, target, plane[0], line[0], MAX, OWN_TYPE)
    elif line.operation == MIN:
        down_plane(source, target, plane[0], line[0], MIN, OWN_TYPE)
    elif number is uint16_t:
        if line.source_type == AS_UINT8:
            sum_down(source, target, plane, line, AS_UINT8)
        else:
            sum_down(source, target, plane, line, OWN_TYPE)
    elif number is float or number is double:
        if line.operation == NANMAX:
            down_plane(source, target, plane[0], line[0], NANMAX, OWN_TYPE)
        elif line.operation == NANMIN:
            down_plane(source, target, plane[0], line[0], NANMIN, OWN_TYPE)
        elif line.source_type == OWN_TYPE:
            sum_down(source, target, plane, line, OWN_TYPE)
        elif number is double:
            sum_down(source, target, plane, line, AS_FLOAT32)
        elif line.source_type == AS_UINT8:
            sum_down(source, target, plane, line, AS_UINT8)
        elif line.source_type == AS_UINT16:
            sum_down(source, target, plane, line, AS_UINT16)
        else:
            sum_down(source, target, plane, line, AS_INT16)
    return 0


cdef inline Vec[number] neighbour(const number* start, int step, int TAP, int VECTOR) noexcept nogil:
    """A vector of one of three taps, which are `step` elements apart. The compiler merges their loads."""
    cdef int lanes = VECTOR_BYTES // sizeof(number)
    if TAP and SHIFTS_LANES and sizeof(number) > 1:
        return lanes_from(load(start + VECTOR * lanes), load(start + (VECTOR + 1) * lanes), TAP * step)
    if TAP:
        start = <const number*>opaque(<const char*>(start + TAP * step))
    return load(start + VECTOR * lanes)


cdef inline void take_neighbours(Regs[number]* results, const char* start, Py_ssize_t pitch, const Operands* line,
                                 Py_ssize_t first, int TAPS, bint STARTS, int OPERATION, int ROWS,
                                 int VECTORS) noexcept nogil:
    cdef Regs[number] weight
    cdef Vec[number] values
    cdef int row, tap, vector, place, i
    start = opaque(start + first * line.lag * sizeof(number))
    unroll()
    for tap in range(3):
        if OPERATION == WEIGH and tap < TAPS:
            weight[tap] = splat(<number>(<const number*>line.weights)[first + tap])
    unroll()
    for i in range(24):
        place, tap = i // 3, i % 3
        row, vector = place // VECTORS, place % VECTORS
        if row < ROWS and tap < TAPS:
            values = neighbour(<const number*>(start + row * pitch), line.lag, tap, vector)
            if OPERATION == WEIGH:
                values = muladd(values, weight[tap], splat(<number>0) if STARTS and tap == 0 else results[0][place])
            elif not (STARTS and tap == 0):
                values = merge(results[0][place], values, OPERATION)
            results[0][place] = held(values)


cdef inline void along_tile(const number* source, char* target, Py_ssize_t x, int last, const Plane* plane,
                            const Operands* line, Vec[number] factor, bint is_finished, int OPERATION, int ROWS,
                            int VECTORS) noexcept nogil:
    cdef Py_ssize_t pitch = plane.source_pitch, tap = 3
    cdef const char* start = <const char*>(source + x)
    cdef Regs[number] results, one_row
    cdef int i, row, lanes = VECTOR_BYTES // sizeof(number)
    take_neighbours(&results, start, pitch, line, 0, 3, True, OPERATION, ROWS, VECTORS)
    while tap + 3 <= line.count:
        take_neighbours(&results, start, pitch, line, tap, 3, False, OPERATION, ROWS, VECTORS)
        tap += 3
    if tap + 2 == line.count:
        take_neighbours(&results, start, pitch, line, tap, 2, False, OPERATION, ROWS, VECTORS)
    elif tap < line.count:
        take_neighbours(&results, start, pitch, line, tap, 1, False, OPERATION, ROWS, VECTORS)
    if is_finished or OPERATION != WEIGH:
        unroll()
        for i in range(8):
            if i < ROWS * VECTORS:
                store_first(<number*>(target + i // VECTORS * plane.target_pitch) + x + i % VECTORS * lanes, results[i],
                            last)
        return
    unroll()
    for row in range(4):
        unroll()
        for i in range(4):
            if row < ROWS and i < VECTORS:
                one_row[i] = results[row * VECTORS + i]
        if row < ROWS:
            deliver(target + row * plane.target_pitch, x, &one_row, last, line, factor, SUM, VECTORS)


cdef inline void along_plane(const number* source, char* target, Plane plane, Operands line,
                             int OPERATION) noexcept nogil:
    cdef Vec[number] factor = divisor_of(&line, source)
    cdef bint is_finished = not (line.divisor or line.ties_up) and line.target_type == OWN_TYPE
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(number), rest = plane.length % (4 * lanes), first = 0, row, x
    cdef Py_ssize_t wide = plane.length - rest * (rest <= 2 * lanes or rest == plane.length)
    cdef Py_ssize_t source_pitch = plane.source_pitch, target_pitch = plane.target_pitch, height = LINE_ROWS
    cdef const char* ahead = line.ahead
    if plane.rows < LINE_ROWS:  # each row is then done by itself, several times over
        height, plane.source_pitch, plane.target_pitch = 1, 0, 0
    while first < plane.rows:
        row = first = min(first, plane.rows - height)
        while row < first + height:
            cells, results, x = <const number*>at(source, row * source_pitch), target + row * target_pitch, 0
            while x < wide:
                x = min(x, wide - 4 * lanes)
                if ahead:
                    line.ahead = ahead + row * line.ahead_pitch
                    fetch_ahead(&line, x, 2, 4 * lanes)
                along_tile(cells, results, x, lanes, &plane, &line, factor, is_finished, OPERATION, 2, 4)
                x += 4 * lanes
            row += 2
        cells, results, x = <const number*>at(source, first * source_pitch), target + first * target_pitch, wide
        while x < plane.length:
            x = max(min(x, plane.length - lanes), 0)
            along_tile(cells, results, x, min(plane.length, lanes), &plane, &line, factor, is_finished, OPERATION,
                       LINE_ROWS, 1)
            x += lanes
        first += height


cdef int line_along(const number* source, char* target, const Plane* plane, const Operands* line) noexcept nogil:
    """The taps are `lag` elements apart, which is at most half a vector. A sum ends as that of `combine` does."""
    if line.operation == MAX:
        along_plane(source, target, plane[0], line[0], MAX)
    elif line.operation == MIN:
        along_plane(source, target, plane[0], line[0], MIN)
    elif number is uint16_t:
        along_plane(source, target, plane[0], line[0], WEIGH)
    elif number is float or number is double:
        if line.operation == WEIGH:
            along_plane(source, target, plane[0], line[0], WEIGH)
        elif line.operation == NANMAX:
            along_plane(source, target, plane[0], line[0], NANMAX)
        else:
            along_plane(source, target, plane[0], line[0], NANMIN)
    return 0


cdef void export_lines(const number* kind):
    loops.line_down[type_of(kind)], loops.line_along[type_of(kind)] = <Loop>line_down[number], <Loop>line_along[number]
