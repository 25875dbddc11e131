"""The tuning constants. They choose between algorithms and tile sizes, all of which keep the guarantees.

All come from the machine of `docs/benchmarks.md`. A family in brackets is the benchmark to run after a change.
"""

# The model of time. Cycles are for one vector.
CYCLE_NANOSECONDS = 0.25  # from the rate that `benchmarks.limits` measures, at two multiply-adds a cycle
STAGING_CYCLES = 3.0  # a 1×1 kernel's time [dense]
PASS_CYCLES = 2.0  # what a pass costs besides its taps: 3×3 dense against 3 + 3 [separable]
SEARCH_NANOSECONDS = 2.5  # to check one tap against a kernel's factors [first_calls]
STEP_CYCLES = 800  # to build one more step of a program [first_calls]
COSTLY_SCHEDULE_BYTES = 16 << 10  # a smaller one is kept only once it is wanted again [first_calls]

# Threads [dense, 128² to 512²].
SHARE_NANOSECONDS = 1200  # less work than this does not repay handing it to a helper
WAKE_NANOSECONDS = 10_000  # nor this, waking one
RUN_GAP = 3  # a job continues a run if the pause before it is under this many times its length

# Tiles [dense, separable, shapes].
L2_BYTES = 512 << 10  # half of the cache, which leaves room for the input and the result
ALIASED_BYTES = 64 << 10  # addresses so far apart compete for its sets
TILE_BYTES = 10 << 20  # for each thread, unless a few windows need more
TILE_NANOSECONDS = 10e6  # so that an interrupt never waits long
ROW_OVERHEAD_BYTES = 512  # starting a row costs about as much as moving this many
TILE_OVERHEAD_BYTES = 8192  # and starting a tile, this many
SHORTEST_ROW = 4  # shorter rows cost more than transposing while staging does [layouts]
MOSTLY_HALO = 2.5  # staged elements for each output, from which an axis gets a stage of its own [shapes, volumes]

# Reading the input [dense].
IN_PLACE_CYCLES = 32  # beside more work than this, staging is cheap and aligns the rows
IN_PLACE_ROW_BYTES = 1024  # on shorter rows, staging costs less than splitting off the margins
DESCENT_ROW_BYTES = 64  # a line down shorter rows is quicker once they are staged [layouts]
DESCENT_SHARE = 0.3  # of a row's work, for a row of halo that is read in place [separable, pooling]
STREAMED_BYTES = 12 << 20  # a larger input is out of cache, and gains from prefetching

# Stages of their own. These bound memory, and were chosen for that and not timed.
SMALL_TEMPORARY_BYTES = 16 << 20  # for each part
APART_TEMPORARY_BYTES = 64 << 20  # where that lets both stages be FFTs
LONGEST_UNTILED_AXIS = 20_000
MOST_TEMPORARIES = 3
PIECE_HALO = 4  # the most that a piece's halo may add along one axis, relative to the piece's own work

# Correlation [separable, shapes].
BOX_TAPS = 28  # from this many equal weights on, a sliding sum is faster
SEPARATED_TAPS = 12  # a smaller kernel is quicker in one pass, where Sobel's column of zeros is skipped
LINE_TAPS = 20  # from here on, a line along the rows is quicker folded into rows of one vector, if it can be
MIRRORED_SIDE = 7  # the fewest rows in a kernel whose halves are added first; its loop needs so many [dense]
MIRRORED_CYCLES = 0.33  # for each tap of such a kernel
SHARED_TAP_VECTORS = 256  # of outputs, from which a sum in SciPy's order repays a table of shared loads [dropin]
BOX_OUTPUTS = 8  # along its axis; fewer are quicker as dot products
LONG_FACTOR_TAPS = 130  # from here on, a factor may be quicker by FFT
NARROW_TAPS = 100  # the most in a factor that is tried in 16-bit lanes
SHARED_KERNELS = 16  # of a bank in one program, so that its tiles stay quick

# The FFT [large, large_pairs]. The times were fitted to `method="fft"` with 64-byte vectors, over many tile shapes.
FFT_SETUP_NANOSECONDS = 2500  # for a call
FFT_TILE_NANOSECONDS, FFT_ROW_NANOSECONDS = 400, 6  # to start a tile, and to copy a row of it in and out
FFT_BYTE_NANOSECONDS = 0.085  # for each byte of a tile: its copies, and the transforms' leaves
FFT_PASS_NANOSECONDS = 0.0125  # and a pass of radix 8, there and back
FFT_KERNEL_SHARE = 0.6  # of a tile's time, for the kernel's spectrum
FFT_CACHED_BYTES = 200e3  # a larger tile begins to leave the cache, with its spectrum
FFT_GUARD_FACTOR = 1.4  # "auto" against "fft", between noise and a photograph with black areas
FFT_FEWEST_LANES = 8  # fewer lines side by side are transformed one at a time [layouts]
FFT_CLIPPED_TAPS = 2048  # from here on, direct sums near a border of zeros leave out the taps that meet it
FFT_UNPROGRAMMED_TAPS = 10**6  # and from here on, no program is built for the others, at a nanosecond a tap
FFT_PROGRAM_SHARE = 0.2  # nor where that would add this much to the transforms' time
FFT_SHARED_TILE_NANOSECONDS = 60e3  # a longer tile may be cut up among the threads
FFT_LONE_TILE_NANOSECONDS = 2e6  # and a longer one always is, which also keeps one copy of it in memory

# Pools [pooling].
DIRECT_TAPS = 6  # up to here, reading each tap beats a pass that shares work
ALONG_TAPS = 11  # or up to here along the rows, where neighbours share loads
SCANNED_VECTORS = 8  # a longer sum along the rows is quicker by a scan [pooling, rolling]
SCAN_CYCLES, SCAN_HALO_SHARE = 16, 0.25  # a scan only adds up its halo [rolling]
SHARED_RUNS = 4  # of one length in a footprint, which then repay a pass of their own
ORDERED_TAPS = 33  # where a sum cannot slide, more taps than this are quicker in groups
GROUPED_TAPS = 4  # that one pass merges, where a window cannot slide
BOX_SPREAD_CYCLES = 40  # [spread]
SLAB_BYTES = 4 << 20  # of an opening's erosion, which then stays in the last cache [morphology]
# A larger array takes up to three slabs even so. With a temporary as large as the result, the C library hands both back
# to the system after each call, and the page faults make the next one five times as slow.
SMALL_SLAB_BYTES = 128 << 10

# Splines [dropin].
RESAMPLED_TERM_NANOSECONDS = 0.3
RESAMPLED_LINE_TERMS = 2048  # in the tables of a tile, which then stay in the cache
RESAMPLED_ROWS = 128  # of the input, for each time that those are made
RESAMPLED_CHANNELS = 8  # a last axis up to this long is part of the line

# Medians, in nanoseconds [medians, running_medians]. The formulas that use them are in `ops/rank/selector.pxi`.
NETWORK_NANOSECONDS = 0.16
SLOT_NANOSECONDS = 3.5  # to read and write, whatever the network
COMPILED_SHARE = 0.45  # of an interpreted network's time, for a 3×3 or 5×5 median; twice that in floats
NETWORK_PLANNING = 6.0  # making a network takes as long as 60 runs of it, and is taken to serve ten calls
NETWORK_BLOCK_BYTES = 1024  # of a row; one NaN sends a whole block the slower way
HISTOGRAM_NANOSECONDS = 11.0  # for an output, with 64-byte vectors
SORT_NANOSECONDS, FLIP_NANOSECONDS, FIND_NANOSECONDS = 5.0, 1.0, 9.0  # for a cell, one that enters, and an output
