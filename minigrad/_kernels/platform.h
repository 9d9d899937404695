/* What Cython cannot say about the machine: atomics, and which vectors the CPU has. */
#if THREADS
#include <sched.h>
#define atomic_get(p) __atomic_load_n(p, __ATOMIC_SEQ_CST)
#define atomic_set(p, n) __atomic_store_n(p, n, __ATOMIC_SEQ_CST)
#define atomic_add(p, n) __atomic_add_fetch(p, n, __ATOMIC_SEQ_CST)
#else
#define atomic_get(p) (*(p))
#define atomic_set(p, n) (*(p) = (n))
#define atomic_add(p, n) (*(p) += (n))
#define sched_yield()
#endif

#if BUILDS > 1
#define HAS_AVX2 (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
#define HAS_AVX512 (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq"))
#else
#define HAS_AVX2 0
#define HAS_AVX512 0
#endif
