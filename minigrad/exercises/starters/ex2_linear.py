"""Exercise 2: Linear and sigmoid, on arrays.

Check it with:  minigrad check ex2_linear.py

One Scalar for each number would be far too slow, so from here on a layer is two functions:

    forward(inputs...)   returns (y, cache). The cache is whatever backward will need.
    backward(dy, cache)  is given dy = dloss/dy, and returns the gradient for each input, in order.

The rules are still those of exercise 1. To find a gradient, write out one element of the output,

    y[i, k] = sum over j of x[i, j] * weight[j, k]  +  bias[k]

and ask: which elements of y does x[i, j] move, and how fast? Multiply each of those slopes by
that element's dy, and add them up. Then look for the matrix product or sum that does this for
all elements at once.

Never change an array that you are given, as `x += 1` would: its owner still needs it.
"""

import numpy as np


def linear_forward(x, weight, bias):
    """x is (m, inputs), with a row for each example. weight is (inputs, outputs), and bias is
    (outputs,). Returns (y, cache), where y is (m, outputs)."""
    raise NotImplementedError  # YOUR TURN


def linear_backward(dy, cache):
    """Returns (dx, dweight, dbias), with the shapes of x, weight and bias."""
    raise NotImplementedError  # YOUR TURN


def sigmoid_forward(x):
    """y = 1 / (1 + exp(-x)), for each element. Returns (y, cache)."""
    raise NotImplementedError  # YOUR TURN


def sigmoid_backward(dy, cache):
    """Returns dx. The slope can be written with y alone.

    Afterwards, think: how large can the slope be? What is left of a gradient after ten sigmoids?
    """
    raise NotImplementedError  # YOUR TURN
