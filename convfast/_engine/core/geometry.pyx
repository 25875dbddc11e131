"""Where each output's window lies: the options are checked once, and placed on each array's sizes."""

cimport cython
from cpython.long cimport PyLong_AsLongLongAndOverflow

from convfast._engine.core import contract, outline
from convfast._engine.core.validate import choice, integer, is_sequence, per_axis

cdef enum:
    VALID, FULL, SAME, SAME_AFTER, CAUSAL, GIVEN, SHARED_OUT

cdef Size MAX_EXTENT = contract.MAX_EXTENT

PADDINGS = {"valid": VALID, "full": FULL, "same": SAME, "same_after": SAME_AFTER, "causal": CAUSAL}
BORDERS = {"constant": CONSTANT, "edge": EDGE, "nearest": EDGE, "symmetric": SYMMETRIC, "reflect": REFLECT,
           "mirror": REFLECT, "wrap": WRAP}
POOL_BORDERS = {"ignore": IGNORE, **BORDERS}
BORDER_NAMES = {border: name for name, border in reversed(POOL_BORDERS.items())}
# TensorFlow's "same": just enough for ceil(size / stride) outputs, with any odd cell after.
LEAST_PADDING = object()


cdef Size bounded(value) except? -1:
    """A Python int that is not negative, cut down to a size that is still past every limit but cannot overflow."""
    cdef int overflow
    cdef long long number = PyLong_AsLongLongAndOverflow(value, &overflow)
    return 4 * MAX_EXTENT if overflow else min(number, 4 * MAX_EXTENT)


cdef int read_padding(AxisRule* rule, padding) except -1:
    if padding is LEAST_PADDING:
        rule.padding = SHARED_OUT
    elif isinstance(padding, str):
        rule.padding = PADDINGS[choice("padding", padding, PADDINGS)]
    elif is_sequence(padding) and len(padding) != 2:
        raise ValueError(f"padding for one axis must be an integer or a (before, after) pair, not {padding!r}")
    else:
        before, after = padding if is_sequence(padding) else (padding, padding)
        rule.before, rule.after = bounded(integer("padding", before, 0)), bounded(integer("padding", after, 0))
        rule.padding = GIVEN if rule.before or rule.after else VALID
    return 0


cdef void pad(Axis* axis, const AxisRule* rule) noexcept:
    cdef Size extra = span_of(axis) - 1
    if rule.padding == SHARED_OUT:
        extra = max(extra - (axis.size - 1) % axis.stride, 0)
    if rule.padding == SAME:
        axis.before, axis.after = extra - extra // 2, extra // 2
    elif rule.padding == SAME_AFTER or rule.padding == SHARED_OUT:
        axis.before, axis.after = extra // 2, extra - extra // 2
    elif rule.padding == FULL or rule.padding == CAUSAL:
        axis.before, axis.after = extra, extra if rule.padding == FULL else 0
    else:
        axis.before, axis.after = rule.before, rule.after


@cython.final
cdef class Geometry:
    """The options that place windows along `axes` of an array. A stride of None is the number of taps."""

    def __init__(self, int ndim, tuple axes, padding, border, stride, dilation, bint ceil=False, dict borders=BORDERS):
        cdef AxisRule* rule
        self.ndim, self.axes, self.count, self.ceil = ndim, axes, len(axes), ceil
        is_bare_pair = self.count == 1 and is_sequence(padding) and len(padding) == 2
        self.paddings = [padding] if is_bare_pair else per_axis("padding", padding, self.count)
        outsides, steps = per_axis("border", border, self.count), per_axis("stride", stride, self.count)
        for index, spacing in enumerate(per_axis("dilation", dilation, self.count)):
            rule = self.rules + <int>index
            rule.axis, rule.dilation = axes[index], bounded(integer("dilation", spacing, 1))
            rule.stride = 0 if stride is None else bounded(integer("stride", steps[index], 1))
            rule.border = borders[choice("border", outsides[index], borders)]
            read_padding(rule, self.paddings[index])

    @property
    def uses_fill(self):
        """Whether any window can meet a constant border."""
        return any([self.rules[i].border == CONSTANT and self.rules[i].padding != VALID for i in range(self.count)])

    def ignore_constant_borders(self):
        for index in range(self.count):
            if self.rules[index].border == CONSTANT:
                self.rules[index].border = IGNORE

    cdef int place(self, const Size* shape, const Size* taps, Axis* window, name) except -1:
        """Fill the window for an array's shape, and the taps that `name` has along each filtered axis."""
        cdef const AxisRule* rule
        cdef Axis* axis
        cdef Size room
        cdef int index
        cdef bint fits
        for index in range(self.ndim):
            window[index] = batch_axis(shape[index])
        for index in range(self.count):
            rule = self.rules + index
            axis = window + rule.axis
            if axis.size == 0:
                sizes = tuple([shape[each] for each in range(self.ndim)])
                raise ValueError(f"axis {rule.axis} of x, of shape {sizes}, is empty and cannot be filtered")
            axis.taps, axis.stride, axis.border = taps[index], rule.stride or taps[index], rule.border
            axis.dilation = rule.dilation if axis.taps > 1 else 1
            fits = (axis.taps - 1.0) * axis.dilation < MAX_EXTENT
            if fits:
                pad(axis, rule)
            if not fits or axis.before + axis.size + axis.after > MAX_EXTENT:
                raise ValueError(
                    f"{name} of {axis.taps} with padding={self.paddings[index]!r} and dilation={rule.dilation} "
                    f"reaches over more than {MAX_EXTENT} elements of axis {rule.axis}")
            room = axis.before + axis.size + axis.after - span_of(axis)
            axis.outputs = 0 if room < 0 else room // axis.stride + 1
            if self.ceil and (room < 0 or room % axis.stride) and axis.outputs * axis.stride - axis.before < axis.size:
                axis.outputs += 1
            if axis.outputs == 0:
                raise ValueError(
                    f"{name} spans {span_of(axis)} elements, but axis {rule.axis} of x has {axis.size} with "
                    f"padding={self.paddings[index]!r}, which leaves no output; use a smaller {name} or more padding")
            if axis.outputs == 1:  # a stride that is never applied is dropped, however large
                axis.stride = 1
        return 0

    def window(self, shape, taps, name):
        """What `place` gives, as records."""
        cdef Size[MAX_AXES] sizes, sides
        cdef Axis[MAX_AXES] axes
        for index in range(self.ndim):
            sizes[index] = shape[index]
        for index in range(self.count):
            sides[index] = bounded(taps[index])
        self.place(sizes, sides, axes, name)
        return window_record(axes, self.ndim)


cdef tuple window_record(const Axis* window, int ndim):
    return tuple([outline.Axis(axis.size, axis.taps, axis.stride, axis.dilation, axis.before, axis.after,
                               BORDER_NAMES[axis.border], axis.outputs) for axis in window[:ndim]])


cdef Size distinct_taps(Axis* axis) noexcept:
    """Shorten a window that is well longer than the data, so that each tap it loses reads what a kept one does.

    Returns the first tap that is kept.
    """
    cdef Size period = period_of(axis), before = axis.before, first = 0, taps
    if span_of(axis) <= axis.size or overrun(axis) > axis.after:
        return 0
    if period:
        taps, before = min(period // common_divisor(period, axis.dilation), axis.taps), before % period
    else:
        first = min(max((before - 1 - (axis.outputs - 1) * axis.stride) // axis.dilation, 0), axis.taps - 1)
        taps = min(max(divide_up(axis.size + before, axis.dilation), first), axis.taps - 1) - first + 1
        before -= first * axis.dilation
    if 4 * taps > 3 * axis.taps:
        return 0
    axis.taps, axis.before, axis.dilation = taps, before, axis.dilation if taps > 1 else 1
    axis.after = overrun(axis)
    return first
