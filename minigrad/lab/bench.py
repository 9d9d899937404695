"""What an experiment is given to work with: the data, the seed and the tuned settings."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from minigrad.lab.examples import Examples

QUICK_DIVISOR = 20
MARGIN = 0.3  # points of accuracy: about twice the sampling error of 10,000 test images at 98%


@dataclass
class Ledger:
    """The runs so far. An experiment is called again to add seeds, and trains only the new ones."""

    runs: dict[tuple[str, int, int], Any] = field(default_factory=dict)  # by arm, use and seed
    asked: list[str] = field(
        default_factory=list
    )  # the arms of this call, in which a name may recur
    seeds: dict[str, int] = field(default_factory=dict)  # for arms that need more than the rest


@dataclass(frozen=True)
class Bench:
    train: Examples
    test: Examples
    seed: int = 0
    quick: bool = False  # one seed and a twentieth of the steps
    fixed_steps: int | None = None  # replaces every experiment's own number of steps
    tuned: dict[str, dict[str, float]] = field(default_factory=dict)  # arm -> its settings
    searches: dict[str, list[dict[str, Any]]] = field(default_factory=dict)  # arm -> what was tried
    seeds: int = 3
    label: str = ""  # for the progress bar
    verbose: bool = False  # also print a line about each search and arm
    ledger: Ledger = field(default_factory=Ledger)

    @property
    def margin(self) -> float:
        """The smallest difference in accuracy that counts. Sampling error goes as 1 / sqrt(n)."""
        return round(MARGIN * math.sqrt(max(10_000 / len(self.test), 1)), 1)

    def steps(self, usual: int) -> int:
        """How long to train, in an experiment that usually takes `usual` steps."""
        return self.fixed_steps or (max(usual // QUICK_DIVISOR, 1) if self.quick else usual)

    def points(self, usual: int) -> int:
        """How often to measure during a run."""
        return min(usual, 3) if self.quick else usual

    def repeats(self, arm: str = "") -> list[Bench]:
        """This bench once for each seed."""
        seeds = 1 if self.quick else max(self.seeds, self.ledger.seeds.get(arm, 0))
        return [replace(self, seed=self.seed + i) for i in range(seeds)]

    def validation(self) -> Bench:
        """A bench without the test set: every fifth training example takes its place."""
        # An odd step, because MNIST's file alternates between two groups of writers.
        held_out = np.arange(len(self.train)) % 5 == 4
        return replace(self, train=self.train[~held_out], test=self.train[held_out])
