# Memory that a job will soon copy from or to is listed, and the multiply-add loop fetches a cache line for each term.
# The copies would otherwise wait on it with nothing else to do.

cdef enum:
    MAX_LINES = 8192
    MAX_TERMS = 256  # that an accumulator takes

cdef struct Queue:
    Size head
    Size tail
    Size lines[MAX_LINES + MAX_TERMS]  # addresses
    Size idle[MAX_TERMS]  # all the same, and in the cache


cdef inline void add_span(Box* box, Size count, Size stride) noexcept nogil:
    if stride < 0:
        box.source += (count - 1) * stride
    add_run(box, count, distance(stride), distance(stride))


cdef void enqueue(Queue* queue, Box* box) noexcept nogil:
    """The lines of a box made by `add_span`, as far as there is room."""
    cdef Size[4] counts = [1, 1, 1, 1], steps = [0, 0, 0, 0]
    if queue.head >= queue.tail:
        queue.head = queue.tail = 0
    cdef Size room = MAX_LINES - queue.tail, index
    cdef Size* lines = queue.lines + queue.tail
    merge_runs(box)
    if box.runs[0].source > 64 or room == 0:
        return
    box.runs[0] = Run(box.runs[0].count * box.runs[0].source // 64 + 1, 64, 64)
    for index in range(min(box.axes, 4)):
        counts[3 - index], steps[3 - index] = min(box.runs[index].count, room), box.runs[index].source
        room //= counts[3 - index]
    queue.tail += list_cells(counts, steps, lines)
    for index in range(volume(counts)):
        lines[index] += <Size>box.source
    for index in range(MAX_TERMS):
        queue.lines[queue.tail + index] = <Size>queue
