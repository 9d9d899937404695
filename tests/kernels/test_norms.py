import numpy as np
import pytest

import minigrad
from minigrad.nn import functional as F


def batch_shape(case):
    limits = case.pick((5000, 3000), (300, 300, 1500), (70, 300, 30, 30), (9, 40, 5, 9, 9))
    n, *rest = case.shape(*limits, volume=200_000)
    return n + 1, *rest


def test_batch_norm_in_training(case):
    shape, eps = batch_shape(case), case.pick(1e-5, 0.1)
    case.check(
        lambda x, weight, bias: F.batch_norm(x, None, None, weight, bias, True, eps=eps),
        case.values(*shape),
        case.maybe(shape[1]),
        case.maybe(shape[1]),
    )


def test_batch_norm_in_eval(case):
    shape = batch_shape(case)
    mean, variance = case.values(shape[1]), case.values(shape[1]) ** 2

    def normalize(x, weight, bias):
        return F.batch_norm(x, x.new_tensor(mean), x.new_tensor(variance), weight, bias)

    case.check(normalize, case.values(*shape), case.maybe(shape[1]), case.maybe(shape[1]))


def test_running_statistics(case):
    shape, momentum = batch_shape(case), case.pick(0.1, 0.75, 1)
    x = case.stored(case.values(*shape) * 3 + 5)
    start = case.rng.uniform(1, 2, (shape[1], 2)).astype(case.dtype)

    def run():
        mean, variance = case.pick(start.copy().T, start.T.copy())
        F.batch_norm(*map(minigrad.from_numpy, (x, mean, variance)), None, None, True, momentum)
        return mean, variance

    axes = (0, *range(2, x.ndim))
    batch = np.array([x.mean(axes, np.float64), x.var(axes, np.float64, ddof=1)])
    case.compare(run, (1 - momentum) * start.T + momentum * batch)


def test_group_norm(case):
    n, groups, width, *rest = case.shape(*case.pick((200, 8, 70), (40, 9, 9, 20, 20)))
    channels = groups * (width + 1)
    case.check(
        lambda x, weight, bias: F.group_norm(x, groups, weight, bias),
        case.values(n, channels, *rest),
        case.maybe(channels),
        case.maybe(channels),
    )


def test_layer_norm(case):
    shape = case.shape(*case.pick((3000, 5000), (40, 50, 300)), volume=200_000)
    last = shape[case.between(0, len(shape) - 1) :]
    case.check(
        lambda x, weight, bias: F.layer_norm(x, last, weight, bias),
        case.values(*shape),
        case.maybe(*last),
        case.maybe(*last),
    )


@pytest.mark.parametrize("shape", [(0, 4), (3, 4, 0), (0, 4, 2, 2), (3, 0)], ids=str)
def test_empty(fixed_case, shape):
    inputs = [fixed_case.values(*sizes) for sizes in (shape, shape[1:2], shape[1:2])]
    fixed_case.check(lambda x, *affine: F.batch_norm(x, None, None, *affine, True), *inputs)
    fixed_case.check(lambda x, *affine: F.group_norm(x, 2, *affine), *inputs)
    fixed_case.check(lambda x: F.layer_norm(x, shape[1:]), inputs[0])
