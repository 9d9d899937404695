"""Where backward and finite differences seem to disagree.

A small Jacobian is compared entry by entry. A large one is compared in blocks, each as a random
weighted sum of its entries. No weight is below 1, so an entry that is off by more than `atol`
puts its block off by more too, and halving the block again and again leads to it.
"""

from bisect import insort
from collections.abc import Callable, Iterator
from operator import itemgetter

import numpy as np

from minigrad.autograd.checks.jacobian import Jacobian, Tolerance, random_weights
from minigrad.engine import Array

LONGEST_SIDE = 1024  # a row or a column costs two passes
MOST_ENTRIES = 2**23  # held at once: 64 MB
GROUPS = 16  # a longer side is cut into this many
LEADS = 32  # suspects tried per tensor: rounding and nearby kinks make some of them false

Suspect = tuple[str, int, Array]  # a variable, one of its elements, and the weights of the outputs


class Search:
    def __init__(self, jacobian: Jacobian, tolerance: Tolerance) -> None:
        self.jacobian, self.tolerance, self.largest_gap = jacobian, tolerance, 0.0
        height, width = jacobian.height, sum(x.numel() for x in jacobian.variables.values())
        room = max(1, MOST_ENTRIES // max(1, width))
        self.single_rows = height <= min(LONGEST_SIDE, room)
        self.rows = _groups(height, height if self.single_rows else min(GROUPS, room))
        self.weights = np.ones(height) if self.single_rows else random_weights(height, "rows")
        # Among large outputs, the rounding of a whole block would drown one wrong entry.
        self.step = np.fmax(tolerance.eps, min(jacobian.blur / tolerance.atol, 64 * tolerance.eps))

    def suspects(self) -> Iterator[Suspect]:
        if not self.rows:
            return
        sums = [self.jacobian.backward(_only(self.weights, rows)) for rows in self.rows]
        for name, x in self.jacobian.variables.items():
            claimed = np.stack([gradients.pop(name) for gradients in sums])
            small = self.single_rows and x.numel() <= LONGEST_SIDE
            yield from (self.by_entries if small else self.by_blocks)(name, claimed)
        yield from self.not_linear()

    def by_entries(self, name: str, claimed: Array) -> Iterator[Suspect]:
        for column, entries in enumerate(claimed.T):
            slopes = self.jacobian.slopes(name, column, self.tolerance.eps)
            self.gap(entries, slopes)
            for row in np.flatnonzero(~self.tolerance.allows(entries - slopes, slopes)):
                yield name, column, _only(self.weights, int(row))

    def by_blocks(self, name: str, claimed: Array) -> Iterator[Suspect]:
        width = claimed.shape[1]
        direction, starts = random_weights(width, "columns"), [rows[0] for rows in self.rows]

        def gap(columns: Array) -> float:
            slopes = self.jacobian.slopes(name, columns, self.step, direction[columns])
            measured = np.add.reduceat(self.weights * slopes, starts)
            return self.gap(claimed[:, columns] @ direction[columns], measured)

        leads = [(gap(columns), columns) for columns in _groups(width, GROUPS)]
        for column in self.narrowed(leads, gap, LEADS):
            for row in self.rows_at_fault(name, column, claimed[:, column]):
                yield name, column, _only(np.ones_like(self.weights), row)

    def rows_at_fault(self, name: str, column: int, claimed: Array) -> Iterator[int]:
        terms = self.weights * self.jacobian.slopes(name, column, self.step)

        def gap(rows: Array) -> float:
            gradient = self.jacobian.backward(_only(self.weights, rows))[name]
            return self.gap(gradient[column], terms[rows].sum())

        leads = [(self.gap(c, terms[rows].sum()), rows) for c, rows in zip(claimed, self.rows)]
        return self.narrowed(leads, gap, 2)

    def narrowed(
        self, leads: list[tuple[float, Array]], gap: Callable[[Array], float], count: int
    ) -> Iterator[int]:
        """Halve the group with the widest gap down to one place. Other halves wait their turn."""
        by_gap = itemgetter(0)
        leads.sort(key=by_gap)
        while leads and count:
            (size, places), count = leads.pop(), count - 1
            while size > self.tolerance.atol and len(places) > 1:
                halves = [(gap(half), half) for half in np.array_split(places, 2)]
                other, (size, places) = sorted(halves, key=by_gap)
                insort(leads, other, key=by_gap)
            if size > self.tolerance.atol:
                yield int(places[0])

    def not_linear(self) -> Iterator[Suspect]:
        """Right entries are not enough: `grad * (grad > 0)` has those of the identity.

        Three sets of weights that add up to 0 must give gradients that add up to 0.
        """
        u, v = random_weights(2 * self.jacobian.height, "linearity").reshape(2, -1)
        trio = u, 2 * v, -u - 2 * v
        sums = [self.jacobian.backward(weights) for weights in trio]
        for name in self.jacobian.variables:
            a, b, c = (gradients[name] for gradients in sums)
            columns = np.flatnonzero(~self.tolerance.allows(a + b + c, c))
            for column in columns[np.argsort(-abs(a + b + c)[columns])[:LEADS]]:
                yield from ((name, column, weights) for weights in trio)

    def gap(self, claimed: Array, measured: Array) -> float:
        gap = float(np.max(abs(claimed - measured)))
        self.largest_gap = max(self.largest_gap, gap)
        return np.inf if np.isnan(gap) else gap


def _groups(size: int, count: int) -> list[Array]:
    return np.array_split(np.arange(size), min(size, count)) if size else []


def _only(weights: Array, rows: Array | int) -> Array:
    chosen = np.zeros_like(weights)
    chosen[rows] = weights[rows]
    return chosen
