"""The mistakes that train silently.

A rule is a function of a `Pass` that yields the places where it finds its mistake. Its docstring is
its advice. Those in `structure` read the model and its graph, and those in `behaviour` measure it.
"""

import textwrap
from collections.abc import Callable, Sequence
from html import escape
from typing import Any, NamedTuple

from minigrad import nn
from minigrad.autograd.borrowing import borrowed
from minigrad.nn.criteria import Loss
from minigrad.probe.mistakes import behaviour, structure
from minigrad.probe.mistakes.passes import Pass, Unmeasurable
from minigrad.probe.walk import check_model
from minigrad.tensors.switches import enable_grad, naive
from minigrad.utils.table import as_html, for_console, printable

RULES = {
    structure.hidden_from_the_model: "layers that the model does not know of",
    structure.no_gradient: "parameters without a gradient",
    behaviour.not_finite: "NaN in the output",
    behaviour.constant_weights: "constant weights",
    behaviour.saturated: "saturated activations",
    behaviour.vanishing_gradient: "a vanishing gradient",
    behaviour.no_nonlinearity: "a missing nonlinearity",
    behaviour.activation_on_scores: "an activation on the scores",
    structure.softmax_before_cross_entropy: "softmax before cross-entropy",
    behaviour.softmax_across_the_batch: "softmax across the batch",
    behaviour.reshape_mixes_examples: "a reshape that mixes examples",
    behaviour.dropout_in_eval_mode: "dropout in eval mode",
    structure.untrained_statistics: "BN with untrained statistics",
    structure.frozen_but_moving: "frozen BN that still moves",
    structure.few_values_per_channel: "BN on too few values",
    behaviour.bias_before_batch_norm: "a bias before BN",
}


class Finding(NamedTuple):
    """One kind of mistake: the rule's name, the places, and what to do."""

    rule: str
    places: list[str]
    advice: str


class Findings(list[Finding]):
    """What `lint` returns: a list, which is empty if all is well."""

    skipped: Sequence[str] = ()  # what could not be looked for in this model and batch

    def remarks(self) -> list[str]:
        sought = ", ".join(title for title in RULES.values() if title not in self.skipped)
        clean = f"No mistakes found. lint looked for: {sought}. It cannot see your training loop."
        skipped = f"With this model and batch, it could not look for: {', '.join(self.skipped)}."
        return [clean] * (not self) + [skipped] * bool(self.skipped)

    def __repr__(self) -> str:
        blocks = [
            f"{rule}: {printable(', '.join(places))}\n"
            + textwrap.fill(advice, 88, initial_indent="    ", subsequent_indent="    ")
            for rule, places, advice in self
        ]
        text = "\n".join(blocks + [textwrap.fill(remark, 88) for remark in self.remarks()])
        return for_console(text)(text)

    def _repr_html_(self) -> str:
        blocks = [
            f"<p><b>{rule}</b>: <code>{escape(printable(', '.join(places)))}</code><br>"
            f"{escape(advice)}</p>"
            for rule, places, advice in self
        ]
        return as_html("".join(blocks + [f"<p>{remark}</p>" for remark in self.remarks()]))


def lint(model: nn.Module, *inputs: Any, loss: Callable[..., Any] | None = None) -> Findings:
    """Find the mistakes that train silently, from a few passes over one batch.

    `loss` maps the model's output to the loss. Without it, cross-entropy is assumed.
    """
    check_model("lint", model, inputs)
    if isinstance(loss, Loss):
        raise TypeError("loss gets only the output: write loss=lambda output: criterion(output, y)")
    findings = Findings()
    with borrowed(model) as paths, enable_grad(), naive(False):
        run = Pass(model, paths, inputs, loss)
        for rule, title in RULES.items():
            try:
                if places := list(dict.fromkeys(rule(run))):
                    advice = " ".join((rule.__doc__ or "").split())
                    findings.append(Finding(rule.__name__, places, advice))
            except Unmeasurable:
                findings.skipped = [*findings.skipped, title]
    return findings
