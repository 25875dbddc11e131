cdef bytes key_of(maker, tuple forms, tuple layouts, tuple values)
cdef object recall(bytes key)
cdef bint is_met_again(bytes key) noexcept
cdef int keep(bytes key, value, Py_ssize_t nbytes) except -1
cdef object remembered(maker, tuple forms, tuple layouts, tuple values)
