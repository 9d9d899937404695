"""Aliases, layouts and the life of saved values."""

import weakref

import numpy as np
import pytest

import minigrad
from minigrad import nn, tensor
from minigrad.nn import functional as F


@pytest.mark.parametrize(
    "alias",
    [lambda c: c, lambda c: c.detach(), lambda c: c[1:], lambda c: c.view(2, 1).T],
    ids=["itself", "detached", "slice", "view of a view"],
)
def test_a_write_through_any_alias_is_noticed(alias):
    c = tensor([3.0, 4.0])
    other = alias(c)
    y = (minigrad.ones(2, requires_grad=True) * c).sum()
    other.zero_()
    with pytest.raises(RuntimeError, match="inplace"):
        y.backward()


def test_a_write_to_what_backward_does_not_need_is_fine():
    x, c = minigrad.ones(2, requires_grad=True), tensor([3.0, 4.0])
    y = x + c
    c.zero_()
    y *= 2
    F.relu(y, inplace=True).sum().backward()
    assert y.tolist() == [8, 10] and x.grad.tolist() == [2, 2]


def test_a_view_that_missed_a_recorded_write_is_stale():
    y = minigrad.ones(2, requires_grad=True) * 2
    first = y[0]
    y *= 3
    with pytest.raises(RuntimeError, match=r"\.clone\(\)"):
        first.backward()


def test_backward_frees_saved_values(no_cycle_collector):
    hidden = (minigrad.ones(3, requires_grad=True) * 2).sigmoid()
    array, loss = weakref.ref(hidden.array), (hidden * hidden).sum()
    del hidden
    loss.backward(retain_graph=True)
    assert array() is not None
    loss.backward()
    assert array() is None


def test_a_reused_buffer_is_never_one_that_is_still_seen():
    corner = (minigrad.ones(100, 100) * 7).relu().numpy()[:2, :2]
    for _ in range(5):
        minigrad.zeros(100, 100).relu()
    assert corner.tolist() == [[7, 7], [7, 7]]


@pytest.mark.parametrize(
    "look",
    [
        lambda y: y.view(2, -1),
        lambda y: y.flatten(1),
        lambda y: y[1, :, 2].clone(),
        lambda y: y.permute(0, 2, 3, 1).contiguous(),
        lambda y: minigrad.cat([y, y], 1).view(-1),
        lambda y: y.sum((0, 2)),
        lambda y: y.view(-1)[::2].mul_(0) + y.view(-1)[1::2],
    ],
)
def test_the_layout_of_an_image_never_shows(look):
    minigrad.manual_seed(0)
    block = nn.Sequential(nn.Conv2d(1, 3, 3), nn.BatchNorm2d(3), nn.ReLU(), nn.MaxPool2d(2))
    x = minigrad.randn(2, 1, 10, 10)
    with minigrad.no_grad():
        plain = tensor(block(x).tolist())
        assert block(x).is_contiguous() and block(x).numpy().flags.c_contiguous
        np.testing.assert_allclose(look(block(x)).numpy(), look(plain).numpy(), 1e-6)
