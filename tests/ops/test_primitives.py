"""Each row gives NumPy's value, and first and second derivatives that match finite differences."""

import numpy as np
import pytest

import minigrad
from minigrad.autograd import gradcheck, gradgradcheck
from minigrad.nn import functional as F  # noqa: F401 (the rows use it)

X = np.random.default_rng(0).uniform(0.5, 2, (3, 4))
INDEX = np.array([[3, 3], [0, 2], [1, 0]])
ROWS = {
    "x.exp() + x.log() + x.log10()": "np.exp(x) + np.log(x) + np.log10(x)",
    "x.sqrt() + x.rsqrt() + (x - 1).abs()": "x**0.5 + x**-0.5 + abs(x - 1)",
    "x.sin() * x.cos()": "np.sin(2 * x) / 2",
    "x.clamp(0.8, 1.5)": "x.clip(0.8, 1.5)",
    "x.maximum(x[0] + 0.1) * x.min(2 - x)": "np.maximum(x, x[0] + 0.1) * np.minimum(x, 2 - x)",
    "minigrad.where(x > 1, x, 0)": "x * (x > 1)",
    "x.max(1).values * x.min()": "x.max(1) * x.min()",
    "x.topk(2).values": "-np.sort(-x)[:, :2]",
    "x.topk(3, 0, largest=False).values": "np.sort(x, 0)",
    "x.quantile(0.3, 1)": "np.quantile(x, 0.3, 1)",
    "x.T.reshape(2, -1)": "x.T.reshape(2, -1)",
    "x[:, None].expand(-1, 2, -1).permute(2, 0, 1)": "np.stack([x.T, x.T], 2)",
    "x.repeat(2, 1, 2)": "np.tile(x, (2, 1, 2))",
    "minigrad.cat(x.split([1, 3], 1)[::-1], 1)": "np.roll(x, -1, 1)",
    "minigrad.stack(x.chunk(2, 1), -1)": "np.stack([x[:, :2], x[:, 2:]], -1)",
    "x[[2, 0, 2, -1]]": "x[[2, 0, 2, -1]]",
    "x[[[0, 1], [1, 2]]]": "x[[0, 1], [1, 2]]",
    "x[x > 1]": "x[x > 1]",
    "x.gather(1, minigrad.tensor(INDEX))": "np.take_along_axis(x, INDEX, 1)",
    "x[0, 0].max(0).values": "x[0, 0]",
    "F.pad(x, (1, -1, 0, 2), value=7)": "np.pad(x[:, :3], [(0, 2), (1, 0)], constant_values=7)",
    "F.pad(x, (2, 1), 'reflect')": "np.pad(x, [(0, 0), (2, 1)], 'reflect')",
    "F.embedding(minigrad.tensor(INDEX), x.T)": "x.T[INDEX]",
}


@pytest.mark.parametrize("code", ROWS)
def test_value_and_derivatives(code):
    def function(x):
        return eval(code) ** 2  # squared, so that no second derivative is zero throughout

    x = minigrad.tensor(X, requires_grad=True)
    expected = eval(ROWS[code], globals(), {"x": X})
    np.testing.assert_allclose(eval(code).detach().numpy(), expected, 1e-12, strict=True)
    assert gradcheck(function, x) and gradgradcheck(function, x)


def test_ties():
    x = minigrad.tensor([7.0, 1, 7], requires_grad=True)
    assert minigrad.autograd.grad(x.max(), x)[0].tolist() == [0.5, 0, 0.5]
    assert minigrad.autograd.grad(x.max(0).values, x)[0].tolist() == [1, 0, 0]
    assert x.topk(2).indices.tolist() == [0, 2]


@pytest.mark.parametrize(
    "code, error, message",
    [
        ("x.view(5, -1)", RuntimeError, r"\(3, 4\)"),
        ("x.T.view(-1)", RuntimeError, "reshape"),
        ("x.transpose(0, 2)", IndexError, r"\[-2, 1\]"),
        ("x[x]", IndexError, r"\.long\(\)"),
        ("x.gather(0, minigrad.tensor(INDEX))", RuntimeError, "out of bounds"),
        ("x[:0].max(0)", IndexError, "empty"),
        ("minigrad.cat([x, x.T])", RuntimeError, r"\(3, 4\), \(4, 3\)"),
        ("minigrad.cat(x, x)", TypeError, r"cat\(\[a, b\]\)"),
        ("minigrad.squeeze(X)", TypeError, r"minigrad\.tensor"),
    ],
)
def test_errors(code, error, message):
    with pytest.raises(error, match=message):
        eval(code, globals(), {"x": minigrad.tensor(X)})
