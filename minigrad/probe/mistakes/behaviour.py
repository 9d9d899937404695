"""The rules that measure what a model does, so that it matters little how it is written."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from minigrad.autograd.origin import origin
from minigrad.engine import Array, Op, View, wrap
from minigrad.nn.members import tensors_in
from minigrad.ops import arithmetic, batch_norm, conv, matmul, pooling
from minigrad.ops.shape import Reshape
from minigrad.probe import statistics
from minigrad.probe.mistakes.passes import Pass, Unmeasurable, norm, place
from minigrad.probe.mistakes.structure import is_softmax, takes_scores
from minigrad.tensors.tensor import Tensor

MOST_SATURATED = 0.5
# Of the output's gradient. The paper's network without BN starts at 1.6e-5, and does learn.
VANISHED = 4e-6
CANCELLED = 1e-4  # what rounding leaves of a sum that should be 0
WILD = 100  # the size of made-up values, at which every activation bends


def _wild(like: Array, seed: int) -> Array:
    return np.asarray(WILD * np.random.default_rng(seed).standard_normal(like.shape), like.dtype)


def _batch_size(run: Pass) -> int:
    first = next(iter(tensors_in(run.inputs)), None)
    if first is None or not first.ndim or len(first) < 2:
        raise Unmeasurable
    return len(first)


def not_finite(run: Pass) -> Iterator[str]:
    """This holds NaN or infinity, which spoils the other measurements too. Look at the input, and
    run the model under autograd.detect_anomaly(), which names the op."""
    if any(np.isnan(y.array).any() or np.isposinf(y.array).any() for y in run.outputs):
        yield "the output"  # -infinity may be a mask


def constant_weights(run: Pass) -> Iterator[str]:
    """All these weights are equal, so the layer's units compute the same thing, and may go on doing
    so; zeros also pass no gradient back. Start them at random, as a new layer does."""
    for weight, ops in run.matrices.items():
        values = weight.array
        if values.size > 1 and values.min() == values.max() and run.inner.intersection(ops):
            yield f"{run.name(weight)} (all {values.flat[0]:g})"


def saturated(run: Pass) -> Iterator[str]:
    """Most values here lie where the activation is flat, and pass back almost no gradient. Its
    inputs are too large: scale the data, start from smaller weights, or put BN in front."""
    for op, y in run.results.items():
        if op.name() in ("Sigmoid", "Tanh") and op in run.inner and y.size:
            share = statistics.of_activation_output(op.name(), y)["saturated"]
            if share > MOST_SATURATED:
                yield f"{run.places[op]} ({share:.0%})"


def vanishing_gradient(run: Pass) -> Iterator[str]:
    """So little of the output's gradient gets back to this first layer that it will hardly learn.
    Each sigmoid passes at most a quarter, and small weights less again. Use ReLU with
    nn.init.kaiming_normal_, BN, skip connections or fewer layers."""
    if run.matrices:
        first, ops = min(run.matrices.items(), key=lambda item: item[1][0].time)
        share = max(run.gradient_norms.get(op, 0) for op in ops)
        if 0 < share < VANISHED or (share == 0 and _fades(run)):
            yield f"{run.name(first)} ({share:.0e} of it)"


def _fades(run: Pass) -> bool:
    """Whether a gradient of 0 has shrunk to that, and was not cut off, as by weights of 0."""
    mixing = (op for ops in run.matrices.values() for op in ops)
    return any(0 < run.gradient_norms.get(op, 0) < VANISHED for op in mixing)


def no_nonlinearity(run: Pass) -> Iterator[str]:
    """Up to this layer the model is a linear function of its input, so all its layers together can
    do no more than one. Put an activation, such as ReLU, between them."""
    hidden = [weight for weight, ops in run.matrices.items() if run.inner.intersection(ops)]
    last = run.last_matrix
    if last is None or not any(weight is not last for weight in hidden):
        return
    floats = [isinstance(x, Tensor) and x.is_floating_point() for x in run.inputs]
    if not any(floats):  # a look-up in a table is no linear function of an index
        return

    def result(share: float) -> Array:
        """Of the last matrix, at a point on the line between two made-up inputs."""
        seen = []

        def observe(op: Op, inputs: Sequence[Any], output: Tensor) -> None:
            if _uses(inputs, [last]) and not isinstance(op, View):
                seen.append(output.array.astype(float))

        inputs = [
            wrap((1 - share) * _wild(x.array, 0) + share * _wild(x.array, 1)) if is_float else x
            for x, is_float in zip(run.inputs, floats)
        ]
        run.again(observe, inputs)
        if not seen:
            raise Unmeasurable
        return seen[-1]

    start, middle, end = result(0), result(0.5), result(1)
    if start.shape == middle.shape == end.shape and norm(end - start) > 1e-2 * norm(end):
        if norm(start + end - 2 * middle) < 1e-4 * norm(end - start):
            yield run.name(last)


def _uses(inputs: Sequence[Any], weights: Any) -> bool:
    """Whether one of the inputs is one of the weights, or a view of it such as its transpose."""
    arrays = [x.array for x in inputs if isinstance(x, Tensor)]
    return any(np.may_share_memory(array, w.array) for array in arrays for w in weights)


def activation_on_scores(run: Pass) -> Iterator[str]:
    """However far below 0 the last layer goes, the scores cannot follow: there is a ReLU, a sigmoid
    or the like after it. cross_entropy takes raw scores, so remove that. If the output is not a
    classifier's scores, show lint your loss with loss=."""
    if len(run.scores) != 1 or run.scores[0].ndim != 2 or run.scores[0].shape[1] < 2:
        return
    node, last = run.scores[0].grad_fn, run.last_matrix
    if last is None or not any(takes_scores(run, *use) for use in run.users_past(node, View)):
        return
    if any(is_softmax(op) and op not in run.inner for op in run.ops):  # which has its own rule
        return
    start = run.matrices[last][-1].time
    later = [
        parameter
        for parameter in run.model.parameters()
        if any(op and op.time >= start for _, op in run.users_past(parameter, View))
    ]

    def scores(sign: int) -> Array:
        """If the last layers give large values of this sign."""
        reached = []

        def replace(op: Op, inputs: Sequence[Any], output: Tensor) -> None:
            if _uses(inputs, later) and op.differentiable and not isinstance(op, View):
                output.array = sign * (WILD + abs(_wild(output.array, 0)))
                reached.append(op)

        result = run.again(replace)
        if not reached or not result.size:
            raise Unmeasurable
        return result

    both = np.stack([scores(-1), scores(1)])
    low, high = both.min(), both.max()
    if node is not None and (low > -high / 10 or (low, high) == (-1, 1)):  # lopsided, or tanh
        yield run.places.get(node, "the output")


def softmax_across_the_batch(run: Pass) -> Iterator[str]:
    """These values sum to 1 across the examples, which so compete with each other. A softmax should
    run across each example's classes: use dim=1."""
    count = _batch_size(run) if run.results else 0
    for op, y in run.results.items():
        if y.ndim > 1 and len(y) == count and y.size:
            shares = np.exp(y) if y.max() <= 0 else y  # log_softmax
            if shares.min() >= 0 and _sums_to_one(shares, 0) and not _sums_to_one(shares, 1):
                yield run.places[op]


def _sums_to_one(x: Array, axis: int) -> bool:
    return np.allclose(x.sum(axis, float), 1, rtol=0, atol=1e-5)


def reshape_mixes_examples(run: Pass) -> Iterator[str]:
    """Put the examples in another order, and their outputs change, starting at this reshape. It
    reads values in the order of memory, and moves no axis: use permute or transpose for that, and
    keep the batch first, as x.view(len(x), -1) does."""
    count = _batch_size(run)

    def reshapes(inputs: Any) -> tuple[list[tuple[str, Array, Array]], Array]:
        seen = []

        def observe(op: Op, inputs: Sequence[Any], output: Tensor) -> None:
            if isinstance(op, Reshape):
                seen.append((place(op), inputs[0].array.copy(), output.array.copy()))

        return seen, run.again(observe, inputs)

    def follows(a: Array, b: Array) -> bool:
        """Whether b is a with its examples rolled round by one, along some axis."""
        axes = [axis for axis, size in enumerate(a.shape) if size == count]
        return any(_same(np.roll(a, 1, axis), b) for axis in axes)

    rolled = [
        wrap(np.roll(x.array, 1, 0)) if isinstance(x, Tensor) and x.shape[:1] == (count,) else x
        for x in run.inputs
    ]
    (before, y), (after, rolled_y) = reshapes(run.inputs), reshapes(rolled)
    if y.shape != rolled_y.shape or _same(y, rolled_y) or follows(y, rolled_y):
        return
    steps = len(y) // count if y.ndim else 0  # there may be a row for each step of each sequence
    for shape in (count, -1), (steps, count, -1):
        if (size := abs(math.prod(shape))) and y.size % size == 0:
            if follows(y.reshape(shape), rolled_y.reshape(shape)):
                return
    guilty = [
        f"{name} ({x.shape} to {result.shape})"
        for (name, x, result), (_, rolled_x, rolled_result) in zip(before, after)
        if follows(x, rolled_x) and not follows(result, rolled_result)
    ]
    if guilty and not _same(y, run.again(lambda *_: None, seed=1)):  # noise would explain it too
        raise Unmeasurable
    yield from guilty[-1:]


def _same(a: Array, b: Array) -> bool:
    """But for rounding."""
    if a.shape != b.shape:
        return False
    allowed = 1e-5 * np.max(abs(a), initial=0, where=np.isfinite(a)) if a.dtype.kind == "f" else 0
    return np.allclose(a, b, rtol=0, atol=allowed, equal_nan=True)


def dropout_in_eval_mode(run: Pass) -> Iterator[str]:
    """This drops values at random even in eval mode, so predictions are noisy. F.dropout does not
    know the model's mode: pass it training=self.training, or use nn.Dropout."""

    def masks(seed: int) -> tuple[list[tuple[str, Array]], Array]:
        seen = []

        def observe(op: Op, inputs: Sequence[Any], output: Tensor) -> None:
            x = output.array
            if not op.differentiable and x.size and ((x == 0) | (x == x.max())).all():
                seen.append((origin().layer or "forward", x.copy()))

        return seen, run.again(observe, seed=seed)

    (first, y), (second, other_y) = masks(0), masks(1)
    if not np.array_equal(y, other_y, equal_nan=True):
        yield from (name for (name, a), (_, b) in zip(first, second) if not np.array_equal(a, b))


def bias_before_batch_norm(run: Pass) -> Iterator[str]:
    """BN subtracts the mean, and this bias with it, so it has no effect and cannot learn.
    Pass bias=False: BN's own beta does that job."""

    def adds_to_channels(op: Op | None, bias: Tensor) -> bool:
        if isinstance(op, conv.Conv2d | matmul.Linear):
            return op.parents[2] is bias and (isinstance(op, conv.Conv2d) or len(op.shape) == 2)
        if not isinstance(op, arithmetic.Add) or all(x is not bias for x in op.parents):
            return False
        return all(
            n == 1 or axis == 1 for axis, n in enumerate(bias.shape, len(op.shape) - bias.ndim)
        )

    def adds(op: Op | None) -> bool:
        return isinstance(op, arithmetic.Add) or any(op in ops for ops in run.matrices.values())

    def centres(node: Any, op: Op | None) -> bool:
        if not isinstance(op, batch_norm.BatchNorm) or op.parents[0] is not node:
            return False
        return op.training or not run.model.training

    def is_cancelled(bias: Tensor, adders: list[Op]) -> bool:
        """A BN of the user's own shows by its effect: a gradient arrives, and it sums to 0."""
        after = [user for op in adders for _, user in run.users_past(op, View)]
        if any(isinstance(op, matmul.MatMul) for op in after):  # as softmax cancels a key's bias
            return False
        norms = run.gradient_norms
        return norms.get(bias, np.inf) < CANCELLED * sum(norms.get(op, 0) for op in adders)

    for bias in run.model.parameters():
        adders: list[Any] = [op for _, op in run.users_past(bias, View)]
        if adders and all(adds_to_channels(op, bias) for op in adders):
            if all(centres(*use) for op in adders for use in run.users_past(op, pooling.MaxPool2d)):
                yield run.name(bias)
        if adders and bias not in run.matrices and all(map(adds, adders)):
            if is_cancelled(bias, adders) and not any(softmax_across_the_batch(run)):
                yield run.name(bias)
