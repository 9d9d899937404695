"""2-d convolution. Each of its three passes is one contraction over a view of the windows."""

from __future__ import annotations

from typing import Any

from minigrad._kernels import empty, kernels, to_first
from minigrad.engine import Array, Fused, Shape, Tensor
from minigrad.ops.layout import channels_last, contiguous
from minigrad.ops.operands import Pair, check_floats, check_tensors, pair_of, sizes_of
from minigrad.ops.padding import pad
from minigrad.ops.windows import Window, spans, unfold


class Conv2d(Fused):
    """In the comments, G groups each take C channels to O; kernels are KH x KW."""

    finish: Any = None  # more for the kernel to do, which only minigrad.compile asks for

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
        """y[G, N, OH, OW, O] = windows[G, N, OH, OW, C, KH, KW] . weight[G, C * KH * KW, O]"""
        kernel, padded, (top, left) = kernels[x.dtype], channels_last(x), self.window.padding
        if top or left:
            padded = kernel.frame(padded, x.shape[2] + 2 * top, x.shape[3] + 2 * left, top, left)
        self.save(x=x, weight=weight, bias=bias, padded=padded)
        self.padded_shape = padded.shape
        windows, weights = self.window.view(padded, self.groups), self.grouped(weight)
        y = kernel.contract(
            windows, weights.transpose(0, 2, 3, 4, 1), bias, 3, 1, None, self.finish
        )
        if self.groups == 1:
            return to_first(y[0])
        return to_first(contiguous(y.transpose(1, 2, 3, 0, 4)).reshape(*y.shape[1:4], -1))

    def gradients(self, grad: Array) -> tuple[Array | None, ...]:
        grad = channels_last(grad)
        dx, dweight = self.convolve_back(grad)
        dbias = kernels[grad.dtype].channel_sums(grad, grad.shape[3]) if self.needs[2] else None
        return None if dx is None else to_first(dx), dweight, dbias

    def convolve_back(self, grad: Array) -> tuple[Any, Any]:
        by_group = self.by_group(grad)
        dweight = self.weight_gradient(by_group) if self.needs[1] else None
        dx = self.input_gradient(by_group, self.saved("weight")) if self.needs[0] else None
        return dx, dweight

    def weight_gradient(self, grad: Array) -> Array:
        """dweight[G, KH, KW, C, O] = windows[G, KH, KW, C, N, OH, OW] . grad[G, N, OH, OW, O]"""
        windows = self.window.view(self.saved("padded"), self.groups).transpose(0, 5, 6, 4, 1, 2, 3)
        dweight = kernels[grad.dtype].contract(windows, grad, None, 3, 1)
        return contiguous(dweight.transpose(0, 4, 3, 1, 2)).reshape(
            -1, dweight.shape[3], *self.window.size
        )

    def input_gradient(self, grad: Array, weight: Array) -> Any:
        """dx's windows[G, N, OH, OW, KH, KW, C] += grad[G, N, OH, OW, O] . weight[G, O, ...]"""
        kernel, (images, height, width, channels) = kernels[grad.dtype], self.padded_shape
        nothing = empty((images, 0, 0, channels), grad.dtype)
        dx, (top, left) = kernel.frame(nothing, height, width, 0, 0), self.window.padding
        windows = self.window.view(dx, self.groups).transpose(0, 1, 2, 3, 5, 6, 4)
        weights = contiguous(self.grouped(weight).transpose(0, 1, 3, 4, 2))
        kernel.contract(grad, weights, None, 1, 1, windows)
        if top or left:
            return kernel.frame(dx, height - 2 * top, width - 2 * left, -top, -left)
        return dx

    def by_group(self, images: Array) -> Array:
        """[G, N, H, W, channels]"""
        return images.reshape(*images.shape[:3], self.groups, -1).transpose(3, 0, 1, 2, 4)

    def grouped(self, weight: Array) -> Array:
        """[G, O, C, KH, KW]"""
        return weight.reshape((self.groups, -1) + weight.shape[1:])


class WinogradConv2d(Conv2d):
    """3x3 kernels, with 4/9 of the multiplications. See _kernels/winograd.pxi."""

    @staticmethod
    def suits(image: Shape, weight: Shape, window: Window) -> bool:
        """For images (C, H, W). The batch has no say, so it cannot change an image's bits."""
        outputs, channels = weight[:2]
        return (
            window[:2] == ((3, 3), (1, 1))
            and window.dilation == (1, 1)
            and max(window.padding) <= 2
            and channels == image[0]
            and min(channels, outputs) >= 12  # with fewer, the transforms cost too much
            and channels * outputs <= 256 * 256
            and min(image[1:]) >= 6
        )

    def forward(self, x: Array, weight: Array, bias: Array | None) -> Array:
        self.masked = (weight == 0).any()  # a masked tap's pixel would cancel only to rounding
        if self.masked:
            return super().forward(x, weight, bias)
        self.save(x=x, weight=weight, bias=bias)
        kernel = kernels[x.dtype]
        weights = kernel.winograd_weights(weight.transpose(1, 2, 3, 0))
        y, _ = kernel.winograd(channels_last(x), weights, bias, self.window.padding, None)
        return to_first(y)

    def convolve_back(self, grad: Array) -> tuple[Any, Any]:
        """dx is the same convolution of grad, with each kernel turned round and channels swapped.

        sum(dx * x) = sum(grad * y), so with x as that convolution's output gradient, its weight
        gradient is ours, and grad is transformed only once.
        """
        if self.masked:
            return super().convolve_back(grad)
        x = channels_last(self.saved("x")) if self.needs[1] else None
        kernel = kernels[grad.dtype]
        turned = kernel.winograd_weights(channels_last(self.saved("weight"))[:, ::-1, ::-1])
        margin = [2 - padding for padding in self.window.padding]
        dx, dturned = kernel.winograd(grad, turned, None, margin, x)
        return dx, None if x is None else contiguous(to_first(contiguous(dturned[:, ::-1, ::-1])))


class DepthwiseConv2d(Conv2d):
    """With one channel a group, the contraction would use one lane of each vector."""

    def forward(self, x: Array, weight: Array, bias: Array | None) -> Array:
        kernel, images, taps = kernels[x.dtype], channels_last(x), self.taps(weight)
        self.windows = spans(self.window, *x.shape[2:])
        self.save(x=x, weight=weight, bias=bias, images=images, taps=taps)
        y = kernel.window_sums(images, self.windows, taps, kernel.contiguous(bias), None)
        return to_first(y)

    def gradients(self, grad: Array) -> tuple[Array, ...]:
        kernel, x, taps = kernels[grad.dtype], self.saved("images"), self.saved("taps")
        grad = channels_last(grad)
        dx, shares = kernel.window_sums_backward(grad, x, x.shape, self.windows, taps, None)
        sums = kernel.channel_sums(shares, shares.shape[1]).reshape(-1, x.shape[3])
        return to_first(dx), sums[:-1].T.copy().reshape(-1, 1, *self.window.size), sums[-1].copy()

    def taps(self, weight: Array) -> Array:
        """[KH, KW, channels]"""
        return contiguous(weight[:, 0].transpose(1, 2, 0))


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
    check_tensors("conv2d", weight)
    w = weight.array.shape
    _check_shapes(input.array.shape, w, bias, groups)
    if input.array.ndim == 3:
        return conv2d(input[None], weight, bias, stride, padding, dilation, groups)[0]
    stride, dilation = pair_of("stride", stride, 1), pair_of("dilation", dilation, 1)
    if isinstance(padding, str):
        rows, columns = named_padding(padding, w[2:], stride, dilation)
        if rows % 2 or columns % 2:
            input = pad(input, (0, columns % 2, 0, rows % 2))
        padding = rows // 2, columns // 2
    x = input.array.shape
    window = Window((w[2], w[3]), stride, pair_of("padding", padding, 0), dilation)
    window.check(x)
    if x[0] == 0:
        return Conv2d(window, groups).twin(input, weight, bias)
    if WinogradConv2d.suits(x[1:], w, window):
        return WinogradConv2d(window, groups).apply(input, weight, bias)
    op = DepthwiseConv2d if 1 < groups == x[1] == w[0] else Conv2d
    return op(window, groups).apply(input, weight, bias)


def named_padding(
    name: str, size: Shape, stride: Shape, dilation: Shape, error: type[Exception] = RuntimeError
) -> list[int]:
    """How much "same" or "valid" adds along each axis, on both sides together."""
    if name != "valid" and (name != "same" or max(stride) != 1):
        raise error(f"padding {name!r} must be 'valid' or, at stride 1, 'same'")
    return [d * (k - 1) * (name == "same") for d, k in zip(dilation, size)]


def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Pair = 1,
    padding: Pair | str = 0,
    dilation: Pair = 1,
    groups: int = 1,
) -> Tensor:
    """Convolve (N, C, L) with weight (out, C / groups, K), as images of one row."""
    check_tensors("conv1d", input, weight)
    x, w = input.array.shape, weight.array.shape
    if len(w) != 3 or len(x) not in (2, 3) or x[-2] != w[1] * groups:
        raise RuntimeError(
            f"conv1d() expects input (N, C, L) and a weight (out, C / groups, K), got {x} and {w}"
        )
    stride, dilation = (1, *sizes_of([stride])), (1, *sizes_of([dilation]))
    padding = padding if isinstance(padding, str) else (0, *sizes_of([padding]))
    rows = conv2d(input.unsqueeze(-2), weight.unsqueeze(2), bias, stride, padding, dilation, groups)
    return rows.squeeze(-2)


def _check_shapes(x: Shape, w: Shape, bias: Tensor | None, groups: int) -> None:
    if len(w) != 4 or 0 in w or groups < 1 or w[0] % groups:
        raise RuntimeError(
            f"expected a weight of shape (out, in / groups, KH, KW), with out divisible by "
            f"groups={groups}; got {w}"
        )
    if len(x) not in (3, 4) or x[-3] != w[1] * groups:
        hint = ". To add the channels' dimension, use unsqueeze(1)" * (len(x) == 3 and w[1] == 1)
        raise RuntimeError(
            f"for a weight of shape {w} and groups={groups}, expected input of shape "
            f"(N, {w[1] * groups}, H, W), got {x}{hint}"
        )
    if bias is not None and bias.array.shape != w[:1]:
        raise RuntimeError(
            f"for a weight of shape {w}, expected a bias of shape {w[:1]}, got {bias.array.shape}"
        )
