"""A watcher sees every computation on tensors, and each op gives the right result on new inputs."""

import numpy as np
import pytest

import minigrad
from minigrad import Tensor, nn, optim
from minigrad.commands import check
from minigrad.engine import Switch
from minigrad.nn import functional as F
from minigrad.vision import transforms, utils


class Tape(list):
    def forward(self, op, inputs, output):
        self.append((op, inputs, output))

    def replay(self, arrays):
        """Tensors that are neither given nor made by an op count as constants."""
        for op, inputs, output in self:
            given = [arrays.get(x, x.array) if isinstance(x, Tensor) else x for x in inputs]
            with np.errstate(all="ignore"):
                result = op.forward(*given)
            if not any(output is x for x in inputs):  # else it was a write
                arrays[output] = np.asarray(result)
        return arrays


def assert_replays(function, old, new):
    tape, arrays = Tape(), {x: y.array.copy() for x, y in zip(old, new, strict=True)}
    minigrad.manual_seed(1)
    with Switch(watcher=tape):
        recorded = function(*old)
    minigrad.manual_seed(2)
    expected = function(*new)
    minigrad.manual_seed(2)
    tape.replay(arrays)
    if isinstance(expected, Tensor):
        recorded, expected = [recorded], [expected]
    assert not all(a.equal(b) for a, b in zip(recorded, expected)), "the inputs must matter"
    for output, wanted in zip(recorded, expected, strict=True):
        np.testing.assert_array_equal(arrays[output], wanted.array, strict=True)


def inputs(seed):
    minigrad.manual_seed(seed)
    x, w = minigrad.randn(6, 4).requires_grad_(), minigrad.rand(4) + 0.5
    return x, w, minigrad.randint(4, (6,)), minigrad.randn(4)


def with_layer(x, w, labels, mean):
    layer = nn.BatchNorm1d(4, momentum=None)
    layer.running_mean, layer.running_var = mean, w
    return layer(x), layer(x * 2), layer.eval()(x), mean, w, layer.num_batches_tracked


def with_writes(x, w, labels, mean):
    y, z = x * 2, minigrad.zeros(6, 4)
    y += w
    y[labels] *= 3
    y.clamp_(-1, 1)
    z[x > 0] = 1
    mean.data = w * 2
    return y, z.scatter_(1, labels[:, None], 5), w.add_(1), mean.uniform_(), Tensor(w) + 0


def with_a_step(x, w, labels, mean):
    p = nn.Parameter(w)
    p.grad = mean
    for optimizer in optim.SGD([p], 0.1, 0.9), optim.Adam([p]), optim.RMSprop([p]):
        optimizer.step()
    return p


PROGRAMS = [
    lambda x, w, labels, mean: (x > w, ~(x <= 0) & (x != 1), (x / (x > 0)).isfinite(), x.long()),
    lambda x, w, labels, mean: (x.argmax(1), *x.max(0), *x.topk(2), (x > 1).any(1), x.abs()),
    lambda x, w, labels, mean: (x.quantile(w[0] - 0.5), *x.histogram(3), x.var(0), x.norm(1)),
    lambda x, w, labels, mean: (x[labels], x[x > 0], x[labels[0]], x.gather(1, labels[:, None])),
    lambda x, w, labels, mean: (F.one_hot(labels, 4), F.embedding(labels, x, 0), x.detach() * w),
    lambda x, w, labels, mean: (
        x.softmax(1),
        x.data.T @ x,
        minigrad.tensor(x),
        w.new_full([2], w[0]),
    ),
    lambda x, w, labels, mean: (F.dropout(x), minigrad.randn_like(x), minigrad.randperm(9)),
    lambda x, w, labels, mean: (minigrad.multinomial(w, 9, True), minigrad.normal(mean, w)),
    lambda x, w, labels, mean: F.cross_entropy(x, labels, ignore_index=0),
    lambda x, w, labels, mean: F.cross_entropy(x, labels, w, ignore_index=0, label_smoothing=0.1),
    lambda x, w, labels, mean: F.nll_loss(x, labels, ignore_index=1),
    lambda x, w, labels, mean: transforms.Normalize(1, 2)(transforms.Pad(1)(x.detach()[None])),
    lambda x, w, labels, mean: utils.make_grid(x.view(2, 1, 3, 4), normalize=True),
    with_layer,
    with_writes,
    with_a_step,
]


@pytest.mark.parametrize("naive", [False, True])
@pytest.mark.parametrize("program", PROGRAMS)
def test_a_program_replays(program, naive):
    with minigrad.naive(naive):
        assert_replays(program, inputs(0), inputs(1))


@pytest.mark.parametrize("naive", [False, True])
@pytest.mark.parametrize("row", check.ROWS, ids=lambda row: row.name)
def test_a_fused_op_replays(row, naive):
    old = row.inputs(3, 3, "float32")
    new = [minigrad.randn_like(x) * (minigrad.rand_like(x) > 0.1) for x in old]  # masks some taps
    with minigrad.naive(naive):
        assert_replays(row.function, old, new)


def test_a_replay_checks_its_new_labels():
    x, _, labels, _ = inputs(0)
    for function in F.cross_entropy, F.nll_loss, lambda x, labels: F.embedding(labels, x):
        with Switch(watcher=(tape := Tape())):
            function(x, labels)
        with pytest.raises(IndexError):
            tape.replay({labels: labels.array - 4})
