"""Inputs and backwards that could mislead a gradient check."""

import numpy as np
import pytest

import minigrad
from minigrad import nn
from minigrad.autograd import Function, GradcheckError, gradcheck, gradgradcheck
from minigrad.commands import check
from minigrad.engine import Fused, Op
from minigrad.nn import functional as F
from minigrad.ops.batch_norm import BatchNorm
from minigrad.vision import sources

both_checks = pytest.mark.parametrize("checker", [gradcheck, gradgradcheck])
small_and_large = pytest.mark.parametrize("size", [6, 3000])


def as_function(forward, backward):
    class Custom(Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return forward(x)

        @staticmethod
        def backward(ctx, grad):
            return backward(*ctx.saved_tensors, grad)

    return Custom.apply


def as_op(forward, backward):
    class Custom(Op):
        def forward(self, x):
            self.save(x=x)
            return forward(minigrad.tensor(x)).numpy()

        def backward(self, grad):
            return (backward(self.saved("x"), grad),)

    return lambda x: Custom().apply(x)


def as_fused(forward, backward):
    class Custom(Fused):
        def twin(self, x):
            return forward(x)

        def forward(self, x):
            self.save(x=x)
            return forward(minigrad.tensor(x)).numpy()

        def gradients(self, grad):
            return (backward(self.saved("x"), grad),)

    return lambda x: Custom().apply(x)


def as_hook(forward, backward):
    def function(x):
        y = as_function(forward, lambda x, grad: grad)(x)
        y.register_hook(lambda grad: backward(x, grad))
        return y

    return function


def square(x):
    return x * x


def noise(*shape, seed=0):
    return minigrad.tensor(np.random.default_rng(seed).standard_normal(shape))


def failure(checker, *args, **options):
    with pytest.raises(GradcheckError) as caught:
        checker(*args, **options)
    return str(caught.value)


@both_checks
@small_and_large
@pytest.mark.parametrize("seed", [0, 1, 42])
def test_no_seed_hides_a_relu_that_masks_by_its_gradient(checker, size, seed):
    minigrad.manual_seed(seed)
    legacy = minigrad.tensor(np.random.RandomState(seed).randn(size))
    for x in minigrad.randn(size, dtype=minigrad.float64), noise(size, seed=seed), legacy:
        assert "does not match" in failure(
            checker, as_function(F.relu, lambda x, g: g * (g > 0)), x
        )


@pytest.mark.parametrize("shape", [(8, 3), (600, 4)])
def test_no_seed_hides_a_batch_norm_that_returns_zeros(monkeypatch, shape):
    right = BatchNorm.gradients

    def gradients(self, grad):
        return np.zeros_like(grad), *right(self, grad)[1:]

    monkeypatch.setattr(BatchNorm, "gradients", gradients)
    x = noise(*shape).requires_grad_()
    assert "input 0" in failure(gradcheck, nn.BatchNorm1d(shape[1]), x.detach())
    assert check.twin_error(lambda x: F.batch_norm(x, None, None, training=True), [x]) > 0.5


@pytest.mark.parametrize("size", [1, 6, 3000])
@pytest.mark.parametrize("bend", [F.relu, abs, lambda g: g**3, lambda g: g.clamp(-1, 1)])
def test_a_backward_that_is_right_only_for_one_hot_gradients(size, bend):
    identity = as_function(minigrad.clone, lambda x, g: bend(g))
    assert "does not match" in failure(gradcheck, identity, noise(size))


def test_the_verdict_does_not_depend_on_the_random_state():
    wrong, messages = as_function(minigrad.clone, lambda x, g: 2 * g), set()
    for seed in range(8):
        minigrad.manual_seed(seed)
        messages.add(failure(gradcheck, lambda x: F.dropout(wrong(x)), noise(20)))
    assert len(messages) == 1


def masks_in_place(limit):
    def backward(x, grad):
        grad[x <= limit] = 0
        return grad

    return backward


def scales_in_place(x, grad):
    grad *= 2 * x
    return grad


@both_checks
@small_and_large
@pytest.mark.parametrize("make", [as_function, as_op, as_fused, as_hook])
def test_a_backward_may_write_to_its_gradient(checker, size, make):
    x = noise(size)
    assert checker(make(F.relu, masks_in_place(0)), x)
    assert checker(make(square, scales_in_place), x)
    assert "kink" not in failure(checker, make(F.relu, masks_in_place(1)), x)


@pytest.mark.parametrize("make", [as_function, as_op, as_fused])
def test_a_write_to_the_gradient_does_not_mislead_the_blame(make):
    squared, relu = make(square, scales_in_place), make(F.relu, masks_in_place(0))
    assert "is Mul" in failure(gradcheck, lambda x: squared(x * x.detach()), noise(3) + 9)
    assert "kink" in failure(gradcheck, relu, minigrad.zeros(3))


def test_a_write_that_really_spoils_a_shared_gradient_is_reported():
    def function(x):
        return as_function(square, scales_in_place)(x) + x

    x = noise(3).requires_grad_()
    function(x).backward(minigrad.ones_like(x))
    assert gradcheck(function, x, raise_exception=False) == x.grad.allclose(2 * x + 1)


def test_given_grad_outputs_are_not_written_to():
    weights = noise(4, seed=1)
    assert gradgradcheck(as_function(square, scales_in_place), noise(4), weights)
    assert weights.equal(noise(4, seed=1))


@both_checks
@small_and_large
@pytest.mark.parametrize("reduce", [minigrad.sum, minigrad.clone])
def test_atol_applies_to_each_entry(checker, size, reduce):
    def flat(slope):
        return as_function(lambda x: reduce(slope * x), lambda x, g: 0 * x)

    assert checker(flat(0.9e-5), noise(size))
    assert not checker(flat(1.1e-5), noise(size), raise_exception=False)


@small_and_large
def test_rtol_applies_to_each_entry(size):
    def off_by(share):
        factor = minigrad.ones(size, dtype=minigrad.float64)
        factor[size // 3] += share
        return as_function(lambda x: 100 * x, lambda x, g: 100 * factor * g)

    assert gradcheck(off_by(0.9e-3), noise(size))
    assert f"element [{size // 3}]" in failure(gradcheck, off_by(1.1e-3), noise(size))


@pytest.mark.parametrize("forward", [lambda x: x / 1000 + 1e6, lambda x: x / 1000 + 1e6 - 1e6])
def test_a_step_that_rounds_away_does_not_excuse_a_zero_gradient(forward):
    for x in noise(20):
        assert not gradcheck(as_function(forward, lambda x, g: 0 * g), x, raise_exception=False)


def test_one_wrong_entry_among_millions_is_found_beside_near_kinks():
    def backward(x, grad):
        result = grad * (x > 0)
        result[12345] += 2e-5 * grad[777]
        return result

    x = noise(20000)
    x[::2000] = 1e-7
    assert gradcheck(F.relu, x)
    message = failure(gradcheck, as_function(F.relu, backward), x)
    assert "input 0, element [12345]" in message and "output 0, element [777]" in message


KINKS = {
    "relu": (F.relu, [1.0, 0.0]),
    "leaky_relu": (F.leaky_relu, [0.0]),
    "in a curve": (lambda x: (3 * x.relu() + 1).exp().sin(), [0.0]),
    "kinks that cancel": (lambda x: x.relu() - (-x).relu(), [0.0]),
    "within one op": (lambda x: minigrad.cat([x, -x]).relu() @ x.new_tensor([1, -1]), [0.0]),
    "abs": (as_function(abs, lambda x, g: minigrad.where(x < 0, -g, g)), [0.0]),
    "max": (minigrad.max, [7.0, 7.0, 7.0]),
    "max along an axis": (lambda x: x.max(0).values, [7.0, 1.0, 7.0]),
    "max_pool2d": (lambda x: F.max_pool2d(x, 2), [[[0.5, 0.5], [0.5, 0.5]]]),
    "clamp": (lambda x: x.clamp(-1, 1), [1.0]),
    "a branch": (lambda x: x.sin() if x > 0 else 0 * x, 0.0),
    "a jump": (lambda x: x + (x > 0), [0.0]),
    "in a large tensor": (F.relu, [1.0] * 2000 + [0.0]),
}


@both_checks
@pytest.mark.parametrize("name", KINKS)
def test_a_kink_is_called_a_kink(checker, name):
    function, values = KINKS[name]
    assert "kink" in failure(checker, function, minigrad.tensor(values)).split("  File")[0]


def test_abs_at_zero_agrees_with_the_central_difference_only_at_first_order():
    assert gradcheck(abs, minigrad.zeros(2))
    assert "has a kink" in failure(gradgradcheck, abs, minigrad.zeros(2))


@pytest.mark.parametrize(
    ("forward", "backward", "value"),
    [
        (F.relu, lambda x, g: g / 2, 1e-7),
        (F.relu, lambda x, g: 0 * g, 1e-3),
        (lambda x: 1e3 * x * x, lambda x, g: 1e-4 * g, 0.0),
        (lambda x: x**3, lambda x, g: g, 0.0),
        (minigrad.log, lambda x, g: 1.01 * g / x, 1e-5),
    ],
)
def test_a_wrong_backward_on_a_sharp_curve_is_not_excused(forward, backward, value):
    message = failure(gradcheck, as_function(forward, backward), minigrad.tensor([value]))
    assert "does not match" in message and "kink" not in message


@both_checks
def test_a_right_backward_close_to_a_kink_passes(checker):
    assert checker(F.relu, minigrad.tensor([5e-7, -1e-7, 1e-9]))


def test_ties_in_the_data_of_a_model_are_no_fault():
    minigrad.manual_seed(0)
    digits = minigrad.tensor(sources.sample().train_images[:2]).view(2, 1, 28, 28) / 255
    model = nn.Sequential(nn.Conv2d(1, 2, 3), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(338, 2))
    assert gradcheck(model, digits)
    assert "has a kink" in failure(gradcheck, model, digits.requires_grad_())


@both_checks
def test_empty_tensors(checker):
    assert checker(minigrad.sin, minigrad.zeros(0, 3))
    assert checker(lambda a, b: a.sum() * b, (minigrad.zeros(0), noise(2)))
