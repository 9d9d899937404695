"""Exercise 6: BatchNorm for images.

Check it with:  minigrad check ex6_bn_images.py

After a convolution x is (N, C, H, W): N images, each with C channels of H by W pixels. One filter
made all of a channel, so a channel is one feature, wherever in the image you look. It has one
mean and one variance, over m = N * H * W values, and one gamma and one beta.

You need no new calculus. Arrange x as a matrix with a row for each pixel of each image and a
column for each channel, use your functions from exercises 4 and 5, and arrange the result back.

`reshape` alone will not do. To see why, compare these, where channel 0 holds 0 to 3:

    x = np.arange(8).reshape(1, 2, 2, 2)
    print(x[0, 0], x.reshape(-1, 2)[:, 0])

`x.transpose(...)` puts the axes in another order:
an array of shape (2, 3, 4) with transpose(2, 0, 1) becomes (4, 2, 3).
"""

import numpy as np
from ex4_bn_forward import batchnorm_forward
from ex5_bn_backward import batchnorm_backward


def batchnorm2d_forward(x, gamma, beta, eps):
    """x is (N, C, H, W), and gamma and beta are (C,). Returns (y, cache), with y shaped as x."""
    raise NotImplementedError  # YOUR TURN


def batchnorm2d_backward(dy, cache):
    """Returns (dx, dgamma, dbeta), with the shapes of x, gamma and beta."""
    raise NotImplementedError  # YOUR TURN
