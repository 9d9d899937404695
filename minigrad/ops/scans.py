"""Running sums and products along a dimension."""

from __future__ import annotations

from typing import Any

import numpy as np

from minigrad.compat.names import numpy_names
from minigrad.engine import Array, DType, Op, Tensor
from minigrad.engine.dtypes import FLOAT64, INT64
from minigrad.ops.operands import axes_of, axis_of, check_tensors
from minigrad.ops.padding import pad
from minigrad.ops.reduce import reduced_shape


class CumSum(Op):
    ufunc: np.ufunc = np.add

    def __init__(self, axis: int) -> None:
        self.axis = axis

    def forward(self, x: Array) -> Any:
        if x.dtype.kind != "f":
            return np.asarray(self.ufunc.accumulate(x, self.axis, INT64), order="C")
        return self.ufunc.accumulate(x, self.axis, FLOAT64).astype(x.dtype, order="C")

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        return (cumsum(grad.flip(self.axis), self.axis).flip(self.axis),)


class CumProd(CumSum):
    ufunc = np.multiply

    def forward(self, x: Array) -> Any:
        y = super().forward(x)
        self.save(x=x, output=y)
        return y

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        """dx[i] = y[i - 1] * r[i], where r[i] = grad[i] + x[i + 1] * r[i + 1]. Each round doubles
        how far r looks ahead. Nothing is divided, so x may hold zeros."""
        r, between, reach = grad.double(), self.ahead(self.saved("x").double(), 1), 1
        while reach < grad.shape[self.axis]:
            r = r + between * self.ahead(r, reach)
            between, reach = between * self.ahead(between, reach), 2 * reach
        return (self.ahead(self.saved("output"), -1, 1) * r,)

    def ahead(self, x: Tensor, steps: int, fill: float = 0) -> Tensor:
        widths = [0, 0] * (x.ndim - 1 - self.axis) + [-steps, steps]
        return pad(x, widths, value=fill) if x.numel() else x


def _scan(op: type[CumSum], x: Tensor, dim: int, dtype: DType | None) -> Tensor:
    check_tensors(op.__name__.lower(), x)
    if dtype is not None:
        return _scan(op, x.to(dtype), dim, None).to(dtype)
    axis = axis_of(dim, x.ndim)
    return op(axis).apply(x) if x.ndim else op(0).apply(x[None])[0]


@numpy_names
def cumsum(input: Tensor, dim: int, *, dtype: DType | None = None) -> Tensor:
    """result[i] = input[0] + ... + input[i]"""
    return _scan(CumSum, input, dim, dtype)


@numpy_names
def cumprod(input: Tensor, dim: int, *, dtype: DType | None = None) -> Tensor:
    """result[i] = input[0] * ... * input[i]"""
    return _scan(CumProd, input, dim, dtype)


@numpy_names
def prod(
    input: Tensor, dim: int | None = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    """The product along a dimension, or of all elements."""
    check_tensors("prod", input)
    shape = reduced_shape(input.array.shape, axes_of(dim, input.ndim), keepdim)
    rows = input.flatten() if dim is None or not input.ndim else input.movedim(dim, -1)
    products = cumprod(pad(rows, (1, 0), value=1), -1, dtype=dtype)  # an empty product is 1
    return products[..., -1].clone().reshape(shape)
