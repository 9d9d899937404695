"""Images have the shape (N, C, H, W), but kernels like them stored as [N, H, W, C].

Most take either layout as it lies (see _kernels/layout.pxi). These are for those that cannot.
"""

from minigrad._kernels import kernels, to_last
from minigrad.engine import Array


def contiguous(x: Array) -> Array:
    if x.flags.c_contiguous:
        return x
    result: Array = kernels[x.dtype].contiguous(x) if x.dtype.kind == "f" else x.copy()
    return result


def channels_last(x: Array) -> Array:
    """[N, H, W, C], contiguous: a view if x is stored that way, else a copy."""
    return contiguous(to_last(x))
