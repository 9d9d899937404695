import copy
import pickle

import numpy as np
import pytest

import minigrad
from minigrad import nn, optim
from minigrad.nn import functional as F
from minigrad.probe import Recorder


def network(activation=nn.Sigmoid):
    minigrad.manual_seed(0)
    hidden = nn.Linear(4, 6, bias=False), nn.BatchNorm1d(6), activation()
    return nn.Sequential(*hidden, nn.Dropout(0.1), nn.Linear(6, 3))


def train(model, steps):
    optimizer = optim.SGD(model.parameters(), lr=0.1)
    for _ in range(steps):
        optimizer.zero_grad()
        F.cross_entropy(model(minigrad.randn(20, 4)), minigrad.arange(20) % 3).backward()
        optimizer.step()


def rms(x):
    return np.sqrt(np.mean(np.square(x.detach().double().numpy())))


def test_every_quantity_has_the_value_worked_out_by_hand():
    model = network()[:3]
    nn.init.constant_(model[1].weight, 5.0)
    by_hand, x, seed = copy.deepcopy(model), 3 * minigrad.randn(50, 4) + 1, minigrad.randn(50, 6)
    z = by_hand[0](x)
    u = by_hand[1](z)
    y = u.sigmoid()
    dz, dw = minigrad.autograd.grad(y, [z, by_hand[0].weight], seed)
    with Recorder(model, unit=2) as recorder:
        model(x).backward(seed)
        optim.SGD(model.parameters(), lr=0.1).step()
    z, u, y = (t.detach().numpy() for t in (z, u, y))
    expected = {
        ("0", "percentiles"): np.percentile(z, [15, 50, 85]),
        ("0", "gradient"): rms(dz),
        ("0", "weight_gradient"): rms(dw),
        ("0", "update_ratio"): 0.1 * rms(dw) / rms(by_hand[0].weight),
        ("1", "batch_mean"): z[:, 2].mean(),
        ("1", "batch_std"): z[:, 2].std(ddof=1),
        ("1", "running_mean"): 0,
        ("1", "running_std"): 1,
        ("1", "mean_gap"): np.sqrt(np.mean(z.mean(0) ** 2)),
        ("1", "std_gap"): np.sqrt(np.mean((z.std(0, ddof=1) - 1) ** 2)),
        ("2", "unit_input"): np.percentile(u[:, 2], [15, 50, 85]),
        ("2", "saturated"): np.mean((y < 0.015) | (y > 0.985)),
        ("2", "gradient"): rms(seed),
        ("2", "range"): [y.min(), y.max()],
        ("2", "histogram"): np.histogram(y, 32)[0] / y.size,
        ("0", "fan_in"): 4,
    }
    assert expected["2", "saturated"] > 0.2
    for key, value in expected.items():
        steps, values = recorder[key]
        assert steps.tolist() == [0]
        np.testing.assert_allclose(values[0], value, rtol=1e-4, err_msg=str(key))


@pytest.mark.parametrize("shape", [(5, 4), (5, 4, 3, 3)])
def test_dead_units_are_counted_by_feature_or_channel(shape):
    x = minigrad.ones(shape)
    x[:, 1] = -1
    x[0, 2] = -1
    model = nn.Sequential(nn.ReLU(inplace=True))
    with Recorder(model, unit=1) as recorder:
        model(x)
    assert recorder[0, "dead"].values.tolist() == [0.25]
    assert recorder[0, "unit_input"].values.tolist() == [[-1, -1, -1]]


def test_training_is_the_same_with_and_without():
    plain = network()
    train(plain, 7)
    state = minigrad.get_rng_state()
    watched = network()
    with Recorder(watched, every=2):
        train(watched, 7)
    assert minigrad.equal(state, minigrad.get_rng_state())
    for a, b in zip(plain.state_dict().values(), watched.state_dict().values()):
        assert minigrad.equal(a, b)
    assert not any(m._hooks_before or m._hooks_after for m in watched.modules())
    assert not any(p.hooks and p.hooks.functions for p in watched.parameters())


def test_memory_is_bounded_and_the_samples_stay_even():
    model = network()
    with Recorder(model, every=1, capacity=8) as recorder:
        train(model, 50)
    assert recorder[0, "update_ratio"].steps.tolist() == list(range(0, 50, 8))


def test_with_gathered_gradients_a_sample_has_its_own_gradient_and_the_later_update():
    model = nn.Linear(1, 1, bias=False)
    nn.init.constant_(model.weight, 2)
    with Recorder(model) as recorder:
        for value in (3.0, 5.0):
            model(minigrad.tensor([[value]])).backward()
        optim.SGD(model.parameters(), lr=0.125).step()
    assert recorder["Linear", "weight_gradient"].values.tolist() == [3]
    assert recorder["Linear", "update_ratio"].values.tolist() == [0.5]


def test_evaluation_and_copies_are_no_steps():
    model = network()
    with Recorder(model, every=1) as recorder:
        train(model, 1)
        train(copy.deepcopy(model), 2)
        with minigrad.no_grad():
            model(minigrad.randn(5, 4))
        model.eval()(minigrad.randn(5, 4))
        train(model.train(), 1)
    assert recorder[4, "gradient"].steps.tolist() == [0, 1]


def test_a_copy_of_the_model_takes_no_history_along():
    model = network()
    with Recorder(model, every=1):
        train(model, 1)
        size = len(pickle.dumps(copy.deepcopy(model)))
        train(model, 5)
        assert len(pickle.dumps(copy.deepcopy(model))) == size


def test_functions_and_repeated_layers_get_rows_of_their_own():
    class Net(nn.Module):
        def __init__(self):
            self.fc, self.act = nn.Linear(4, 4), nn.Tanh()

        def forward(self, x):
            return self.act(self.fc(F.relu(self.fc(x))))

    model = Net()
    with Recorder(model) as recorder:
        train(model, 1)
    assert recorder.layers() == ["fc", "relu()", "fc #2", "act"]
    assert recorder.layers("dead") == ["relu()", "act"]


@pytest.mark.parametrize("function", [F.sigmoid, F.tanh, F.relu, F.leaky_relu])
def test_a_function_s_input_and_output_are_not_confused(function):
    class Net(nn.Module):
        def forward(self, x):
            return function(x)

    model, name = Net(), f"{function.__name__}()"
    x = minigrad.linspace(-3, 1, 21).view(21, 1).requires_grad_()
    with Recorder(model) as recorder:
        y = model(x).detach().numpy()
    expected = np.percentile(y, [15, 50, 85])
    np.testing.assert_allclose(recorder[name, "percentiles"].values[0], expected, atol=1e-6)
    if function is F.relu:  # which keeps no input
        assert recorder.layers("unit_input") == []
    else:
        np.testing.assert_allclose(recorder[name, "unit_input"].values[0], [-2.4, -1, 0.4], 1e-5)


def test_it_goes_on_after_a_pass_that_raised():
    model = network()
    with Recorder(model, every=1) as recorder:
        with pytest.raises(RuntimeError):
            model(minigrad.randn(5, 7))
        train(model, 2)
    assert recorder[0, "update_ratio"].steps.tolist() == [1, 2]


def test_mistakes_are_named():
    model = network()
    with pytest.raises(TypeError, match="nn.Module"):
        Recorder(model.parameters())
    with pytest.raises(ValueError, match="every must be at least 1"):
        Recorder(model, every=0)
    with Recorder(model) as recorder:
        assert "Nothing has been recorded" in repr(recorder)
        train(model, 1)
    with pytest.raises(KeyError, match="no layer 'fc'"):
        recorder["fc", "dead"]
    with pytest.raises(KeyError, match="has no 'dead', only .*gradient"):
        recorder[0, "dead"]
