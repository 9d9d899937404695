# How kernels see numbers and arrays. Every pointer comes from `data`, `writable` or `start_of`,
# which check the array against what the kernel will touch.

cimport numpy as cnp
from libc.float cimport FLT_MAX, FLT_MIN
from libc.math cimport INFINITY, log, sqrt
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset
from numpy cimport ndarray

from minigrad._kernels.runtime cimport (
    Task,
    empty,
    index,
    is_channels_last,
    parallel,
    pieces_for,
    threads_for,
    to_first,
    to_last,
    uninitialized,
)

import numpy as np

cnp.import_array()

cdef extern from "vector.h" nogil:
    ctypedef float real  # float32 or float64, by the build; take Python numbers as doubles first
    ctypedef unsigned int real_bits  # an integer of the same width
    ctypedef real* reals  # pointers that alias nothing
    ctypedef double* doubles
    ctypedef float vec  # LANES reals. Cython allows arithmetic on it; C sees a vector.
    enum: LANES, REGISTERS, REAL_BITS
    real real_sqrt(real)
    real real_abs(real)  # Cython's own abs would round to float32 in every build
    real lane(vec, int)
    vec splat(real)
    void prefetch(const real*)  # a hint, which never faults
    bint beats(vec, vec)
    vec choose(bint, vec, vec)
    vec interleave(vec, vec, int)
    vec load_first(const real*, int)
    void store_first(real*, vec, int)

cdef enum:
    LOG_LANES = (LANES > 1) + (LANES > 2) + (LANES > 4) + (LANES > 8)
    LINE = 512 // REAL_BITS  # reals in a cache line

cdef cnp.dtype REAL = np.dtype(f"float{REAL_BITS}")
cdef cnp.dtype DOUBLE = np.dtype("float64"), INT64 = np.dtype("int64")


cdef inline vec load(const real* source, index count) noexcept nogil:
    """A vector, or its first `count` lanes and zeros."""
    return (<const vec*>source)[0] if count >= LANES else load_first(source, count)


cdef inline void store(real* target, vec value, index count) noexcept nogil:
    if count >= LANES:
        (<vec*>target)[0] = value
    else:
        store_first(target, value, count)


cdef inline double sum_lanes(vec value) noexcept nogil:
    cdef int _round
    for _round in range(LOG_LANES):
        value = interleave(value, value, 0) + interleave(value, value, LANES // 2)
    return lane(value, 0)


cdef inline index ceil_div(index a, index b) noexcept nogil:
    return (a + b - 1) // b


cdef inline index whole_vectors(index count) noexcept nogil:
    return ceil_div(count, LANES) * LANES


cdef inline index size_of(ndarray array) noexcept:
    return cnp.PyArray_SIZE(array)


cdef void* start_of(ndarray array, cnp.dtype dtype, int flags=0) except? NULL:
    """Where an array starts. The caller keeps it alive."""
    if array.descr is not dtype and array.descr != dtype:
        raise RuntimeError(f"expected {dtype} values, got {array.descr}")
    if not cnp.PyArray_CHKFLAGS(array, flags | cnp.NPY_ARRAY_ALIGNED):
        problem = "misaligned" if array.flags.writeable else "read-only"
        raise RuntimeError(f"a kernel cannot use this {problem} tensor: give it a .clone()")
    return cnp.PyArray_DATA(array)


cdef void* address(ndarray array, index count, cnp.dtype dtype, int flags=0) except? NULL:
    """Where a C-contiguous array of `count` values starts, or NULL for None."""
    if array is None:
        return NULL
    if size_of(array) != count or not cnp.PyArray_IS_C_CONTIGUOUS(array):
        raise RuntimeError(f"expected {count} contiguous values, got shape {np.shape(array)}")
    return start_of(array, dtype, flags)


cdef inline const real* data(ndarray array, index count) except? NULL:
    return <real*>address(array, count, REAL)


cdef inline real* writable(ndarray array, index count) except? NULL:
    return <real*>address(array, count, REAL, cnp.NPY_ARRAY_WRITEABLE)


cdef inline ndarray new(tuple shape):
    return empty(shape, REAL)


cdef inline ndarray new_like(ndarray array):
    return uninitialized(array.ndim, array.shape, REAL)


cdef struct Axes:  # some neighbouring axes of an array, walked as if they were one
    index size  # positions in all
    int count
    index length[64]
    index stride[64]  # in elements


cdef void add_axis(Axes* axes, index length, index stride) noexcept nogil:
    """Append an axis, merging it with the last if one stride can walk both."""
    if length == 1:
        return
    if axes.size != 1 and axes.stride[axes.count - 1] != length * stride:
        axes.length[axes.count] = 1
        axes.count += 1
    axes.length[axes.count - 1] *= length
    axes.stride[axes.count - 1] = stride
    axes.size *= length


cdef inline void clear_axes(Axes* axes) noexcept nogil:
    axes.size, axes.count, axes.length[0], axes.stride[0] = 1, 1, 1, 1


cdef inline index stride_of(ndarray array, int axis) noexcept:
    return array.strides[axis] // <index>sizeof(real)


cdef int merge_axes(Axes* axes, ndarray array, int start, int stop) except -1:
    """Describe an array's axes [start, stop)."""
    cdef int i
    if not 0 <= start <= stop <= array.ndim:
        raise RuntimeError(f"expected an array with axes {start} to {stop}")
    clear_axes(axes)
    for i in range(start, stop):
        add_axis(axes, array.shape[i], stride_of(array, i))
    return 0


cdef inline index offset_of(const Axes* axes, index position) noexcept nogil:
    cdef index i, offset = 0
    for i in range(axes.count - 1, 0, -1):
        offset += position % axes.length[i] * axes.stride[i]
        position //= axes.length[i]
    return offset + position * axes.stride[0]


cdef void list_offsets(const Axes* axes, index start, index count, index* table) noexcept nogil:
    """table[i] = offset_of(axes, start + i), by counting like an odometer: division is slow."""
    cdef index[64] digit
    cdef index i, axis, run, offset = offset_of(axes, start), last = axes.count - 1
    cdef index stride = axes.stride[last]
    for axis in range(last, 0, -1):
        digit[axis], start = start % axes.length[axis], start // axes.length[axis]
    digit[0] = start
    while count > 0:
        run = min(count, axes.length[last] - digit[last])
        for i in range(run):
            table[i] = offset + i * stride
        table, count, offset, axis = table + run, count - run, offset + run * stride, last
        digit[last] += run
        while axis > 0 and digit[axis] == axes.length[axis]:  # carry
            offset += axes.stride[axis - 1] - axes.length[axis] * axes.stride[axis]
            digit[axis], digit[axis - 1], axis = 0, digit[axis - 1] + 1, axis - 1


cdef inline bint is_plain(const Axes* axes) noexcept nogil:
    """Do the positions lie side by side in memory?"""
    return axes.count == 1 and axes.stride[0] == 1
