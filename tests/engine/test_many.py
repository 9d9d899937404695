"""Many threads, and many pieces of one tensor."""

import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest

import minigrad
from minigrad import nn
from minigrad.autograd import Function, grad, gradcheck, gradgradcheck
from minigrad.engine import Switch


def in_threads(function, repeats):
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(function, range(repeats)))
    finally:
        sys.setswitchinterval(interval)


def test_threads_add_every_gradient_to_one_layer():
    layer, x = nn.Linear(300, 300), minigrad.ones(1, 300)
    in_threads(lambda _: layer(x).sum().backward(), 400)
    assert (layer.weight.grad == 400).all() and (layer.bias.grad == 400).all()


def test_threads_count_every_batch_of_one_batch_norm():
    layer, x = nn.BatchNorm1d(3), minigrad.randn(4, 3)
    in_threads(lambda _: layer(x), 2000)
    assert layer.num_batches_tracked == 2000


class Both(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x, x * 3

    @staticmethod
    def backward(ctx, first, second):
        return 2 * ctx.saved_tensors[0] * first + 3 * second


def test_threads_ask_one_graph_for_different_gradients():
    a, b = (minigrad.full((9,), value, requires_grad=True) for value in (2.0, 5.0))
    y = sum(Both.apply(a * b)).sum()
    results = in_threads(lambda i: grad(y, (a, b)[i % 2], retain_graph=True)[0][0].item(), 600)
    assert results == [23 * 5, 23 * 2] * 300


PIECES = {
    "iterating": list,
    "indexing": lambda x: [x[i] for i in range(len(x))],
    "by tensors": lambda x: [x[i] for i in minigrad.arange(len(x)).split(1)],
    "split": lambda x: x.split(1),
    "embedding": lambda x: [nn.functional.embedding(i, x) for i in minigrad.arange(len(x))],
}


@pytest.mark.parametrize("pieces", PIECES.values(), ids=PIECES)
def test_backward_through_the_rows_does_linear_work(pieces):
    class Elements:
        count = 0

        def forward(self, op, inputs, output):
            self.count += output.numel()

        def backward(self, op, grad, input_grads):
            pass

    counts = []
    for n in (50, 500):
        x = minigrad.ones(n, 3, requires_grad=True)
        y = sum((i * row).sum() for i, row in enumerate(pieces(x * 2)))
        with Switch(watcher=(elements := Elements())):
            y.backward()
        assert x.grad.equal(2 * minigrad.arange(float(n))[:, None].expand(n, 3))
        counts.append(elements.count)
    assert counts[1] <= 10.5 * counts[0]


def test_pieces_that_overlap_have_right_derivatives():
    def function(x):
        return x[3] * x[3:5].sum() + x[[3, 3]].sum() * x[-1] + x.sum()

    x = minigrad.linspace(-1, 2, 40)
    assert gradcheck(function, x) and gradgradcheck(function, x)


def test_a_hook_sees_the_gradient_of_all_the_rows():
    x, seen = minigrad.ones(40, requires_grad=True) * 2, []
    x.register_hook(seen.append)
    (x[0] + 3 * x[1]).backward()
    assert [g[:3].tolist() for g in seen] == [[1, 3, 0]]


@pytest.mark.parametrize("writer", ["hook", "function"])
def test_a_write_to_a_gradient_stays_in_its_branch(writer):
    class Double(Function):
        forward = staticmethod(lambda ctx, x: 2 * x)
        backward = staticmethod(lambda ctx, grad: grad.mul_(2))

    x, seed = minigrad.ones(2, requires_grad=True), minigrad.ones(2)
    other, branch = x * 1, Double.apply(x) if writer == "function" else x * 1
    if writer == "hook":
        branch.register_hook(lambda grad: grad.mul_(2))
    (branch + other).backward(seed)
    assert x.grad.tolist() == [3, 3] and seed.tolist() == [1, 1]


def test_a_hook_may_return_the_same_buffer_for_every_row():
    buffer, x = minigrad.zeros(2), minigrad.ones(40, 2, requires_grad=True)
    first, second = x[0], x[1]
    for row in first, second:
        row.register_hook(buffer.copy_)
    (first.sum() + 5 * second.sum()).backward()
    assert x.grad[:2].tolist() == [[1, 1], [5, 5]]


def test_overlapping_pieces_are_not_all_kept_until_the_end():
    x, weights = minigrad.ones(20_000, requires_grad=True), minigrad.ones(1000)
    y = sum(x[i : i + 1000] @ weights for i in range(0, 19_000, 10))
    tracemalloc.start()
    y.backward()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1900 * 4000 / 4 and (x.grad[1000:19_000] == 100).all()


def test_a_part_of_a_joined_gradient_is_copied():
    a, seen = minigrad.ones(2, requires_grad=True), []
    y = minigrad.cat([a, minigrad.ones(2)])
    y.register_hook(seen.append)
    for _ in range(2):
        y.sum().backward(retain_graph=True)
    assert seen[0].tolist() == [1] * 4 and a.grad.tolist() == [2, 2]


def test_a_slice_keeps_the_bounds_that_it_had():
    x, start = minigrad.ones(4, requires_grad=True), minigrad.tensor(0)
    y = x[start:2].sum()
    start += 1
    y.backward()
    assert x.grad.tolist() == [1, 1, 0, 0]


def test_a_function_writes_through_to_a_saved_view():
    images = minigrad.zeros(2, 2, 2, 2)

    class Writer(Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(images.transpose(1, 2))
            return x.clone()

        @staticmethod
        def backward(ctx, grad):
            ctx.saved_tensors[0][0].add_(1)
            return grad

    Writer.apply(minigrad.ones((), requires_grad=True)).backward()
    assert images.sum() == 8
