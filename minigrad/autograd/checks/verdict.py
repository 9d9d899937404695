"""Whether a suspect entry of the Jacobian is wrong, and the error that says so."""

import math

import numpy as np

from minigrad.autograd.checks.blame import blame
from minigrad.autograd.checks.jacobian import ROUNDING, Jacobian, Tolerance
from minigrad.autograd.checks.search import Search
from minigrad.engine import Array, Shape


class GradcheckError(RuntimeError):
    """A gradient differs from its finite difference."""


def compare(jacobian: Jacobian, tolerance: Tolerance) -> float:
    """The largest gap between backward and finite differences, or an exception."""
    with np.errstate(all="ignore"):
        search = Search(jacobian, tolerance)
        for name, column, weights in search.suspects():
            _judge(jacobian, name, column, weights, tolerance)
    return search.largest_gap


def _judge(
    jacobian: Jacobian, name: str, column: int, weights: Array, tolerance: Tolerance
) -> None:
    x, eps, rows = jacobian.variables[name].array, tolerance.eps, np.flatnonzero(weights)
    claimed, middle = jacobian.backward(weights)[name][column], jacobian.values()[rows]

    def side(step: float) -> float:
        return float(weights[rows] @ (jacobian.nudged(name, column, step)[rows] - middle) / step)

    left, right = side(-eps), side(eps)
    slope = (left + right) / 2
    error = claimed - slope
    if tolerance.allows(error, slope):
        return

    # Another step gets a say only if this one is visibly unfit, and its own rounding counts
    # against it. Otherwise a wrong gradient would have several chances to fit by luck.
    rounding = ROUNDING * (abs(weights[rows]) @ abs(middle) + abs(x.flat[column] * claimed))
    # Large values may cancel unseen. Over tiny steps, second differences are only their rounding.
    tiny = eps / 4096 * np.arange(1, 9)
    jitter = np.diff([side(step) * step for step in tiny], 2)
    blur = max(rounding, jacobian.blur, 2 * abs(jitter).max())
    longer: list[float] = []
    if abs(error) <= blur / eps:  # lost in rounding
        longer = [eps * 64**k for k in range(1, 5)]
        longer = [step for step in longer if not tolerance.allows(64 * blur / step, claimed)]
    shorter = [eps / 64, eps / 4096] if abs(error) <= abs(right - left) else []  # across a bend
    for step in longer + shorter:
        other = (side(-step) + side(step)) / 2
        if tolerance.allows(abs(claimed - other) + rounding / step, other):
            return

    if longer:
        eps = longer[-1]
        left, right = side(-eps), side(eps)
        slope = (left + right) / 2
    if not math.isfinite(slope):
        reason = "The function is not finite here: detect_anomaly() finds the op."
    elif np.any(jacobian.values()[rows] != middle):
        reason = "The function gives another result each time, so it cannot be checked."
    elif longer and not tolerance.allows(right - left, slope):
        reason = "The values are so large that rounding hides the slope: check smaller ones."
    else:
        reason = blame(jacobian, name, column, weights, eps, claimed - slope)
    raise GradcheckError(
        f"wrong gradient for {name}, element {_element(column, x.shape)}: backward gives "
        f"{claimed:.9g}, finite differences give {slope:.9g}\n"
        f"That is the derivative of {_output(jacobian, rows, weights)}.\n{reason}"
    )


def _output(jacobian: Jacobian, rows: Array, weights: Array) -> str:
    if weights[rows].tolist() != [1]:
        return "a weighted sum of the outputs: backward is not linear in the gradient that it gets"
    starts = np.cumsum([0, *map(math.prod, jacobian.shapes)])
    i = int(np.searchsorted(starts, rows[0], "right")) - 1
    element = _element(rows[0] - starts[i], jacobian.shapes[i])
    return jacobian.output_names[i] + (f", element {element}" if element else "")


def _element(place: int, shape: Shape) -> list[int]:
    return [int(i) for i in np.unravel_index(place, shape)]
