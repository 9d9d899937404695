"""Random numbers that are the same on every run, and that no user's seed gives."""

import numpy as np

from minigrad.engine import Array


def random_weights(size: int, purpose: str) -> Array:
    """Of either sign, and from 1 to 2 in size: a weight near 0 would hide an error.

    The seed is a phrase. Were it a number, a user's input could equal the weights, and hide an
    error too: BatchNorm's gradient is 0 when the one that flows in is its own input.
    """
    rng = np.random.default_rng(list(f"minigrad checks gradients: {purpose}".encode()))
    weights = rng.uniform(-1, 1, size)
    return weights + np.copysign(1, weights)
