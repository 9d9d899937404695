import math
import threading

import pytest

import minigrad
from minigrad import nn, tensor
from minigrad.autograd import AnomalyError, Function, detect_anomaly, set_detect_anomaly
from minigrad.nn import functional as F


def anomaly(function, *args):
    with pytest.raises(AnomalyError) as caught, detect_anomaly():
        function(*args)
    return str(caught.value)


@pytest.mark.parametrize(("value", "flaw"), [(0.0, "infinity"), (-1.0, "NaN")])
def test_forward(value, flaw):
    def program(x):
        y = x * 2
        y = y.log()
        return y + 1

    message = anomaly(program, tensor([1.0, value]))
    assert message.startswith(f"Log gave {flaw} in the forward pass, from finite inputs")
    line = program.__code__.co_firstlineno + 2
    assert message.endswith(f'File "{__file__}", line {line}, in program\n    y = y.log()')


def test_backward_names_the_forward_s_line_and_layer():
    class Root(nn.Module):
        def forward(self, x):
            return x.sqrt()

    model = nn.Sequential(nn.Identity(), nn.Sequential(Root()))
    message = anomaly(lambda x: model(x).sum().backward(), tensor([0.0, 1], requires_grad=True))
    assert message.startswith("the backward of Sqrt in layer '1.0' gave infinity for input 0.")
    assert message.endswith("return x.sqrt()")


def test_a_forward_pass_outside_the_block():
    y = tensor(0.0, requires_grad=True).sqrt()
    assert "Sqrt gave infinity for input 0. Its forward ran outside" in anomaly(y.backward)


def test_bad_data_and_diverged_parameters_are_told_apart():
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))
    message = anomaly(model, tensor([[1.0, math.nan]]))
    assert "layer '0'" in message and "its input 0 already held NaN" in message
    model[1].bias.data[0] = math.inf
    message = anomaly(model, minigrad.ones(1, 2))
    assert "layer '1'" in message and "input 2 already held infinity, and is a parameter" in message


def test_a_mask_passes_until_it_causes_a_nan():
    def attend(mask):
        scores = minigrad.ones(2, requires_grad=True) + mask
        scores.softmax(0)[0].backward()

    with detect_anomaly():
        attend(tensor([0, -math.inf]))
    message = anomaly(attend, tensor([-math.inf, -math.inf]))
    assert "gave NaN" in message and "an infinite constant entered Add" in message


def test_gradients_that_overflow_when_added():
    x = tensor(1e-30, requires_grad=True)
    assert "Add gave infinity" in anomaly(lambda: (x * 3e38 + x * 3e38).backward())


def test_functions_in_numpy():
    class Spoil(Function):
        @staticmethod
        def forward(ctx, x, factor):
            return minigrad.from_numpy(x.numpy() * factor)

        @staticmethod
        def backward(ctx, grad):
            return grad / 0, None

    x = tensor([1.0], requires_grad=True)
    assert "Spoil gave infinity in the forward pass, from finite" in anomaly(
        Spoil.apply, x, [math.inf]
    )
    assert "the backward of Spoil gave infinity" in anomaly(lambda: Spoil.apply(x, 1).backward())


@pytest.mark.parametrize("naive", [False, True])
def test_a_healthy_model_is_silent_and_unchanged(naive):
    def gradients():
        minigrad.manual_seed(0)
        block = nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.ReLU(), nn.MaxPool2d(3, padding=1)
        model = nn.Sequential(*block, nn.Flatten(), nn.Dropout(), nn.Linear(8, 3), nn.Sigmoid())
        y = model(minigrad.randn(4, 1, 6, 6))
        edge = F.binary_cross_entropy(y * 0, y.detach()) + (y * 0).norm()
        (F.cross_entropy(y, minigrad.arange(4) % 3) + edge).backward()
        return [p.grad for p in model.parameters()]

    with minigrad.naive(naive):
        plain = gradients()
        with detect_anomaly():
            assert all(map(minigrad.equal, plain, gradients()))


def test_the_switch_is_for_one_thread_and_turns_off():
    results = []
    thread = threading.Thread(target=lambda: results.append(tensor(0.0).log().item()))
    with set_detect_anomaly(True):
        thread.start()
        thread.join()
        with pytest.raises(AnomalyError):
            tensor(0.0).log()
        set_detect_anomaly(False)
        results.append(tensor(0.0).log().item())
        set_detect_anomaly(True)
    assert [*results, tensor(0.0).log().item()] == [-math.inf] * 3
