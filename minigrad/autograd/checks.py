"""Checking gradients against finite differences, in float64."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minigrad._tensor import Tensor, from_array
from minigrad.autograd.blame import Tape, blame
from minigrad.autograd.borrowing import borrowed, same_random_state
from minigrad.autograd.gradients import grad, listed
from minigrad.engine import Array, quietly
from minigrad.engine.mode import Switch
from minigrad.nn.members import contents, members, tensors_in
from minigrad.nn.module import Module

EVERY_ELEMENT_UP_TO = 500  # of a larger tensor: this many at random, and one found by bisection


class GradcheckError(RuntimeError):
    """A gradient differs from its finite difference."""


class Problem:
    """A function of some named tensors. They become float64 leaves in place, so borrow them.

    Copies would not do: the function may reach an input by another way than its arguments.
    """

    def __init__(self, func: Callable[..., Any], inputs: Any) -> None:
        self.func, self.inputs = func, inputs if isinstance(inputs, tuple | list) else [inputs]
        given = {
            x: f"input {path}" for i, v in enumerate(self.inputs) for path, x in contents(v, str(i))
        }
        held = members(func) if isinstance(func, Module) else {}
        state = {
            x: f"parameter {path!r}"
            for x, path in held.items()
            if isinstance(x, Tensor) and x.is_leaf
        }
        names = {x: name for x, name in (given | state).items() if isinstance(x, Tensor)}
        check_all = not any(x.tracked for x in names)  # the user marked nothing
        for x in filter(Tensor.is_floating_point, names):
            x.array, x.grad_fn = x.array.astype(float), None
            x.tracked = x.tracked or (check_all and x in given)
        self.buffers: list[tuple[Tensor, Array]] = []
        self.outputs()  # lazy layers take their sizes
        self.buffers = [(x, x.array.copy()) for x in state if not x.tracked]
        self.variables = {name: x for x, name in names.items() if x.tracked}
        if not self.variables:
            raise ValueError("there is nothing to check: no input or parameter requires grad")

    def outputs(self) -> list[Tensor]:
        """Each call starts from the same buffers and random state, so dropout repeats its mask."""
        for buffer, start in self.buffers:
            buffer.data = from_array(start.copy())
        with same_random_state(), Switch("grad", True):
            result = self.func(*[x.clone() if isinstance(x, Tensor) else x for x in self.inputs])
        outputs = [y for y in tensors_in(result) if y.is_floating_point()]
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


class WeightedSum:
    """A random weighted sum of the outputs, whose gradient is the one that is checked.

    A plain sum would not do: that of BN's outputs is constant, so its gradient hides any mistake.
    """

    def __init__(self, outputs: Callable[[], list[Tensor]], variables: list[Tensor]) -> None:
        self.outputs, self.variables = outputs, variables
        self.weights = _random_like(outputs(), seed=0)

    def gradients(self) -> list[Tensor]:
        return _gradients(self.outputs(), self.weights, self.variables, again=False)

    def nudged(self, x: Array, places: Any, step: Any, tape: Tape | None = None) -> list[Array]:
        """The outputs, with some elements of a variable moved by `step`."""
        middle = x.flat[places]
        x.flat[places] = middle + step
        with Switch("watcher", tape):
            outputs = [y.array.astype(float) for y in self.outputs()]
        x.flat[places] = middle
        return outputs

    def change(self, x: Array, places: Any, step: Any) -> float:
        sides = zip(self.weights, self.nudged(x, places, step), self.nudged(x, places, -step))
        return float(quietly(sum, (np.sum(w.array * (up - down)) for w, up, down in sides)))

    def most_suspect(self, x: Array, gradient: Array, eps: float) -> int:
        """Nudge each half of the elements at once, and go on with the half that fits worse."""
        steps = eps * np.random.default_rng(0).standard_normal(x.size)

        def gap(half: Array) -> float:
            claimed = quietly(np.dot, gradient.flat[half], 2 * steps[half])
            return float(np.nan_to_num(abs(self.change(x, half, steps[half]) - claimed), nan=1e300))

        places = np.arange(x.size)
        while len(places) > 1:
            places = max(np.array_split(places, 2), key=gap)
        return int(places[0])

    def explain(self, x: Array, place: int, eps: float, error: float) -> str:
        if not math.isfinite(self.change(x, place, eps)):
            return "The function is not finite here: detect_anomaly() finds the op."
        if self.change(x, place, 0):
            return "The function gives another result each time, so it cannot be checked."
        middle, up, down = Tape(), Tape(), Tape()
        with Switch("watcher", middle):
            self.gradients()
        self.nudged(x, place, eps, up)
        self.nudged(x, place, -eps, down)
        return str(quietly(blame, middle, up, down, 2 * eps * error))


def compare(
    outputs: Callable[[], list[Tensor]],
    variables: dict[str, Tensor],
    eps: float,
    atol: float,
    rtol: float,
) -> float:
    """The largest error in any element's gradient, or an exception."""
    if not eps > 0:
        raise ValueError(f"eps must be above 0, got {eps}")
    total, worst = WeightedSum(outputs, list(variables.values())), 0.0

    def fits(analytic: float, numeric: float) -> bool:
        return math.isfinite(numeric) and abs(analytic - numeric) <= atol + rtol * abs(numeric)

    for (name, variable), gradient in zip(variables.items(), total.gradients()):
        x = variable.array
        places = sorted(np.random.default_rng(0).permutation(x.size)[:EVERY_ELEMENT_UP_TO])
        if len(places) < x.size:
            places.append(total.most_suspect(x, gradient.array, eps))
        for place in places:
            analytic = float(gradient.array.flat[place])
            numeric = total.change(x, place, eps) / (2 * eps)
            if not fits(analytic, numeric):
                # The step may have crossed a kink, such as ReLU's; a shorter one seldom does.
                closer = total.change(x, place, eps / 64) / (eps / 32)
                if not fits(analytic, closer):
                    element = [int(i) for i in np.unravel_index(place, x.shape)]
                    raise GradcheckError(
                        f"wrong gradient for {name}, element {element}: backward gives "
                        f"{analytic:.9g}, finite differences give {numeric:.9g}\n"
                        + total.explain(x, place, eps, analytic - numeric)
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
        weights = [from_array(w.array.astype(float), True) for w in listed(grad_outputs)]
    variables = list(problem.variables.values())
    incoming = {f"the gradient of output {i}": w for i, w in enumerate(weights)}
    return compare(
        lambda: _gradients(problem.outputs(), weights, variables, again=True),
        problem.variables | incoming,
        *tolerances,
    )


def _verdict(
    func: Callable[..., Any], inputs: Any, check: Callable[[Problem], float], raise_exception: bool
) -> bool:
    try:
        with borrowed(func if isinstance(func, Module) else Module(), *tensors_in(inputs)):
            check(Problem(func, inputs))
    except GradcheckError:
        if raise_exception:
            raise
        return False
    except RuntimeError as error:
        if "float32" in str(error):
            error.add_note("The check runs in float64: call .double() on the models that it uses.")
        raise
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

    Returns True, or raises GradcheckError with the input, the element, both values and the op.
    """
    return _verdict(
        func, inputs, lambda problem: first_order_error(problem, eps, atol, rtol), raise_exception
    )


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
    return _verdict(
        func,
        inputs,
        lambda problem: second_order_error(problem, eps, atol, rtol, grad_outputs=grad_outputs),
        raise_exception,
    )
