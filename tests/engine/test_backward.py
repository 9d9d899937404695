import pytest

import minigrad
from minigrad import tensor
from minigrad.autograd import grad
from minigrad.engine import Op


def leaf(data, dtype=minigrad.float64):
    return tensor(data, dtype=dtype, requires_grad=True)


class Spy(Op):
    """Adds its inputs, and notes what backward was asked for."""

    def __init__(self):
        self.calls = []

    def forward(self, *arrays):
        return sum(arrays)

    def backward(self, grad):
        self.calls.append((grad.tolist(), list(self.needs)))
        return [grad] * len(self.needs)


def test_an_op_runs_once_with_its_whole_gradient():
    x, spy = leaf(1), Spy()
    y = spy.apply(x, tensor(0.0), 0)
    for _ in range(40):  # 2**40 paths
        y = y + y
    y.backward()
    assert spy.calls == [(2.0**40, [True, False, False])] and x.grad.item() == 2.0**40


def test_only_what_leads_to_the_targets_is_computed():
    a, b, inner, outer = leaf(1), leaf(2), Spy(), Spy()
    (gradient,) = grad(outer.apply(a, inner.apply(b)), a)
    assert gradient.item() == 1 and a.grad is None and b.grad is None
    assert outer.calls == [(1, [True, False])] and inner.calls == []


def test_the_engine_undoes_broadcasting_and_promotion():
    column, row = leaf([[1], [2]], minigrad.float32), leaf([1, 2, 3])
    Spy().apply(column, row).sum().backward()
    assert column.grad.tolist() == [[3], [3]] and column.grad.dtype == minigrad.float32
    assert row.grad.tolist() == [2, 2, 2]


def test_gradients_accumulate_in_leaves_and_in_what_retains_them():
    x = leaf(3)
    kept, dropped = x * 2, x * 5
    kept.retain_grad()
    y = kept * dropped
    y.backward(retain_graph=True)
    y.backward()
    assert (x.grad.item(), kept.grad.item(), dropped.grad) == (120, 30, None)


def test_a_target_may_lie_between_others():
    x = leaf(2)
    h = x * x
    assert [g.item() for g in grad(h * h * x, [h, x])] == [16, 80]


def test_backward_into_chosen_inputs():
    a, b = leaf(2), leaf(3)
    (a * b).backward(inputs=[b])
    assert a.grad is None and b.grad.item() == 2


def test_a_gradient_never_shares_memory_with_the_seed_or_another_gradient():
    a, b, seed = leaf([1, 2]), leaf([3, 4]), tensor([1.0, 1.0]).double()
    middle = a + b
    middle.retain_grad()
    middle.backward(seed)
    for number, gradient in enumerate([a.grad, b.grad, middle.grad], 2):
        gradient *= number
    assert [x[0].item() for x in (seed, a.grad, b.grad, middle.grad)] == [1, 2, 3, 4]


def test_a_leaf_gradient_is_contiguous():
    x = leaf([[1, 2, 3], [4, 5, 6]])
    (x.T * tensor([1.0, 2.0])).sum().backward()
    assert x.grad.view(-1).tolist() == [1, 1, 1, 2, 2, 2]


@pytest.mark.parametrize("function", [minigrad.exp, minigrad.sigmoid, lambda x: x * x])
def test_a_second_backward_needs_retain_graph(function):
    y = function(leaf(1))
    y.backward()
    with pytest.raises(RuntimeError, match="retain_graph=True"):
        y.backward()


def test_hooks_run_in_order_on_the_whole_gradient_until_removed():
    x, seen = leaf(1), []
    h = x * 1
    doubling = h.register_hook(lambda g: g * 2)
    h.register_hook(lambda g: seen.append(g.item()))
    x.register_hook(lambda g: g + 100)
    y = h + h * 2
    y.backward(retain_graph=True)
    doubling.remove()
    y.backward()
    assert seen == [6, 3] and x.grad.item() == 209


def test_a_hook_may_not_change_the_shape():
    x = leaf([1, 2])
    x.register_hook(lambda g: g[:1])
    with pytest.raises(RuntimeError, match=r"\(2,\).*\(1,\)"):
        x.sum().backward()
    assert x.grad is None and minigrad.is_grad_enabled()


def test_a_backward_pass_inside_another():
    x, inner = leaf(2), leaf(5)

    def hook(g):
        with minigrad.enable_grad():
            return g * grad(inner * inner, inner)[0]

    h = x * 3
    h.register_hook(hook)
    (h + x).backward()
    assert x.grad.item() == 31


@pytest.mark.parametrize(
    "call, error, cause",
    [
        (lambda: tensor(1.0).backward(), RuntimeError, "does not require grad"),
        (lambda: leaf([1, 2]).backward(), RuntimeError, r"scalar outputs.*\(2,\)"),
        (lambda: leaf([1, 2]).backward(tensor([1.0])), RuntimeError, r"\(1,\).*\(2,\)"),
        (lambda: leaf(1).backward(1.0), TypeError, "must be a Tensor"),
        (lambda: leaf(1).backward(inputs=[]), RuntimeError, "empty"),
    ],
)
def test_errors(call, error, cause):
    with pytest.raises(error, match=cause):
        call()


@pytest.mark.parametrize(
    ("backward", "complaint"),
    [
        (lambda op, grad: (grad,), "Slip must return a tuple of 2"),
        (lambda op, grad: grad, "Slip must return a tuple of 2"),  # whose length happens to fit
        (lambda op, grad: (op.saved("x"), None), "saved no 'x'"),
    ],
)
def test_slips_in_writing_an_op_are_errors(backward, complaint):
    op = type("Slip", (Spy,), {"backward": backward})()
    with pytest.raises((TypeError, RuntimeError), match=complaint):
        op.apply(leaf([1, 2]), leaf([3, 4])).sum().backward()


def test_an_op_cannot_be_two_nodes():
    spy = Spy()
    spy.apply(leaf(1))
    with pytest.raises(RuntimeError, match="one for each use"):
        spy.apply(leaf(2))
