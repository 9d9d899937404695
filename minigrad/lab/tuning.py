"""Every arm gets the same search for its settings, and the search never sees the test set."""

import itertools
import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from minigrad.lab.bench import Bench
from minigrad.lab.training import Run, Runs

RATES = (0.1, 1.0)  # where a search starts
WIDE_RATES = (1e-6, 1e-5, 1e-4, 1e-3, 0.01, *RATES)  # large weights need tiny ones
TUNING_SEED = 1000  # fixed, so that a search finds the stored settings again
FINALISTS = 2
LOWEST_RATE = 1e-12

Trial = Callable[..., Run]  # trial(bench, **settings) trains one model


def neighbours(rate: float) -> list[float]:
    """One rung down and one up on the ladder ..., 0.1, 0.3, 1, 3, 10, ..."""
    rung = round(2 * math.log10(rate))
    return [float(f"{10 ** ((rung + step) / 2):.1g}") for step in (-1, 1)]


def cost(runs: Sequence[Run], by: str) -> tuple[float, ...]:
    """Lower is better. The loss breaks ties, which a small validation set often gives."""
    main = np.mean([run.last(by) for run in runs]) * (-1 if by == "accuracy" else 1)
    loss = sum(sum(run.test_loss[-1:]) for run in runs)
    return tuple(value if math.isfinite(value) else math.inf for value in (float(main), loss))


def tune(
    bench: Bench,
    arm: str,
    trial: Trial,
    rates: Sequence[float] = RATES,
    *,
    by: str = "accuracy",
    **grid: Sequence[float],
) -> dict[str, float]:
    """The arm's stored settings or, if it has none, the best rate and others in validation.

    One seed tries the whole grid, and then the rates on either side of the best until it has beaten
    both. The best two settings run on the other seeds as well, because a rate at the edge of
    stability can win once and diverge the next time. `by` is the accuracy or a loss.
    """
    if arm in bench.tuned:
        return bench.tuned[arm]
    first, *others = tuning_bench(bench, f"tuning {arm}").repeats()
    tried: list[tuple[dict[str, float], list[Run]]] = []  # settings, and a run for each seed

    def attempt(settings: dict[str, float]) -> None:
        if all(settings != known for known, _ in tried):
            tried.append((settings, [trial(first, **settings)]))
            tried.sort(key=lambda pair: cost(pair[1], by))  # the best first

    for values in itertools.product(rates, *grid.values()):
        attempt(dict(zip(["rate", *grid], values)))
    lowest = min(rates)
    while all(found[0].diverged for _, found in tried) and lowest > LOWEST_RATE:
        lowest = neighbours(lowest)[0]
        attempt(tried[0][0] | {"rate": lowest})
    best = None
    while best != tried[0][0]:
        best = tried[0][0]
        for rate in neighbours(best["rate"]):
            attempt(best | {"rate": rate})
    for settings, found in tried[:FINALISTS]:
        found += [trial(other, **settings) for other in others]
    bench.tuned[arm] = min(tried[:FINALISTS], key=lambda pair: cost(pair[1], by))[0]
    bench.searches[arm] = [
        settings | {by: [run.last(by) for run in found]} for settings, found in tried
    ]
    report(bench, f"{arm}: chose the rate {bench.tuned[arm]['rate']:g}, of {len(tried)} tried")
    return bench.tuned[arm]


def tuning_bench(bench: Bench, label: str) -> Bench:
    """For choosing a setting: it has neither the test set nor the seeds that will judge it."""
    return replace(bench.validation(), seed=TUNING_SEED, seeds=3, label=label)


def runs(bench: Bench, arm: str, trial: Trial) -> Runs:
    """Train one arm on every seed. Its name must stand for the same trial when seeds are added."""
    ledger, found = bench.ledger, Runs(arm=arm, margin=bench.margin)
    ledger.asked.append(arm)
    for each in bench.repeats(arm):
        key = arm, ledger.asked.count(arm), each.seed
        if key not in ledger.runs:
            ledger.runs[key] = trial(replace(each, label=f"{arm}, seed {each.seed}"))
            report(bench, f"{arm}: trained on seed {each.seed}")
        found.append(ledger.runs[key])
    return found


def tuned_runs(
    bench: Bench, arm: str, trial: Trial, rates: Sequence[float] = RATES, **grid: Any
) -> Runs:
    """Train one arm on every seed, with its rate and any other settings of the grid tuned."""
    return runs(bench, arm, partial(trial, **tune(bench, arm, trial, rates, **grid)))


def report(bench: Bench, news: str) -> None:
    if bench.verbose:
        print(news, file=sys.stderr, flush=True)
