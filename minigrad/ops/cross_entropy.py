"""Softmax cross-entropy of logits (N, C) against class labels (N,)."""

import math
import operator
from typing import Any

import numpy as np

from minigrad._kernels import kernels
from minigrad.engine import Array, Fused, Tensor, compute
from minigrad.engine.dtypes import FLOAT32
from minigrad.ops.elementwise import elementwise
from minigrad.ops.maths import where


def negative_picks(scores: Tensor, labels: Tensor, ignore_index: int) -> Tensor:
    """-scores[i, labels[i]], and 0 for an ignored label."""
    compute(kernels[FLOAT32].count_labels, labels, scores.shape[1], ignore_index)  # may raise
    ignored = labels == ignore_index
    picked = scores[np.arange(len(scores)), where(ignored, 0, labels)]
    losses: Tensor = where(ignored, 0, -picked)
    return losses


def divided_sum(losses: Tensor, divisor: Any) -> Tensor:
    """sum(losses) / divisor, in float64, where the sum cannot overflow."""
    return (losses.double().sum() / divisor).to(losses.dtype)  # type: ignore[no-any-return]


class CrossEntropy(Fused):
    """Each example's loss for the reduction "none"; else their "sum" or "mean"."""

    def __init__(self, ignore_index: int, reduction: str) -> None:
        self.ignore_index, self.reduction = operator.index(ignore_index), reduction

    def twin(self, logits: Tensor, labels: Tensor) -> Tensor:
        losses = negative_picks(logits.log_softmax(1), labels, self.ignore_index)
        if self.reduction == "none":
            return losses
        count = (labels != self.ignore_index).sum()
        return divided_sum(losses, count if self.reduction == "mean" else 1)

    def forward(self, logits: Array, labels: Array) -> Any:
        kernel = kernels[logits.dtype]
        losses, total, count, slopes = kernel.cross_entropy(logits, labels, self.ignore_index)
        self.save(logits=logits, labels=labels, slopes=slopes)
        self.divisor = count if self.reduction == "mean" else 1
        if self.reduction == "none":
            return losses
        return np.array(total / self.divisor if self.divisor else math.nan, logits.dtype)

    def gradients(self, grad: Array) -> tuple[Array, None]:
        """Each loss's slopes are softmax - one_hot."""
        scale = grad[:, None] if self.reduction == "none" else grad.item() / (self.divisor or 1)
        return elementwise(np.multiply, self.saved("slopes"), scale), None
