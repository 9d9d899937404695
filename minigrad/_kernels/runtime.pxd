cimport numpy as cnp

ctypedef Py_ssize_t index

# Does items [start, stop) of a job. `scratch` is aligned memory of the running thread's own.
ctypedef void (*Task)(void* job, index start, index stop, char* scratch) noexcept nogil

cdef int parallel(Task task, void* job, index items, double work, index scratch_bytes) except -1
cdef index threads_for(double work) noexcept
cdef index pieces_for(double work) noexcept
cdef cnp.ndarray uninitialized(int ndim, const cnp.npy_intp* shape, cnp.dtype dtype)
cpdef cnp.ndarray empty(tuple shape, cnp.dtype dtype, bint channels_last=*)
cpdef bint is_channels_last(cnp.ndarray x) except -1
cpdef cnp.ndarray to_last(cnp.ndarray x)
cpdef cnp.ndarray to_first(cnp.ndarray x)
