/* The vector type. setup.py sets REAL_BITS and VECTOR_BYTES for each build. */
#include <stdint.h>
#if REAL_BITS == 32
typedef float real;
typedef uint32_t real_bits;
#define real_sqrt sqrtf
#define real_abs fabsf
#else
typedef double real;
typedef uint64_t real_bits;
#define real_sqrt sqrt
#define real_abs fabs
#endif
typedef real *__restrict reals; /* nothing else points at these, so loops may vectorise */
typedef double *__restrict doubles;

#if VECTOR_BYTES
typedef real vec __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(real))));
typedef real_bits vec_bits __attribute__((vector_size(VECTOR_BYTES)));
#define LANES (VECTOR_BYTES * 8 / REAL_BITS)
#define lane(v, i) (v)[i]
#define splat(x) ((real)(x) - (vec){0})
#define prefetch(p) __builtin_prefetch(p)
#define choose(m, a, b) (vec)(((vec_bits)(m) & (vec_bits)(a)) | (~(vec_bits)(m) & (vec_bits)(b)))
#else
typedef real vec;
#define LANES 1
#define lane(v, i) (v)
#define splat(x) ((real)(x))
#define prefetch(p)
#define choose(m, a, b) ((m) ? (a) : (b))
#endif
#define beats(a, b) (((a) > (b)) | ((a) != (a))) /* a NaN beats everything */

#if VECTOR_BYTES == 64 || defined(__aarch64__)
#define REGISTERS 32
#else
#define REGISTERS 16
#endif

/* Load or store only the first n < LANES lanes. */
#if VECTOR_BYTES == 64
#include <immintrin.h>
#define first(n) (__mmask16)((1 << (n) * (REAL_BITS / 32)) - 1)
#define load_first(p, n) (vec) _mm512_maskz_loadu_ps(first(n), p)
#define store_first(p, v, n) _mm512_mask_storeu_ps(p, first(n), (__m512)(v))
#elif VECTOR_BYTES == 32
#include <immintrin.h>
#define first(n) (__m256i)((__v8si){0, 1, 2, 3, 4, 5, 6, 7} < (int)(n) * (REAL_BITS / 32))
#define load_first(p, n) (vec) _mm256_maskload_ps((const float *)(p), first(n))
#define store_first(p, v, n) _mm256_maskstore_ps((float *)(p), first(n), (__m256)(v))
#else
static inline vec load_first(const real *p, int n) {
    vec v;
    for (int i = 0; i < LANES; i++) lane(v, i) = i < n ? p[i] : 0;
    return v;
}
static inline void store_first(real *p, vec v, int n) {
    for (int i = 0; i < LANES; i++) if (i < n) p[i] = lane(v, i);
}
#endif

/* a[from], b[from], a[from + 1], b[from + 1], ... Clang sees the shuffle; GCC must be told. */
static CYTHON_INLINE vec interleave(vec a, vec b, int from) {
#if VECTOR_BYTES && !defined(__clang__)
    vec_bits order = {0};
#pragma GCC unroll 16
    for (int i = 0; i < LANES; i++) order[i] = from + i / 2 + i % 2 * LANES;
    return __builtin_shuffle(a, b, order);
#else
    vec v = a;
    for (int i = 0; i < LANES; i++) lane(v, i) = lane(i % 2 ? b : a, from + i / 2);
    return v;
#endif
}
