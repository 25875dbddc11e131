from libc.string cimport memset
from libcpp.vector cimport vector

from convfast._engine.compiler.program cimport Action, Program, Span, Step, View
from convfast._engine.compiler.tiling cimport Tiling
from convfast._engine.core.factors cimport Factor, Side
from convfast._engine.core.geometry cimport Size
from convfast._engine.core.layout cimport Arena, Number, Operand
from convfast._native.loop cimport Loop, Loops, Operands

# A step whose blocks of scratch have no addresses yet.
cdef struct Draft:
    Step step
    const View* reads
    int read_count
    const int* owners  # for each entry of the action's taps, the read that its offset is from; NULL if entry i's is i
    int tap_pitch  # numbers to an entry, of which the first is the offset; 0 if none needs an address
    Number fill, ignored  # of a staging
    bint is_movable  # whether it could write straight to an array
    int narrow_types  # and of which other types, as a bit for each of AS_UINT8 and the like

cdef struct Block:
    Size nbytes, address
    int last_use

# The real part of some data, then the imaginary part if there is one.
cdef struct Parts:
    int count
    View real, imaginary


cdef class Recipe:
    cdef int emit(self, Builder builder) except -1


cdef class Builder:
    cdef Tiling tiling
    cdef Arena arena
    cdef const Loops* loops
    cdef int type, ndim, lane_axis
    cdef bint in_place, reads_integers
    cdef View readable
    cdef Size workspace_bytes  # at the start of the scratch, which no block may use
    cdef vector[Draft] drafts
    cdef vector[Block] blocks

    cdef Span* spans_like(self, const Span* spans) except NULL
    cdef View shifted(self, View view, int axis, Size count) except *
    cdef View sampled(self, View view, int axis, bint keeps_halo=*) except *
    cdef const Span* common_spans(self, const View* views, Size count) except NULL
    cdef bint has_rows(self, View view, int element) noexcept
    cdef bint are_alike(self, View one, View other) noexcept
    cdef Side* arranged(self, const Factor* factor) except NULL
    cdef View block(self, const Span* spans, int element) except *
    cdef View constant(self, Number value) except *
    cdef View read(self, Operand source, Number fill, Number ignored, int element) except *
    cdef View staged(self, View view, Number fill, Number ignored, int element) except *
    cdef Draft* draft(self, Loop loop, const View* reads, Size count, View target) except NULL
    cdef Draft* draft_on_taps(self, Loop loop, const View* taps, Size count, View target) except NULL
    cdef bint can_descend(self, View view, int axis, int element, int operation) noexcept
    cdef View descended(self, View view, int axis, int element, Operands line) except *
    cdef bint can_run_along(self, View view, Size taps, Size step) noexcept
    cdef View run_along(self, View view, View target, Size step, Operands line) except *
    cdef View copy(self, View view, int element) except *
    cdef View pointwise(self, int operation, const View* views, int count, double scale=*) except *
    cdef int hide(self, View view, View mask, Number value) except -1
    cdef int write(self, View view, Operand destination) except -1
    cdef Parts read_parts(self, Operand source, Number fill, Number ignored, Number hidden, int element) except *
    cdef View drop_missing(self, Parts* parts) except *
    cdef int write_parts(self, Parts parts, Operand destination) except -1


cdef Program build_program(Recipe recipe, Tiling tiling, int work, bint may_read_in_place)
cdef void put_number(char* place, int element, Number value) noexcept
cdef Action copying(const Loops* loops, int source, bint source_swapped, int target, bint target_swapped) except *


cdef inline Operands line_of(int operation, Size taps, const void* weights) noexcept nogil:
    cdef Operands line
    memset(&line, 0, sizeof(line))
    line.operation, line.count, line.weights, line.scale = operation, taps, weights, 1
    return line


cdef inline View* part_at(Parts* parts, int index) noexcept nogil:
    return &parts.imaginary if index else &parts.real
