"""What the Recorder measures, on plain arrays."""

import math
from typing import Any

import numpy as np

from minigrad.engine import Array

PERCENTILES = np.array([15, 50, 85])  # those of the BatchNorm paper's Figure 1
BINS = 32
INNER_EDGES = np.arange(1, BINS) / BINS
FLAT_BEYOND = 0.97  # where |tanh| is above this, its slope is under 6% of its steepest


def rms(x: Array) -> float:
    """In float64, where the square of a vanishing or exploding float32 gradient still fits."""
    values = x.ravel("K")
    size = math.sqrt(np.einsum("i,i", values, values, dtype=float) / max(x.size, 1))
    if x.dtype == np.float64 and not 1e-150 < size < 1e150:  # its squares may not have fitted
        largest = float(abs(values).max(initial=0))
        if 0 < largest < math.inf:
            return largest * rms(values / largest)
    return size


def percentiles(ordered: Array) -> Array:
    """Of sorted values. As np.percentile, in a fraction of its time."""
    share, below = np.modf(PERCENTILES / 100 * (ordered.size - 1))
    low, high = ordered[below.astype(int)], ordered[np.ceil(below + share).astype(int)]
    result: Array = np.where(low == high, low, (1 - share) * low + share * high)  # with infinities
    return result * np.nan if np.isnan(ordered[-1]) else result


def of_output(y: Array) -> dict[str, Any]:
    """The histogram has the share of the values in each of BINS equal parts of their range."""
    ordered = np.sort(y.ravel("K"))
    low, high = float(ordered[0]), float(ordered[-1])
    edges = (low + (high - low) * INNER_EDGES).astype(y.dtype)
    counts = np.diff(ordered.searchsorted(edges), prepend=0, append=y.size)
    return {"percentiles": percentiles(ordered), "range": (low, high), "histogram": counts / y.size}


def units_first(x: Array) -> Array:
    """A unit is a channel of an image, and otherwise a place along the last dimension."""
    return np.atleast_1d(x).swapaxes(0, 1 if x.ndim >= 4 else -1)


def of_activation_input(x: Array, unit: int) -> dict[str, Any]:
    units = units_first(x)
    return {"unit_input": percentiles(np.sort(units[unit], None))} if unit < len(units) else {}


def of_activation_output(kind: str, y: Array) -> dict[str, Any]:
    """A unit is dead if it passes next to no gradient for any example of the batch."""
    if kind not in ("ReLU", "Sigmoid", "Tanh"):
        return {}
    # 2 * sigmoid(x) - 1 is tanh(x / 2), so one threshold serves both.
    flat = y <= 0 if kind == "ReLU" else abs(2 * y - 1 if kind == "Sigmoid" else y) > FLAT_BEYOND
    units = units_first(np.asarray(flat))
    dead = {"dead": units.all(tuple(range(1, units.ndim))).mean()}
    return dead if kind == "ReLU" else {"saturated": np.count_nonzero(flat) / y.size, **dead}


def of_batch_norm(
    x: Array, running_mean: Array, running_var: Array, eps: float, unit: int
) -> dict[str, Any]:
    """The batch's statistics against the running ones, before the batch has moved those."""
    batch, count = (0, *range(2, x.ndim)), x.size // x.shape[1]
    mean = x.mean(batch, float)
    variance = x.var(batch, float) * count / max(count - 1, 1)  # unbiased, as the running one
    std, running_std = np.sqrt(variance + eps), np.sqrt(running_var + eps)
    channels = {"batch_mean": mean, "running_mean": running_mean}
    channels |= {"batch_std": std, "running_std": running_std}
    return {
        **{name: float(values[unit]) for name, values in channels.items() if unit < len(mean)},
        "mean_gap": rms((mean - running_mean) / running_std),
        "std_gap": rms(std / running_std - 1),
    }
