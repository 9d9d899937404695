# Where an array's elements lie. See layout.pxi for the two layouts of images.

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


cdef cnp.ndarray moved(cnp.ndarray x, int source, int target):
    cdef cnp.npy_intp[64] order
    cdef cnp.PyArray_Dims axes
    cdef int i, other
    for i in range(x.ndim):
        other = i - (i > target)
        order[i] = source if i == target else other + (other >= source)
    axes.ptr, axes.len = order, x.ndim
    return cnp.PyArray_Transpose(x, &axes)


cpdef cnp.ndarray to_last(cnp.ndarray x):
    """The view (N, ..., C) of (N, C, ...)."""
    return moved(x, 1, x.ndim - 1)


cpdef cnp.ndarray to_first(cnp.ndarray x):
    """The view (N, C, ...) of (N, ..., C)."""
    return moved(x, x.ndim - 1, 1)


def same_place(cnp.ndarray a not None, cnp.ndarray b not None):
    """Are they the very same elements?"""
    return (
        cnp.PyArray_DATA(a) == cnp.PyArray_DATA(b) and cnp.PyArray_SAMESHAPE(a, b)
        and cnp.PyArray_CompareLists(a.strides, b.strides, a.ndim) and a.descr == b.descr
    )
