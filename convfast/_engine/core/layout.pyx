"""How arrays lie in memory, and the memory that holds such descriptions."""

cimport cython
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from convfast._engine.core.geometry cimport MAX_AXES, distance
from convfast._native.loop cimport F2, F4, F8, U2, U4, U8

from convfast._engine.core.overlap import share_file_bytes

cnp.import_array()

cdef enum:
    CHUNK_BYTES = 4000  # enough for most schedules


@cython.final
cdef class Arena:
    """Memory that is taken piece by piece, and freed all at once."""

    def __dealloc__(self):
        cdef void* chunk
        while self.chunks != NULL:
            chunk, self.chunks = self.chunks, (<void**>self.chunks)[0]
            free(chunk)

    cdef void* take(self, Size nbytes) except NULL:
        """Uninitialised. A table of several vectors starts on a cache line."""
        cdef size_t misfit = 63 if nbytes >= 256 else 7
        cdef Size gap = -<size_t>self.unused & misfit, size
        cdef void* chunk
        if gap + nbytes >= self.room:
            size = max(nbytes + 128, CHUNK_BYTES)
            chunk = malloc(size)
            if chunk == NULL:
                raise MemoryError(f"cannot allocate {size} bytes for a kernel's tables")
            (<void**>chunk)[0], self.chunks, self.nbytes = self.chunks, chunk, self.nbytes + size
            self.unused, self.room = <char*>chunk + sizeof(void*), size - sizeof(void*)
            gap = -<size_t>self.unused & misfit
        self.unused += gap + nbytes
        self.room -= gap + nbytes
        return self.unused - nbytes

    cdef void* copy(self, const void* source, Size nbytes) except NULL:
        return memcpy(self.take(nbytes), source, nbytes) if nbytes else self.take(0)

    cdef int hold(self, owner) except -1:
        """Keep an array or another arena alive for as long."""
        self.held = [self.held, owner]
        self.nbytes += (<Arena>owner).nbytes if type(owner) is Arena else cnp.PyArray_NBYTES(owner)
        return 0


cdef int element_type(cnp.dtype dtype) except -1:
    """The loops' name for a numeric type, or for the parts of a complex one."""
    cdef Size size = dtype.itemsize >> (dtype.kind == c"c")
    if dtype.kind == c"f" or dtype.kind == c"c":
        if size <= 8:
            return F2 if size == 2 else F4 if size == 4 else F8
    elif dtype.kind == c"b" or dtype.kind == c"u" or dtype.kind == c"i":
        return (U1 if size == 1 else U2 if size == 2 else U4 if size == 4 else U8) + (dtype.kind == c"i")
    raise TypeError(f"there are no loops for {dtype}")


cdef Operand operand_of(int slot, cnp.dtype dtype, const Size* strides) except *:
    cdef int parts = 1 + (dtype.kind == c"c")
    return Operand(slot, 0, strides, element_type(dtype), not cnp.PyArray_IsNativeByteOrder(dtype.byteorder),
                   dtype.kind == c"b", parts, dtype.itemsize // parts, NO_MASK, 0, NULL)


cdef Number read_number(value) except *:
    cdef Number number = real_number(value.real)
    number.imaginary = value.imag
    if -2.0**65 < number.real < 2.0**65:
        number.bits = int(value.real) % 2**64
    return number


cdef Size pack_strides(Size* strides, const Size* shape, int ndim, Size itemsize, const Size* like) noexcept:
    """Contiguous strides in the memory order of the strides `like`. Returns the bytes that they cover."""
    cdef int[MAX_AXES] ranked
    cdef int axis, place, count = 0
    for axis in range(ndim):  # those whose stride tells their order, outermost first
        if like[axis] and shape[axis] > 1:
            place, count = count, count + 1
            while place and distance(like[ranked[place - 1]]) < distance(like[axis]):
                ranked[place], place = ranked[place - 1], place - 1
            ranked[place] = axis
    for place in range(ndim - 1, -1, -1):
        axis = place
        if like[place] and shape[place] > 1:
            count -= 1
            axis = ranked[count]
        strides[axis] = itemsize
        itemsize *= max(shape[axis], 1)
    return itemsize


cdef (char*, char*) byte_bounds(cnp.ndarray array) noexcept:
    cdef char* low = <char*>cnp.PyArray_DATA(array)
    cdef char* high = low + cnp.PyArray_ITEMSIZE(array)
    cdef Size reach
    for axis in range(cnp.PyArray_NDIM(array)):
        reach = (cnp.PyArray_DIM(array, axis) - 1) * cnp.PyArray_STRIDE(array, axis)
        low, high = low + min(reach, 0), high + max(reach, 0)
    return low, high


cdef bint may_overlap(cnp.ndarray a, cnp.ndarray b) except -1:
    """Also if they are separate mappings of one file."""
    cdef (char*, char*) one = byte_bounds(a), other = byte_bounds(b)
    if one[0] < other[1] and other[0] < one[1]:
        return True
    return cnp.PyArray_BASE(a) != NULL and cnp.PyArray_BASE(b) != NULL and share_file_bytes(a, b)
