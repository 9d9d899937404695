"""Products that come down to `matmul`."""

from __future__ import annotations

import functools
import math
import re
from typing import Any

import numpy as np

from minigrad.engine import Tensor
from minigrad.ops.matmul import matmul
from minigrad.ops.operands import check_tensors, common_dtype


def _check_ranks(name: str, expected: str, ranks: tuple[int, int], a: Tensor, b: Tensor) -> None:
    check_tensors(name, a, b)
    if (a.ndim, b.ndim) != ranks or (a.ndim == 3 and len(a) != len(b)):
        raise RuntimeError(f"{name}() expects {expected}, got {a.array.shape} and {b.array.shape}")


def mm(input: Tensor, mat2: Tensor) -> Tensor:
    """The product of two matrices."""
    _check_ranks("mm", "matrices", (2, 2), input, mat2)
    return matmul(input, mat2)


def mv(input: Tensor, vec: Tensor) -> Tensor:
    """The product of a matrix and a vector."""
    _check_ranks("mv", "a matrix and a vector", (2, 1), input, vec)
    return matmul(input, vec)


def dot(input: Tensor, tensor: Tensor) -> Tensor:
    """The inner product of two vectors."""
    _check_ranks("dot", "vectors", (1, 1), input, tensor)
    return matmul(input, tensor)


def outer(input: Tensor, vec2: Tensor) -> Tensor:
    """result[i, j] = input[i] * vec2[j]"""
    _check_ranks("outer", "vectors", (1, 1), input, vec2)
    return input[:, None] * vec2


def bmm(input: Tensor, mat2: Tensor) -> Tensor:
    """The products of two batches of matrices."""
    _check_ranks("bmm", "two equally long batches of matrices", (3, 3), input, mat2)
    return matmul(input, mat2)


Labelled = tuple[Tensor, list[Any]]  # a tensor, and a label for each dimension


def einsum(equation: str, *operands: Any) -> Tensor:
    """Multiply, and sum over the letters that are not after the arrow, as in "ij,jk->ik"."""
    tensors = operands[0] if operands and isinstance(operands[0], list | tuple) else operands
    check_tensors("einsum", *tensors)
    left, arrow, right = equation.replace(" ", "").partition("->")
    if len(terms := left.split(",")) != len(tensors):
        raise RuntimeError(f"{equation!r} is for {len(terms)} operand(s), got {len(tensors)}")
    dtype = functools.reduce(common_dtype, [x.dtype for x in tensors])
    given = [_labels(term, x.ndim) for term, x in zip(terms, tensors)]
    factors = [_diagonal(x.to(dtype), labels) for x, labels in zip(tensors, given)]
    dots = len({label for labels in given for label in labels if isinstance(label, int)})
    if not arrow:
        right = "..." + "".join(sorted(c for c in left if c.isalpha() and left.count(c) == 1))
    wanted = _labels(right, len(right.replace("...", "")) + dots * ("..." in right))
    if len(set(wanted)) < len(wanted) or set(wanted).difference(*given):
        raise RuntimeError(f"{equation!r} repeats a letter after its arrow, or has a new one there")
    result, *rest = factors
    while rest:
        factor = rest.pop(0)
        result = _product(result, factor, set(wanted).union(*(labels for _, labels in rest)))
    return _arranged(result, wanted)


def _labels(term: str, ndim: int) -> list[Any]:
    """The letters; and for the dimensions that "..." stands for, ..., -2, -1."""
    before, dots, after = term.partition("...")
    hidden = ndim - len(before + after)
    if not re.fullmatch("[a-zA-Z]*", before + after) or hidden < 0 or (hidden and not dots):
        raise RuntimeError(f"einsum(): {term!r} does not name {ndim} dimension(s) by letters")
    return [*before, *range(-hidden, 0), *after]


def _diagonal(x: Tensor, labels: list[Any]) -> Labelled:
    """Dimensions with the same label become one."""
    sizes = dict(zip(labels, x.shape))
    if [sizes[label] for label in labels] != [*x.shape]:
        raise RuntimeError(f"einsum(): shape {x.array.shape} gives a letter two sizes")
    if len(sizes) < len(labels):
        grids = dict(zip(sizes, np.indices([*sizes.values()], sparse=True)))
        x = x[tuple(grids[label] for label in labels)]
    return x, [*sizes]


def _arranged(factor: Labelled, wanted: list[Any]) -> Tensor:
    """In the order of these labels, and summed over the others."""
    x, labels = factor
    if summed := [axis for axis, label in enumerate(labels) if label not in wanted]:
        x, labels = x.sum(summed), [label for label in labels if label in wanted]
    return x.permute([*map(labels.index, wanted)])


def _product(a: Labelled, b: Labelled, needed: set[Any]) -> Labelled:
    """[batch, rows, depth] @ [batch, depth, columns]"""
    own_a, own_b = (dict(zip(labels, x.shape)) for x, labels in (a, b))
    sizes = own_a | {label: n for label, n in own_b.items() if n != 1 or label not in own_a}
    batch = [label for label in own_a if label in own_b and label in needed]
    depth = [label for label in own_a if label in own_b and label not in needed]
    rows = [label for label in own_a if label not in own_b and label in needed]
    columns = [label for label in own_b if label not in own_a and label in needed]

    def matrices(factor: Labelled, *groups: list[Any]) -> Tensor:
        labels = [label for group in groups for label in group]
        x = _arranged(factor, labels).expand([sizes[label] for label in labels])
        return x.reshape([math.prod(sizes[label] for label in group) for group in groups])

    product = matmul(matrices(a, batch, rows, depth), matrices(b, batch, depth, columns))
    labels = batch + rows + columns
    return product.reshape([sizes[label] for label in labels]), labels
