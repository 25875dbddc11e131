# Runs a program on every tile of a result.
#
# A program is a short list of steps, each of which applies one loop to a box of elements. The first steps
# stage the tile's input, with its halo and borders, into scratch; the last ones write the result. Python
# decides all sizes and offsets (see `_engine/program.py`); this file only walks them.

cimport cython
cimport numpy as cnp
from libc.stdlib cimport calloc, free

from convfast._native.jobs cimport Job
from convfast._native.loop cimport Loop, Operands, Plane

cnp.import_array()

cdef enum:
    MAX_AXES = 64  # NumPy's own limit
    MAX_ARRAYS = 8
    # In place of an array's index:
    SCRATCH = -1
    ABSOLUTE = -2  # the offset is the address of a constant

include "interpreter/boxes.pxi"
include "interpreter/borders.pxi"
include "interpreter/steps.pxi"
include "interpreter/program.pxi"
