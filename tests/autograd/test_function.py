import runpy
from pathlib import Path

import pytest

import minigrad
from minigrad.autograd import Function, grad, gradcheck, gradgradcheck


def function(forward, backward):
    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type("Custom", (Function,), methods).apply


class ExpAndSquare(Function):
    @staticmethod
    def forward(ctx, x, scale):
        ctx.scale, y = scale, x.exp()
        ctx.save_for_backward(x, y)
        return y, x.argmax(), scale * x * x

    @staticmethod
    def backward(ctx, dy, _, dsquare):
        assert ctx.needs_input_grad == (True, False)
        x, y = ctx.saved_tensors
        return dy * y + dsquare * 2 * ctx.scale * x, None


@pytest.fixture
def x():
    return minigrad.tensor([0.5, -1.0], dtype=minigrad.float64, requires_grad=True)


@pytest.mark.parametrize("outputs", [0, 2, slice(None, None, 2)])
def test_saved_inputs_and_outputs_differentiate_twice(x, outputs):
    assert gradcheck(lambda x: ExpAndSquare.apply(x, 3)[outputs], x)
    assert gradgradcheck(lambda x: ExpAndSquare.apply(x, 3)[outputs], x)


def test_a_saved_tensor_is_checked_for_writes(x):
    y = ExpAndSquare.apply(x, 3)[0]
    x.data += 1
    with pytest.raises(RuntimeError, match="inplace"):
        y.sum().backward()


def test_an_input_can_be_returned_but_then_not_written_to(x):
    h = x * 2
    reversed_ = function(lambda ctx, x: x, lambda ctx, g: -g)(h)
    assert grad(reversed_.sum(), x)[0].tolist() == [-2, -2]
    h *= 3
    with pytest.raises(RuntimeError, match=r"\.clone\(\)"):
        reversed_.sum()


def test_an_input_that_missed_a_write_is_refused(x):
    buffer = minigrad.zeros(2, dtype=x.dtype)
    buffer[:1].add_(x[:1])
    with pytest.raises(RuntimeError, match=r"\.clone\(\)"):
        ExpAndSquare.apply(buffer, 3)


@pytest.mark.parametrize(
    "forward, backward, error, message",
    [
        (lambda ctx, x: x.mul_(2), None, RuntimeError, "wrote to an input"),
        (lambda ctx, x: ctx.save_for_backward(2), None, TypeError, "ctx.name"),
        (lambda ctx, x: x * 2, lambda ctx, g: (g, g), RuntimeError, "2 gradients for 1 inputs"),
        (lambda ctx, x: x * 2, lambda ctx, g: g[:1], RuntimeError, r"\(1,\).*\(2,\)"),
        (lambda ctx, x: x * 2, lambda ctx, g: g.numpy(), TypeError, "ndarray"),
    ],
)
def test_mistakes(x, forward, backward, error, message):
    with pytest.raises(error, match=message):
        function(forward, backward)(x * 1).sum().backward()


def test_the_example(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "custom_op.py"))
    text = capsys.readouterr().out
    assert text.count(": True") == 3 and "ForgetsTheVariance" in text
