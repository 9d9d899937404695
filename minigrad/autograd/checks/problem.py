"""A user's function or module, made into a repeatable function of float64 leaves."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from minigrad.autograd.borrowing import borrowed, same_random_state, seeded
from minigrad.autograd.checks.jacobian import Jacobian, gradients, random_weights, shaped_like
from minigrad.engine import Array, Switch
from minigrad.engine.gradients import listed
from minigrad.nn.members import contents, members, tensors_in
from minigrad.nn.module import Module
from minigrad.tensors.tensor import Tensor, from_array

DROPOUT_SEED = 0xB5E1_73C9  # any will do, so long as every run has the same


class Problem:
    """A function of some named tensors. They become float64 leaves in place, so use `posed`.

    Copies would not do: the function may reach an input by another way than its arguments.
    """

    def __init__(self, func: Callable[..., Any], inputs: Any) -> None:
        self.func, self.inputs = func, inputs if isinstance(inputs, tuple | list) else [inputs]
        given = {
            x: f"input {path}" for i, v in enumerate(self.inputs) for path, x in contents(v, str(i))
        }
        held = members(func) if isinstance(func, Module) else {}
        state = {x: f"parameter {held[x]!r}" for x in held if isinstance(x, Tensor) and x.is_leaf}
        names = {x: name for x, name in (given | state).items() if isinstance(x, Tensor)}
        floats = list(filter(Tensor.is_floating_point, names))
        for x in floats:
            x.array, x.grad_fn = x.array.astype(float), None
        self.unmarked = {names[x]: x for x in floats if x in given}
        if any(x.tracked for x in self.unmarked.values()):  # the user chose among the inputs
            self.unmarked = {}
        self.buffers: list[tuple[Tensor, Array]] = []
        self.variables = {name: x for x, name in names.items() if x.tracked}
        if not self.variables:
            self.turn_to_unmarked_inputs()
        self.outputs()  # lazy layers take their sizes
        self.buffers = [(x, x.array.copy()) for x in state if not x.tracked and x not in given]
        if not self.variables:
            raise ValueError("there is nothing to check: no input or parameter requires grad")

    def turn_to_unmarked_inputs(self) -> bool:
        """If no input requires a gradient, make them the variables. Says whether there are any."""
        self.variables, self.unmarked = self.unmarked, {}
        for x in self.variables.values():
            x.tracked = True
        return bool(self.variables)

    def outputs(self) -> list[Tensor]:
        """Each call starts from the same buffers and random state, so dropout repeats its mask."""
        for buffer, start in self.buffers:
            buffer.data = from_array(start.copy())
        with same_random_state(), Switch(grad=True):
            result = self.func(*[x.clone() if isinstance(x, Tensor) else x for x in self.inputs])
        outputs = [y for y in tensors_in(result) if y.is_floating_point()]
        if not outputs:
            raise ValueError("there is nothing to check: the function returned no float tensor")
        return outputs

    def first_order(self) -> Jacobian:
        return Jacobian(self.outputs, self.variables)

    def second_order(self, grad_outputs: Any = None) -> Jacobian:
        """The gradient is a function too, of the variables and of the gradient that flows in."""
        if grad_outputs is None:
            ys = self.outputs()
            arrays = shaped_like(ys, random_weights(sum(y.numel() for y in ys), "grad_outputs"))
        else:
            arrays = [w.array for w in listed(grad_outputs)]
        weights = [from_array(array.astype(float), True) for array in arrays]
        variables = list(self.variables.values())
        return Jacobian(
            lambda: gradients(self.outputs(), weights, variables, create_graph=True),
            self.variables | {f"the gradient of output {i}": w for i, w in enumerate(weights)},
            [f"the gradient for {name}" for name in self.variables],
        )


@contextmanager
def posed(func: Callable[..., Any], inputs: Any) -> Iterator[Problem]:
    """The problem, for the length of a block. Then the module and the inputs are as they were."""
    module = func if isinstance(func, Module) else Module()
    with borrowed(module, *tensors_in(inputs)), seeded(DROPOUT_SEED):
        yield Problem(func, inputs)
