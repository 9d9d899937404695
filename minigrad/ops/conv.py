"""2-d convolution. Each of its three passes is one contraction over a view of the windows."""

from __future__ import annotations

from typing import Any

from minigrad._kernels import empty, kernels, to_first
from minigrad.engine import Array, Fused, Shape, Tensor
from minigrad.ops.layout import channels_last, contiguous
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
        self.masked = kernels[x.dtype].has_zero(weight)  # its pixel would cancel only to rounding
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


class FewOutputsConv2d(Conv2d):
    """Three outputs would fill three lanes of each vector. So backward is a convolution of grad
    with the kernels turned round, as Winograd's is, and that one's outputs are our many inputs."""

    @staticmethod
    def suits(image: Shape, weight: Shape, window: Window) -> bool:
        fits = window.padding[0] < weight[2] and window.padding[1] < weight[3]
        plain = window.stride == window.dilation == (1, 1) and weight[1] == image[0]
        return fits and plain and weight[0] <= 8 and 3 * weight[0] <= weight[1]

    def convolve_back(self, grad: Array) -> tuple[Any, Any]:
        size, (top, left) = self.window.size, self.window.padding
        back = Conv2d(Window(size, (1, 1), (size[0] - 1 - top, size[1] - 1 - left)), 1)
        dx = back.forward(to_first(grad), _turned(self.saved("weight")), None)
        if not self.needs[1]:
            return channels_last(dx), None
        dturned = back.weight_gradient(channels_last(self.saved("x"))[None])
        return channels_last(dx), contiguous(_turned(dturned))


def _turned(weight: Array) -> Array:
    return weight[:, :, ::-1, ::-1].swapaxes(0, 1)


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
