"""What all kernel builds share: the buffer cache and the thread pool."""

cdef extern from "platform.h" nogil:
    const bint THREADS, HAS_AVX2, HAS_AVX512
    index atomic_get(index*)
    void atomic_set(index*, index)
    index atomic_add(index*, index)  # returns the new value
    void sched_yield()

include "buffers.pxi"
include "strides.pxi"
include "calls.pxi"
include "guards.pxi"
include "pool.pxi"


def supported_builds():
    """The kernel builds that this CPU can run, the fastest first."""
    builds = {"avx512": HAS_AVX512, "avx2": HAS_AVX2, "baseline": True}
    return [name for name, runs in builds.items() if runs]
