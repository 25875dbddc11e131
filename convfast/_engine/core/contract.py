"""The numbers that `docs/reference.md` promises, and those that follow from them."""

SINGLE_TOLERANCE, DOUBLE_TOLERANCE = 1e-5, 1e-13
FEW_TAPS = 255  # a larger window is allowed more
MANY_TAPS_ALLOWANCE = 10

# How many terms one accumulator may take before it is banked. Each addition can err by one unit, 2**-24 of the sum of
# the terms' sizes in float32, where the tolerance is 167 units. A complex sum of 255 taps has 510 terms to a part:
# (112 terms + 4 banks + 1 for the rounded weight) * sqrt(2) = 166.
TERMS_OF_FEW_TAPS = 112
# Float64 has 900 units, and a larger window in float32 has 1,677.
TERMS_PER_SUM = 256

MAX_EXTENT = 2**46  # of a padded axis; far beyond any memory, and far from overflowing an offset
MAX_RESULT_BYTES = 2**56
MAX_RADIUS, MAX_ORDER = 2**22, 100  # of a Gaussian
LONGEST_MEAN, LONGEST_MEAN_AXES = 2**16, 16  # in cells, or in lengths of the axis, where the border counts
LARGEST_RANK_WINDOW = 2**22  # cells; sorting more would keep an interrupt waiting
SPARE_SCRATCH_BYTES, SCRATCH_COPIES = 2**30, 8  # for a thread: this much beyond so many copies of the input

KEPT_ENTRIES, KEPT_BYTES = 1024, 32 << 20  # in the cache

# Of a layer's float32 sum; a longer one is made in float64. Its banks take at least 80 terms on average, so the worst
# case is TERMS_PER_SUM + 1,251 banks + 1 for the rounded weight = 1,508 units of the 1,677.
MOST_LAYER_TERMS = 100_000
