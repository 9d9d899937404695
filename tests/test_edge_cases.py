"""Inputs that have broken other frameworks. Those about processes are in test_process.py."""

import math
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import minigrad
from minigrad import nn, optim, tensor
from minigrad._kernels import supported_builds, use_build
from minigrad.nn import functional as F

INF = math.inf


@pytest.fixture(autouse=True, params=[*supported_builds(), "twins"])
def every_path(request):
    if request.param != "twins":
        use_build(request.param)
    with minigrad.naive(request.param == "twins"):
        yield


def leaf(data):
    return tensor(data, dtype=minigrad.float32, requires_grad=True)


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape)


def check_batch_norm(x, tolerance):
    """Output and input gradient against the formulas in float64."""
    x, axes = leaf(x), (0, *range(2, x.ndim))
    seed = np.random.default_rng(1).standard_normal(x.shape).astype(np.float32)
    y = F.batch_norm(x, None, None, training=True)
    y.backward(tensor(seed))
    exact, g = x.detach().double().numpy(), seed.astype(float)
    deviation = np.sqrt(exact.var(axes, keepdims=True) + 1e-5)
    x_hat = (exact - exact.mean(axes, keepdims=True)) / deviation
    dx = g - g.mean(axes, keepdims=True) - x_hat * (g * x_hat).mean(axes, keepdims=True)
    assert np.abs(y.detach().numpy() - x_hat).max() <= tolerance
    assert np.abs(x.grad.numpy() * deviation - dx).max() <= tolerance
    assert_allclose(y.detach().double().numpy().var(axes), 1, atol=5e-3)


@pytest.mark.parametrize("shape", [(256, 5), (8, 3, 9, 9)])
def test_batch_norm_of_noise_on_a_large_offset(shape):
    check_batch_norm(noise(*shape) + 1e4, 1e-5)


@pytest.mark.parametrize("shape", [(61, 2), (7, 2, 13)])
def test_batch_norm_of_a_constant_channel_is_exactly_beta(shape):
    beta = tensor([0.3, -1.7])
    y = F.batch_norm(minigrad.full(shape, -3.3e7), None, None, tensor([2.0, 5.0]), beta, True)
    assert (y.transpose(1, -1) == beta).all()


def test_long_sums():
    x = tensor(100.3 + 0.1 * noise(500_000, 2)).float()
    exact = x.double().numpy()
    check_batch_norm(exact, 1e-5)
    for dim in (0, None):
        assert_allclose(x.sum(dim).numpy(), exact.sum(dim), 1e-6)
        assert_allclose(x.mean(dim).numpy(), exact.mean(dim), 1e-6)
        assert_allclose(x.var(dim).numpy(), exact.var(dim, ddof=1), 1e-5)


def test_batch_norm_of_huge_values():
    check_batch_norm(noise(64, 3) * 1e30, 1e-5)


def test_batch_norm_when_the_first_value_is_an_outlier():
    x = noise(20_000, 2)
    x[0] = 1e6
    check_batch_norm(x, 1e-4)


def test_a_nan_spoils_only_its_own_channel():
    x = tensor(noise(40, 19)).float()
    clean = F.batch_norm(x, None, None, training=True)
    x[7, 3] = math.nan
    clean[:, 3] = math.nan
    assert_array_equal(F.batch_norm(x, None, None, training=True).numpy(), clean.numpy())


def test_batch_norm_of_a_layout_that_looks_channels_last():
    def run(store):
        x, layer = leaf(noise(1, 3, 2, 1)), nn.BatchNorm2d(2)
        y = layer(store(x.transpose(1, 2)))
        y.backward(minigrad.arange(6.0).reshape(1, 2, 3, 1) ** 2)
        return y.detach(), x.grad, layer.weight.grad, layer.bias.grad, layer.running_var

    for swapped, plain in zip(run(lambda x: x), run(lambda x: x.contiguous())):
        assert_allclose(swapped.numpy(), plain.numpy(), atol=1e-5)


def test_the_biased_variance_normalises_and_the_unbiased_one_is_kept():
    layer = nn.BatchNorm1d(1, eps=0)
    y = layer(tensor([[0.0], [2], [4], [6]]))
    assert_allclose(y.detach().flatten().numpy(), np.array([-3, -1, 1, 3]) / math.sqrt(5), 1e-6)
    assert layer.running_mean.item() == pytest.approx(0.3)
    assert layer.running_var.item() == pytest.approx(0.9 + 0.1 * 20 / 3)


def test_no_momentum_averages_the_batches():
    layer = nn.BatchNorm1d(1, momentum=None)
    for mean in (1.0, 3.0, 8.0):
        layer(tensor([[mean - 1], [mean + 1]]))
    assert layer.running_mean.item() == pytest.approx(4)


def buffers(layer):
    return [buffer.tolist() for buffer in layer.buffers()]


def test_one_example_in_training():
    layer = nn.BatchNorm1d(2)
    with pytest.raises(ValueError, match=r"eval\(\).*drop_last"):
        layer(minigrad.ones(1, 2))
    assert buffers(layer) == [[0, 0], [1, 1], 0]


def test_no_examples():
    layer = nn.BatchNorm1d(3)
    y = layer(minigrad.ones(0, 3))
    y.sum().backward()
    assert y.shape == (0, 3) and layer.weight.grad.tolist() == [0, 0, 0]
    assert buffers(layer)[:2] == [[0, 0, 0], [1, 1, 1]]


def test_the_mode_at_forward_time_counts():
    layer, x = nn.BatchNorm1d(2).eval(), leaf(noise(4, 2))
    layer.weight.data, layer.running_var = tensor([2.0, 3.0]), tensor([4.0, 0.25])
    y = layer(x)
    layer.train()(x * 9)  # which also moves the running statistics
    y.sum().backward()
    assert_allclose(x.grad.numpy(), [[2 / (4 + 1e-5) ** 0.5, 3 / (0.25 + 1e-5) ** 0.5]] * 4, 1e-6)


def test_the_wrong_number_of_channels():
    layer = nn.BatchNorm2d(4)
    with pytest.raises(RuntimeError, match=r"\(5, 2, 3, 3\).*\(4,\)"):
        layer(minigrad.ones(5, 2, 3, 3))
    assert buffers(layer) == buffers(nn.BatchNorm2d(4))


@pytest.mark.parametrize("label", [3, -1])
def test_a_label_that_is_no_class(label):
    with pytest.raises(IndexError, match=f"{label} is out of bounds"):
        F.cross_entropy(minigrad.ones(2, 3), tensor([0, label]))


def test_a_value_used_three_times():
    x = leaf(2)
    h = 3 * x
    (h * h + h).backward()
    assert x.grad.item() == 39


def test_a_long_chain_needs_no_recursion():
    y = x = leaf(2)
    for _ in range(5000):
        y = y + x
    y.backward()
    first = weakref.ref(x)
    assert x.grad.item() == 5001
    del x, y
    assert first() is None


def test_a_saved_value_that_was_overwritten():
    x, c = leaf(2), tensor(3.0)
    y = x * c
    c += 10
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.backward()


@pytest.mark.parametrize("function", [minigrad.exp, F.sigmoid, F.relu])
def test_a_dropped_result_is_freed_at_once(no_cycle_collector, function):
    y = function(leaf([1, 2]) * tensor([3.0, 4.0]))
    parts = [weakref.ref(part) for part in (y, y.array, y.grad_fn)]
    del y
    assert [part() is None for part in parts] == [True] * 3


@pytest.mark.parametrize(
    "values, function, expected",
    [
        ([1, 1, 1], lambda x: x[[2, 0, 2, -1]], [1, 0, 3]),
        ([[1], [1], [1]], lambda x: x[tensor([2, 0, 2, -1])], [[1], [0], [3]]),
        ([0], lambda x: x**0, [0]),
        ([7, 1, 7], lambda x: x.max(), [0.5, 0, 0.5]),
        ([7, 1, 7], lambda x: x.max(0).values, [1, 0, 0]),
    ],
)
def test_gradients_at_repeats_and_ties(values, function, expected):
    x = leaf(values)
    function(x).sum().backward()
    assert x.grad.tolist() == expected


def test_each_leaf_gets_a_gradient_of_its_own():
    a, b = leaf([1, 2]), leaf([3, 4])
    (a + b).sum().backward()
    a.grad[0] = 5
    b.grad *= 2
    assert (a.grad.tolist(), b.grad.tolist()) == ([5, 1], [2, 2])


def test_pixels_that_no_window_reaches():
    x = leaf(noise(1, 1, 6, 7))
    F.conv2d(x, minigrad.ones(1, 1, 3, 2), stride=2).sum().backward()
    assert_array_equal(x.grad[0, 0].numpy(), np.outer([1, 1, 2, 1, 1, 0], [1] * 6 + [0]))


def test_padding_never_wins():
    x = leaf([[[[-1, -2], [-3, -4]]]])
    y = F.max_pool2d(x, 2, 2, 1)
    y.sum().backward()
    assert y.tolist() == x.tolist() and x.grad.tolist() == [[[[1, 1], [1, 1]]]]


@pytest.mark.parametrize("place", range(4))
def test_a_nan_wins(place):
    values = np.arange(4.0)
    values[place] = np.nan
    x = leaf(values.reshape(1, 1, 2, 2))
    y = F.max_pool2d(x, 2)
    y.backward()
    assert y.isnan() and x.grad.flatten().tolist() == np.isnan(values).tolist()


@pytest.mark.parametrize("padding, row", [(0, [1, 0, 2, 0]), (1, [1, 2, 0, 3])])
def test_the_gradient_of_a_window_of_minus_infinity_stays_in_it(padding, row):
    x = leaf(np.full((1, 1, 2, 4), -INF))
    y = F.max_pool2d(x, 2, 2, (0, padding))
    y.backward(minigrad.arange(1.0, 3 + padding).reshape(y.shape))
    assert (y == -INF).all() and x.grad.tolist() == [[[row, [0] * 4]]]


@pytest.mark.parametrize(
    "logits, loss, gradient",
    [([1e8] * 3, math.log(3), [1 / 3, -2 / 3, 1 / 3]), ([-INF, 2, 2], math.log(2), [0, -0.5, 0.5])],
)
def test_extreme_logits(logits, loss, gradient):
    x = leaf([logits])
    result = F.cross_entropy(x, tensor([1]))
    result.backward()
    assert result.item() == pytest.approx(loss) and x.grad[0].tolist() == pytest.approx(gradient)


@pytest.mark.parametrize("function, low", [(F.sigmoid, 0), (F.tanh, -1)])
def test_saturation(function, low):
    x = leaf([-1000, 1000])
    y = function(x)
    y.sum().backward()
    assert y.tolist() == [low, 1] and x.grad.tolist() == [0, 0]


def test_weight_decay_leaves_the_gradient_alone():
    p = leaf([2])
    p.grad = tensor([3.0])
    optim.SGD([p], lr=0.1, weight_decay=0.5).step()
    assert p.item() == pytest.approx(1.6) and p.grad.item() == 3


def test_a_layer_used_twice_is_stepped_once():
    layer = nn.Linear(1, 1, bias=False)
    nn.init.constant_(layer.weight, 3)
    model = nn.Sequential(layer, layer)
    assert len(list(model.parameters())) == 1
    model(minigrad.ones(1, 1)).backward()
    optim.SGD(model.parameters(), lr=0.25).step()
    assert layer.weight.item() == 3 - 0.25 * 6


def test_a_loaded_optimizer_state_is_a_copy():
    p, q = leaf([1]), leaf([1])
    p.grad, q.grad = tensor([2.0]), tensor([4.0])
    first, second = (optim.SGD([x], lr=1, momentum=0.5) for x in (p, q))
    first.step()
    second.load_state_dict(first.state_dict())
    second.step()
    assert first.state[p]["momentum_buffer"].item() == 2
    assert second.state[q]["momentum_buffer"].item() == 5


def test_read_only_and_memory_mapped_inputs(tmp_path):
    np.save(tmp_path / "x.npy", noise(6, 2, 8, 8).astype(np.float32))
    np.save(tmp_path / "y.npy", np.arange(6, dtype=np.int64) % 3)
    model = nn.Sequential(
        *(nn.BatchNorm2d(2), nn.Conv2d(2, 3, 3), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(27, 3)),
    )

    def gradient(mmap_mode):
        x, y = (minigrad.from_numpy(np.load(tmp_path / f"{n}.npy", mmap_mode)) for n in "xy")
        F.cross_entropy(model(x.requires_grad_()), y).backward()
        return x.grad.numpy()

    assert_array_equal(gradient("r"), gradient(None))


def test_gradients_whose_norm_overflows_are_still_clipped():
    p = nn.Parameter(minigrad.zeros(2))
    p.grad = minigrad.tensor([2.4e38, 3.2e38])
    nn.utils.clip_grad_norm_(p, 1)
    assert p.grad.tolist() == pytest.approx([0.6, 0.8])


def test_a_uniform_range_wider_than_the_dtype_is_refused():
    with pytest.raises(RuntimeError, match="overflow"):
        minigrad.zeros(2).uniform_(-3e38, 3e38)
