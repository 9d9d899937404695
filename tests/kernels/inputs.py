"""The inputs that people have. Gaussian noise has no zeros, ties or outliers, and hides faults."""

import functools

import numpy as np

from minigrad.vision.sources import sample


@functools.cache
def _images():
    return sample().train_images[:200] / 255


def digits(rng, shape):
    """Real digits in the last two axes, cut or tiled to fit."""
    *leading, height, width = (1, 1, *shape)
    images = _images()[rng.integers(200, size=leading)]
    rows, columns = (np.arange(n) + max(28 - n, 0) // 2 for n in (height, width))
    return images[..., rows[:, None] % 28, columns % 28].reshape(shape)


def flat(rng, shape):
    return np.full(shape, rng.choice([0.7, -0.9, 255, 0]))


def sparse(rng, shape):
    return rng.standard_normal(shape) * (rng.random(shape) < 0.03)


def ties(rng, shape):
    return rng.integers(-1, 3, shape).astype(float)


def _noise_with(rng, shape, *choices):
    x = rng.standard_normal(shape)
    x.flat[rng.integers(x.size, size=2)] = rng.choice(choices, 2)
    return x


def outliers(rng, shape):
    return _noise_with(rng, shape, 1e6, -1e6, 1e12)


def infinities(rng, shape):
    return _noise_with(rng, shape, np.inf, -np.inf, np.nan)


FAMILIES = [digits, flat, sparse, ties, outliers, infinities]
