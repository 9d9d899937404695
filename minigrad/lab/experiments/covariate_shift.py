"""Put the shift back with noise after BN: does BN still help?

The paper's network of three sigmoid layers trains without BN, with it, and with Santurkar et al.'s
noise after each BN, whose mean and scale change at every step. Two shifts are measured in the last
hidden layer. One is how far a step moves the mean of each sigmoid's input, in units of that input's
deviation. The other is how far the layer's gradient turns when the earlier layers take their step.
The noise is calibrated beforehand, on other seeds, to 1.5 and 2 times the plain network's shift of
the first kind; that shift varies so much with the seed that an exact match could not be confirmed.
Rates are tuned for what is judged, the training loss averaged over the whole run. The final
accuracies use statistics estimated again, without the noise.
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
STEPS, MEASUREMENTS = 2000, 40
DOSES = (1.5, 2)  # times the plain network's shift


class Noise(nn.Module):
    """In training, s * x + m, where s and m have a new distribution for each step and unit."""

    def __init__(self, strength: float) -> None:
        super().__init__()
        self.strength = strength  # of that change; Santurkar et al. have 1

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x
        mu = self.strength * (minigrad.rand(lab.WIDTH) - 0.5)
        sigma = 1 + self.strength * 0.25 * minigrad.rand(lab.WIDTH)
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
    run.measured["mean loss"] = np.mean(run.loss)
    return run


def calibrate(bench: lab.Bench, dose: float) -> float:
    """The strength of noise that gives this many times the plain network's shift."""
    name = f"noise x{dose}"
    if name not in bench.tuned:
        seeds = lab.tuning_bench(bench, "calibrating the noise").repeats()
        plain = [trial(each, bench.tuned["plain"]["rate"], []).last("shift") for each in seeds]
        strength = 1.0
        for _ in range(3):  # the shift is nearly in proportion to the strength
            hidden = [nn.BatchNorm1d(lab.WIDTH), Noise(strength)]
            shift = trial(seeds[0], bench.tuned["BN"]["rate"], hidden).last("shift")
            strength *= dose * np.mean(plain) / shift
        bench.tuned[name] = {"strength": float(f"{strength:.2g}")}
    return bench.tuned[name]["strength"]


def run(bench: lab.Bench) -> lab.Findings:
    arms = {}

    def add(name: str, *hidden: nn.Module) -> lab.Runs:
        one_run = partial(trial, hidden=list(hidden))
        arms[name] = lab.tuned_runs(bench, name, one_run, by="mean loss")
        return arms[name]

    norm = nn.BatchNorm1d(lab.WIDTH)
    plain, bn = add("plain"), add("BN", norm)
    noisy, noisier = (add(f"noisy BN x{d}", norm, Noise(calibrate(bench, d))) for d in DOSES)

    shift = {name: runs.last("shift") for name, runs in arms.items()}
    loss = {name: runs.last("mean loss") for name, runs in arms.items()}
    speed: dict[str, Any] = {"by": "mean loss", "lower": True, "style": ".3f"}
    *_, helps, as_much, still = checks = [
        lab.beats(
            "BN lowers the shift", bn, plain, by="shift", lower=True, style=".3f", setup=True
        ),
        lab.keeps_up("The noise restores the shift", noisy, plain, by="shift", setup=True),
        lab.beats("BN has a lower mean training loss than plain", bn, plain, **speed, setup=True),
        lab.beats("So has noisy BN", noisy, plain, **speed, part="with the shift put back"),
        lab.keeps_up(
            "Noisy BN keeps up with BN", noisy, bn, **speed, part="for keeping the whole gain"
        ),
        lab.beats(
            "With twice the shift, BN still beats plain",
            noisier,
            plain,
            **speed,
            part="with twice the shift",
        ),
    ]

    def each(name: str) -> str:
        return ", ".join(f"{runs.last(name).mean():#.2g}" for runs in arms.values())

    return lab.Findings(
        answer=f"With the shift put back, BN {helps.relation} the plain network in mean training "
        f"loss, and {as_much.relation} BN without the noise; with twice the shift, it "
        f"{still.relation} the plain network.",
        summary=f"Without BN, with it and with the two noises, a step shifts the inputs by "
        f"{each('shift')} deviations. The training loss is {each('mean loss')} over the whole run, "
        f"and {each('loss')} over its last tenth.",
        checks=checks,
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
