# Copies that change layout or byte order, but not type.

ctypedef fused word:
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef inline Vec[word] every(const word* source, int count, int STEP) noexcept nogil:
    """`count` elements that lie STEP (0, 1, 2 or 4) apart, reading nothing past the last."""
    cdef int lanes = VECTOR_BYTES // sizeof(word), span = (count - 1) * STEP + 1, part
    cdef Regs[word] parts
    cdef word single
    if STEP == 0:
        memcpy(&single, source, sizeof(word))
        return splat(single)
    for part in range(STEP):
        parts[part] = load_first(source + part * lanes, max(span - part * lanes, 0))
    if STEP == 1:
        return parts[0]
    if STEP == 2:
        return evens(parts[0], parts[1])
    return evens(evens(parts[0], parts[1]), evens(parts[2], parts[3]))


cdef inline void move_vectors(const word* source, word* target, Plane plane, int STEP) noexcept nogil:
    cdef int lanes = VECTOR_BYTES // sizeof(word)
    cdef Py_ssize_t x, _row
    for _row in range(plane.rows):
        x = 0
        while x + lanes < plane.length:
            # One element more than the vector holds makes every part a whole load.
            store(target + x, every(source + x * STEP, lanes + 1, STEP))
            x += lanes
        if STEP <= 1 and plane.length >= lanes:
            x = plane.length - lanes
            store(target + x, every(source + x * STEP, lanes, STEP))
        else:
            store_first(target + x, every(source + x * STEP, plane.length - x, STEP), plane.length - x)
        source = <const word*>at(source, plane.source_pitch)
        target = <word*>at(target, plane.target_pitch)


cdef inline word swapped(word value) noexcept nogil:
    cdef word result = 0
    cdef size_t place
    for place in range(sizeof(word)):
        result |= <word>((value >> 8 * place) & 255) << 8 * (sizeof(word) - 1 - place)
    return result


cdef inline void move_elements(const word* source, word* target, Plane plane, bint SWAP) noexcept nogil:
    cdef Py_ssize_t row, x
    cdef word value
    if plane.length < 4:  # a border's columns: make the long side the inner loop
        plane = Plane(plane.length, plane.rows, plane.source_step, plane.target_step,
                      plane.source_pitch, plane.target_pitch)
    for row in range(plane.rows):
        for x in range(plane.length):
            memcpy(&value, at(source, row * plane.source_pitch + x * plane.source_step), sizeof(word))
            if SWAP:
                value = swapped(value)
            memcpy(<char*>at(target, row * plane.target_pitch + x * plane.target_step), &value, sizeof(word))


cdef int move(const word* source, word* target, const Plane* plane, const Operands* _) noexcept nogil:
    cdef Py_ssize_t size = sizeof(word)
    cdef bint vectors = plane.target_step == size and plane.length > (1 if MASKED_ACCESS else 4)
    if vectors and plane.source_step == size:
        move_vectors(source, target, plane[0], 1)
    elif vectors and plane.source_step == 0:
        move_vectors(source, target, plane[0], 0)
    elif vectors and plane.source_step == 2 * size:
        move_vectors(source, target, plane[0], 2)
    elif vectors and plane.source_step == 4 * size:
        move_vectors(source, target, plane[0], 4)
    else:
        move_elements(source, target, plane[0], False)
    return 0


cdef int swap(const word* source, word* target, const Plane* plane, const Operands* _) noexcept nogil:
    cdef Plane adjacent = plane[0]
    if plane.source_step == plane.target_step == sizeof(word) and plane.length >= 4:
        adjacent.source_step = adjacent.target_step = sizeof(word)  # constants, so that the compiler vectorises
        move_elements(source, target, adjacent, True)
    else:
        move_elements(source, target, plane[0], True)
    return 0


cdef void export_moves(const word* _):
    for element in range(TYPES):
        if size_of(element) == sizeof(word):
            loops.move[element], loops.swap[element] = <Loop>move[word], <Loop>swap[word]


export_moves(<uint8_t*>NULL)
export_moves(<uint16_t*>NULL)
export_moves(<uint32_t*>NULL)
export_moves(<uint64_t*>NULL)
