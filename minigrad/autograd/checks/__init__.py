"""Checking gradients against finite differences, in float64.

`problem` prepares the function, `jacobian` differentiates it both ways, `search` finds the entries
that look wrong, `verdict` judges each of them, and `blame` names the op.

`layer` checks a forward and a backward in plain NumPy, with `slopes` and `norm_mistakes`.
"""

from collections.abc import Callable
from typing import Any

from minigrad.autograd.checks.blame import MISMATCH
from minigrad.autograd.checks.jacobian import Tolerance
from minigrad.autograd.checks.problem import Problem, posed
from minigrad.autograd.checks.verdict import GradcheckError, compare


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
    tolerance = Tolerance(eps, atol, rtol)
    return _passes(func, inputs, lambda p: compare(p.first_order(), tolerance), raise_exception)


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
    """`gradcheck` for first and second derivatives."""
    tolerance = Tolerance(eps, atol, rtol)

    def check(problem: Problem) -> None:
        compare(problem.first_order(), tolerance)  # a wrong gradient can agree with its own slope
        compare(problem.second_order(grad_outputs), tolerance)

    return _passes(func, inputs, check, raise_exception)


def _passes(
    func: Callable[..., Any], inputs: Any, check: Callable[[Problem], Any], raise_exception: bool
) -> bool:
    try:
        with posed(func, inputs) as problem:
            check(problem)
            if problem.turn_to_unmarked_inputs():
                try:
                    check(problem)
                except Exception as error:  # data may lie on a kink, as equal pixels do in a max
                    if MISMATCH in str(error):
                        raise
    except GradcheckError:
        if raise_exception:
            raise
        return False
    except RuntimeError as error:
        if "float32" in str(error):
            error.add_note("The check runs in float64: call .double() on the models that it uses.")
        raise
    return True
