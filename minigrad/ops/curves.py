"""Smooth activations, and other functions that run in _kernels/curves.pxi."""

from __future__ import annotations

import math
from typing import Any

from minigrad._kernels import kernels
from minigrad.engine import Array, Fused, Op, Tensor
from minigrad.ops.activations import Sigmoid
from minigrad.ops.inplace import update
from minigrad.ops.maths import where
from minigrad.ops.operands import as_float, check_floats


class Erf(Op):
    def forward(self, x: Array) -> Any:
        self.save(x=x)
        return kernels[x.dtype].along_curve(x, None, "erf", 0, 0)

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        x = self.saved("x")
        return (grad * (-x * x).exp() * (2 / math.sqrt(math.pi)),)


class Curve(Fused):
    """A function of each element, with up to two settings."""

    kernel: str

    def __init__(self, a: float = 0, b: float = 0) -> None:
        self.a, self.b = float(a), float(b)

    def forward(self, x: Array) -> Any:
        self.save(x=x)
        return kernels[x.dtype].along_curve(x, None, self.kernel, self.a, self.b)

    def gradients(self, grad: Array) -> tuple[Array]:
        x = self.saved("x")
        return (kernels[x.dtype].along_curve(x, grad, self.kernel, self.a, self.b),)


class ELU(Curve):
    kernel = "elu"

    def twin(self, x: Tensor) -> Any:
        return where(x > 0, self.a * x, self.b * where(x > 0, 0, x).expm1())


class GELU(Curve):
    kernel = "gelu"

    def twin(self, x: Tensor) -> Any:
        return (x * ((1 + erf(x.double() / math.sqrt(2))) / 2)).to(x.dtype)


class TanhGELU(Curve):
    kernel = "gelu_tanh"

    def twin(self, x: Tensor) -> Any:
        wide = x.double()
        return x * Sigmoid().twin(wide * (self.a + self.b * wide * wide)).to(x.dtype)


class SiLU(Curve):
    kernel = "silu"

    def twin(self, x: Tensor) -> Any:
        return x * Sigmoid().twin(x)


class Softplus(Curve):
    kernel = "softplus"

    def twin(self, x: Tensor) -> Any:
        z = self.a * x
        smooth = where(z < 0, 0, z) + where(z < 0, z, -z).exp().log1p()  # never overflows
        return where(z > self.b, x, smooth / self.a)


def _applied(name: str, op: Curve, x: Tensor, inplace: bool = False) -> Tensor:
    check_floats(name, x)
    return update(x, op.apply) if inplace else op.apply(x)


def erf(input: Tensor) -> Tensor:
    """The error function."""
    return Erf().apply(as_float(input))


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """input where it is positive, else alpha * (exp(input) - 1)"""
    return _applied("elu", ELU(1, alpha), input, inplace)


def selu(input: Tensor, inplace: bool = False) -> Tensor:
    """`elu`, scaled to keep a mean of 0 and a variance of 1 (Klambauer and others, 2017)."""
    scale, alpha = 1.0507009873554805, 1.6732632423543772
    return _applied("selu", ELU(scale, scale * alpha), input, inplace)


def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """input times the chance that a normal number is below it; or that, approximated by "tanh"."""
    if approximate not in ("none", "tanh"):
        raise RuntimeError(f"approximate is 'none' or 'tanh', got {approximate!r}")
    slope = 2 * math.sqrt(2 / math.pi)  # (1 + tanh(z)) / 2 = sigmoid(2 z)
    op = GELU() if approximate == "none" else TanhGELU(slope, slope * 0.044715)
    return _applied("gelu", op, input)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """input * sigmoid(input)"""
    return _applied("silu", SiLU(), input, inplace)


def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """log(1 + exp(beta * input)) / beta; or input, where beta * input > threshold."""
    return _applied("softplus", Softplus(beta, threshold), input)
