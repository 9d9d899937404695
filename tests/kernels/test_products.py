import pytest

import minigrad
from minigrad.nn import functional as F


def test_matmul(case):
    n, k, m = case.shape(1100, 1100, 600, volume=20_000_000 if case.large else 3_000_000)
    case.check(minigrad.matmul, case.values(n, k), case.values(k, m))


def test_matmul_of_batches(case):
    p, q, n, k, m = case.shape(5, 9, 100, 300, 100, volume=3_000_000)
    left, right = case.pick([(p, q), (p, q)], [(p, 1), (q,)], [(), (q,)], [(p, q), ()])
    case.check(minigrad.matmul, case.values(*left, n, k), case.values(*right, k, m))


def test_matmul_of_vectors(case):
    n, k = case.shape(3000, 40_000)
    left, right = case.pick([(n, k), (k,)], [(k,), (k, n)], [(n * k,), (n * k,)])
    case.check(minigrad.matmul, case.values(*left), case.values(*right))


def test_linear(case):
    n, k, m = case.shape(5000, 1100, 600, volume=12_000_000 if case.large else 3_000_000)
    rows = case.pick((n,), (n,), (n // 3 + 1, 3), (2, n // 6 + 1, 3), ())
    case.check(F.linear, case.values(*rows, k), case.values(m, k), case.maybe(m))


@pytest.mark.parametrize("sizes", [(60, 784, 100), (60, 100, 10), (256, 520, 530), (9000, 20, 30)])
def test_linear_at_the_sizes_of_training(fixed_case, sizes):
    n, k, m = sizes
    fixed_case.check(F.linear, *(fixed_case.values(*shape) for shape in [(n, k), (m, k), (m,)]))


@pytest.mark.parametrize("sizes", [(0, 3, 4), (3, 0, 4), (3, 4, 0), (0, 0, 0)])
def test_empty(fixed_case, sizes):
    (n, k, m), values = sizes, fixed_case.values
    fixed_case.check(F.linear, values(n, k), values(m, k), values(m))
    fixed_case.check(minigrad.matmul, values(2, n, k), values(2, k, m))
    fixed_case.check(minigrad.matmul, values(n, 2, k), values(n, k, 3))
