"""Whatever a user passes, the kernels give the twin's result or its error, and never crash."""

import math

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import minigrad
from minigrad import nn, ones, optim, tensor
from minigrad.commands import check
from minigrad.nn import functional as F

REFUSALS = RuntimeError, ValueError, TypeError, IndexError, OverflowError, MemoryError
ODD_NUMBERS = [0, -1, 2**31 - 1, 2**31, 2**63, -(2**63), 10**30, 0.5, math.nan, math.inf]
ODD_OPTIONS = [*ODD_NUMBERS, None, "2", (), (1, -1), (2**31 - 1, 1), (1, 2, 3)]


def outcome(function, *inputs):
    """The output and the gradients, or an error's type and message."""
    inputs = [x.detach() if isinstance(x, minigrad.Tensor) else x for x in inputs]
    floats = [x for x in inputs if isinstance(x, minigrad.Tensor) and x.is_floating_point()]
    for x in floats:
        x.requires_grad_()
    try:
        y = function(*inputs)
        if y.requires_grad:
            (y * y).sum().backward()
    except REFUSALS as error:
        return f"{type(error).__name__}: {error}"
    return [y.detach(), *(x.grad for x in floats if x.grad is not None)]


def assert_like_the_twin(function, *inputs, case):
    results = outcome(function, *inputs)
    with minigrad.naive():
        expected = outcome(function, *inputs)
    if isinstance(results, str) or isinstance(expected, str):
        assert str(results) == str(expected), case
        return
    for result, wanted in zip(results, expected, strict=True):
        np.testing.assert_allclose(result.numpy(), wanted.numpy(), 1e-3, 1e-3, err_msg=str(case))


def spoiled(x):
    yield from (x.float(), x.long(), x.bool(), x.to(minigrad.uint8), x.numpy(), 2.0)
    yield from (x[:0], x[..., :0], x[:1], x[..., 1:], x[0], x[None], x[..., None], x.flatten())
    yield from (x.transpose(0, -1), x.sum(), minigrad.cat([x, x]))


@pytest.mark.filterwarnings("ignore:.*will be broadcast")
@pytest.mark.parametrize("row", check.ROWS, ids=lambda row: row.name)
def test_a_wrong_type_or_shape_in_each_place(row):
    inputs = [x.detach() for x in row.inputs(3, 3, "float64")]

    def function(*inputs):
        try:
            return row.function(*inputs)
        except AttributeError as error:  # a few rows look at an input themselves
            raise (TypeError() if error.__traceback__.tb_next.tb_next is None else error) from None

    for place, x in enumerate(inputs):
        for number, wrong in enumerate(spoiled(x)):
            changed = [*inputs[:place], wrong, *inputs[place + 1 :]]
            assert_like_the_twin(function, *changed, case=(place, number))


def weight(*shape):
    return minigrad.linspace(-1, 1, math.prod(shape), dtype=minigrad.float64).reshape(shape)


WITH_AN_OPTION = {
    "conv stride": lambda x, n: F.conv2d(x, weight(3, 4, 3, 3), stride=n),
    "conv padding": lambda x, n: F.conv2d(x, weight(3, 4, 3, 3), padding=n if n != HUGE else -1),
    "conv dilation": lambda x, n: F.conv2d(x, weight(3, 4, 1, 1), dilation=n),
    "conv groups": lambda x, n: F.conv2d(x, weight(4, 4, 3, 3), groups=n),
    "depthwise stride": lambda x, n: F.conv2d(x, weight(4, 1, 3, 3), stride=n, groups=4),
    "depthwise dilation": lambda x, n: F.conv2d(x, weight(4, 1, 1, 1), dilation=n, groups=4),
    "max_pool size": lambda x, n: F.max_pool2d(x, n),
    "max_pool stride": lambda x, n: F.max_pool2d(x, 2, n),
    "max_pool padding": lambda x, n: F.max_pool2d(x, 2, padding=n),
    "max_pool dilation": lambda x, n: F.max_pool2d(x, 1, dilation=n),
    "avg_pool size": lambda x, n: F.avg_pool2d(x, n, ceil_mode=True),
    "avg_pool stride": lambda x, n: F.avg_pool2d(x, 2, n),
    "avg_pool divisor": lambda x, n: F.avg_pool2d(x, 2, divisor_override=n),
    "batch_norm eps": lambda x, n: F.batch_norm(x, None, None, training=True, eps=n),
    "batch_norm momentum": lambda x, n: F.batch_norm(x, weight(4), weight(4), None, None, True, n),
    "group_norm groups": lambda x, n: F.group_norm(x, n),
    "group_norm eps": lambda x, n: F.group_norm(x, 2, eps=n),
    "layer_norm shape": lambda x, n: F.layer_norm(x, n),
    "ignore_index": lambda x, n: F.cross_entropy(x[:, :, 0, 0], tensor([0, 3]), ignore_index=n),
    "label": lambda x, n: F.cross_entropy(x[:, :, 0, 0], tensor([0, n])),
    "embedding index": lambda x, n: F.embedding(tensor([0, n]), x[0, 0]),
    "layer_norm eps": lambda x, n: F.layer_norm(x, [5], eps=n),
    "leaky_relu slope": lambda x, n: F.leaky_relu(x, n),
    "operand": lambda x, n: x * n,
    "var correction": lambda x, n: x.var(1, correction=n),
    "norm order": lambda x, n: x.norm(n, 1),
    "sum dim": lambda x, n: x.sum(n),
}
HUGE = (2**31 - 1, 1)  # as padding, it is a valid request for a terabyte


@pytest.mark.parametrize("name", WITH_AN_OPTION)
def test_odd_options(name):
    x = tensor(np.random.default_rng(0).standard_normal((2, 4, 6, 5)))
    for option in ODD_OPTIONS:
        assert_like_the_twin(WITH_AN_OPTION[name], x, option, case=option)


@pytest.mark.parametrize("make", [minigrad.zeros, minigrad.randn, nn.Linear, ones(1, 1).repeat])
def test_negative_sizes(make):
    for sizes in [(-2, 3), (-2, -3), (-(2**40), -(2**40))]:
        with pytest.raises((RuntimeError, ValueError)):
            make(*sizes)


@pytest.mark.parametrize("count", [0, -1, 2.5, math.nan, None, "2"])
def test_a_bad_thread_count_changes_nothing(count):
    before = minigrad.get_num_threads()
    with pytest.raises((RuntimeError, TypeError)):
        minigrad.set_num_threads(count)
    assert minigrad.get_num_threads() == before


def test_too_many_threads_are_capped():
    minigrad.set_num_threads(10**30)
    assert minigrad.get_num_threads() <= 64


def foreign_arrays():
    values = np.arange(24, dtype=np.float32).reshape(4, 6)
    yield values.astype(values.dtype.newbyteorder())
    yield np.frombuffer(b"\0" + values.tobytes(), np.float32, offset=1).reshape(4, 6)
    records = np.zeros((4, 6), "f4, u1")
    records["f0"] = values
    yield records["f0"]


@pytest.mark.parametrize("array", [*foreign_arrays()], ids=["swapped", "unaligned", "packed"])
def test_arrays_that_kernels_cannot_read_are_copied_or_refused(array):
    with pytest.raises(ValueError, match=r"minigrad\.tensor\(\)"):
        minigrad.from_numpy(array)
    assert tensor(array).relu().tolist() == array.tolist()
    large = ones(2000, 4, 6)
    for function in (
        lambda: large * array,
        lambda: minigrad.mul(array, large),
        lambda: minigrad.as_tensor(array),
    ):
        try:
            assert function().relu().reshape(-1, 4, 6)[-1].tolist() == array.tolist()
        except (TypeError, ValueError) as error:
            assert "dtype" in str(error) or "minigrad.tensor()" in str(error)


@pytest.mark.parametrize("row", check.ROWS, ids=lambda row: row.name)
@pytest.mark.parametrize("stride", [2**62, -(2**62)])
def test_an_axis_of_length_one_may_have_any_stride(row, stride):
    def with_stride(x):
        strides = [stride if n == 1 else step for n, step in zip(x.shape, x.strides)]
        return minigrad.from_numpy(as_strided(x, x.shape, strides)).requires_grad_()

    inputs = [with_stride(x.detach().numpy()) for x in row.inputs(3, 1, "float64")]
    assert check.twin_error(row.function, inputs) <= check.TWIN_TOLERANCE["float64"]


def test_the_most_dimensions_that_numpy_allows():
    x = minigrad.arange(2.0**16).reshape(*[2] * 16, *[1] * 48).permute(*range(63, -1, -1))
    assert np.array_equal(x.relu().numpy(), x.numpy())
    assert np.array_equal((x.contiguous() + x).numpy(), 2 * x.numpy())


@pytest.mark.parametrize("row", check.ROWS, ids=lambda row: row.name)
def test_data_replaced_between_forward_and_backward(row):
    """An error, or else the gradients of the forward pass that ran."""

    def gradients(place=None, replacement=None):
        inputs = row.inputs(3, 3, "float64")
        loss = (row.function(*inputs) ** 2).sum()
        if replacement is not None:
            inputs[place].data = replacement(inputs[place].detach())
        loss.backward()
        return [x.grad for x in inputs]

    expected = gradients()
    for place in range(len(expected)):
        for replacement in (lambda x: x[:0], lambda x: minigrad.cat([x, x]), lambda x: x.float()):
            try:
                results = gradients(place, replacement)
            except RuntimeError:
                continue
            for result, wanted in zip(results, expected):
                assert result.shape == wanted.shape and result.double().allclose(wanted, 1e-5, 1e-5)


OPTIMIZERS = [lambda p: optim.SGD(p, 0.1, 0.9), optim.Adagrad, optim.Adam]
MISFITS = [ones(3), ones(9000, 6), ones(0), ones(6, 4), ones(4, 6).double(), ones(4, 6).long()]


def stepped(make_optimizer):
    p = nn.Parameter(ones(4, 6))
    p.grad = ones(4, 6)
    optimizer = make_optimizer([p])
    optimizer.step()
    return p, optimizer


@pytest.mark.parametrize("make_optimizer", OPTIMIZERS)
@pytest.mark.parametrize("part", ["parameter", "gradient", "state"])
def test_a_step_whose_parts_do_not_fit_changes_no_weight(make_optimizer, part):
    for misfit in MISFITS:
        p, optimizer = stepped(make_optimizer)
        state = [x for x in optimizer.state[p].values() if minigrad.is_tensor(x)][-1]
        before = p.tolist()
        with pytest.raises(RuntimeError):
            {"parameter": p, "gradient": p.grad, "state": state}[part].data = misfit.clone()
            before = p.tolist()
            optimizer.step()
        assert p.tolist() == before, misfit.shape


@pytest.mark.parametrize("make_optimizer", OPTIMIZERS)
def test_a_gradient_or_a_loaded_state_that_does_not_fit_is_refused(make_optimizer):
    p, optimizer = stepped(make_optimizer)
    for misfit in MISFITS:
        with pytest.raises(RuntimeError, match="cannot assign"):
            p.grad = misfit
    with pytest.raises(ValueError, match=r"\(4, 6\), not \(3,\)"):
        make_optimizer([nn.Parameter(ones(3))]).load_state_dict(optimizer.state_dict())


def test_read_only_memory_is_never_written(tmp_path):
    np.save(tmp_path / "ones.npy", np.ones((4, 6), np.float32))
    mapped = minigrad.from_numpy(np.load(tmp_path / "ones.npy", "r"))
    for frozen in (mapped, ones(6).expand(4, 6)):
        p, optimizer = stepped(OPTIMIZERS[0])
        p.data = frozen
        with pytest.raises((RuntimeError, ValueError), match="read-only"):
            optimizer.step()
        with pytest.raises((RuntimeError, ValueError), match="read-only"):
            F.batch_norm(minigrad.randn(5, 4), ones(4), frozen[:, 0], training=True)
        assert (frozen == 1).all()


def test_a_parameter_that_is_its_own_gradient():
    p = nn.Parameter(minigrad.full((5000,), 2.0))
    p.grad = p.detach()
    optim.SGD([p], lr=0.25).step()
    assert (p == 1.5).all()
