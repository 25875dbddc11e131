// The primitives that Cython cannot spell: one machine vector, and what the CPU supports.
// Define VECTOR_BYTES to force a width, or PLAIN_VECTORS for the array form that MSVC gets.
#pragma once
#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>
#if defined(_M_X64)
#include <intrin.h>
#endif
#if defined(_MSC_VER) && !defined(__clang__)
#define PLAIN_VECTORS
#define HOT __forceinline
#define UNROLL
#else
#define HOT inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 32")
#endif
#if CHECKED_BUILD  // instrumenting the unrolled tiles takes the compiler over ten minutes
#undef UNROLL
#define UNROLL
#endif

#if defined(__AVX512F__)
#define NATIVE_BYTES 64
#elif defined(__AVX2__)
#define NATIVE_BYTES 32
#else
#define NATIVE_BYTES 16
#endif
#ifndef VECTOR_BYTES
#define VECTOR_BYTES NATIVE_BYTES
#endif
#if NATIVE_BYTES == 64 || defined(__aarch64__)
#define VECTOR_REGISTERS 32
#else
#define VECTOR_REGISTERS 16
#endif
#if NATIVE_BYTES > 16 && NATIVE_BYTES == VECTOR_BYTES && !defined(PLAIN_VECTORS)
#include <immintrin.h>
#define INTRINSIC_BYTES NATIVE_BYTES
#else
#define INTRINSIC_BYTES 0
#endif
#define MASKED_ACCESS (INTRINSIC_BYTES == 64)
#if INTRINSIC_BYTES == 64
#define X86(name) _mm512_##name
#else
#define X86(name) _mm256_##name
#endif

namespace {  // each target has its own Vec, so none may be shared between modules

template <class T> constexpr int LANES = VECTOR_BYTES / sizeof(T);

#ifdef PLAIN_VECTORS
template <class T, int N = LANES<T>> struct Vec { T v[N]; };
// C would promote uint16_t to int, whose products overflow.
#define AT(a) (std::conditional_t<std::is_same_v<T, uint16_t>, uint32_t, T>)a.v[i]
#define EACH(expression) { Vec<T> r; for (int i = 0; i < LANES<T>; i++) r.v[i] = (T)(expression); return r; }
template <class T> HOT Vec<T> splat(T s) EACH(s)
template <class T, int N = LANES<T>> HOT Vec<T, N> load(const T* p) { Vec<T, N> r; memcpy(&r, p, sizeof r); return r; }
template <class T, int N> HOT void store(T* p, Vec<T, N> a) { memcpy(p, &a, sizeof a); }
template <class D, class S, int N> HOT Vec<D, N> cast(Vec<S, N> a) {
    Vec<D, N> r;
    for (int i = 0; i < N; i++) r.v[i] = (D)a.v[i];
    return r;
}
HOT void prefetch(const void*) {}
HOT void prefetch_far(const void*) {}
#else
template <class T, int N = LANES<T>> struct Vec {
    typedef T raw __attribute__((vector_size(N * sizeof(T))));
    typedef T unaligned __attribute__((vector_size(N * sizeof(T)), aligned(1), may_alias));
    raw v;
};
#define AT(a) a.v
#define EACH(expression) { return {expression}; }
template <class T> HOT Vec<T> splat(T s) EACH(s - typename Vec<T>::raw{})
// Through a pointer type, since memcpy makes GCC bounce the vector off the stack.
template <class T, int N = LANES<T>> HOT Vec<T, N> load(const T* p) EACH((*(const typename Vec<T, N>::unaligned*)p))
template <class T, int N> HOT void store(T* p, Vec<T, N> a) { *(typename Vec<T, N>::unaligned*)p = a.v; }
// Lane-wise C conversion. GCC goes lane by lane unless a step at most doubles or halves the size.
template <class D, class S, int N> HOT Vec<D, N> cast(Vec<S, N> a) {
    [[maybe_unused]] constexpr bool small_integer = std::is_integral_v<S> && sizeof(S) < 4;
#if INTRINSIC_BYTES
    if constexpr (small_integer && std::is_same_v<D, int32_t>) {
        typedef typename Vec<D, N>::raw wide;
#define WIDEN(prefix, bytes) (wide)(sizeof(S) == 1 \
        ? (std::is_signed_v<S> ? prefix##_cvtepi8_epi32(bytes) : prefix##_cvtepu8_epi32(bytes)) \
        : (std::is_signed_v<S> ? prefix##_cvtepi16_epi32(words) : prefix##_cvtepu16_epi32(words)))
        __m128i low = {};
        memcpy(&low, &a, sizeof a < 16 ? sizeof a : 16);
        if constexpr (N == 4) { __m128i words = low; return {WIDEN(_mm, low)}; }
        else if constexpr (N == 8) { __m128i words = low; return {WIDEN(_mm256, low)}; }
#if INTRINSIC_BYTES == 64
        else { __m256i words = {}; memcpy(&words, &a, sizeof a); return {WIDEN(_mm512, low)}; }
#endif
    } else if constexpr (sizeof(Vec<D, N>) == VECTOR_BYTES && sizeof(D) == 2 * sizeof(S)  // or GCC goes by halves
                         && (sizeof(S) == 1 || (std::is_same_v<S, float> && std::is_same_v<D, double>))) {
        typedef typename Vec<D, N>::raw wide;
        typedef typename Vec<long long, VECTOR_BYTES / 16>::raw half;
        if constexpr (sizeof(S) == 4) return {X86(cvtps_pd)(a.v)};
        else return {(wide)(std::is_signed_v<S> ? X86(cvtepi8_epi16)((half)a.v) : X86(cvtepu8_epi16)((half)a.v))};
    } else
#endif
    if constexpr (small_integer && std::is_floating_point_v<D>) return cast<D>(cast<int32_t>(a));
    else if constexpr (sizeof(S) == 1 && sizeof(D) == 4) return cast<D>(cast<int16_t>(a));
    else if constexpr (std::is_floating_point_v<S> && sizeof(D) < 4) return cast<D>(cast<int32_t>(a));
    else if constexpr (sizeof(S) == 4 && sizeof(D) == 1 && !MASKED_ACCESS) return cast<D>(cast<int16_t>(a));
    else return {__builtin_convertvector(a.v, typename Vec<D, N>::raw)};
}
HOT void prefetch(const void* p) { __builtin_prefetch(p); }
HOT void prefetch_far(const void* p) { __builtin_prefetch(p, 0, 2); }  // into L2
#endif

template <class T> HOT Vec<T> add(Vec<T> a, Vec<T> b) EACH(AT(a) + AT(b))
template <class T> HOT Vec<T> subtract(Vec<T> a, Vec<T> b) EACH(AT(a) - AT(b))
template <class T> HOT Vec<T> multiply(Vec<T> a, Vec<T> b) EACH(AT(a) * AT(b))
template <class T> HOT Vec<T> divide(Vec<T> a, Vec<T> b) EACH(AT(a) / AT(b))
template <class T> HOT Vec<T> muladd(Vec<T> a, Vec<T> b, Vec<T> c) EACH(AT(a) * AT(b) + AT(c))
// Both give b when either is NaN, as the x86 instructions do; GCC does not find those by itself.
template <class T> HOT Vec<T> larger(Vec<T> a, Vec<T> b) EACH(AT(a) > AT(b) ? AT(a) : AT(b))
template <class T> HOT Vec<T> smaller(Vec<T> a, Vec<T> b) EACH(AT(a) < AT(b) ? AT(a) : AT(b))
#if INTRINSIC_BYTES
template <> HOT Vec<float> larger(Vec<float> a, Vec<float> b) EACH(X86(max_ps)(a.v, b.v))
template <> HOT Vec<float> smaller(Vec<float> a, Vec<float> b) EACH(X86(min_ps)(a.v, b.v))
template <> HOT Vec<double> larger(Vec<double> a, Vec<double> b) EACH(X86(max_pd)(a.v, b.v))
template <> HOT Vec<double> smaller(Vec<double> a, Vec<double> b) EACH(X86(min_pd)(a.v, b.v))
#endif
template <class T> HOT Vec<T> if_equal(Vec<T> a, Vec<T> b, Vec<T> yes, Vec<T> no) EACH(AT(a) == AT(b) ? AT(yes) : AT(no))
template <class T> HOT Vec<T> if_less(Vec<T> a, Vec<T> b, Vec<T> yes, Vec<T> no) EACH(AT(a) < AT(b) ? AT(yes) : AT(no))
// Bit i says whether a < b in lane i.
template <class T> HOT unsigned less_bits(Vec<T> a, Vec<T> b) {
#if INTRINSIC_BYTES == 64
    if constexpr (sizeof(T) == 4) return _mm512_cmp_ps_mask(a.v, b.v, _CMP_LT_OQ);
    else return _mm512_cmp_pd_mask(a.v, b.v, _CMP_LT_OQ);
#elif INTRINSIC_BYTES == 32
    if constexpr (sizeof(T) == 4) return _mm256_movemask_ps((__m256)(a.v < b.v));
    else return _mm256_movemask_pd((__m256d)(a.v < b.v));
#else
    unsigned bits = 0;
    for (int i = 0; i < LANES<T>; i++) bits |= unsigned(a.v[i] < b.v[i]) << i;
    return bits;
#endif
}
template <class T> HOT Vec<T> if_bit(unsigned bits, Vec<T> yes, Vec<T> no) {
#if INTRINSIC_BYTES == 64
    if constexpr (sizeof(T) == 4) return {_mm512_mask_blend_ps(bits, no.v, yes.v)};
    else return {_mm512_mask_blend_pd(bits, no.v, yes.v)};
#else
    for (int i = 0; i < LANES<T>; i++) no.v[i] = bits >> i & 1 ? yes.v[i] : no.v[i];
    return no;
#endif
}
template <class T> HOT Vec<T> absolute(Vec<T> a) {
#ifdef PLAIN_VECTORS
    EACH(std::abs(a.v[i]))
#else
    typedef decltype(a.v < a.v) bits;
    return {(typename Vec<T>::raw)((bits)a.v & ~(bits)splat<T>(-0.0).v)};
#endif
}
// The upper 16 bits of each product.
HOT Vec<uint16_t> multiply_high(Vec<uint16_t> a, Vec<uint16_t> b) {
#if INTRINSIC_BYTES
    typedef Vec<long long>::raw bits;
    return {(Vec<uint16_t>::raw)X86(mulhi_epu16)((bits)a.v, (bits)b.v)};
#else
    for (int i = 0; i < LANES<uint16_t>; i++) a.v[i] = (uint32_t)a.v[i] * b.v[i] >> 16;
    return a;
#endif
}
// The same value, held in a register: GCC would otherwise load it again for each use.
template <class T> HOT Vec<T> held(Vec<T> a) {
#if INTRINSIC_BYTES
    typename Vec<T>::raw value = a.v;
    asm("" : "+v"(value));
    a.v = value;
#endif
    return a;
}
// Likewise for an address, which GCC would otherwise split into more index registers than there are.
HOT const char* opaque(const char* p) {
#if INTRINSIC_BYTES
    asm("" : "+r"(p));
#endif
    return p;
}
// A product that is rounded before it is added, where the compiler would fuse the two.
template <class T> HOT Vec<T> unfused(Vec<T> a) {
#if !INTRINSIC_BYTES && defined(__GNUC__) && (defined(__FMA__) || !defined(__x86_64__))
    asm("" : "+m"(a));
#endif
    return held(a);
}
// Rounded to float32's precision and range.
HOT Vec<double> as_single(Vec<double> a) {
#if defined(PLAIN_VECTORS) && defined(__GNUC__)  // GCC 12 drops both conversions once it has vectorised them
    for (double& each : a.v) {
        const volatile float rounded = (float)each;
        each = rounded;
    }
    return a;
#else
    return cast<double>(cast<float>(a));
#endif
}
template <class T> HOT T lane(Vec<T> a, int i) { return a.v[i]; }

HOT int count_bits(uint64_t word) {
#if defined(__POPCNT__) || (defined(__aarch64__) && defined(__GNUC__))
    return __builtin_popcountll(word);
#else
    word -= word >> 1 & 0x5555555555555555;
    word = (word & 0x3333333333333333) + (word >> 2 & 0x3333333333333333);
    return ((word + (word >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56;
#endif
}
// In how many lanes a is less than b.
HOT int count_less(Vec<int16_t> a, Vec<int16_t> b) {
#if INTRINSIC_BYTES == 64
    return count_bits(_mm512_cmplt_epi16_mask((__m512i)a.v, (__m512i)b.v));
#elif INTRINSIC_BYTES == 32
    return count_bits((uint32_t)_mm256_movemask_epi8((__m256i)(a.v < b.v))) / 2;
#else
    const Vec<int16_t> ones = if_less(a, b, splat<int16_t>(1), splat<int16_t>(0));
    uint64_t words[VECTOR_BYTES / 8], total = 0;
    memcpy(words, &ones, sizeof words);
    for (uint64_t word : words) total += word;
    return total * 0x0001000100010001 >> 48;
#endif
}

#if INTRINSIC_BYTES == 32
HOT __m256i words_below(int count) { return (__m256i)(__v8si{0, 1, 2, 3, 4, 5, 6, 7} < count); }
#endif
// The first `count` lanes (0 to all) and no memory past them; the other lanes load as 0.
template <class T, int N = LANES<T>> HOT Vec<T, N> load_first(const T* p, int count) {
    if (count >= N) return load<T, N>(p);
    Vec<T, N> r = {};
#if MASKED_ACCESS
    __m512i whole = _mm512_maskz_loadu_epi8((1ull << count * sizeof(T)) - 1, p);
    memcpy(&r, &whole, sizeof r);
#else
#if INTRINSIC_BYTES == 32
    if constexpr (sizeof(T) >= 4 && sizeof r == 32) {
        return {(typename Vec<T, N>::raw)_mm256_maskload_epi32((const int*)p, words_below(count * sizeof(T) / 4))};
    }
#endif
    memcpy(&r, p, count * sizeof(T));
#endif
    return r;
}
template <class T, int N> HOT void store_first(T* p, Vec<T, N> a, int count) {
    if (count >= N) return store(p, a);
#if MASKED_ACCESS
    const uint64_t mask = (1ull << count * sizeof(T)) - 1;
    if constexpr (sizeof a == 64) _mm512_mask_storeu_epi8(p, mask, (__m512i)a.v);
    else if constexpr (sizeof a == 32) _mm256_mask_storeu_epi8(p, mask, (__m256i)a.v);
    else { __m128i low = {}; memcpy(&low, &a, sizeof a); _mm_mask_storeu_epi8(p, mask, low); }
#else
#if INTRINSIC_BYTES == 32
    if constexpr (sizeof(T) >= 4 && sizeof a == 32) {
        return _mm256_maskstore_epi32((int*)p, words_below(count * sizeof(T) / 4), (__m256i)a.v);
    }
#endif
    Vec<T, N> copy = a;
    memcpy(p, &copy, count * sizeof(T));
#endif
}
// The same, to and from memory of a type no wider than T.
template <class T, class S> HOT void load_as(Vec<T>* a, const S* p, int count) {
    *a = cast<T>(load_first<S, LANES<T>>(p, count));
}
template <class T, class D> HOT void store_as(D* p, Vec<T> a, int count) { store_first(p, cast<D>(a), count); }
// To nearest, ties to even; right below 2^22 in float and 2^51 in double.
template <class T> HOT Vec<T> nearest(Vec<T> a) {
    const Vec<T> shift = splat<T>(sizeof(T) == 4 ? 0x3p22 : 0x3p51);
    return subtract(add(a, shift), shift);
}
// To a whole number, of any size: towards zero, or else DOWN.
template <bool DOWN, class T> HOT Vec<T> whole(Vec<T> a) {
#if INTRINSIC_BYTES
    constexpr int mode = _MM_FROUND_NO_EXC | (DOWN ? _MM_FROUND_TO_NEG_INF : _MM_FROUND_TO_ZERO);
#endif
#if INTRINSIC_BYTES == 64
    if constexpr (sizeof(T) == 4) return {_mm512_roundscale_ps(a.v, mode)};
    else return {_mm512_roundscale_pd(a.v, mode)};
#elif INTRINSIC_BYTES
    if constexpr (sizeof(T) == 4) return {_mm256_round_ps(a.v, mode)};
    else return {_mm256_round_pd(a.v, mode)};
#else
    for (int i = 0; i < LANES<T>; i++) a.v[i] = DOWN ? std::floor(a.v[i]) : std::trunc(a.v[i]);
    return a;
#endif
}
template <class T> HOT Vec<T> towards_zero(Vec<T> a) { return whole<false>(a); }
template <class T> HOT Vec<T> floored(Vec<T> a) { return whole<true>(a); }
template <class T> HOT Vec<T> square_root(Vec<T> a) {
#if INTRINSIC_BYTES
    if constexpr (sizeof(T) == 4) return {X86(sqrt_ps)(a.v)};
    else return {X86(sqrt_pd)(a.v)};
#else
    for (int i = 0; i < LANES<T>; i++) a.v[i] = std::sqrt(a.v[i]);
    return a;
#endif
}
// These two are for values that are within D's range, so AVX2 can pack them with saturation.
template <class T, class D> HOT void store_within(D* p, Vec<T> a, int count) {
#if INTRINSIC_BYTES == 32
    if constexpr (std::is_integral_v<T> && sizeof(D) < sizeof(T) && (sizeof(D) == 2 || std::is_unsigned_v<D>)) {
        const __m128i low = _mm256_castsi256_si128((__m256i)a.v), high = _mm256_extracti128_si256((__m256i)a.v, 1);
        __m128i packed = sizeof(T) == 2 ? _mm_packus_epi16(low, high)
                       : std::is_signed_v<D> ? _mm_packs_epi32(low, high) : _mm_packus_epi32(low, high);
        if constexpr (sizeof(T) == 4 * sizeof(D)) packed = _mm_packus_epi16(packed, packed);
        Vec<D, LANES<T>> narrow;
        memcpy(&narrow, &packed, sizeof narrow);
        return store_first(p, narrow, count);
    }
#endif
    store_as(p, a, count);
}
template <class T, class D> HOT void store_rounded(D* p, Vec<T> a, int count) {
#if INTRINSIC_BYTES
    if constexpr (sizeof(T) == 4) {
        return store_within(p, Vec<int32_t>{(Vec<int32_t>::raw)X86(cvtps_epi32)(a.v)}, count);
    }
#endif
    store_as(p, nearest(a), count);
}

// Lanes `first` to `end`, which may lie outside the vector. A load reads no other memory, and gives 0 for the rest.
#define SPAN_LOADS (INTRINSIC_BYTES > 0)  // whether that is as quick as a plain load
template <class T> struct LaneSpan {
#if INTRINSIC_BYTES == 32
    __m256i lanes;
#else
    unsigned lanes;
#endif
};
template <class T> HOT LaneSpan<T> lanes_between(const T*, int64_t first, int64_t end) {
    const int low = first < 0 ? 0 : first < LANES<T> ? first : LANES<T>;
    const int high = end < 0 ? 0 : end < LANES<T> ? end : LANES<T>;
#if INTRINSIC_BYTES == 32
    const __v8si numbers = __v8si{0, 1, 2, 3, 4, 5, 6, 7} >> (sizeof(T) == 8);
    return {(__m256i)((numbers >= low) & (numbers < high))};
#else
    return {~0u << low & ~(~0u << high)};
#endif
}
template <class T> HOT Vec<T> load_span(const T* p, LaneSpan<T> s) {
#if INTRINSIC_BYTES == 64
    if constexpr (sizeof(T) == 4) return {_mm512_maskz_loadu_ps(s.lanes, p)};
    else return {_mm512_maskz_loadu_pd(s.lanes, p)};
#elif INTRINSIC_BYTES == 32
    if constexpr (sizeof(T) == 4) return {_mm256_maskload_ps(p, s.lanes)};
    else return {_mm256_maskload_pd(p, s.lanes)};
#else
    Vec<T> r = {};
    for (int i = 0; i < LANES<T>; i++) r.v[i] = s.lanes >> i & 1 ? p[i] : 0;
    return r;
#endif
}

// Cython has no arrays of templated classes.
template <class T> struct Regs {
    Vec<T> r[32];
    HOT Vec<T>& operator[](int i) { return r[i]; }
};

// Lane i of the result is lane PICK(i) of a and b side by side.
template <int (*PICK)(int), int... I, class T> HOT Vec<T> shuffle(Vec<T> a, Vec<T> b) {
    if constexpr (sizeof...(I) < LANES<T>) return shuffle<PICK, I..., PICK(sizeof...(I))>(a, b);
#if defined(PLAIN_VECTORS)
    else return {{(I < LANES<T> ? a : b).v[I % LANES<T>]...}};
#elif defined(__clang__)
    else return {__builtin_shufflevector(a.v, b.v, I...)};
#else
    else return {__builtin_shuffle(a.v, b.v, decltype(a.v < b.v){I...})};
#endif
}
constexpr int even_lane(int i) { return 2 * i; }
constexpr int odd_lane(int i) { return 2 * i + 1; }
template <class T> HOT Vec<T> evens(Vec<T> a, Vec<T> b) { return shuffle<even_lane>(a, b); }
template <class T> HOT Vec<T> odds(Vec<T> a, Vec<T> b) { return shuffle<odd_lane>(a, b); }
// The vector that starts at lane `first` of a and b side by side. Only where SHIFTS_LANES, and not for bytes.
#define SHIFTS_LANES (INTRINSIC_BYTES == 64)
template <class T> HOT Vec<T> lanes_from(Vec<T> a, [[maybe_unused]] Vec<T> b, [[maybe_unused]] int first) {
#if SHIFTS_LANES
    typedef typename Vec<T>::raw raw;
    typedef std::conditional_t<sizeof(T) == 8, int64_t, std::conditional_t<sizeof(T) == 4, int32_t, int16_t>> Index;
    Vec<Index> picks;
    UNROLL for (int i = 0; i < LANES<Index>; i++) picks.v[i] = i;
    const __m512i x = (__m512i)a.v, y = (__m512i)b.v, index = (__m512i)(picks.v + (Index)first);
    if constexpr (sizeof(T) == 8) return {(raw)_mm512_permutex2var_epi64(x, index, y)};
    else if constexpr (sizeof(T) == 4) return {(raw)_mm512_permutex2var_epi32(x, index, y)};
    else return {(raw)_mm512_permutex2var_epi16(x, index, y)};
#else
    return a;
#endif
}
// Lane i becomes the sum of the lanes up to i, or with a negative STEP, from i on.
template <class T, int STEP> constexpr int lane_back(int i) {
    return i - STEP >= 0 && i - STEP < LANES<T> ? i - STEP : LANES<T> + i;
}
template <class T, int STEP = 1> HOT Vec<T> sums_from_first(Vec<T> a) {
    if constexpr (STEP >= LANES<T> || -STEP >= LANES<T>) return a;
    else return sums_from_first<T, 2 * STEP>(add(a, shuffle<lane_back<T, STEP>>(a, splat<T>(0))));
}
template <class T> HOT Vec<T> sums_from_last(Vec<T> a) { return sums_from_first<T, -1>(a); }
// Half of one step of a transpose: interleave within each 16 bytes, or else take every other 16 bytes.
template <class T, bool WITHIN, int HALF> constexpr int woven_lane(int i) {
    constexpr int part = 16 / sizeof(T);
    return WITHIN ? i / part * part + i % part / 2 + HALF * part / 2 + i % 2 * LANES<T>
                  : (i / part * 2 + HALF) * part + i % part;
}
template <class T, bool WITHIN, int HALF> HOT Vec<T> weave(Vec<T> a, Vec<T> b) {
    return shuffle<woven_lane<T, WITHIN, HALF>>(a, b);
}
// Of the square that the first LANES registers make.
template <class T, int STEP = 1> HOT void transpose(Regs<T>* rows) {
    constexpr int part = 16 / sizeof(T), half = LANES<T> / 2;
    Vec<T> old[LANES<T>];
    for (int i = 0; i < LANES<T>; i++) old[i] = rows->r[i];
    for (int i = 0; i < half; i++) {
        if constexpr (STEP < part) {
            const int first = i / (part / 2) * part, j = i % (part / 2);
            rows->r[2 * i] = weave<T, true, 0>(old[first + j], old[first + j + part / 2]);
            rows->r[2 * i + 1] = weave<T, true, 1>(old[first + j], old[first + j + part / 2]);
        } else {
            const int first = i / part * 2 * part + i % part;
            rows->r[i] = weave<T, false, 0>(old[first], old[first + part]);
            rows->r[i + half] = weave<T, false, 1>(old[first], old[first + part]);
        }
    }
    if constexpr (STEP < half) transpose<T, 2 * STEP>(rows);
}

// 0: baseline; 1: AVX2 and FMA; 2: AVX-512 F, BW, DQ and VL too. Each counts only if the OS saves its registers.
#if defined(_M_X64) && (defined(__GNUC__) || defined(__clang__))
__attribute__((target("xsave")))
#endif
inline int cpu_level() {
#if defined(_M_X64)
    int basic[4], extended[4];
    __cpuid(basic, 1);
    __cpuidex(extended, 7, 0);
    const unsigned long long saved = basic[2] >> 27 & 1 ? _xgetbv(0) : 0;
    if ((saved & 6) != 6 || !(basic[2] >> 12 & 1) || !(extended[1] >> 5 & 1)) return 0;
    return (saved & 0xe0) == 0xe0 && (extended[1] & 0xc0030000) == 0xc0030000 ? 2 : 1;
#elif defined(__x86_64__)
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return 0;
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw")
        && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") ? 2 : 1;
#else
    return 0;
#endif
}

}  // namespace
