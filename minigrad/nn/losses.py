"""Loss functions. `reduction` is "mean", "sum" or "none"."""

import math
import warnings
from typing import Any

import numpy as np

from minigrad.compat.names import reduction_of
from minigrad.engine import Array, Op
from minigrad.engine.dtypes import INT64
from minigrad.ops.cross_entropy import CrossEntropy, divided_sum, negative_picks
from minigrad.ops.distances import L1Loss, MseLoss, SmoothL1Loss
from minigrad.ops.maths import where
from minigrad.ops.operands import as_float, check_floats, check_tensors, promote
from minigrad.tensors.tensor import Tensor


def _reduced(name: str, losses: Tensor, reduction: str, divisor: Any = None) -> Tensor:
    """The last op, which `grad_fn` shows, gets the loss's name."""
    if reduction == "mean":
        losses = as_float(losses).mean() if divisor is None else divided_sum(losses, divisor)
    elif reduction == "sum":
        losses = losses.sum()
    if losses.grad_fn is not None:
        losses.grad_fn.name = name.__str__  # type: ignore[method-assign]
    return losses


def _check_scores(name: str, scores: Tensor, target: Tensor, weight: Tensor | None) -> None:
    check_tensors(name, scores, target)
    if scores.array.dtype.kind != "f":
        raise RuntimeError(
            f"{name}() expects float scores first (not their argmax), then the labels; "
            f"got {scores.dtype} first"
        )
    if weight is not None:
        check_floats(name, scores, weight)


def _rows(scores: Tensor) -> Tensor:
    """(C,), (N, C) or (N, C, ...) as a row of class scores for each prediction."""
    if scores.ndim > 2:
        scores = scores.permute(0, *range(2, scores.ndim), 1)
    return scores.reshape(math.prod(scores.shape[:-1]), scores.shape[-1])


def _labelled_rows(scores: Tensor, labels: Tensor, weight: Tensor | None) -> tuple[Tensor, Tensor]:
    """Scores (N, C) and labels (N,)."""
    shape, got = scores.array.shape, labels.array.shape
    expected = shape[:1] + shape[2:] if len(shape) > 1 else ()
    if not shape or (got != expected and (len(shape), got) != (1, (1,))):
        error = ValueError if len(shape) > 1 and got[:1] != shape[:1] else RuntimeError
        raise error(f"for input of shape {shape}, expected labels of shape {expected}, got {got}")
    if labels.array.dtype != INT64:
        if labels.array.dtype != "uint8":
            raise RuntimeError(f"expected int64 class labels, got {labels.dtype}: use .long()")
        labels = labels.long()
    if len(shape) != 2:
        scores, labels = _rows(scores), labels.reshape(-1)
    _check_class_weights(weight, scores.array.shape[1])
    return scores, labels


def _check_class_weights(weight: Tensor | None, classes: int) -> None:
    if weight is not None and weight.array.shape != (classes,):
        raise RuntimeError(f"expected a weight for {classes} classes, got {weight.array.shape}")


def _weighted(
    losses: Tensor, labels: Tensor, weight: Tensor | None, ignore_index: int
) -> tuple[Tensor, Any]:
    """The losses times their labels' weights, and what their mean divides by."""
    if weight is None:
        return losses, (labels != ignore_index).sum()
    shares = -negative_picks(weight.expand(len(labels), -1), labels, ignore_index)
    return where(labels == ignore_index, 0, losses * shares), shares.sum()


def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """-input[i, target[i]], for log-probabilities."""
    _check_scores("nll_loss", input, target, weight)
    scores, labels = _labelled_rows(input, target, weight)
    losses = negative_picks(scores, labels, ignore_index)
    losses, divisor = _weighted(losses, labels, weight, ignore_index)
    reduction = reduction_of(reduction, size_average, reduce)
    return _reduced("NllLoss", losses.reshape(target.shape), reduction, divisor)


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """-log(softmax(input))[i, target[i]], for raw scores. The target may be probabilities too."""
    _check_scores("cross_entropy", input, target, weight)
    reduction = reduction_of(reduction, size_average, reduce)
    if not 0 <= label_smoothing <= 1:
        raise RuntimeError(f"label_smoothing must be between 0 and 1, got {label_smoothing}")
    if target.array.shape == input.array.shape and input.array.ndim:
        return _reduced(
            "CrossEntropy", _soft_cross_entropy(input, target, weight, label_smoothing), reduction
        )

    logits, labels = _labelled_rows(input, target, weight)
    if weight is None and not label_smoothing and reduction != "none":
        return CrossEntropy(ignore_index, reduction).apply(logits, labels)
    losses = CrossEntropy(ignore_index, "none").apply(logits, labels)
    losses, divisor = _weighted(losses, labels, weight, ignore_index)
    if label_smoothing:
        uniform = _soft_cross_entropy(logits, logits.new_zeros(logits.shape), weight, 1)
        uniform = where(labels == ignore_index, 0, uniform)
        losses = (1 - label_smoothing) * losses + label_smoothing * uniform
    return _reduced("CrossEntropy", losses.reshape(target.shape), reduction, divisor)


def _soft_cross_entropy(
    x: Tensor, target: Tensor, weight: Tensor | None, smoothing: float
) -> Tensor:
    if not target.is_floating_point():
        raise RuntimeError(
            f"a target of the input's shape {x.array.shape} is read as probabilities, and must be "
            f"float, not {target.dtype}. Class labels have one dimension less"
        )
    dim = min(1, x.ndim - 1)
    _check_class_weights(weight, x.shape[dim])
    if smoothing:
        target = target * (1 - smoothing) + smoothing / x.shape[dim]
    if weight is not None:
        target = target * weight.reshape(-1, *[1] * (x.ndim - dim - 1))
    return -(target * x.log_softmax(dim)).sum(dim)


def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """(input - target) ** 2"""
    return _distance(MseLoss(reduction_of(reduction, size_average, reduce)), input, target)


def l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """|input - target|"""
    return _distance(L1Loss(reduction_of(reduction, size_average, reduce)), input, target)


def smooth_l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    """|input - target| - beta / 2, with a parabola in place of its kink."""
    if not beta >= 0:
        raise RuntimeError(f"smooth_l1_loss() expects beta >= 0, got {beta}")
    op = (SmoothL1Loss if beta else L1Loss)(reduction_of(reduction, size_average, reduce), beta)
    return _distance(op, input, target)


def _distance(op: MseLoss, input: Tensor, target: Tensor) -> Tensor:
    check_tensors(op.name(), input, target)
    if input.array.shape != target.array.shape:
        warnings.warn(
            f"input of shape {input.array.shape} and target of shape {target.array.shape} "
            "will be broadcast, which is most likely a mistake",
            stacklevel=3,
        )
    return op.apply(*promote(input, target, to_float=True))


def _check_same_shape(input: Tensor, target: Tensor) -> None:
    if input.shape != target.shape:
        raise ValueError(
            f"expected a target of shape {input.array.shape}, got {target.array.shape}"
        )


class BinaryCrossEntropy(Op):
    """A primitive of its own, so that it stays finite at 0 and 1, and so does its gradient."""

    def forward(self, p: Array, target: Array) -> Any:
        if not ((p >= 0) & (p <= 1) & (target >= 0) & (target <= 1)).all():
            raise RuntimeError("input and target must be between 0 and 1: is a sigmoid missing?")
        self.save(p=p, target=target)
        return -target * np.log(p).clip(-100) - (1 - target) * np.log1p(-p).clip(-100)

    def backward(self, grad: Tensor) -> tuple[Tensor, Tensor | None]:
        p, target = self.saved("p"), self.saved("target")
        dtarget = grad * ((1 - p).log() - p.log()) if self.needs[1] else None
        return grad * (p - target) / (p * (1 - p)).clamp(min=1e-12), dtarget


def binary_cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """-target * log(input) - (1 - target) * log(1 - input), for probabilities."""
    check_floats("binary_cross_entropy", input, target)
    _check_same_shape(input, target)
    losses = BinaryCrossEntropy().apply(input, target)
    losses = losses if weight is None else losses * weight.expand(losses.shape)
    return _reduced("BinaryCrossEntropy", losses, reduction_of(reduction, size_average, reduce))


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """`binary_cross_entropy` of sigmoid(input), computed safely."""
    check_floats("binary_cross_entropy_with_logits", input)
    check_tensors("binary_cross_entropy_with_logits", target)
    if not target.is_floating_point():
        raise RuntimeError(f"expected a float target, got {target.dtype}: use target.float()")
    _check_same_shape(input, target)
    below = input < 0
    tail = (1 + where(below, input, -input).double().exp()).log().to(input.dtype)
    log_yes, log_no = where(below, input, 0) - tail, where(below, 0, -input) - tail
    log_yes = log_yes if pos_weight is None else log_yes * pos_weight.expand(input.shape)
    losses = -target * log_yes - (1 - target) * log_no
    losses = losses if weight is None else losses * weight.expand(losses.shape)
    return _reduced(
        "BinaryCrossEntropyWithLogits", losses, reduction_of(reduction, size_average, reduce)
    )
