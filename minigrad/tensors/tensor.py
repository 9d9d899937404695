"""`Tensor`, the public face of a value. Its ops are in methods.py."""

from __future__ import annotations

import math
import operator
import weakref
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np

from minigrad._kernels import mark_written, same_place
from minigrad.compat.devices import CPU, conversion
from minigrad.compat.typed import dtype_named, type_name
from minigrad.engine import (
    Array,
    DType,
    Value,
    aliasing,
    compute,
    gradients,
    mode,
    rebind,
    reveal,
    wrap,
)
from minigrad.engine.dtypes import BOOL, FLOAT32, FLOAT64, INT64, get_default_dtype
from minigrad.engine.hooks import Handle, hooks_of
from minigrad.ops import compare, maths
from minigrad.ops import shape as shapes
from minigrad.ops.operands import axis_of, sizes_of
from minigrad.ops.sources import array_of, filled
from minigrad.tensors.draws import draw_mask, draw_normal, draw_uniform, drawn_for
from minigrad.tensors.generator import Generator
from minigrad.tensors.methods import Methods
from minigrad.tensors.printing import describe

_Float = float  # methods of these three names hide the types inside the class
_Int = int
_Bool = bool


class Size(tuple[int, ...]):
    """A tensor's shape."""

    def numel(self) -> int:
        return math.prod(self)

    def __getitem__(self, key: Any) -> Any:
        item = tuple.__getitem__(self, key)
        return Size(item) if type(item) is tuple else item

    def __add__(self, other: Any) -> Size:
        return Size(tuple(self) + other)

    def __radd__(self, other: Any) -> Size:
        return Size(other + tuple(self)) if isinstance(other, tuple) else NotImplemented

    def __repr__(self) -> str:
        return f"Size({list(self)})"


class Tensor(Methods):
    """An n-dimensional array that records how it was computed.

    `Tensor(data)` is float32, `Tensor(x)` is an alias of a tensor, and `Tensor(2, 3)` has that
    shape. Prefer `minigrad.tensor(data)`.
    """

    def __init__(self, *args: Any, dtype: DType | None = None) -> None:
        if dtype is None:
            dtype = args[0].dtype if args and isinstance(args[0], Tensor) else get_default_dtype()
        if args and isinstance(args[0], Size) or all(isinstance(n, int | np.integer) for n in args):
            made = compute(filled, sizes_of(args or [0]), 0, dtype)
        elif len(args) != 1:
            raise TypeError("Tensor() takes sizes, or one sequence or array of data")
        elif isinstance(args[0], Tensor):
            made = args[0].to(dtype)[...]  # an alias, which stays in the graph
        elif type(args[0]) is np.ndarray and args[0].dtype == dtype and args[0].flags.aligned:
            made = on_memory_of(args[0])
        else:
            made = compute(array_of, args[0], dtype)
        vars(self).update(vars(made))
        rebind(self, made)

    # What it is

    device, is_cuda, is_xpu = CPU, False, False

    def get_device(self) -> _Int:
        return -1  # the CPU has no number

    @property
    def shape(self) -> Size:
        return Size(self.array.shape)

    @property
    def ndim(self) -> _Int:
        return self.array.ndim

    @property
    def dtype(self) -> DType:
        return self.array.dtype

    def size(self, dim: _Int | None = None) -> Any:
        if dim is not None and not self.array.ndim:
            raise IndexError(f"dimension {dim} was asked for, but the tensor has no dimensions")
        return self.shape if dim is None else self.array.shape[axis_of(dim, self.array.ndim)]

    def dim(self) -> _Int:
        return self.array.ndim

    def numel(self) -> _Int:
        return self.array.size

    nelement = numel

    def is_floating_point(self) -> _Bool:
        return self.array.dtype.kind == "f"

    def is_contiguous(self) -> _Bool:
        self.settle()
        return self.array.flags.c_contiguous

    def _is_view(self) -> _Bool:
        return False  # torchviz asks, to draw a view's base; no tensor here knows its base

    def stride(self, dim: _Int | None = None) -> Any:
        """How many elements apart the neighbours along each dimension lie."""
        shape, steps = self.array.shape, [n // self.array.itemsize for n in self.share().strides]
        if self.array.flags.c_contiguous:  # NumPy gives a dimension of size 1 any stride
            steps = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        return tuple(steps) if dim is None else steps[axis_of(dim, len(shape))]

    # Its place in the graph

    @property
    def requires_grad(self) -> _Bool:
        return self.tracked

    @requires_grad.setter
    def requires_grad(self, value: _Bool) -> None:
        if self.grad_fn is not None and not value:
            raise RuntimeError("you can only change requires_grad of leaves: use .detach()")
        if value and not self.is_floating_point():
            raise RuntimeError(f"only float tensors can require gradients, not {self.dtype}")
        if value and self.grad_fn is None:
            self.share()  # ops hold on to a leaf itself, so it must never move to other memory
            if self.family is not None:
                self.family.of_leaf = True
        self.tracked = _Bool(value)

    def requires_grad_(self, requires_grad: _Bool = True) -> Self:
        self.requires_grad = requires_grad
        return self

    @property
    def is_leaf(self) -> _Bool:
        return self.grad_fn is None

    @property
    def grad(self) -> Tensor | None:
        if self.grad_fn is not None:
            self.node()  # raises if a write has left its history out of date
        return self.gradient

    @grad.setter
    def grad(self, grad: Tensor | None) -> None:
        if grad is not None:
            if not isinstance(grad, Tensor):
                raise TypeError(f".grad must be a Tensor or None, got {type(grad).__name__}")
            if (grad.shape, grad.dtype) != (self.shape, self.dtype):
                raise RuntimeError(
                    f"cannot assign a {grad.dtype} gradient of shape {grad.array.shape} "
                    f"to a {self.dtype} tensor of shape {self.array.shape}"
                )
        self.gradient = grad

    detach = aliasing.detach

    @property
    def data(self) -> Tensor:
        return self.detach()

    @data.setter
    def data(self, data: Tensor) -> None:
        if not isinstance(data, Tensor):
            raise TypeError(f".data must be a Tensor, got {type(data).__name__}")
        if self.tracked and not data.is_floating_point():
            raise RuntimeError(f"a tensor that requires grad cannot hold {data.dtype} data")
        if not same_place(data.array, self.array):  # `x.data += y` assigns x's own memory
            mark_written(self.array)
            rebind(self, data.detach())
            self.shared = True

    def retain_grad(self) -> None:
        """Keep `.grad` although this is no leaf."""
        self._must_require_grad("retain its gradient")
        if self.grad_fn is not None:
            hooks_of(self.grad_fn).retained = weakref.ref(self)

    def register_hook(self, hook: Callable[[Tensor], Tensor | None]) -> Handle:
        """Call `hook(grad)` during backward. If it returns a tensor, that replaces `grad`."""
        self._must_require_grad("have a hook")
        return Handle(hooks_of(self.node()).functions, hook)

    def _must_require_grad(self, purpose: str) -> None:
        if self.node() is None:
            raise RuntimeError(f"a tensor that does not require grad cannot {purpose}")

    def backward(
        self,
        gradient: Tensor | None = None,
        retain_graph: _Bool | None = None,
        create_graph: _Bool = False,
        inputs: Any = None,
    ) -> None:
        """Add this tensor's gradient with respect to each leaf to that leaf's `.grad`."""
        gradients.backward([self], [gradient], retain_graph, create_graph, inputs=inputs)

    # Conversions

    def item(self) -> Any:
        if self.array.size != 1:
            raise RuntimeError(f"a tensor of shape {self.array.shape} is not a single number")
        return reveal(self).item()

    def tolist(self) -> Any:
        return reveal(self).tolist()

    def numpy(self, *, force: _Bool = False) -> Array:
        """The same memory, as a NumPy array."""
        if self.tracked and mode.grad and not force:
            raise RuntimeError(
                "Can't call numpy() on a tensor that requires grad. Use tensor.detach().numpy()"
            )
        reveal(self)
        return self.share()

    def to(self, *args: Any, copy: _Bool = False, **kwargs: Any) -> Tensor:
        """Convert to a dtype, or to another tensor's. The only device is the CPU."""
        dtype = conversion(*args, **kwargs) or self.array.dtype
        return maths.Cast(dtype).apply(self) if copy or dtype != self.array.dtype else self

    def type(self, dtype: Any = None, non_blocking: _Bool = False) -> Any:
        return type_name(self.dtype) if dtype is None else self.to(dtype_named(dtype))

    def type_as(self, other: Tensor) -> Tensor:
        return self.to(other)

    def cpu(self) -> Tensor:
        return self

    def cuda(self, *args: Any, **kwargs: Any) -> Tensor:
        return self.to("cuda")

    def float(self) -> Tensor:
        return self.to(FLOAT32)

    def double(self) -> Tensor:
        return self.to(FLOAT64)

    def long(self) -> Tensor:
        return self.to(INT64)

    def int(self) -> Tensor:
        return self.to(np.dtype("int32"))

    def bool(self) -> Tensor:
        return self.to(BOOL)

    def byte(self) -> Tensor:
        return self.to(np.dtype("uint8"))

    # New tensors of the same dtype

    def new(self, *args: Any) -> Tensor:
        return Tensor(*args, dtype=self.dtype)

    def new_tensor(self, data: Any, **options: Any) -> Tensor:
        return create(array_of, [data], self.dtype, **options)

    def new_full(self, size: Any, fill_value: _Float, **options: Any) -> Tensor:
        return create(filled, [sizes_of([size]), fill_value], self.dtype, **options)

    def new_zeros(self, *sizes: Any, size: Any = None, **options: Any) -> Tensor:
        return self.new_full(sizes_of(sizes or [size]), 0, **options)

    def new_ones(self, *sizes: Any, size: Any = None, **options: Any) -> Tensor:
        return self.new_full(sizes_of(sizes or [size]), 1, **options)

    new_empty = new_zeros

    # Ops that need a line of their own

    def where(self, condition: Tensor, other: Tensor | _Float) -> Any:
        return maths.where(condition, self, other)

    def __pos__(self) -> Tensor:
        return self

    def __eq__(self, other: Any) -> Any:
        return compare.eq(self, other) if isinstance(other, _COMPARABLE) else NotImplemented

    def __ne__(self, other: Any) -> Any:
        return compare.ne(self, other) if isinstance(other, _COMPARABLE) else NotImplemented

    __hash__ = object.__hash__

    @property
    def T(self) -> Tensor:
        return shapes.Permute(tuple(range(self.array.ndim))[::-1]).apply(self)

    def expand_as(self, other: Tensor) -> Tensor:
        return self.expand(other.shape)

    def normal_(
        self, mean: _Float = 0, std: _Float = 1, *, generator: Generator | None = None
    ) -> Tensor:
        return self.copy_(drawn_for(self, draw_normal, generator, mean, std, self.dtype))

    def uniform_(
        self, low: _Float = 0, to: _Float = 1, *, generator: Generator | None = None
    ) -> Tensor:
        return self.copy_(drawn_for(self, draw_uniform, generator, low, to, self.dtype))

    def bernoulli_(self, p: _Float = 0.5, *, generator: Generator | None = None) -> Tensor:
        return self.copy_(drawn_for(self, draw_mask, generator, p, 1, self.dtype))

    # Python's and NumPy's protocols

    __array_priority__ = 1000  # NumPy leaves its operators to the tensor

    def __array__(self, dtype: Any = None, copy: _Bool | None = None) -> Array:
        return np.array(self.numpy(), dtype, copy=copy)

    def __array_wrap__(self, array: Array, context: Any = None, scalar: _Bool = False) -> Tensor:
        return compute(array_of, array)

    def __len__(self) -> _Int:
        if not self.array.ndim:
            raise TypeError("a 0-d tensor has no len() and cannot be iterated: use .item()")
        return len(self.array)

    def __iter__(self) -> Iterator[Tensor]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, element: Any) -> _Bool:
        return _Bool(compare.eq(self, element).any())

    def __bool__(self) -> _Bool:
        if self.array.size != 1:
            raise RuntimeError(
                f"the truth of shape {self.array.shape} is ambiguous: use .any() or .all()"
            )
        return _Bool(reveal(self).item())

    def __float__(self) -> _Float:
        return float(self._number())

    def __int__(self) -> _Int:
        return int(self._number())

    def _number(self) -> Any:
        if self.array.size != 1:
            raise ValueError(f"a tensor of shape {self.array.shape} is not a single number")
        return reveal(self).item()

    def __index__(self) -> _Int:
        if self.array.size != 1 or self.is_floating_point():
            raise TypeError("only integer tensors of a single element can be used as an index")
        return operator.index(reveal(self).item())

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if not self.array.ndim else format(repr(self), spec)

    __repr__ = describe

    def __reduce__(self) -> tuple[Any, ...]:
        if self.grad_fn is not None:
            raise RuntimeError("only leaves can be deep-copied or pickled: use .detach().clone()")
        state = {name: value for name, value in vars(self).items() if name not in _ENGINE_FIELDS}
        return _rebuild, (type(self), self.array, self.tracked), state

    def __copy__(self) -> Tensor:
        twin = _rebuild(type(self), self.share(), self.tracked)
        twin.shared = True
        return twin


Value.tensor_class = Tensor

_ENGINE_FIELDS = {"array", "shared", "tracked", "grad_fn", "hooks", "family", "rewrites_seen"}
_COMPARABLE: Any = (Tensor, int, float, np.ndarray, np.generic)


def _rebuild(cls: type[Tensor], array: Array, tracked: bool) -> Tensor:
    tensor = object.__new__(cls)
    tensor.array = array
    return tensor.requires_grad_() if tracked else tensor


def from_array(array: Array, requires_grad: bool = False) -> Tensor:
    """A tensor that owns `array`."""
    return _rebuild(Tensor, array, requires_grad)


def on_memory_of(array: Array) -> Tensor:
    """A tensor on a user's array. The memoryview hides any larger array that this is a slice of,
    so a write to another slice does not count as a write to this one."""
    tensor = wrap(np.asarray(array.data))
    tensor.shared = True
    return tensor


def create(
    make: Callable[..., Array], arguments: Any, default: Any, requires_grad: bool = False, **to: Any
) -> Tensor:
    """The tensor of make(*arguments, dtype), given the options dtype, device and requires_grad."""
    tensor = compute(make, *arguments, to and conversion(**to) or default)
    return tensor.requires_grad_() if requires_grad else tensor
