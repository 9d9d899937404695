"""Activation functions."""

from __future__ import annotations

from typing import Any

from minigrad._kernels import kernels
from minigrad.engine import Array, Fused, Tensor, wrap
from minigrad.ops.inplace import update
from minigrad.ops.maths import where
from minigrad.ops.operands import as_float, check_floats, check_tensors


class Activation(Fused):
    """The gradients of most activations are cheapest from their output."""

    kernel: str
    slope = 0.0
    gradient_from = "output"

    def forward(self, x: Array) -> Any:
        y = kernels[x.dtype].activation(x, None, self.kernel, self.slope)
        self.save(x=x, output=y)
        return y

    def gradients(self, grad: Array) -> tuple[Array]:
        known = self.saved(self.gradient_from)
        return (kernels[known.dtype].activation(known, grad, self.kernel, self.slope),)


class Sigmoid(Activation):
    kernel = "sigmoid"

    def twin(self, x: Tensor) -> Any:
        e = where(x < 0, x, -x).exp()  # never overflows
        return where(x < 0, e, 1) / (1 + e)


class Tanh(Activation):
    kernel = "tanh"

    def twin(self, x: Tensor) -> Any:
        dtype, x = x.dtype, x.double()
        is_small = x.abs() < 1e-3  # where the subtraction would lose x's digits: use the series
        small = where(is_small, x, 0)
        series = small - small**3 / 3 + 2 * small**5 / 15
        return where(is_small, series, 2 * Sigmoid().twin(2 * x) - 1).to(dtype)


class ReLU(Activation):
    kernel = "relu"

    def forward(self, x: Array) -> Any:
        y = kernels[x.dtype].activation(x, None, "relu", 0)
        self.save(output=y)  # and not x, whose memory is then free for the next layer
        return y

    def twin(self, x: Tensor) -> Any:
        return where(x <= 0, 0, x)

    def backward_of_twin(self, grad: Tensor) -> list[Tensor | None]:
        return [where(wrap(self.saved("output")) <= 0, 0, grad)]


class LeakyReLU(Activation):
    kernel, gradient_from = "leaky_relu", "x"

    def __init__(self, slope: float) -> None:
        self.slope = float(slope)

    def twin(self, x: Tensor) -> Any:
        return x * where(x > 0, 1, x.new_tensor(self.slope))


def sigmoid(input: Tensor) -> Tensor:
    """1 / (1 + exp(-input))"""
    return Sigmoid().apply(as_float(input))


def tanh(input: Tensor) -> Tensor:
    """The hyperbolic tangent."""
    return Tanh().apply(as_float(input))


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """max(input, 0)"""
    if not isinstance(input, Tensor):
        check_tensors("relu", input)
    if inplace:
        return update(input, relu)
    return ReLU().apply(input) if input.array.dtype.kind == "f" else input.clamp(min=0)


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """input where it is positive, else negative_slope * input"""
    check_floats("leaky_relu", input)
    op = LeakyReLU(negative_slope)
    return update(input, op.apply) if inplace else op.apply(input)
