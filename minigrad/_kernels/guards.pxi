# The checks of minigrad/compiler/guards.py, which come before every replay. Uses calls.pxi.

from cpython.dict cimport PyDict_Next


cdef inline bint same_value(a, b) except -1:
    """The very object, or the same number or text."""
    return a is b or type(a) is type(b) and type(a) in (int, float, str) and repr(a) == repr(b)


cdef bint same_entries(dict entries, tuple before) except -1:
    """`before` has the keys and values in turn."""
    cdef PyObject* key
    cdef PyObject* value
    cdef PyObject** old = PySequence_Fast_ITEMS(before)
    cdef Py_ssize_t position = 0
    if 2 * len(entries) != len(before):
        return False
    while PyDict_Next(entries, &position, &key, &value):
        if key != old[0] or (value != old[1] and not same_value(<object>value, <object>old[1])):
            return False
        old += 2
    return True


def first_change(list guards):
    """The first (holder, key, value, ...) that no longer holds, or None. With the key None, the
    value is all that a dict or list holds. What is missing counts as NotImplemented."""
    cdef tuple guard
    cdef bint holds
    for guard in guards:
        holder, key, before = guard[0], guard[1], guard[2]
        if key is None and type(holder) is dict:
            holds = same_entries(holder, before)
        elif key is None:
            flat = holder if type(holder) is list else [x for pair in holder.items() for x in pair]
            holds = len(flat) == len(before) and all(map(_same_value, flat, before))
        elif type(holder) is dict:
            holds = same_value((<dict>holder).get(key, NotImplemented), before)
        else:
            holds = same_value(getattr(holder, key, NotImplemented), before)
        if not holds:
            return guard
    return None


def _same_value(a, b):
    return same_value(a, b)


@cython.final
cdef class Form:
    """All that a tensor's ops may depend on, but for its values."""

    cdef object kind, dtype, tracked, shared
    cdef int ndim
    cdef cnp.npy_intp shape[64]
    cdef cnp.npy_intp strides[64]

    def __init__(self, x, bint with_graph):
        cdef cnp.ndarray array = x.array
        self.kind, self.dtype, self.ndim = type(x), array.descr, array.ndim
        self.tracked = x.tracked if with_graph else None
        self.shared = None if array.ndim < 4 or array.flags.c_contiguous else x.shared
        for axis in range(array.ndim):
            self.shape[axis], self.strides[axis] = array.shape[axis], array.strides[axis]

    cdef inline bint fits(self, x, cnp.ndarray array) except -1:
        cdef int axis
        if type(x) is not self.kind or array.ndim != self.ndim:
            return False
        for axis in range(self.ndim):
            if array.shape[axis] != self.shape[axis] or array.strides[axis] != self.strides[axis]:
                return False
        return (
            (array.descr is self.dtype or array.descr == self.dtype)
            and (self.tracked is None or x.tracked is self.tracked)
            and (self.shared is None or x.shared is self.shared)
        )


def arrays_in_form(tuple tensors, list forms):
    """Each tensor's array, or None if one has another form."""
    cdef list arrays = [x.array for x in tensors]
    cdef index i
    if len(tensors) != len(forms):
        return None
    for i in range(len(forms)):
        if not (<Form?>forms[i]).fits(tensors[i], <cnp.ndarray?>arrays[i]):
            return None
    return arrays
