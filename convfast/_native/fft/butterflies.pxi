# Discrete Fourier transforms of a few registers. Each lane is a transform of its own.

cdef inline void pair(Regs[real]* re, Regs[real]* im, int a, int b, bint TURN) noexcept nogil:
    """a, b = a + b, a - b. With TURN, b is first multiplied by -i."""
    cdef Vec[real] ar = re[0][a], ai = im[0][a], br = re[0][b], bi = im[0][b]
    re[0][a], re[0][b] = add(ar, bi if TURN else br), subtract(ar, bi if TURN else br)
    im[0][a], im[0][b] = subtract(ai, br) if TURN else add(ai, bi), add(ai, br) if TURN else subtract(ai, bi)


cdef inline void rotate(Regs[real]* re, Regs[real]* im, int a, Vec[real] cosine, Vec[real] sine) noexcept nogil:
    cdef Vec[real] r = re[0][a], i = im[0][a]
    re[0][a] = subtract(multiply(r, cosine), multiply(i, sine))
    im[0][a] = muladd(r, sine, multiply(i, cosine))


cdef inline void rotate_eighth(Regs[real]* re, Regs[real]* im, int a) noexcept nogil:
    cdef Vec[real] r = re[0][a], i = im[0][a], half = splat(<real>0.70710678118654752440)
    re[0][a], im[0][a] = multiply(add(r, i), half), multiply(subtract(i, r), half)


cdef inline void dft3(Regs[real]* re, Regs[real]* im, int a, int b, int c) noexcept nogil:
    cdef Vec[real] half = splat(<real>-0.5), sine = splat(<real>0.86602540378443864676), r, i
    pair(re, im, b, c, False)
    r, i = muladd(re[0][b], half, re[0][a]), muladd(im[0][b], half, im[0][a])
    re[0][a], im[0][a] = add(re[0][a], re[0][b]), add(im[0][a], im[0][b])
    re[0][b], im[0][b] = r, i
    re[0][c], im[0][c] = multiply(re[0][c], sine), multiply(im[0][c], sine)
    pair(re, im, b, c, True)


cdef inline void mix5(Regs[real]* part, int a, int b, int c, int d, int e) noexcept nogil:
    """The middle of `dft5`, which treats the two parts alike."""
    cdef Vec[real] cos1 = splat(<real>0.30901699437494742410), cos2 = splat(<real>-0.80901699437494742410)
    cdef Vec[real] sin1 = splat(<real>0.95105651629515357212), sin2 = splat(<real>0.58778525229247312917)
    cdef Vec[real] first = part[0][a], sum1 = part[0][b], sum2 = part[0][c], gap2 = part[0][d], gap1 = part[0][e]
    part[0][a] = add(first, add(sum1, sum2))
    part[0][b] = muladd(sum1, cos1, muladd(sum2, cos2, first))
    part[0][c] = muladd(sum1, cos2, muladd(sum2, cos1, first))
    part[0][d] = subtract(multiply(gap1, sin2), multiply(gap2, sin1))
    part[0][e] = muladd(gap1, sin1, multiply(gap2, sin2))


cdef inline void dft5(Regs[real]* re, Regs[real]* im, int a, int b, int c, int d, int e) noexcept nogil:
    pair(re, im, b, e, False)
    pair(re, im, c, d, False)
    mix5(re, a, b, c, d, e)
    mix5(im, a, b, c, d, e)
    pair(re, im, b, e, True)
    pair(re, im, c, d, True)


cdef inline void dft4(Regs[real]* re, Regs[real]* im, int a, int b, int c, int d, bint TURN) noexcept nogil:
    """The results are in bit-reversed order. With TURN, c and d are first multiplied by -i."""
    pair(re, im, a, c, TURN)
    pair(re, im, b, d, TURN)
    pair(re, im, a, b, False)
    pair(re, im, c, d, True)


cdef inline void dft8(Regs[real]* re, Regs[real]* im) noexcept nogil:
    dft4(re, im, 0, 2, 4, 6, False)
    dft4(re, im, 1, 3, 5, 7, False)
    rotate_eighth(re, im, 5)
    rotate_eighth(re, im, 7)
    pair(re, im, 0, 1, False)
    pair(re, im, 2, 3, True)
    pair(re, im, 4, 5, False)
    pair(re, im, 6, 7, True)


cdef inline void dft16(Regs[real]* re, Regs[real]* im) noexcept nogil:
    cdef real cosine = 0.92387953251128675613, sine = 0.38268343236508977173
    cdef int k
    unroll()
    for k in range(4):
        dft4(re, im, k, k + 4, k + 8, k + 12, False)
    dft4(re, im, 0, 1, 2, 3, False)
    rotate_eighth(re, im, 5)
    rotate_eighth(re, im, 7)
    dft4(re, im, 4, 5, 6, 7, True)
    rotate(re, im, 9, splat(cosine), splat(-sine))
    rotate_eighth(re, im, 10)
    rotate(re, im, 11, splat(sine), splat(-cosine))
    dft4(re, im, 8, 9, 10, 11, False)
    rotate(re, im, 13, splat(sine), splat(-cosine))
    rotate_eighth(re, im, 14)
    rotate(re, im, 15, splat(-sine), splat(-cosine))
    dft4(re, im, 12, 13, 14, 15, True)


cdef inline int odd_factor(int R) noexcept nogil:
    return 3 if R % 3 == 0 else 5 if R % 5 == 0 else 1


cdef inline void dft(Regs[real]* re, Regs[real]* im, int R) noexcept nogil:
    """Of the first R registers. An odd factor and a power of two need no roots between them (Good and Thomas)."""
    cdef int odd = odd_factor(R), even = R // odd, i, a
    unroll()
    for i in range(4):
        a = i * odd
        if i < even and odd == 3:
            dft3(re, im, a, (a + even) % R, (a + 2 * even) % R)
        elif i < even and odd == 5:
            dft5(re, im, a, (a + even) % R, (a + 2 * even) % R, (a + 3 * even) % R, (a + 4 * even) % R)
    unroll()
    for i in range(5):
        a = i * even
        if i < odd and even == 2:
            pair(re, im, a, (a + odd) % R, False)
        elif i < odd and even == 4:
            dft4(re, im, a, (a + odd) % R, (a + 2 * odd) % R, (a + 3 * odd) % R, False)
    if R == 8:
        dft8(re, im)
    elif R == 16:
        dft16(re, im)


cdef inline int reversed_bits(int k, int R) noexcept nogil:
    return ((k & 1) * 8 + (k & 2) * 2 + (k & 4) // 2 + (k & 8) // 8) * R // 16


cdef inline int register_of(int k, int R) noexcept nogil:
    """Where `dft` leaves frequency k."""
    cdef int odd = odd_factor(R), even = R // odd
    return (k % odd * even + reversed_bits(k % even, even) * odd) % R


cdef inline int place_of(int k, int R) noexcept nogil:
    """Where frequency k is kept in memory: where passes of the prime radices, odd ones first, would leave it."""
    cdef int odd = odd_factor(R), even = R // odd
    return k % odd * even + reversed_bits(k // odd, even)
