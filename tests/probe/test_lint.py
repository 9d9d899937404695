import pytest

import minigrad
from minigrad import nn
from minigrad.nn import functional as F
from minigrad.probe import lint

ROWS, IMAGES = minigrad.linspace(-1, 1, 64).view(16, 4), minigrad.ones(2, 1, 6, 6)
LABELS = minigrad.arange(16) % 4


class Net(nn.Module):
    def __init__(self, function, **members):
        self.function = function
        for name, member in members.items():
            setattr(self, name, member)

    def forward(self, x):
        return self.function(self, x)


def found(model, x=ROWS, **options):
    return {finding.rule: finding.places for finding in lint(model, x, **options)}


def fc(bias=True):
    return nn.Linear(4, 4, bias)


def bn(**options):
    return nn.BatchNorm1d(4, **options)


def block():
    return nn.Sequential(fc(bias=False), bn(), nn.ReLU(inplace=True))


def trained(model):
    model(ROWS)
    return model


def frozen(model):
    return model.requires_grad_(False)


def residual(m, x):
    y = m.fc(x)
    return m.bn(y) + y


CORRECT = {
    "mlp": lambda: nn.Sequential(block(), nn.Dropout(), block(), fc()),
    "trained, in eval mode": lambda: trained(nn.Sequential(block(), fc())).eval(),
    "bn after the activation": lambda: nn.Sequential(fc(), nn.ReLU(), bn()),
    "a bias that also skips bn": lambda: Net(residual, fc=fc(), bn=bn()),
    "a bias that is used twice": lambda: Net(lambda m, x: m.fc(m.bn(m.fc(x))), fc=fc(), bn=bn()),
    "a bias along another axis": lambda: Net(
        lambda m, x: m.bn(m.fc(x[:, None] * x[:, :, None])), fc=fc(), bn=bn()
    ),
    "a frozen trunk in eval mode": lambda: nn.Sequential(frozen(trained(block())).eval(), fc()),
    "only bn trains": lambda: nn.Sequential(frozen(fc()), bn()),
    "bn on the input": lambda: nn.Sequential(bn(affine=False), fc()),
    "no running statistics": lambda: nn.Sequential(bn(track_running_stats=False), fc()).eval(),
    "log softmax": lambda: nn.Sequential(fc(), nn.LogSoftmax(1)),
    "log of softmax": lambda: Net(lambda m, x: m.fc(x).softmax(1).log(), fc=fc()),
    "attention": lambda: Net(lambda m, x: (m.fc(x) @ x.T).softmax(1) @ x, fc=fc()),
    "a list beside a ModuleList": lambda: Net(
        lambda m, x: m.plain[0](m.plain[1](x)),
        plain=[(a := fc()), nn.ReLU()],
        kept=nn.ModuleList([a]),
    ),
    "a gradient that happens to be 0": lambda: Net(lambda m, x: m.fc(x * 0), fc=fc()),
    "lazy": lambda: nn.Sequential(nn.LazyLinear(4, bias=False), nn.LazyBatchNorm1d()),
    "no parameters": nn.ReLU,
}


@pytest.mark.parametrize("name", CORRECT)
def test_correct_models_have_no_findings(name):
    findings = lint(CORRECT[name](), ROWS)
    assert findings == [] and repr(findings).startswith("No mistakes found")


def test_a_bias_before_batch_norm():
    rule = "bias_before_batch_norm"
    assert found(nn.Sequential(fc(), bn(), nn.ReLU(), fc(), bn())) == {rule: ["0.bias", "3.bias"]}
    images = nn.Sequential(nn.Conv2d(1, 2, 3), nn.MaxPool2d(2), nn.BatchNorm2d(2))
    assert found(images, IMAGES) == {rule: ["0.bias"]}
    by_hand = Net(lambda m, x: m.bn(x + m.b), b=nn.Parameter(minigrad.ones(4)), bn=bn())
    assert found(by_hand) == {rule: ["b"]}
    with minigrad.no_grad(), minigrad.naive():
        assert found(by_hand) == {rule: ["b"]}


def test_untrained_statistics():
    assert found(block()[:2].eval()) == {"untrained_statistics": ["1"]}


def test_frozen_but_moving():
    assert found(nn.Sequential(frozen(block()), fc())) == {"frozen_but_moving": ["0.1"]}
    assert found(nn.Sequential(frozen(fc()), bn(affine=False))) == {"frozen_but_moving": ["1"]}


def test_few_values_count_pixels_too():
    assert found(block()[:2], ROWS[:2]) == {"few_values_per_channel": ["1 (2 values)"]}
    assert found(trained(block()[:2]).eval(), ROWS[:1]) == {}
    assert found(nn.BatchNorm2d(1), IMAGES) == {}


@pytest.mark.parametrize(
    ("loss", "wrong"),
    [
        (None, True),
        (lambda p: F.cross_entropy(p, LABELS), True),
        (lambda p: F.cross_entropy(p, F.one_hot(LABELS).float()), True),
        (lambda p: F.nll_loss(p, LABELS), True),
        (lambda p: F.nll_loss(p.log(), LABELS), False),
        (lambda p: -p[range(16), LABELS].log().mean(), False),
        (lambda p: F.mse_loss(p, F.one_hot(LABELS).float()), False),
    ],
)
def test_softmax_is_judged_by_the_loss(loss, wrong):
    expected = {"softmax_before_cross_entropy": ["the output"]} if wrong else {}
    assert found(nn.Sequential(fc(), nn.Softmax(1)), loss=loss) == expected


def test_what_is_hidden_from_the_model():
    rule = "hidden_from_the_model"
    layers = Net(lambda m, x: m.d["a"](m.l[0](x)), l=[block()], d={"a": nn.Dropout()})
    assert found(layers) == {rule: ["l[0]", "d['a']"]}
    assert found(Net(lambda m, x: x * m.w, w=minigrad.ones(4, requires_grad=True))) == {rule: ["w"]}
    assert found(Net(lambda m, x: fc(False)(x))) == {rule: ["a tensor of shape (4, 4)"]}


def test_parameters_that_no_gradient_reaches():
    model = Net(lambda m, x: m.b(m.a(x).detach()), a=fc(False), b=fc(), unused=fc(False))
    assert found(model) == {"no_gradient": ["a.weight", "unused.weight"]}
    assert found(Net(lambda m, x: m.a(x).argmax(1), a=fc(False))) == {"no_gradient": ["a.weight"]}


def test_a_finding_says_the_fix():
    findings = lint(nn.Sequential(fc(), bn()), ROWS)
    assert repr(findings).startswith("bias_before_batch_norm: 0.bias\n    BN subtracts")
    assert "bias=False" in repr(findings) and "bias=False" in findings._repr_html_()
