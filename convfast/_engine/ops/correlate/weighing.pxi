# One pass of weighted sums: chooses the loop, and packs the weights in the order that it reads them.

cdef Size TERMS_PER_SUM = contract.TERMS_PER_SUM

# A view, and the real weights that it is multiplied by.
cdef struct Weighted:
    View view
    const double* weights
    double scale
    Size first  # the index of the first weight
    Side along  # the taps along the rows

# A matrix of taps. Its weights' indices, and its offsets in bytes from the owner's view, step down and across it.
cdef struct Matrix:
    int owner
    Size rows, columns
    Size index, index_down, index_across
    Size offset, offset_down, offset_across


@cython.final
@cython.no_gc
cdef class ColumnTable:
    """The table that `weigh` reads (see `loop.pxd`), as one matrix for each entry."""

    cdef vector[Weighted] sources
    cdef vector[Matrix] entries
    cdef Size terms, most_terms, weight_count
    cdef Size banks, last_bank  # how many entries are banks, and which is the last

    cdef inline double weight(self, const Matrix* matrix, Size row, Size column) noexcept:
        return self.sources[matrix.owner].weights[matrix.index + row * matrix.index_down + column * matrix.index_across]

    cdef bint has_only_whole_columns(self, Matrix matrix) noexcept:
        """Whether each column is all zeros, or has none."""
        for column in range(matrix.columns):
            for row in range(1, matrix.rows):
                if (self.weight(&matrix, row, column) == 0) != (self.weight(&matrix, 0, column) == 0):
                    return False
        return True

    cdef int add_without_zeros(self, Matrix matrix, Size tallest) except -1:
        cdef Matrix stretch
        cdef Size top, bottom
        for column in range(matrix.columns):
            top = 0
            for bottom in range(matrix.rows + 1):
                if bottom == matrix.rows or self.weight(&matrix, bottom, column) == 0:
                    stretch = corner_at(matrix, top, column)
                    stretch.rows, stretch.columns, top = bottom - top, 1, bottom + 1
                    self.add(stretch, tallest)
        return 0

    cdef int add(self, Matrix matrix, Size tallest) except -1:
        """Up to `tallest` taps of a column may share loads. Taller ones are cut into pieces of about equal height."""
        cdef Matrix piece
        if matrix.rows == 0 or matrix.columns == 0:
            return 0
        cdef Size pieces = divide_up(matrix.rows, tallest), taller = matrix.rows % pieces, top = 0, height, repeats
        for is_taller in range(1, -1, -1):
            height, repeats = matrix.rows // pieces + is_taller, taller if is_taller else pieces - taller
            for _ in range(repeats if matrix.columns > 1 else min(repeats, 1)):
                piece = corner_at(matrix, top, 0)
                piece.rows = height
                if matrix.columns == 1:  # its pieces are then the columns of one entry
                    piece.columns, top = repeats, top + height * (repeats - 1)
                    piece.index_across, piece.offset_across = height * piece.index_down, height * piece.offset_down
                self.add_banked(piece)
                top += height
        return 0

    cdef int add_banked(self, Matrix matrix) except -1:
        """With a bank wherever an accumulator would take too many terms."""
        cdef Size left = matrix.columns
        while left:
            if self.terms + matrix.rows > self.most_terms:
                self.add_bank()
            matrix.columns = min(left, (self.most_terms - self.terms) // matrix.rows)
            self.add_entry(matrix)
            self.terms, left = self.terms + matrix.columns * matrix.rows, left - matrix.columns
            matrix = corner_at(matrix, 0, matrix.columns)
        return 0

    cdef int add_bank(self) except -1:
        """The bank is itself carried away before it takes too many sums, and the last brings back what was."""
        cdef int carry = NO_CARRY
        if self.banks >= TERMS_PER_SUM:  # the one before is no longer the last
            if self.banks % TERMS_PER_SUM == 0:
                carry = CARRY_FIRST if self.banks == TERMS_PER_SUM else CARRY_MORE
            self.entries[self.last_bank].columns, carry = carry, CARRY_BACK
        self.terms, self.banks, self.last_bank = 0, self.banks + 1, self.entries.size()
        return self.add_entry(Matrix(0, 0, carry, 0, 0, 0, 0, 0, 0))

    cdef Matrix run_of(self, Side line, Size first, Size step, Size tap, Size count, int direction) noexcept:
        """Taps of a line from `tap` on, forward or back, that read the same source. Each source is a phase."""
        cdef Size phases = self.sources.size()
        return Matrix(tap % phases, 1, count, first + tap * line.step, 0, direction * phases * line.step,
                      tap // phases * step, 0, direction * step)

    cdef int add_mirrored(self, Side line, Size first, Size step) except -1:
        """An odd line, where each bank is followed by its mirror image. On flat data, the two cancel exactly."""
        cdef Size phases = self.sources.size(), half = line.length // 2, left = half, tap, count
        cdef vector[Matrix] mirror
        for phase in range(min(phases, half)):
            tap = phase
            while tap < half:
                count = min(divide_up(half - tap, phases), self.most_terms - self.terms)
                self.add_entry(self.run_of(line, first, step, tap, count, 1))
                mirror.push_back(self.run_of(line, first, step, line.length - 1 - tap, count, -1))
                self.terms, tap, left = self.terms + count, tap + count * phases, left - count
                if self.terms == self.most_terms or not left:
                    self.add_bank()
                    for entry in mirror:
                        self.add_entry(entry)
                    mirror.clear()
                    if left:
                        self.add_bank()
        return self.add_entry(self.run_of(line, first, step, half, 1, 1))  # a zero tap is in the window

    cdef int add_entry(self, Matrix matrix) except -1:
        self.entries.push_back(matrix)
        self.weight_count += matrix.rows * matrix.columns
        return 0

    cdef void pack(self, summed* packed, Size shift, const int64_t* integers) noexcept:
        """The weights from `shift` indices on, entry by entry and column by column."""
        cdef const double* weights
        cdef double scale
        cdef Size index, row, column
        for entry in self.entries:
            weights, scale = self.sources[entry.owner].weights, self.sources[entry.owner].scale
            for row in range(entry.rows):
                index = shift + entry.index + row * entry.index_down
                for column in range(entry.columns):
                    if summed is float or summed is double:
                        packed[column * entry.rows + row] = weights[index] * scale
                    else:
                        packed[column * entry.rows + row] = integers[index] if integers else <int64_t>weights[index]
                    index += entry.index_across
            packed += entry.rows * entry.columns


cdef inline Matrix corner_at(Matrix matrix, Size row, Size column) noexcept:
    matrix.index += row * matrix.index_down + column * matrix.index_across
    matrix.offset += row * matrix.offset_down + column * matrix.offset_across
    return matrix


cdef bint uses_dot(Builder builder, Size taps) noexcept:
    """Whether this many taps along the rows had better lie across the lanes."""
    cdef Tiling tiling = builder.tiling
    cdef const Cut* cut = tiling.cuts + tiling.lane_axis
    cdef double rows = 1
    if not is_float(builder.type) or tiling.channels > 1 or cut.dilation > 1 or taps < tiling.lanes:
        return False
    for axis in range(tiling.lane_axis):
        rows *= tiling.cuts[axis].tile
    cdef bint are_few = cut.tile < tiling.lanes * (8 if rows < 4 else 0.4)
    return cut.stride >= 8 or (are_few and taps >= 16 * tiling.lanes) or cut.tile * 4 <= tiling.lanes


cdef int add_phases(Builder builder, vector[Weighted]* sources, Weighted given) except -1:
    """Apply a stride along the rows: each phase of the input becomes a block, with the taps that read it."""
    cdef int lane = builder.lane_axis
    cdef const Cut* cut = builder.tiling.cuts + lane
    cdef Weighted phase = given
    for first in range(min(cut.stride, given.along.length)):
        phase.view = builder.sampled(builder.shifted(given.view, lane, first * cut.dilation), lane, True)
        phase.view = builder.copy(phase.view, builder.type)
        phase.first = given.first + first * given.along.step
        phase.along = Side(0, divide_up(given.along.length - first, cut.stride), given.along.step * cut.stride)
        sources.push_back(phase)
    return 0


cdef int rows_axis(Builder builder, const Side* sides) noexcept:
    """The axis to run down a loop's rows: best one with taps, and with a register tile's height. -1 if none."""
    cdef int best = -1
    cdef Size merit, most = -1
    for axis in range(builder.lane_axis):
        merit = 8 * (sides[axis].length > 1) + min(builder.tiling.cuts[axis].tile, 4)
        if merit >= most:
            best, most = axis, merit
    return best


cdef int pack_weights(Builder builder, ColumnTable table, const Factor* factor, const Side* sides,
                      Draft* draft) except -1:
    """Give the draft its table and its weights: one set, or one for each item."""
    cdef Size count = table.entries.size(), nbytes = table.weight_count * size_of(builder.type), shift = 0, items = 1
    cdef Columns* columns = <Columns*>builder.arena.take(count * sizeof(Columns))
    cdef int* owners = <int*>builder.arena.take(count * sizeof(int))
    cdef Side[MAX_AXES] across
    cdef Size[MAX_AXES] position
    cdef Size* strides = <Size*>builder.arena.take(builder.ndim * sizeof(Size)) if factor.item_ndim else <Size*>NULL
    for index in range(count):
        entry = &table.entries[index]
        columns[index] = Columns(entry.offset, entry.offset_across, entry.columns, entry.rows)
        owners[index] = entry.owner
    for axis in range(builder.ndim - 1 if factor.item_ndim else -1, -1, -1):
        varies = sides[axis].axis < 0 and sides[axis].step != 0
        across[axis], position[axis] = Side(axis, builder.tiling.axes[axis].size if varies else 1, sides[axis].step), 0
        strides[axis], items = items * nbytes * varies, items * across[axis].length
    cdef char* packed = <char*>builder.arena.take(items * nbytes)
    draft.owners, draft.tap_pitch, draft.step.item_strides = owners, sizeof(Columns) // sizeof(Size), strides
    draft.step.action.operands.taps, draft.step.action.operands.count = <Size*>columns, count
    draft.step.action.operands.values = packed
    for _ in range(items):
        if builder.type == F4:
            table.pack(<float*>packed, shift, NULL)
        elif builder.type == F8:
            table.pack(<double*>packed, shift, NULL)
        elif builder.type == I2:
            table.pack(<uint16_t*>packed, shift, factor.integers)
        else:
            table.pack(<uint64_t*>packed, shift, factor.integers)
        packed += nbytes
        advance(across, builder.ndim if factor.item_ndim else 0, position, &shift)
    return 0


cdef View weighted_sum(Builder builder, const Factor* factor, const Weighted* given, int count, bint skip_zeros,
                       bint ties_up, bint in_ratio) except *:
    """The sum of each view's correlation with its weights, which have the factor's sides. That finishes their axes."""
    cdef const Cut* cuts = builder.tiling.cuts
    cdef const Loops* loops = builder.loops
    cdef Side* sides = builder.arranged(factor)
    cdef int lane = builder.lane_axis, row_axis = rows_axis(builder, sides), owner
    cdef bint finishes_rows = sides[lane].axis >= 0
    cdef bint mirrors = is_float(builder.type) and not skip_zeros and is_odd(factor) and is_line(factor)
    cdef bint dot = finishes_rows and not (skip_zeros or ties_up or mirrors) and uses_dot(builder, sides[lane].length)
    cdef ColumnTable table = ColumnTable.__new__(ColumnTable)
    cdef Size[MAX_AXES] steps, position
    cdef Side[MAX_AXES] outer
    table.most_terms = terms_per_sum(builder.type, window_taps(builder.tiling.axes, builder.ndim), in_ratio)
    table.entries.reserve(8)
    for source in given[:count]:
        source.first, source.along = factor.first, sides[lane]
        if finishes_rows and cuts[lane].stride > 1 and not dot:
            add_phases(builder, &table.sources, source)
        else:
            table.sources.push_back(source)
    for axis in range(builder.ndim):
        steps[axis] = table.sources[0].view.spans[axis].stride * cuts[axis].dilation
        outer[axis], position[axis] = sides[axis], 0

    cdef Side down = Side(-1, 1, 0) if row_axis < 0 else sides[row_axis]
    cdef Size period = cuts[row_axis].stride if down.length > 1 else 1
    cdef Size lag = cuts[row_axis].dilation if down.length > 1 else 1
    cdef Size fold = loops.vector_bytes // steps[lane], length, tallest = loops.column_height, index = 0
    cdef bint shares_rows = down.length > period and cuts[row_axis].tile >= 4 * lag and not (dot or mirrors)
    cdef bint along = (is_float(builder.type) and not (shares_rows or dot) and fold * steps[lane] == loops.vector_bytes
                       and table.sources[0].along.length > fold and not mirrors)
    # A zero can meet no NaN among integers, and a whole column of them is worth skipping.
    cdef bint skips_columns = (builder.reads_integers and shares_rows and factor.traits.has_zeros
                               and not factor.item_ndim)
    cdef Matrix line, matrix
    outer[lane].length = 1
    if row_axis >= 0 and not (dot or along):
        outer[row_axis].length = 1
    for axis in range(builder.ndim if mirrors else 0):
        if sides[axis].length > 1:
            table.add_mirrored(sides[axis], factor.first, steps[axis])
    for owner in range(0 if mirrors else <int>table.sources.size()):
        length = table.sources[owner].along.length
        while True:
            line = Matrix(owner, 1, length, table.sources[owner].first + index, down.step,
                          table.sources[owner].along.step, 0, 0 if row_axis < 0 else steps[row_axis], steps[lane])
            for axis in range(builder.ndim):
                line.offset += position[axis] * steps[axis]
            for part in range(1 if dot else 2 if along else period if shares_rows else 1):
                matrix = line
                if along:  # folded into rows one vector long, the first few columns are one tap taller
                    matrix = corner_at(line, 0, length % fold * part)
                    matrix.rows = length // fold + 1 - part
                    matrix.columns = fold - length % fold if part else length % fold
                    matrix.index_down, matrix.offset_down = fold * line.index_across, fold * line.offset_across
                elif shares_rows:
                    matrix = corner_at(line, part, 0)
                    matrix.rows = divide_up(down.length - part, period)
                    matrix.index_down, matrix.offset_down = period * line.index_down, period * line.offset_down
                elif not dot:
                    matrix.rows = down.length
                if dot:
                    table.add_entry(matrix)
                elif skip_zeros or (skips_columns and table.has_only_whole_columns(matrix)):
                    table.add_without_zeros(matrix, tallest if along or shares_rows else 1)
                else:
                    table.add(matrix, tallest if along or shares_rows else 1)
            if not advance(outer, builder.ndim, position, &index):
                break

    cdef Taps views
    for source in table.sources:
        views.push_back(source.view)
    views[0] = finished_by(builder, views[0], sides)
    cdef View target = builder.block(views[0].spans, builder.type)
    cdef int work = builder.type
    cdef Loop loop = loops.weigh_dot[work] if dot else loops.weigh_along[work] if along else loops.weigh_down[work]
    cdef Draft* draft = builder.draft(loop, views.data(), views.size(), target)
    pack_weights(builder, table, factor, sides, draft)
    draft.step.action.operands.lag, draft.step.action.operands.ties_up = lag if shares_rows else 1, ties_up
    draft.step.row_axis, draft.is_movable = row_axis if shares_rows or dot else -1, not dot
    draft.narrow_types = 0 if table.banks else narrow_results(builder, factor)
    return target


cdef inline int narrow_results(Builder builder, const Factor* factor) noexcept:
    """The types that a pass may round to on its way out, as it can if no sum is NaN."""
    is_safe = builder.type == F4 and builder.reads_integers and factor.traits.magnitude * fabs(factor.scale) < 1e20
    return SMALL_INTEGERS if is_safe else 0


cdef View finished_by(Builder builder, View view, const Side* sides) except *:
    """With one element for each output along the axes that have a side."""
    for axis in range(builder.ndim):
        if sides[axis].axis >= 0:
            view = builder.sampled(view, axis)
    return view
