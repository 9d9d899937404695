"""Adding a border to a tensor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from minigrad.engine import Tensor
from minigrad.ops.index import Put, on_axis


def pad(
    input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Tensor:
    """Add (before, after) elements to each of the last dimensions, starting with the very last."""
    shape = input.array.shape
    if len(pad) % 2 or len(pad) > 2 * len(shape):
        raise RuntimeError(f"padding {tuple(pad)} does not fit shape {shape}")
    pairs = [(0, 0)] * (len(shape) - len(pad) // 2) + list(zip(pad[-2::-2], pad[::-2]))
    if any(n + min(before, 0) + min(after, 0) < 0 for n, (before, after) in zip(shape, pairs)):
        raise RuntimeError(f"padding {tuple(pad)} cuts more than there is of shape {shape}")
    # Negative padding cuts.
    x = input[tuple(slice(-min(a, 0), n + min(b, 0)) for n, (a, b) in zip(shape, pairs))]
    pairs = [(max(before, 0), max(after, 0)) for before, after in pairs]
    if mode == "constant":
        frame = x.new_full([n + sum(pair) for n, pair in zip(x.shape, pairs)], value or 0)
        inside = tuple(slice(before, before + n) for n, (before, _) in zip(x.shape, pairs))
        return Put(inside).apply(frame, x)
    modes: dict[str, Any] = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}
    if mode not in modes:
        raise NotImplementedError(f"padding mode is constant or {', '.join(modes)}; got {mode!r}")
    for axis, (n, pair) in enumerate(zip(x.shape, pairs)):
        if mode != "replicate" and max(pair) > n - (mode == "reflect") and any(pair):
            raise RuntimeError(f"{mode} padding {tuple(pad)} is too wide for shape {shape}")
        if any(pair) or axis == len(shape) - 1:
            x = x[on_axis(axis, np.pad(np.arange(n), pair, modes[mode]))]
    return x
