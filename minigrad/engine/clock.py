"""One clock orders all ops and all writes, so an op can tell if what it saved is overwritten."""

import itertools
import weakref

from numpy import ndarray

from minigrad.engine.value import Array

now = itertools.count(1).__next__

_written: dict[int, int] = {}  # when, by the id of the memory's owner


def owner(array: Array) -> Array:
    """The array that all views of this memory lead back to."""
    return array.base if type(array.base) is ndarray else array


def last_written(array: Array) -> int:
    return _written.get(id(owner(array)), 0)


def mark_written(array: Array, time: int | None = None) -> None:
    key = id(memory := owner(array))
    if key not in _written:
        weakref.finalize(memory, _written.pop, key, None)
    _written[key] = now() if time is None else time
