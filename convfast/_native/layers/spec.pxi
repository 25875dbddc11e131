# A layer's description, as `Panels.compiled` in `convfast.nn` hands it over.
#
# Every layer has four axes of cells: batch, depth, height and width. Its sums are cut into groups, and each group's
# into panels. Usually a panel's lanes are outputs of one group. In a lanewise layer, such as a depthwise one, they
# are the same output of several groups, and `groups` counts those sets of groups.

cdef struct Axis:
    Size size
    Size taps
    Size stride
    Size dilation
    Size before
    Size after
    Size outputs
    Size block
    Size split  # stage the cells of each tap apart, since most of those between are not read

cdef struct Strides:
    Reader reader
    Size far  # too large to be in a cache, and so worth fetching ahead
    Size offset
    Size group
    Size panel
    Size lane
    Size channel
    Size cells[4]

cdef struct Spec:
    Axis axes[4]
    Strides source
    Strides target
    Strides weights
    Strides bias
    Size itemsize
    Size groups
    Size panels
    Size lanes  # in all the panels of a group, or if lanewise in all the groups
    Size vectors  # in a panel
    Size channels  # of the source, for each sum
    Size chunk  # channels at a time
    Size lanewise
    Size planar  # stage a plane for each channel, and not the channels of each cell together
    Size reads_in_place  # where a block has no padding
    Size writes_in_place  # where a panel is whole vectors
    Size terms  # that an accumulator may take
    Size units  # of round-off that the tolerance allows
    double floor  # of the activation
    double ceiling
    double nanoseconds


cdef int read_fields(Size* fields, dict record, tuple names) except -1:
    """Neighbouring fields of a struct. Cython's own conversion takes a second to compile."""
    for index in range(len(names)):
        fields[index] = record[names[index]]
    return 0


cdef int read_strides(Strides* strides, dict record) except -1:
    for axis in range(4):
        strides.cells[axis] = record["cells"][axis]
    read_fields(&strides.reader.gather, record, ("gather", "convert", "itemsize"))
    return read_fields(&strides.far, record, ("far", "offset", "group", "panel", "lane", "channel"))


cdef class Layer:
    """One pass of a layer over arrays of given layouts: all but the data."""

    cdef Spec spec

    def __init__(self, dict spec, /):
        for axis in range(4):
            read_fields(&self.spec.axes[axis].size, spec["axes"][axis],
                        ("size", "taps", "stride", "dilation", "before", "after", "outputs", "block", "split"))
        read_strides(&self.spec.source, spec["source"])
        read_strides(&self.spec.target, spec["target"])
        read_strides(&self.spec.weights, spec["weights"])
        read_strides(&self.spec.bias, spec["bias"])
        read_fields(&self.spec.itemsize, spec, ("itemsize", "groups", "panels", "lanes", "vectors", "channels", "chunk",
                                                "lanewise", "planar", "reads_in_place", "writes_in_place", "terms",
                                                "units"))
        self.spec.floor, self.spec.ceiling, self.spec.nanoseconds = spec["floor"], spec["ceiling"], spec["nanoseconds"]
