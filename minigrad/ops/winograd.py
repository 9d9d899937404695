"""3x3 convolutions with 4/9 of the multiplications. See _kernels/winograd.pxi."""

from typing import Any

from minigrad._kernels import kernels
from minigrad.engine import Array, Shape
from minigrad.ops.layout import contiguous
from minigrad.ops.windows import Two, Window


def suits(image: Shape, weight: Shape, window: Window) -> bool:
    """For images of shape (C, H, W). The batch has no say, so it cannot change an image's bits."""
    outputs, channels = weight[:2]
    return (
        window[:2] == ((3, 3), (1, 1))
        and window.dilation == (1, 1)
        and max(window.padding) <= 2
        and channels == image[0]
        and min(channels, outputs) >= 12  # with fewer, the transforms cost more than they save
        and channels * outputs <= 256 * 256
        and min(image[1:]) >= 6
    )


def forward(x: Array, weight: Array, bias: Array | None, padding: Two) -> Any:
    return kernels[x.dtype].winograd(x, weight.transpose(1, 2, 3, 0), bias, padding, None)[0]


def backward(grad: Array, x: Array | None, weight: Array, padding: Two) -> tuple[Any, Any]:
    """dx is the same convolution of grad, with each kernel turned round and the channels swapped.

    sum(dx * x) = sum(grad * y), so with x as that convolution's output gradient, its weight
    gradient is ours, and grad is transformed only once. Without x, dweight is None.
    """
    turned = contiguous(weight.transpose(0, 2, 3, 1))[:, ::-1, ::-1]
    margin = 2 - padding[0], 2 - padding[1]
    dx, dturned = kernels[grad.dtype].winograd(grad, turned, None, margin, x)
    if dturned is None:
        return dx, None
    return dx, contiguous(contiguous(dturned[:, ::-1, ::-1]).transpose(0, 3, 1, 2))
