"""The power of gradcheck: faults are planted in the backward of every fused op."""

import numpy as np
import pytest

import minigrad
from minigrad.autograd import GradcheckError, grad, gradcheck
from minigrad.commands import check
from minigrad.engine import Fused

ATOL, RTOL = 1e-5, 1e-3
every_row = pytest.mark.parametrize("row", check.ROWS, ids=lambda row: row.name)
SEEDS_AND_SCALES = [(0, 1), (1, 1e-3), (42, 30)]


def one_hot(shape, place):
    array = np.zeros(shape)
    array.flat[place] = 1
    return array


# A fault gets the right backward of one input, the incoming gradient, and an output's place.
def term_dropped(backward, incoming, place):
    return backward(incoming * (1 - one_hot(incoming.shape, place)))


def sign(backward, incoming, place):
    return -backward(incoming)


def scale(backward, incoming, place):
    return 1.01 * backward(incoming)


def wrong_axis(backward, incoming, place):
    right = backward(incoming)
    return right.T.reshape(right.shape) if right.ndim > 1 else right[::-1].copy()


def one_element(backward, incoming, place):
    """One entry of the Jacobian is off, by one and a half times the tolerance."""
    entries = backward(one_hot(incoming.shape, place))
    errors = 1.5 * (ATOL + RTOL * abs(entries)) * one_hot(entries.shape, 7 * place % entries.size)
    return backward(incoming) + errors * incoming.flat[place]


def plant(patch, fault, position, place, base=Fused):
    for op in base.__subclasses__():
        plant(patch, fault, position, place, op)
    if right := vars(base).get("gradients"):

        def gradients(self, incoming):
            grads = list(right(self, incoming))
            if grads[position] is not None:
                grads[position] = fault(lambda g: right(self, g)[position], incoming, place)
            return grads

        patch.setattr(base, "gradients", gradients)


def draw(row, seed, size):
    minigrad.manual_seed(seed)
    shapes = row.shapes(3, 3)
    return [(size * minigrad.randn(s, dtype=minigrad.float64)).requires_grad_() for s in shapes]


def jacobian_row(row, inputs, position, place):
    y = row.function(*inputs)
    return grad(y, inputs[position], y.new_tensor(one_hot(y.shape, place)))[0].numpy()


@every_row
@pytest.mark.parametrize("fault", [term_dropped, sign, scale, wrong_axis, one_element])
def test_every_fault_beyond_the_tolerance_is_caught(monkeypatch, row, fault):
    beyond = 0
    for turn, (seed, size) in enumerate(SEEDS_AND_SCALES * 2):
        inputs = draw(row, seed, size)
        position, y = turn // 2 % len(inputs), row.function(*inputs)
        place = int(np.random.default_rng(turn).integers(y.numel()))
        right = jacobian_row(row, inputs, position, place)
        with monkeypatch.context() as patch:
            plant(patch, fault, position, place)
            if np.allclose(jacobian_row(row, inputs, position, place), right, RTOL, 1.1 * ATOL):
                continue  # such as the sign of a saturated sigmoid's gradient
            beyond += 1
            with pytest.raises(GradcheckError, match=f"for input {position},") as caught:
                gradcheck(row.function, inputs)
        assert "does not match its forward" in str(caught.value)
    assert beyond, "the fault never took effect"


@every_row
@pytest.mark.parametrize(("seed", "size"), [*SEEDS_AND_SCALES, (2, 1e4)])
def test_no_right_backward_is_rejected(row, seed, size):
    assert gradcheck(row.function, draw(row, seed, size))
