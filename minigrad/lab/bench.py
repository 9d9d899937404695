"""What an experiment is given to work with: the data, the seed and the tuned settings."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from minigrad.lab.examples import Examples

QUICK_DIVISOR = 20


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

    def steps(self, usual: int) -> int:
        """How long to train, in an experiment that usually takes `usual` steps."""
        return self.fixed_steps or (max(usual // QUICK_DIVISOR, 1) if self.quick else usual)

    def points(self, usual: int) -> int:
        """How often to measure during a run."""
        return min(usual, 3) if self.quick else usual

    def repeats(self) -> list[Bench]:
        """This bench once for each seed."""
        return [replace(self, seed=self.seed + i) for i in range(1 if self.quick else self.seeds)]

    def validation(self) -> Bench:
        """A bench without the test set: every fifth training example takes its place."""
        # An odd step, because MNIST's file alternates between two groups of writers.
        held_out = np.arange(len(self.train)) % 5 == 4
        return replace(self, train=self.train[~held_out], test=self.train[held_out])
