"""Dropout: a product with a random mask."""

from minigrad._kernels import is_channels_last, to_first
from minigrad.engine import Array, compute
from minigrad.ops.layout import channels_last
from minigrad.ops.operands import check_floats, check_tensors
from minigrad.tensors.draws import draw_mask, drawn_for
from minigrad.tensors.tensor import Tensor


def _drop(x: Tensor, by_channel: bool, p: float, training: bool, inplace: bool) -> Tensor:
    if not 0 <= p <= 1:
        raise ValueError(f"dropout probability has to be between 0 and 1, but got {p}")
    if not training or p == 0:
        return x
    check_floats("dropout", x)
    if p == 1:
        return x.mul_(0) if inplace else x * 0
    options = None, 1 - p, 1 / (1 - p), x.array.dtype
    if by_channel:
        mask = compute(draw_mask, x.array.shape[:2] + (1,) * (x.array.ndim - 2), *options)
    else:
        mask = drawn_for(x, draw_mask, *options)
        mask = compute(_stored_last, mask) if is_channels_last(x.array) else mask
    return x.mul_(mask) if inplace else x * mask


def _stored_last(mask: Array) -> Array:
    return to_first(channels_last(mask))


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """In training, zero each element with probability p, and scale the rest by 1 / (1 - p)."""
    check_tensors("dropout", input)
    return _drop(input, False, p, training, inplace)


def dropout2d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Dropout of whole channels of (N, C, H, W)."""
    check_tensors("dropout2d", input)
    if input.ndim < 2:
        raise RuntimeError(f"dropout2d() expects shape (N, C, H, W), got {input.array.shape}")
    return _drop(input, True, p, training, inplace)
