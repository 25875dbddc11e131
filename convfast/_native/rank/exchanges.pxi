# Sorting networks in registers, one sort in each lane: Batcher's odd-even merge, and an interpreter whose
# instructions are small sorts and merges.

cdef enum:
    SLOT_BYTES = 2 * VECTOR_BYTES  # two vectors share the work of reading an instruction


cdef inline void exchange(Regs[cell]* values, int I, int J) noexcept nogil:
    cdef Vec[cell] low = smaller(values[0][I], values[0][J])
    values[0][J] = larger(values[0][I], values[0][J])
    values[0][I] = low


cdef inline void merge_layer(Regs[cell]* values, int FIRST, int A, int B, int HALF, int GAP) noexcept nogil:
    """Both lists count as HALF long: the first after values that are lower still, the second before higher ones."""
    cdef int pair, i
    unroll()
    for pair in range(16):
        i = pair // GAP * 2 * GAP + pair % GAP + GAP % HALF + A - HALF
        if GAP <= HALF and pair < HALF and 0 <= i and i + GAP < A + B:
            exchange(values, FIRST + i, FIRST + i + GAP)


cdef inline void merge(Regs[cell]* values, int FIRST, int A, int B, int HALF) noexcept nogil:
    """Of A sorted registers from FIRST, and the B after them. HALF is a power of two, and no less than either."""
    if HALF >= 16:
        merge_layer(values, FIRST, A, B, HALF, 16)
    if HALF >= 8:
        merge_layer(values, FIRST, A, B, HALF, 8)
    if HALF >= 4:
        merge_layer(values, FIRST, A, B, HALF, 4)
    if HALF >= 2:
        merge_layer(values, FIRST, A, B, HALF, 2)
    merge_layer(values, FIRST, A, B, HALF, 1)


cdef inline void sort(Regs[cell]* values, int FIRST, int COUNT) noexcept nogil:
    """Of up to eight registers."""
    cdef int i
    unroll()
    for i in range(4):
        if 2 * i + 1 < COUNT:
            exchange(values, FIRST + 2 * i, FIRST + 2 * i + 1)
    if COUNT > 2:
        merge(values, FIRST, 2, min(COUNT - 2, 2), 2)
    if COUNT > 6:
        merge(values, FIRST + 4, 2, COUNT - 6, 2)
    if COUNT > 4:
        merge(values, FIRST, 4, COUNT - 4, 4)


cdef inline void sort_row(Regs[cell]* values, int FIRST, const char* row, Py_ssize_t step, int SIDE) noexcept nogil:
    cdef int i
    unroll()
    for i in range(5):
        if i < SIDE:
            values[0][FIRST + i] = held(load(<const cell*>(row + i * step)))
    sort(values, FIRST, SIDE)


cdef inline Vec[cell] middle(Regs[cell]* values, int SHARED, int OWN, int SIDE) noexcept nogil:
    """The median of SIDE + 1 sorted registers from SHARED, and SIDE from OWN."""
    cdef Vec[cell] result = values[0][SHARED + SIDE]
    cdef int i
    unroll()
    for i in range(5):
        if i < SIDE:
            result = smaller(result, larger(values[0][SHARED + i], values[0][OWN + SIDE - 1 - i]))
    return result


cdef inline void median_pair(const char* source, Py_ssize_t row_step, Py_ssize_t step, Vec[cell]* upper,
                             Vec[cell]* lower, int SIDE) noexcept nogil:
    """The medians of two squares, one row apart. The compiler drops the exchanges that cannot matter."""
    cdef Regs[cell] values
    cdef int candidates = SIDE * SIDE // 2 - SIDE
    sort_row(&values, 0, source + row_step, step, SIDE)
    sort_row(&values, SIDE, source + 2 * row_step, step, SIDE)
    merge(&values, 0, SIDE, SIDE, 2 * SIDE - 2)
    if SIDE == 5:
        sort_row(&values, 10, source + 3 * row_step, step, SIDE)
        sort_row(&values, 15, source + 4 * row_step, step, SIDE)
        merge(&values, 10, 5, 5, 8)
        merge(&values, 0, 10, 10, 16)
    sort_row(&values, 20, source, step, SIDE)
    upper[0] = middle(&values, candidates, 20, SIDE)
    sort_row(&values, 20, source + SIDE * row_step, step, SIDE)
    lower[0] = middle(&values, candidates, 20, SIDE)


cdef inline void run_gate(const cell* _, const char* source, const Py_ssize_t* inputs, char* slots,
                          const uint32_t* operands, int A, int B, int VECTORS) noexcept nogil:
    """Sort A inputs, if B is 0. Otherwise merge A slots with B."""
    cdef Regs[cell] values
    cdef const char* start
    cdef char* slot
    cdef int i
    unroll()
    for i in range(16):
        if i < A + B:
            start = <const char*>slots + operands[i] if B else source + inputs[i]
            values[i] = held(load(<const cell*>start))
            if VECTORS == 2:
                values[16 + i] = held(load(<const cell*>(start + VECTOR_BYTES)))
    unroll()
    for i in range(2):
        if i < VECTORS and B:
            merge(&values, 16 * i, A, B, 8 if A > 4 else A)
        elif i < VECTORS:
            sort(&values, 16 * i, A)
    unroll()
    for i in range(16):
        if i < A + B:
            slot = slots + operands[A + B + i if B else i]
            store(<cell*>slot, values[i])
            if VECTORS == 2:
                store(<cell*>(slot + VECTOR_BYTES), values[16 + i])


cdef inline const uint32_t* run_gates(const cell* source, const Py_ssize_t** inputs, char* slots,
                                      const uint32_t* operands, int repeats, int A, int B) noexcept nogil:
    cdef int vectors = 2 if 2 * (A + B) < VECTOR_REGISTERS else 1, offset, _repeat
    for _repeat in range(repeats):
        for offset in range(2 // vectors):
            run_gate(source, <const char*>source + offset * VECTOR_BYTES, inputs[0], slots + offset * VECTOR_BYTES,
                     operands, A, B, vectors)
        inputs[0] += 0 if B else A
        operands += 2 * (A + B) if B else A
    return operands


cdef inline const uint32_t* run_pick(const cell* _, char* slots, const uint32_t* operands, int pairs) noexcept nogil:
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(cell)
    cdef Vec[cell] left = load(<const cell*>(slots + HIGHEST_SLOT * SLOT_BYTES)), right = left
    cdef const cell* a
    cdef const cell* b
    cdef int _pair
    for _pair in range(pairs):
        a, b = <const cell*>(slots + operands[0]), <const cell*>(slots + operands[1])
        left = smaller(left, larger(load(a), load(b)))
        right = smaller(right, larger(load(a + lanes), load(b + lanes)))
        operands += 2
    store(<cell*>(slots + operands[0]), left)
    store(<cell*>(slots + operands[0]) + lanes, right)
    return operands + 1


cdef void run_network(const uint32_t* code, const cell* source, const Py_ssize_t* inputs, char* slots) noexcept nogil:
    """`inputs` has the byte offset of each load from `source`."""
    cdef int instruction, count
    while code[0] != END:
        instruction, count = code[0], code[1]
        code += 2
        if instruction == MERGE * 1 + 1:
            code = run_gates(source, &inputs, slots, code, count, 1, 1)
        elif instruction == MERGE * 8 + 8:
            code = run_gates(source, &inputs, slots, code, count, 8, 8)
        elif instruction == PICK:
            code = run_pick(source, slots, code, count)
        elif instruction == MERGE * 8 + 4:
            code = run_gates(source, &inputs, slots, code, count, 8, 4)
        elif instruction == MERGE * 6 + 6:
            code = run_gates(source, &inputs, slots, code, count, 6, 6)
        elif instruction == MERGE * 4 + 4:
            code = run_gates(source, &inputs, slots, code, count, 4, 4)
        elif instruction == 8:
            code = run_gates(source, &inputs, slots, code, count, 8, 0)
        elif instruction == 7:
            code = run_gates(source, &inputs, slots, code, count, 7, 0)
        elif instruction == 6:
            code = run_gates(source, &inputs, slots, code, count, 6, 0)
        elif instruction == 5:
            code = run_gates(source, &inputs, slots, code, count, 5, 0)
        elif instruction == 4:
            code = run_gates(source, &inputs, slots, code, count, 4, 0)
        elif instruction == 3:
            code = run_gates(source, &inputs, slots, code, count, 3, 0)
        elif instruction == 2:
            code = run_gates(source, &inputs, slots, code, count, 2, 0)
        else:
            code = run_gates(source, &inputs, slots, code, count, 1, 0)
