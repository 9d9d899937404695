"""Random tensors. A seed repeats minigrad's numbers, which are not PyTorch's."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minigrad.engine import Array, DType, compute
from minigrad.engine.dtypes import FLOAT32, INT64
from minigrad.ops.operands import check_floats, sizes_of
from minigrad.ops.ranges import check_whole_numbers
from minigrad.ops.sources import check_shape
from minigrad.tensors.creation import like, shape_of
from minigrad.tensors.generator import default_generator, draw_normal, draw_uniform, stream
from minigrad.tensors.tensor import Tensor, create


def get_rng_state() -> Tensor:
    """The default stream's state, in 64 bytes."""
    return default_generator.get_state()


def set_rng_state(new_state: Tensor) -> None:
    """Go back to a state from `get_rng_state`."""
    default_generator.set_state(new_state)


def rand(*sizes: Any, size: Any = None, generator: Any = None, **options: Any) -> Tensor:
    """Uniform numbers in [0, 1)."""
    shape = shape_of(sizes, size)
    return create(draw_uniform, [shape, generator, 0, 1], FLOAT32, **options)


def randn(*sizes: Any, size: Any = None, generator: Any = None, **options: Any) -> Tensor:
    """Standard normal numbers."""
    shape = shape_of(sizes, size)
    return create(draw_normal, [shape, generator, 0, 1], FLOAT32, **options)


def normal(
    mean: Any, std: Any = 1.0, size: Any = None, *, generator: Any = None, **options: Any
) -> Tensor:
    """Normal numbers of a size, or one for each element of a tensor of means or deviations."""
    if size is not None:
        shape = sizes_of([size])
        return create(draw_normal, [shape, generator, mean, std], FLOAT32, **options)
    both = mean + std
    check_floats("normal", both)
    if (std < 0).any() if isinstance(std, Tensor) else std < 0:
        raise RuntimeError("normal() expects std >= 0")
    sample: Tensor = randn_like(both, generator=generator) * std + mean
    return sample.detach()


def randint(*args: Any, generator: Any = None, **options: Any) -> Tensor:
    """randint(low=0, high, size): integers from low up to, but without, high."""
    given = [*args, *(options.pop(name) for name in ("low", "high", "size") if name in options)]
    if len(given) not in (2, 3) or not isinstance(given[-1], Sequence):
        raise TypeError("randint() takes (high, size) or (low, high, size), with size a tuple")
    low, high, size = [0, *given][-3:]
    if low >= high:
        raise RuntimeError(f"randint() expects low < high, got {low} and {high}")
    low, high, shape = int(low), int(high), check_shape(sizes_of([size]))

    def draw(dtype: DType) -> Array:
        check_whole_numbers(low, high - 1, dtype)
        return stream(generator).integers(low, high, shape).astype(dtype)

    return create(draw, [], INT64, **options)


def randint_like(input: Tensor, *args: Any, dtype: Any = None, **options: Any) -> Tensor:
    """`randint`, in the shape and dtype of `input`."""
    return randint(*args, size=input.shape, dtype=dtype or input.dtype, **options)


def randperm(n: int, *, generator: Any = None, **options: Any) -> Tensor:
    """The numbers below n, shuffled."""
    (count,) = check_shape(sizes_of([n]))

    def draw(dtype: DType) -> Array:
        check_whole_numbers(0, count - 1, dtype)
        return stream(generator).permutation(count).astype(dtype)

    return create(draw, [], INT64, **options)


def multinomial(
    input: Tensor, num_samples: int, replacement: bool = False, *, generator: Any = None
) -> Tensor:
    """Indices drawn in proportion to the weights in `input`, or in each of its rows."""
    check_floats("multinomial", input)
    return compute(_draw_indices, input, num_samples, replacement, generator)


def _draw_indices(input: Array, num_samples: int, replacement: bool, generator: Any) -> Array:
    rows = np.atleast_2d(input).astype(np.float64)
    valid = np.isfinite(rows).all() and (rows >= 0).all() and rows.any(-1).all()
    if input.ndim not in (1, 2) or not valid:
        raise RuntimeError("expected 1-d or 2-d weights that are finite, >= 0 and not all 0")
    if num_samples < 1 or (not replacement and num_samples > rows.shape[1]):
        raise RuntimeError(f"cannot draw {num_samples} of {rows.shape[1]} without replacement")
    if replacement:
        drawn = [stream(generator).choice(len(p), num_samples, p=p / p.sum()) for p in rows]
    else:  # a race of exponential clocks, each as fast as its weight
        speeds = rows / stream(generator).standard_exponential(rows.shape)
        drawn = list(np.argsort(-speeds, 1)[:, :num_samples])
    return np.array(drawn, np.int64).reshape(*input.shape[:-1], num_samples)


rand_like, randn_like = like(rand), like(randn)
