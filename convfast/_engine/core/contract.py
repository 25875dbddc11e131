"""The numbers that `docs/reference.md` promises, and those that follow from them."""

SINGLE_TOLERANCE, DOUBLE_TOLERANCE = 1e-5, 1e-13
FEW_TAPS = 255  # a larger window is allowed more
MANY_TAPS_ALLOWANCE = 10

# Limits that keep the worst case of round-off within the tolerance. A unit is 2**-24 of the sum of the products' sizes
# in float32, or 2**-53 in float64. A term gains a unit from its rounded weight, from its product, and from each
# addition on its way to the result; a rounded fill adds one more. The passes of a separable kernel add their units.
# The tolerance is 167 units in float32 and 900 in float64, or 1,677 and 9,007 for over 255 taps.
#
# So an accumulator takes only so many terms, and is then added to a bank. With up to 255 taps in float32:
# - A complex kernel has two terms for each tap, and its parts' errors are at right angles. The worst is one of 4×63:
#   sqrt(2) * ((8 + 1) + (104 + 1 bank + 1) + 1) = 165.
# - The two sums of nan="omit" may err in opposite directions, and their ratio and its gain add 3. The worst is a
#   kernel of 3×85: 2 * ((3 + 1) + (72 + 1 bank + 1) + 1) + 3 = 161.
# - A mean has no weights, and its counts are exact: 104 terms, and under 30 for the sums of such sums.
TERMS_OF_FEW_TAPS, TERMS_OF_FEW_TAPS_IN_A_RATIO = 104, 72
# Otherwise a bank is in its turn carried to another after as many additions, so a pass of n terms errs by at most
# 256 + 256 + n / 64,000 + 1 units. A dot product errs by less: 64 terms in a lane, and the rest in float64.
# `round_off` adds these up, and a kernel that float32 cannot hold to its tolerance is summed in float64. That holds
# 10**8 taps; or 4 million under nan="omit", where the sum of the weights adds a unit for each 512 of them.
TERMS_PER_SUM = 256
# A footprint's sum gains a unit for each length that its runs have, and n cells have under sqrt(2n) lengths. With
# three sums of 256 terms, this many cells come to 1,493 units. A larger footprint is summed in float64.
MOST_CELLS_IN_SINGLE = 2**18
# Sums of k squares about one of their cells can put k * k / 8 units into a standard deviation.
LONGEST_SLIDING_SPREAD = 64
LONGEST_SCAN = 2**22  # taps; with two lanes that is 8,192 banks, and a larger window in float64 has 9,007 units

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


def tolerance(itemsize: int, terms: int) -> float:
    """The error allowed in a sum of so many terms, relative to the sum of their sizes."""
    return (SINGLE_TOLERANCE if itemsize == 4 else DOUBLE_TOLERANCE) * (MANY_TAPS_ALLOWANCE if terms > FEW_TAPS else 1)


def round_off_units(itemsize: int, terms: int) -> float:
    """The same, in the units above."""
    return tolerance(itemsize, terms) * (2**24 if itemsize == 4 else 2**53)


def accumulator_terms(itemsize: int, terms: int, in_ratio: bool = False) -> int:
    """How many terms of such a sum one accumulator may take."""
    if itemsize != 4 or terms > FEW_TAPS:
        return TERMS_PER_SUM
    return TERMS_OF_FEW_TAPS_IN_A_RATIO if in_ratio else TERMS_OF_FEW_TAPS
