"""Images have the shape (N, C, H, W), but kernels like them stored as [N, H, W, C]."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad._kernels import kernels
from minigrad.engine import Array


def to_last(x: Array) -> Array:
    """The view (N, ..., C) of (N, C, ...)."""
    return x.transpose(0, 2, 3, 1) if x.ndim == 4 else np.moveaxis(x, 1, -1)


def to_first(x: Array) -> Array:
    """The view (N, C, ...) of (N, ..., C)."""
    return x.transpose(0, 3, 1, 2) if x.ndim == 4 else np.moveaxis(x, -1, 1)


def is_channels_last(x: Array) -> bool:
    return x.ndim >= 4 and not x.flags.c_contiguous and to_last(x).flags.c_contiguous


def contiguous(x: Array) -> Array:
    if x.flags.c_contiguous:
        return x
    result: Array = kernels[x.dtype].contiguous(x) if x.dtype.kind == "f" else x.copy()
    return result


def channels_last(x: Array) -> Array:
    """[N, H, W, C], contiguous: a view if x is stored that way, else a copy."""
    return contiguous(to_last(x))


def keeping_layout(kernel: Callable[..., Array], x: Array, y: Array | None, *options: Any) -> Array:
    """Run an elementwise kernel so that its result is stored as x is."""
    if x.ndim >= 4 and is_channels_last(x):
        if y is not None:
            y = to_last(y.reshape((1,) * (x.ndim - y.ndim) + y.shape))
        return to_first(kernel(to_last(x), y, *options))
    return kernel(x, y, *options)
