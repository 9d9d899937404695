"""Less common functions of each element."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad.engine import Array, Op, Tensor
from minigrad.ops.maths import clamp, unary, where
from minigrad.ops.operands import Operand, as_float, check_tensors

sinh = unary(np.sinh, "The hyperbolic sine.", lambda grad, x: grad * x.cosh())
cosh = unary(np.cosh, "The hyperbolic cosine.", lambda grad, x: grad * x.sinh())
tan = unary(np.tan, "The tangent.", lambda grad, y: grad * (1 + y * y), saves="output")
log2 = unary(np.log2, "The logarithm to base 2.", lambda grad, x: grad / (x * np.log(2)))
log1p = unary(np.log1p, "log(1 + input), exact near 0.", lambda grad, x: grad / (1 + x))
expm1 = unary(np.expm1, "exp(input) - 1, exact near 0.", lambda grad, x: grad * x.exp())


class Step(Op):
    """A function that is flat between its jumps."""

    def __init__(self, function: Callable[[Array], Any]) -> None:
        self.function = function

    def forward(self, x: Array) -> Any:
        return self.function(x)

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        return (grad.new_zeros(grad.shape),)


def _whole(function: Callable[[Array], Any], x: Tensor) -> Tensor:
    check_tensors("this function", x)
    return Step(function).apply(x) if x.is_floating_point() else x.clone()


def floor(input: Tensor) -> Tensor:
    """Round down."""
    return _whole(np.floor, input)


def ceil(input: Tensor) -> Tensor:
    """Round up."""
    return _whole(np.ceil, input)


def round(input: Tensor, *, decimals: int = 0) -> Tensor:
    """Round to the nearest; a half goes to the even side."""
    return _whole(functools.partial(np.round, decimals=decimals), input)


def sign(input: Tensor) -> Tensor:
    """-1, 0 or 1."""
    check_tensors("sign", input)
    return Step(lambda x: ((x > 0).view(np.int8) - (x < 0)).astype(x.dtype)).apply(input)


def square(input: Tensor) -> Tensor:
    """input ** 2"""
    check_tensors("square", input)
    return input**2


def reciprocal(input: Tensor) -> Tensor:
    """1 / input"""
    return 1 / as_float(input)


def clamp_min(input: Tensor, min: Operand) -> Tensor:
    """`clamp` from below."""
    return clamp(input, min)


def clamp_max(input: Tensor, max: Operand) -> Tensor:
    """`clamp` from above."""
    return clamp(input, None, max)


def masked_fill(input: Tensor, mask: Tensor, value: Operand) -> Tensor:
    """`value` where the mask holds, and `input` elsewhere."""
    check_tensors("masked_fill", input, mask)
    if isinstance(value, Tensor) and value.ndim:
        raise RuntimeError(f"masked_fill() expects a number, got shape {value.array.shape}")
    value = value.to(input.dtype) if isinstance(value, Tensor) else input.new_full((), value)
    result: Tensor = where(mask, value, input)
    return result
