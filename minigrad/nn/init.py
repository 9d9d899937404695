"""Ways to fill a parameter, in place and outside the graph."""

import math
from typing import Any

import numpy as np

from minigrad.engine import compute
from minigrad.tensors.switches import no_grad
from minigrad.tensors.tensor import Tensor


def constant_(tensor: Tensor, val: float) -> Tensor:
    """Fill with one value."""
    with no_grad():
        return tensor.fill_(val)


def zeros_(tensor: Tensor) -> Tensor:
    """Fill with 0."""
    return constant_(tensor, 0)


def ones_(tensor: Tensor) -> Tensor:
    """Fill with 1."""
    return constant_(tensor, 1)


def normal_(tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: Any = None) -> Tensor:
    """Fill from a normal distribution."""
    with no_grad():
        return tensor.normal_(mean, std, generator=generator)


def uniform_(tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: Any = None) -> Tensor:
    """Fill evenly from [a, b)."""
    with no_grad():
        return tensor.uniform_(a, b, generator=generator)


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor that makes up for how much a nonlinearity shrinks its input."""
    slope = 0.01 if param is None else param
    gains = dict.fromkeys(
        ["linear", "conv1d", "conv2d", "conv3d", "conv_transpose2d", "sigmoid"], 1.0
    )
    gains |= {"tanh": 5 / 3, "relu": math.sqrt(2), "selu": 0.75}
    gains["leaky_relu"] = math.sqrt(2 / (1 + slope**2))
    if nonlinearity not in gains:
        raise ValueError(f"Unsupported nonlinearity {nonlinearity!r}: use one of {list(gains)}")
    return gains[nonlinearity]


def _fans(tensor: Tensor) -> tuple[int, int]:
    """How many inputs feed a unit, and how many units an input feeds."""
    if tensor.ndim < 2:
        raise ValueError(f"fan in and fan out need 2 or more dimensions, got {tensor.array.shape}")
    field = math.prod(tensor.shape[2:])
    return tensor.shape[1] * field, tensor.shape[0] * field


def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: Any = None) -> Tensor:
    """Normal, with variance 2 * gain**2 / (fan_in + fan_out)."""
    return normal_(tensor, 0, gain * math.sqrt(2 / max(sum(_fans(tensor)), 1)), generator)


def xavier_uniform_(tensor: Tensor, gain: float = 1.0, generator: Any = None) -> Tensor:
    """Uniform, with variance 2 * gain**2 / (fan_in + fan_out)."""
    bound = gain * math.sqrt(6 / max(sum(_fans(tensor)), 1))
    return uniform_(tensor, -bound, bound, generator)


def _kaiming_std(tensor: Tensor, a: float, mode: str, nonlinearity: str) -> float:
    if mode not in ("fan_in", "fan_out"):
        raise ValueError(f"mode is 'fan_in' or 'fan_out', got {mode!r}")
    return calculate_gain(nonlinearity, a) / math.sqrt(max(_fans(tensor)[mode == "fan_out"], 1))


def kaiming_normal_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Any = None,
) -> Tensor:
    """Normal, with variance gain**2 / fan."""
    return normal_(tensor, 0, _kaiming_std(tensor, a, mode, nonlinearity), generator)


def kaiming_uniform_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Any = None,
) -> Tensor:
    """Uniform, with variance gain**2 / fan."""
    bound = math.sqrt(3) * _kaiming_std(tensor, a, mode, nonlinearity)
    return uniform_(tensor, -bound, bound, generator)


def _orthonormal_columns(tall: Any) -> Any:
    q, r = np.linalg.qr(tall)
    return q * np.sign(r.diagonal())  # or some directions would be likelier than others


def orthogonal_(tensor: Tensor, gain: float = 1, generator: Any = None) -> Tensor:
    """Fill with orthonormal rows, or columns if there are fewer of those, times `gain`."""
    columns, rows = _fans(tensor)[0], len(tensor)
    noise = tensor.new_empty(rows, columns).normal_(generator=generator)
    q = compute(_orthonormal_columns, noise.T if rows < columns else noise)
    with no_grad():
        return tensor.copy_((q.T if rows < columns else q).reshape(tensor.shape) * gain)


# Their old names.
constant, normal, uniform, orthogonal = constant_, normal_, uniform_, orthogonal_
xavier_normal, xavier_uniform = xavier_normal_, xavier_uniform_
kaiming_normal, kaiming_uniform = kaiming_normal_, kaiming_uniform_
