"""From indices to vectors."""

from __future__ import annotations

from typing import Any

import numpy as np

from minigrad.engine import Array, Tensor, compute, reveal
from minigrad.ops.index import KEY, Index, picked
from minigrad.ops.maths import where
from minigrad.ops.operands import check_tensors


class Embedding(Index):
    def forward(self, table: Array, *keys: Array) -> Any:
        (indices,) = keys
        # argmin and argmax are quicker than min and max on the few indices of a batch.
        ends = [indices.item(find()) for find in (indices.argmin, indices.argmax) if indices.size]
        if ends and not 0 <= ends[0] <= ends[1] < len(table):
            raise IndexError(
                f"indices run from {ends[0]} to {ends[1]}, but the embedding has {len(table)} rows"
            )
        return super().forward(table, indices)


def embedding(input: Tensor, weight: Tensor, padding_idx: int | None = None) -> Tensor:
    """The rows of `weight` at the indices in `input`. Row `padding_idx` gets no gradient."""
    check_tensors("embedding", input, weight)
    if input.array.dtype.kind != "i" or weight.array.ndim != 2:
        raise RuntimeError(
            f"embedding() expects integer indices and a matrix, got {input.dtype} indices "
            f"and shape {weight.array.shape}"
        )
    if not input.array.ndim:
        return embedding(input[None], weight, padding_idx)[0]
    rows = picked(Embedding([KEY]), weight, input)
    if padding_idx is None:
        return rows
    is_padding = (input == padding_idx % len(weight)).unsqueeze(-1)
    result: Tensor = where(is_padding, rows.detach(), rows)
    return result


def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """A new last dimension with a 1 at each label."""
    check_tensors("one_hot", tensor)
    if num_classes == -1:
        reveal(tensor)  # through the result's shape
    return compute(_one_hot, tensor, num_classes)


def _one_hot(labels: Array, num_classes: int) -> Array:
    if labels.dtype != np.int64 or (num_classes == -1 and not labels.size):
        raise RuntimeError("one_hot() expects int64 labels, and num_classes if there are none")
    classes = labels.max() + 1 if num_classes == -1 else num_classes
    if labels.size and not 0 <= labels.min() <= labels.max() < classes:
        raise RuntimeError(f"labels run from {labels.min()} to {labels.max()} of {classes} classes")
    return np.asarray(labels[..., None] == np.arange(classes), np.int64, order="C")
