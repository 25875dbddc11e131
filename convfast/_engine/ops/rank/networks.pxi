# Makes the selection network for a column of windows (after Adams, "Fast median filters using separable sorting
# networks"). The cells that all the windows share are sorted once, those that cannot have a wanted rank are dropped,
# and each half of the column goes on in the same way. Any group of cells is sorted only once.

cdef enum:
    PADDING_WIRE = -1

# An instruction on wires, each of which is written once. Its operands are its reads, and then its writes.
cdef struct Gate:
    int instruction
    int start
    int reads
    int writes


cdef Ints sliced(const Ints& items, size_t start, size_t end, size_t step) except *:
    cdef Ints result
    result.reserve((end - start + step - 1) // step)
    while start < end:
        result.push_back(items[start])
        start += step
    return result


@cython.final
cdef class Circuit:
    """The gates that find the ranks from `first` to `last` in each of `rows` windows."""

    cdef Grid grid
    cdef Bounds window
    cdef Size cells
    cdef int first, last, wires
    cdef vector[Gate] gates
    cdef Ints operands, results
    cdef map[Ints, Ints] sorted_groups

    cdef Ints add_gate(self, int instruction, int start, int writes, int wanted) except *:
        """Its reads are the operands from `start`. Returns the first wires that it writes."""
        cdef Ints result
        self.gates.push_back(Gate(instruction, start, self.operands.size() - start, writes))
        result.resize(wanted)
        for i in range(writes):
            if i < wanted:
                result[i] = self.wires + i
            self.operands.push_back(self.wires + i)
        self.wires += writes
        return result

    cdef Ints merged(self, const Ints& a, const Ints& b) except *:
        """Batcher's odd-even merge, down to the sizes that are instructions."""
        cdef int m = a.size(), n = b.size(), start = self.operands.size(), longer, shorter, pairs, i
        cdef Ints evens, odds, result
        if m < n:
            return self.merged(b, a)
        if n == 0:
            return a
        if m <= 8:
            longer = 1 if m == 1 else 4 if m <= 4 else 6 if n > 4 and m <= 6 else 8
            shorter = 4 if longer == 8 and n <= 4 else longer
            for i in range(longer):
                self.operands.push_back(a[i] if i < m else PADDING_WIRE)
            for i in range(shorter):
                self.operands.push_back(b[i] if i < n else PADDING_WIRE)
            return self.add_gate(MERGE * longer + shorter, start, longer + shorter, m + n)
        evens = self.merged(sliced(a, 0, m, 2), sliced(b, 0, n, 2))
        odds = self.merged(sliced(a, 1, m, 2), sliced(b, 1, n, 2))
        pairs = min(evens.size() - 1, odds.size())
        result.reserve(m + n)
        result.push_back(evens[0])
        for i in range(pairs):
            self.operands.push_back(odds[i])
            self.operands.push_back(evens[i + 1])
            self.add_gate(MERGE * 1 + 1, self.operands.size() - 2, 2, 0)
            result.push_back(self.wires - 2)
            result.push_back(self.wires - 1)
        result.insert(result.end(), evens.begin() + pairs + 1, evens.end())
        result.insert(result.end(), odds.begin() + pairs, odds.end())
        return result

    cdef int picked(self, const Ints& a, const Ints& b, int rank) except -1:
        """One rank of two sorted lists: the least maximum of any `rank + 1` values from their starts."""
        cdef int start = self.operands.size(), taken
        for taken in range(max(rank + 1 - <int>b.size(), 0), min(<int>a.size(), rank + 1) + 1):
            self.operands.push_back(a[taken - 1] if taken else b[rank])
            self.operands.push_back(b[rank - taken] if taken <= rank else a[rank])
        return self.add_gate(PICK, start, 1, 1)[0]

    cdef int halfway(self, const Ints& cells) noexcept:
        """Where to cut a group. A box is cut between aligned rows, so that the same parts come up again."""
        cdef int count = cells.size(), row_pitch = self.grid.layers * self.grid.pitch, shift = 0, cut = 0
        cdef int top = cells[0] // row_pitch + 1, bottom = cells[count - 1] // row_pitch + 1
        if top == bottom or self.cells < self.grid.layers * self.grid.height * self.grid.width:
            return count // 2 if count <= 2 * SORT_MOST else divide_up(count, 2 * SORT_MOST) * SORT_MOST
        while (top ^ bottom) >> shift > 1:
            shift += 1
        while cells[cut] // row_pitch + 1 < bottom >> shift << shift:
            cut += 1
        return cut

    cdef Ints ordered(self, const Ints& cells) except *:
        cdef int count = cells.size(), start = self.operands.size(), cut
        cdef Ints result
        if count == 0 or self.sorted_groups.count(cells):
            return self.sorted_groups[cells]
        if count <= SORT_MOST:
            self.operands.insert(self.operands.end(), cells.const_begin(), cells.const_end())
            result = self.add_gate(count, start, count, count)
        else:
            cut = self.halfway(cells)
            result = self.ordered(sliced(cells, 0, cut, 1))
            result = self.merged(result, self.ordered(sliced(cells, cut, count, 1)))
        self.sorted_groups[cells] = result
        return result

    cdef int descend(self, int row, int rows, const Bounds& seen, const Ints& candidates, int dropped) except -1:
        """For some of the windows. The candidates are the `seen` cells in order, but for the lowest and highest."""
        cdef Bounds shared = stacked(self.grid, self.window, row, rows, IN_BOTH)
        cdef Ints fresh = self.ordered(listed(combined(shared, seen, 0, ONLY_FIRST))), kept
        cdef int low = max(self.first - (self.cells - size_of_set(shared)) - dropped, 0)
        cdef int high = min(self.last + 1 - dropped, <int>(candidates.size() + fresh.size()))
        if high - low <= 2 and candidates.size() and fresh.size():
            for rank in range(low, high):
                kept.push_back(self.picked(candidates, fresh, rank))
        else:
            kept = sliced(self.merged(candidates, fresh), low, high, 1)
        if rows == 1:
            self.results.insert(self.results.end(), kept.begin(), kept.end())
        else:
            self.descend(row, rows // 2, shared, kept, dropped + low)
            self.descend(row + rows // 2, rows - rows // 2, shared, kept, dropped + low)
        return 0

    cdef Ints last_readers(self) except *:
        """For each wire, the last gate that reads it, or -1. Gates that no result depends on become END."""
        cdef Ints readers
        cdef Gate* gate
        cdef bint is_needed
        cdef int index, wire
        readers.resize(self.wires, -1)
        for wire in self.results:
            readers[wire] = self.gates.size()
        for index in range(self.gates.size() - 1, -1, -1):
            gate, is_needed = &self.gates[index], False
            for i in range(gate.writes):
                is_needed |= readers[self.operands[gate.start + gate.reads + i]] >= 0
            gate.instruction = gate.instruction if is_needed else END
            for i in range(gate.reads if gate.instruction > SORT_MOST else 0):
                wire = self.operands[gate.start + i]
                if wire != PADDING_WIRE and readers[wire] < 0:
                    readers[wire] = index
        return readers

    cdef Network assembled(self, Arena arena, const Ints& column, int slot_bytes) except *:
        """Give each wire a slot for as long as it is needed. `column` lists every cell."""
        cdef Ints readers = self.last_readers(), slot_of, free, code, inputs, results
        cdef int index, wire, previous = END, count_at = 0, slots = HIGHEST_SLOT + 1
        cdef Gate gate
        slot_of.resize(self.wires, UNUSED_SLOT)
        for index in range(<int>self.gates.size()):
            gate = self.gates[index]
            if gate.instruction == END:
                continue
            if gate.instruction != previous or previous == PICK:
                previous, count_at = gate.instruction, code.size() + 1
                code.push_back(previous)
                code.push_back(0)
            code[count_at] += gate.reads // 2 if previous == PICK else 1
            for wire in self.operands.data()[gate.start:gate.start + gate.reads]:
                if gate.instruction <= SORT_MOST:
                    inputs.push_back(lower_bound(column.const_begin(), column.const_end(), wire) - column.const_begin())
                    continue
                code.push_back((HIGHEST_SLOT if wire == PADDING_WIRE else slot_of[wire]) * slot_bytes)
                if wire != PADDING_WIRE and readers[wire] == index:
                    readers[wire] = -1
                    free.push_back(slot_of[wire])
            for wire in self.operands.data()[gate.start + gate.reads:gate.start + gate.reads + gate.writes]:
                if readers[wire] >= 0 and free.empty():
                    slot_of[wire], slots = slots, slots + 1
                elif readers[wire] >= 0:
                    slot_of[wire] = free.back()
                    free.pop_back()
                code.push_back(slot_of[wire] * slot_bytes)
        code.push_back(END)
        for wire in self.results:
            results.push_back(slot_of[wire] * slot_bytes)
        return Network(self.first, self.last, kept_in(arena, code), kept_in(arena, inputs), inputs.size(),
                       kept_in(arena, results), slots)


cdef const uint32_t* kept_in(Arena arena, Ints& items) except NULL:
    return <const uint32_t*>arena.copy(items.data(), items.size() * sizeof(int))


cdef Network network_for(Arena arena, Grid grid, const Bounds& window, int rows, int first, int last,
                         int slot_bytes) except *:
    cdef Circuit circuit = Circuit.__new__(Circuit)
    cdef Bounds nothing
    cdef Ints none
    circuit.grid, circuit.window, circuit.cells = grid, window, size_of_set(window)
    circuit.first, circuit.last = first, last
    circuit.descend(0, rows, nothing, none, 0)
    return circuit.assembled(arena, listed(stacked(grid, window, 0, rows, IN_EITHER)), slot_bytes)
