"""Max and average pooling of images."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from minigrad._kernels import kernels, to_first
from minigrad.engine import Array, Fused, Shape, Tensor, mode, wrap
from minigrad.ops.index import on_axis
from minigrad.ops.layout import channels_last
from minigrad.ops.maths import where
from minigrad.ops.operands import Pair, check_floats, pair_of
from minigrad.ops.windows import Two, Window, spans, unfold


class MaxPool2d(Fused):
    def __init__(self, window: Window, for_backward: bool) -> None:
        self.window, self.for_backward = window, for_backward

    def twin(self, x: Tensor) -> Tensor:
        windows = unfold(x, self.window, -math.inf)
        # The first of the largest wins; in a window of -inf, the first that is not padding.
        first_inside = unfold(x.new_ones(1, 1, *x.shape[2:]), self.window).argmax(2, True)
        winners = where(windows.amax(2, True) == -math.inf, first_inside, windows.argmax(2, True))
        return windows.gather(2, winners).squeeze(2)

    def forward(self, x: Array) -> Array:
        images = channels_last(x)
        self.geometry = images.shape, spans(self.window, *x.shape[2:])
        y, winners = kernels[x.dtype].max_pool(images, self.geometry[1], self.for_backward)
        self.save(x=x, winners=winners)
        return to_first(y)

    def gradients(self, grad: Array) -> tuple[Array]:
        kernel, winners = kernels[grad.dtype], self.saved("winners")
        return (to_first(kernel.max_pool_backward(channels_last(grad), winners, *self.geometry)),)


class AvgPool2d(Fused):
    """Each window's sum, times its entry in `scale` (OH, OW). `windows` is as from `spans`."""

    def __init__(self, windows: tuple[Array, Array, Two], scale: Array) -> None:
        self.windows, self.scale = windows, scale

    def twin(self, x: Tensor) -> Tensor:
        area = int(self.windows[0][:, 2].max() * self.windows[1][:, 2].max())
        shrink = 0.5 ** area.bit_length()  # exact, and keeps the sums from overflowing
        dtype, x = x.dtype, x.double() * shrink
        for axis, table in enumerate(self.windows[:2], 2):  # sum down, then across
            start, taps, offsets = table[:, :1], table[:, 2:], np.arange(table[:, 2].max())
            inside = wrap((offsets < taps)[..., None] if axis == 2 else offsets < taps)
            pixels = x[on_axis(axis, start + offsets * (offsets < taps))]
            x = where(inside, pixels, 0).sum(axis + 1)
        return (x * x.new_tensor(self.scale / shrink)).to(dtype)

    def forward(self, x: Array) -> Array:
        self.save(x=x)
        x, scale = channels_last(x), self.scale.astype(x.dtype)
        self.input_shape = x.shape
        return to_first(kernels[x.dtype].window_sums(x, self.windows, None, None, scale))

    def gradients(self, grad: Array) -> tuple[Array]:
        kernel, scale = kernels[grad.dtype], self.scale.astype(grad.dtype)
        grad = channels_last(grad)
        dx, _ = kernel.window_sums_backward(grad, None, self.input_shape, self.windows, None, scale)
        return (to_first(dx),)


def _images(name: str, x: Tensor) -> Shape:
    """The shape (N, C, H, W) of a batch, or of one image as a batch."""
    check_floats(name, x)
    shape = x.array.shape
    if len(shape) not in (3, 4) or 0 in shape[-3:]:
        raise RuntimeError(f"{name}() expects shape (N, C, H, W) or (C, H, W), got {shape}")
    return shape if len(shape) == 4 else (1, *shape)


def _pool(op: Fused, x: Tensor) -> Tensor:
    return op.apply(x) if x.array.ndim == 4 else op.apply(x[None])[0]


def _window(
    shape: Shape, size: Pair, stride: Any, padding: Pair, dilation: Pair, ceil: bool
) -> Window:
    size, padding = pair_of("kernel_size", size, 1), pair_of("padding", padding, 0)
    unset = stride is None or (isinstance(stride, (tuple, list)) and not stride)
    stride = size if unset else pair_of("stride", stride, 1)
    if 2 * padding[0] > size[0] or 2 * padding[1] > size[1]:
        raise RuntimeError(f"padding {padding} should be at most half of the kernel size {size}")
    window = Window(size, stride, padding, pair_of("dilation", dilation, 1), bool(ceil))
    window.check(shape)
    return window


def max_pool2d(
    input: Tensor,
    kernel_size: Pair,
    stride: Pair | None = None,
    padding: Pair = 0,
    dilation: Pair = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Tensor:
    """The largest value in each window. Padding never wins, and a NaN always does."""
    if return_indices:
        raise NotImplementedError("max_pool2d(return_indices=True) is not implemented")
    shape = _images("max_pool2d", input)
    window = _window(shape, kernel_size, stride, padding, dilation, ceil_mode)
    return _pool(MaxPool2d(window, input.tracked and mode.grad), input)


def avg_pool2d(
    input: Tensor,
    kernel_size: Pair,
    stride: Pair | None = None,
    padding: Pair = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window."""
    shape = _images("avg_pool2d", input)
    window = _window(shape, kernel_size, stride, padding, 1, ceil_mode)
    if divisor_override == 0:
        raise RuntimeError("divisor_override must not be zero")
    rows, columns, _ = windows = spans(window, *shape[2:])
    if count_include_pad:  # the same windows, over an image that has the padding inside it
        padded = [length + 2 * padding for length, padding in zip(shape[2:], window.padding)]
        down, across, _ = spans(window._replace(padding=(0, 0)), *padded)
        rows, columns = down[: len(rows)], across[: len(columns)]
    counts = np.outer(rows[:, 2], columns[:, 2])
    scale = np.full(counts.shape, 1 / divisor_override) if divisor_override else 1 / counts
    return _pool(AvgPool2d(windows, scale), input)


@functools.lru_cache(256)
def _even_spans(length: int, count: int) -> Array:
    cuts = np.arange(count + 1, dtype=np.int64) * length
    start, stop = cuts[:-1] // count, -(-cuts[1:] // count)
    return np.stack([start, 0 * start, stop - start], 1)


def adaptive_avg_pool2d(input: Tensor, output_size: int | Sequence[int | None]) -> Tensor:
    """Means over windows that are sized to give `output_size`; None keeps a size."""
    lengths = _images("adaptive_avg_pool2d", input)[2:]
    if isinstance(output_size, Sequence) and len(output_size) == 2:
        output_size = [old if new is None else new for old, new in zip(lengths, output_size)]
    rows, columns = map(_even_spans, lengths, pair_of("output_size", output_size, 1))
    return _pool(AvgPool2d((rows, columns, (1, 1)), 1 / np.outer(rows[:, 2], columns[:, 2])), input)
