"""The methods of a tensor that are just ops: a line each, pointing at the op's function."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad.engine import Aliased, Tensor
from minigrad.ops import (
    activations,
    arithmetic,
    arranging,
    compare,
    curves,
    index,
    inplace,
    maths,
    matmul,
    norms,
    order,
    products,
    reduce,
    scans,
    shape,
    softmax,
    sorting,
    special,
)
from minigrad.ops.inplace import in_place, reshaping


def _reflected(function: Callable[[Any, Any], Tensor]) -> Callable[[Tensor, Any], Tensor]:
    """The method for `2 * x`. It refuses arrays, or `array -= x` would not write to the array."""

    def method(self: Tensor, other: Any) -> Tensor:
        if isinstance(other, (np.ndarray, str, list, tuple)):
            return NotImplemented  # type: ignore[no-any-return]
        return function(other, self)

    return method


class Methods(Aliased):
    add = __add__ = arithmetic.add
    sub = __sub__ = arithmetic.sub
    mul = multiply = __mul__ = arithmetic.mul
    div = divide = __truediv__ = arithmetic.div
    pow = __pow__ = arithmetic.pow
    neg = __neg__ = arithmetic.neg
    __floordiv__ = arithmetic.floor_divide
    __mod__ = arithmetic.remainder
    __radd__ = _reflected(lambda number, x: arithmetic.add(x, number))
    __rsub__ = _reflected(arithmetic.sub)
    __rmul__ = _reflected(lambda number, x: arithmetic.mul(x, number))
    __rtruediv__ = _reflected(arithmetic.div)
    __rfloordiv__ = _reflected(arithmetic.floor_divide)
    __rmod__ = _reflected(arithmetic.remainder)
    __rpow__ = _reflected(arithmetic.pow)
    matmul = __matmul__ = matmul.matmul
    mm = products.mm
    mv = products.mv
    dot = products.dot
    outer = products.outer
    bmm = products.bmm

    clone = maths.clone
    abs = __abs__ = maths.abs
    exp = maths.exp
    log = maths.log
    log10 = maths.log10
    sqrt = maths.sqrt
    rsqrt = maths.rsqrt
    sin = maths.sin
    cos = maths.cos
    clamp = clip = maths.clamp
    maximum = maths.maximum
    minimum = maths.minimum
    tan = special.tan
    sinh = special.sinh
    cosh = special.cosh
    log2 = special.log2
    log1p = special.log1p
    expm1 = special.expm1
    square = special.square
    reciprocal = special.reciprocal
    sign = special.sign
    round = special.round
    floor = special.floor
    ceil = special.ceil
    clamp_min = special.clamp_min
    clamp_max = special.clamp_max
    masked_fill = special.masked_fill
    erf = curves.erf
    sigmoid = activations.sigmoid
    tanh = activations.tanh
    relu = activations.relu
    log_softmax = softmax.log_softmax
    logsumexp = softmax.logsumexp
    softmax = softmax.softmax

    eq = compare.eq
    ne = compare.ne
    lt = __lt__ = compare.lt
    le = __le__ = compare.le
    gt = __gt__ = compare.gt
    ge = __ge__ = compare.ge
    logical_and = compare.logical_and
    logical_or = compare.logical_or
    logical_not = compare.logical_not
    isnan = compare.isnan
    isinf = compare.isinf
    isfinite = compare.isfinite
    isclose = compare.isclose
    equal = compare.equal
    allclose = compare.allclose
    __and__ = __rand__ = compare.bitwise_and
    __or__ = __ror__ = compare.bitwise_or
    __xor__ = __rxor__ = compare.bitwise_xor
    __invert__ = compare.bitwise_not

    sum = reduce.sum
    sum_to_size = reduce.sum_to_size
    mean = reduce.mean
    all = reduce.all
    any = reduce.any
    var = norms.var
    std = norms.std
    norm = norms.norm
    cumsum = scans.cumsum
    cumprod = scans.cumprod
    prod = scans.prod
    max = order.max
    min = order.min
    amax = order.amax
    amin = order.amin
    argmax = order.argmax
    argmin = order.argmin
    topk = sorting.topk
    sort = sorting.sort
    argsort = sorting.argsort
    unique = sorting.unique
    quantile = sorting.quantile
    histogram = sorting.histogram

    view = shape.view
    view_as = shape.view_as
    reshape = shape.reshape
    flatten = shape.flatten
    squeeze = shape.squeeze
    unsqueeze = shape.unsqueeze
    permute = shape.permute
    transpose = shape.transpose
    t = shape.t
    expand = shape.expand
    repeat = shape.repeat
    contiguous = shape.contiguous
    chunk = shape.chunk
    split = shape.split
    flip = arranging.flip
    swapaxes = arranging.swapaxes
    movedim = arranging.movedim
    unflatten = arranging.unflatten
    unbind = arranging.unbind
    tile = arranging.tile
    repeat_interleave = arranging.repeat_interleave
    index_select = arranging.index_select
    nonzero = arranging.nonzero
    diag = arranging.diag
    tril = arranging.tril
    triu = arranging.triu
    gather = index.gather
    __getitem__ = index.getitem

    # In place

    __setitem__ = inplace.setitem
    add_ = __iadd__ = inplace.add_
    sub_ = __isub__ = inplace.sub_
    mul_ = multiply_ = __imul__ = inplace.mul_
    div_ = __itruediv__ = inplace.div_
    copy_ = inplace.copy_
    fill_ = inplace.fill_
    zero_ = inplace.zero_
    scatter_ = inplace.scatter_
    resize_ = inplace.resize_
    detach_ = inplace.detach_
    pow_ = __ipow__ = in_place(arithmetic.pow)
    __ifloordiv__, __imod__ = map(in_place, (__floordiv__, __mod__))
    __iand__, __ior__, __ixor__ = map(in_place, (__and__, __or__, __xor__))
    neg_, abs_, exp_, log_, log10_, log2_ = map(in_place, (neg, abs, exp, log, log10, log2))
    sqrt_, rsqrt_, square_, reciprocal_ = map(in_place, (sqrt, rsqrt, square, reciprocal))
    sin_, cos_, tan_, sinh_, cosh_ = map(in_place, (sin, cos, tan, sinh, cosh))
    log1p_, expm1_, erf_ = map(in_place, (log1p, expm1, erf))
    sign_, round_, floor_, ceil_ = map(in_place, (sign, round, floor, ceil))
    clamp_, clip_, clamp_min_, clamp_max_ = map(in_place, (clamp, clip, clamp_min, clamp_max))
    sigmoid_, tanh_, relu_ = map(in_place, (sigmoid, tanh, relu))
    masked_fill_, tril_, triu_ = map(in_place, (masked_fill, tril, triu))
    eq_, ne_, lt_, le_, gt_, ge_ = map(in_place, (eq, ne, lt, le, gt, ge))
    logical_and_, logical_or_ = map(in_place, (logical_and, logical_or))
    logical_not_ = in_place(logical_not)
    squeeze_, unsqueeze_, transpose_, t_ = map(reshaping, (squeeze, unsqueeze, transpose, t))
