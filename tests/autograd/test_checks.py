import numpy as np
import pytest

import minigrad
from minigrad import nn
from minigrad.autograd import Function, GradcheckError, gradcheck, gradgradcheck
from minigrad.nn import functional as F
from minigrad.ops.batch_norm import BatchNorm


@pytest.fixture(autouse=True)
def seed():
    minigrad.manual_seed(0)


class Calling(nn.Module):
    def __init__(self, function):
        self.function = function

    def forward(self, x):
        return self.function(x)


def around(function):
    layers = nn.Linear(3, 4), nn.ReLU(), Calling(function), nn.BatchNorm1d(4), nn.Linear(4, 2)
    return nn.Sequential(*layers)


def square(backward):
    class Square(Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x * x

        @staticmethod
        def backward(ctx, grad):
            return backward(*ctx.saved_tensors, grad)

    return Square.apply


def failure(check, *args):
    with pytest.raises(GradcheckError) as caught:
        check(*args)
    assert check(*args, raise_exception=False) is False
    return str(caught.value)


@pytest.mark.parametrize("check", [gradcheck, gradgradcheck])
@pytest.mark.parametrize(
    "function", [F.tanh, F.dropout, nn.ReLU(inplace=True), square(lambda x, g: 2 * x * g)]
)
def test_right_models_pass(check, function):
    assert check(around(function), minigrad.randn(6, 3)) is True


def test_functions_take_float32_repeats_and_other_arguments():
    x, labels = minigrad.randn(4, 3), minigrad.tensor([0, 2, 1, 1])
    assert gradcheck(lambda a, b, y, k: {"l": F.cross_entropy(a * b * k, y)}, (x, x, labels, 2))
    assert gradcheck(nn.ReLU(inplace=True), x)
    assert gradcheck(nn.LazyLinear(2), x)
    assert (x.dtype, x.requires_grad, x.grad) == (minigrad.float32, False, None)
    assert x.min() < 0


def test_the_message_has_the_input_the_element_and_both_values():
    wrong = square(lambda x, g: 2 * x * g * minigrad.tensor([[1.0, 1], [3, 1]]))
    message = failure(gradcheck, lambda a, b: a + wrong(b), [minigrad.ones(2, 2) for _ in "ab"])
    first = message.splitlines()[0]
    assert first.startswith("wrong gradient for input 1, element [1, 0]: backward gives ")
    claimed, measured = (float(part.split()[-1]) for part in first.split(": ")[1].split(", "))
    assert claimed == pytest.approx(3 * measured)


@pytest.mark.parametrize("place", [0, 1234, 2999])
def test_one_wrong_element_of_a_large_tensor_is_found(place):
    factor = minigrad.ones(3000)
    factor[place] = 2
    with pytest.raises(GradcheckError, match=rf"element \[{place}\]"):
        gradcheck(square(lambda x, g: 2 * x * g * factor), minigrad.ones(3000))


@pytest.mark.parametrize("term", ["mean", "variance"])
def test_a_batch_norm_backward_with_a_term_left_out_is_named(monkeypatch, term):
    def gradients(self, grad):
        mean, variance, _ = self.saved("moments")
        deviation = np.sqrt(variance + self.eps)
        x_hat = (self.saved("x") - mean) / deviation
        kept = grad.mean(0) if term == "variance" else x_hat * (grad * x_hat).mean(0)
        dx = self.saved("gamma") / deviation * (grad - kept)
        return dx, (grad * x_hat).sum(0), grad.sum(0)

    monkeypatch.setattr(BatchNorm, "gradients", gradients)
    message = failure(gradcheck, around(F.tanh), minigrad.randn(6, 3))
    assert "wrong gradient for parameter '0.weight'" in message
    assert "The op at fault is BatchNorm in layer '3'" in message


@pytest.mark.parametrize(
    ("function", "verdict"),
    [
        (square(lambda x, g: x * g), "Square in layer '2': its backward does not match"),
        (square(lambda x, g: None), "Square in layer '2': its backward does not match"),
        (square(lambda x, g: g * np.nan), "Square in layer '2': its backward does not match"),
        (lambda x: x * x.detach(), "Mul in layer '2': its input 1 changes, but is not in the"),
        (lambda x: x + x.cos() * x.sum().item(), "Mul in layer '2': its input 1 changes"),
        (lambda x: x.float().double(), "Cast in layer '2': it computes in float32"),
        (lambda x: x + np.random.default_rng().random(x.shape), "another result each time"),
    ],
)
def test_the_op_at_fault_is_named(function, verdict):
    assert verdict in failure(gradcheck, around(function), minigrad.randn(6, 3))


def test_the_line_at_fault_is_shown():
    def function(x):
        y = x.exp()
        y = y + y.detach()
        return y.sin()

    message = failure(gradcheck, function, minigrad.randn(3))
    assert message.endswith("in function\n    y = y + y.detach()")
    assert __file__ in message


def test_a_result_outside_the_graph_is_no_op_s_fault():
    assert "result is cut off" in failure(gradcheck, lambda x: x.detach() * 2, minigrad.randn(3))


@pytest.mark.parametrize(
    ("backward", "verdict"),
    [
        (lambda x, g: x.detach() * 2 * g, "Mul within the backward of Square: its input 0 changes"),
        (
            lambda x, g: minigrad.tensor(2 * x.detach().numpy() * g.detach().numpy()),
            "Square in layer '2': its backward is not made of tensor ops",
        ),
    ],
)
def test_a_backward_that_holds_only_at_first_order(backward, verdict):
    model, x = around(square(backward)), minigrad.randn(6, 3)
    assert gradcheck(model, x)
    assert verdict in failure(gradgradcheck, model, x)


def test_an_input_that_the_function_reaches_by_itself():
    model, x = around(square(lambda x, g: x * g)).double(), minigrad.randn(6, 3).double()
    assert "Square" in failure(gradcheck, lambda _: model(x), model[0].weight)


def test_inputs_in_a_list_or_from_a_graph():
    leaf = minigrad.randn(2, requires_grad=True)
    inner, wrong = leaf * 2, square(lambda x, g: x * g)
    assert "input 0[1]" in failure(gradcheck, lambda xs: xs[0] + wrong(xs[1]), ([leaf, inner],))
    inner.sum().backward()
    assert leaf.grad.tolist() == [2, 2] and inner.dtype == minigrad.float32


def test_a_function_that_is_not_finite():
    assert "not finite here" in failure(gradcheck, minigrad.log, -minigrad.ones(2))


def test_given_grad_outputs():
    assert gradgradcheck(minigrad.sin, minigrad.randn(3), minigrad.ones(3))


def test_nothing_to_check_is_an_error():
    with pytest.raises(ValueError, match="no float tensor"):
        gradcheck(lambda x: x.argmax(), minigrad.randn(3))
    with pytest.raises(ValueError, match="no input or parameter"):
        gradcheck(lambda x: x.float(), minigrad.arange(3))
    with pytest.raises(ValueError, match="eps"):
        gradcheck(minigrad.sin, minigrad.randn(3), eps=0)
