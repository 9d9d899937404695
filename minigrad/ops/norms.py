"""How large values are, and how far apart: norms, variance and standard deviation."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad.compat.names import numpy_names
from minigrad.engine import Array, DType, Op, Shape, Tensor
from minigrad.engine.dtypes import FLOAT32, FLOAT64
from minigrad.ops.elementwise import elementwise
from minigrad.ops.maths import where
from minigrad.ops.operands import Dims, axes_of, check_floats
from minigrad.ops.reduce import count_of, floats, means, reduced_shape, sums

_SMALLEST = {dtype: float(np.finfo(dtype).tiny) for dtype in (FLOAT32, FLOAT64)}


def _centred(x: Array, axes: Shape) -> Array:
    """x minus its mean. The mean is rounded, so a second pass takes off what the first left."""
    shape = reduced_shape(x.shape, axes, True)
    for _ in range(2):
        x = np.asarray(elementwise(np.subtract, x, means(x, axes, shape)))
    return x


def _power_sums(x: Array, axes: Shape, p: float) -> tuple[Array, Any]:
    """A float64 total and a unit, such that sum(|x| ** p) = total * unit ** p.

    The unit is the size of the element with the largest power, so that no power leaves the
    dtype's range. Most sums of squares need no such care, and have the unit 1.
    """
    shape = reduced_shape(x.shape, axes, True)
    least = count_of(x.shape, axes) * _SMALLEST[x.dtype]  # of a total that lost nothing
    total: Any = np.nan
    if p in (1, 2):
        powers = np.asarray(elementwise(np.multiply, x, x) if p == 2 else np.abs(x))
        total = sums(powers, axes, shape).astype(np.float64)
        # argmin and argmax find a NaN too, and are several times quicker than min and max.
        if not total.size or (
            least <= total.item(total.argmin()) and total.item(total.argmax()) < np.inf
        ):
            return total, 1.0
    in_range = np.asarray((total >= least) & (total < np.inf))
    sizes = np.abs(x, dtype=np.float64)
    extreme, initial = (np.max, 0.0) if p > 0 else (np.min, np.inf)
    unit = extreme(sizes, axes, keepdims=True, initial=initial)
    unit = np.where(~in_range & (unit > 0) & (unit < np.inf), unit, 1)
    return np.where(in_range, total, sums(np.asarray((sizes / unit) ** p), axes, shape)), unit


class Centre(Op):
    """x minus its mean over some axes. It is its own adjoint."""

    def __init__(self, axes: Shape) -> None:
        self.axes = axes

    def forward(self, x: Array) -> Array:
        return _centred(x, self.axes)

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        return (Centre(self.axes).apply(grad),)


class Var(Op):
    """sum((x - mean) ** 2) / degrees"""

    def __init__(self, axes: Shape, shape: Shape, degrees: float) -> None:
        self.axes, self.shape, self.degrees = axes, shape, degrees

    def scaled(self, x: Array) -> tuple[Array, Any]:
        """(variance / unit ** 2, unit), with a unit that keeps the first in range."""
        total, unit = _power_sums(_centred(x, self.axes), self.axes, 2)
        if type(unit) is not float and np.isnan(total).any():  # x - mean may have overflowed
            total, unit = _power_sums(_centred(np.asarray(x / 2), self.axes), self.axes, 2)
            total = total * 4
        return total / self.degrees, unit

    def forward(self, x: Array) -> Array:
        self.save(x=x)
        variance, unit = self.scaled(x)
        return np.asarray(variance * unit * unit, x.dtype, order="C").reshape(self.shape)

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        x = self.saved("x")
        slope = _lined_up(grad, x, self.axes) / (self.degrees / 2)
        return (Centre(self.axes).apply(x) * slope,)


class Std(Var):
    def forward(self, x: Array) -> Array:
        variance, unit = self.scaled(x)
        y = np.asarray(np.sqrt(variance) * unit, x.dtype, order="C").reshape(self.shape)
        self.save(x=x, output=y)
        return y

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        x = self.saved("x")
        grad, std = _away_from_zero(self, grad, x, self.axes)
        half = Centre(self.axes).apply(x / 2)  # which cannot overflow
        return (half / std * (grad / (self.degrees / 2)),)


class Norm(Op):
    """sum(|x| ** p) ** (1 / p)"""

    def __init__(self, axes: Shape, shape: Shape, p: float) -> None:
        self.axes, self.shape, self.p = axes, shape, p

    def forward(self, x: Array) -> Array:
        total, unit = _power_sums(x, self.axes, self.p)
        y = np.asarray(total ** (1 / self.p) * unit, x.dtype, order="C").reshape(self.shape)
        self.save(x=x, output=y)
        return y

    def backward(self, grad: Tensor) -> tuple[Tensor]:
        """sign(x) * (|x| / norm) ** (p - 1), and 0 where x is 0."""
        x = self.saved("x")
        grad, norm = _away_from_zero(self, grad, x, self.axes)
        if self.p == 2:
            return (x / norm * grad,)
        sign = where(x < 0, -grad, where(x == 0, 0, grad))
        return (sign * where(x == 0, 1, x.abs() / norm) ** (self.p - 1),)


def _lined_up(reduced: Tensor, x: Tensor, axes: Shape) -> Tensor:
    """With the reduced axes back in place, so that it broadcasts against x."""
    shape = reduced_shape(x.array.shape, axes, True)
    return reduced if reduced.array.shape == shape else reduced.reshape(shape)


def _away_from_zero(root: Op, grad: Tensor, x: Tensor, axes: Shape) -> tuple[Tensor, Tensor]:
    """A Std's or Norm's gradient and output, lined up with x. Where the output is 0 it has a kink:
    there the gradient becomes 0, and the output 1, which is safe to divide by."""
    grad, output = _lined_up(grad, x, axes), _lined_up(root.saved("output"), x, axes)
    zero = output == 0
    return where(zero, 0, grad), where(zero, 1, output)


def _spread(op: type[Var], doc: str) -> Callable[..., Tensor]:
    """`var` or `std`, which take the same arguments."""

    def function(
        input: Tensor,
        dim: Dims = None,
        unbiased: bool = True,
        keepdim: bool = False,
        *,
        correction: float | None = None,
    ) -> Tensor:
        check_floats(function.__name__, input)
        if isinstance(dim, bool):  # as in x.var(False)
            return function(input, None, dim, keepdim, correction=correction)
        shape, axes = input.array.shape, axes_of(dim, input.array.ndim)
        degrees = count_of(shape, axes) - (unbiased if correction is None else correction)
        return op(axes, reduced_shape(shape, axes, keepdim), max(degrees, 0)).apply(input)

    function.__name__ = function.__qualname__ = op.__name__.lower()
    function.__doc__ = doc
    return numpy_names(function)


var = _spread(Var, "The variance. It divides by n - correction, which is n - 1 by default.")
std = _spread(Std, "The square root of `var`.")


@numpy_names
def norm(
    input: Tensor,
    p: float | str | None = 2,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    """The p-norm of the elements over some dimensions, or all."""
    input = floats("norm", input, dtype)
    p = 2 if p is None or p == "fro" else p
    if isinstance(p, str):
        raise NotImplementedError(f"norm(p={p!r}) is not implemented: p is a number or 'fro'")
    if math.isinf(p):
        return input.abs().amax(dim, keepdim) if p > 0 else input.abs().amin(dim, keepdim)
    if p == 0:
        return input.ne(0).sum(dim, keepdim).to(input.dtype)
    axes = axes_of(dim, input.array.ndim)
    return Norm(axes, reduced_shape(input.array.shape, axes, keepdim), float(p)).apply(input)
