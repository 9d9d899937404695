"""The rules that read a model and its graph."""

from collections.abc import Iterator
from typing import Any

from minigrad import nn
from minigrad.autograd import grad
from minigrad.engine import Op, View
from minigrad.ops import arithmetic, index, maths, reduce
from minigrad.ops.cross_entropy import CrossEntropy
from minigrad.ops.softmax import LogSoftmax, Softmax
from minigrad.probe.mistakes.passes import Pass
from minigrad.tensors.tensor import Tensor

FEWEST_VALUES = 8  # per channel; Wu and He (2018) lose 1 point at a batch of 8, 4 at 4, 11 at 2


def is_softmax(op: Op) -> bool:
    if not isinstance(op, arithmetic.Div):
        return type(op) is Softmax
    top, total = op.parents
    return isinstance(top, maths.Exp) and isinstance(total, reduce.Sum) and total.parents[0] is top


def takes_scores(run: Pass, node: Any, op: Op | None) -> bool:
    """Whether this use of a node is cross-entropy's, or nll_loss's."""
    if op is None:  # with no loss to look at, a classifier's is assumed
        return not run.has_loss and len(run.outputs) == 1
    if isinstance(op, arithmetic.Sub):  # log_softmax, which starts by subtracting the maximum
        after = run.users[op]
        return op.parents[1] is None and any(isinstance(user, maths.Exp) for user in after)
    is_nll = isinstance(op, arithmetic.Neg) and isinstance(node, index.Index)
    return is_nll or isinstance(op, CrossEntropy | LogSoftmax)


def untrained_statistics(run: Pass) -> Iterator[str]:
    """This BN is in eval mode, but its running mean and variance are still 0 and 1, so it does
    not normalise. Call model.train() to train it, load its state, or measure the statistics with
    nn.utils.set_population_statistics(model, batches)."""
    for layer, _, _ in run.norms:
        mean, variance = layer.running_mean, layer.running_var
        if not layer.training and mean is not None and variance is not None:
            if not mean.any() and (variance == 1).all():
                yield run.name(layer)


def frozen_but_moving(run: Pass) -> Iterator[str]:
    """The parameters are frozen, but this BN is in training mode, so its running statistics still
    move. Call .eval() on the frozen part, again after each model.train()."""
    for layer, _, behind_frozen in run.norms:
        own = list(layer.parameters())
        frozen = not any(p.requires_grad for p in own) if own else behind_frozen
        if frozen and layer.training and layer.track_running_stats and layer.momentum != 0:
            yield run.name(layer)


def few_values_per_channel(run: Pass) -> Iterator[str]:
    """This BN takes its mean and variance from so few values that they are mostly noise. Use a
    larger batch, or GroupNorm or LayerNorm, which do not depend on the batch."""
    for layer, values, _ in run.norms:
        if values < FEWEST_VALUES and (layer.training or layer.running_mean is None):
            yield f"{run.name(layer)} ({values} values)"


def softmax_before_cross_entropy(run: Pass) -> Iterator[str]:
    """Softmax gives probabilities, but cross_entropy takes raw scores and nll_loss takes
    logarithms, so learning would be slow. Remove the softmax while training. If your loss does
    take probabilities, show it to lint with loss=."""

    for op in filter(is_softmax, run.ops):
        if any(takes_scores(run, *use) for use in run.users_past(op, View)):
            yield "the output"


def hidden_from_the_model(run: Pass) -> Iterator[str]:
    """The model does not know of this, so parameters(), state_dict() and eval() miss it. Keep
    layers in an nn.ModuleList or as attributes, not in a plain list or dict; wrap tensors in
    nn.Parameter; and make both in __init__."""
    known = {*run.model.modules(), *run.model.parameters()}
    for member in run.paths:
        if member not in known and isinstance(member, nn.Module):
            known |= {*member.modules(), *member.parameters()}
            if member.state_dict() or any(isinstance(m, nn.Dropout) for m in member.modules()):
                yield run.name(member)
    for leaf in run.users:
        if isinstance(leaf, Tensor) and leaf not in known:
            if leaf in run.paths or not run.has_loss:  # a loss may have parameters of its own
                yield run.paths.get(leaf, f"a tensor of shape {leaf.array.shape}")


def no_gradient(run: Pass) -> Iterator[str]:
    """No gradient reaches this, so it never trains. Either forward does not use it, or its result
    leaves the graph through .detach(), .data, .item(), argmax, no_grad() or NumPy."""
    trained = [p for p in run.model.parameters() if p.requires_grad]
    grads: Any = [None] * len(trained)
    if trained and run.outputs:
        seeds = [y.new_ones(y.shape) for y in run.outputs]
        grads = grad(run.outputs, trained, seeds, retain_graph=True, allow_unused=True)
    yield from (run.name(p) for p, gradient in zip(trained, grads) if gradient is None)
