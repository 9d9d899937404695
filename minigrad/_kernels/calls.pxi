# What every op does around its forward. It is compiled only because it runs so often.

from cpython.object cimport PyObject, PyObject_TypeCheck, PyTypeObject

import contextvars
import itertools
import weakref

cdef extern from "Python.h":
    object PyContext_Copy(object)
    int PyContext_Enter(object) except -1
    int PyContext_Exit(object) except -1
    object PyObject_Vectorcall(object, PyObject**, size_t, PyObject*)
    PyObject** PySequence_Fast_ITEMS(object)

cdef object new_object = object.__new__

# np.errstate costs as much as a small op, so ops run in a copy of a context where it is set.
cdef object silent = contextvars.Context()
silent.run(np.seterr, all="ignore")


cdef call_quietly(function, list args):
    context = PyContext_Copy(silent)
    PyContext_Enter(context)
    try:
        return PyObject_Vectorcall(function, PySequence_Fast_ITEMS(args), len(args), NULL)
    except MemoryError:
        trim(0)
        return function(*args)
    finally:
        PyContext_Exit(context)


def quietly(function, /, *args):
    """function(*args), with no warning of overflow or division by zero. If memory runs out, it gets
    a second try with the cache emptied."""
    return call_quietly(function, list(args))


cdef inline bint is_a(x, type kind) noexcept:
    return PyObject_TypeCheck(x, <PyTypeObject*>kind)


cdef wrapped(array, type tensor_class):
    tensor = new_object(tensor_class)
    tensor.array = array if cnp.PyArray_CheckExact(array) else np.asarray(array)
    return tensor


def on_arrays(function, tuple inputs, type tensor_class):
    """Quietly call the function with each tensor as its array, and make a tensor of the result."""
    arrays = [x.array if is_a(x, tensor_class) else x for x in inputs]
    return wrapped(call_quietly(function, arrays), tensor_class)


def wrap_each(arrays, type tensor_class):
    """A tensor for each array, and None for None."""
    return [None if array is None else wrapped(array, tensor_class) for array in arrays]


def nodes_of(tuple inputs, type tensor_class):
    """Each input's `node()`, with None for what is no tensor; or () if all would be None."""
    cdef list nodes = None
    cdef index i
    for i, x in enumerate(inputs):
        if is_a(x, tensor_class):  # only a view's `node` has more to do than this
            node = x.node() if x.family is not None else (x.grad_fn or x) if x.tracked else None
            if node is not None:
                nodes = nodes or [None] * len(inputs)
                nodes[i] = node
    return tuple(nodes) if nodes else ()


def write_arrays(function, tuple targets, tuple others, type tensor_class):
    """As `on_arrays`, for a function that changes the targets and gives no result."""
    call_quietly(function, [x.array if is_a(x, tensor_class) else x for x in targets + others])
    time = now()
    for x in targets:
        if x is not None:
            mark_written(x.array, time)


# One clock orders all ops and all writes, so an op can tell if what it saved is overwritten.

now = itertools.count(1).__next__
cdef dict written = {}  # when, by the id of the memory's owner


cpdef cnp.ndarray owner(cnp.ndarray array):
    """The array that all views of this memory lead back to."""
    cdef PyObject* base = NULL if array is None else cnp.PyArray_BASE(array)
    return <cnp.ndarray>base if base != NULL and cnp.PyArray_CheckExact(<object>base) else array


def last_written(array):
    memory = owner(array)
    return written.get(<size_t><void*>memory, 0)


cpdef mark_written(array, time=None):
    memory = owner(array)
    cdef object key = <size_t><void*>memory
    if key not in written:
        weakref.finalize(memory, written.pop, key, None)
    written[key] = now() if time is None else time


def adopt(dict grads, set held):
    """Make each gradient that nobody else holds its leaf's .grad, if that has none. Returns the
    other pairs. `held` has the ids of the memory that is taken."""
    cdef list rest = []
    cdef cnp.ndarray array
    for x, grad in grads.items():
        array = grad.array
        memory = id(owner(array))
        if x.tracked:  # it may have been frozen since the forward pass
            if x.gradient is None and cnp.PyArray_IS_C_CONTIGUOUS(array) and not (
                grad.shared or memory in held
            ):
                x.gradient = grad
            else:
                rest.append((x, grad))
        held.add(memory)
    return rest


def fresh(op):
    """A copy of an op, to run now. An op keeps state, so each replay needs its own."""
    copy = new_object(type(op))
    cdef dict state = (<dict?>op.__dict__).copy()
    state["time"] = now()
    copy.__dict__ = state
    return copy
