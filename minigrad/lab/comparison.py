"""The lab's method as one call: tune each arm alike, train it on several seeds, and judge."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, overload

import minigrad
from minigrad import optim
from minigrad.lab import own_files, runner, tasks
from minigrad.lab.bench import Bench
from minigrad.lab.findings import Check, Findings, listed, spread
from minigrad.lab.judging import FACTOR, beats
from minigrad.lab.result import Result
from minigrad.lab.tasks import Maker, Task
from minigrad.lab.training import Loss, Run, Runs, falling, train
from minigrad.lab.tuning import cost, tuned_runs

STEPS, POINTS = 1000, 10
RATES = (0.001, 0.01, 0.1, 1.0)  # wide enough to start from with any optimizer


@overload
def compare(arms: Mapping[str, Maker], data: Bench, **options: Any) -> Findings: ...
@overload
def compare(arms: Mapping[str, Maker], data: Any, **options: Any) -> Result: ...
def compare(  # type: ignore[misc]
    arms: Mapping[str, Maker],
    data: Any,
    *,
    test: Any = None,
    optimizer: Callable[..., optim.Optimizer] = optim.SGD,
    loss: Loss | None = None,
    steps: int | None = None,
    epochs: int | None = None,
    batch_size: int = 60,
    rates: Sequence[float] = RATES,
    schedule: Callable[[float], float] = falling,
    margin: float | None = None,
    seed: int = 0,
    download: bool = False,
) -> Findings:
    """Does the first arm do better than each of the others? Each is a function that makes a model.

    `data` and `test` are each a pair (inputs, labels), a Dataset or a folder of pictures; `data`
    may also be a data set's name, or the bench of an experiment. docs/compare.md has the rest.
    """
    runner.check_options(seed, steps=steps, epochs=epochs, batch_size=batch_size)
    if steps and epochs:
        raise ValueError("give steps or epochs, not both")
    if not len(rates) or not all(0 < rate < math.inf for rate in rates):
        raise ValueError(f"rates must be positive numbers, got {rates}")
    if margin is not None and not 0 <= margin < math.inf:
        raise ValueError(f"margin must be zero or more, got {margin}")
    task = tasks.prepare(arms, data, test, loss, optimizer, download)
    batch = min(batch_size, len(task.train))
    length = steps or (math.ceil(epochs * len(task.train) / batch) if epochs else STEPS)

    def trial(bench: Bench, rate: float, arm: str) -> Run:
        minigrad.manual_seed(bench.seed)
        return train(
            task.as_taken_by(arm, bench),
            arms[arm](),
            bench.steps(length),
            rate,
            batch=batch,
            schedule=schedule,
            points=bench.points(POINTS),
            optimizer=optimizer,
            loss=task.loss,
        )

    def experiment(bench: Bench) -> Findings:
        runs = {a: tuned_runs(bench, a, partial(trial, arm=a), rates, by=task.by) for a in arms}
        settings = {"steps": bench.steps(length), "batch": batch}
        return replace(judged(runs, bench, task, margin), settings=settings)

    if isinstance(data, Bench):  # whoever runs the experiment adds the seeds
        return experiment(data)
    first, *others = arms
    result = runner.conclude(
        experiment,
        Bench(task.train, task.test, seed, verbose=True),
        name="-".join(re.findall(r"\w+", " vs ".join(arms).lower()))[:80],
        question=f"How does {first} compare with {listed(others)}?",
        claim=f"{first} does better than {listed(others)}.",
        method=f"Each model trains with {name_of(optimizer)} on {name_of(task.loss)} for "
        f"{length:,} steps of {batch} examples, at the rate that did best on a fifth of the "
        "training set. On each seed, all see the same examples in the same order.",
        data=task.description,
        plot=None,
        built_in=False,
    )
    if len(task.test) < 200:
        result.caveat = f"The test set has only {len(task.test)} examples; others may disagree."
    for listener in own_files.listeners:
        listener(result)
    return result


def judged(runs: dict[str, Runs], bench: Bench, task: Task, margin: float | None) -> Findings:
    """The first arm against each of the others."""
    classes = task.by == "accuracy"
    options: dict[str, Any] = {"by": task.by, "lower": not classes, "margin": margin}
    options["style"] = style = ".2f" if classes else ".3g"
    if not classes and margin is None:
        if any((each.last(task.by) < 0).any() for each in runs.values()):
            options["margin"] = 0  # a loss that can be negative has no ratio
        else:
            options["factor"] = FACTOR
    first, *others = runs
    checks = {
        arm: beats(f"{first} beats {arm}", runs[first], runs[arm], part=f"against {arm}", **options)
        for arm in others
    }
    final = {arm: each.last(task.by) for arm, each in runs.items()}
    heading = "test accuracy, %" if classes else "test loss"
    means = listed(f"{spread(seeds.mean(), style)} for {arm}" for arm, seeds in final.items())
    return Findings(
        answer=f"{first} {listed(f'{check.relation} {arm}' for arm, check in checks.items())}.",
        summary=f"The mean test {'accuracy in %' if classes else 'loss'} is {means}.",
        checks=[learns(runs, task, style), *checks.values()],
        table=[
            {"model": arm, "rate": f"{bench.tuned[arm]['rate']:g}", "seeds": str(len(each))}
            | {
                heading: spread(final[arm], style),
                "training loss": spread(each.last("loss"), ".3g"),
            }
            for arm, each in runs.items()
        ],
        settings={},
        numbers={"compared by": task.by, "arms": runs},
        runs=runs,
    )


def learns(runs: dict[str, Runs], task: Task, style: str) -> Check:
    """Models that learn nothing would draw level, and that would say nothing about them."""
    best = min(runs.values(), key=lambda each: cost(each, task.by))
    options: dict[str, Any] = {} if task.by == "accuracy" else {"lower": True, "margin": 0}
    statement = "The best model beats a constant guess"
    return beats(statement, best, task.guess(), by=task.by, style=style, setup=True, **options)


def name_of(function: Any) -> str:
    function = getattr(function, "func", function)
    name = getattr(function, "__name__", type(function).__name__)
    return "the given function" if name == "<lambda>" else str(name)
