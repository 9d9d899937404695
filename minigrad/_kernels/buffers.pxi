# Aligned arrays whose memory is used again: touching fresh pages costs more than the arithmetic.

cimport cython
cimport numpy as cnp
from cpython.buffer cimport PyBuffer_FillInfo

import numpy as np

cnp.import_array()

cdef enum:
    ALIGNMENT = 64
    SMALL = 1024  # bytes; below this NumPy keeps a cache of its own
    WINDOW = 20000  # allocations after which an old peak is forgotten

cdef dict spare = {}  # size: unused byte arrays, the latest (warmest) last
cdef index used_bytes = 0, spare_bytes = 0, peak = 0, window_peak = 0, allocations = 0


@cython.no_gc
@cython.final
@cython.freelist(16)
cdef class Block:
    """The memory under an array. It goes back to `spare` when the last view of it dies."""

    cdef cnp.ndarray memory
    cdef char* start
    cdef index size

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.start, self.size, False, flags)

    def __dealloc__(self):
        global used_bytes, spare_bytes
        if self.memory is not None:
            used_bytes -= self.size
            spare_bytes += self.size
            (<list>spare.setdefault(self.size, [])).append(self.memory)


cdef inline bint too_full(index extra) noexcept:
    """The cache holds no more than half as much again as was lately in use at once."""
    return used_bytes + spare_bytes + extra > peak + peak // 2


cdef int trim() except -1:
    global spare_bytes
    for size, blocks in spare.copy().items():
        while blocks and too_full(0):
            blocks.pop()
            spare_bytes -= size
        if not blocks:
            spare.pop(size, None)
    return 0


cdef index block_size(index size) except -1:
    cdef index step = ALIGNMENT
    while step * 16 < size:  # round up by at most an eighth, so that near sizes share blocks
        step *= 2
    size = (size + step - 1) // step * step
    if too_full(size) and not spare.get(size):  # rather a roomy block than fresh pages
        roomy = [other for other in list(spare) if size < other <= 4 * size and spare.get(other)]
        return min(roomy, default=size)
    return size


cdef Block allocate(index size):
    global used_bytes, spare_bytes, peak, window_peak, allocations
    cdef Block block = Block.__new__(Block)
    block.size = block_size(size)
    cdef list blocks = spare.get(block.size)
    cdef bint fresh = not blocks
    if fresh:
        block.memory = np.empty(block.size + ALIGNMENT, np.uint8)
    else:
        block.memory = blocks.pop()
        spare_bytes -= block.size
    block.start = <char*>cnp.PyArray_DATA(block.memory)
    block.start += ALIGNMENT - <size_t>block.start % ALIGNMENT
    used_bytes += block.size

    allocations += 1
    window_peak = max(window_peak, used_bytes)
    peak = max(peak, used_bytes)
    if allocations % WINDOW == 0:
        peak, window_peak = window_peak, 0
    if fresh or allocations % WINDOW == 0:
        trim()
    return block


cdef cnp.ndarray uninitialized(int ndim, const cnp.npy_intp* shape, cnp.dtype dtype):
    cdef double size = dtype.itemsize
    cdef int i
    for i in range(ndim):
        size *= shape[i]
    if size > 2.0**56:
        raise MemoryError(f"cannot allocate {size:.3g} bytes for a tensor")
    if size < SMALL:  # NumPy refuses a negative length
        return cnp.PyArray_SimpleNew(ndim, <cnp.npy_intp*>shape, dtype.type_num)
    cdef Block block = allocate(<index>size)
    cdef cnp.ndarray array = cnp.PyArray_SimpleNewFromData(
        ndim, <cnp.npy_intp*>shape, dtype.type_num, block.start
    )
    cnp.set_array_base(array, block)
    return array


cpdef cnp.ndarray empty(tuple shape, cnp.dtype dtype):
    """Like np.empty."""
    cdef cnp.npy_intp[64] lengths
    cdef int i
    if len(shape) > 64 or dtype is None:
        raise ValueError(f"cannot make a {dtype} tensor with {len(shape)} dimensions")
    for i in range(len(shape)):
        lengths[i] = shape[i]
    return uninitialized(len(shape), lengths, dtype)


def cached_bytes():
    return spare_bytes
