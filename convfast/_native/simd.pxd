from libc.stdint cimport int16_t, uint16_t, uint64_t


cdef extern from "simd.h" nogil:
    enum:
        VECTOR_BYTES
        VECTOR_REGISTERS
        MASKED_ACCESS
        SPAN_LOADS
        SHIFTS_LANES
        FUSED "SPAN_LOADS"  # the same targets are sure to round a muladd only once

    cdef cppclass Vec[T]:
        pass

    cdef cppclass LaneSpan[T]:
        pass

    cdef cppclass Regs[T]:
        Vec[T]& operator[](int)

    Vec[T] splat[T](T)
    Vec[T] load[T](const T*)
    Vec[T] load_first[T](const T*, int)
    LaneSpan[T] lanes_between[T](const T*, Py_ssize_t, Py_ssize_t)
    Vec[T] load_span[T](const T*, LaneSpan[T])
    void load_as[T, S](Vec[T]*, const S*, int)
    void store[T](T*, Vec[T])
    void store_first[T](T*, Vec[T], int)
    void store_as[T, D](D*, Vec[T], int)
    void store_within[T, D](D*, Vec[T], int)
    void store_rounded[T, D](D*, Vec[T], int)
    void prefetch(const void*)
    void prefetch_far(const void*)

    Vec[T] add[T](Vec[T], Vec[T])
    Vec[T] subtract[T](Vec[T], Vec[T])
    Vec[T] multiply[T](Vec[T], Vec[T])
    Vec[T] divide[T](Vec[T], Vec[T])
    Vec[T] muladd[T](Vec[T], Vec[T], Vec[T])
    Vec[T] larger[T](Vec[T], Vec[T])
    Vec[T] smaller[T](Vec[T], Vec[T])
    Vec[T] if_equal[T](Vec[T], Vec[T], Vec[T], Vec[T])
    Vec[T] if_less[T](Vec[T], Vec[T], Vec[T], Vec[T])
    unsigned less_bits[T](Vec[T], Vec[T])
    Vec[T] if_bit[T](unsigned, Vec[T], Vec[T])
    Vec[T] absolute[T](Vec[T])
    Vec[T] evens[T](Vec[T], Vec[T])
    Vec[T] nearest[T](Vec[T])
    Vec[T] towards_zero[T](Vec[T])
    Vec[T] floored[T](Vec[T])
    Vec[T] square_root[T](Vec[T])
    Vec[T] odds[T](Vec[T], Vec[T])
    Vec[T] lanes_from[T](Vec[T], Vec[T], int)
    Vec[T] sums_from_first[T](Vec[T])
    Vec[T] sums_from_last[T](Vec[T])
    Vec[uint16_t] multiply_high(Vec[uint16_t], Vec[uint16_t])
    Vec[T] held[T](Vec[T])
    Vec[T] unfused[T](Vec[T])
    Vec[double] as_single(Vec[double])
    void transpose[T](Regs[T]*)
    const char* opaque(const char*)
    T lane[T](Vec[T], int)
    int count_bits(uint64_t)
    int count_less(Vec[int16_t], Vec[int16_t])

    # Unrolls the loop that follows, whose bounds must be literals, early enough for its arrays to become registers.
    # The name ends in a comment, which swallows the parentheses that Cython adds.
    void unroll "UNROLL //"()

    int cpu_level()
