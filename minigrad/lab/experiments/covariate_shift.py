"""Put the shift back with noise after BN: does BN still help?

The paper's network of three sigmoid layers trains without BN, with it, and with Santurkar et al.'s
noise after each BN, whose mean and scale change at every step. Two shifts are measured in the last
hidden layer. One is how far a step moves the mean of each sigmoid's input, in units of that input's
deviation. The other is how far the layer's gradient turns when the earlier layers take their step.
Speed is judged by the training loss averaged over the whole run, at each network's tuned rate. The
final accuracies use statistics estimated again, without the noise.
"""

from __future__ import annotations

import copy
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

import minigrad
from minigrad import Tensor, lab, nn
from minigrad.lab import plotting

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CLAIM = (
    "BN does not owe its speed to less internal covariate shift, the change in a layer's inputs "
    "from step to step, as Ioffe & Szegedy 2015 held: it helps even when noise puts the shift back "
    "(Santurkar et al. 2018)."
)
STEPS, MEASUREMENTS = 3000, 60


class Noise(nn.Module):
    """In training, s * x + m, where s and m have a new distribution for each step and unit."""

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x
        mu, sigma = minigrad.rand(lab.WIDTH) - 0.5, 1 + 0.25 * minigrad.rand(lab.WIDTH)
        m = mu + 0.2 * (minigrad.rand_like(x) - 0.5)
        s = sigma + 0.1 * minigrad.randn_like(x)
        return s * x + m


def stepped(model: nn.Sequential, layers: int, rate: float) -> nn.Sequential:
    """A copy of the model whose first `layers` layers have taken their step."""
    twin = copy.deepcopy(model)
    with minigrad.no_grad():
        for parameter, moved in zip(model[:layers].parameters(), twin.parameters()):
            assert parameter.grad is not None
            moved.sub_(rate * parameter.grad)
    return twin


def shifts(model: nn.Sequential, x: Tensor, y: Tensor, rate: float, seed: int) -> list[float]:
    """Both shifts, for the step that the model is about to take."""
    last_hidden = [i for i, layer in enumerate(model) if isinstance(layer, nn.Linear)][-2]
    still, earlier, whole = (stepped(model, n, rate) for n in (0, last_hidden, len(model)))
    before, after = (net[:-2](x).detach().numpy() for net in (still, whole))
    shift = np.abs(after.mean(0) - before.mean(0)) / (before.std(0) + 1e-8)
    gradients = []
    for net in still, earlier:
        minigrad.manual_seed(seed)  # the same noise twice, so that only the step turns the gradient
        gradients.append(lab.weight_gradients(net, x, y)[-2])
    return [shift.mean(), np.degrees(np.arccos(min(lab.cosine(*gradients), 1)))]


def trial(bench: lab.Bench, rate: float, hidden: list[nn.Module]) -> lab.Run:
    model = lab.mlp(*hidden, nn.Sigmoid(), seed=bench.seed)
    steps, history = bench.steps(STEPS), []

    def watch(step: int, x: Tensor, y: Tensor) -> None:
        if step % max(steps // bench.points(MEASUREMENTS), 1) == 0:
            seed = bench.seed * steps + step
            history.append(shifts(model, x, y, rate * lab.falling(step / steps), seed))

    run = lab.train(bench, model, steps, rate, points=bench.points(10), watch=watch)
    lab.set_population_statistics(bench, model)
    run.accuracy[-1] = lab.accuracy(lab.predict(model, bench.test), bench.test)
    run.measured.update(zip(["shift", "turn"], np.mean(history, axis=0)))
    return run


def run(bench: lab.Bench) -> lab.Findings:
    layers: dict[str, list[nn.Module]] = {
        "plain": [],
        "BN": [nn.BatchNorm1d(lab.WIDTH)],
        "noisy BN": [nn.BatchNorm1d(lab.WIDTH), Noise()],
    }
    arms = {arm: lab.tuned_runs(bench, arm, partial(trial, hidden=layers[arm])) for arm in layers}

    shift = {arm: runs.measured("shift") for arm, runs in arms.items()}
    loss = {arm: np.mean([run.loss for run in runs], axis=1) for arm, runs in arms.items()}
    restored = shift["noisy BN"].mean() / shift["plain"].mean()
    return lab.Findings(
        summary=f"BN takes the shift from {shift['plain'].mean():.2f} deviations a step to "
        f"{shift['BN'].mean():.3f}, and noise restores {restored:.0%} of it; the "
        f"mean training loss is {loss['plain'].mean():.2f} without BN, {loss['BN'].mean():.2f} "
        f"with it and {loss['noisy BN'].mean():.2f} with the noise.",
        checks=[
            lab.beats("The noise restores all the shift", shift["noisy BN"], shift["plain"]),
            lab.beats(
                "Noisy BN has the lower mean training loss",
                loss["noisy BN"],
                loss["plain"],
                lower=True,
                style=".3f",
            ),
        ],
        table=[
            {
                "network": arm,
                "shift, deviations": lab.spread(shift[arm], ".3f"),
                "turn, degrees": lab.spread(runs.measured("turn"), ".0f"),
                "mean training loss": lab.spread(loss[arm], ".3f"),
                "test accuracy, %": lab.spread(runs.final),
            }
            for arm, runs in arms.items()
        ],
        settings={"steps": bench.steps(STEPS)},
        numbers=arms,
    )


def plot(figure: Figure, numbers: dict[str, Any]) -> None:
    loss, shift, turn = plotting.panels(figure, 3)
    plotting.curves(loss, numbers, "loss", title="Training", ylabel="training loss", yscale="log")
    labels = {"title": "Shift of the sigmoids' inputs", "xlabel": "deviations a step"}
    plotting.dots(shift, plotting.column(numbers, "shift"), **labels)
    labels = {"title": "Turn of the layer's gradient", "xlabel": "degrees a step"}
    plotting.dots(turn, plotting.column(numbers, "turn"), **labels)
