import copy
import itertools
import math
import warnings

import pytest

import minigrad
from minigrad.optim import SGD, Optimizer, lr_scheduler, swa_utils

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
        optimizer.step()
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
    second.optimizer.step()
    second.step()
    assert second.get_last_lr() == [0.25]


def schedule(optimizer, code):
    return eval(code, {**vars(lr_scheduler), "optimizer": optimizer})


def rates_of(optimizer, schedulers, steps):
    rates = []
    for _ in range(steps):
        rates.append(optimizer.param_groups[0]["lr"])
        optimizer.step()
        for scheduler in schedulers:
            scheduler.step()
    return rates


@pytest.mark.parametrize("saved_at", [0, 5])
@pytest.mark.parametrize("code", [*RATES, "MultiStepLR(optimizer, [0, 6])"])
def test_resuming_in_every_order(code, saved_at):
    """With a second scheduler chained on, and a rate that was changed by hand."""
    codes = code, "MultiStepLR(optimizer, [0, 5], 0.7)"
    optimizer = SGD([minigrad.zeros(1)], lr=1.0)
    schedulers = [schedule(optimizer, code) for code in codes]
    rates_of(optimizer, schedulers, saved_at)
    optimizer.param_groups[0]["lr"] *= 0.75
    saved = copy.deepcopy([part.state_dict() for part in (*schedulers, optimizer)])
    expected = rates_of(optimizer, schedulers, 4)
    for order in set(itertools.permutations([0, 0, 1, 1, 2])):  # a scheduler is made, then loaded
        parts = {2: SGD([minigrad.zeros(1)], lr=3.0)}
        for number in order:
            if number in parts:
                parts[number].load_state_dict(saved[number])
            else:
                parts[number] = schedule(parts[2], codes[number])
        assert rates_of(parts[2], [parts[0], parts[1]], 4) == expected, order


@pytest.mark.parametrize("code", RATES)
def test_a_scheduler_resumes_without_the_optimizers_state(code):
    optimizer, scheduler = make(code)
    rates_of(optimizer, [scheduler], 5)
    optimizer, resumed = make(code)
    resumed.load_state_dict(scheduler.state_dict())
    assert rates_of(optimizer, [resumed], 3) == pytest.approx([*map(RATES[code], (5, 6, 7))])


def test_a_rate_set_after_loading_the_optimizer_stays():
    optimizer, scheduler = make("StepLR(optimizer, 3)")
    optimizer.load_state_dict(optimizer.state_dict())
    optimizer.param_groups[0]["lr"] = 7
    scheduler.load_state_dict(scheduler.state_dict())
    assert optimizer.param_groups[0]["lr"] == 7


class OwnStep(Optimizer):
    def step(self):
        pass


@pytest.mark.parametrize("kind", [SGD, lambda params, lr: OwnStep(params, {"lr": lr})])
def test_stepping_before_the_optimizer_warns(kind):
    early, late = (lr_scheduler.StepLR(kind([minigrad.zeros(1)], 1), 3) for _ in "ab")
    with pytest.warns(UserWarning, match="before optimizer.step") as caught:
        early.step()
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        rates_of(late.optimizer, [late], 2)


def test_get_lr_is_not_the_current_rate():
    with pytest.warns(UserWarning, match="get_last_lr"):
        make("StepLR(optimizer, 3)")[1].get_lr()


def test_a_group_without_a_schedule_is_an_error():
    optimizer, scheduler = make("LambdaLR(optimizer, lambda step: 1)")
    optimizer.add_param_group({"params": [minigrad.zeros(1)]})
    with pytest.raises(ValueError, match="1 rates for 2 groups"):
        rates_of(optimizer, [scheduler], 1)
