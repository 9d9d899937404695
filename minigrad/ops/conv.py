"""2-d convolution. Each of its three passes is one contraction over a view of the windows."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad._kernels import empty, kernels
from minigrad.engine import Array, Fused, Shape
from minigrad.ops import winograd
from minigrad.ops.index import pad
from minigrad.ops.layout import channels_last, contiguous, to_first, to_last
from minigrad.ops.operands import Pair, check_floats, pair_of
from minigrad.ops.windows import Window, spans, unfold

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


class Conv2d(Fused):
    """In the comments, G groups each take C channels to O; kernels are KH x KW."""

    def __init__(self, window: Window, groups: int) -> None:
        self.window, self.groups = window, groups

    def twin(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        windows = unfold(x, self.window)
        images, _, _, rows, columns = windows.shape
        kernels = weight.reshape(self.groups, len(weight) // self.groups, -1)
        y = kernels @ windows.reshape(images, self.groups, kernels.shape[2], rows * columns)
        y = y.reshape(images, len(weight), rows, columns)
        return y if bias is None else y + bias.reshape(-1, 1, 1)

    def forward(self, x: Array, weight: Array, bias: Array | None) -> Array:
        self.input_shape, self.weight_shape = x.shape, weight.shape
        return to_first(self.convolve(x, weight, bias))

    def gradients(self, grad: Array) -> tuple[Array | None, ...]:
        grad, needs = channels_last(grad), self.needs
        dweight = self.weight_gradient(grad, self.saved(0)) if needs[1] else None
        dbias = kernels[grad.dtype].channel_sums(grad, grad.shape[3]) if needs[2] else None
        dx = to_first(self.input_gradient(grad, self.saved(1))) if needs[0] else None
        return dx, dweight, dbias

    def convolve(self, x: Array, weight: Array, bias: Array | None) -> Any:
        """y[G, N, OH, OW, O] = windows[G, N, OH, OW, KH, KW, C] . weight[G, KH, KW, C, O]"""
        by_output = contiguous(self.grouped(weight).transpose(0, 2, 3, 4, 1))
        windows = self.windows(self.padded(x))
        y = kernels[x.dtype].contract(windows, by_output.transpose(0, 2, 3, 1, 4), bias, 3, 1)
        return contiguous(y.transpose(1, 2, 3, 0, 4)).reshape(*y.shape[1:4], -1)

    def weight_gradient(self, grad: Array, x: Array) -> Array:
        """dweight[G, KH, KW, C, O] = windows[G, KH, KW, C, N, OH, OW] . grad[G, N, OH, OW, O]"""
        windows = self.windows(self.padded(x)).transpose(0, 4, 5, 6, 1, 2, 3)
        dweight = kernels[x.dtype].contract(windows, self.by_group(grad), None, 3, 1)
        return contiguous(dweight.transpose(0, 4, 3, 1, 2)).reshape(self.weight_shape)

    def input_gradient(self, grad: Array, weight: Array) -> Any:
        """dx's windows[G, N, OH, OW, KH, KW, C] += grad[G, N, OH, OW, O] . weight[G, O, ...]"""
        dx, inside = self.frame(weight)
        by_input = contiguous(self.grouped(weight).transpose(0, 1, 3, 4, 2))
        kernels[grad.dtype].contract(self.by_group(grad), by_input, None, 1, 1, self.windows(dx))
        return contiguous(inside)

    def frame(self, like: Array) -> tuple[Array, Array]:
        """Zeros for the padded input [N, H, W, C], and the part that is not padding."""
        (images, channels, height, width), (top, left) = self.input_shape, self.window.padding
        padded = empty((images, height + 2 * top, width + 2 * left, channels), like.dtype)
        padded.fill(0)
        return padded, padded[:, top : top + height, left : left + width]

    def padded(self, x: Array) -> Array:
        if self.window.padding == (0, 0):
            return channels_last(x)
        padded, inside = self.frame(x)
        inside[...] = channels_last(x)
        return padded

    def windows(self, padded: Array) -> Array:
        return self.by_group(self.window.view(padded))

    def by_group(self, x: Array) -> Array:
        """The view [G, ..., C] of [..., G * C]."""
        return x.reshape(*x.shape[:-1], self.groups, -1).transpose(-2, *range(x.ndim - 1), -1)

    def grouped(self, weight: Array) -> Array:
        """[G, O, C, KH, KW]"""
        return weight.reshape(self.groups, -1, *weight.shape[1:])


class WinogradConv2d(Conv2d):
    def convolve(self, x: Array, weight: Array, bias: Array | None) -> Any:
        return winograd.forward(channels_last(x), weight, bias, self.window.padding)

    def weight_gradient(self, grad: Array, x: Array) -> Array:
        return winograd.weight_gradient(grad, channels_last(x), self.window.padding)

    def input_gradient(self, grad: Array, weight: Array) -> Any:
        return winograd.input_gradient(grad, weight, self.window.padding)


class DepthwiseConv2d(Conv2d):
    """With one channel a group, the contraction would use one lane of each vector."""

    def convolve(self, x: Array, weight: Array, bias: Array | None) -> Any:
        kernel, windows = kernels[x.dtype], spans(self.window, *x.shape[2:])
        y = kernel.window_sums(channels_last(x), windows, self.taps(weight), None)
        return y if bias is None else kernel.arithmetic(y, bias, "+")

    def gradients(self, grad: Array) -> tuple[Array | None, ...]:
        kernel, grad, x = kernels[grad.dtype], channels_last(grad), channels_last(self.saved(0))
        windows, taps = spans(self.window, *x.shape[1:3]), self.taps(self.saved(1))
        dx, shares = kernel.window_sums_backward(grad, x, x.shape, windows, taps, None)
        dtaps = kernel.channel_sums(shares, taps.size).reshape(taps.shape)
        dbias = kernel.channel_sums(grad, grad.shape[3]) if self.needs[2] else None
        return to_first(dx), np.moveaxis(dtaps, 2, 0)[:, None].copy(), dbias

    def taps(self, weight: Array) -> Array:
        """[KH, KW, channels]"""
        return contiguous(to_last(weight)[..., 0].transpose(1, 2, 0))


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Pair = 1,
    padding: Pair | str = 0,
    dilation: Pair = 1,
    groups: int = 1,
) -> Tensor:
    """Convolve (N, C, H, W) with weight (out, C / groups, KH, KW). Padding may be "same"."""
    check_floats("conv2d", input, weight, bias)
    if input.array.ndim == 3:
        return conv2d(input[None], weight, bias, stride, padding, dilation, groups)[0]
    w = weight.array.shape
    _check_shapes(input.array.shape, w, bias, groups)
    stride, dilation = pair_of("stride", stride, 1), pair_of("dilation", dilation, 1)
    if isinstance(padding, str):
        if padding != "valid" and (padding != "same" or stride != (1, 1)):
            raise RuntimeError(f"padding {padding!r} must be 'valid' or, at stride 1, 'same'")
        rows, columns = (d * (k - 1) * (padding == "same") for d, k in zip(dilation, w[2:]))
        if rows % 2 or columns % 2:
            input = pad(input, (0, columns % 2, 0, rows % 2))
        padding = rows // 2, columns // 2
    x, window = (
        input.array.shape,
        Window((w[2], w[3]), stride, pair_of("padding", padding, 0), dilation),
    )
    window.check(x)
    if x[0] == 0:
        return Conv2d(window, groups).twin(input, weight, bias)
    if winograd.suits(x, w, window):
        return WinogradConv2d(window, groups).apply(input, weight, bias)
    op = DepthwiseConv2d if 1 < groups == x[1] == w[0] else Conv2d
    return op(window, groups).apply(input, weight, bias)


def _check_shapes(x: Shape, w: Shape, bias: Tensor | None, groups: int) -> None:
    if len(w) != 4 or 0 in w or groups < 1 or w[0] % groups:
        raise RuntimeError(
            f"expected a weight of shape (out, in / groups, KH, KW), with out divisible by "
            f"groups={groups}; got {w}"
        )
    if len(x) != 4 or x[1] != w[1] * groups:
        raise RuntimeError(
            f"for a weight of shape {w} and groups={groups}, expected input of shape "
            f"(N, {w[1] * groups}, H, W), got {x}"
        )
    if bias is not None and bias.array.shape != w[:1]:
        raise RuntimeError(
            f"for a weight of shape {w}, expected a bias of shape {w[:1]}, got {bias.array.shape}"
        )
