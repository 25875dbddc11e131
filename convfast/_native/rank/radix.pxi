# Sorts a block's cells by their keys, which are unsigned integers in the same order as the cells.
#
# Each key is squeezed into a code of one or two digits, which a radix sort puts in order. Cells that share a code
# are then few, or equal, or sorted again in the same way.

cdef enum:
    DIGIT_BITS = 11
    FEW_CELLS = 20  # which are sorted by insertion

cdef struct Sorter:
    const uint64_t* keys
    uint64_t* spare
    uint32_t* starts  # for two digits


cdef inline uint64_t float_key(double value) noexcept nogil:
    cdef uint64_t bits
    memcpy(&bits, &value, 8)
    return bits ^ (<uint64_t>(<int64_t>bits >> 63) | <uint64_t>1 << 63)


cdef inline double key_float(uint64_t key) noexcept nogil:
    cdef uint64_t bits = key ^ (<uint64_t>(<int64_t>~key >> 63) | <uint64_t>1 << 63)
    cdef double value
    memcpy(&value, &bits, 8)
    return value


cdef inline int bit_length(uint64_t value) noexcept nogil:
    cdef int i
    for i in range(6):
        value |= value >> (1 << i)
    return count_bits(value)


cdef inline void sort_by_insertion(const uint64_t* keys, uint64_t* items, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef uint64_t item, key
    for i in range(1, count):
        item, j = items[i], i
        key = keys[<uint32_t>item]
        while j and keys[<uint32_t>items[j - 1]] > key:
            items[j] = items[j - 1]
            j -= 1
        items[j] = item


cdef inline void distribute(const uint64_t* source, uint64_t* target, Py_ssize_t count, uint32_t* starts, int shift,
                            int bits) noexcept nogil:
    """Order by one digit. `starts` comes with the number of items that have each value."""
    cdef uint32_t total = 0, size, mask = (1 << bits) - 1, digit
    cdef Py_ssize_t i
    cdef uint64_t item
    for digit in range(mask + 1):
        size, starts[digit] = starts[digit], total
        total += size
    for i in range(count):
        item = source[i]
        digit = item >> shift & mask
        target[starts[digit]] = item
        starts[digit] += 1


cdef void sort_by_codes(const Sorter* sorter, uint64_t* items, Py_ssize_t count, int bits,
                        int digit_bits) noexcept nogil:
    cdef int low_bits = bits if bits <= digit_bits else bits // 2, high_bits = bits - low_bits
    cdef uint32_t* low = sorter.starts
    cdef uint32_t* high = low + (1 << low_bits)
    cdef uint32_t mask = (1 << low_bits) - 1, code
    cdef Py_ssize_t i
    memset(low, 0, 4 * ((1 << low_bits) + (1 << high_bits)))
    if high_bits:
        for i in range(count):
            code = items[i] >> 32
            low[code & mask] += 1
            high[code >> low_bits] += 1
        distribute(items, sorter.spare, count, low, 32, low_bits)
        distribute(sorter.spare, items, count, high, 32 + low_bits, high_bits)
    else:
        for i in range(count):
            low[items[i] >> 32] += 1
        distribute(items, sorter.spare, count, low, 32, low_bits)
        memcpy(items, sorter.spare, 8 * count)


cdef void sort_items(const Sorter* sorter, uint64_t* items, Py_ssize_t count, bint floats) noexcept nogil:
    """An item is a code above a cell's index. The keys of `floats` crowd together, so their values give the codes."""
    cdef const uint64_t* keys = sorter.keys
    cdef uint64_t least = <uint64_t>-1, most = 0, key
    cdef Py_ssize_t i, start
    cdef double origin, scale
    cdef int digit_bits = min(bit_length(count) - 1, DIGIT_BITS), bits, shift
    if count <= FEW_CELLS:
        sort_by_insertion(keys, items, count)
        return
    for i in range(count):
        key = keys[<uint32_t>items[i]]
        least, most = min(least, key), max(most, key)
    if least == most:
        return
    bits = min(bit_length(most - least), 2 * digit_bits)
    shift = bit_length(most - least) - bits
    origin, scale = key_float(least), ((1 << bits) - 1) / (key_float(most) - key_float(least))
    if floats and shift and 0 < scale < INFINITY:
        for i in range(count):
            key = keys[<uint32_t>items[i]]
            items[i] = <uint32_t>items[i] | <uint64_t><int32_t>((key_float(key) - origin) * scale) << 32
    else:
        for i in range(count):
            items[i] = <uint32_t>items[i] | (keys[<uint32_t>items[i]] - least) >> shift << 32
    sort_by_codes(sorter, items, count, bits, digit_bits)
    i = 1
    while shift and i < count:
        if (items[i] ^ items[i - 1]) >> 32 == 0:
            start = i - 1
            while i < count and (items[i] ^ items[start]) >> 32 == 0:
                i += 1
            sort_items(sorter, items + start, i - start, False)
        i += 1
