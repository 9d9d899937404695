"""Dropout: a product with a random mask."""

from minigrad._kernels import kernels
from minigrad.engine import Shape, compute
from minigrad.ops.operands import check_floats, check_tensors
from minigrad.tensors.generator import stream
from minigrad.tensors.tensor import Tensor


def _drop(x: Tensor, shape: Shape, p: float, training: bool, inplace: bool) -> Tensor:
    if not 0 <= p <= 1:
        raise ValueError(f"dropout probability has to be between 0 and 1, but got {p}")
    if not training or p == 0:
        return x
    check_floats("dropout", x)
    draw = kernels[x.array.dtype].dropout_mask
    mask = compute(lambda: draw(shape, p, stream().bit_generator.random_raw()))
    return x.mul_(mask) if inplace else x * mask


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """In training, zero each element with probability p, and scale the rest by 1 / (1 - p)."""
    check_tensors("dropout", input)
    return _drop(input, input.array.shape, p, training, inplace)


def dropout2d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Dropout of whole channels of (N, C, H, W)."""
    check_tensors("dropout2d", input)
    if input.ndim < 2:
        raise RuntimeError(f"dropout2d() expects shape (N, C, H, W), got {input.array.shape}")
    return _drop(input, input.array.shape[:2] + (1,) * (input.ndim - 2), p, training, inplace)
