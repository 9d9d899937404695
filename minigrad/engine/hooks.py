"""Registering a callback so that it can be taken off again."""

from typing import Any, Self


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
