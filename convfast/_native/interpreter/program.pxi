# Programs, and the job that runs one.

cdef enum:
    APPLY
    STAGE  # the source is read through the borders
    AVERAGE  # the operands get each window's count of cells, through the first row of scratch

STEP_KINDS = {"apply": APPLY, "stage": STAGE, "average": AVERAGE}

# How a step covers one axis: for `n` outputs, it visits (n - 1) * scale + reach elements.
cdef struct Span:
    Py_ssize_t scale
    Py_ssize_t reach
    Py_ssize_t source
    Py_ssize_t target

cdef struct Place:
    int array
    Py_ssize_t offset

cdef struct Step:
    int kind
    int row_axis
    Action action
    Action fill  # for STAGE: operands.values holds the fill, then the value of an ignored cell
    Place source
    Place target
    Span* spans

cdef struct Tile:
    const Axis* axes
    int ndim
    int lane_axis
    Py_ssize_t[MAX_AXES] first
    Py_ssize_t[MAX_AXES] count
    Extent[MAX_AXES] box


cdef void stage(Tile* tile, const Step* step, int index, const char* source, char* target, int origin) noexcept nogil:
    cdef Extent[MAX_AXES] constant
    cdef const Axis* axis = tile.axes + index
    cdef const Span* span = step.spans + index
    cdef Py_ssize_t segment, done, total, count, start
    cdef Stretch run
    if index == tile.ndim:
        if origin == FROM_DATA:
            apply_box(&step.action, source, target, tile.box, tile.ndim, -1)
        else:
            for index in range(tile.ndim):
                constant[index] = Extent(tile.box[index].count, 0, tile.box[index].target)
            source = <const char*>step.fill.operands.values + (origin == FROM_NOTHING) * step.fill.target_size
            apply_box(&step.fill, source, target, constant, tile.ndim, -1)
        return
    total = (tile.count[index] - 1) * span.scale + span.reach - (axis.segments - 1) * axis.segment_pitch
    for segment in range(axis.segments):
        start = tile.first[index] * axis.stride - axis.before + segment * axis.dilation
        done = 0
        while done < total:
            run = stretch_at(axis, start + done * axis.spacing)
            count = min(total - done, run.length if axis.spacing == 1 else (run.length - 1) // axis.spacing + 1)
            tile.box[index] = Extent(count, run.direction * axis.spacing * span.source, span.target)
            stage(tile, step, index + 1, source + run.index * span.source,
                  target + (segment * axis.segment_pitch + done) * span.target, max(origin, run.origin))
            done += count


cdef void write_counts(const Tile* tile, cython.floating* line) noexcept nogil:
    """One count for each element of a row, whose channels may be interleaved."""
    cdef const Axis* axis = tile.axes + tile.lane_axis
    cdef Py_ssize_t channels = tile.count[tile.ndim - 1] if tile.lane_axis < tile.ndim - 1 else 1
    cdef Py_ssize_t first = tile.first[tile.lane_axis], x = 0, end, i
    cdef cython.floating cells
    while x < tile.count[tile.lane_axis]:
        end = min(next_count_change(axis, first + x) - first, tile.count[tile.lane_axis])
        cells = cells_counted(axis, first + x)
        for i in range(x * channels, end * channels):
            line[i] = cells
        x = end


cdef void average(Tile* tile, Action action, int index, const char* source, char* target) noexcept nogil:
    """Cut the box into parts whose rows all have the same counts."""
    cdef const Axis* axis = tile.axes + index
    cdef Py_ssize_t start = 0, end
    cdef double scale = action.operands.scale
    if index == tile.lane_axis:
        apply_box(&action, source, target, tile.box, tile.ndim, index - 1)
        return
    while start < tile.count[index]:
        end = min(next_count_change(axis, tile.first[index] + start) - tile.first[index], tile.count[index])
        tile.box[index].count = end - start
        action.operands.scale = scale * cells_counted(axis, tile.first[index] + start)
        average(tile, action, index + 1, source + start * tile.box[index].source,
                target + start * tile.box[index].target)
        start = end


cdef inline char* address(Place place, char** arrays, char* scratch) noexcept nogil:
    if place.array == ABSOLUTE:
        return <char*>place.offset
    return (scratch if place.array == SCRATCH else arrays[place.array]) + place.offset


cdef int run_steps(Tile* tile, const Step* steps, Py_ssize_t count, char** arrays, char* scratch) noexcept nogil:
    cdef const Step* step
    cdef const Span* span
    cdef const char* source
    cdef char* target
    cdef Action action
    cdef Py_ssize_t i
    cdef int axis, flags = 0
    for i in range(count):
        step = steps + i
        source, target = address(step.source, arrays, scratch), address(step.target, arrays, scratch)
        if step.kind == STAGE:
            stage(tile, step, 0, source, target, FROM_DATA)
            continue
        for axis in range(tile.ndim):
            span = step.spans + axis
            tile.box[axis] = Extent((tile.count[axis] - 1) * span.scale + span.reach, span.source, span.target)
            if step.target.array != SCRATCH:
                target += tile.first[axis] * span.target
            if step.source.array >= 0:
                # A span that keeps the stride has the array's own step; one that applies it has a multiple.
                source += tile.first[axis] * span.scale * span.source
        if step.kind == AVERAGE:
            action = step.action
            action.operands.values = scratch
            if action.target_size == 4:
                write_counts(tile, <float*>scratch)
            else:
                write_counts(tile, <double*>scratch)
            average(tile, action, 0, source, target)
        else:
            flags |= apply_box(&step.action, source, target, tile.box, tile.ndim, step.row_axis)
    return flags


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
    result.operands = Operands(action.operation, action.count, action.lag,
                               <const Py_ssize_t*>data_or_null(action.taps), data_or_null(action.values), action.scale)
    return result


@cython.final
cdef class Program:
    """Steps over a grid of tiles. It holds no data, so many calls and threads may share it.

    `steps[:staged]` work for any tile. The rest, if any, read the input in place, and serve where no window
    leaves it. `margins` are the outputs that are then split off and staged: at the left of a row, at its
    right, and at the right of the array's last rows, where reading a whole vector would overrun it.
    """

    cdef Axis* axes
    cdef Step* steps
    cdef Span* spans
    cdef int ndim, lane_axis
    cdef Py_ssize_t staged, in_place, left, right, last_right
    cdef readonly Py_ssize_t scratch_bytes, nbytes
    cdef readonly double nanoseconds
    cdef object owners  # of the tables that the steps point into

    def __cinit__(self, axes, int lane_axis, steps, Py_ssize_t staged, margins, Py_ssize_t scratch_bytes,
                  double nanoseconds, constants):
        cdef Step* step
        cdef Axis* axis
        cdef Span* span
        cdef Py_ssize_t i, j
        self.ndim, self.lane_axis, self.owners = len(axes), lane_axis, (steps, constants)
        self.staged, self.in_place = staged, len(steps) - staged
        self.left, self.right, self.last_right = margins
        self.scratch_bytes, self.nanoseconds = scratch_bytes, nanoseconds
        self.axes = <Axis*>allocate(self.ndim, sizeof(Axis))
        self.steps = <Step*>allocate(len(steps), sizeof(Step))
        self.spans = <Span*>allocate(len(steps) * self.ndim, sizeof(Span))
        for i, fields in enumerate(axes):
            axis = self.axes + i
            (axis.size, axis.taps, axis.stride, axis.dilation, axis.before, axis.after, axis.border, axis.outputs,
             axis.tile, axis.segments, axis.segment_pitch, axis.spacing) = fields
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

    def job(self, tuple arrays, first=None, count=None, Py_ssize_t shift=0):
        """The job that fills the result: all of it, or `count` outputs from `first` on each axis.

        `arrays` must have the layouts that the program was made for. The last is taken to start `shift` bytes
        earlier than it does, so that it can hold just the part that is used.
        """
        cdef ProgramJob job = ProgramJob.__new__(ProgramJob)
        cdef int i
        job.program, job.owners, job.scratch_bytes = self, arrays, self.scratch_bytes
        job.tiles, job.nanoseconds = 1, self.nanoseconds
        if len(arrays) > MAX_ARRAYS:
            raise ValueError(f"a program takes at most {MAX_ARRAYS} arrays")
        for i in range(len(arrays)):
            job.arrays[i] = <char*>data_or_null(arrays[i])
        job.arrays[len(arrays) - 1] -= shift
        for i in range(self.ndim):
            job.first[i] = 0 if first is None else first[i]
            job.count[i] = self.axes[i].outputs if count is None else count[i]
            job.grid[i] = (job.count[i] + self.axes[i].tile - 1) // self.axes[i].tile
            job.tiles *= job.grid[i]
            job.nanoseconds *= job.count[i] / <double>self.axes[i].outputs
        return job

    cdef bint inside(self, const Tile* tile, int index) noexcept nogil:
        cdef const Axis* axis = self.axes + index
        cdef Py_ssize_t start = tile.first[index] * axis.stride - axis.before
        cdef Py_ssize_t last = start + (tile.count[index] - 1) * axis.stride + (axis.taps - 1) * axis.dilation
        return start >= 0 and last < axis.size

    cdef int run(self, Tile* tile, char** arrays, char* scratch) noexcept nogil:
        cdef int axis, turn, part, flags = 0, lanes = self.lane_axis
        cdef Py_ssize_t[4] cuts
        cdef bint in_place = self.in_place > 0
        for axis in range(lanes):
            in_place = in_place and self.inside(tile, axis)
        if not in_place:
            return run_steps(tile, self.steps, self.staged, arrays, scratch)
        cuts[0], cuts[3] = tile.first[lanes], tile.first[lanes] + tile.count[lanes]
        cuts[1] = min(max(cuts[0], self.left), cuts[3])
        cuts[2] = self.axes[lanes].outputs - (self.last_right if self.ends_array(tile) else self.right)
        cuts[2] = max(min(cuts[3], cuts[2]), cuts[1])
        for turn in range(3):
            part = (turn + 1) % 3  # the middle first: it streams in the rows that the margins only peck at
            tile.first[lanes], tile.count[lanes] = cuts[part], cuts[part + 1] - cuts[part]
            if tile.count[lanes] and part == 1:
                flags |= run_steps(tile, self.steps + self.staged, self.in_place, arrays, scratch)
            elif tile.count[lanes]:
                flags |= run_steps(tile, self.steps, self.staged, arrays, scratch)
        return flags

    cdef bint ends_array(self, const Tile* tile) noexcept nogil:
        cdef int axis
        for axis in range(self.lane_axis):
            if tile.first[axis] + tile.count[axis] < self.axes[axis].outputs:
                return False
        return True


@cython.final
cdef class ProgramJob(Job):
    cdef Program program
    cdef object owners
    cdef char* arrays[MAX_ARRAYS]
    cdef Py_ssize_t[MAX_AXES] first, count, grid

    cdef int run_tile(self, Py_ssize_t number, char* scratch) noexcept nogil:
        cdef Tile tile
        cdef Py_ssize_t start
        cdef int axis
        tile.axes, tile.ndim, tile.lane_axis = self.program.axes, self.program.ndim, self.program.lane_axis
        for axis in range(tile.ndim - 1, -1, -1):
            start = number % self.grid[axis] * tile.axes[axis].tile
            number //= self.grid[axis]
            tile.first[axis] = self.first[axis] + start
            tile.count[axis] = min(tile.axes[axis].tile, self.count[axis] - start)
        return self.program.run(&tile, self.arrays, scratch)

    cdef void release(self) noexcept:
        self.owners = None
