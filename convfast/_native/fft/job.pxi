# Tiles on threads. Usually each thread takes whole tiles. When they are few or long, the caller takes each in turn,
# and offers every stage of it to the others, which also lets it hear an interrupt.

cdef double LONGEST_ALONE_NANOSECONDS = 40e6
cdef double SHORTEST_SHARED_NANOSECONDS = 8e3
cdef int STOPPED_FLAG = 1 << 30


cdef class StageJob(Job):
    """The pieces of one stage of a tile."""

    cdef Stage stage
    cdef void* cells
    cdef Tile* tile

    cdef int run_tile(self, Size piece, char* scratch) noexcept nogil:
        return self.stage(self.cells, self.tile, piece, scratch)


cdef class TilesJob(Job):
    """Whole tiles, and what the call's threads have in common."""

    cdef FftTask* task
    cdef object error
    cdef uint8_t* stops  # why each tile stopped early, if any can
    cdef atomic[size_t] tables  # a chain of those that are not kept

    def __dealloc__(self):
        cdef void* table = <void*>self.tables.load()
        cdef void* following
        free(self.stops)
        while table != NULL:
            following = (<void**>table)[0]
            free(table)
            table = following

    cdef int run_tile(self, Size number, char* scratch) noexcept nogil:
        cdef Tile* tile = start_tile(self.task, <void*>self, scratch, number, False)
        if tile.stopped == TOO_LONG:
            self.stops[number] = True
        return STOPPED_FLAG if tile.stopped == OUT_OF_MEMORY else tile.flags

    cdef int share_tile(self, Size number, char* memory) except -1:
        cdef Tile* tile
        with nogil:
            tile = start_tile(self.task, <void*>self, memory, number, True)
        if tile.stopped == FAILED:
            try:
                raise self.error
            finally:
                self.error = None
        PyErr_CheckSignals()
        return STOPPED_FLAG if tile.stopped else tile.flags


cdef Tile* start_tile(FftTask* task, void* job, char* memory, Size number, bint is_shared) noexcept nogil:
    cdef Tile* tile = <Tile*>memory
    if not tile.is_ready:
        lay_out(tile, task, <size_t>memory + round_up(sizeof(Tile), 64))
    tile.job, tile.is_shared, tile.stopped, tile.flags, tile.nanoseconds_spent = job, is_shared, RUNNING, 0, 0
    tile.fetches[0].rows = tile.fetches[1].rows = 0
    if not is_shared and number + 1 < task.tiling.tiles:
        place_tile(tile, number + 1)
        aim_fetch(&tile.fetches[1], tile, True)
    place_tile(tile, number)
    if not is_shared:
        aim_fetch(&tile.fetches[0], tile, False)
    if task.tiling.is_double:
        correlate_tile(<double*>tile.values, tile)
    else:
        correlate_tile(<float*>tile.values, tile)
    if tile.stopped:
        tile.weights = NULL  # its spectrum may be half made
    return tile


cdef int share_stage(Tile* tile, Stage stage, void* cells, Size pieces, double nanoseconds) noexcept with gil:
    cdef TilesJob owner = <TilesJob>tile.job
    cdef StageJob job
    try:
        job = StageJob.__new__(StageJob)
        job.stage, job.cells, job.tile = stage, cells, tile
        job.tiles, job.nanoseconds, job.scratch_bytes = pieces, nanoseconds, tile.task.box_scratch_bytes
        PyErr_CheckSignals()
        return tile.task.run_job(tile.task.context, job)
    except BaseException as error:
        owner.error, tile.stopped = error, FAILED
        return 0


cdef int share(Tile* tile, Stage stage, void* cells, Size pieces, double nanoseconds) noexcept nogil:
    """Run all the pieces of a stage, unless the tile has stopped. Returns their flags."""
    cdef Size piece
    cdef int flags = 0
    if tile.stopped:
        return 0
    if tile.is_shared and nanoseconds > SHORTEST_SHARED_NANOSECONDS:
        return share_stage(tile, stage, cells, pieces, nanoseconds)
    for piece in range(pieces):
        flags |= stage(cells, tile, piece, tile.scratch)
    return flags


cdef void spend(Tile* tile, double nanoseconds) noexcept nogil:
    """Announce work, which stops a tile that is on one thread if it would then take too long."""
    tile.nanoseconds_spent += nanoseconds
    if tile.nanoseconds_spent > LONGEST_ALONE_NANOSECONDS and not tile.is_shared and not tile.stopped:
        if (<TilesJob>tile.job).stops != NULL:
            tile.stopped = TOO_LONG


cdef void free_later(Tile* tile, void* table) noexcept nogil:
    """Its first word is the link of the chain."""
    (<size_t*>table)[0] = (<TilesJob>tile.job).tables.exchange(<size_t>table)


def correlate(size_t address):
    """Carry out the FftTask at an address. Returns the boxes' flags."""
    cdef FftTask* task = <FftTask*>address
    cdef TilesJob job = TilesJob.__new__(TilesJob)
    cdef Tile sample
    cdef Size size = round_up(sizeof(Tile), 64) + lay_out(&sample, task, 0), number
    cdef Scratch memory = None
    cdef int flags = 0
    job.task, job.tiles, job.scratch_bytes = task, task.tiling.tiles, size
    job.nanoseconds = job.tiles * task.tiling.tile_nanoseconds
    if not task.shares_tiles:
        if sample.cells * task.direct_nanoseconds > LONGEST_ALONE_NANOSECONDS / 2:
            job.stops = <uint8_t*>calloc(job.tiles, 1)
            if job.stops == NULL:
                raise MemoryError("cannot allocate a list of tiles")
        flags = task.run_job(task.context, job)
    for number in range(job.tiles if task.shares_tiles or job.stops != NULL else 0):
        if task.shares_tiles or job.stops[number]:
            memory = borrow_scratch(size) if memory is None else memory
            flags |= job.share_tile(number, memory.start)
    if memory is not None:
        return_scratch(memory)
    if flags & STOPPED_FLAG:
        raise MemoryError("cannot allocate the FFT's tables")
    return flags
