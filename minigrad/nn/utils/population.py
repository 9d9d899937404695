"""Algorithm 2 of the BatchNorm paper: statistics for inference, from the finished weights."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from minigrad.nn.module import Module
from minigrad.nn.normalization import BatchNorm
from minigrad.tensors.switches import no_grad
from minigrad.tensors.tensor import Tensor


@contextmanager
def measuring(model: Module) -> Iterator[list[BatchNorm]]:
    """The layers that track statistics. Modes and momenta are put back afterwards, and after an
    error the statistics too."""
    layers = [m for m in model.modules() if isinstance(m, BatchNorm) and m.track_running_stats]
    layers = [layer for layer in layers if layer.running_mean is not None]
    buffers = [(buffer, buffer.clone()) for layer in layers for buffer in layer.buffers()]
    with ExitStack() as undo, no_grad():
        for module in model.modules():
            for name in ("training", "momentum") if module in layers else ("training",):
                undo.callback(setattr, module, name, getattr(module, name))
        undo.callback(model.train, model.training)  # a subclass's train() may change more
        try:
            yield layers
        except BaseException:
            for buffer, before in buffers:
                buffer.data = before
            raise


def run_batches(model: Module, batches: Iterable[Any]) -> int:
    """Each batch is an input, or a tuple that starts with one. Returns how many there were."""
    count = 0
    for batch in batches:
        model(batch[0] if isinstance(batch, tuple | list) else batch)
        count += 1
    return count


def set_population_statistics(model: Module, batches: Iterable[Any]) -> None:
    """Set each BN's running statistics to the average of the batches' means and unbiased variances.

    Batches are inputs or (input, target) pairs, and count by their size. All other layers run in
    eval mode, as they will at inference. No weight changes, nor any module's mode.
    """
    if isinstance(batches, Tensor):
        raise TypeError(
            "expected batches, not one tensor: pass a DataLoader, or x.split(batch_size)"
        )
    seen: Counter[BatchNorm] = Counter()  # how many input values each layer has had

    def weigh(layer: BatchNorm, inputs: tuple[Tensor]) -> None:
        if inputs and isinstance(inputs[0], Tensor) and (size := inputs[0].numel()):
            if not seen[layer]:
                layer.reset_running_stats()
                expected[layer] = 0
            seen[layer] += size
            expected[layer] += 1
            layer.momentum = size / seen[layer]  # which makes the moving average a weighted mean

    with measuring(model) as layers, ExitStack() as hooks:
        expected: dict[Module, int] = {layer: _updates(layer) for layer in layers}
        model.eval()
        for layer in layers:
            layer.training = True
            hooks.enter_context(layer.register_forward_pre_hook(weigh))
        if not run_batches(model, batches):
            raise ValueError("there were no batches to take statistics from")
        for path, module in model.named_modules():
            if module in expected and _updates(module) != expected[module]:
                raise RuntimeError(
                    f"cannot measure layer {path!r}: call it as layer(x), and let each call run "
                    "BatchNorm's own forward once. To keep its statistics as they are, set its "
                    "track_running_stats to False"
                )


def _updates(layer: Any) -> int:
    return int(layer.num_batches_tracked or 0)
