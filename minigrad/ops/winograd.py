"""3x3 convolutions with a quarter of the multiplications. See _kernels/winograd.pxi."""

from typing import Any

import numpy as np

from minigrad._kernels import kernels
from minigrad.engine import Array, Shape
from minigrad.ops.layout import contiguous
from minigrad.ops.windows import Two, Window

_G = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
_GG = np.kron(_G, _G)  # G w G' as one matrix: from a kernel's 9 values to 36


def suits(x: Shape, weight: Shape, window: Window) -> bool:
    """The transforms pay off with enough channels, and enough patches to use each weight on."""
    outputs, channels = weight[:2]
    return (
        window[:2] == ((3, 3), (1, 1))
        and window.dilation == (1, 1)
        and max(window.padding) <= 2
        and channels == x[1]
        and min(channels, outputs) >= 12
        and channels * outputs <= 256 * 256
        and min(x[2:]) >= 6
        and x[0] * x[2] * x[3] >= 16 * max(channels, outputs, 24)
    )


def _transform(weight: Array) -> Any:
    """[3, 3, C, O] to [36, C, O]"""
    taps = contiguous(weight).reshape(9, *weight.shape[2:])
    return kernels[weight.dtype].contract(_GG.astype(weight.dtype), taps)


def forward(x: Array, weight: Array, bias: Array | None, padding: Two) -> Any:
    by_output = contiguous(weight.transpose(1, 2, 3, 0))  # [C, 3, 3, O]
    return kernels[x.dtype].winograd(x, _transform(by_output.transpose(1, 2, 0, 3)), bias, padding)


def input_gradient(grad: Array, weight: Array, padding: Two) -> Any:
    """The same convolution, with each kernel turned round and the channels swapped."""
    by_input = contiguous(weight.transpose(0, 2, 3, 1))  # [O, 3, 3, C]
    weights = _transform(by_input.transpose(1, 2, 0, 3)[::-1, ::-1])
    return kernels[grad.dtype].winograd(grad, weights, None, (2 - padding[0], 2 - padding[1]))


def weight_gradient(grad: Array, x: Array, padding: Two) -> Array:
    kernel = kernels[x.dtype]
    parts = kernel.winograd_weight_gradient(grad, x, padding)  # [parts, 36, C, O]
    back = np.broadcast_to(_GG.T.astype(x.dtype)[:, None], (9, len(parts), 36))
    taps = kernel.contract(back, parts, depth_axes=2)  # [9, C, O]
    return contiguous(taps.T).reshape(-1, x.shape[3], 3, 3)
