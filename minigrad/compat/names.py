"""Other spellings of arguments, which PyTorch accepts and lessons use."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


def numpy_names(function: F) -> F:
    """Also accept `axis=` for `dim=` and `keepdims=` for `keepdim=`. Refuse `mean(2, 3)`."""
    names = {"axis": "dim", "keepdims": "keepdim"}
    takes_flag = function.__code__.co_varnames[2:3] in (("keepdim",), ("unbiased",))

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if takes_flag and len(args) > 2 and type(args[2]) is int:
            raise TypeError(f"{function.__name__}(): give several dimensions as one tuple")
        for name in names.keys() & kwargs if kwargs else ():
            kwargs[names[name]] = kwargs.pop(name)
        return function(*args, **kwargs)

    return call  # type: ignore[return-value]


def reduction_of(reduction: str, size_average: bool | None, reduce: bool | None) -> str:
    """`size_average` and `reduce` are PyTorch's older spellings, which lessons still use."""
    if size_average is not None or reduce is not None:
        if reduce is not None and not reduce:
            return "none"
        return "mean" if size_average is None or size_average else "sum"
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"{reduction!r} is not a valid reduction: use 'mean', 'sum' or 'none'")
    return reduction
