"""Checking gradients against finite differences, in float64."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minigrad._generator import stream
from minigrad._tensor import Tensor, from_array
from minigrad.autograd.gradients import grad
from minigrad.engine import Array, quietly
from minigrad.engine.mode import Switch
from minigrad.nn.module import Module

EVERY_ELEMENT_UP_TO = 500  # of a larger tensor, this many elements are checked, chosen at random


class GradcheckError(RuntimeError):
    """A gradient differs from its finite difference."""


class Problem:
    """A function of some named float64 tensors. The user's tensors and module stay as they are."""

    def __init__(self, func: Callable[..., Any], inputs: Any) -> None:
        inputs = [inputs] if isinstance(inputs, Tensor) else list(inputs)
        floats = [x for x in inputs if isinstance(x, Tensor) and x.is_floating_point()]
        # If the user marked nothing for a plain function, every float input is meant.
        check_all = not isinstance(func, Module) and not any(x.tracked for x in floats)
        copies = {x: from_array(x.array.astype(float), x.tracked or check_all) for x in floats}
        self.inputs = [copies.get(x, x) if isinstance(x, Tensor) else x for x in inputs]
        named = [(f"input {i}", x) for i, x in enumerate(self.inputs) if isinstance(x, Tensor)]
        self.buffers: list[tuple[Tensor, Array]] = []
        if isinstance(func, Module):
            func = copy.deepcopy(func).double()
            named += [(f"parameter {name!r}", p) for name, p in func.named_parameters()]
            self.buffers = [(buffer, buffer.array.copy()) for buffer in func.buffers()]
        self.func, self.variables = func, {name: x for name, x in named if x.tracked}
        if not self.variables:
            raise ValueError("there is nothing to check: no input or parameter requires grad")

    def outputs(self) -> list[Tensor]:
        """Each call starts from the same buffers and random state, so dropout repeats its mask."""
        bits = stream().bit_generator
        state = bits.state
        for buffer, start in self.buffers:
            buffer.data = from_array(start.copy())
        try:
            with Switch("grad", True):
                result = self.func(*self.inputs)
        finally:
            bits.state = state
        results = result if isinstance(result, tuple | list) else [result]
        outputs = [y for y in results if isinstance(y, Tensor) and y.is_floating_point()]
        if not outputs:
            raise ValueError("there is nothing to check: the function returned no float tensor")
        return outputs


def _gradients(
    outputs: Sequence[Tensor], weights: Sequence[Tensor], variables: list[Tensor], again: bool
) -> list[Tensor]:
    """The gradients of sum(weights * outputs)."""
    pairs = [(y, w) for y, w in zip(outputs, weights) if y.tracked]
    if not pairs:
        return [x.new_zeros(x.shape) for x in variables]
    ys, ws = zip(*pairs)
    return list(grad(ys, variables, ws, create_graph=again, materialize_grads=True))


def _random_like(tensors: Sequence[Tensor], seed: int, tracked: bool = False) -> list[Tensor]:
    rng = np.random.default_rng(seed)
    return [from_array(rng.standard_normal(y.shape), tracked) for y in tensors]


def compare(
    outputs: Callable[[], list[Tensor]],
    variables: dict[str, Tensor],
    eps: float,
    atol: float,
    rtol: float,
) -> float:
    """The largest error in the gradient of a random weighted sum of the outputs, or an exception.

    A plain sum would not do: that of BN's outputs is constant, so its gradient hides any mistake.
    """
    first = outputs()
    weights, worst = _random_like(first, seed=0), 0.0
    claimed = _gradients(first, weights, list(variables.values()), again=False)

    def slope(x: Array, place: tuple[int, ...], step: float) -> float:
        sides, middle = [], x[place]
        for value in (middle + step, middle - step):
            x[place] = value
            sides.append([y.array.astype(float) for y in outputs()])
        x[place] = middle
        changes = (np.sum(w.array * (up - down)) for w, up, down in zip(weights, *sides))
        return float(quietly(sum, changes)) / (2 * step)

    for (name, x), gradient in zip(variables.items(), claimed):
        chosen = np.random.default_rng(0).permutation(x.numel())[:EVERY_ELEMENT_UP_TO]
        for flat in np.sort(chosen):
            place = tuple(int(i) for i in np.unravel_index(flat, x.shape))
            analytic, numeric = float(gradient.array[place]), slope(x.array, place, eps)
            if not abs(analytic - numeric) <= atol + rtol * abs(numeric):
                # The step may have crossed a kink, such as ReLU's; a shorter one seldom does.
                closer = slope(x.array, place, eps / 64)
                if not abs(analytic - closer) <= atol + rtol * abs(closer):
                    raise GradcheckError(
                        f"wrong gradient for {name}, element {list(place)}: backward gives "
                        f"{analytic:.9g}, finite differences give {numeric:.9g}"
                    )
                numeric = closer
            worst = max(worst, abs(analytic - numeric))
    return worst


def first_order_error(problem: Problem, *tolerances: float) -> float:
    return compare(problem.outputs, problem.variables, *tolerances)


def second_order_error(problem: Problem, *tolerances: float, grad_outputs: Any = None) -> float:
    """The gradient is a function too, of the variables and of the gradient that flows in."""
    weights = _random_like(problem.outputs(), seed=1, tracked=True)
    if grad_outputs is not None:
        given = [grad_outputs] if isinstance(grad_outputs, Tensor) else grad_outputs
        weights = [from_array(w.array.astype(float), True) for w in given]
    variables = list(problem.variables.values())
    incoming = {f"the gradient of output {i}": w for i, w in enumerate(weights)}
    return compare(
        lambda: _gradients(problem.outputs(), weights, variables, again=True),
        problem.variables | incoming,
        *tolerances,
    )


def _verdict(check: Callable[[], float], raise_exception: bool) -> bool:
    try:
        check()
    except GradcheckError:
        if raise_exception:
            raise
        return False
    return True


def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
) -> bool:
    """Check the gradients of a function, or of a module and its parameters, in float64.

    Returns True, or raises GradcheckError with the input, the element and both values.
    """
    problem = Problem(func, inputs)
    return _verdict(lambda: first_order_error(problem, eps, atol, rtol), raise_exception)


def gradgradcheck(
    func: Callable[..., Any],
    inputs: Any,
    grad_outputs: Any = None,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
) -> bool:
    """`gradcheck` for second derivatives."""
    problem = Problem(func, inputs)
    return _verdict(
        lambda: second_order_error(problem, eps, atol, rtol, grad_outputs=grad_outputs),
        raise_exception,
    )
