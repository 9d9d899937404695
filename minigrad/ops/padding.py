"""Adding a border to a tensor."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from minigrad.engine import Tensor
from minigrad.ops.index import Put, on_axis
from minigrad.ops.resample import Resample, Taps, picking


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
    if mode == "constant":
        # Negative padding cuts.
        x = input[tuple(slice(-min(a, 0), n + min(b, 0)) for n, (a, b) in zip(shape, pairs))]
        frame = x.new_full([n + sum(pair) for n, pair in zip(shape, pairs)], value or 0)
        inside = [slice(max(a, 0), max(a, 0) + n) for n, (a, _) in zip(x.shape, pairs)]
        return Put(inside).apply(frame, x)
    taps = [_repeating(n, *pair, mode) for n, pair in zip(shape, pairs)]
    if len(shape) == 4 and len(pad) <= 4 and input.is_floating_point():
        return Resample(*taps[2:]).apply(input)
    for axis, pair in enumerate(pairs):
        if any(pair) or axis == len(shape) - 1:
            input = input[on_axis(axis, taps[axis].table[1])]
    return input


@functools.lru_cache(64)
def _repeating(length: int, before: int, after: int, mode: str) -> Taps:
    """Which element stands at each place along a padded axis."""
    modes: dict[str, Any] = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}
    if mode not in modes:
        raise NotImplementedError(f"padding mode is constant or {', '.join(modes)}; got {mode!r}")
    kept = np.arange(-min(before, 0), length + min(after, 0))
    widths = max(before, 0), max(after, 0)
    if mode != "replicate" and any(widths) and max(widths) > len(kept) - (mode == "reflect"):
        raise RuntimeError(f"{mode} padding {before, after} is too wide for {length} elements")
    return picking(np.pad(kept, widths, modes[mode]), length)
