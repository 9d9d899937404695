"""Arithmetic. Each op is a class, and below them is the function that `a + b` calls for each.

There, `promote` gives both operands one dtype. Either may be a Python number.
"""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from minigrad.engine import Array, Op, Tensor, compute
from minigrad.ops.elementwise import elementwise
from minigrad.ops.maths import where
from minigrad.ops.operands import Operand, check_tensors, promote
from minigrad.ops.ranges import check_fits


class Add(Op):
    def forward(self, a: Any, b: Any) -> Any:
        return elementwise(np.add, a, b)

    def backward(self, grad: Tensor) -> tuple[Tensor, Tensor]:
        return grad, grad


class Sub(Op):
    def forward(self, a: Any, b: Any) -> Any:
        return elementwise(np.subtract, a, b)

    def backward(self, grad: Tensor) -> tuple[Tensor, Tensor | None]:
        return grad, -grad if self.needs[1] else None


class Mul(Op):
    def forward(self, a: Any, b: Any) -> Any:
        self.save(a=a, b=b)
        return elementwise(np.multiply, a, b)

    def backward(self, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:
        needs_a, needs_b = self.needs
        da = grad * self.saved("b") if needs_a else None
        db = grad * self.saved("a") if needs_b else None
        return da, db


class Div(Op):
    def forward(self, a: Any, b: Any) -> Any:
        self.save(a=a, b=b)
        return elementwise(np.divide, a, b)

    def backward(self, grad: Tensor) -> tuple[Tensor, Tensor | None]:
        b = self.saved("b")
        da = grad / b
        return da, -da * (self.saved("a") / b) if self.needs[1] else None


class Pow(Op):
    def forward(self, a: Any, b: Any) -> Any:
        self.save(a=a, b=b)
        return elementwise(operator.pow, a, b)

    def backward(self, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:
        a, b = self.saved("a"), self.saved("b")
        if not isinstance(b, Tensor):  # a Python number
            slope = 0 if b == 0 else b * (a if b == 2 else a ** (b - 1))
            return grad * slope, None
        a = a if isinstance(a, Tensor) else grad.new_tensor(a)
        # The general formulas give NaN at a = 0, where these derivatives are 0.
        da = grad * b * where((a == 0) & (b == 0), 1, a) ** (b - 1) if self.needs[0] else None
        db = grad * a**b * where((a == 0) & (b >= 0), 1, a).log() if self.needs[1] else None
        return da, db


class Neg(Op):
    def forward(self, x: Array) -> Array:
        return -x

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        return (-grad,)


class Remainder(Op):
    def forward(self, a: Any, b: Any) -> Any:
        self.save(a=a, b=b)
        return elementwise(np.remainder, a, b)

    def backward(self, grad: Tensor) -> tuple[Tensor, Tensor | None]:
        if not self.needs[1]:
            return grad, None
        return grad, -grad * floor_divide(self.saved("a"), self.saved("b"))


def _divide_to_zero(a: Any, b: Any) -> Any:
    if np.result_type(a, b).kind == "f":
        return np.trunc(a / b)
    floor = a // b
    return floor + ((floor < 0) & (floor * b != a))


class RoundedDiv(Op):
    def __init__(self, rounding_mode: str) -> None:
        self.divide = _divide_to_zero if rounding_mode == "trunc" else np.floor_divide

    def forward(self, a: Any, b: Any) -> Any:
        return elementwise(self.divide, a, b)

    def backward(self, grad: Tensor) -> tuple[Tensor, Tensor]:
        return grad * 0, grad * 0


def add(input: Operand, other: Operand, *, alpha: float = 1) -> Tensor:
    """input + alpha * other"""
    a, b = promote(input, other if alpha == 1 else other * alpha)
    return Add().apply(a, b)


def sub(input: Operand, other: Operand, *, alpha: float = 1) -> Tensor:
    """input - alpha * other"""
    if _is_mask(input) or _is_mask(other):
        raise RuntimeError("cannot subtract with a bool tensor: use ~mask, or mask.float()")
    a, b = promote(input, other if alpha == 1 else other * alpha)
    return Sub().apply(a, b)


def _is_mask(x: Any) -> bool:
    return isinstance(x, Tensor) and x.array.dtype.kind == "b"


def mul(input: Operand, other: Operand) -> Tensor:
    """input * other"""
    a, b = promote(input, other)
    return Mul().apply(a, b)


def div(input: Operand, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
    """input / other, as floats; or rounded, by "floor" or "trunc"."""
    if rounding_mode is None:
        a, b = promote(input, other, to_float=True)
        return Div().apply(a, b)
    if rounding_mode not in ("floor", "trunc"):
        raise RuntimeError(f"rounding_mode is None, 'floor' or 'trunc', got {rounding_mode!r}")
    return RoundedDiv(rounding_mode).apply(*_divisible(input, other))


def _divisible(input: Operand, other: Operand) -> tuple[Any, Any]:
    a, b = promote(input, other)
    if isinstance(b, Tensor) and b.array.dtype.kind != "f":
        compute(refuse_any, b == 0, "ZeroDivisionError: integer division by zero")
    return a, b


def refuse_any(wrong: Any, message: str) -> Any:
    """A check of values. Through `compute`, a replay makes it too."""
    if np.any(wrong):
        raise RuntimeError(message)
    return wrong


def floor_divide(input: Operand, other: Operand) -> Tensor:
    """input // other"""
    return div(input, other, rounding_mode="floor")


def remainder(input: Operand, other: Operand) -> Tensor:
    """input % other"""
    return Remainder().apply(*_divisible(input, other))


def pow(input: Operand, exponent: Operand) -> Tensor:
    """input ** exponent"""
    a, b = promote(input, exponent)
    base, number = (a, b) if isinstance(a, Tensor) else (b, a)
    if base.array.dtype.kind != "f" and not isinstance(number, Tensor):
        check_fits(number, base.array.dtype)
    if isinstance(b, Tensor) and b.array.dtype.kind == "i":
        compute(
            refuse_any, b < 0, "integers to negative integer powers are not allowed: use .float()"
        )
    return Pow().apply(a, b)


def neg(input: Tensor) -> Tensor:
    """-input"""
    check_tensors("neg", input)
    if _is_mask(input):
        raise RuntimeError("cannot negate a bool tensor: use ~mask")
    return Neg().apply(input)
