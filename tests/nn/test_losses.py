import numpy as np
import pytest

import minigrad
from minigrad import nn
from minigrad.autograd import gradcheck, gradgradcheck

rng = np.random.default_rng(0)
X, P, W = rng.normal(size=(3, 4)), rng.uniform(0.1, 0.9, (3, 4)), rng.uniform(1, 2, 4)
LABELS, ROWS = np.array([2, 0, 3]), np.arange(3)
SURPRISE = np.log(np.exp(X).sum(1, keepdims=True)) - X
PICKED, YES = SURPRISE[ROWS, LABELS], 1 / (1 + np.exp(-X))
p, w, labels = map(minigrad.tensor, (P, W, LABELS))

LOSSES = {
    "nn.CrossEntropyLoss()(x, labels)": PICKED.mean(),
    "nn.CrossEntropyLoss(w)(x, labels)": np.average(PICKED, weights=W[LABELS]),
    "nn.CrossEntropyLoss(ignore_index=0)(x, labels)": PICKED[::2].mean(),
    "nn.CrossEntropyLoss(label_smoothing=0.2)(x, labels)": 0.8 * PICKED.mean()
    + SURPRISE.mean() / 5,
    "nn.CrossEntropyLoss(reduction='none')(x.T[None], labels[None])[0]": PICKED,
    "nn.CrossEntropyLoss(reduction='sum')(x, p)": (P * SURPRISE).sum(),
    "nn.NLLLoss(w, reduction='none')(x, labels)": -X[ROWS, LABELS] * W[LABELS],
    "nn.MSELoss()(p, x)": ((X - P) ** 2).mean(),
    "nn.BCELoss()(x.sigmoid(), p)": -(P * np.log(YES) + (1 - P) * np.log(1 - YES)).mean(),
    "nn.BCELoss()(p, x.sigmoid())": -(YES * np.log(P) + (1 - YES) * np.log(1 - P)).mean(),
    "nn.BCEWithLogitsLoss(pos_weight=w)(x, p)": -np.log(
        YES ** (W * P) * (1 - YES) ** (1 - P)
    ).mean(),
}


@pytest.mark.parametrize("code", LOSSES)
def test_value_and_derivatives(code):
    def loss(x):
        return eval(code)

    x = minigrad.tensor(X, requires_grad=True)
    np.testing.assert_allclose(loss(x).detach().numpy(), LOSSES[code], 1e-12, strict=True)
    assert gradcheck(loss, x) and gradgradcheck(loss, x)


@pytest.mark.parametrize(
    "loss, inputs, values, gradients",
    [
        (nn.BCEWithLogitsLoss, [1000.0, -1000.0], [1000, 0], [1, 0]),
        (nn.BCELoss, [1.0, 0.0], [100, 0], [1e12, 0]),
    ],
)
def test_binary_losses_stay_finite(loss, inputs, values, gradients):
    x = minigrad.tensor(inputs, requires_grad=True)
    losses = loss(reduction="none")(x, minigrad.zeros(2))
    losses.sum().backward()
    assert losses.tolist() == values and x.grad.tolist() == pytest.approx(gradients)


@pytest.mark.parametrize("weight", [None, w])
def test_a_batch_of_ignored_labels_has_no_gradient(weight):
    x = minigrad.tensor(X, requires_grad=True)
    nn.CrossEntropyLoss(weight)(x, labels * 0 - 100).backward()
    assert not x.grad.any()


@pytest.mark.parametrize(
    "code, error, message",
    [
        ("nn.CrossEntropyLoss()(p, labels + 1)", IndexError, "4"),
        ("nn.NLLLoss()(p, labels[:2])", ValueError, r"\(3,\), got \(2,\)"),
        ("nn.NLLLoss()(p, labels.float())", RuntimeError, r"\.long\(\)"),
        ("nn.BCELoss()(p + 1, p)", RuntimeError, "sigmoid"),
        ("nn.MSELoss(reduction='average')(p, p)", ValueError, "'mean'"),
    ],
)
def test_errors(code, error, message):
    with pytest.raises(error, match=message):
        eval(code)


@pytest.mark.parametrize("name", ["MseLoss", "L1Loss", "SmoothL1Loss"])
def test_a_distance_is_one_node_of_its_own_name(name):
    x = minigrad.ones(3, requires_grad=True) * 2
    loss = getattr(minigrad.nn, name.replace("Mse", "MSE"))()(x, minigrad.zeros(3))
    assert repr(loss.grad_fn) == f"<{name}>" and loss.grad_fn.next_functions[0][0] is x.grad_fn
