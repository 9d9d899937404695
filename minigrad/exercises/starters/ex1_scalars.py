"""Exercise 1: a backward pass over single numbers.

Check it with:  minigrad check ex1_scalars.py

To train a network we need to know how fast its loss changes with each weight. Backpropagation
finds all of those slopes at once, from two rules:

    Along a chain, slopes multiply.  If a moves b, and b moves the loss, then
                                     dloss/da = dloss/db * db/da.
    Over several routes, they add.   If a is used twice, it moves the loss in two ways.

So each operation only has to remember its inputs, and its own slope with respect to each. Take

    w = Scalar(3.0)
    h = mul(w, Scalar(2.0))     # 6
    y = add(power(h, 2), h)     # 42

and go backwards. y.grad is 1. h gets 1 from the sum and 2 * 6 from the square, so h.grad is 13.
Only when it has both parts may h hand its gradient on: w.grad is 13 * 2 = 26.
"""

import math


class Scalar:
    """A number that remembers what it was computed from."""

    def __init__(self, value, parents=()):
        self.value = value
        self.parents = parents  # a list of pairs: (an input, the slope with respect to it)
        self.grad = 0.0  # the slope of the final output with respect to this number


def add(a, b):
    """a + b. This one is done for you: if either input grows by 1, so does the sum."""
    return Scalar(a.value + b.value, [(a, 1.0), (b, 1.0)])


def mul(a, b):
    """a * b, for two Scalars."""
    raise NotImplementedError  # YOUR TURN


def power(a, n):
    """a ** n. The exponent is a plain number, so a is the only parent."""
    raise NotImplementedError  # YOUR TURN


def exp(a):
    """e ** a, which is math.exp in Python."""
    raise NotImplementedError  # YOUR TURN


def in_order(output):
    """A list of `output` and all the Scalars behind it: each once, and after all of its parents.

    One way is a function that visits a Scalar's parents, and only then appends the Scalar.
    """
    raise NotImplementedError  # YOUR TURN


def backward(output):
    """Fill in .grad for `output` and all the Scalars behind it. They start at 0."""
    raise NotImplementedError  # YOUR TURN
