"""Random tensors. A seed gives PyTorch's numbers."""

from collections.abc import Callable, Sequence
from typing import Any

from minigrad.compat.devices import conversion
from minigrad.engine import compute
from minigrad.engine.dtypes import INT64, get_default_dtype
from minigrad.ops.arithmetic import refuse_any
from minigrad.ops.operands import check_floats, check_tensors, sizes_of
from minigrad.ops.sources import check_shape
from minigrad.tensors import draws
from minigrad.tensors.creation import shape_of
from minigrad.tensors.generator import Generator, default
from minigrad.tensors.tensor import Tensor, create


def manual_seed(seed: int) -> Generator:
    """Seed the default stream of random numbers."""
    return default.generator.manual_seed(int(seed))


def initial_seed() -> int:
    """The default stream's last seed."""
    return default.generator.initial_seed()


def get_rng_state() -> Tensor:
    """The default stream's state, as bytes."""
    return default.generator.get_state()


def set_rng_state(new_state: Tensor) -> None:
    """Go back to a state from `get_rng_state`."""
    default.generator.set_state(new_state)


def rand(*sizes: Any, size: Any = None, generator: Any = None, **options: Any) -> Tensor:
    """Uniform numbers in [0, 1)."""
    return create(
        draws.draw_uniform, [shape_of(sizes, size), generator, 0, 1], get_default_dtype(), **options
    )


def randn(*sizes: Any, size: Any = None, generator: Any = None, **options: Any) -> Tensor:
    """Standard normal numbers."""
    return create(
        draws.draw_normal, [shape_of(sizes, size), generator, 0, 1], get_default_dtype(), **options
    )


def normal(
    mean: Any, std: Any = 1.0, size: Any = None, *, generator: Any = None, **options: Any
) -> Tensor:
    """Normal numbers of a size, or one for each element of a tensor of means or deviations."""
    if size is not None:
        shape = sizes_of([size])
        return create(
            draws.draw_normal, [shape, generator, mean, std], get_default_dtype(), **options
        )
    both = mean + std
    check_floats("normal", both)
    compute(refuse_any, std < 0, "normal() expects std >= 0")
    sample: Tensor = randn(both.shape, dtype=both.dtype, generator=generator) * std + mean
    return sample.detach()


def randint(*args: Any, generator: Any = None, **options: Any) -> Tensor:
    """randint(low=0, high, size): integers from low up to, but without, high."""
    given = [*args, *[options.pop(name) for name in ("low", "high", "size") if name in options]]
    if len(given) not in (2, 3) or not isinstance(given[-1], tuple | Sequence):
        raise TypeError("randint() takes (high, size) or (low, high, size), with size a tuple")
    low, high, size = [0, *given][-3:]
    arguments = sizes_of([size]), generator, int(low), int(high)
    return create(draws.draw_integers, arguments, INT64, **options)


def randperm(n: int, *, generator: Any = None, **options: Any) -> Tensor:
    """The numbers below n, shuffled."""
    (count,) = check_shape(sizes_of([n]))
    return create(draws.draw_order, [count, generator], INT64, **options)


def multinomial(
    input: Tensor, num_samples: int, replacement: bool = False, *, generator: Any = None
) -> Tensor:
    """Indices drawn in proportion to the weights in `input`, or in each of its rows."""
    check_floats("multinomial", input)
    return compute(draws.draw_indices, input, num_samples, replacement, generator)


def _like(
    x: Tensor, draw: Callable[..., Any], *arguments: Any, requires_grad: bool = False, **to: Any
) -> Tensor:
    check_tensors("this function", x)
    drawn = draws.drawn_for(x, draw, *arguments, conversion(**to) or x.array.dtype)
    return drawn.requires_grad_() if requires_grad else drawn


def rand_like(input: Tensor, *, generator: Any = None, **options: Any) -> Tensor:
    """`rand`, in the shape and dtype of `input`."""
    return _like(input, draws.draw_uniform, generator, 0, 1, **options)


def randn_like(input: Tensor, *, generator: Any = None, **options: Any) -> Tensor:
    """`randn`, in the shape and dtype of `input`."""
    return _like(input, draws.draw_normal, generator, 0, 1, **options)


def randint_like(input: Tensor, *args: Any, generator: Any = None, **options: Any) -> Tensor:
    """randint_like(input, low=0, high): `randint`, in the shape and dtype of `input`."""
    given = [*args, *[options.pop(name) for name in ("low", "high") if name in options]]
    if len(given) not in (1, 2):
        raise TypeError("randint_like() takes (input, high) or (input, low, high)")
    return _like(input, draws.draw_integers, generator, *map(int, [0, *given][-2:]), **options)
