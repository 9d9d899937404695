# cython: boundscheck=False, wraparound=False
import numpy as np

from libc.math cimport sqrt


def batchnorm_forward(
    const double[:, ::1] x, const double[::1] gamma, const double[::1] beta, double eps
):
    cdef Py_ssize_t m = x.shape[0], features = x.shape[1], i, j
    cdef double[::1] mean = np.zeros(features), inv_std = np.zeros(features)
    cdef double[:, ::1] y = np.empty((m, features))
    for i in range(m):
        for j in range(features):
            mean[j] += x[i, j]
    for j in range(features):
        mean[j] /= m
    for i in range(m):
        for j in range(features):
            inv_std[j] += (x[i, j] - mean[j]) ** 2
    for j in range(features):
        inv_std[j] = 1 / sqrt(inv_std[j] / m + eps)
    for i in range(m):
        for j in range(features):
            y[i, j] = gamma[j] * (x[i, j] - mean[j]) * inv_std[j] + beta[j]
    return np.asarray(y), (x, gamma, mean, inv_std)


def batchnorm_backward(const double[:, ::1] dy, cache):
    cdef Py_ssize_t m = dy.shape[0], features = dy.shape[1], i, j
    cdef const double[:, ::1] x = cache[0]
    cdef const double[::1] gamma = cache[1], mean = cache[2], inv_std = cache[3]
    cdef double[::1] dgamma = np.zeros(features), dbeta = np.zeros(features)
    cdef double[:, ::1] dx = np.empty((m, features))
    cdef double x_hat, share = 1 / m
    for i in range(m):
        for j in range(features):
            dbeta[j] += dy[i, j]
            dgamma[j] += dy[i, j] * (x[i, j] - mean[j]) * inv_std[j]
    for i in range(m):
        for j in range(features):
            x_hat = (x[i, j] - mean[j]) * inv_std[j]
            dx[i, j] = gamma[j] * inv_std[j] * (dy[i, j] - share * (dbeta[j] + x_hat * dgamma[j]))
    return np.asarray(dx), np.asarray(dgamma), np.asarray(dbeta)
