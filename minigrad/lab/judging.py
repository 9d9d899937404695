"""The one way of judging: an interval for the paired difference, set against a margin.

            -margin     0     +margin
    loses to   | draws level with |   beats

The zones do not overlap, so two runs can contradict each other only if an interval has missed.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from minigrad.lab.bench import MARGIN
from minigrad.lab.findings import Check, spread
from minigrad.lab.intervals import interval
from minigrad.lab.training import Array, Runs

FACTOR = 1.1  # the margin for what is compared by its ratio, such as losses and steps
RULES = (
    "Arms are paired by seed, and judged by a 95% confidence interval for their difference. "
    "One beats another if the whole interval shows a lead of more than the margin, keeps up if it "
    "shows no lag of more than the margin, and draws level if it lies inside the margin. A check "
    "whose interval straddles its line is too close to call. The margin is "
    f"{MARGIN} points of accuracy on 10,000 test examples and more on fewer; for losses, steps "
    f"and sizes it is a factor of {FACTOR}. Three seeds run first, then six and ten where the "
    "answer is still open, and those three looks share the 5% chance of error."
)

Side = Runs | ArrayLike
Measure = str | Callable[[Runs], Array]


def beats(statement: str, ours: Side, theirs: Side, **options: Any) -> Check:
    """Do we lead by more than the margin? `judge` has the options."""
    return judge(statement, ours, theirs, must_lead=True, **options)


def keeps_up(statement: str, ours: Side, theirs: Side, **options: Any) -> Check:
    """Do we lag by less than the margin, if at all? `judge` has the options."""
    if not isinstance(ours, Runs) and "factor" not in options:
        options.setdefault("margin", MARGIN)  # bare numbers are taken for accuracies
    return judge(statement, ours, theirs, must_lead=False, **options)


def judge(
    statement: str,
    ours: Side,
    theirs: Side,
    *,
    must_lead: bool,
    by: Measure = "accuracy",
    lower: bool = False,
    margin: float | None = None,
    factor: float | None = None,
    arms: Sequence[Runs] = (),
    part: str = "",
    setup: bool = False,
    style: str = ".2f",
    missing: str = "diverged",
) -> Check:
    """Each side is an arm's `Runs`, a number for each seed, or one exact number.

    `by` is what to take from runs: a name for `Runs.last`, or a function of them. Higher is better
    unless `lower`, and NaN is worse than any number. The sides are compared by their difference
    against a `margin`, or by their ratio against a `factor`. By default the accuracy of runs has
    their test set's margin, their other measures FACTOR, and bare numbers no margin.
    Seeds are added only to the sides and to `arms`; or to every arm, if none of those is named.
    """
    if isinstance(ours, Runs) and margin is None and factor is None:
        margin, factor = (ours.margin, None) if by == "accuracy" else (None, FACTOR)
    a, b = paired(ours, theirs, by)
    with np.errstate(all="ignore"):
        x, y = (np.log(side) if factor else side for side in (a, b))
        x, y = (np.fmax(-side if lower else side, -np.inf) for side in (x, y))
        leads = np.where(x == y, 0, x - y)
    low, middle, high = map(float, interval(leads) if leads.ndim else [leads] * 3)
    margin = math.log(factor) if factor else margin or 0

    if must_lead:
        holds = True if low > margin else False if high <= margin else None
    else:
        holds = True if low >= -margin else False if high < -margin else None
    relation = in_words(low, high, margin)
    # "Does no better" settles a check, but a reader wants to know whether it does worse.
    is_open = holds is None or (must_lead and relation not in ZONES)

    def shown(lead: float) -> str:
        return f"{np.exp(min(lead, 700)):.3g}" if factor else f"{lead:+{style}}"

    evidence = " against ".join(mean(side, style, missing) for side in (a, b))
    if leads.size > 1:
        evidence += f", {'a ratio in its favour of' if factor else 'a lead of'} {shown(middle)}"
        evidence += f" ({shown(low)} to {shown(high)}; margin {factor or margin:g}; "
        evidence += f"{len(leads)} seeds)"
    named = [side.arm for side in (ours, theirs, *arms) if isinstance(side, Runs)]
    check = Check(statement, holds, evidence, part=part, setup=setup, relation=relation)
    if not leads.ndim:
        return check
    check = replace(check, lead=(low, middle, high), margin=margin, seeds=len(leads))
    return replace(check, wants_seeds=is_open, arms=tuple(named))


def paired(ours: Side, theirs: Side, by: Measure) -> list[Array]:
    """Each side's values, on the seeds that both have."""
    sides = [side if isinstance(side, Runs) else np.asarray(side, float) for side in (ours, theirs)]
    seeds = min((len(s) for s in sides if isinstance(s, Runs) or s.ndim), default=1)

    def values(side: Runs | Array) -> Array:
        if isinstance(side, Runs):
            first = Runs(side[:seeds])
            side = np.asarray(first.last(by) if isinstance(by, str) else by(first), float)
        # Several values from one seed are not independent, so they count as one.
        return np.asarray(side[:seeds].reshape(seeds, -1).mean(1)) if side.ndim else side

    return [values(side) for side in sides]


def difference(ours: Runs, theirs: Runs, by: Measure = "accuracy") -> Array:
    """Ours minus theirs, on each seed that both have."""
    return np.asarray(np.subtract(*paired(ours, theirs, by)))


def mean(values: Array, style: str, missing: str) -> str:
    return spread(values.mean() if np.isfinite(values).all() else values, style, missing)


ZONES = ("beats", "loses to", "draws level with")


def in_words(low: float, high: float, margin: float) -> str:
    """All that an interval allows one to say."""
    statements = {
        "beats": low > margin,
        "loses to": high < -margin,
        "draws level with": -margin <= low and high <= margin,
        "is at least a little ahead of": low > 0,
        "is at least a little behind": high < 0,
        "does no worse than": low >= -margin,
        "does no better than": high <= margin,
    }
    return next((words for words, true in statements.items() if true), "cannot be told from")
