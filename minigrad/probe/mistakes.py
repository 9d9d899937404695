"""The mistakes that train silently. Each rule yields the places where it finds its own."""

import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterator
from html import escape
from typing import Any, NamedTuple

from minigrad import nn
from minigrad.autograd import grad
from minigrad.autograd.borrowing import borrowed
from minigrad.engine import Op, View
from minigrad.nn.criteria import Loss
from minigrad.nn.members import copied, tensors_in
from minigrad.nn.normalization import BatchNorm
from minigrad.ops import arithmetic, batch_norm, conv, index, maths, matmul, pooling, reduce
from minigrad.ops.cross_entropy import CrossEntropy
from minigrad.ops.softmax import LogSoftmax, Softmax
from minigrad.probe.walk import check_model, parents_of, visible_ops
from minigrad.tensors.switches import enable_grad, naive
from minigrad.tensors.tensor import Tensor
from minigrad.utils.table import as_html, printable

FEWEST_VALUES = 8  # per channel; Wu and He (2018) lose 1 point at a batch of 8, 4 at 4, 11 at 2


class Normalised(NamedTuple):
    """One call of a BN layer."""

    layer: BatchNorm
    values: int  # per channel
    behind_frozen: bool  # parameters came before it, and none of them trains


class Pass:
    """One forward pass through a borrowed model, and its graph."""

    def __init__(
        self, model: nn.Module, paths: dict[Any, str], inputs: Any, loss: Callable[..., Any] | None
    ) -> None:
        self.model, self.paths, self.has_loss = model, paths, loss is not None
        self.norms: list[Normalised] = []
        self.met_parameters = False
        for member in paths:
            if isinstance(member, nn.Module):
                member.register_forward_hook(self.called)
        result = model(*inputs)
        self.outputs = [y for y in tensors_in(loss(result) if loss else result) if y.tracked]
        self.ops = visible_ops(y.grad_fn for y in self.outputs)
        self.users: defaultdict[Any, list[Op | None]] = defaultdict(list)  # None is the caller
        for op in self.ops:
            for parent in parents_of(op):
                self.users[parent].append(op)
        for y in self.outputs:
            self.users[y.grad_fn or y].append(None)

    def called(self, layer: nn.Module, inputs: Any, output: Any) -> None:
        if isinstance(layer, BatchNorm) and isinstance(output, Tensor) and output.numel():
            behind_frozen = self.met_parameters and not output.tracked
            self.norms.append(Normalised(layer, output.numel() // output.shape[1], behind_frozen))
        self.met_parameters |= bool(layer._own_parameters())

    def users_past(self, node: Any, kinds: Any) -> Iterator[tuple[Any, Op | None]]:
        """The ops that use a node, looking through those of some kinds; each with its input."""
        for user in self.users.get(node, ()):
            yield from self.users_past(user, kinds) if isinstance(user, kinds) else [(node, user)]

    def name(self, member: Any) -> str:
        return self.paths[member] or "(model)"


def bias_before_batch_norm(run: Pass) -> Iterator[str]:
    """BN subtracts the mean, and this bias with it, so it has no effect and cannot learn.
    Pass bias=False: BN's own beta does that job."""

    def adds_to_channels(op: Op | None, bias: Tensor) -> bool:
        if isinstance(op, conv.Conv2d | matmul.Linear):
            return op.parents[2] is bias and (isinstance(op, conv.Conv2d) or len(op.shape) == 2)
        if not isinstance(op, arithmetic.Add):
            return False
        return all(
            n == 1 or axis == 1 for axis, n in enumerate(bias.shape, len(op.shape) - bias.ndim)
        )

    def centres(node: Any, op: Op | None) -> bool:
        if not isinstance(op, batch_norm.BatchNorm) or op.parents[0] is not node:
            return False
        return op.training or not run.model.training

    for bias in run.model.parameters():
        adders = run.users.get(bias, [])
        if adders and all(adds_to_channels(op, bias) for op in adders):
            if all(centres(*use) for op in adders for use in run.users_past(op, pooling.MaxPool2d)):
                yield run.name(bias)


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

    def is_softmax(op: Op) -> bool:
        if not isinstance(op, arithmetic.Div):
            return type(op) is Softmax
        top, total = op.parents
        return (
            isinstance(top, maths.Exp) and isinstance(total, reduce.Sum) and total.parents[0] is top
        )

    def misuses(node: Any, op: Op | None) -> bool:
        if op is None:  # with no loss to look at, a classifier's is assumed
            return not run.has_loss and len(run.outputs) == 1
        if isinstance(op, arithmetic.Sub):  # log_softmax, which starts by subtracting the maximum
            after = run.users[op]
            return op.parents[1] is None and any(isinstance(user, maths.Exp) for user in after)
        is_nll = isinstance(op, arithmetic.Neg) and isinstance(node, index.Index)
        return is_nll or isinstance(op, CrossEntropy | LogSoftmax)

    for op in filter(is_softmax, run.ops):
        if any(misuses(*use) for use in run.users_past(op, View)):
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


RULES = [
    hidden_from_the_model,
    no_gradient,
    softmax_before_cross_entropy,
    untrained_statistics,
    frozen_but_moving,
    few_values_per_channel,
    bias_before_batch_norm,
]


class Finding(NamedTuple):
    """One kind of mistake: the rule's name, the places, and what to do."""

    rule: str
    places: list[str]
    advice: str


class Findings(list[Finding]):
    """What `lint` returns: a list, which is empty if all is well."""

    def __repr__(self) -> str:
        blocks = [
            f"{rule}: {printable(', '.join(places))}\n"
            + textwrap.fill(advice, 88, initial_indent="    ", subsequent_indent="    ")
            for rule, places, advice in self
        ]
        return "\n".join(blocks) or "No mistakes found in the model; lint cannot see the loop."

    def _repr_html_(self) -> str:
        blocks = [
            f"<p><b>{rule}</b>: <code>{escape(printable(', '.join(places)))}</code><br>"
            f"{escape(advice)}</p>"
            for rule, places, advice in self
        ]
        return as_html("".join(blocks) or f"<p>{self!r}</p>")


def lint(model: nn.Module, *inputs: Any, loss: Callable[..., Any] | None = None) -> Findings:
    """Find the mistakes that train silently, from one pass over a batch in the model's own mode.

    `loss` maps the model's output to the loss. Without it, cross-entropy is assumed.
    """
    check_model("lint", model, inputs)
    if isinstance(loss, Loss):
        raise TypeError("loss gets only the output: write loss=lambda output: criterion(output, y)")
    with borrowed(model) as paths, enable_grad(), naive(False):
        run = Pass(model, paths, copied(inputs), loss)
        found = {rule: list(dict.fromkeys(rule(run))) for rule in RULES}
    return Findings(
        Finding(rule.__name__, places, " ".join((rule.__doc__ or "").split()))
        for rule, places in found.items()
        if places
    )
