# Images have the shape (N, C, H, W), but convolutions store them as [N, H, W, C]. With these, a
# kernel takes either layout as it lies, and gives its result the same. Uses copy.pxi.

cdef inline ndarray dense(ndarray x):
    """x if it has one of the two layouts, else a contiguous copy."""
    return x if is_channels_last(x) else contiguous(x)


cdef ndarray stored_like(ndarray y, ndarray x):
    if y is None or not is_channels_last(x):
        return contiguous(y)
    return y if is_channels_last(y) else to_first(contiguous(to_last(y)))


cdef inline ndarray new_stored_like(ndarray x):
    return empty((<object>x).shape, REAL, True) if is_channels_last(x) else new_like(x)


cdef real* elements(ndarray y, ndarray x) except? NULL:
    """Where y starts, which must have the shape and the layout of the dense x; NULL for None."""
    if y is None:
        return NULL
    if not cnp.PyArray_SAMESHAPE(x, y) or not (
        is_channels_last(y) if is_channels_last(x) else cnp.PyArray_IS_C_CONTIGUOUS(y)
    ):
        raise RuntimeError(f"expected values of shape {np.shape(x)}, got {np.shape(y)}")
    return <real*>start_of(y, REAL)
