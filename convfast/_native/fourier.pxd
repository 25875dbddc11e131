# What the engine asks of `fft/`: one correlation by overlap-save, with its tiles chosen.

cdef enum:
    MOST_AXES = 64
    MOST_TILE_AXES = 8
    GROUP = 16  # a tile's rows are a multiple of this many cells

cdef enum Promise:
    AS_DIRECT_SUMS  # the guarantees
    WHOLE_AND_LOCAL  # an FFT's round-off, but whole numbers are exact and NaN stays in its windows
    LOCAL  # an FFT's round-off, and NaN stays in its windows

cdef enum Missing:
    PROPAGATED
    SUMMED_DIRECTLY  # the windows that hold a NaN
    RESCALED  # sum(k) * sum(k * x) / sum(k * present) if the weights have one sign, and otherwise summed directly

cdef struct FftAxis:
    int index  # among the array's axes
    Py_ssize_t outputs
    Py_ssize_t taps
    Py_ssize_t stride
    Py_ssize_t dilation
    Py_ssize_t span
    Py_ssize_t kernel_stride  # bytes; along an axis that is not a tile's, from one kernel to the next
    Py_ssize_t source_stride  # bytes
    Py_ssize_t result_stride
    Py_ssize_t length  # of a tile. What the last output reads may overhang it, if that and the tile's start are zeros
    Py_ssize_t tile_outputs

cdef struct FftTiling:
    int ndim
    int rank  # the first of `axes` are a tile's, outermost first; it is one cell thick along the others
    int transformed  # all of a tile's axes, or all but a last one whose lines lie side by side in the lanes
    bint is_complex
    bint is_double
    Py_ssize_t tiles
    double tile_nanoseconds
    FftAxis[MOST_AXES] axes

# A box of cells or outputs, by the array's axes, and where it lies in a tile.
cdef struct FftBox:
    Py_ssize_t[MOST_AXES] first
    Py_ssize_t[MOST_AXES] count
    Py_ssize_t[MOST_AXES] strides
    char* real_part
    char* imaginary_part

# Returns flags for the whole job.
ctypedef int (*BoxFunction)(void* context, const FftBox* box, char* scratch) noexcept nogil

cdef struct FftTask:
    FftTiling tiling
    size_t source  # the address that the padded input would start at; this and `result` are only prefetched
    size_t result
    const char* real_weights  # float64
    const char* imaginary_weights  # or NULL
    double weight_scale
    Promise promise
    Missing missing
    double tolerance
    double direct_nanoseconds  # for one output
    bint shares_tiles  # the threads work on one tile at a time, together
    void* context
    int (*run_job)(void* context, job) except -1  # on the call's threads; returns its flags
    BoxFunction read  # cells of the padded input into the tile
    BoxFunction write  # outputs from the tile into the result
    BoxFunction sum_directly  # outputs into the result, without the tile
    Py_ssize_t box_scratch_bytes
