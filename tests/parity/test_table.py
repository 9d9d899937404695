"""Every line of table.txt gives the same values, gradients, dtypes and errors as on PyTorch."""

import collections
import copy
import functools
import inspect
import io
import itertools
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from comparison import assert_same_outcome, attempt, fill, with_gradients

import minigrad

LINES = Path(__file__).with_name("table.txt").read_text().splitlines()
ROWS = {number: line for number, line in enumerate(LINES, 1) if line and line[0] != "#"}
GROUPS = {
    "FLOATS": "x|d|s|e|nc|img|cl",
    "INTS": "i|i32|u8|si",
    "ANY": "x|d|s|e|nc|img|cl|i|i32|u8|si",
    "REDUCTIONS": "reduction='mean'|reduction='sum'|reduction='none'",
}


def normal(seed, *shape, dtype=np.float32):
    return np.random.default_rng(seed).normal(size=shape).astype(dtype)


def uniform(seed, *shape):
    return np.random.default_rng(seed).uniform(0.1, 0.9, shape).astype(np.float32)


LEAVES = {  # these require grad
    "x": normal(0, 3, 4),
    "y": normal(1, 3, 4),
    "d": normal(2, 3, 4, dtype=np.float64),
    "p": uniform(3, 3, 4),
    "q": uniform(4, 3, 4),
    "nc": normal(5, 4, 3).T,
    "v": normal(6, 4),
    "col": normal(7, 3, 1),
    "m": normal(8, 4, 5),
    "s": uniform(9),
    "sd": normal(10, dtype=np.float64),
    "e": normal(11, 0, 4),
    "cube": normal(12, 2, 3, 4),
    "img": normal(13, 2, 4, 6, 5),
    "ker": normal(14, 6, 4, 3, 3),
    "big": normal(19, 5, 7, 31, 33),  # large enough for the threaded kernels
    "vol": normal(15, 2, 4, 2, 3, 2),
    "ties": np.float32([[7, 1, 7, 0], [0, 0, -1, -1], [1, 2, 2, -3]]),
    "odd": np.float32([np.nan, np.inf, -np.inf, 0.5]),
}
CONSTANTS = {
    "c": normal(16, 3, 4),
    "w": uniform(17, 4),
    "i": np.int64([[3, -2, 5, 1], [1, 4, -7, 2], [6, 2, -1, 9]]),
    "i32": np.int32([[1, 2, 3, 4], [8, 7, 6, 5], [2, 9, 4, 1]]),
    "u8": np.uint8([[200, 3, 17, 1], [9, 255, 4, 2], [5, 6, 7, 128]]),
    "si": np.array(2),
    "b": normal(18, 3, 4) > 0,
    "labels": np.int64([2, 0, 3]),
    "idx": np.int64([[2, 0], [1, 1], [0, 2]]),
}


class Names(dict):
    """What a row can name. Tensors are made when it first does."""

    def __init__(self, framework):
        nn, self.leaves = framework.nn, {}
        super().__init__(torch=framework, nn=nn, F=nn.functional, optim=framework.optim)
        self.update(np=np, copy=copy, io=io, pickle=pickle, OrderedDict=collections.OrderedDict)
        self.update(fill=self.fill, net=self.net, function=self.function)
        self.update(grad=framework.autograd.grad)

    def prepare(self, code):
        framework = self["torch"]
        for name in sorted(set(re.findall(r"\w+", code))):
            if name in LEAVES or name in CONSTANTS:
                self[name] = framework.from_numpy((LEAVES | CONSTANTS)[name].copy(order="K"))
            if name in LEAVES:
                self.leaves[name] = self[name].requires_grad_()
            if name == "cl":  # an image that minigrad stores channels-last
                self.leaves[name] = framework.tensor(LEAVES["img"] / 2, requires_grad=True)
                self[name] = self["F"].avg_pool2d(self.leaves[name], 1)

    def fill(self, module):
        self.leaves.update(module.named_parameters())
        return fill(self["torch"], module)

    def net(self):
        nn = self["nn"]
        return self.fill(nn.Sequential(nn.Linear(4, 5), nn.BatchNorm1d(5), nn.Tanh()))

    def function(self, forward, backward):
        methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
        return type("Custom", (self["torch"].autograd.Function,), methods).apply


def expansions(row):
    """{a|b} stands for a, and then for b."""
    for name, members in GROUPS.items():
        row = row.replace(name, members)
    parts = re.split(r"\{([^{}]*\|[^{}]*)\}", row)
    choices = [part.split("|") if odd % 2 else [part] for odd, part in enumerate(parts)]
    return ["".join(choice) for choice in itertools.product(*choices)]


def run(framework, code):
    names = Names(framework)
    names.prepare(code)
    framework.manual_seed(1)
    *statements, expression = code.split("; ")
    try:
        exec("\n".join(statements), names)
        return with_gradients(framework, eval(expression, names), names.leaves)
    finally:
        framework.set_default_dtype(framework.float32)
        framework.set_printoptions(profile="default")


@pytest.mark.parametrize("number", ROWS)
def test_row(number):
    row, refused, faults = ROWS[number], [], []
    for code in expansions(row.removeprefix("! ")):
        theirs = attempt(run, torch, code)
        assert not isinstance(theirs, NameError | SyntaxError), code
        refused.append(isinstance(theirs, Exception))
        for naive in (False, True):
            with minigrad.naive(naive):
                ours = attempt(run, minigrad, code)
            try:
                assert_same_outcome(ours, theirs, layout=not naive)
            except AssertionError as fault:
                faults.append(f"{code}{'  (naive)' * naive}\n    {' '.join(str(fault).split())}")
                break
    assert not faults, "\n".join(faults)
    assert all(refused) == row.startswith("! "), f"{row}: PyTorch gives {theirs!r}"


BORROWED = "no_grad", "Optimizer", "Module"


def public_names():
    """Each name that both frameworks have, as a pattern that a row must hold."""
    spaces = {"torch": "", "nn": "nn", "F": "nn.functional", "init": "nn.init", "optim": "optim"}
    spaces |= {name: f"optim.{name}" for name in ("lr_scheduler", "swa_utils")}
    spaces |= {"utils": "nn.utils", "data": "utils.data", "autograd": "autograd", "cuda": "cuda"}
    for prefix, path in [*spaces.items(), ("", "Tensor"), ("", "nn.Module")]:
        ours, theirs = (
            functools.reduce(getattr, filter(None, path.split(".")), top)
            for top in (minigrad, torch)
        )
        for name in set(dir(ours)) & set(dir(theirs)):
            value = getattr(ours, name)
            imported = not (getattr(value, "__module__", None) or "minigrad").startswith("minigrad")
            borrowed = prefix and (imported and callable(value) or inspect.ismodule(value))
            elsewhere = prefix not in ("torch", "optim", "") and hasattr(minigrad, name)
            elsewhere = elsewhere and inspect.isclass(value) or name in BORROWED
            if not (name.startswith("_") or borrowed or elsewhere):
                yield rf"{prefix}\.{name}\b" if prefix else rf"(?<!torch)(?<!F)\.{name}\b"


def test_every_public_name_has_a_row():
    text = "\n".join(code for row in ROWS.values() for code in expansions(row))
    text = text.replace("function(", "autograd.Function(")
    names = sorted(public_names())
    assert len(names) > 300
    missing = [name for name in names if not re.search(name, text)]
    assert not missing, " ".join(missing)
