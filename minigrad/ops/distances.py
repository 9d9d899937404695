"""Losses that measure how far an input is from a target of its shape."""

from __future__ import annotations

from typing import Any

import numpy as np

from minigrad._kernels import kernels
from minigrad.engine import Array, Fused, Tensor
from minigrad.ops.elementwise import elementwise
from minigrad.ops.maths import where
from minigrad.ops.reduce import means, sums


class MseLoss(Fused):
    """Each element's loss for the reduction "none"; else their "sum" or "mean"."""

    kernel = "square"  # in _kernels/curves.pxi

    def __init__(self, reduction: str, beta: float = 0) -> None:
        self.reduction, self.beta = reduction, beta

    def losses(self, difference: Tensor) -> Any:
        return difference**2

    def twin(self, x: Tensor, target: Tensor) -> Any:
        losses = self.losses(x - target)
        if self.reduction == "none":
            return losses
        return losses.mean() if self.reduction == "mean" else losses.sum()

    def forward(self, x: Array, target: Array) -> Any:
        difference = np.asarray(elementwise(np.subtract, x, target))
        self.save(x=x, target=target, difference=difference)
        losses = kernels[x.dtype].along_curve(difference, None, self.kernel, self.beta, 0)
        if self.reduction == "none":
            return losses
        return (means if self.reduction == "mean" else sums)(losses, tuple(range(losses.ndim)), ())

    def gradients(self, grad: Array) -> tuple[Array, Array | None]:
        difference, each = self.saved("difference"), grad
        if self.reduction != "none":
            each = grad.item() / (difference.size or 1) if self.reduction == "mean" else grad.item()
        dx = kernels[grad.dtype].along_curve(difference, each, self.kernel, self.beta, 0)
        return dx, -dx if self.needs[1] else None


class L1Loss(MseLoss):
    kernel = "smooth_abs"

    def losses(self, difference: Tensor) -> Any:
        return difference.abs()


class SmoothL1Loss(L1Loss):
    def losses(self, difference: Tensor) -> Any:
        size = difference.abs()
        near = where(size < self.beta, difference, 0)
        return where(size < self.beta, near / self.beta * near / 2, size - self.beta / 2)
