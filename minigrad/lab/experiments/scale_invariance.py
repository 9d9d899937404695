"""Scale the weights by a: is the output unchanged, and the gradient 1/a?

The first layer's weights in the paper's network are multiplied by a, and one batch goes forward
and backward in float64. The identity is exact only for epsilon = 0, so BN runs with a negligible
epsilon and with its default. Nothing is trained, and the seed hardly matters.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

import minigrad
from minigrad import lab, nn
from minigrad.lab import plotting

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CLAIM = (
    "BN((aW)u) = BN(Wu), and the gradient for aW is 1/a times the gradient for W "
    "(Ioffe & Szegedy 2015, section 3.3)."
)
SCALES = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0, 1000.0)
TOLERANCE = 1e-9


def scaled(bench: lab.Bench, norm: nn.Module, a: float) -> tuple[lab.Array, lab.Array]:
    """The network's output and its first weight's gradient, with that weight multiplied by a."""
    model = lab.mlp(norm, nn.Sigmoid(), seed=bench.seed).double()
    with minigrad.no_grad():
        next(model.parameters()).mul_(a)
    x, y = next(bench.train.shuffled(60, bench.seed))
    return model(x.double()).detach().numpy(), lab.weight_gradients(model, x.double(), y)[0]


def run(bench: lab.Bench) -> lab.Findings:
    norms = {
        "plain": nn.Identity(),
        "BN, epsilon 1e-30": nn.BatchNorm1d(lab.WIDTH, eps=1e-30),
        "BN, epsilon 1e-5": nn.BatchNorm1d(lab.WIDTH),
    }
    size = np.linalg.norm
    change, ratio, error = {}, {}, {}
    for arm, norm in norms.items():
        output, gradient = scaled(bench, norm, 1)
        outputs, gradients = zip(*(scaled(bench, norm, a) for a in SCALES))
        change[arm] = [size(other - output) / size(output) for other in outputs]
        ratio[arm] = [size(other) / size(gradient) for other in gradients]
        error[arm] = [size(a * g - gradient) / size(gradient) for a, g in zip(SCALES, gradients)]

    _, exact, default = norms
    worst_change, worst_error = max(change[exact]), max(error[exact])
    checks = [
        lab.Check(
            f"{statement}, to {TOLERANCE:g} of its size",
            bool(worst < TOLERANCE),
            f"at worst {worst:.1e}",
            part=part,
        )
        for statement, worst, part in [
            ("The output is unchanged", worst_change, "for the output"),
            ("The gradient is 1/a times what it was", worst_error, "for the gradient"),
        ]
    ]
    yes = "Weights times a give the same output and 1/a of the gradient, if epsilon is negligible."
    return lab.Findings(
        answer=yes if lab.together(checks).holds else "The identity does not hold here.",
        summary=f"For a from {SCALES[0]:g} to {SCALES[-1]:g} the output changes by at most "
        f"{worst_change:.0e} of its size; with the default epsilon, by {change[default][0]:.0%} "
        f"at a = {SCALES[0]:g}.",
        checks=checks,
        table=[
            {"network": arm, "a": f"{a:g}", "relative change in the output": f"{moved:.1e}"}
            | {"gradient's size, against a = 1": f"{factor:.4g}"}
            for arm in norms
            for a, moved, factor in list(zip(SCALES, change[arm], ratio[arm]))[::2]
        ],
        settings={"seeds": 1, "dtype": "float64"},
        numbers={"scales": SCALES, "change": change, "ratio": ratio},
    )


def plot(figure: Figure, numbers: dict[str, Any]) -> None:
    output, gradient = plotting.panels(figure, 2)
    scales = numbers["scales"]
    gradient.plot(scales, 1 / np.array(scales), color="lightgrey", linewidth=7, label="1/a")
    plotting.lines(output, scales, numbers["change"], ylabel="relative change in the output")
    plotting.lines(gradient, scales, numbers["ratio"], ylabel="gradient's size, against a = 1")
    output.set_yscale("symlog", linthresh=1e-16)  # logarithmic, but with room for zero
    output.set(title="Output", ylim=(0, 3), yticks=[0, 1e-12, 1e-8, 1e-4, 1])
    gradient.set(title="Gradient of the scaled weights", yscale="log")
    for axes in output, gradient:
        axes.set_xlabel("a, the factor on the first layer's weights")
        plotting.log_ticks(axes, scales)
