"""With one device there is nothing to spread a batch over."""

from typing import Any

from minigrad.nn.module import Module


class DataParallel(Module):
    """Calls its `module`."""

    def __init__(self, module: Module, device_ids: Any = None) -> None:
        self.module = module

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.module(*args, **kwargs)
