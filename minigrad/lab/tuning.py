"""Every arm gets the same search for its settings, and the search never sees the test set."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from minigrad.lab.bench import Bench
from minigrad.lab.training import Run, Runs

RATES = (0.1, 1.0)  # where a search starts
WIDE_RATES = (1e-6, 1e-5, 1e-4, 1e-3, 0.01, *RATES)  # large weights need tiny ones
TUNING_SEED = 1000  # fixed, so that a search finds the stored settings again
FINALISTS = 2

Trial = Callable[..., Run]  # trial(bench, **settings) trains one model


def neighbours(rate: float) -> list[float]:
    """One rung down and one up on the ladder ..., 0.1, 0.3, 1, 3, 10, ..."""
    rung = round(2 * math.log10(rate))
    return [float(f"{10 ** ((rung + step) / 2):.1g}") for step in (-1, 1)]


def tune(
    bench: Bench, arm: str, trial: Trial, rates: Sequence[float] = RATES, **grid: Sequence[float]
) -> dict[str, float]:
    """The arm's stored settings or, if it has none, the best rate and others in validation.

    One seed tries the whole grid, and then the rates on either side of the best until it has beaten
    both. The best two settings run on the other seeds as well, because a rate at the edge of
    stability can win once and diverge the next time.
    """
    if arm in bench.tuned:
        return bench.tuned[arm]
    search = replace(bench.validation(), seed=TUNING_SEED, seeds=3, label=f"tuning {arm}")
    first, *others = search.repeats()
    tried: list[tuple[dict[str, float], list[float]]] = []  # settings, and each seed's accuracy

    def attempt(settings: dict[str, float]) -> None:
        if all(settings != known for known, _ in tried):
            tried.append((settings, [trial(first, **settings).accuracy[-1]]))
            tried.sort(key=lambda pair: -pair[1][0])  # the best first

    for values in itertools.product(rates, *grid.values()):
        attempt(dict(zip(["rate", *grid], values)))
    best = None
    while best != tried[0][0]:
        best = tried[0][0]
        for rate in neighbours(best["rate"]):
            attempt(best | {"rate": rate})
    for settings, scores in tried[:FINALISTS]:
        scores += [trial(other, **settings).accuracy[-1] for other in others]
    bench.tuned[arm] = max(tried[:FINALISTS], key=lambda pair: sum(pair[1]))[0]
    bench.searches[arm] = [settings | {"accuracy": scores} for settings, scores in tried]
    return bench.tuned[arm]


def runs(bench: Bench, arm: str, trial: Trial) -> Runs:
    """Train one arm on every seed."""
    return Runs(trial(replace(each, label=arm)) for each in bench.repeats())


def tuned_runs(
    bench: Bench, arm: str, trial: Trial, rates: Sequence[float] = RATES, **grid: Sequence[float]
) -> Runs:
    """Train one arm on every seed, with its rate and any other settings of the grid tuned."""
    return runs(bench, arm, partial(trial, **tune(bench, arm, trial, rates, **grid)))
