"""The one training loop, and what it measures."""

import itertools
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

import minigrad
from minigrad import Tensor, nn, optim
from minigrad.lab.bench import Bench
from minigrad.lab.examples import Examples
from minigrad.nn import functional as F

Array = NDArray[Any]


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


class Runs(list[Run]):
    """One arm of an experiment: a run for each seed."""

    @property
    def final(self) -> Array:
        """Each seed's last accuracy."""
        return self.last("accuracy")

    def last(self, curve: str) -> Array:
        return np.array([getattr(run, curve)[-1] for run in self])

    def measured(self, name: str) -> Array:
        return np.array([run.measured[name] for run in self])

    def until(self, accuracy: float | Array, curve: str) -> Array:
        """The "steps" or "seconds" that each seed took to an accuracy; infinity for never."""
        reached = np.array([run.accuracy for run in self]) >= np.reshape(accuracy, (-1, 1))
        cost = np.array([getattr(run, curve) for run in self])
        return np.asarray(np.where(reached, cost, np.inf).min(axis=1))

    def numbers(self) -> dict[str, Any]:
        """Everything but the models, with a row for each seed."""
        curves = ("accuracy", "loss", "seconds", "diverged")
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
    points: int = 1,
    watch: Callable[[int, Tensor, Tensor], None] | None = None,
) -> Run:
    """SGD on the cross-entropy, with a test at `points` evenly spaced steps.

    `schedule` maps the fraction of the run that is done to a factor on the rate.
    `watch(step, x, y)` is called between each backward pass and its update; steps count from 0.
    A run stops learning once its loss is not finite, and keeps the accuracy that it then has.
    """
    from tqdm import tqdm

    optimizer = optim.SGD(model.parameters(), rate, momentum=momentum, weight_decay=weight_decay)
    batches = bench.train.shuffled(batch, bench.seed)
    run = Run(model, sorted({math.ceil(steps * (i + 1) / points) for i in range(points)}))
    seconds = 0.0
    bar = tqdm(desc=bench.label, total=steps, unit="step", leave=False, disable=None)
    with bar, np.errstate(all="ignore"):  # overflow is a result here
        for first, last in zip([0, *run.steps], run.steps):
            model.train()
            total, start = 0.0, time.perf_counter()
            for step in range(first, last):
                x, y = next(batches)
                loss = F.cross_entropy(model(x), y)
                total += loss.item()
                run.diverged |= not math.isfinite(total)
                if run.diverged:
                    total = math.nan
                    break
                optimizer.zero_grad()
                loss.backward()
                if watch:
                    watch(step, x, y)
                optimizer.param_groups[0]["lr"] = rate * schedule(step / steps)
                optimizer.step()
                bar.update()
            seconds += time.perf_counter() - start
            run.seconds.append(seconds)
            run.loss.append(total / (last - first))
            run.accuracy.append(accuracy(predict(model, bench.test), bench.test))
            bar.set_postfix_str(f"{run.accuracy[-1]:.1f}%", refresh=False)
    return run


def predict(model: nn.Module, examples: Examples) -> Array:
    """The scores (N, 10) of a model, which is left in eval mode."""
    model.eval()
    with minigrad.no_grad(), np.errstate(all="ignore"):
        return np.concatenate([model(x).numpy() for x, _ in examples.in_order()])


def accuracy(scores: Array, examples: Examples) -> float:
    """In %."""
    return 100 * float(np.mean(scores.argmax(axis=1) == examples.labels))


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
