"""Functions that see a gradient on its way, and may replace it."""

import weakref
from collections.abc import Callable
from typing import Any, Self

from minigrad.engine.gradients import accumulate, adding
from minigrad.engine.value import Tensor


class Handle:
    """`remove()`, or the end of a `with` block, takes the hook off."""

    def __init__(self, hooks: dict[object, Any], hook: Any) -> None:
        if not callable(hook):
            raise TypeError(f"a hook must be callable, got {type(hook).__name__}")
        self.hooks, self.key = hooks, object()
        hooks[self.key] = hook

    def remove(self) -> None:
        self.hooks.pop(self.key, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


class Hooks:
    """What sees a node's whole gradient before the walk goes on."""

    def __init__(self) -> None:
        self.functions: dict[object, Callable[[Tensor], Tensor | None]] = {}
        self.retained: weakref.ref[Tensor] | None = None  # a tensor whose .grad gets the result

    def run(self, grad: Tensor) -> Tensor:
        for function in list(self.functions.values()):
            grad = grad.clone()  # the hook may write to it, and other nodes may have the same one
            grad.share()  # or keep it
            changed = function(grad)
            grad = grad if changed is None else _checked(changed, grad)
        if self.retained and (tensor := self.retained()) is not None:
            with adding:
                accumulate(tensor, grad)
        return grad


def hooks_of(node: Any) -> Hooks:
    hooks: Hooks = node.hooks or Hooks()
    node.hooks = hooks
    return hooks


def _checked(changed: Tensor, grad: Tensor) -> Tensor:
    if not isinstance(changed, Tensor):
        raise TypeError(f"a hook must return a Tensor or None, not {type(changed).__name__}")
    if (changed.shape, changed.dtype) != (grad.shape, grad.dtype):
        raise RuntimeError(
            f"a hook got a {grad.dtype} gradient of shape {grad.array.shape}, "
            f"and returned {changed.dtype} of shape {changed.array.shape}"
        )
    changed.share()
    return changed
