# Medians and other ranks of each window, compiled once per vector target.
#
#   method      windows                     cost of an output grows with
#   network     up to a few hundred cells   the window's width, times two logarithms; a vector of outputs at a time
#   sorting     any                         the window's perimeter
#   histogram   boxes of bytes              nothing
#
# Each finds the two cells between which the answer lies, and `interpolate` does the rest. Parameters in capitals
# are constants at every call.

from libc.math cimport INFINITY, NAN
from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from convfast._native.loop cimport F4, F8, I2, I8, U1, U2, U8
from convfast._native.selection cimport *
from convfast._native.simd cimport *
from convfast._native.sizes cimport divide_up, even_part, round_up

ctypedef fused cell:
    uint8_t
    int16_t
    uint16_t
    int64_t
    uint64_t
    float
    double


cdef inline bint is_nan(cell value) noexcept nogil:
    if cell is float or cell is double:
        return value != value
    else:
        return False


include "regions.pxi"
include "interpolation.pxi"
include "radix.pxi"
include "sorting.pxi"
include "histogram.pxi"
include "exchanges.pxi"
include "network.pxi"
include "chessboard.pxi"


cdef void select_in_blocks(const cell* kind, const Selection* selection, const Region* region,
                           char* workspace) noexcept nogil:
    """By sorting or by histograms, one channel at a time."""
    cdef Py_ssize_t first, row, column, rows, columns
    cdef Region plane, block
    for first in range(min(region.lag, region.columns)):
        plane, row = phase(region, first), 0
        while row < plane.rows:
            rows, column = even_part(plane.rows - row, selection.block_rows), 0
            while column < plane.columns:
                columns = even_part(plane.columns - column, selection.block_columns)
                block = part(selection, &plane, row, rows, column, columns)
                if selection.method != BY_HISTOGRAM:
                    select_by_sorting(kind, selection, &block, workspace)
                elif cell is uint8_t:
                    select_by_histogram(selection, &block, workspace)
                column += columns
            row += rows


cdef void select(const cell* kind, const Selection* selection, const Region* region, char* workspace) noexcept nogil:
    if selection.method == BY_NETWORK:
        select_by_networks(kind, selection, region, workspace)
    else:
        select_in_blocks(kind, selection, region, workspace)


cdef Py_ssize_t workspace_bytes(const Selection* selection, const Region* largest, int size) noexcept nogil:
    cdef Region block = largest[0]
    cdef SortingSpace sorting
    cdef HistogramSpace histogram
    cdef NetworkSpace network
    cdef Py_ssize_t needed = 0
    if selection.edge:
        block.rows = block.columns = max(largest.rows, largest.columns)
        needed = workspace_bytes(selection.edge, &block, size)
    block.rows, block.columns = min(block.rows, selection.block_rows), min(block.columns, selection.block_columns)
    if selection.method == BY_NETWORK:
        needed = max(needed, lay_out_network(selection, &block, size, NULL, &network))
    block.lag = 1
    if selection.method == BY_HISTOGRAM:
        return lay_out_histogram(selection, &block, NULL, &histogram)
    return max(needed, lay_out_sorting(selection, &block, size, NULL, &sorting))


cdef Selectors selectors
selectors.slot_bytes, selectors.workspace_bytes = SLOT_BYTES, workspace_bytes
selectors.select[U1] = <Select>select[uint8_t]
selectors.select[I2] = <Select>select[int16_t]
selectors.select[U2] = <Select>select[uint16_t]
selectors.select[I8] = <Select>select[int64_t]
selectors.select[U8] = <Select>select[uint64_t]
selectors.select[F4] = <Select>select[float]
selectors.select[F8] = <Select>select[double]
TABLE = <size_t>&selectors
