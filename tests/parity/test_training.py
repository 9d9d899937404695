"""Optimizers and schedulers take the same steps as PyTorch's, and resume from the same state."""

import copy

import numpy as np
import pytest
import torch
from comparison import assert_same, described, fill

import minigrad

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

OWN_OPTIONS = {
    "SGD": ["momentum=.9", "momentum=.9, dampening=.3", "momentum=.8, nesterov=True"],
    "Adagrad": ["lr_decay=.1", "initial_accumulator_value=.5, eps=.01"],
    "RMSprop": ["alpha=.9, eps=.01", "momentum=.5", "centered=True, momentum=.5"],
    "Adadelta": ["rho=.5, eps=.01"],
    "Adam": ["betas=(.5, .9), eps=.01", "decoupled_weight_decay=True"],
    "AdamW": ["betas=(0., .9), eps=.01"],
}
OPTIMIZERS = [
    f"{name}(groups, {', '.join(filter(None, [own, shared]))})"
    for name, options in OWN_OPTIONS.items()
    for own in ["", *options]
    for shared in ["", "lr=.05, weight_decay=.1, maximize=True"]
]
SCHEDULERS = [
    "StepLR(optimizer, 3)",
    "StepLR(optimizer, step_size=1, gamma=.7)",
    "MultiStepLR(optimizer, [5, 0, 2, 2], .5)",
    "ExponentialLR(optimizer, .9)",
    "CosineAnnealingLR(optimizer, 20)",
    "CosineAnnealingLR(optimizer, T_max=3, eta_min=.001)",
    "CosineAnnealingLR(optimizer, 1)",
    "LambdaLR(optimizer, lambda step: min(1, (step + 1) / 4))",
    "LambdaLR(optimizer, [lambda step: .9 ** step, lambda step: 1 / (1 + step)])",
]


class Run:
    """A small network in two parameter groups, with one parameter that gets no gradient."""

    def __init__(self, framework, optimizer, schedulers=(), dtype="float64"):
        nn, self.framework = framework.nn, framework
        layers = nn.Linear(5, 19, bias=False), nn.BatchNorm1d(19), nn.Tanh(), nn.Linear(19, 3)
        self.dtype = getattr(framework, dtype)
        self.model = fill(framework, nn.Sequential(*layers)).to(self.dtype)
        self.model[1].bias.requires_grad = False
        groups = [{"params": self.model[:3].parameters()}]
        groups.append({"params": self.model[3].parameters(), "lr": 0.02})
        self.optimizer = eval(optimizer, {**vars(framework.optim), "groups": groups})
        names = {**vars(framework.optim.lr_scheduler), "optimizer": self.optimizer}
        self.schedulers = [eval(scheduler, names) for scheduler in schedulers]

    def train(self, steps):
        history = []
        for step in steps:
            rng = np.random.default_rng(step)
            x = self.framework.tensor(rng.normal(size=(8, 5)), dtype=self.dtype)
            labels = self.framework.tensor(rng.integers(3, size=8))

            def closure(x=x, labels=labels, step=step):
                self.optimizer.zero_grad(set_to_none=step % 2 == 0)
                loss = self.framework.nn.functional.cross_entropy(self.model(x), labels)
                loss.backward()
                return loss

            loss = self.optimizer.step(closure)
            for scheduler in self.schedulers:
                scheduler.step()
            rates = [[float(group["lr"]) for group in self.optimizer.param_groups]]
            rates += [list(map(float, scheduler.get_last_lr())) for scheduler in self.schedulers]
            grads = [p.grad for p in self.model.parameters()]
            history.append(described([loss, rates, self.model.state_dict(), grads]))
        return history

    def parts(self):
        return [self.model, self.optimizer, *self.schedulers]

    def buffers(self):
        state = self.optimizer.state_dict()["state"]
        named = {(n, k): v for n in state for k, v in state[n].items() if n != 2 and k != "step"}
        return described(dict(sorted(named.items())))


def assert_same_training(*arguments, steps=10):
    """minigrad's run is saved half-way, and finished by a new one that loads it."""
    first, second, theirs = (Run(f, *arguments) for f in (minigrad, minigrad, torch))
    history = first.train(range(steps // 2))
    for old, new in zip(first.parts(), second.parts()):
        new.load_state_dict(copy.deepcopy(old.state_dict()))
    assert_same(history + second.train(range(steps // 2, steps)), theirs.train(range(steps)))
    assert_same(second.buffers(), theirs.buffers())


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_optimizer(optimizer, dtype):
    assert_same_training(optimizer, (), dtype, steps=6)


@pytest.mark.parametrize("chained", [[], ["ExponentialLR(optimizer, .8)"]])
@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_scheduler(scheduler, chained):
    assert_same_training("SGD(groups, .1, .9)", [scheduler, *chained])


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_a_scheduler_made_with_last_epoch(scheduler):
    def rates(framework):
        run = Run(framework, "SGD(groups, .1)", [scheduler])
        run.train(range(3))
        names = {**vars(framework.optim.lr_scheduler), "optimizer": run.optimizer}
        run.schedulers = [eval(scheduler.removesuffix(")") + ", last_epoch=2)", names)]
        return run.train(range(3, 8))

    assert_same(rates(minigrad), rates(torch))
