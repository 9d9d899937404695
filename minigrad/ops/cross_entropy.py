"""Softmax cross-entropy of logits (N, C) against class labels (N,)."""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad._kernels import kernels
from minigrad.engine import Array, Fused, quietly
from minigrad.ops.maths import where

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


def negative_picks(scores: Tensor, labels: Tensor, ignore_index: int) -> Tensor:
    """-scores[i, labels[i]], and 0 for an ignored label."""
    ignored = labels == ignore_index
    picked = scores[np.arange(len(scores)), where(ignored, 0, labels)]
    losses: Tensor = where(ignored, 0, -picked)
    return losses


def divided_sum(losses: Tensor, divisor: Any) -> Tensor:
    """In float64, where the sum cannot overflow."""
    return (losses.double().sum() / divisor).to(losses.dtype)  # type: ignore[no-any-return]


class CrossEntropy(Fused):
    """Each example's loss or, given a divisor, their sum divided by it."""

    def __init__(self, ignore_index: int, divisor: int | None) -> None:
        self.ignore_index, self.divisor = operator.index(ignore_index), divisor

    def twin(self, logits: Tensor, labels: Tensor) -> Tensor:
        losses = negative_picks(logits.log_softmax(1), labels, self.ignore_index)
        return losses if self.divisor is None else divided_sum(losses, self.divisor)

    def forward(self, logits: Array, labels: Array) -> Any:
        kernel = kernels[logits.dtype]
        losses, total, self.kept = kernel.cross_entropy(logits, labels, self.ignore_index)
        if self.divisor is None:
            return losses
        return quietly(np.array, total / self.divisor if self.divisor else math.nan, logits.dtype)

    def gradients(self, grad: Array) -> tuple[Array, None]:
        """softmax - one_hot, which forward kept."""
        self.saved(1)  # raises if the graph has been freed
        scale = grad[:, None] if self.divisor is None else grad.item() / (self.divisor or 1)
        return kernels[grad.dtype].arithmetic(self.kept, scale, "*"), None
