"""Every arm gets the same search for its settings, and the search never sees the test set."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from minigrad.lab.bench import Bench
from minigrad.lab.training import Run, Runs

RATES = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
TUNING_SEED = 1000  # fixed, so that a search finds the stored settings again
FINALISTS = 2

Trial = Callable[..., Run]  # trial(bench, **settings) trains one model


def tune(bench: Bench, arm: str, trial: Trial, **grid: Sequence[float]) -> dict[str, float]:
    """The arm's stored settings or, if it has none, the best of the grid in validation.

    One seed tries the whole grid. The best two settings then run on the other seeds as well,
    because a rate at the edge of stability can win once and diverge the next time.
    """
    if arm not in bench.tuned:
        search = replace(bench.validation(), seed=TUNING_SEED, seeds=3, label=f"tuning {arm}")
        first, *others = search.repeats()
        candidates = [dict(zip(grid, values)) for values in itertools.product(*grid.values())]
        tried = [(settings, [trial(first, **settings).accuracy[-1]]) for settings in candidates]
        finalists = sorted(tried, key=lambda pair: -pair[1][0])[:FINALISTS]
        for settings, scores in finalists:
            scores += [trial(other, **settings).accuracy[-1] for other in others]
        bench.tuned[arm] = max(finalists, key=lambda pair: float(np.mean(pair[1])))[0]
        bench.searches[arm] = [settings | {"accuracy": scores} for settings, scores in tried]
    return bench.tuned[arm]


def runs(bench: Bench, arm: str, trial: Trial) -> Runs:
    """Train one arm on every seed."""
    return Runs(trial(replace(each, label=arm)) for each in bench.repeats())


def tuned_runs(
    bench: Bench, arm: str, trial: Trial, rates: Sequence[float] = RATES, **grid: Sequence[float]
) -> Runs:
    """Train one arm on every seed, with its rate and any other settings of the grid tuned."""
    return runs(bench, arm, partial(trial, **tune(bench, arm, trial, rate=rates, **grid)))
