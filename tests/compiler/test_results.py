"""A replay gives the plain call's bits, whatever is done with it."""

import collections
import math
import random
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import minigrad
from minigrad import autograd, nn, optim
from minigrad.compiler import slicing
from minigrad.nn import functional as F

Pair = collections.namedtuple("Pair", "first second")


class Written(nn.Module):
    def __init__(self, function):
        self.a, self.b, self.bn = nn.Linear(6, 6), nn.Linear(6, 6), nn.BatchNorm1d(6)
        self.table, self.function = nn.Embedding(300, 6), function
        self.register_buffer("rows", minigrad.tensor([3, 7, 3, 0, 299]))

    def forward(self, x):
        return self.function(self, x)


def autoencoder(m, x):
    mean, log_variance = m.a(x).tanh().chunk(2, 1)
    z = mean + minigrad.randn_like(mean) * (log_variance / 2).exp()
    return m.b(minigrad.cat([z, z], 1)).sigmoid(), mean, log_variance


def with_writes(m, x):
    y = m.a(x)
    y += x
    y[:, 0] = 2
    y[m.rows[:2] % 5] *= 3
    mask = minigrad.zeros_like(y)
    mask[y > 0] = 1
    with minigrad.no_grad():
        m.bn.running_var.mul_(0.9).add_(y.var(0), alpha=0.1)
    return F.relu(y * mask, inplace=True)


def attention(m, x):
    scores = m.a(x) @ m.b(x).T / math.sqrt(x.size(-1))
    future = minigrad.ones(len(x), len(x)).triu(1).bool()
    return F.dropout(scores.masked_fill(future, float("-inf")).softmax(-1), 0.3, m.training) @ x


def with_inner_outputs(m, x):
    h = m.bn(m.a(x))
    y = h.relu()
    return {"h": h, "pair": Pair(y, m.b(y) + h), "again": [y, None, 3, x]}


FORWARDS = [
    autoencoder,
    with_writes,
    attention,
    with_inner_outputs,
    lambda m, x: m.a(m.a(m.a(x).sigmoid()).tanh()).relu(),
    lambda m, x: (x + m.bn(x)).tanh() * x,
    lambda m, x: F.leaky_relu(m.bn(m.a(x)) + m.b(x), 0.2),
    lambda m, x: F.relu(m.bn(m.a(x)).detach()) + m.b(x),
    lambda m, x: (m.table(m.rows) + x) @ m.table.weight.T + m.table(m.rows[:1]).sum(),
    lambda m, x: sum((y := m.a(x))[i, j] * y for i in range(2) for j in range(3)),
    lambda m, x: F.cross_entropy(m.a(x).double(), m.rows % 6) + m.a.weight.norm(),
    lambda m, x: nn.LogSoftmax(1)(F.gelu(m.a(x))).view(-1),
    lambda m, x: m.a(x).argmax(1),
]


def twice(call, model, x, loss_of):
    """Two graphs alive at once, and a use of the parameters outside them."""
    first, second = call(x), call(x * 2)
    decay = sum((p * p).sum() for p in model.parameters())
    (loss_of(second) + decay + loss_of(first)).backward()
    return first, second


def penalty(call, model, x, loss_of):
    loss = loss_of(call(x)) + x.sum()
    (slope,) = autograd.grad(loss, x, create_graph=True)
    (loss + (slope**2).sum()).backward()
    return slope


def some_gradients(call, model, x, loss_of):
    loss = loss_of(call(x)) + x.sum()
    trained = [p for p in model.parameters() if p.requires_grad]
    wanted = [x], trained[:1] or [x], [x, *trained]
    grads = [autograd.grad(loss, w, retain_graph=True, allow_unused=True) for w in wanted]
    loss.backward()
    return grads


def hooked(call, model, x, loss_of):
    output, seen = call(x), []
    for y in nn.members.tensors_in(output):
        if y.requires_grad:
            y.register_hook(lambda grad: seen.append(grad) or grad * 2)
    (loss_of(output) + x.sum()).backward()
    return seen


def predict(call, model, x, loss_of):
    with minigrad.no_grad():
        return call(x)


USES = [twice, penalty, some_gradients, hooked, predict]


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("function", FORWARDS)
def test_a_written_forward(twins, replays, helpers, function, use, training):
    pair = twins(Written(function).train(training), (5, 6))
    pair.check(lambda *given: use(*given, helpers.loss_of))
    assert len(replays) >= 2


def random_model(draw, block):
    def activation():
        kinds = nn.ReLU(), nn.ReLU(True), nn.Sigmoid(), nn.Tanh(), nn.LeakyReLU(0.1), nn.SiLU()
        return [draw.choice(kinds)] * (draw.random() < 0.8)

    def norm(kind, size):
        return [kind(size, affine=draw.random() < 0.8)] * (draw.random() < 0.7)

    layers, width = [], draw.choice([1, 3, 16])
    shape = draw.choice([2, 3, 9]), width, draw.randint(7, 20), draw.randint(7, 20)
    for _ in range(draw.randint(0, 3)):
        new, size = draw.choice([3, 13, 16, 70]), draw.choice([1, 3, 3, 4])
        conv = nn.Conv2d(width, new, size, draw.choice([1, 1, 2]), 2, bias=draw.random() < 0.5)
        layers += draw.choice(
            [[conv, *norm(nn.BatchNorm2d, new), *activation()], [block(width, new, 1)]]
        )
        layers += draw.choice([[], [], [nn.MaxPool2d(2, 1, 1)], [nn.Dropout(0.2)]])
        width = new
    layers, width = [*layers, nn.AdaptiveAvgPool2d(2), nn.Flatten()], 4 * width
    for _ in range(draw.randint(1, 3)):
        new = draw.choice([1, 10, 64, 300])
        layers += [nn.Linear(width, new), *norm(nn.BatchNorm1d, new), *activation()]
        width = new
    return nn.Sequential(*layers), shape


def random_change(draw):
    def some(model, kind):
        found = [m for m in model.modules() if isinstance(m, kind)]
        return found[number % len(found) :][:1] if found else []

    def weighted(model):
        return some(model, nn.Linear | nn.Conv2d)[0]

    def replace_layer(model):
        i = max(i for i, m in enumerate(model) if isinstance(m, nn.Linear))
        model[i] = nn.Linear(model[i].in_features, model[i].out_features)

    number = draw.randrange(100)
    norms = nn.BatchNorm1d | nn.BatchNorm2d
    changes = [
        lambda m: m.train(not m.training),
        lambda m: m.train(not m.training),
        lambda m: [setattr(bn, "eps", 0.1 + number) for bn in some(m, norms)],
        lambda m: [vars(bn).update(momentum=None) for bn in some(m, norms)],
        lambda m: [bn.running_mean.numpy().fill(number / 99) for bn in some(m, norms)],
        lambda m: [setattr(layer, "p", 0.5) for layer in some(m, nn.Dropout)],
        lambda m: weighted(m).requires_grad_(not weighted(m).weight.requires_grad),
        lambda m: weighted(m).weight.detach().numpy().__imul__(-0.9),
        lambda m: weighted(m).weight.data[0].zero_(),
        lambda m: setattr(weighted(m).weight, "data", weighted(m).weight.data * 2),
        lambda m: setattr(weighted(m), "bias", None),
        lambda m: m.load_state_dict({k: v + 1 for k, v in m.state_dict().items()}),
        lambda m: m.append(nn.Tanh()),
        replace_layer,
    ]
    return draw.choice(changes)


@pytest.mark.parametrize("seed", range(30))
def test_random_models_and_changes(twins, replays, helpers, block, seed):
    draw = random.Random(seed)
    pair = twins(*random_model(draw, block))
    for _ in range(6):
        use, before = draw.choice([*USES, predict, twice]), len(replays)
        pair.check(lambda *given, use=use: use(*given, helpers.loss_of), times=2)
        pair.change(random_change(draw))
        pair.check(lambda *given, use=use: use(*given, helpers.loss_of), times=2)
        assert len(replays) >= before + 2
        pair.shape = (draw.choice([2, 3, 9]), *pair.shape[1:])


@pytest.mark.parametrize("shape", [(1, 16, 9, 7), (40, 16, 32, 32), (3, 24, 6, 6)])
def test_a_resnet_trains_and_predicts(twins, replays, helpers, block, shape):
    layers = block(shape[1], 16, 1), block(16, 16, 1), block(16, 80, 2), nn.Flatten()
    pair = twins(nn.Sequential(*layers), shape).check()
    assert repr(pair.compiled).count("BatchNorm + Add + ReLU") == 3
    pair.change(nn.Module.eval)
    pair.check(lambda *given: predict(*given, None))
    assert repr(pair.compiled).count("Conv2d + BatchNorm + Add + ReLU") == 3


@pytest.mark.parametrize("shape", [(1, 5000), (2, 33), (700, 20000), (3, 4, 50)])
def test_linear_layers_of_every_kind_of_product(twins, replays, shape):
    layers = nn.Linear(shape[-1], 300), nn.Sigmoid(), nn.Linear(300, 4), nn.BatchNorm1d(4)
    twins(nn.Sequential(*layers).eval(), shape).check().check(lambda *given: predict(*given, None))


def test_awkward_values(replays, helpers):
    model = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.ReLU()).eval()
    compiled = minigrad.compile(model)
    with minigrad.no_grad():
        for value in 1, math.nan, math.inf, -math.inf, 3e38, 1e-45:
            x = minigrad.full((3, 4), float(value)).triu()
            helpers.same_bits(compiled(x), model(x))


def test_what_plain_code_refuses_is_refused(replays):
    model = nn.Sequential(nn.Linear(3, 3), nn.Tanh(), nn.Linear(3, 3))
    loss_of, x = minigrad.compile(lambda x, y: F.cross_entropy(model(x), y)), minigrad.ones(2, 3)
    for _ in range(2):
        loss = loss_of(x, minigrad.tensor([0, 1]))
        loss.backward()
    with pytest.raises(RuntimeError, match="second time"):
        loss.backward()
    loss = loss_of(x, minigrad.tensor([0, 1]))
    optim.SGD(model.parameters(), 1).step()
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()
    with pytest.raises(IndexError, match="out of bounds"):
        loss_of(x, minigrad.tensor([0, 3]))
    y = (squash := minigrad.compile(model[:2]))(x) + (z := squash(x))
    z.data.zero_()
    with pytest.raises(RuntimeError, match="inplace"):
        y.sum().backward()


def test_returned_views_know_of_each_other(replays):
    halves = minigrad.compile(lambda x: (x * 2).chunk(2))
    for _ in range(2):
        first, second = halves(minigrad.ones(4, requires_grad=True))
        first += 1
        with pytest.raises(RuntimeError, match="shares memory"):
            second.sum()


def test_a_large_batch_goes_through_in_slices(twins, replays, block, monkeypatch):
    monkeypatch.setattr(slicing, "SLICE_BYTES", 20_000)
    layers = block(16, 16, 1), nn.MaxPool2d(2), block(16, 5, 2), nn.AdaptiveAvgPool2d(1)
    twins(nn.Sequential(*layers).eval(), (23, 16, 9, 8)).check(lambda *given: predict(*given, None))
    assert "in_slices" in [
        getattr(f, "__name__", 0) for f in replays[0].forward.__globals__.values()
    ]


def test_one_tensor_given_twice(replays):
    subtract, a, b = minigrad.compile(lambda a, b: a - 2 * b), minigrad.ones(2), minigrad.zeros(2)
    results = [subtract(*pair)[0].item() for pair in [(a, a), (a, b), (b, a), (a, a)]]
    assert results == [-1, 1, -2, -1]


def test_threads(replays, helpers, block):
    model = nn.Sequential(block(16, 16, 1), nn.Flatten(), nn.Linear(1024, 9), nn.Tanh()).eval()
    compiled, batches = minigrad.compile(model), minigrad.randn(200, 2, 16, 8, 8).unbind()

    def work(call, x):
        with minigrad.no_grad():
            y = call(x)
        return y, autograd.grad(call(x).sum(), [*model.parameters()])

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(work, [compiled] * 200, batches))
    helpers.same_bits(results, [work(model, x) for x in batches])
    assert len(replays) > 300


def test_a_replay_leaves_nothing_behind(replays):
    compiled = minigrad.compile(nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3), nn.ReLU()))
    for _ in range(3):
        x = minigrad.tensor(np.ones((4, 3), "f4"))
        memory, y = weakref.ref(x.array), compiled(x)
        del x, y
        assert memory() is None


def test_a_gradient_needs_only_what_lies_on_its_way(replays):
    model = nn.Sequential(nn.Linear(3, 3), nn.Tanh(), nn.Linear(3, 3))
    compiled = minigrad.compile(model)
    for _ in range(2):
        y = compiled(minigrad.normal(minigrad.ones(2, 3), minigrad.ones(3)))
        model[0].weight.data += 1
        assert autograd.grad(y.sum(), model[2].bias)[0].tolist() == [2, 2, 2]
