"""The one training loop, and what it measures."""

import itertools
import math
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import minigrad
from minigrad import Tensor, nn, optim
from minigrad.lab.bench import MARGIN, Bench
from minigrad.lab.examples import Examples
from minigrad.nn import functional as F

Array = NDArray[Any]
Loss = Callable[[Tensor, Tensor], Tensor]


@dataclass
class Run:
    """One trained model. The curves have a value for each of `steps`."""

    model: nn.Module
    steps: list[int]
    accuracy: list[float] = field(default_factory=list)  # on the bench's test set, in %
    loss: list[float] = field(default_factory=list)  # in training, the mean since the last point
    seconds: list[float] = field(default_factory=list)  # of training, without the tests
    diverged: bool = False
    measured: dict[str, Any] = field(default_factory=dict)  # whatever else an experiment records
    test_loss: list[float] = field(default_factory=list)

    def last(self, name: str) -> Any:
        """Something that was measured, or the end of a curve."""
        if name == "accuracy" and "final" in self.measured:
            name = "final"
        return self.measured[name] if name in self.measured else getattr(self, name)[-1]


class Runs(list[Run]):
    """One arm of an experiment: a run for each seed."""

    def __init__(self, runs: Iterable[Run] = (), arm: str = "", margin: float = MARGIN) -> None:
        super().__init__(runs)
        self.arm, self.margin = arm, margin

    @property
    def final(self) -> Array:
        """Each seed's last accuracy, or what was measured as "final" in its place."""
        return self.last("accuracy")

    def last(self, name: str) -> Array:
        return np.array([run.last(name) for run in self])

    def measured(self, name: str) -> Array:
        return np.array([run.measured[name] for run in self])

    def until(self, accuracy: float | Array, curve: str) -> Array:
        """The "steps" or "seconds" that each seed took to an accuracy; infinity for never."""
        runs = self[: np.size(accuracy)] if np.size(accuracy) > 1 else self  # each has its own goal
        goals = np.reshape(accuracy, (-1, 1))[: len(runs)]
        reached = np.array([run.accuracy for run in runs]) >= goals
        cost = np.array([getattr(run, curve) for run in runs])
        return np.asarray(np.where(reached, cost, np.inf).min(axis=1))

    def numbers(self) -> dict[str, Any]:
        """Everything but the models, with a row for each seed."""
        curves = ("accuracy", "loss", "test_loss", "seconds", "diverged")
        return (
            {"steps": self[0].steps, "final": self.final}
            | {name: [getattr(run, name) for run in self] for name in curves}
            | {name: self.measured(name) for name in self[0].measured}
        )


def falling(done: float) -> float:
    """A rate that falls in a line to zero keeps the last steps' noise out of the final accuracy."""
    return 1 - done


def constant(done: float) -> float:
    return 1.0


def ever_wider(steps: int, points: int, first: float) -> list[int]:
    """Steps that are evenly spaced on a logarithmic axis, from this fraction of the run."""
    return sorted({math.ceil(steps * share) for share in np.geomspace(first, 1, points)})


def train(
    bench: Bench,
    model: nn.Module,
    steps: int,
    rate: float,
    *,
    batch: int = 60,
    momentum: float = 0.0,
    weight_decay: float = 0.0,
    schedule: Callable[[float], float] = falling,
    points: int | Sequence[int] = 1,
    watch: Callable[[int, Tensor, Tensor], None] | None = None,
    optimizer: Callable[..., optim.Optimizer] | None = None,
    loss: Loss = F.cross_entropy,
) -> Run:
    """Train, with a test at `points` evenly spaced steps, or at those listed.

    `optimizer(parameters, lr=rate)` replaces SGD with its `momentum` and `weight_decay`.
    `schedule` maps the fraction of the run that is done to a factor on the rate.
    `watch(step, x, y)` is called between each backward pass and its update; steps count from 0.
    A run stops learning once its loss is not finite, and keeps the accuracy that it then has.
    """
    from tqdm import tqdm

    optimizer = optimizer or partial(optim.SGD, momentum=momentum, weight_decay=weight_decay)
    descent = optimizer(model.parameters(), lr=rate)
    rates = [group["lr"] for group in descent.param_groups]
    batches = bench.train.shuffled(batch, bench.seed)
    if isinstance(points, int):
        points = [math.ceil(steps * (i + 1) / points) for i in range(points)]
    run = Run(model, sorted({*points, steps}))
    seconds = 0.0
    hidden = False if "ipykernel" in sys.modules else None  # None: unless there is a terminal
    bar = tqdm(desc=bench.label, total=steps, unit="step", leave=False, disable=hidden)
    compiled = minigrad.compile(model)  # gives the same bits, sooner
    with bar, np.errstate(all="ignore"), warnings.catch_warnings():  # overflow is a result here
        warnings.filterwarnings("ignore", ".* runs plainly, not compiled")  # nobody asked for it
        for first, last in zip([0, *run.steps], run.steps):
            model.train()
            total, start = 0.0, time.perf_counter()
            for step in range(first, last):
                x, y = next(batches)
                error = loss_of(compiled(x), y, loss)
                total += error.item()
                run.diverged |= not math.isfinite(total)
                if run.diverged:
                    total = math.nan
                    break
                descent.zero_grad()
                error.backward()
                if watch:
                    watch(step, x, y)
                for group, full in zip(descent.param_groups, rates):
                    group["lr"] = full * schedule(step / steps)
                descent.step()
                bar.update()
            seconds += time.perf_counter() - start
            run.seconds.append(seconds)
            run.loss.append(total / (last - first))
            scores = predict(model, bench.test)
            run.accuracy.append(accuracy(scores, bench.test, loss))
            run.test_loss.append(mean_loss(scores, bench.test, loss))
    return run


def predict(model: nn.Module, examples: Examples) -> Array:
    """The outputs (N, ...) of a model, which is left in eval mode."""
    model.eval()
    with minigrad.no_grad(), np.errstate(all="ignore"):
        return np.concatenate([model(x).numpy() for x, _ in examples.in_order()])


def accuracy(scores: Array, examples: Examples, loss: Loss | None = None) -> float:
    """In %, or NaN if the labels are not classes. A single score is for the second of two."""
    if examples.labels.dtype.kind == "f":
        return math.nan
    if scores[0].size > 1:
        return 100 * float(np.mean(scores.argmax(axis=1) == examples.labels))
    even = 0.5 if isinstance(loss, nn.BCELoss) or loss is F.binary_cross_entropy else 0
    return 100 * float(np.mean((scores.ravel() > even) == examples.labels))


def mean_loss(scores: Array, examples: Examples, loss: Loss) -> float:
    if not np.isfinite(scores).all():
        return math.nan
    with minigrad.no_grad():
        return float(loss_of(minigrad.tensor(scores), examples.targets(), loss).item())


def loss_of(scores: Tensor, y: Tensor, loss: Loss) -> Tensor:
    """Targets take their outputs' shape: (n, 1) against (n,) would broadcast to (n, n)."""
    return loss(scores, y.reshape(scores.shape).float() if y.numel() == scores.numel() else y)


def set_population_statistics(bench: Bench, model: nn.Module) -> None:
    """The paper's Algorithm 2, over 100 training batches."""
    batches = itertools.islice(bench.train.shuffled(60, bench.seed), 100)
    nn.utils.set_population_statistics(model, batches)


def weight_gradients(model: nn.Module, x: Tensor, y: Tensor) -> list[Array]:
    """The loss's gradient for each Linear's weight, flattened. Leaves `.grad` alone."""
    weights = [layer.weight for layer in model.modules() if isinstance(layer, nn.Linear)]
    gradients = minigrad.autograd.grad(F.cross_entropy(model(x), y), weights)
    return [gradient.numpy().astype(np.float64).ravel() for gradient in gradients]


def cosine(a: Array, b: Array) -> float:
    """1 for vectors that point the same way; 0 at right angles, or if either is zero."""
    return float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b) or 1))
