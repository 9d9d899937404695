"""What an experiment returns, and how its checks add up to a verdict."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from minigrad.lab.training import Runs

OUTCOMES = {True: "holds", False: "fails", None: "too close to call"}


@dataclass
class Check:
    """One testable part of a claim. `beats` and `keeps_up` make those that depend on the seed."""

    statement: str
    holds: bool | None  # None: too close to call
    evidence: str
    _: KW_ONLY
    part: str = ""  # of the claim, to follow "holds" or "fails": such as "with ReLUs"
    setup: bool = False  # it tests the experiment, not the claim
    relation: str = ""  # of our arm to theirs, in words: such as "draws level with"
    lead: tuple[float, float, float] | None = None  # our lead: lower end, middle, upper end
    margin: float = 0
    seeds: int = 0  # that it rests on
    wants_seeds: bool = False
    arms: tuple[str, ...] = ()  # that would need them; if none is named, all do

    @property
    def outcome(self) -> str:
        return OUTCOMES[self.holds]

    @property
    def title(self) -> str:
        return f"(set-up) {self.statement}" if self.setup else self.statement

    @property
    def gain(self) -> float:
        """Our mean lead; for a ratio, its logarithm."""
        return self.lead[1] if self.lead else math.nan

    def says(self, holds: str, fails: str, too_close: str) -> str:
        """The words that fit its outcome."""
        return {True: holds, False: fails, None: too_close}[self.holds]

    def leans(self, ahead: str, behind: str, unclear: str) -> str:
        """The words for the side of zero that its whole interval lies on, whatever the margin."""
        low, _, high = self.lead or (0, 0, 0)
        return ahead if low > 0 else behind if high < 0 else unclear


def together(checks: Iterable[Check]) -> Check:
    """A check that all of these hold."""
    each = [check.holds for check in checks]
    return Check("", False if False in each else None if None in each else True, "")


@dataclass
class Findings:
    summary: str  # one sentence, with the numbers that matter most
    checks: list[Check]
    table: list[dict[str, str]]  # rows, as column -> text
    settings: dict[str, Any]
    numbers: dict[str, Any]  # all that the experiment's `plot` needs
    _: KW_ONLY
    answer: str = ""  # to the experiment's question, in one plain sentence
    runs: dict[str, Runs] = field(default_factory=dict)  # with their models, which are not saved

    @property
    def faults(self) -> list[Check]:
        """What the experiment needed of its own set-up, and could not show."""
        return [check for check in self.checks if check.setup and not check.holds]

    @property
    def verdict(self) -> str:
        """On the claim as a whole or, if its checks disagree, on each part of it."""
        checks = [check for check in self.checks if not check.setup]
        if self.faults or not checks:
            return "No verdict"
        parts: dict[str, list[Check]] = {}
        for number, check in enumerate(self.checks, 1):
            if not check.setup:
                parts.setdefault(check.part or f"in check {number}", []).append(check)
        found = {part: together(each).holds for part, each in parts.items()}
        if len(set(found.values())) == 1:
            return together(checks).says("Supported", "Not supported", "Too close to call")
        clauses = [
            f"{word} {listed(part for part in found if found[part] == holds)}"
            for holds, word in OUTCOMES.items()
            if holds in found.values()
        ]
        return sentence("; ".join(clauses))[:-1]


def listed(words: Iterable[str]) -> str:
    """Such as "a, b and c"."""
    *most, last = list(words) or ["nothing"]
    return f"{', '.join(most)} and {last}" if most else last


def sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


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
