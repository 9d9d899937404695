/* What Cython cannot say about the machine: atomics, and which vectors the CPU has. */
#if THREADS
#ifdef _WIN32
__declspec(dllimport) int __stdcall SwitchToThread(void);
#define sched_yield() SwitchToThread()
#else
#include <sched.h>
#endif
#define atomic_get(p) __atomic_load_n(p, __ATOMIC_SEQ_CST)
#define atomic_set(p, n) __atomic_store_n(p, n, __ATOMIC_SEQ_CST)
#define atomic_add(p, n) __atomic_add_fetch(p, n, __ATOMIC_SEQ_CST)
#else
#define atomic_get(p) (*(p))
#define atomic_set(p, n) (*(p) = (n))
#define atomic_add(p, n) (*(p) += (n))
#define sched_yield()
#endif

#if BUILDS > 1 /* not by __builtin_cpu_supports, which under Zig always says no */
#include <cpuid.h>
/* Has the CPU these features, and does the system save these registers when it switches threads? */
static int cpu_has(unsigned features, unsigned registers) {
    unsigned a, b, c, d, basics = bit_OSXSAVE | bit_FMA;
    if (!__get_cpuid(1, &a, &b, &c, &d) || (c & basics) != basics) return 0;
    __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    if ((a & registers) != registers || !__get_cpuid_count(7, 0, &a, &b, &c, &d)) return 0;
    return (b & features) == features;
}
#define HAS_AVX2 cpu_has(bit_AVX2, 0x06)
#define HAS_AVX512 cpu_has(bit_AVX512F | bit_AVX512DQ, 0xE6)
#else
#define HAS_AVX2 0
#define HAS_AVX512 0
#endif
