"""Confidence intervals that stay valid when seeds are added until the answer is clear.

Looking again after every new seed gives luck many chances. So there are only three looks, and they
share the 5%: whichever look is the last, the chance that any of them missed is at most their sum.
"""

import functools
import math

import numpy as np
from numpy.typing import ArrayLike

LOOKS = {3: 0.01, 6: 0.015, 10: 0.025}  # seeds -> the chance that their interval misses the truth
MOST_SEEDS = max(LOOKS)


def next_look(seeds: int) -> int:
    return min((look for look in LOOKS if look > seeds), default=MOST_SEEDS)


@functools.cache
def student(chance: float, freedom: int) -> float:
    """The size that Student's t exceeds with this chance, in either direction."""
    # With t = sqrt(freedom) * tan(angle), the angle's density is cos(angle)^(freedom - 1).
    edges = np.linspace(0, math.pi / 2, 2001)
    area = np.cumsum(np.cos((edges[1:] + edges[:-1]) / 2) ** (freedom - 1))
    return math.sqrt(freedom) * math.tan(np.interp(1 - chance, area / area[-1], edges[1:]))


def interval(differences: ArrayLike) -> tuple[float, float, float]:
    """The lower end, middle and upper end, from one difference for each seed."""
    values = np.sort(np.asarray(differences, float))
    seeds = len(values)
    chance = LOOKS[next_look(seeds - 1)]
    if seeds > 1 and np.isfinite(values).all():
        reach = student(chance, seeds - 1) * values.std(ddof=1) / math.sqrt(seeds)
        return values.mean() - reach, values.mean(), values.mean() + reach

    # A run that diverged has a rank but no size, so bound the median. Each seed falls below it
    # as a coin falls heads, and it lies outside the k-th values from the ends if fewer than k do.
    misses = 2 * np.cumsum([math.comb(seeds, heads) / 2**seeds for heads in range(seeds)])
    k = int(np.sum(misses <= chance))
    low, high = (values[k - 1], values[-k]) if k else (-math.inf, math.inf)
    return low, values[seeds // 2], high
