import numpy as np
from ex4_bn_forward import batchnorm_forward


def backward_steps(dy, cache):
    x, gamma, eps = cache["x"], cache["gamma"], cache["eps"]
    mean, variance, x_hat = cache["mean"], cache["variance"], cache["x_hat"]
    m, std = len(x), np.sqrt(variance + eps)
    dbeta = dy.sum(axis=0)
    dgamma = (dy * x_hat).sum(axis=0)
    dx_hat = dy * gamma
    dvariance = -0.5 * (dx_hat * (x - mean)).sum(0) / std**3
    dmean = -dx_hat.sum(0) / std - 2 * dvariance * (x - mean).mean(0)
    dx = dx_hat / std + dvariance * 2 * (x - mean) / m + dmean / m
    names = "dbeta", "dgamma", "dx_hat", "dvariance", "dmean", "dx"
    return dict(zip(names, (dbeta, dgamma, dx_hat, dvariance, dmean, dx)))


def batchnorm_backward(dy, cache):
    x_hat, m = cache["x_hat"], len(dy)
    scale = cache["gamma"] / np.sqrt(cache["variance"] + cache["eps"])
    dgamma, dbeta = (dy * x_hat).sum(0), dy.sum(0)
    return scale * (dy - dbeta / m - x_hat * dgamma / m), dgamma, dbeta
