"""Tensors as text."""

from typing import Any

import numpy as np

from minigrad.engine import Array, Value


def _number_format(array: Array) -> str:
    sizes = np.abs(array[np.isfinite(array) & (array != 0)]).astype(np.float64)
    if not sizes.size:
        return "{:#.0f}"
    whole = (sizes == np.round(sizes)).all()
    if sizes.max() > 1e8 or sizes.min() < 1e-4 or sizes.max() / 1000 > sizes.min():
        return "{:.4e}"
    return "{:#.0f}" if whole else "{:.4f}"


def describe(x: Value) -> str:
    array = x.array
    formatter: Any = None
    if array.dtype.kind == "f":
        shown = array
        for axis, size in enumerate(array.shape):
            if array.size > 1000 and size > 6:  # NumPy prints only the edges
                shown = shown.take([0, 1, 2, -3, -2, -1], axis)
        style = _number_format(shown)
        width = max((len(style.format(n)) for n in shown.ravel().tolist()), default=0)
        formatter = {"float_kind": lambda number: style.format(float(number)).rjust(width)}
    text = np.array2string(array, 80, separator=", ", prefix="tensor(", formatter=formatter)
    parts = [text.replace(", ...", ",  ...")]
    if array.size == 0 and array.ndim != 1:
        parts.append(f"size={array.shape}")
    if array.dtype.name not in ("float32", "int64", "bool"):
        parts.append(f"dtype={array.dtype}")
    if x.tracked:
        parts.append("requires_grad=True" if x.grad_fn is None else f"grad_fn={x.grad_fn}")
    return f"tensor({', '.join(parts)})"
