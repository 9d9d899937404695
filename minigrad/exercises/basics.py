"""The parts of exercises 1 to 3. minigrad itself says what the results should be."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import minigrad
from minigrad import Tensor, nn, optim
from minigrad.autograd.checks.slopes import agree
from minigrad.engine import Array
from minigrad.exercises.parts import (
    Hint,
    Part,
    array,
    check_layer,
    compare,
    earlier,
    forward_of,
    normal,
    on_arrays,
    require,
    titled,
)

# Exercise 1


def operation(name: str, like: Callable[..., Tensor], values: list[float], *options: int) -> Part:
    def part(work: Any) -> None:
        inputs = [work.Scalar(value) for value in values]
        leaves = [minigrad.tensor(v, dtype=minigrad.float64, requires_grad=True) for v in values]
        result, true = getattr(work, name)(*inputs, *options), like(*leaves, *options)
        call = f"{name}({', '.join(map(str, [*values, *options]))})"
        require(isinstance(result, work.Scalar), "It must return a new Scalar, as add does.")
        require(isinstance(result.value, float), "A Scalar's value is a plain number.")
        compare(
            result.value, true.item(), f"{call} is {true.item():g}, but yours {result.value:g}."
        )
        pairs = result.parents
        require(
            isinstance(pairs, list | tuple)
            and all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs)
            and sorted(id(pair[0]) for pair in pairs) == sorted(map(id, inputs))
            and all(isinstance(pair[1], int | float) for pair in pairs),
            "Its parents must be a list with a pair for each input: that Scalar, and a number.",
        )
        for letter, x, slope in zip("ab", inputs, minigrad.autograd.grad(true, leaves)):
            given = next(given for parent, given in pairs if parent is x)
            hint = (
                f"In {call}, your slope for {letter} is {given:g}. But nudge {letter} by 0.001, "
                f"and the result moves by about {slope.item() / 1000:.3g}."
            )
            compare(given, slope.item(), hint)

    return titled(name, part)


class Counted(list[Any]):
    """Parents that notice a walk which follows every route."""

    visits = 0

    def __iter__(self) -> Iterator[Any]:
        self.visits += 1
        require(
            self.visits < 1000,
            "This graph has 30 operations, but a billion routes, and your code tries to follow "
            "them all. Deal with each Scalar once.",
        )
        return super().__iter__()


def doubled(work: Any, x: Any) -> Any:
    for _ in range(30):
        x = work.Scalar(2 * x.value, Counted([(x, 1.0), (x, 1.0)]))
    return x


def diamond(work: Any, flipped: bool = False) -> list[Any]:
    """w, h = 2w, a = h², and y = a + h: the example at the top of the file."""
    w = work.Scalar(3.0)
    h = work.Scalar(6.0, [(w, 2.0)])
    a = work.Scalar(36.0, [(h, 12.0)])
    return [w, h, a, work.add(h, a) if flipped else work.add(a, h)]


def ordering(work: Any) -> None:
    """in_order"""
    for scalars in diamond(work), diamond(work, flipped=True):
        order = work.in_order(scalars[-1])
        require(isinstance(order, list), "It must return a list of Scalars.")
        require(
            all(x in scalars for x in order),
            "The list holds something that is no Scalar of this graph. Are they pairs? Or left "
            "from an earlier call, in a global or in a default argument?",
        )
        require(
            set(order) == set(scalars), "Some are missing. The inputs and the output count too."
        )
        require(
            len(order) == 4, "A Scalar that is used twice is listed twice. Which have you seen?"
        )
        require(
            order == scalars,
            "A Scalar comes before one of its parents. Try y = add(power(h, 2), h) on paper.",
        )
    work.in_order(doubled(work, work.Scalar(1.0)))


def chain(work: Any) -> None:
    """backward, along a chain"""
    x = work.Scalar(1.0)
    h = work.Scalar(2.0, [(x, 2.0)])
    y = work.Scalar(10.0, [(h, 5.0)])
    work.backward(y)
    require(y.grad == 1, "Start at the output. How fast does it change with itself?")
    require(h.grad == 5, f"For y = 5h, h.grad should be 5, but is {h.grad}.")
    require(x.grad, "The gradient stops after one step. Which end of in_order's list comes first?")
    require(x.grad == 10, f"For h = 2x and y = 5h, x.grad is {x.grad}. Along a chain, slopes...?")


def used_twice(work: Any) -> None:
    """backward, with a number that is used twice"""
    for w, h, _, y in diamond(work), diamond(work, flipped=True):
        work.backward(y)
        require(h.grad not in (1, 12), "For y = h**2 + h, one of h's two parts replaces the other.")
        require(
            (h.grad, w.grad) == (13, 26),
            f"In the example at the top of the file, you get h.grad = {h.grad} and w.grad = "
            f"{w.grad}. Does h hand its gradient on just once, when it is complete?",
        )
    x = work.Scalar(1.0)
    work.backward(doubled(work, x))
    require(x.grad == 2**30, "In add(x, x), both of the parents are x, and each of them counts.")


SCALARS = [
    operation("mul", Tensor.mul, [3.0, -5.0]),
    operation("power", Tensor.pow, [1.5], 4),
    operation("exp", Tensor.exp, [0.5]),
    ordering,
    chain,
    used_twice,
]

# Exercise 2


def linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return x @ weight + bias


def linear_forward(work: Any) -> None:
    """linear_forward"""
    x, weight, bias = normal((5, 3), (3, 4), (4,))
    y = array("y", forward_of(work.linear_forward, x, weight, bias)[0], (5, 4))
    true = on_arrays(linear, x, weight, bias)
    hint = "y is wrong. Compare one element with the formula at the top of the file."
    compare(y, true, hint, (true - bias, "The bias is left out."))


def linear_backward(work: Any) -> None:
    """linear_backward"""
    hint = "Each gradient needs dy. Which elements of y does one element of that input move?"
    inputs = normal((5, 3), (3, 4), (4,))
    check_layer(work.linear_forward, work.linear_backward, inputs, linear, hint)


def sigmoid_forward(work: Any) -> None:
    """sigmoid_forward"""
    x = 3 * normal((5, 3))[0]
    y, true = (
        array("y", forward_of(work.sigmoid_forward, x)[0], x.shape),
        on_arrays(Tensor.sigmoid, x),
    )
    hint = "y is wrong: it should rise from 0 to 1. Look at your brackets."
    compare(y, true, hint, (1 - true, "Yours falls, where a sigmoid rises. Look at the signs."))
    far, _ = forward_of(work.sigmoid_forward, np.array([[-1000.0, 1000.0]]))
    hint = "At x = -1000 or 1000 yours fails. exp overflows there, and infinity / infinity is NaN."
    compare(far, [[0, 1]], hint)


def sigmoid_backward(work: Any) -> None:
    """sigmoid_backward"""
    x, dy = normal((5, 3), (5, 3))
    cache = work.sigmoid_forward(x.copy())[1]
    first, second = (work.sigmoid_backward(k * dy, cache) for k in (1, 2))
    require(first is not None, "It must return dx.")
    require(not agree(array("dx", first, x.shape), second), "That ignores dy. Slopes multiply.")
    hint = (
        "The slope is wrong: at x = 0 it is 1/4. Did you cache x and use it as y, or the reverse?"
    )
    check_layer(work.sigmoid_forward, work.sigmoid_backward, [x], Tensor.sigmoid, hint)


LINEAR: list[Part] = [linear_forward, linear_backward, sigmoid_forward, sigmoid_backward]

# Exercise 3

RATE, SHAPES = 0.25, [(2, 3), (3,)]


def moves(step: Callable[[list[Array], list[Array]], Any]) -> Array:
    """How far four steps, with different gradients, move the parameters from 0."""
    parameters, gradients = [np.zeros(shape) for shape in SHAPES], normal(*SHAPES * 4)
    for first in range(0, 8, 2):
        step(parameters, gradients[first : first + 2])
    return np.concatenate(parameters, None)


def our_moves(rate: float = RATE, **options: Any) -> Array:
    tensors = [nn.Parameter(minigrad.zeros(shape, dtype=minigrad.float64)) for shape in SHAPES]
    optimizer = optim.SGD(tensors, rate, **options)

    def step(parameters: list[Array], gradients: list[Array]) -> None:
        for x, gradient in zip(tensors, gradients):
            x.grad = minigrad.tensor(gradient)
        optimizer.step()
        parameters[:] = [x.detach().numpy() for x in tensors]

    return moves(step)


def their_moves(work: Any, momentum: float) -> Array:
    velocities = [np.zeros(shape) for shape in SHAPES]
    return moves(lambda ps, gs: work.sgd_step(ps, gs, velocities, RATE, momentum))


def descent(work: Any) -> None:
    """sgd_step, with a momentum of 0"""
    got, true = their_moves(work, 0.0), our_moves()
    require(got.any(), "The parameters do not move. Does your code change the arrays themselves?")
    require(got.all(), "Only some of the parameters move. Is all of the step inside your loop?")
    compare(
        got,
        true,
        "With a momentum of 0, a step should be the rate times this gradient, and no more.",
        (-true, "That goes uphill."),
        (true / RATE, "The rate is left out."),
    )


def momentum(work: Any) -> None:
    """sgd_step, with momentum"""
    compare(
        their_moves(work, 0.75),
        our_moves(momentum=0.75),
        "Follow the two steps at the top of the file, in their order. What does momentum multiply?",
        (our_moves(), "The velocity is forgotten between steps. Does its array itself change?"),
        (our_moves(RATE / 4, momentum=0.75), "That is an average. Add the whole gradient."),
        (our_moves(momentum=0.25), "momentum is the share of the velocity that is kept, not lost."),
        (our_moves(momentum=0.75, nesterov=True), "That is Nesterov's variant, which looks ahead."),
    )


def network(x: Tensor, *weights: Tensor) -> Tensor:
    return linear(linear(x, *weights[:2]).sigmoid(), *weights[2:])


NETWORK = (5, 3), (3, 4), (4,), (4, 2), (2,)


def network_forward(work: Any) -> None:
    """network_forward"""
    inputs = normal(*NETWORK)
    y = array("y", forward_of(work.network_forward, *inputs)[0], (5, 2))
    hint = "y is wrong. There is one sigmoid, between the two Linear layers."
    compare(y, on_arrays(network, *inputs), hint)


def network_backward(work: Any) -> None:
    """network_backward"""
    hint = "Go back through all three layers, the last one first, each with its own cache."
    check_layer(work.network_forward, work.network_backward, normal(*NETWORK), network, hint)


def xor(work: Any) -> None:
    """together, they learn XOR"""
    x, target = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]), np.array([[0.0], [1], [1], [0]])
    parameters = normal((2, 8), (8,), (8, 1), (1,))
    velocities = [np.zeros_like(p) for p in parameters]
    for _ in range(500):
        y, cache = work.network_forward(x, *parameters)
        _, *gradients = work.network_backward((y - target) / len(x), cache)
        work.sgd_step(parameters, gradients, velocities, 0.3, 0.9)
    if not abs(y - target).max() < 0.1:
        raise Hint(
            f"It should give 0, 1, 1, 0, but gives {y.ravel()}. Is a size fixed in your code?"
        )


SGD = [earlier(2, *LINEAR), descent, momentum, network_forward, network_backward, xor]
