import math

import pytest

import minigrad
from minigrad.optim import SGD, lr_scheduler, swa_utils

RATES = {
    "StepLR(optimizer, 3, 0.5)": lambda step: 0.5 ** (step // 3),
    "MultiStepLR(optimizer, [2, 7, 7])": lambda step: 0.1 ** ((step >= 2) + 2 * (step >= 7)),
    "ExponentialLR(optimizer, 0.9)": lambda step: 0.9**step,
    "CosineAnnealingLR(optimizer, 4, 0.2)": lambda step: 0.6 + 0.4 * math.cos(math.pi * step / 4),
    "LambdaLR(optimizer, lambda step: 1 / (2 + step))": lambda step: 1 / (2 + step),
}


def make(code):
    optimizer = SGD([minigrad.zeros(1, requires_grad=True)], lr=1.0)
    return optimizer, eval(code, {**vars(lr_scheduler), "optimizer": optimizer})


@pytest.mark.parametrize("code", RATES)
def test_rates_follow_the_formula_across_a_reload(code):
    optimizer, scheduler = make(code)
    for step in range(12):
        if step == 5:
            states = optimizer.state_dict(), scheduler.state_dict()
            optimizer, scheduler = make(code)
            optimizer.load_state_dict(states[0])
            scheduler.load_state_dict(states[1])
        assert scheduler.get_last_lr() == [optimizer.param_groups[0]["lr"]]
        assert scheduler.get_last_lr() == [pytest.approx(RATES[code](step))]
        scheduler.step()


def test_update_bn_weights_batches_alike_and_restores_the_layer():
    layer = minigrad.nn.BatchNorm1d(1).eval()
    swa_utils.update_bn([minigrad.ones(2, 1), (minigrad.full((6, 1), 5.0), "labels")], layer)
    assert (layer.running_mean.item(), layer.momentum, layer.training) == (3, 0.1, False)


def test_a_callable_objects_state_is_saved():
    class Factor:
        value = 1

        def __call__(self, step):
            return self.value

    first, second = (lr_scheduler.LambdaLR(SGD([minigrad.zeros(1)], lr=1), Factor()) for _ in "ab")
    first.lr_lambdas[0].value = 0.25
    second.load_state_dict(first.state_dict())
    second.step()
    assert second.get_last_lr() == [0.25]
