# Programs, and the job that runs one.

cdef inline Py_ssize_t tile_count(const Axis* axis) noexcept nogil:
    return (axis.outputs - 1) // axis.tile + 1


cdef void* allocate(Py_ssize_t count, size_t size) except NULL:
    cdef void* memory = calloc(max(count, 1), size)
    if memory == NULL:
        raise MemoryError("cannot allocate a program")
    return memory


cdef inline const void* data_or_null(array):
    return NULL if array is None else cnp.PyArray_DATA(array)


cdef Action read_action(action) except *:
    cdef Action result
    result.loop, result.gather = <Loop><size_t>action.loop, <Loop><size_t>action.gather
    result.scatter = <Loop><size_t>action.scatter
    result.source_size, result.target_size = action.source_size, action.target_size
    result.source_swapped, result.target_swapped = action.source_swapped, action.target_swapped
    result.operands = Operands(
        action.operation, action.count, action.lag, <const Py_ssize_t*>data_or_null(action.taps),
        data_or_null(action.values), action.scale, action.halvings, action.pairwise, action.divisor,
        action.by_reciprocal, action.source_type, action.target_type, NULL, 0, 0)
    return result


@cython.final
cdef class Program:
    """Steps over a grid of tiles. It holds no data, so many calls and threads may share it.

    `steps[:staged]` work for any outputs. The rest, if any, read the input in place, and serve the
    outputs from `inner_first` to `inner_end` on every axis. If it `streams`, each tile prefetches the next.
    """

    cdef Axis* axes
    cdef Step* steps
    cdef Span* spans
    cdef int ndim, lane_axis
    cdef bint streams
    cdef Py_ssize_t tiles, staged, in_place
    cdef readonly Py_ssize_t scratch_bytes, nbytes
    cdef readonly double nanoseconds
    cdef object owners  # of the tables that the steps point into

    def __cinit__(self, axes, int lane_axis, steps, Py_ssize_t staged, Py_ssize_t scratch_bytes,
                  double nanoseconds, constants, bint streams):
        cdef Step* step
        cdef Axis* axis
        cdef Span* span
        cdef Py_ssize_t i, j
        self.ndim, self.lane_axis, self.owners = len(axes), lane_axis, (steps, constants)
        self.staged, self.in_place = staged, len(steps) - staged
        self.scratch_bytes, self.nanoseconds = scratch_bytes, nanoseconds
        self.axes = <Axis*>allocate(self.ndim, sizeof(Axis))
        self.steps = <Step*>allocate(len(steps), sizeof(Step))
        self.spans = <Span*>allocate(len(steps) * self.ndim, sizeof(Span))
        self.tiles, self.streams = 1, streams
        for i, fields in enumerate(axes):
            axis = self.axes + i
            (axis.size, axis.taps, axis.stride, axis.dilation, axis.before, axis.after, axis.border, axis.outputs,
             axis.tile, axis.segments, axis.segment_pitch, axis.spacing, axis.inner_first, axis.inner_end) = fields
            self.tiles *= tile_count(axis)
        for i, given in enumerate(steps):
            step = self.steps + i
            step.kind, step.row_axis, step.spans = given.kind, given.row_axis, self.spans + i * self.ndim
            step.action = read_action(given.action)
            tables = given.action.taps, given.action.values
            self.nbytes += sizeof(Step) + sum([table.nbytes for table in tables if table is not None])
            if given.fill is not None:
                step.fill = read_action(given.fill)
            step.source.array, step.source.offset = given.source
            step.target.array, step.target.offset = given.target
            for j, fields in enumerate(given.spans):
                span = step.spans + j
                span.scale, span.reach, span.source, span.target = fields

    def __dealloc__(self):
        free(self.axes)
        free(self.steps)
        free(self.spans)

    def job(self, tuple arrays, cnp.ndarray boxes=None, Py_ssize_t shift=0):
        """The job that fills the result, or just some boxes of it: an intp array of (first, count) by axis.

        `arrays` must have the layouts that the program was made for. The last is taken to start `shift` bytes
        earlier than it does, so that it can hold just the part that is used.
        """
        cdef ProgramJob job = ProgramJob.__new__(ProgramJob)
        cdef Py_ssize_t i
        if len(arrays) > MAX_ARRAYS:
            raise ValueError(f"a program takes at most {MAX_ARRAYS} arrays")
        job.program, job.owners, job.boxes, job.scratch_bytes = self, arrays, boxes, self.scratch_bytes
        job.tiles, job.nanoseconds = self.tiles if boxes is None else len(boxes), self.nanoseconds
        job.corners = <const Py_ssize_t*>data_or_null(boxes)
        for i in range(len(arrays)):
            job.arrays[i] = <char*>data_or_null(arrays[i])
        if shift:
            job.arrays[len(arrays) - 1] -= shift
        return job

    cdef int run(self, Tile* tile, int index, bint in_place, char** arrays, char* scratch) noexcept nogil:
        """Split off, axis by axis from `index`, the outputs that must be staged."""
        cdef Py_ssize_t[4] cuts
        cdef int turn, part, flags = 0
        if not in_place:
            return run_steps(tile, self.steps, self.staged, self.steps, arrays, scratch)
        if index > self.lane_axis:
            return run_steps(tile, self.steps + self.staged, self.in_place, self.steps, arrays, scratch)
        cuts[0], cuts[3] = tile.first[index], tile.first[index] + tile.count[index]
        cuts[1] = min(max(cuts[0], self.axes[index].inner_first), cuts[3])
        cuts[2] = max(min(cuts[3], self.axes[index].inner_end), cuts[1])
        for turn in range(3):
            part = (turn + 1) % 3  # the middle first: it streams in the rows that the margins only peck at
            tile.first[index], tile.count[index] = cuts[part], cuts[part + 1] - cuts[part]
            if tile.count[index]:
                flags |= self.run(tile, index + 1, part == 1, arrays, scratch)
        tile.first[index], tile.count[index] = cuts[0], cuts[3] - cuts[0]
        return flags


@cython.final
cdef class ProgramJob(Job):
    cdef Program program
    cdef object owners, boxes
    cdef const Py_ssize_t* corners
    cdef char* arrays[MAX_ARRAYS]

    cdef int run_tile(self, Py_ssize_t number, char* scratch) noexcept nogil:
        cdef Tile tile
        cdef Py_ssize_t across
        cdef int axis
        tile.axes, tile.ndim, tile.lane_axis = self.program.axes, self.program.ndim, self.program.lane_axis
        tile.ahead = 0
        if self.corners != NULL:
            return self.run_box(&tile, self.corners + 2 * tile.ndim * number, 0, scratch)
        for axis in range(tile.ndim - 1, -1, -1):
            across = tile_count(tile.axes + axis) if number else 1
            tile.first[axis] = number % across * tile.axes[axis].tile
            tile.count[axis] = min(tile.axes[axis].tile, tile.axes[axis].outputs - tile.first[axis])
            number //= across
        if self.program.streams:
            tile.ahead = next_input(&tile, self.program.steps)
        return self.program.run(&tile, 0, self.program.in_place, self.arrays, scratch)

    cdef int run_box(self, Tile* tile, const Py_ssize_t* box, int axis, char* scratch) noexcept nogil:
        cdef Py_ssize_t done = 0
        cdef int flags = 0
        if axis == tile.ndim:
            return self.program.run(tile, 0, self.program.in_place, self.arrays, scratch)
        while done < box[tile.ndim + axis]:
            tile.first[axis] = box[axis] + done
            tile.count[axis] = min(tile.axes[axis].tile, box[tile.ndim + axis] - done)
            flags |= self.run_box(tile, box, axis + 1, scratch)
            done += tile.axes[axis].tile
        return flags

    cdef void release(self) noexcept:
        self.program = self.owners = self.boxes = None
