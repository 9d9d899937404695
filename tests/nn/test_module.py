import copy
import math

import pytest

import minigrad
from minigrad import nn

X = minigrad.arange(12.0).view(4, 3).sin()


def network():
    return nn.Sequential(nn.Linear(3, 2), nn.BatchNorm1d(2), nn.ReLU())


def values(model):
    return {name: x.tolist() for name, x in model.state_dict().items()}


def test_members_and_their_order():
    model = network()
    model.append(model[0]).register_buffer("unsaved", X, persistent=False)
    parameters = ["0.weight", "0.bias", "1.weight", "1.bias"]
    buffers = ["1.running_mean", "1.running_var", "1.num_batches_tracked"]
    assert [name for name, _ in model.named_parameters()] == parameters
    assert [name for name, _ in model.named_buffers()] == ["unsaved", *buffers]
    assert list(model.state_dict()) == [*parameters, *buffers, "3.weight", "3.bias"]
    assert len(model) == 4 and len(list(model.children())) == 3


def test_state_dict_shares_and_loading_copies():
    first, second = network(), network()
    second.load_state_dict(first.state_dict())
    assert values(first) == values(second)
    first.state_dict()["0.bias"].zero_()
    assert not first[0].bias.any() and second[0].bias.all()


def test_a_state_that_does_not_fit_changes_nothing():
    model, state = network(), network().state_dict()
    before, state["extra"] = values(model), state.pop("1.bias")
    with pytest.raises(RuntimeError, match=r"(?s)Missing.*1\.bias.*Unexpected.*extra"):
        model.load_state_dict(state)
    with pytest.raises(RuntimeError, match=r"1\.bias: \(4, 3\).*\(2,\)"):
        model.load_state_dict(state | {"1.bias": X}, strict=False)
    assert values(model) == before
    assert model.load_state_dict(state, strict=False) == (["1.bias"], ["extra"])


def test_a_copy_has_its_own_values_and_no_gradients():
    model = network()
    model(X).sum().backward()
    twin, before = copy.deepcopy(model), values(model)
    assert values(twin) == before and all(p.grad is None for p in twin.parameters())
    twin(X)
    assert values(model) == before != values(twin)


def test_double_converts_floats_and_keeps_the_parameters():
    model = network()
    weight = model[0].weight
    model(X).sum().backward()
    assert model.double()[0].weight is weight and weight.grad.dtype == minigrad.float64
    assert [x.dtype.name for x in model.buffers()] == ["float64", "float64", "int64"]


def test_hooks():
    layer = nn.ReLU()
    with layer.register_forward_pre_hook(lambda module, inputs: -inputs[0]):
        layer.register_forward_hook(lambda module, inputs, output: output + 1)
        assert layer(X).equal((-X).relu() + 1)
    assert layer(X).equal(X.relu() + 1)


def test_a_lazy_layer_becomes_real_and_an_earlier_optimizer_trains_it():
    model = nn.Sequential(nn.LazyLinear(2), nn.LazyBatchNorm1d())
    optimizer = minigrad.optim.SGD(model.parameters(), lr=1)
    model(X).sum().backward()
    optimizer.step()
    assert [type(layer) for layer in model] == [nn.Linear, nn.BatchNorm1d]
    assert model[0].weight.shape == (2, 3) and model[1].bias.tolist() == [-4, -4]
    loaded = nn.Sequential(nn.LazyLinear(2), nn.LazyBatchNorm1d())
    loaded.load_state_dict(model.state_dict())
    assert values(loaded) == values(model)


def test_initialising_a_lazy_layer_too_early_is_an_error():
    layer = nn.LazyLinear(2)
    nn.init.zeros_(layer.bias)
    with pytest.raises(ValueError, match="one batch first"):
        layer(X)


@pytest.mark.parametrize(
    "code, variance",
    [
        ("nn.Linear(200, 100).weight", 1 / 600),
        ("nn.Conv2d(40, 100, 3, groups=2).weight", 1 / 540),
        ("nn.Embedding(200, 100).weight", 1),
        ("nn.init.xavier_uniform_(minigrad.empty(100, 200), gain=2)", 8 / 300),
        ("nn.init.xavier_normal_(minigrad.empty(100, 200))", 2 / 300),
        ("nn.init.kaiming_normal_(minigrad.empty(100, 20, 3, 3), mode='fan_out')", 2 / 900),
        ("nn.init.kaiming_uniform_(minigrad.empty(100, 200), a=1)", 1 / 200),
        ("nn.Dropout(0.2)(minigrad.ones(200, 100)) - 1", 0.25),
    ],
)
def test_random_values(code, variance):
    minigrad.manual_seed(0)
    x = eval(code)
    assert x.var().item() == pytest.approx(variance, rel=0.05)
    assert abs(x.mean().item()) < 0.03 * math.sqrt(variance)


def test_printing():
    assert repr(nn.Sequential(nn.Sequential(nn.MaxPool2d(2)), nn.Dropout())).splitlines() == [
        "Sequential(",
        "  (0): Sequential(",
        "    (0): MaxPool2d(kernel_size=2, stride=2, padding=0, dilation=1, ceil_mode=False)",
        "  )",
        "  (1): Dropout(p=0.5, inplace=False)",
        ")",
    ]


@pytest.mark.parametrize(
    "code, error, message",
    [
        ("nn.Sequential(network())(X.T)", RuntimeError, r"in layer '0\.0', Linear"),
        ("setattr(network()[0], 'weight', X)", TypeError, "nn.Parameter"),
        ("network().register_parameter('0', nn.Parameter(X))", KeyError, "already"),
        ("nn.Embedding(2, 2, max_norm=1)", TypeError, "no option 'max_norm'"),
        ("network().to('cuda')", RuntimeError, "CPU only"),
    ],
)
def test_errors(code, error, message):
    with pytest.raises(error, match=message):
        eval(code)


@pytest.mark.parametrize(
    "assign",
    [
        lambda layer: setattr(layer, "weight", nn.Parameter(minigrad.zeros(2, 3))),
        lambda layer: setattr(layer.bias, "data", minigrad.zeros(2)),
    ],
)
def test_a_lazy_layer_never_overwrites_what_was_assigned(assign):
    layer = nn.LazyLinear(2)
    assign(layer)
    with pytest.raises(ValueError, match="before it had a size"):
        layer(minigrad.ones(1, 3))


def test_what_would_be_lost_or_trained_by_mistake_is_refused():
    with pytest.raises(TypeError, match="nn.Identity"):
        nn.ModuleList([nn.ReLU(), None])
    with pytest.raises(TypeError, match="cannot be a Parameter"):
        nn.Module().register_buffer("b", nn.Parameter(minigrad.ones(1)))


@pytest.mark.parametrize(
    "code",
    [
        "model.state_dict()",
        "model.load_state_dict({})",
        "model.eval()",
        "model.apply(lambda module: module.requires_grad_(False))",
        "model.double()",
        "repr(model)",
        "list(model.named_modules(remove_duplicate=False))",
    ],
)
def test_a_model_that_contains_itself_is_refused_before_anything_changes(code):
    model = nn.Sequential(nn.Linear(1, 1), network())
    model[1][2].parent = model[1]
    with pytest.raises(RecursionError, match=r"'1\.2\.parent' is a Sequential that contains"):
        eval(code)
    assert all(p.requires_grad and p.dtype == minigrad.float32 for p in model.parameters())
    assert all(module.training for module in model.modules())


def test_a_failed_load_leaves_lazy_layers_extra_state_and_graphs_as_they_were():
    class Notes(nn.Linear):
        def set_extra_state(self, state):
            self.notes.append(state)

    model = nn.Sequential(nn.LazyLinear(2), nn.LazyBatchNorm1d(), Notes(3, 1))
    model[2].notes, random_state = [], minigrad.get_rng_state()
    loss = model[2](X.clone().requires_grad_()).sum()
    state = {"0.weight": minigrad.ones(2, 5), "1.weight": minigrad.ones(2), "2._extra_state": 1}
    with pytest.raises(RuntimeError, match="Missing"):
        model.load_state_dict(state | {"2.weight": minigrad.ones(1, 3)})
    assert model[2].notes == [] and minigrad.get_rng_state().equal(random_state)
    assert type(model[0]) is nn.LazyLinear and model[1].running_mean.shape == (0,)
    assert model[:2](X).shape == (4, 2) and model[0].in_features == 3
    loss.backward()
    assert model[2].bias.grad.item() == 4
