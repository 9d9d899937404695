# cython: boundscheck=True, wraparound=False
"""Exercise 7: BatchNorm in Cython.

Check it with:  minigrad check ex7_bn_kernel.pyx

Each operation of your NumPy version sweeps through all of memory, and most make a new array. A
loop can do many operations in one sweep. Python's loops are too slow for that, but Cython turns
them into C, once it knows the type of every variable in them:

    cdef Py_ssize_t i, j            whole numbers, for indices
    cdef double total = 0           a float64
    cdef double[::1] v = array      a view of a vector: v[j] reads or writes the array's memory
    cdef double[:, ::1] a = array   a view of a matrix: write a[i, j], and never a[i][j]

`cdef` lines go at a function's top level, and not inside a loop or an `if`. A view has no
arithmetic: there is no v + 1 or v.sum(). np.asarray(v) gives its array back, without a copy.
Start a sum from np.zeros: np.empty holds whatever was in that memory before.

Write the formulas of exercises 4 and 5 as loops. README.md says how to make them fast afterwards.
"""

import numpy as np

from libc.math cimport sqrt


def column_means(const double[:, ::1] x):
    """x.mean(axis=0). This one is done for you. `const` promises not to write to x."""
    cdef Py_ssize_t m = x.shape[0], features = x.shape[1], i, j
    cdef double[::1] mean = np.zeros(features)
    for i in range(m):
        for j in range(features):
            mean[j] += x[i, j]
    for j in range(features):
        mean[j] /= m
    return np.asarray(mean)


def batchnorm_forward(
    const double[:, ::1] x, const double[::1] gamma, const double[::1] beta, double eps
):
    """Returns (y, cache), as in exercise 4. y is a NumPy array. The cache may hold views."""
    cdef Py_ssize_t m = x.shape[0], features = x.shape[1], i, j
    cdef double[::1] mean = column_means(x)
    cdef double[:, ::1] y = np.empty((m, features))
    raise NotImplementedError  # YOUR TURN


def batchnorm_backward(const double[:, ::1] dy, cache):
    """Returns the NumPy arrays (dx, dgamma, dbeta), by the closed form of exercise 5.

    What comes out of the cache needs a type again, as in: cdef const double[:, ::1] x = cache[0]
    """
    cdef Py_ssize_t m = dy.shape[0], features = dy.shape[1], i, j
    raise NotImplementedError  # YOUR TURN
