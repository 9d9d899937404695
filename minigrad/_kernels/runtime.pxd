ctypedef Py_ssize_t index

# Does items [start, stop) of a job. `scratch` is aligned memory of the running thread's own.
ctypedef void (*Task)(void* job, index start, index stop, char* scratch) noexcept nogil

cdef int parallel(Task task, void* job, index items, double work, index scratch_bytes) except -1
cdef index threads_for(double work) noexcept
cdef index pieces_for(double work) noexcept
cpdef empty(tuple shape, dtype)
