# Aligned arrays whose memory is used again: touching fresh pages costs more than the arithmetic.

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo

import numpy as np

cdef enum:
    ALIGNMENT = 64
    SMALL = 2048  # bytes; below this NumPy's own allocation is the faster
    WINDOW = 20000  # allocations after which an old peak is forgotten

cdef object ndarray = np.ndarray
cdef dict spare = {}  # size: unused blocks' memory, the latest (warmest) last
cdef index used_bytes = 0, spare_bytes = 0, peak = 0, window_peak = 0, allocations = 0


@cython.no_gc
@cython.final
cdef class Block:
    """The memory under an array. It goes back to `spare` when the last view of it dies."""

    cdef object memory
    cdef char* start
    cdef index size

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.start, self.size, False, flags)

    def __dealloc__(self):
        global used_bytes, spare_bytes
        if self.memory is not None:
            used_bytes -= self.size
            spare_bytes += self.size
            spare.setdefault(self.size, []).append((self.memory, <size_t>self.start))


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
    cdef size_t address
    block.size = block_size(size)
    cdef list blocks = spare.get(block.size)
    cdef bint fresh = not blocks
    if fresh:
        memory = np.empty(block.size + ALIGNMENT, np.uint8)
        address = memory.__array_interface__["data"][0]
        address += ALIGNMENT - address % ALIGNMENT
    else:
        memory, address = blocks.pop()
        spare_bytes -= block.size
    block.memory, block.start = memory, <char*>address
    used_bytes += block.size

    allocations += 1
    window_peak = max(window_peak, used_bytes)
    peak = max(peak, used_bytes)
    if allocations % WINDOW == 0:
        peak, window_peak = window_peak, 0
    if fresh or allocations % WINDOW == 0:
        trim()
    return block


cpdef empty(tuple shape, dtype):
    """Like np.empty. No size may be negative."""
    cdef double size = <index>dtype.itemsize
    for length in shape:
        size *= <double>length
    if size > 2.0**56:
        raise MemoryError(f"cannot allocate {size:.3g} bytes for a tensor of shape {shape}")
    if size < SMALL:
        return ndarray(shape, dtype)
    return ndarray(shape, dtype, allocate(<index>size))


def cached_bytes():
    return spare_bytes
