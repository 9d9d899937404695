"""`out=`: giving a function the tensor that is to hold its result."""

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np

from minigrad.engine import Tensor


def accept_out(names: dict[str, Any]) -> None:
    """Give the option to each op among these names, and each function that makes a tensor."""
    for name, function in names.items():
        if isinstance(function, FunctionType):
            makes_tensor = "options" in function.__code__.co_varnames
            if makes_tensor or function.__module__.startswith("minigrad.ops"):
                names[name] = _with_out(function, makes_tensor)


def _with_out(function: Callable[..., Any], makes_tensor: bool) -> Callable[..., Any]:
    """A new tensor is made in the dtype of `out`."""

    @functools.wraps(function)
    def call(*args: Any, out: Any = None, **kwargs: Any) -> Any:
        if out is None:
            return function(*args, **kwargs)
        if makes_tensor and isinstance(out, Tensor):
            kwargs.setdefault("dtype", out.dtype)
        result = function(*args, **kwargs)
        if isinstance(result, tuple):
            return tuple(map(_fill, out, result))
        return _fill(out, result)

    return call


def _fill(out: Tensor, result: Tensor) -> Tensor:
    if not isinstance(out, Tensor) or not isinstance(result, Tensor):
        raise TypeError(f"cannot write a {type(result).__name__} to a {type(out).__name__}")
    if result.grad_fn is not None:
        raise RuntimeError("out= passes no gradient on, but an argument requires one")
    if not np.can_cast(result.dtype, out.dtype, "same_kind"):
        raise RuntimeError(f"a {result.dtype} result cannot be written to a {out.dtype} out")
    if out.shape != result.shape:
        out.data = out.new_empty(result.shape)
    out.copy_(result.detach())
    return out.requires_grad_() if result.tracked else out
