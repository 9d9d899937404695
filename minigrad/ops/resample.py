"""Resizing images. Each output pixel is a weighted sum of a few input pixels, its *taps*."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from minigrad._kernels import kernels, to_first
from minigrad.engine import Array, Op, Tensor
from minigrad.ops.layout import channels_last
from minigrad.ops.operands import check_floats, check_tensors, sizes_of


class Taps:
    """Along one axis: output[targets[i]] += weights[i] * input[sources[i]]."""

    def __init__(self, targets: Array, sources: Array, weights: Array, *lengths: int) -> None:
        self.entries, self.lengths = (targets, sources, weights), lengths  # outputs, inputs
        order = targets.argsort(kind="stable")
        ends = targets[order].searchsorted(np.arange(lengths[0] + 1))
        self.table = ends.astype(np.int64), sources[order].astype(np.int64), weights[order]

    @functools.cached_property
    def adjoint(self) -> Taps:
        targets, sources, weights = self.entries
        return Taps(sources, targets, weights, *self.lengths[::-1])


def picking(sources: Array, inputs: int) -> Taps:
    """output[i] = input[sources[i]]"""
    return Taps(np.arange(len(sources)), sources, np.ones(len(sources)), len(sources), inputs)


class Resample(Op):
    def __init__(self, down: Taps, across: Taps) -> None:
        self.down, self.across = down, across

    def forward(self, x: Array) -> Array:
        y = kernels[x.dtype].resample(channels_last(x), self.down.table, self.across.table)
        return to_first(y)

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        return (Resample(self.down.adjoint, self.across.adjoint).apply(grad),)


@functools.lru_cache(64)
def _resizing(inputs: int, outputs: int, step: float, nearest: bool, corners: bool) -> Taps:
    """`step` is how many input pixels one output pixel spans."""
    places = np.arange(outputs)
    if nearest:  # PyTorch finds the pixel in float32
        sources = (places.astype(np.float32) * np.float32(step)).astype(np.int64)
        return picking(sources.clip(0, inputs - 1), inputs)
    at = places * (inputs - 1) / max(outputs - 1, 1) if corners else (places + 0.5) * step - 0.5
    below, share = np.divmod(at.clip(0, inputs - 1), 1)
    taps = np.tile(places, 2), np.append(below, below + 1), np.append(1 - share, share)
    targets, sources, weights = (column[taps[2] > 0] for column in taps)
    return Taps(targets, sources.astype(np.int64), weights, outputs, inputs)


def interpolate(
    input: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
) -> Tensor:
    """Resize (N, C, H, W) by "nearest" or "bilinear", or (N, C, L) by "nearest" or "linear"."""
    check_tensors("interpolate", input)
    lengths = input.array.shape[2:]
    if (len(lengths), mode) not in ((1, "nearest"), (1, "linear"), (2, "nearest"), (2, "bilinear")):
        raise NotImplementedError(
            f"interpolate() has the modes nearest, linear for (N, C, L) and bilinear for "
            f"(N, C, H, W); got {mode!r} for shape {input.array.shape}"
        )
    if (size is None) == (scale_factor is None):
        raise ValueError("give either size or scale_factor")
    if mode == "nearest" and align_corners is not None:
        raise ValueError("align_corners is only for the linear modes")
    given = scale_factor if size is None else size
    given = given if isinstance(given, Sequence) else [given] * len(lengths)
    if len(given) != len(lengths):
        raise ValueError(f"shape {input.array.shape} needs {len(lengths)} size(s), got {given}")
    scaled = [math.floor(n * factor) for n, factor in zip(lengths, given)]
    sizes = scaled if size is None else sizes_of(given)
    if min(*sizes, *lengths) < 1:
        raise RuntimeError(f"cannot resize {lengths} to {tuple(sizes)}")
    taps = []
    for inputs, outputs, factor in zip(lengths, sizes, given):
        exact = size is None and not recompute_scale_factor and outputs != inputs
        step = 1 / factor if exact else inputs / outputs
        taps.append(_resizing(inputs, outputs, step, mode == "nearest", bool(align_corners)))
    x = input.float() if mode == "nearest" and input.dtype == np.uint8 else input
    check_floats("interpolate", x)
    if len(taps) == 1:
        return Resample(picking(np.arange(1), 1), *taps).apply(x[:, :, None])[:, :, 0].to(input)
    return Resample(*taps).apply(x).to(input)
