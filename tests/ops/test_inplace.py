import numpy as np
import pytest

import minigrad
from minigrad.nn import functional as F


def leaf(*values):
    return minigrad.tensor(values, dtype=minigrad.float32, requires_grad=True)


def channels_last():
    x = minigrad.arange(24.0).view(1, 2, 3, 4).requires_grad_()
    y = F.avg_pool2d(x, 1)
    assert not y.array.flags.c_contiguous
    return x, y


def test_a_step_under_no_grad_keeps_the_leaf():
    w = same = leaf(1, 2)
    (w * w).sum().backward()
    with minigrad.no_grad():
        w -= 0.25 * w.grad
    w.data += 1
    assert w is same and w.is_leaf and w.requires_grad and w.tolist() == [1.5, 2]


@pytest.mark.parametrize("part", [lambda w: w, lambda w: w[0], lambda w: w.view(2, 1)])
def test_a_leaf_or_its_view_cannot_be_written_in_the_graph(part):
    w = leaf(1, 2)
    with pytest.raises(RuntimeError, match="no_grad"):
        part(w).add_(1)
    assert w.tolist() == [1, 2]


@pytest.mark.parametrize("aliased", [False, True])
def test_writes_to_a_graph_node(aliased):
    x = leaf([1, -2], [3, 4])
    y = x.T * 1
    alias = y.detach() if aliased else y
    y *= x.T
    y[0] += x[1]
    y[1, 0] = -1
    F.relu(y, inplace=True)
    y.sum().backward()
    assert alias.tolist() == [[4, 13], [0, 16]]
    assert x.grad.tolist() == [[2, 0], [7, 9]]


@pytest.mark.parametrize(
    "write", [lambda c: c.add_(10), lambda c: c.data.zero_(), lambda c: c[0].zero_()]
)
def test_an_overwritten_saved_value_is_an_error(write):
    c = minigrad.ones(2)
    y = (leaf(1, 2) * c).sum()
    write(c)
    with pytest.raises(RuntimeError, match=r"modified by an inplace operation.*clone"):
        y.backward()


@pytest.mark.parametrize("tracked", [False, True])
@pytest.mark.parametrize("use", ["y * 2", "y.backward(y.data)", "y.add_(1)", "y.retain_grad()"])
def test_a_tensor_that_missed_a_write_through_its_view_refuses_the_graph(tracked, use):
    y = leaf(1, 2) * 1 if tracked else minigrad.tensor([1.0, 2.0])
    y[:1].mul_(leaf(3))
    assert y.tolist() == [3, 2]
    y.data = y.data + 0  # new values mend no history
    with pytest.raises(RuntimeError, match=r"\.clone\(\)"):
        eval(use)


def test_a_retained_gradient_is_not_that_of_an_overwritten_value():
    y = leaf(1, 2) * 1
    y.retain_grad()
    y[:1].mul_(2).sum().backward()
    with pytest.raises(RuntimeError, match=r"\.clone\(\)"):
        _ = y.grad


def test_what_shares_memory_and_what_copies():
    array = np.zeros(4, np.float32)
    x, copy = minigrad.from_numpy(array), minigrad.tensor(array)
    x[1:][0] = 1
    x.numpy()[2] = 2
    x.view(2, 2).T[1, 1] = 3
    x[[0]][0] = x.clone()[0] = 9
    assert array.tolist() == [0, 1, 2, 3] and not copy.any()


@pytest.mark.parametrize(
    "alias", ["y.view(-1)", "y.data.flatten()", "y.detach().numpy().reshape(-1)"]
)
def test_channels_last_storage_is_invisible(alias):
    _, y = channels_last()
    flat = eval(alias)
    assert flat.tolist() == list(range(24))
    with minigrad.no_grad():
        flat[1] = -1
    assert y[0, 0, 0].tolist() == [0, -1, 2, 3]


def test_a_write_to_a_leaf_that_was_channels_last_is_seen():
    with minigrad.no_grad():
        _, x = channels_last()
    y = x.requires_grad_().sin().sum()
    x.data += 1
    with pytest.raises(RuntimeError, match="inplace"):
        y.backward()


@pytest.mark.parametrize("dim", [0, 1])
def test_a_hook_can_view_a_channels_last_gradient_through_cat(dim):
    (_, y), seen = channels_last(), []
    y.register_hook(lambda grad: seen.append(grad.view(-1).tolist()))
    F.max_pool2d(minigrad.cat([y, y], dim), (1, 2)).sum().backward()
    assert seen == [[0, 2] * 12]


@pytest.mark.parametrize(
    "write, message",
    [
        (lambda: minigrad.ones(1).expand(3).add_(1), "read-only"),
        (lambda: minigrad.ones(2).add_(minigrad.ones(3, 2)), r"\(3, 2\).*\(2,\)"),
        (lambda: minigrad.arange(2).div_(2), "x = x / 2"),
    ],
)
def test_a_write_that_cannot_fit(write, message):
    with pytest.raises(RuntimeError, match=message):
        write()
