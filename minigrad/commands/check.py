"""`minigrad check`: every fused op against its twin, and against finite differences."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

import minigrad
from minigrad import Tensor
from minigrad._kernels import kernels
from minigrad.autograd import GradcheckError, grad
from minigrad.autograd.checks.jacobian import Tolerance, random_weights
from minigrad.autograd.checks.problem import Problem, posed
from minigrad.autograd.checks.verdict import compare
from minigrad.engine.dtypes import FLOAT32, FLOAT64
from minigrad.nn import functional as F

TWIN_TOLERANCE = {"float32": 1e-4, "float64": 1e-11}  # relative to the largest value
DIFFERENCES = Tolerance(eps=1e-6, atol=1e-6, rtol=1e-6)


class Row(NamedTuple):
    name: str
    function: Callable[..., Tensor]
    shapes: Callable[[int, int], Sequence[tuple[int, ...]]]  # of the inputs, for sizes n and c

    def inputs(self, n: int, c: int, dtype: Any) -> list[Tensor]:
        rng = np.random.default_rng([n, c])
        arrays = [rng.standard_normal(shape) for shape in self.shapes(n, c)]
        return [minigrad.tensor(array, dtype=dtype, requires_grad=True) for array in arrays]


def _training(x: Tensor, gamma: Tensor, beta: Tensor) -> Tensor:
    return F.batch_norm(x, None, None, gamma, beta, training=True)


def _eval(x: Tensor, gamma: Tensor, beta: Tensor) -> Tensor:
    mean = minigrad.linspace(-1, 1, len(gamma), dtype=x.dtype)
    return F.batch_norm(x, mean, mean + 2, gamma, beta)


def _cross_entropy(logits: Tensor) -> Tensor:
    return F.cross_entropy(logits, minigrad.arange(len(logits)) % logits.shape[1])


def _conv(**options: Any) -> Callable[..., Tensor]:
    return lambda x, weight, bias: F.conv2d(x, weight, bias, **options)


ROWS = [
    Row("batch_norm, training", _training, lambda n, c: [(n, c), (c,), (c,)]),
    Row("batch_norm, images", _training, lambda n, c: [(n, c, 3, 5), (c,), (c,)]),
    Row("batch_norm, eval", _eval, lambda n, c: [(n, c, 3), (c,), (c,)]),
    Row("linear", F.linear, lambda n, c: [(n, c + 2), (c, c + 2), (c,)]),
    Row("sigmoid", F.sigmoid, lambda n, c: [(n, c)]),
    Row("tanh", F.tanh, lambda n, c: [(n, c)]),
    Row("relu", F.relu, lambda n, c: [(n, c)]),
    Row("leaky_relu", F.leaky_relu, lambda n, c: [(n, c)]),
    Row("elu", F.elu, lambda n, c: [(n, c)]),
    Row("gelu", F.gelu, lambda n, c: [(n, c)]),
    Row("gelu, by tanh", lambda x: F.gelu(x, "tanh"), lambda n, c: [(n, c)]),
    Row("silu", F.silu, lambda n, c: [(n, c)]),
    Row("softplus", F.softplus, lambda n, c: [(n, c)]),
    Row(
        "smooth_l1_loss",
        lambda x, target: F.smooth_l1_loss(x, target, reduction="none"),
        lambda n, c: [(n, c)] * 2,
    ),
    Row("l1_loss", lambda x, y: F.l1_loss(x, y, reduction="sum"), lambda n, c: [(n, c)] * 2),
    Row("mse_loss", lambda x, target: F.mse_loss(x, target), lambda n, c: [(n, c)] * 2),
    Row("softmax", lambda x: x.softmax(1), lambda n, c: [(n, c)]),
    Row("log_softmax", lambda x: x.log_softmax(1), lambda n, c: [(n, c)]),
    Row("cross_entropy", _cross_entropy, lambda n, c: [(n, c)]),
    Row(
        "conv2d",
        _conv(stride=(2, 1), padding=1, dilation=(1, 2), groups=2),
        lambda n, c: [(n, 4, 5, 4), (2 * c, 2, 3, 2), (2 * c,)],
    ),
    Row(
        "conv2d, Winograd",
        _conv(padding=1),
        lambda n, c: [(n + c // 2, c + 9, 11, 10), (13, c + 9, 3, 3), (13,)],
    ),
    Row(
        "conv2d, few outputs",
        _conv(padding=(1, 0)),
        lambda n, c: [(n, c + 3, 5, 4), (2, c + 3, 3, 2), (2,)],
    ),
    Row(
        "conv2d, depthwise",
        lambda x, weight, bias: F.conv2d(x, weight, bias, 2, 1, groups=len(weight)),
        lambda n, c: [(n, c + 1, 5, 4), (c + 1, 1, 3, 2), (c + 1,)],
    ),
    Row(
        "conv_transpose2d",
        lambda x, weight, bias: F.conv_transpose2d(x, weight, bias, (2, 1), 1, (1, 0), 2, (1, 2)),
        lambda n, c: [(n, 4, 3, 4), (4, c, 3, 2), (2 * c,)],
    ),
    Row("max_pool2d", lambda x: F.max_pool2d(x, 3, 2, 1, 1, True), lambda n, c: [(n, c, 6, 5)]),
    Row("avg_pool2d", lambda x: F.avg_pool2d(x, 3, 2, 1, True), lambda n, c: [(n, c, 6, 5)]),
    Row("adaptive_avg_pool2d", lambda x: F.adaptive_avg_pool2d(x, 3), lambda n, c: [(n, c, 5, 4)]),
    Row(
        "layer_norm",
        lambda x, weight, bias: F.layer_norm(x, weight.shape, weight, bias),
        lambda n, c: [(n, c + 2), (c + 2,), (c + 2,)],
    ),
    Row("rms_norm", lambda x, w: F.rms_norm(x, w.shape, w), lambda n, c: [(n, c + 2), (c + 2,)]),
    Row(
        "group_norm",
        lambda x, weight, bias: F.group_norm(x, 2, weight, bias),
        lambda n, c: [(n, 2 * c, 3), (2 * c,), (2 * c,)],
    ),
]


@contextmanager
def twins_on_numpy() -> Iterator[None]:
    """`naive()`, with NumPy in place of the primitives' kernels, so that those are checked too."""

    def channel_sums(x: Any, channels: int, inner: int, average: bool) -> Any:
        sums = x.reshape(-1 if x.size else 0, channels, inner).sum((0, 2), float)
        return (sums / (x.size / max(channels, 1)) if average else sums).astype(x.dtype)

    plain = {
        "arithmetic": lambda function, a, b: function(a, b),
        "contract": lambda a, b, batch_axes=0: np.matmul(a, b, order="C"),
        "channel_sums": channel_sums,
    }
    stand_ins = {
        dtype: SimpleNamespace(**vars(kernels[dtype]) | plain) for dtype in (FLOAT32, FLOAT64)
    }
    with minigrad.naive(), mock.patch.dict(kernels, stand_ins):
        yield


def twin_error(function: Callable[..., Tensor], inputs: Sequence[Tensor]) -> float:
    """The largest difference between kernels and twins, in the output or in any gradient."""
    sides = []
    for side in (minigrad.naive(False), twins_on_numpy()):
        with side:
            y = function(*inputs)
            weights = y.new_tensor(random_weights(y.numel(), "twins").reshape(y.shape))
            sides.append([y, *grad(y, inputs, weights)])
    errors = [((a - b).abs().max() / b.abs().max().clamp(min=0.01)).item() for a, b in zip(*sides)]
    return float(np.max(errors))


def check_row(row: Row) -> list[tuple[str, bool]]:
    """What each column of the table says, and whether that is a pass."""
    cells = []
    for dtype, tolerance in TWIN_TOLERANCE.items():
        error = twin_error(row.function, row.inputs(37, 19, dtype))
        cells.append((f"{error:.0e}", error <= tolerance))
    for order in (Problem.first_order, Problem.second_order):
        try:
            with posed(row.function, row.inputs(3, 3, "float64")) as problem:
                cells.append((f"{compare(order(problem), DIFFERENCES):.0e}", True))
        except GradcheckError as error:
            cells.append((str(error), False))
    return cells


def main() -> int:
    print(
        f"Kernel build {kernels.build}, {minigrad.get_num_threads()} thread(s). Largest errors:\n"
    )
    line = "{:22}{:>11}{:>11}{:>14}{:>14}  {}".format
    print(line("", "twin,", "twin,", "differences,", "differences,", ""))
    print(line("op", "float32", "float64", "1st order", "2nd order", ""))
    failures = 0
    for row in ROWS:
        cells = check_row(row)
        passed = all(ok for _, ok in cells)
        failures += not passed
        short = [text if len(text) < 10 else "wrong" for text, _ in cells]
        reasons = [f"\n    {text}" for text, _ in cells if len(text) >= 10]
        print(line(row.name, *short, "ok" if passed else "FAILED"), *reasons)
    print(f"\n{len(ROWS) - failures} passed, {failures} failed")
    return 1 if failures else 0
