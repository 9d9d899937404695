"""Tensors as text."""

import math
from typing import Any

import numpy as np

from minigrad.engine import Array, Value, reveal
from minigrad.engine.dtypes import BOOL, INT64, get_default_dtype

_PROFILES = {"default": (4, 1000, 3, 80), "short": (2, 1000, 2, 80), "full": (4, math.inf, 3, 80)}
_options: list[Any] = [*_PROFILES["default"], None]


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    profile: str | None = None,
    sci_mode: bool | None = None,
) -> None:
    """A tensor of more than `threshold` elements shows only `edgeitems` at each end."""
    old = _PROFILES.get(profile or "", _options)
    given = precision, threshold, edgeitems, linewidth
    _options[:] = *(was if new is None else new for new, was in zip(given, old)), sci_mode


def _number_format(array: Array, precision: int, scientific: bool | None) -> str:
    sizes = np.abs(array[np.isfinite(array) & (array != 0)]).astype(np.float64)
    if scientific is None and sizes.size:
        scientific = sizes.max() > 1e8 or sizes.min() < 1e-4 or sizes.max() / 1000 > sizes.min()
    if scientific:
        return f"{{:.{precision}e}}"
    return "{:#.0f}" if (sizes == np.round(sizes)).all() else f"{{:.{precision}f}}"


def describe(x: Value) -> str:
    array, (precision, threshold, edge, line, scientific) = reveal(x), _options
    formatter: Any = None
    if array.dtype.kind == "f":
        shown = array
        for axis, size in enumerate(array.shape):
            if array.size > threshold and size > 2 * edge:  # NumPy prints only the edges
                shown = shown.take(range(-edge, edge), axis)
        style = _number_format(shown, precision, scientific)
        width = max((len(style.format(n)) for n in shown.ravel().tolist()), default=0)
        formatter = {"float_kind": lambda number: style.format(float(number)).rjust(width)}
    cut: Any = {"threshold": threshold, "edgeitems": edge}
    text = np.array2string(
        array, line, separator=", ", prefix="tensor(", formatter=formatter, **cut
    )
    parts = [text.replace(", ...", ",  ...")]
    if array.size == 0 and array.ndim != 1:
        parts.append(f"size={array.shape}")
    if array.dtype not in (get_default_dtype(), INT64, BOOL):
        parts.append(f"dtype={array.dtype}")
    if x.tracked:
        parts.append("requires_grad=True" if x.grad_fn is None else f"grad_fn={x.grad_fn}")
    return f"tensor({', '.join(parts)})"
