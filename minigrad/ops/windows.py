"""Sliding windows over images: their geometry, and `unfold`, which copies them out."""

import functools
from typing import NamedTuple

import numpy as np

from minigrad.engine import Array, Shape, Tensor
from minigrad.ops.operands import Pair, pair_of
from minigrad.ops.padding import pad

Two = tuple[int, int]  # for height and width


class Window(NamedTuple):
    size: Two
    stride: Two
    padding: Two
    dilation: Two = (1, 1)
    ceil_mode: bool = False  # count a last window that overhangs the padding?

    def count(self, axis: int, length: int) -> int:  # type: ignore[override]
        """How many windows fit along an axis."""
        stride, padding = self.stride[axis], self.padding[axis]
        room = length + 2 * padding - self.dilation[axis] * (self.size[axis] - 1) - 1
        if not self.ceil_mode:
            return room // stride + 1
        count = (room + stride - 1) // stride + 1
        return count - ((count - 1) * stride >= length + padding)

    def check(self, shape: Shape) -> None:
        if 0 in shape[1:] or self.count(0, shape[2]) < 1 or self.count(1, shape[3]) < 1:
            raise RuntimeError(
                f"input of shape {shape} is too small: expected room for a kernel of size "
                f"{self.size} with dilation {self.dilation} and padding {self.padding}"
            )

    def view(self, padded: Array, groups: int) -> Array:
        """The windows of contiguous, padded [N, H, W, G * C], as [G, N, OH, OW, C, KH, KW]."""
        shape, strides = _view_layout(self, padded.shape, padded.itemsize, groups)
        return np.ndarray(shape, padded.dtype, padded, 0, strides)


@functools.lru_cache(256)
def _view_layout(window: Window, padded: Shape, item: int, groups: int) -> tuple[Shape, Shape]:
    images, height, width, channels = padded
    rows = window.count(0, height - 2 * window.padding[0])
    columns = window.count(1, width - 2 * window.padding[1])
    row, pixel = width * channels * item, channels * item
    steps = row * window.stride[0], pixel * window.stride[1]
    taps = row * window.dilation[0], pixel * window.dilation[1]
    shape = groups, images, rows, columns, channels // groups, *window.size
    return shape, (pixel // groups, height * row, *steps, item, *taps)


@functools.lru_cache(256)
def spans(window: Window, height: int, width: int) -> tuple[Array, Array, Two]:
    """For kernels that skip the padding: each window's (first pixel, first tap, taps) per axis."""
    tables = []
    for axis, length in enumerate((height, width)):
        size, stride, padding, dilation = (option[axis] for option in window[:4])
        corner = np.arange(window.count(axis, length), dtype=np.int64) * stride - padding
        first = np.clip(-(corner // dilation), 0, size)
        taps = np.clip(-((corner - length) // dilation), first, size) - first
        tables.append(np.stack([(corner + first * dilation) * (taps > 0), first, taps], 1))
    return tables[0], tables[1], window.dilation


def unfold(x: Tensor, window: Window, fill: float = 0) -> Tensor:
    """Pad (N, C, H, W) with `fill`, and copy out the windows as (N, C, KH * KW, OH, OW)."""

    def seen(axis: int) -> Array:
        """[taps, windows]: the row or column that each tap of each window sees."""
        corners = np.arange(window.count(axis, x.shape[2 + axis])) * window.stride[axis]
        return np.arange(window.size[axis])[:, None] * window.dilation[axis] + corners

    (top, left), (down, across) = window.padding, window.stride if window.ceil_mode else (0, 0)
    padded = pad(x, (left, left + across, top, top + down), value=fill)
    places = seen(0)[:, None, :, None] * padded.shape[3] + seen(1)[:, None, :]  # [KH, KW, OH, OW]
    pixels = padded.flatten(2).permute(2, 0, 1).contiguous()  # [H * W, N, C]: rows pick quickly
    return pixels[places].flatten(0, 1).permute(3, 4, 0, 1, 2).contiguous()


def columns(
    input: Tensor, kernel_size: Pair, dilation: Pair = 1, padding: Pair = 0, stride: Pair = 1
) -> Tensor:
    """`F.unfold`: the windows of (N, C, H, W) as the columns of (N, C * KH * KW, windows)."""
    if input.ndim == 3:
        return columns(input[None], kernel_size, dilation, padding, stride)[0]
    size, stride = pair_of("kernel_size", kernel_size, 1), pair_of("stride", stride, 1)
    window = Window(size, stride, pair_of("padding", padding, 0), pair_of("dilation", dilation, 1))
    window.check(input.shape)
    return unfold(input, window).flatten(3).flatten(1, 2)
