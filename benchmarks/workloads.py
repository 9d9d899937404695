"""What is timed, written once for minigrad and PyTorch. Each returns a function that does one step.

`peer.torch` is the framework; the peer also holds the options that only PyTorch has.
"""

import functools
import itertools
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.models import MODELS, build


def normal(peer, *shape, dtype="float32", last=False):
    """Seeded noise; with `last`, stored channels-last."""
    rng = np.random.default_rng([*shape, next(peer.draws)])
    if last and len(shape) == 4:
        x = rng.standard_normal((shape[0], *shape[2:], shape[1]), dtype)
        return peer.torch.tensor(x).permute(0, 3, 1, 2)
    return peer.torch.tensor(rng.standard_normal(shape, dtype))


def prepared(peer, layers, dtype="float32"):
    net = build(peer.torch.nn, layers).to(getattr(peer.torch, dtype))
    return net.to(memory_format=peer.torch.channels_last) if peer.channels_last else net


def train(peer, model, optimizer="SGD", dtype="float32"):
    torch, net = peer.torch, prepared(peer, model.layers, dtype)
    options = {"SGD": {"momentum": 0.9}}.get(optimizer, {})
    stepper = getattr(torch.optim, optimizer)(net.parameters(), 1e-3, fused=True, **options)
    shape, last = (model.batch, *model.shape), peer.channels_last
    data = [
        (normal(peer, *shape, dtype=dtype, last=last), torch.randint(10, shape[:1]))
        for _ in range(4)
    ]
    batches, cross_entropy = itertools.cycle(data), torch.nn.functional.cross_entropy
    loss_of = peer.compiled(lambda x, y: cross_entropy(net(x), y))

    def step():
        stepper.zero_grad()
        loss_of(*next(batches)).backward()
        stepper.step()

    return step


def infer(peer, model, batch):
    net = peer.compiled(prepared(peer, model.layers).eval(), freeze=True)
    x = normal(peer, batch, *model.shape, last=peer.channels_last)

    def step():
        with peer.torch.inference_mode():
            net(x)

    return step


def forward_and_backward(peer, layer, x):
    inputs, function = [x.requires_grad_(), *layer.parameters()], peer.compiled(layer)
    grad = normal(peer, *layer(x).shape, last=not x.is_contiguous())
    return lambda: peer.torch.autograd.grad(function(x), inputs, grad)


def batch_norm(peer, shape, last=False):
    kind = peer.torch.nn.BatchNorm2d if len(shape) == 4 else peer.torch.nn.BatchNorm1d
    return forward_and_backward(peer, kind(shape[1]), normal(peer, *shape, last=last))


def layer(peer, name, arguments, shape, last=False):
    module = getattr(peer.torch.nn, name)(*arguments)
    if last and peer.name == "eager":
        module = module.to(memory_format=peer.torch.channels_last)
    return forward_and_backward(peer, module, normal(peer, *shape, last=last))


def loss(peer, name, shape):
    x, target = normal(peer, *shape).requires_grad_(), normal(peer, *shape)
    function = getattr(peer.torch.nn, name)()
    return lambda: peer.torch.autograd.grad(function(x, target), x)


def attention(peer, shape):
    inputs, grad = [normal(peer, *shape).requires_grad_() for _ in range(3)], normal(peer, *shape)
    attend = peer.torch.nn.functional.scaled_dot_product_attention
    return lambda: peer.torch.autograd.grad(attend(*inputs, is_causal=True), inputs, grad)


def draw(peer, name, count):
    function = getattr(peer.torch, name)
    return functools.partial(function, *((1000, (count,)) if name == "randint" else (count,)))


def matmul(peer, size, dtype="float32"):
    a, b = (normal(peer, size, size, dtype=dtype) for _ in range(2))
    return lambda: a @ b


def primitives(peer, batch, width):
    """An MLP with BN, its loss and its SGD step, all written out as a lesson would."""
    torch, x, y = peer.torch, normal(peer, batch, 784), peer.torch.randint(10, (batch,))
    shapes = (784, width), (width,), (width,), (width, 10), (10,)
    w1, gain, bias, w2, b2 = parameters = [
        (normal(peer, *s) * 0.1).requires_grad_() for s in shapes
    ]

    def step():
        h = x @ w1
        h = gain * (h - h.mean(0, keepdim=True)) / torch.sqrt(h.var(0, keepdim=True) + 1e-5) + bias
        counts = (torch.tanh(h) @ w2 + b2).exp()
        loss = -(counts / counts.sum(1, keepdim=True))[torch.arange(batch), y].log().mean()
        for p in parameters:
            p.grad = None
        loss.backward()
        for p in parameters:
            p.data += -0.001 * p.grad

    return step


def chain(peer, length):
    x, w = normal(peer, 16).requires_grad_(), normal(peer, 16).abs() * 1e-4 + 1

    def step():
        y = x
        for _ in range(length // 2):
            y = y * w + 0.001
        y.sum().backward()

    return step


def embedding(peer, rows, width, shape):
    table, indices = peer.torch.nn.Embedding(rows, width), peer.torch.randint(rows, shape)
    grad = normal(peer, *shape, width)
    return lambda: peer.torch.autograd.grad(table(indices), table.weight, grad)


def loading(peer):
    data = peer.torch.utils.data
    pairs = data.TensorDataset(normal(peer, 6400, 1, 28, 28), peer.torch.randint(10, (6400,)))
    loader = data.DataLoader(pairs, batch_size=64, shuffle=True)
    return lambda: sum(len(labels) for _, labels in loader)


def save_and_load(peer, name):
    state, folder = prepared(peer, MODELS[name].layers).state_dict(), tempfile.TemporaryDirectory()

    def step():
        peer.torch.save(state, Path(folder.name, "model"))
        peer.torch.load(Path(folder.name, "model"))

    return step
