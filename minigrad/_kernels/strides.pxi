# Where an array's elements lie. See layout.pxi for the two layouts of images.

from libc.string cimport memcmp


cpdef bint is_channels_last(cnp.ndarray x) except -1:
    if x is None or x.ndim < 4 or cnp.PyArray_IS_C_CONTIGUOUS(x):
        return False
    cdef index step = cnp.PyArray_ITEMSIZE(x)
    cdef int place, axis
    for place in range(x.ndim - 1, -1, -1):
        axis = 1 if place == x.ndim - 1 else place + (place > 0)
        if x.shape[axis] != 1 and x.strides[axis] != step:
            return False
        step *= x.shape[axis]
    return True


cpdef cnp.ndarray to_last(cnp.ndarray x):
    """The view (N, ..., C) of (N, C, ...)."""
    return x.transpose(0, 2, 3, 1) if x.ndim == 4 else np.moveaxis(x, 1, -1)


cpdef cnp.ndarray to_first(cnp.ndarray x):
    """The view (N, C, ...) of (N, ..., C)."""
    return x.transpose(0, 3, 1, 2) if x.ndim == 4 else np.moveaxis(x, -1, 1)


def same_place(cnp.ndarray a not None, cnp.ndarray b not None):
    """Are they the very same elements?"""
    return (
        cnp.PyArray_DATA(a) == cnp.PyArray_DATA(b) and cnp.PyArray_SAMESHAPE(a, b)
        and cnp.PyArray_CompareLists(a.strides, b.strides, a.ndim) and a.descr == b.descr
    )


def same_bytes(cnp.ndarray a not None, cnp.ndarray b not None):
    """Are they both contiguous, with the same contents?"""
    cdef index size = cnp.PyArray_NBYTES(a)
    return (
        cnp.PyArray_IS_C_CONTIGUOUS(a) and cnp.PyArray_IS_C_CONTIGUOUS(b)
        and size == cnp.PyArray_NBYTES(b)
        and memcmp(cnp.PyArray_DATA(a), cnp.PyArray_DATA(b), size) == 0
    )
