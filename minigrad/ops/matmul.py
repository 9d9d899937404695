"""Matrix products: the primitive `matmul`, and the fused `linear`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from minigrad._kernels import kernels
from minigrad.engine import Array, Fused, Op, Tensor
from minigrad.ops.layout import contiguous
from minigrad.ops.operands import check_floats, check_tensors


class MatMul(Op):
    """a @ b over the last two axes. With flip_a or flip_b, that operand is transposed first."""

    flip_a = flip_b = False

    def flipping(self, a: bool, b: bool) -> MatMul:
        self.flip_a, self.flip_b = a, b
        return self

    def forward(self, a: Array, b: Array) -> Any:
        self.save(a=a, b=b)
        a, b = a.mT if self.flip_a else a, b.mT if self.flip_b else b
        if a.dtype.kind != "f":
            return contiguous(a @ b)
        if b.ndim == 2:
            return kernels[a.dtype].contract(a, b)
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        a, b = np.broadcast_to(a, batch + a.shape[-2:]), np.broadcast_to(b, batch + b.shape[-2:])
        return kernels[a.dtype].contract(a, b, batch_axes=len(batch))

    def backward(self, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:
        """da = grad @ b.T and db = a.T @ grad, each transposed if its operand was."""
        da = db = None
        flip_a, flip_b, (needs_a, needs_b) = self.flip_a, self.flip_b, self.needs
        if needs_a and flip_a:
            da = MatMul().flipping(flip_b, True).apply(self.saved("b"), grad)
        elif needs_a:
            da = MatMul().flipping(False, not flip_b).apply(grad, self.saved("b"))
        if needs_b and flip_b:
            db = MatMul().flipping(True, flip_a).apply(grad, self.saved("a"))
        elif needs_b:
            db = MatMul().flipping(not flip_a, False).apply(self.saved("a"), grad)
        return da, db


def matmul(input: Tensor, other: Tensor) -> Tensor:
    """The matrix product. Vectors count as rows or columns, and leading dimensions broadcast."""
    if not (isinstance(input, Tensor) and isinstance(other, Tensor)):
        check_tensors("matmul", input, other)
    a, b, dtype = input.array.shape, other.array.shape, input.array.dtype
    if dtype != other.array.dtype or dtype.kind == "b":
        raise RuntimeError(f"matmul() expects one dtype, got {input.dtype} and {other.dtype}")
    if len(a) == len(b) == 2 and a[1] == b[0]:
        return MatMul().apply(input, other)
    batches_fit = all(m == n or 1 in (m, n) for m, n in zip(a[-3::-1], b[-3::-1]))
    if not a or not b or a[-1] != b[-2 if len(b) > 1 else 0] or not batches_fit:
        raise RuntimeError(
            f"shapes {a} and {b} cannot be multiplied: expected (..., n, k) and (..., k, m)"
        )
    if len(b) == 1:
        return matmul(input, other.unsqueeze(1)).squeeze(-1)
    if len(a) == 1:
        return matmul(input.unsqueeze(0), other).squeeze(-2)
    if len(a) > 2 and len(b) == 2:  # as one tall matrix, so that db is one product too
        return matmul(input.reshape(math.prod(a[:-1]), a[-1]), other).reshape(*a[:-1], b[1])
    return MatMul().apply(input, other)


class Linear(Fused):
    def twin(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        y = x @ weight.T
        return y if bias is None else y + bias

    def forward(self, x: Array, weight: Array, bias: Array | None) -> Any:
        self.save(x=x, weight=weight, bias=bias)
        return kernels[x.dtype].contract(x, weight.T, bias)

    def gradients(self, grad: Array) -> tuple[Array | None, ...]:
        kernel, needs = kernels[grad.dtype], self.needs
        dx = kernel.contract(grad, self.saved("weight")) if needs[0] else None
        dweight = dbias = None
        if needs[1]:  # summed over all the leading axes
            leading = grad.ndim - 1
            columns = grad.T if leading == 1 else np.moveaxis(grad, -1, 0)
            dweight = kernel.contract(columns, self.saved("x"), None, leading)
        if needs[2]:
            dbias = kernel.channel_sums(grad, grad.shape[-1])
        return dx, dweight, dbias


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """input @ weight.T + bias"""
    check_floats("linear", input, weight, bias)
    if weight is None:
        raise TypeError("linear() expects a weight, got None")
    x, w = input.array.shape, weight.array.shape
    if len(w) != 2 or not x or x[-1] != w[1]:
        hint = ". Is a Flatten missing?" if len(x) > 2 else ""
        raise RuntimeError(
            f"input of shape {x} and weight of shape {w} cannot be multiplied: expected "
            f"(..., {w[-1] if w else 'in'}) and (out, in){hint}"
        )
    if bias is not None and bias.array.shape != w[:1]:
        return Linear().apply(input, weight, None) + bias.expand(*x[:-1], w[0])
    return Linear().apply(input, weight, bias)
