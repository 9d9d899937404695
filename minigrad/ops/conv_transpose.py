"""Transposed convolution: a convolution's passes, with forward and backward changing places."""

from __future__ import annotations

from typing import Any

import numpy as np

from minigrad._kernels import kernels, to_first
from minigrad.engine import Array, Fused, Tensor
from minigrad.ops.conv import Conv2d
from minigrad.ops.index import Put
from minigrad.ops.layout import channels_last
from minigrad.ops.padding import pad
from minigrad.ops.windows import Window


class ConvTranspose2d(Fused):
    """The adjoint of the convolution that takes images of `size` to x."""

    def __init__(self, window: Window, groups: int, size: list[int]) -> None:
        self.window, self.groups, self.size = window, groups, size

    def twin(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        """Spread the pixels out by the stride, and convolve with each kernel turned round."""
        kernel, stride, (top, left), dilation, _ = self.window
        reach = [d * (k - 1) for d, k in zip(dilation, kernel)]
        sides = [n + 2 * p + r for n, p, r in zip(self.size, (top, left), reach)]
        places = [slice(r, r + n * s, s) for r, n, s in zip(reach, x.shape[2:], stride)]
        spread = Put([..., *places]).apply(x.new_zeros(*x.shape[:2], *sides), x)
        turned = weight.flip(2, 3).unflatten(0, (self.groups, -1)).transpose(1, 2).flatten(0, 1)
        conv = Conv2d(Window(kernel, (1, 1), (0, 0), dilation), self.groups)
        return conv.twin(pad(spread, (-left, -left, -top, -top)), turned, bias)

    def forward(self, x: Array, weight: Array, bias: Array | None) -> Any:
        conv, images = Conv2d(self.window, self.groups), channels_last(x)
        self.save(x=x, weight=weight, bias=bias, images=images)
        sides = [n + 2 * padding for n, padding in zip(self.size, self.window.padding)]
        conv.padded_shape = len(x), *sides, weight.shape[1] * self.groups
        y = conv.input_gradient(conv.by_group(images), weight)
        return to_first(y if bias is None else kernels[y.dtype].arithmetic(np.add, y, bias.copy()))

    def gradients(self, grad: Array) -> tuple[Array | None, ...]:
        conv, needs = Conv2d(self.window, self.groups), self.needs
        dx = conv.forward(grad, self.saved("weight"), None)
        dweight = conv.weight_gradient(conv.by_group(self.saved("images"))) if needs[1] else None
        channels, pixels = grad.shape[1], grad.shape[2] * grad.shape[3]
        dbias = kernels[grad.dtype].channel_sums(grad, channels, pixels) if needs[2] else None
        return dx, dweight, dbias
