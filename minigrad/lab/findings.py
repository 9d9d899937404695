"""What an experiment returns, and the rules that turn its numbers into a verdict."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

MARGIN = 0.3  # points of accuracy: about twice the sampling error of 10,000 test images at 98%
RULES = (
    "A figure such as 97.5 [97.4, 97.7] is the mean over the seeds, then the lowest and highest. "
    "One arm beats another if its worst seed is better than the other's best. "
    f"It keeps up if its mean accuracy is at most {MARGIN} points lower. "
    "A claim is supported if all its checks hold, and partly supported if some do."
)


@dataclass
class Check:
    """One testable part of a claim."""

    statement: str
    holds: bool
    evidence: str


@dataclass
class Findings:
    summary: str  # one sentence, with the numbers that matter most
    checks: list[Check]
    table: list[dict[str, str]]  # rows, as column -> text
    settings: dict[str, Any]
    numbers: dict[str, Any]  # all that the experiment's `plot` needs

    @property
    def verdict(self) -> str:
        holds = [check.holds for check in self.checks]
        if all(holds):
            return "Supported"
        return "Partly supported" if any(holds) else "Not supported at this scale"


def spread(values: ArrayLike, style: str = ".2f", missing: str = "diverged") -> str:
    """The seeds' mean, lowest and highest, and how many of them have no finite value."""
    every = np.asarray(values, float).ravel()
    finite = every[np.isfinite(every)]
    if len(finite) == 0:
        return missing
    text = f"{finite.mean():{style}}"
    if len(finite) > 1:
        text += f" [{finite.min():{style}}, {finite.max():{style}}]"
    return text if len(finite) == len(every) else f"{text}, {len(every) - len(finite)} {missing}"


def beats(
    statement: str,
    ours: ArrayLike,
    theirs: ArrayLike,
    *,
    lower: bool = False,
    style: str = ".2f",
    missing: str = "diverged",
) -> Check:
    """Is every seed of ours higher (or `lower`) than every seed of theirs?

    With three seeds each, luck alone does that one time in twenty. NaN is worse than any number.
    """
    a, b = (np.asarray(values, float) * (-1 if lower else 1) for values in (ours, theirs))
    holds = np.fmax(a, -np.inf).min() > np.fmax(b, -np.inf).max()
    evidence = f"{spread(ours, style, missing)} against {spread(theirs, style, missing)}"
    return Check(statement, bool(holds), evidence)


def keeps_up(statement: str, ours: ArrayLike, theirs: ArrayLike) -> Check:
    """Is our mean accuracy within MARGIN of theirs, or higher?"""
    holds = np.asarray(ours).mean() >= np.asarray(theirs).mean() - MARGIN
    return Check(statement, bool(holds), f"{spread(ours)} against {spread(theirs)}")
