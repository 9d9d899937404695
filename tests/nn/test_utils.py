import math
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose

import minigrad
from minigrad import nn, randn, tensor
from minigrad.nn.utils import clip_grad_norm_, fold_batch_norm, set_population_statistics
from minigrad.utils.data import DataLoader, TensorDataset


@pytest.fixture(autouse=True)
def _seed():
    minigrad.manual_seed(0)


def batch_norms(model):
    return [m for m in model.modules() if isinstance(m, nn.BatchNorm1d | nn.BatchNorm2d)]


def trained(model):
    """With statistics and parameters that are far from their starting values."""
    for layer in batch_norms(model):
        for values in (layer.weight, layer.bias, layer.running_mean, layer.running_var):
            if values is not None:
                nn.init.uniform_(values, 0.5, 2)
    return model


def snapshot(model):
    modes = [(m.training, getattr(m, "momentum", None)) for m in model.modules()]
    return modes, {name: value.tolist() for name, value in model.state_dict().items()}


@pytest.mark.parametrize("shape", [(3,), (3, 4), (3, 2, 2)])
def test_population_statistics_weigh_a_short_batch_by_its_size(shape):
    layer = trained((nn.BatchNorm2d if len(shape) == 3 else nn.BatchNorm1d)(3))
    x = randn(23, *shape) + minigrad.arange(23.0).view(-1, *[1] * len(shape))
    set_population_statistics(layer, DataLoader(TensorDataset(x, x), batch_size=10))
    axes = (0, *range(2, x.ndim))
    variances = [batch.numpy().var(axes, ddof=1) for batch in x.split(10)]
    assert_allclose(layer.running_mean.numpy(), x.numpy().mean(axes), 1e-5)
    assert_allclose(layer.running_var.numpy(), np.average(variances, 0, [10, 10, 3]), 1e-5)


def test_later_layers_see_batch_statistics_and_no_dropout():
    model = trained(nn.Sequential(nn.BatchNorm1d(2, eps=0), nn.Dropout(), nn.BatchNorm1d(2)))
    set_population_statistics(model, (randn(8, 2) * 5 + 3 for _ in range(3)))
    assert model[2].running_mean.allclose(model[0].bias, atol=1e-5)
    assert model[2].running_var.allclose(model[0].weight ** 2 * 8 / 7, atol=1e-5)


def test_only_the_statistics_change():
    model = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2, momentum=0.3), nn.Dropout().eval())
    modes, state = snapshot(model)
    set_population_statistics(model, [randn(4, 2)])
    changed = {name for name, value in snapshot(model)[1].items() if value != state[name]}
    assert changed == {"1.running_mean", "1.running_var", "1.num_batches_tracked"}
    assert snapshot(model)[0] == modes and model[0].weight.grad is None
    model(randn(4, 2))
    assert model[1].momentum == 0.3


def test_statistics_that_are_frozen_or_out_of_use_are_kept():
    model = trained(Wired(lambda m, x: m.bn(x)))
    model.bn.track_running_stats = False
    before = snapshot(model)
    set_population_statistics(model, [randn(4, 3)])
    assert snapshot(model) == before


@pytest.mark.parametrize(
    "batches, error, cause",
    [
        (lambda: [], ValueError, "no batches"),
        (lambda: randn(4, 2), TypeError, "split"),
        (lambda: randn(9, 2).split(4), ValueError, "drop_last"),
        (lambda: [randn(4, 2), randn(4, 3)], RuntimeError, "3 channels"),
    ],
)
def test_a_failed_pass_loses_nothing(batches, error, cause):
    layer = trained(nn.BatchNorm1d(2)).eval()
    before = snapshot(layer)
    with pytest.raises(error, match=cause):
        set_population_statistics(layer, batches())
    assert snapshot(layer) == before


class Ghost(nn.BatchNorm1d):
    def forward(self, x):
        return minigrad.cat([nn.BatchNorm1d.forward(self, part) for part in x.chunk(2)])


@pytest.mark.parametrize("make", [lambda: Ghost(3), lambda: Wired(lambda m, x: m.bn.forward(x))])
def test_a_layer_whose_batches_cannot_be_weighed_is_refused(make):
    model = trained(make())
    before = snapshot(model)
    with pytest.raises(RuntimeError, match="cannot measure"):
        set_population_statistics(model, [randn(8, 3)])
    assert snapshot(model) == before


def check_folding(model, shape, left, dtype=minigrad.float32):
    """The copy has the model's outputs on other inputs too, and the model is untouched."""
    model = trained(model).to(dtype)
    before, x = snapshot(model), randn(shape, dtype=dtype)
    folded = fold_batch_norm(model, randn(shape, dtype=dtype))
    assert snapshot(model) == before and len(batch_norms(folded)) == left
    ours, theirs = (m(x) for m in (folded, model.eval()))
    if isinstance(ours, Outputs):
        ours, theirs = (y.logits + y.features for y in (ours, theirs))
    assert ours.dtype == dtype and ours.allclose(theirs, atol=100 * float(np.finfo(dtype).eps))


@pytest.mark.parametrize("dtype", [minigrad.float32, minigrad.float64])
@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("affine", [True, False])
def test_folding_a_convolutional_network(dtype, bias, affine):
    model = nn.Sequential(
        nn.Sequential(nn.Conv2d(2, 4, 3, 2, 1, groups=2, bias=bias), nn.BatchNorm2d(4, eps=0.1)),
        *(nn.ReLU(inplace=True), nn.Flatten(), nn.Linear(36, 5, bias), nn.Dropout()),
        nn.BatchNorm1d(5, affine=affine),
    )
    check_folding(model, (3, 2, 6, 6), 0, dtype)


@dataclass
class Outputs:
    logits: minigrad.Tensor
    features: minigrad.Tensor


class Wired(nn.Module):
    def __init__(self, wiring):
        super().__init__()
        self.wiring = wiring
        self.bn, self.other_bn = nn.BatchNorm1d(3), nn.BatchNorm1d(3)
        self.linear, self.other = nn.Linear(3, 3), nn.Linear(3, 3)
        self.listed, self.stored = [self.linear, self.bn], self.other(randn(3))

    def forward(self, x):
        return self.wiring(self, x)


WIRINGS = {  # and how many of the two BNs must stay
    "residual block": (lambda m, x: m.bn(m.linear(x)) + m.other_bn(m.other(x)), 0),
    "skip around BN": (lambda m, x: m.bn(y := m.linear(x)) + y, 2),
    "two BNs share it": (lambda m, x: m.bn(y := m.linear(x)) * m.other_bn(y), 2),
    "one BN after another": (lambda m, x: m.other_bn(m.bn(m.linear(x))), 1),
    "activation between": (lambda m, x: m.bn(m.linear(x).relu()), 2),
    "in-place write between": (lambda m, x: m.bn(m.linear(x).mul_(2)), 2),
    "layer used twice": (lambda m, x: m.bn(m.linear(m.linear(x))), 2),
    "BN used twice": (lambda m, x: m.bn(m.linear(x)) + m.bn(m.other(x)), 2),
    "weight used elsewhere": (lambda m, x: m.bn(m.linear(x)) @ m.linear.weight, 2),
    "gamma used elsewhere": (lambda m, x: m.bn(m.linear(x)) * m.bn.weight, 2),
    "compared": (lambda m, x: m.bn(y := m.linear(x)) * (y > 0), 2),
    "BN's size is read": (lambda m, x: m.bn(m.linear(x)) / m.bn.num_features, 2),
    "called from a list": (lambda m, x: m.listed[1](m.listed[0](x)), 1),
    "stores an activation": (lambda m, x: m.bn(m.linear(x)) + 0 * m.stored, 1),
    "writes to its input": (lambda m, x: m.bn(m.linear(x.sub_(1))) + 0 * x.add_(1), 1),
    "detached": (lambda m, x: m.bn(y := m.linear(x)) * y.detach(), 2),
    "returned": (lambda m, x: Outputs(m.bn(y := m.linear(x)), y), 2),
    "channels on another axis": (lambda m, x: m.bn(m.linear(x[:, None].expand(-1, 3, -1))), 2),
}


@pytest.mark.parametrize("name", WIRINGS)
def test_only_a_batch_norm_that_alone_consumes_an_output_is_folded(name):
    wiring, left = WIRINGS[name]
    check_folding(Wired(wiring), (20, 3), left)


@pytest.mark.parametrize("mean", [-1e3, 1e3])
def test_a_comparison_is_found_although_the_example_does_not_show_it(mean):
    model = Wired(lambda m, x: m.bn(y := m.linear(x)) * (y < 0 if mean > 0 else y > 0))
    nn.init.constant_(model.linear.bias, -mean)  # so y and BN(y) have one sign on the example
    nn.init.constant_(model.bn.running_mean, mean)
    assert len(batch_norms(fold_batch_norm(model, randn(1, 3)))) == 2


def test_folding_a_lazy_model_or_one_that_returns_no_tensor():
    model = nn.Sequential(nn.LazyLinear(2), nn.LazyBatchNorm1d())
    assert not batch_norms(fold_batch_norm(model, randn(1, 3)))
    with pytest.raises(TypeError, match="returns tensors"):
        fold_batch_norm(Wired(lambda m, x: m.bn(m.linear(x)).numpy()), randn(1, 3))


def test_what_is_not_a_plain_pair_is_left_alone():
    class Doubled(nn.Linear):
        def forward(self, x):
            return super().forward(x) * 2

    hooked = nn.Linear(3, 3)
    hooked.register_forward_hook(lambda layer, inputs, y: y.relu())
    for layer, track in [(Doubled(3, 3), True), (hooked, True), (nn.Linear(3, 3), False)]:
        model = nn.Sequential(layer, nn.BatchNorm1d(3, track_running_stats=track))
        check_folding(model, (20, 3), 1)


def with_gradients(*gradients):
    parameters = [nn.Parameter(minigrad.zeros(len(values))) for values in gradients]
    for parameter, values in zip(parameters, gradients):
        parameter.grad = tensor(values, dtype=minigrad.float32)
    return parameters


@pytest.mark.parametrize("norm_type, norm", [(2, 13), (1, 19), ("inf", 12)])
@pytest.mark.parametrize("limit", [2, 50])
def test_clipping_scales_all_gradients_alike(norm_type, norm, limit):
    a, b = with_gradients([3, -4], [12])
    unused = nn.Parameter(minigrad.ones(1))
    assert clip_grad_norm_(iter([a, unused, b]), limit, norm_type).item() == pytest.approx(norm)
    expected = np.array([3, -4, 12]) * min(1, limit / norm)
    assert_allclose(a.grad.tolist() + b.grad.tolist(), expected, 1e-6)


def test_clipping_one_tensor_or_none():
    (p,) = with_gradients([3, 4])
    assert clip_grad_norm_(p, 1).item() == 5 and p.grad.tolist() == pytest.approx([0.6, 0.8])
    assert clip_grad_norm_([], 1).item() == 0


def test_a_gradient_that_is_not_finite_can_be_an_error():
    (p,) = with_gradients([1, math.inf])
    with pytest.raises(RuntimeError, match="inf"):
        clip_grad_norm_(p, 1, error_if_nonfinite=True)
    assert p.grad.tolist() == [1, math.inf]
