"""3x3 convolutions with a quarter of the multiplications. See _kernels/winograd.pxi."""

from typing import Any

import numpy as np

from minigrad._kernels import kernels
from minigrad.engine import Array, Shape
from minigrad.ops.layout import contiguous
from minigrad.ops.operands import FLOAT32, FLOAT64
from minigrad.ops.windows import Two, Window

_G = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
# G w G' as one matrix: from a kernel's 9 values to 36
_GG = {dtype: np.kron(_G, _G).astype(dtype) for dtype in (FLOAT32, FLOAT64)}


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


def forward(x: Array, weight: Array, bias: Array | None, padding: Two) -> Any:
    kernel, taps = kernels[x.dtype], weight.reshape(*weight.shape[:2], 9)
    weights = kernel.contract(_GG[x.dtype], taps.T)  # [36, C, O]
    return kernel.winograd(x, weights, bias, padding, None)[0]


def backward(grad: Array, x: Array | None, weight: Array, padding: Two) -> tuple[Any, Any]:
    """dx is the same convolution of grad, with each kernel turned round and the channels swapped.

    sum(dx * x) = sum(grad * y), so with x as that convolution's output gradient, its weight
    gradient is ours, and grad is transformed only once. Without x, dweight is None.
    """
    kernel, taps = kernels[grad.dtype], weight.reshape(*weight.shape[:2], 9)
    turned = _GG[grad.dtype][:, ::-1]
    weights = kernel.contract(turned, taps.transpose(2, 0, 1))  # [36, O, C]
    dx, parts = kernel.winograd(grad, weights, None, (2 - padding[0], 2 - padding[1]), x)
    if parts is None:
        return dx, None
    back = np.broadcast_to(turned.T[:, None], (9, len(parts), 36))
    dtaps = kernel.contract(back, parts, None, 2).reshape(9, -1)
    return dx, contiguous(dtaps.T).reshape(weight.shape)
