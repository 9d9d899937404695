"""Exercise 4: BatchNorm's forward pass.

Check it with:  minigrad check ex4_bn_forward.py

A sigmoid learns only where it is steep, so the size of its inputs matters, and that depends on
every weight before it. BatchNorm takes that out of the weights' hands. x is (m, C): a row for each
of m examples, and a column for each of C features. For each feature, over the batch:

    mean     = (x[0] + ... + x[m - 1]) / m
    variance = ((x[0] - mean)**2 + ... + (x[m - 1] - mean)**2) / m
    x_hat    = (x - mean) / sqrt(variance + eps)
    y        = gamma * x_hat + beta

x_hat has mean 0 and variance 1. The tiny eps guards against a variance of 0. gamma and beta are
trained, so that the network can still choose another spread and centre.

Once trained, a network must answer for one example, whatever else is in the batch. So in training
the layer also keeps running estimates of each feature's mean and variance. In eval mode it
normalises with those, and leaves them as they are.
"""

import numpy as np


def batchnorm_forward(x, gamma, beta, eps):
    """The formulas above, without a loop. gamma and beta are (C,). Returns (y, cache)."""
    # YOUR TURN: replace each None. You can check them one at a time.
    mean = None  # (C,)
    variance = None  # (C,)
    x_hat = None  # (m, C)
    y = None  # (m, C)
    cache = {"x": x, "gamma": gamma, "eps": eps, "mean": mean, "variance": variance, "x_hat": x_hat}
    return y, cache


class BatchNorm:
    """The layer, with what it remembers from one batch to the next."""

    def __init__(self, features, momentum=0.1, eps=1e-5):
        self.momentum, self.eps = momentum, eps
        self.gamma, self.beta = np.ones(features), np.zeros(features)
        self.running_mean, self.running_var = np.zeros(features), np.ones(features)
        self.training = True  # False is eval mode

    def forward(self, x):
        """Returns y alone."""
        if self.training:
            # YOUR TURN: get y from batchnorm_forward, whose cache has this batch's mean and
            # variance. Move each running estimate a share `momentum` of the way towards them: 0.1
            # is a tenth of the way. (That is PyTorch's word for it. In exercise 3, momentum was
            # the share that was kept.)
            #
            # A batch lies closer to its own mean than to the true one, so its variance is too
            # small on average. For running_var, take the unbiased one: m / (m - 1) times as much.
            raise NotImplementedError
        else:
            raise NotImplementedError  # YOUR TURN
