"""Softmax, and what is made of it."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from minigrad._kernels import kernels
from minigrad.compat.names import numpy_names
from minigrad.engine import Array, DType, Fused, Tensor, compute
from minigrad.ops.maths import where
from minigrad.ops.operands import Dims, as_float, axes_of, axis_of
from minigrad.ops.reduce import floats, reduced_shape


def _largest(x: Tensor, dim: Dims) -> Tensor:
    """To subtract, so that exp cannot overflow. No derivative sees such a shift."""
    largest = functools.partial(np.max, keepdims=True, initial=-math.inf)
    return compute(largest, x, axes_of(dim, x.ndim))


class Softmax(Fused):
    """The kernel runs along the last axis."""

    is_log = False

    def twin(self, x: Tensor, dim: int = -1) -> Tensor:
        e = (x - _largest(x, dim)).exp()
        return e / e.sum(dim, True)

    def forward(self, x: Array) -> Any:
        y = kernels[x.dtype].softmax(x, None, self.is_log)
        self.save(x=x, output=y)
        return y

    def gradients(self, grad: Array) -> tuple[Array]:
        return (kernels[grad.dtype].softmax(self.saved("output"), grad, self.is_log),)


class LogSoftmax(Softmax):
    is_log = True

    def twin(self, x: Tensor, dim: int = -1) -> Tensor:
        x = x - _largest(x, dim)
        return x - x.exp().sum(dim, True).log()


def _along(op: Softmax, x: Tensor, dim: int | None) -> Tensor:
    if dim is None:  # PyTorch's old default, which lessons still rely on
        dim = 0 if x.ndim in (0, 1, 3) else 1
    if axis_of(dim, x.ndim) == x.ndim - 1 and x.array.size:
        return op.apply(x)
    return op.twin(x.contiguous(), dim)


@numpy_names
def softmax(input: Tensor, dim: int | None = None, dtype: DType | None = None) -> Tensor:
    """exp(input), scaled to sum to 1 along a dimension."""
    return _along(Softmax(), floats("softmax", input, dtype), dim)


@numpy_names
def log_softmax(input: Tensor, dim: int | None = None, dtype: DType | None = None) -> Tensor:
    """log(softmax(input)), computed safely."""
    return _along(LogSoftmax(), floats("log_softmax", input, dtype), dim)


@numpy_names
def logsumexp(input: Tensor, dim: Dims, keepdim: bool = False) -> Tensor:
    """log(sum(exp(input))), computed safely."""
    x = as_float(input)
    top = _largest(x, dim)
    top = where(top.isfinite(), top, 0)
    result: Tensor = (x - top).exp().sum(dim, True).log() + top
    return result.reshape(reduced_shape(x.array.shape, axes_of(dim, x.ndim), keepdim))
