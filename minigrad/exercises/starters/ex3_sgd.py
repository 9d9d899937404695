"""Exercise 3: SGD with momentum, and a network to use it on.

Check it with:  minigrad check ex3_sgd.py

A gradient points uphill. Stochastic gradient descent (SGD) takes a small step the other way:
`rate` times the gradient.

In a narrow valley those steps zigzag between the walls, and creep along the floor. Momentum
keeps a velocity for each parameter, in which the zigzags cancel and the creeping adds up.
At each step:

    1. The velocity shrinks to `momentum` times what it was, and the whole gradient is added to it.
    2. The parameter moves downhill by `rate` times that new velocity.

At the end, the check trains your network with your optimizer on XOR, which no single layer can do.
"""

from ex2_linear import linear_backward, linear_forward, sigmoid_backward, sigmoid_forward


def sgd_step(parameters, gradients, velocities, rate, momentum):
    """One step. The first three are lists of arrays, in the same order. Velocities start at 0.

    This function returns nothing: unlike a layer, it must change the arrays that it is given.
    `a += b` does that. `a = a + b` makes a new array, which the caller never sees.
    """
    raise NotImplementedError  # YOUR TURN


def network_forward(x, weight1, bias1, weight2, bias2):
    """Linear, sigmoid and Linear, from your layers of exercise 2. Returns (y, cache)."""
    raise NotImplementedError  # YOUR TURN


def network_backward(dy, cache):
    """Returns (dx, dweight1, dbias1, dweight2, dbias2). One layer's dx is another's dy."""
    raise NotImplementedError  # YOUR TURN
