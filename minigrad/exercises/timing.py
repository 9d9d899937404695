"""A student's kernel, timed beside their NumPy version, the twin and our kernel."""

import importlib
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import minigrad
from minigrad.engine import Array
from minigrad.exercises.batch_norm import EPS, MATRIX_BACKWARD, like
from minigrad.exercises.parts import normal
from minigrad.utils.table import Table

SHAPES = (60, 100), (512, 512)
ROUNDS, ROUND_SECONDS = 5, 0.01
Step = Callable[[], Any]


def theirs(work: Any, dy: Array, *arrays: Array) -> Step:
    return lambda: work.batchnorm_backward(dy, work.batchnorm_forward(*arrays, EPS)[1])


def ours(naive: bool, dy: Array, *arrays: Array) -> Step:
    seed = minigrad.tensor(dy)
    x, gamma, beta = (minigrad.tensor(array, requires_grad=True) for array in arrays)

    def step() -> Any:
        with minigrad.naive(naive):
            return minigrad.autograd.grad(like(x, gamma, beta), (x, gamma, beta), seed)

    return step


def best_times(steps: list[Step]) -> list[float]:
    """They take turns, so that a busy moment slows them all alike."""
    calls = [int(ROUND_SECONDS / timeit.timeit(step, number=1)) + 1 for step in steps]
    rounds = [[timeit.timeit(s, number=n) / n for s, n in zip(steps, calls)] for _ in range(ROUNDS)]
    return [min(times) for times in zip(*rounds)]


def race(work: Any) -> Table:
    runners: dict[str, Callable[..., Step]] = {"your Cython": partial(theirs, work)}
    note = "Forward and backward in float64, on one thread. minigrad's times include its autograd."
    note += "\nThe twin is minigrad's BN in plain tensor operations, with no kernel of its own."
    try:
        in_numpy = importlib.import_module("ex5_bn_backward")
        MATRIX_BACKWARD(in_numpy)
        runners["your NumPy"] = partial(theirs, in_numpy)
    except Exception:
        note += "\nYour NumPy version joins in once ex5_bn_backward.py passes, in this folder."
    runners |= {"minigrad's twin": partial(ours, True), "minigrad's kernel": partial(ours, False)}

    threads, columns = minigrad.get_num_threads(), []
    minigrad.set_num_threads(1)
    for shape in SHAPES:
        arrays = normal(shape, shape, shape[1:], shape[1:])
        times = best_times([runner(*arrays) for runner in runners.values()])
        columns.append([f"{seconds * 1e6:,.0f}" for seconds in times])
    minigrad.set_num_threads(threads)
    note += "\nREADME.md says how to make yours faster."
    return Table(["microseconds", *map(str, SHAPES)], list(zip(runners, *columns)), 1, note)
