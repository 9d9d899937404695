# How kernels see numbers and arrays. Every pointer comes from `data` or `Strided`, which check
# the array against what the kernel will touch.

cimport cython
from cpython.buffer cimport (
    PyBUF_STRIDES,
    PyBUF_WRITABLE,
    PyBuffer_IsContiguous,
    PyBuffer_Release,
    PyObject_GetBuffer,
)
from libc.math cimport INFINITY, log, sqrt
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memcpy, memset

from minigrad._kernels.runtime cimport Task, empty, index, parallel, pieces_for, threads_for

import numpy as np

cdef extern from "vector.h" nogil:
    ctypedef float real  # float32 or float64, by the build
    ctypedef unsigned int real_bits  # an integer of the same width
    ctypedef real* reals  # pointers that alias nothing
    ctypedef double* doubles
    ctypedef float vec  # LANES reals. Cython allows arithmetic on it; C sees a vector.
    enum: LANES, REGISTERS, REAL_BITS
    real real_sqrt(real)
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

cdef object REAL = np.dtype(f"float{REAL_BITS}"), DOUBLE = np.dtype("float64")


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


cdef void* address(array, index count, index itemsize, int flags=0) except? NULL:
    """Where a C-contiguous array of `count` items starts, or NULL for None.

    The caller keeps the array alive. A typed memoryview takes several times as long.
    """
    cdef Py_buffer view
    if array is None:
        return NULL
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES | flags)
    cdef bint fits = view.itemsize == itemsize and view.len == count * itemsize
    fits = fits and PyBuffer_IsContiguous(&view, b"C")
    cdef void* start = view.buf
    PyBuffer_Release(&view)
    if not fits:
        raise RuntimeError(f"expected {count} contiguous values of {itemsize} bytes each, "
                           f"got {array.dtype} of shape {array.shape}")
    return start


cdef inline const real* data(array, index count) except? NULL:
    return <real*>address(array, count, sizeof(real))


cdef inline real* writable(array, index count) except? NULL:
    return <real*>address(array, count, sizeof(real), PyBUF_WRITABLE)


cdef inline new(tuple shape):
    return empty(shape, REAL)


cdef struct Axes:  # some neighbouring axes of an array, walked as if they were one
    index size  # positions in all
    int count
    index length[64]
    index stride[64]  # in elements


@cython.final
@cython.no_gc
@cython.freelist(8)
cdef class Strided:
    """An array in any layout."""

    cdef Py_buffer view
    cdef index[64] shape, strides  # for a broadcast view

    def __dealloc__(self):
        PyBuffer_Release(&self.view)

    cdef int broadcast_to(self, tuple shape) except -1:
        cdef int i, extra = len(shape) - self.view.ndim
        for i in range(len(shape)):
            self.shape[i], self.strides[i] = shape[i], 0
            if i >= extra and self.view.shape[i - extra] == self.shape[i]:
                self.strides[i] = self.view.strides[i - extra]
        self.view.ndim, self.view.shape, self.view.strides = len(shape), self.shape, self.strides
        return 0

    cdef int axes(self, Axes* axes, int start, int stop) except -1:
        """Describe axes [start, stop), merging those that one stride can walk."""
        cdef index i, length, stride, itemsize = sizeof(real)
        if not 0 <= start <= stop <= self.view.ndim or self.view.itemsize != itemsize:
            raise RuntimeError(f"expected a {REAL} array with axes {start} to {stop}")
        axes.size, axes.count, axes.length[0], axes.stride[0] = 1, 1, 1, 1
        for i in range(start, stop):
            length, stride = self.view.shape[i], self.view.strides[i] // itemsize
            if length == 1:
                continue
            if axes.size != 1 and axes.stride[axes.count - 1] != length * stride:
                axes.length[axes.count] = 1
                axes.count += 1
            axes.length[axes.count - 1] *= length
            axes.stride[axes.count - 1] = stride
            axes.size *= length
        return 0


cdef Strided strided(array, int flags=0):
    cdef Strided result = Strided.__new__(Strided)
    PyObject_GetBuffer(array, &result.view, PyBUF_STRIDES | flags)
    return result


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
