"""Exercise 5: BatchNorm's backward pass, step by step and then in closed form.

Check it with:  minigrad check ex5_bn_backward.py
Then try:       minigrad check ex5_bn_backward.py --train

Have a pencil ready. Each feature is on its own, so think of one column of x. Its m numbers were
used like this:

    x ------------------------------+
    |                               v
    +--> mean -------------------> x_hat --> y <-- gamma, beta
    |      |                        ^
    |      v                        |
    +--> variance ------------------+

    mean     = sum(x) / m
    variance = sum((x - mean)**2) / m
    x_hat    = (x - mean) / sqrt(variance + eps)
    y        = gamma * x_hat + beta

Go backwards, as in exercise 1. A quantity's gradient has a term for each arrow that leaves it: the
gradient at the arrow's head, times the slope of that one formula, with its other inputs held
still. Where one number feeds all m rows, sum over the rows.
"""

import numpy as np
from ex4_bn_forward import batchnorm_forward  # the check runs this to make the cache


def backward_steps(dy, cache):
    """Every gradient on the way. dy is (m, C)."""
    x, gamma, eps = cache["x"], cache["gamma"], cache["eps"]
    mean, variance, x_hat = cache["mean"], cache["variance"], cache["x_hat"]
    m = len(x)

    # YOUR TURN: replace each None. You can check them one at a time.
    dbeta = None  # (C,)
    dgamma = None  # (C,)
    dx_hat = None  # (m, C)
    dvariance = None  # (C,)
    dmean = None  # (C,)     two arrows leave the mean
    dx = None  # (m, C)      three arrows leave x

    return {
        "dbeta": dbeta,
        "dgamma": dgamma,
        "dx_hat": dx_hat,
        "dvariance": dvariance,
        "dmean": dmean,
        "dx": dx,
    }


def batchnorm_backward(dy, cache):
    """Returns (dx, dgamma, dbeta), without backward_steps. dx fits on one line.

    On paper, put your dvariance and dmean into your dx, and write std for sqrt(variance + eps).

    1. What is sum(x - mean)? One term vanishes.
    2. Replace each x - mean by x_hat * std.
    3. Take the common factor out. The two sums that remain are ones that you need anyway.
    """
    raise NotImplementedError  # YOUR TURN
