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
    MOST_CACHED = 250_000_000  # bytes

cdef dict spare = {}  # size: unused byte arrays, the latest (warmest) last
cdef index held_bytes = 0, needed_bytes = 0  # in all blocks, and asked for by live arrays
cdef index slack_bytes = 0  # what the blocks of live arrays have beyond that
cdef index peak = 0, window_peak = 0, allocations = 0


@cython.no_gc
@cython.final
@cython.freelist(16)
cdef class Block:
    """The memory under an array. It goes back to `spare` when the last view of it dies."""

    cdef cnp.ndarray memory
    cdef char* start
    cdef index size, needed

    def __getbuffer__(self, Py_buffer* view, int flags):  # NumPy asks, to make an array writable
        PyBuffer_FillInfo(view, self, self.start, self.size, False, flags)

    def __dealloc__(self):
        global needed_bytes, slack_bytes
        if self.memory is not None:
            needed_bytes -= self.needed
            slack_bytes -= self.size - self.needed
            (<list>spare.setdefault(self.size, [])).append(self.memory)
            if held_bytes - needed_bytes > MOST_CACHED:
                trim(MOST_CACHED)


cdef inline index budget() noexcept:
    """For all blocks: half as much again as was lately needed at once."""
    return peak + peak // 2


cdef int trim(index allowed) except -1:
    """Give spare blocks back, until at most `allowed` bytes are held beyond those needed."""
    global held_bytes
    # Those too large to keep go first. Then the smallest: large blocks can stand in for them.
    for size in sorted(spare, key=lambda size: size * (size <= allowed)):
        blocks = spare.get(size)
        while blocks and held_bytes - needed_bytes > allowed:
            blocks.pop()
            held_bytes -= size
        if not blocks:
            spare.pop(size, None)
    return 0


cdef index block_size(index size) except -1:
    """When the cache is full, a roomy block is better than fresh pages."""
    if held_bytes + size > min(budget(), <index>MOST_CACHED) and not spare.get(size):
        most = min(4 * size, size + MOST_CACHED - slack_bytes)
        roomy = [other for other in list(spare) if size < other <= most and spare.get(other)]
        return min(roomy, default=size)
    return size


cdef Block allocate(index size):
    global held_bytes, needed_bytes, slack_bytes, peak, window_peak, allocations
    cdef Block block = Block.__new__(Block)
    cdef index step = ALIGNMENT
    while step * 16 < size:  # round up by at most an eighth, so that near sizes share blocks
        step *= 2
    block.needed = (size + step - 1) // step * step
    block.size = block_size(block.needed)
    cdef list blocks = spare.get(block.size)
    cdef bint fresh = not blocks
    block.memory = quietly(np.empty, block.size + ALIGNMENT, np.uint8) if fresh else blocks.pop()
    block.start = <char*>cnp.PyArray_DATA(block.memory)
    block.start += ALIGNMENT - <size_t>block.start % ALIGNMENT
    held_bytes += block.size if fresh else 0
    needed_bytes += block.needed
    slack_bytes += block.size - block.needed

    allocations += 1
    peak, window_peak = max(peak, needed_bytes), max(window_peak, needed_bytes)
    if allocations % WINDOW == 0:
        peak, window_peak = window_peak, 0
    if fresh or allocations % WINDOW == 0:
        trim(budget() - needed_bytes)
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


cpdef cnp.ndarray empty(tuple shape, cnp.dtype dtype, bint channels_last=False):
    """Like np.empty."""
    cdef cnp.npy_intp[64] lengths
    cdef int i
    if len(shape) > 64 or dtype is None:
        raise ValueError(f"cannot make a {dtype} tensor with {len(shape)} dimensions")
    if channels_last and len(shape) >= 4:
        return to_first(empty(shape[:1] + shape[2:] + shape[1:2], dtype))
    for i in range(len(shape)):
        lengths[i] = shape[i]
    return uninitialized(len(shape), lengths, dtype)


def cached_bytes():
    return held_bytes - needed_bytes
