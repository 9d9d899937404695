"""The optimizers' kernels against their formulas, in NumPy and float64."""

import numpy as np
import pytest

import minigrad
from minigrad import optim


def sgd(p, grads, lr, weight_decay, momentum=0, dampening=0, nesterov=False):
    velocity = None
    for g in grads:
        g = g + weight_decay * p
        velocity = g if velocity is None else momentum * velocity + (1 - dampening) * g
        p = p - lr * (g + momentum * velocity if nesterov else velocity)
    return p


def adagrad(p, grads, lr, weight_decay, eps, lr_decay):
    total = 0
    for step, g in enumerate(grads):
        g = g + weight_decay * p
        total = total + g**2
        p = p - lr / (1 + step * lr_decay) * g / (np.sqrt(total) + eps)
    return p


def adam(p, grads, lr, weight_decay, eps, betas, decoupled_weight_decay=False):
    m = v = 0
    for step, g in enumerate(grads, 1):
        if decoupled_weight_decay:
            p = p * (1 - lr * weight_decay)
        else:
            g = g + weight_decay * p
        m, v = betas[0] * m + (1 - betas[0]) * g, betas[1] * v + (1 - betas[1]) * g**2
        p = p - lr * m / (1 - betas[0] ** step) / (np.sqrt(v / (1 - betas[1] ** step)) + eps)
    return p


RULES = [
    (optim.SGD, sgd, {}),
    (optim.SGD, sgd, {"momentum": 0.9, "dampening": 0.2}),
    (optim.SGD, sgd, {"momentum": 0.8, "nesterov": True}),
    (optim.Adagrad, adagrad, {"eps": 0.01, "lr_decay": 0.1}),
    (optim.Adam, adam, {"eps": 0.01, "betas": (0.8, 0.95)}),
    (optim.Adam, adam, {"eps": 0.01, "betas": (0.9, 0.99), "decoupled_weight_decay": True}),
]


def check_steps(case, rule, shapes):
    optimizer_class, formula, settings = rule
    settings = {"lr": 0.1, "weight_decay": case.pick(0, 0.3), **settings}
    starts = [case.values(*shape) for shape in shapes]
    histories = [[case.values(*shape) for _ in range(3)] for shape in shapes]
    order = case.pick("C", "C", "F")

    def run():
        parameters = [minigrad.from_numpy(x.copy(order)).requires_grad_() for x in starts]
        optimizer = optimizer_class(parameters, **settings)
        for grads in zip(*histories):
            for parameter, grad in zip(parameters, grads):
                parameter.grad = minigrad.from_numpy(grad)
            optimizer.step()
        return [parameter.detach().numpy() for parameter in parameters]

    exact = [[x.astype(float) for x in (p, *grads)] for p, grads in zip(starts, histories)]
    case.compare(run, [np.asarray(formula(p, grads, **settings)) for p, *grads in exact])


def test_steps(case):
    shapes = [case.shape(2000, 2000, volume=80_000), (case.size(100),), (case.size(40), 3, 2, 2)]
    check_steps(case, case.pick(*RULES), shapes)


@pytest.mark.parametrize("rule", RULES)
def test_every_rule_with_empty_and_scalar_parameters(fixed_case, rule):
    check_steps(fixed_case, rule, [(0, 3), (), (37, 5)])
