from ex4_bn_forward import batchnorm_forward
from ex5_bn_backward import batchnorm_backward


def as_matrix(images):
    return images.transpose(0, 2, 3, 1).reshape(-1, images.shape[1])


def as_images(matrix, shape):
    n, c, h, w = shape
    return matrix.reshape(n, h, w, c).transpose(0, 3, 1, 2)


def batchnorm2d_forward(x, gamma, beta, eps):
    y, cache = batchnorm_forward(as_matrix(x), gamma, beta, eps)
    return as_images(y, x.shape), cache


def batchnorm2d_backward(dy, cache):
    dx, dgamma, dbeta = batchnorm_backward(as_matrix(dy), cache)
    return as_images(dx, dy.shape), dgamma, dbeta
