"""The rules that measure a model: what they find, however it is written, and what they let be."""

import ast
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import minigrad
from minigrad import nn
from minigrad.autograd import Function
from minigrad.nn import functional as F
from minigrad.probe import lint
from minigrad.vision import sources

ROOT = Path(__file__).parents[2]
DIGITS = sources.sample()
IMAGES = minigrad.tensor(DIGITS.train_images[:20]).unsqueeze(1) / 255
X, LABELS = IMAGES.flatten(1), minigrad.tensor(DIGITS.train_labels[:20])


@pytest.fixture(autouse=True)
def seed():
    minigrad.manual_seed(0)


class Do(nn.Module):
    def __init__(self, function, *shapes):
        self.function = function
        self.weights = [nn.Parameter(minigrad.randn(shape) / shape[0] ** 0.5) for shape in shapes]
        for i, weight in enumerate(self.weights):
            setattr(self, f"w{i}", weight)

    def forward(self, x):
        return self.function(x, *self.weights)


def mlp(*hidden, first=(), last=(), fill=None):
    model = nn.Sequential(*first, nn.Linear(784, 30), *hidden, nn.Linear(30, 10), *last)
    for weight in model.parameters():
        if fill and weight.ndim == 2:
            fill(weight)
    return model


def stack(depth, activation, fill=None):
    middle = [layer for _ in range(depth - 1) for layer in (nn.Linear(30, 30), activation())]
    return mlp(activation(), *middle, fill=fill)


def found(model, x=X, **options):
    return {finding.rule: finding.places for finding in lint(model, x, **options)}


def own_norm(x, axes=0):
    centred = x - x.mean(axes, keepdim=True)
    return centred / ((centred**2).mean(axes, keepdim=True) + 1e-5).sqrt()


class OwnNorm(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.std = (x.var(0, correction=0) + 1e-5).sqrt()
        ctx.x_hat = (x - x.mean(0)) / ctx.std
        return ctx.x_hat.clone()

    @staticmethod
    def backward(ctx, dy):
        return (dy - dy.mean(0) - ctx.x_hat * (dy * ctx.x_hat).mean(0)) / ctx.std


def conv(*rest):
    return nn.Sequential(
        Do(lambda x: x.view(-1, 1, 28, 28)), nn.Conv2d(1, 5, 7, 7), *rest, nn.Linear(80, 10)
    )


R = nn.ReLU
MISTAKES = [
    ("not_finite", "the output", lambda: mlp(Do(lambda x: x.log()))),
    ("constant_weights", "0.weight (all 0)", lambda: mlp(R(), fill=nn.init.zeros_)),
    ("constant_weights", "0.weight (all 0.01)", lambda: mlp(R(), fill=lambda w: nn.init.constant_(w, 0.01))),
    ("saturated", "1 (", lambda: mlp(nn.Tanh(), fill=nn.init.normal_)),
    ("saturated", "1 (", lambda: mlp(Do(lambda x: (255 * x).sigmoid()))),
    ("vanishing_gradient", "0.weight", lambda: stack(12, nn.Sigmoid)),
    ("vanishing_gradient", "0.weight", lambda: stack(12, nn.Sigmoid, nn.init.kaiming_normal_)),
    ("vanishing_gradient", "0.weight (0e+00", lambda: stack(70, nn.Sigmoid)),
    ("vanishing_gradient", "0.weight", lambda: stack(20, R)),
    ("no_nonlinearity", "1.weight", mlp),
    ("no_nonlinearity", "2.weight", lambda: mlp(nn.Dropout(), last=[nn.LogSoftmax(1)])),
    ("no_nonlinearity", "w1", lambda: Do(lambda x, a, b: x @ a @ b.T, (784, 9), (10, 9))),
    ("activation_on_scores", "3", lambda: mlp(R(), last=[R()])),
    ("activation_on_scores", "3", lambda: mlp(R(), last=[nn.Sigmoid()])),
    ("activation_on_scores", "3", lambda: mlp(R(), last=[nn.Tanh()])),
    ("activation_on_scores", "3", lambda: mlp(R(), last=[nn.LeakyReLU()])),
    ("activation_on_scores", "4", lambda: mlp(R(), last=[nn.LayerNorm(10), nn.GELU()])),
    ("activation_on_scores", "3", lambda: mlp(R(), last=[Do(lambda x: 1 / (1 + (-x).exp()))])),
    ("softmax_across_the_batch", "3", lambda: mlp(R(), last=[nn.LogSoftmax(0)])),
    ("softmax_across_the_batch", "1", lambda: mlp(Do(lambda x: x.exp() / x.exp().sum(0)))),
    ("dropout_in_eval_mode", "2", lambda: mlp(R(), Do(F.dropout)).eval()),
    ("dropout_in_eval_mode", "2", lambda: mlp(R(), Do(lambda x: x * (minigrad.rand_like(x) > 0.5)))),
    ("reshape_mixes_examples", "0 ((20, 784) to (784, 20))", lambda: mlp(R(), first=[Do(lambda x: x.view(784, -1).T)])),
    ("reshape_mixes_examples", "3 (", lambda: conv(R(), Do(lambda x: x.transpose(0, 1).reshape(len(x), -1)))),
    ("bias_before_batch_norm", "0.bias", lambda: mlp(Do(own_norm), R())),
    ("bias_before_batch_norm", "0.bias", lambda: mlp(Do(OwnNorm.apply), R())),
    ("bias_before_batch_norm", "1.bias", lambda: conv(Do(lambda x: own_norm(x, (0, 2, 3))), R(), nn.Flatten())),
    ("bias_before_batch_norm", "w1", lambda: Do(lambda x, a, b, c: own_norm(x @ a + b).relu() @ c, (784, 9), (1, 9), (9, 10))),
]  # fmt: skip


@pytest.mark.parametrize(("rule", "place", "make"), MISTAKES)
def test_a_mistake_is_found_and_no_other(rule, place, make):
    findings = found(make())
    assert list(findings) == [rule] and findings[rule][0].startswith(place), findings


def attention(x, q, k, bias, out):
    rows = x.view(len(x), 28, 28)
    weights = (rows @ q @ (rows @ k + bias).transpose(1, 2)).softmax(-1)
    return (weights @ rows).flatten(1) @ out


def zero_head():
    model = mlp(R())
    nn.init.zeros_(model[-1].weight)
    return model


def rows_apart(x, a, b):
    return (x.view(-1, 28) @ a).relu().view(len(x), -1) @ b


SOUND = {
    "one layer of zeros": lambda: nn.Sequential(nn.Linear(784, 10)).apply(
        lambda m: [nn.init.zeros_(p) for p in m.parameters()]
    ),
    "a last layer of zeros": zero_head,
    "three sigmoids": lambda: stack(3, nn.Sigmoid),
    "twenty ReLUs that start well": lambda: stack(20, R, nn.init.kaiming_normal_),
    "tanh on small weights": lambda: mlp(nn.Tanh(), fill=lambda w: nn.init.normal_(w, std=0.01)),
    "a square for an activation": lambda: mlp(Do(lambda x: x * x)),
    "max pooling for an activation": lambda: conv(nn.MaxPool2d(3, 1, 1), nn.Flatten()),
    "dropout that knows the mode": lambda: mlp(R(), nn.Dropout()),
    "noise that is no dropout": lambda: mlp(R(), Do(lambda x: x + minigrad.randn_like(x))),
    "rows that come together again": lambda: Do(rows_apart, (28, 5), (140, 10)),
    "a score for each row": lambda: Do(lambda x, a: x.view(-1, 28) @ a, (28, 5)),
    "attention": lambda: Do(attention, (28, 8), (28, 8), (8,), (784, 10)),
    "two tables added": lambda: Do(lambda x, a, b: a[LABELS] + b, (10, 7), (1, 7)),
    "two parameters added": lambda: Do(
        lambda x, a, b, c: (a + b + x[:, :7]).relu() @ c, (20, 1), (7,), (7, 10)
    ),
    "one probability": lambda: Do(lambda x, w: (x @ w).sigmoid(), (784, 1)),
    "own bn after the activation": lambda: mlp(R(), Do(own_norm)),
    "a bias before layer norm": lambda: mlp(nn.LayerNorm(30), R()),
    "layer norm over images": lambda: conv(nn.LayerNorm((5, 4, 4)), R(), nn.Flatten()),
    "scores at a high temperature": lambda: mlp(nn.GELU(), last=[Do(lambda x: x / 1000)]),
    "scores that are pooled": lambda: conv(R(), nn.Conv2d(5, 10, 1), nn.MaxPool2d(4), nn.Flatten())[
        :-1
    ],
    "log softmax": lambda: mlp(R(), last=[nn.LogSoftmax(1)]),
}


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_model_has_no_findings(name):
    assert found(SOUND[name]()) == {}


def test_an_activation_on_the_output_is_judged_by_the_loss():
    model = mlp(R(), last=[nn.Sigmoid()])
    assert "activation_on_scores" in found(model, loss=lambda y: F.cross_entropy(y, LABELS))
    assert found(model, loss=lambda y: F.mse_loss(y, F.one_hot(LABELS, 10).float())) == {}


def test_a_clean_report_says_what_it_looked_for_and_what_it_could_not():
    whole, single = (" ".join(repr(lint(mlp(R()), x)).split()) for x in (X, X[:1]))
    assert "looked for: layers" in whole and "dropout in eval mode" in whole
    assert "could not" not in whole
    assert single.endswith("could not look for: a reshape that mixes examples.")
    assert single.count("mixes examples") == 1


@pytest.mark.parametrize("no_bn", [False, True])
@pytest.mark.parametrize(("script", "x"), [("mnist_cnn.py", IMAGES), ("mnist_mlp.py", X)])
def test_the_examples_are_sound(script, x, no_bn):
    """Of a script, only its functions and its model are run."""
    tree = ast.parse((ROOT / "examples" / script).read_bytes())
    tree.body = [n for n in tree.body if ast.unparse(n).startswith(("def ", "model = "))]
    names = {"nn": nn, "args": SimpleNamespace(no_bn=no_bn)}
    exec(compile(tree, script, "exec"), names)
    assert found(names["model"], x) == {}


def test_resnet_18_is_sound():
    names = {}
    exec(
        (ROOT / "tests/parity/lessons/residual.py").read_text().replace("torch", "minigrad"), names
    )
    x = minigrad.tensor(np.random.default_rng(0).normal(size=(8, 3, 32, 32))).float()
    findings = lint(names["ResNet"](), x)
    assert findings == [] and not findings.skipped
