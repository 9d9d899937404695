"""Splitting a nested object into named arrays and a JSON tree of the rest, and joining them again.

In the tree, None, numbers, strings and lists are themselves; anything else is {kind: content}.
"""

from collections import Counter, OrderedDict
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from minigrad.compat.devices import device
from minigrad.engine import Array
from minigrad.nn import Parameter
from minigrad.tensors.tensor import Size, Tensor, from_array

Arrays = dict[str, Array]

# These names are part of the checkpoint format. A subclass stands before its base.
_MAPPINGS: dict[str, Any] = {"ordered_dict": OrderedDict, "counter": Counter, "dict": dict}
_COLLECTIONS: dict[str, Any] = {"size": Size, "tuple": tuple, "set": set, "frozenset": frozenset}
_FROM_ARRAY: dict[str, Callable[[Array], Any]] = {
    "tensor": from_array,
    "tensor_with_grad": lambda array: from_array(array, requires_grad=True),
    "parameter": lambda array: Parameter(from_array(array)),
    "frozen_parameter": lambda array: Parameter(from_array(array), requires_grad=False),
    "array": lambda array: array,
    "scalar": lambda array: array[()],
    "bytes": lambda array: array.tobytes(),
}


def flatten(obj: Any) -> tuple[Any, Arrays]:
    """Each array is named by the keys that lead to it, so a state_dict keeps its own names."""
    arrays: Arrays = {}

    def store(kind: str, array: Array, path: tuple[Any, ...]) -> dict[str, str]:
        name = ".".join(map(str, path)) if path else "value"
        if array.dtype.kind not in "biuf" or array.dtype.itemsize > 8:
            raise TypeError(f"cannot save {name}, an array of {array.dtype}; use .tolist()")
        while name in arrays or name == "__metadata__":
            name += "'"
        arrays[name] = np.asarray(array, array.dtype.newbyteorder("<"), order="C")
        return {kind: name}

    def walk(value: Any, path: tuple[Any, ...]) -> Any:
        if isinstance(value, Parameter):
            kind = "parameter" if value.requires_grad else "frozen_parameter"
            return store(kind, value.array, path)
        if isinstance(value, Tensor):
            kind = "tensor_with_grad" if value.requires_grad else "tensor"
            return store(kind, value.array, path)
        if isinstance(value, np.ndarray) and not isinstance(value, np.ma.MaskedArray):
            return store("array", value, path)
        if isinstance(value, np.number | np.bool_):
            return store("scalar", np.asarray(value), path)
        if isinstance(value, bytes):
            return store("bytes", np.frombuffer(value, np.uint8), path)
        if value is None or isinstance(value, int | float | str):
            return value
        if isinstance(value, np.dtype) and value.kind in "biuf":
            return {"dtype": value.name}
        if isinstance(value, device):
            return {"device": str(value)}
        if isinstance(value, list):
            return [walk(item, (*path, i)) for i, item in enumerate(value)]
        if isinstance(value, Mapping):
            kind = next((k for k, cls in _MAPPINGS.items() if isinstance(value, cls)), "dict")
            pairs = value.items()
            return {kind: [[walk(k, (*path, "key")), walk(v, (*path, k))] for k, v in pairs]}
        for kind, cls in _COLLECTIONS.items():
            if isinstance(value, cls):
                return {kind: walk(list(value), path)}
        advice = (
            "save its .state_dict() instead"
            if hasattr(value, "state_dict")
            else "a checkpoint holds tensors, arrays, numbers, strings and containers of them"
        )
        place = "".join(f"[{key!r}]" for key in path)
        raise TypeError(f"cannot save obj{place}, a {type(value).__name__}: {advice}")

    try:
        return walk(obj, ()), arrays
    except RecursionError:
        raise ValueError("cannot save an object that contains itself or nests so deeply") from None


def unflatten(tree: Any, arrays: Arrays) -> Any:
    """Rebuild the object that `flatten` took apart."""
    if isinstance(tree, list):
        return [unflatten(item, arrays) for item in tree]
    if not isinstance(tree, dict):
        return tree
    [(kind, content)] = tree.items()
    if kind in _FROM_ARRAY:
        return _FROM_ARRAY[kind](arrays[content])
    if kind in _MAPPINGS:
        return _MAPPINGS[kind](dict(unflatten(content, arrays)))
    if kind in ("dtype", "device"):
        return np.dtype(content) if kind == "dtype" else device(content)
    return _COLLECTIONS[kind](unflatten(content, arrays))
