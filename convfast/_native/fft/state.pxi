# What a thread knows while it works on tiles. It lies at the start of the thread's scratch, with its buffers after.

cdef enum:
    MOST_PASSES = 64

ctypedef int Precision
cdef enum:
    PLAIN  # the working type
    PRECISE  # float64 for float32; for float64, two terms of which the larger comes out exactly
    NO_TRANSFORM

cdef enum Stop:
    RUNNING
    FAILED  # the job has an exception to raise
    OUT_OF_MEMORY
    TOO_LONG  # for one thread that cannot be interrupted; the tile is done again by all of them

ctypedef int Mark  # of a cell at first, and then of each output whose window holds such a cell
cdef enum:
    POISONED  # the output is NaN
    WITHHELD  # the transform went without a value
    OCCUPIED  # not zero
    MARKS

cdef enum BoxState:
    STORED
    SURE
    DOUBTFUL
    FOR_DIRECT_SUMS


cdef struct Pass:
    int radix
    bint twisted  # otherwise the first block's roots are all 1
    Size gap  # cells between the legs of a butterfly
    Size period  # blocks, after which their roots repeat
    const void* roots


cdef struct Transform:
    Size cells  # complex ones
    Size plane  # from a real part to its imaginary part
    int passes
    Pass[MOST_PASSES] steps
    const void* leaf_roots  # NULL if the last axis is not transformed
    Size leaf_period
    bint factored  # the leaves' roots are one set for the lanes, then a factor for each leaf
    double scale  # that undoes the growth there and back


cdef struct RootTable:
    # One axis's roots: those of its passes, and then of its leaves if it is the last.
    Size length
    Size vectors  # the blocks that its passes leave
    bint twisted
    const Pass* steps
    int passes
    Size leaf_start  # in numbers
    Size leaf_period
    bint factored
    Size pieces


cdef struct Survey:
    double highest
    double lowest
    double energy  # the sum of squares, which is NaN if any value is
    # A quick survey leaves these out.
    double total
    double gain  # the sum of magnitudes
    double least  # magnitude that is not 0
    double nonzeros
    double fractions  # 0 if all values are whole


cdef struct Grid:
    # Blocks of cells, whose sides are powers of two.
    Size[MOST_TILE_AXES] sides
    Size[MOST_TILE_AXES] shape
    Size[MOST_TILE_AXES] strides
    Size size


cdef struct Part:
    # Of the kernel, scaled to a gain of 1.
    Size offset  # in the grid of blocks
    double gain
    double norm


cdef struct Fetch:
    # The rows of an array that are still to be prefetched.
    size_t line
    size_t row_end
    Size row_bytes
    Size pitch
    Size rows
    Size lines_at_once


cdef struct Tile:
    uint8_t is_ready
    FftTask* task
    FftTiling* tiling
    void* job
    char* scratch  # for the engine's box functions
    bint is_shared
    Stop stopped
    int flags

    # The shape. A real tile's second half starts at `plane`, as do a complex tile's imaginary parts.
    Size cells
    Size[MOST_TILE_AXES] strides
    Size group_step  # within a box
    Size half
    Size plane
    Size extent  # of a buffer
    int parts  # 2 if complex
    Size taps
    Size kernel_cells  # the kernel lies within this many of the first cells
    int cut_axis  # pieces are cut along this, within slabs of the axes before it
    Size slab_cells
    Size piece_cells
    Size slab_pieces
    Size pieces
    double visit_nanoseconds  # to read and write each cell once

    void* values  # with room for a divisor before, and for a second term after
    void* doubles  # where the precise transform works
    void* spectra[2]
    Survey* surveys  # one for each piece
    uint64_t* marks[MARKS + 1]  # a bit for each cell; the last is spare
    uint8_t* boxes
    Grid blocks
    Grid part_grid
    void* block_sums
    void* bounds
    Part* kernel_parts
    Transform[2] transforms  # for float and double

    # The kernel in hand.
    const char* weights
    Survey kernel
    double kernel_total
    Size part_count
    bint is_staged
    bint[2] has_spectrum

    # The tile in hand.
    Size[MOST_AXES] first  # output
    Size[MOST_TILE_AXES] reach  # from the first output to the last, in cells
    Size[MOST_TILE_AXES] box_shape
    Size box_rows
    Survey data
    bint[MARKS] is_marked
    bint is_guarded
    bint rounds_to_whole
    double tolerance
    double threshold  # a sum of magnitudes this large makes the round-off tolerable
    double quantum  # any sum below this is exactly 0
    double nanoseconds_spent
    Fetch[2] fetches  # its outputs, and the next tile's inputs

    # The arguments of the stage that is running.
    const RootTable* table
    Transform* transform
    const void* spectrum
    const Grid* grid
    void* other
    int mode
    int terms
    int depth
    bint back
    Size amount
    double number
