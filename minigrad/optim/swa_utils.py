"""PyTorch's way to recompute BatchNorm's statistics."""

from collections.abc import Iterable
from typing import Any

from minigrad.compat.devices import conversion
from minigrad.nn.module import Module
from minigrad.nn.utils.population import measuring, run_batches


def update_bn(loader: Iterable[Any], model: Module, device: Any = None) -> None:
    """Average the statistics of one pass in training mode, with every batch counting the same.

    `nn.utils.set_population_statistics` weights batches by size, and turns dropout off.
    """
    conversion(device=device)
    with measuring(model) as layers:
        for layer in layers:
            layer.reset_running_stats()
            layer.momentum = None
        if layers:
            run_batches(model.train(), loader)
