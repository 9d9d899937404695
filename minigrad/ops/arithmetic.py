"""Arithmetic, with broadcasting."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy import ndarray

from minigrad._kernels import kernels
from minigrad.engine import Array, Op, Value, mode, quietly
from minigrad.ops.compare import elementwise
from minigrad.ops.layout import is_channels_last, keeping_layout
from minigrad.ops.maths import where
from minigrad.ops.operands import BOOL, Operand, broadcast_error, check_tensors, promote
from minigrad.ops.ranges import LARGEST, SMALLEST, check_fits, is_beyond, widely

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


class Binary(Op):
    """Either operand may be a Python number."""

    ufunc: np.ufunc
    symbol = ""  # the name of its kernel, if it has one
    warns = False

    def forward(self, a: Any, b: Any) -> Any:
        array, other = a, b
        if type(a) is not ndarray:
            array, other = b, a
        dtype = array.dtype
        is_float = dtype.kind == "f"
        if type(other) is not ndarray and not (is_float and SMALLEST < abs(other) < LARGEST):
            if is_beyond(other, dtype):
                return widely(self.ufunc, a, b)
        try:
            if self.symbol and is_float and not mode.naive:
                kernel = kernels[dtype]
                if kernel.are_contiguous(a, b):
                    return kernel.arithmetic(a, b, self.symbol)
                if a is array and is_channels_last(a) and np.ndim(b) <= a.ndim:
                    return keeping_layout(kernel.arithmetic, a, np.asarray(b, dtype), self.symbol)
            return quietly(self.ufunc, a, b)  # which keeps any layout, as PyTorch does
        except ValueError:
            raise broadcast_error(a, b) from None


class Add(Binary):
    ufunc, symbol = np.add, "+"

    def backward(self, grad: Tensor) -> tuple[Tensor, Tensor]:
        return grad, grad


class Sub(Binary):
    ufunc, symbol = np.subtract, "-"

    def backward(self, grad: Tensor) -> tuple[Tensor, Tensor | None]:
        return grad, -grad if self.needs[1] else None


class Mul(Binary):
    ufunc, symbol, keeps_inputs = np.multiply, "*", True

    def backward(self, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:
        return (
            grad * self.input(1, grad) if self.needs[0] else None,
            grad * self.input(0, grad) if self.needs[1] else None,
        )


class Div(Binary):
    ufunc, symbol, keeps_inputs = np.divide, "/", True

    def backward(self, grad: Tensor) -> tuple[Tensor, Tensor | None]:
        b = self.input(1, grad)
        share = grad / b
        return share, -share * (self.input(0, grad) / b) if self.needs[1] else None


class Pow(Binary):
    ufunc, keeps_inputs, warns = np.power, True, True

    def forward(self, a: Any, b: Any) -> Any:
        return a**b if type(b) in (int, float) else super().forward(a, b)  # ** has fast paths

    def backward(self, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:
        a, b = self.input(0, grad), self.input(1, grad)
        if type(b) in (int, float, bool):
            slope = 0 if b == 0 else b * (a if b == 2 else a ** (b - 1))
            return grad * slope, None
        a = grad.new_tensor(a) if type(a) in (int, float, bool) else a
        # The general formulas give NaN at a = 0, where these derivatives are 0.
        da = grad * b * where((a == 0) & (b == 0), 1, a) ** (b - 1) if self.needs[0] else None
        db = grad * a**b * where((a == 0) & (b >= 0), 1, a).log() if self.needs[1] else None
        return da, db


class Neg(Op):
    def forward(self, x: Array) -> Array:
        return -x

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        return (-grad,)


def add(input: Operand, other: Operand, *, alpha: float = 1) -> Tensor:
    """input + alpha * other"""
    return Add().run(promote(input, other if alpha == 1 else other * alpha))


def sub(input: Operand, other: Operand, *, alpha: float = 1) -> Tensor:
    """input - alpha * other"""
    if BOOL in (getattr(input, "dtype", None), getattr(other, "dtype", None)):
        raise RuntimeError("cannot subtract with a bool tensor: use ~mask, or mask.float()")
    return Sub().run(promote(input, other if alpha == 1 else other * alpha))


def mul(input: Operand, other: Operand) -> Tensor:
    """input * other"""
    return Mul().run(promote(input, other))


def div(input: Operand, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
    """input / other, as floats; or rounded, by "floor" or "trunc"."""
    if rounding_mode is None:
        return Div().run(promote(input, other, to_float=True))
    if rounding_mode not in ("floor", "trunc"):
        raise RuntimeError(f"rounding_mode is None, 'floor' or 'trunc', got {rounding_mode!r}")
    return RoundedDiv(rounding_mode).apply(*_divisible(input, other))


def _divisible(input: Operand, other: Operand) -> tuple[Any, Any]:
    a, b = promote(input, other)
    if isinstance(b, Value) and b.array.dtype.kind != "f" and not b.array.all():
        raise RuntimeError("ZeroDivisionError: integer division by zero")
    return a, b


class Remainder(Binary):
    ufunc, keeps_inputs = np.remainder, True

    def backward(self, grad: Tensor) -> tuple[Tensor, Tensor | None]:
        if not self.needs[1]:
            return grad, None
        return grad, -grad * floor_divide(self.input(0, grad), self.input(1, grad))


def _divide_to_zero(a: Any, b: Any) -> Any:
    if np.result_type(a, b).kind == "f":
        return np.trunc(a / b)
    floor = a // b
    return floor + ((floor < 0) & (floor * b != a))


class RoundedDiv(Binary):
    ufunc, warns = np.floor_divide, True

    def __init__(self, rounding_mode: str) -> None:
        if rounding_mode == "trunc":
            self.ufunc = _divide_to_zero  # type: ignore[assignment]

    def backward(self, grad: Tensor) -> tuple[Tensor, Tensor]:
        return grad * 0, grad * 0


def floor_divide(input: Operand, other: Operand) -> Tensor:
    """input // other"""
    return div(input, other, rounding_mode="floor")


def remainder(input: Operand, other: Operand) -> Tensor:
    """input % other"""
    return Remainder().apply(*_divisible(input, other))


def pow(input: Operand, exponent: Operand) -> Tensor:
    """input ** exponent"""
    a, b = promote(input, exponent)
    base, number = (a, b) if isinstance(a, Value) else (b, a)
    if base.array.dtype.kind != "f" and not isinstance(number, Value):
        check_fits(number, base.array.dtype)
    if isinstance(b, Value) and b.array.dtype.kind == "i" and elementwise(np.less, b, 0).any():
        raise RuntimeError("integers to negative integer powers are not allowed: use .float()")
    return Pow().apply(a, b)


def neg(input: Tensor) -> Tensor:
    """-input"""
    check_tensors("neg", input)
    if input.array.dtype == BOOL:
        raise RuntimeError("cannot negate a bool tensor: use ~mask")
    return Neg().apply(input)
