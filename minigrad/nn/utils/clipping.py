"""Limiting the size of a step."""

import warnings
from collections.abc import Iterable, Iterator

from minigrad.ops.shape import stack
from minigrad.tensors.creation import tensor
from minigrad.tensors.switches import no_grad
from minigrad.tensors.tensor import Tensor


def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float | str = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Scale the gradients so that their joint norm is at most max_norm. Returns the norm before."""
    tensors = [parameters] if isinstance(parameters, Tensor) else list(parameters)
    if not tensors and isinstance(parameters, Iterator):
        warnings.warn(
            "`parameters` is an empty generator, so nothing is clipped: call model.parameters() "
            "anew each time",
            stacklevel=2,
        )
    grads, p = [x.grad for x in tensors if x.grad is not None], float(norm_type)
    if not grads:
        return tensor(0.0)
    with no_grad():
        total = stack([grad.norm(p) for grad in grads]).norm(p)
        if error_if_nonfinite and not total.isfinite():
            raise RuntimeError(f"the gradients' norm is {total.item()}, so they cannot be clipped")
        size = total
        if not total.isfinite():  # finite gradients can have a norm that only float64 holds
            size = stack([grad.double().norm(p) for grad in grads]).norm(p)
        scale = (max_norm / (size + 1e-6)).item()
        for grad in grads if not scale >= 1 else ():
            grad.mul_(scale)
    return total
