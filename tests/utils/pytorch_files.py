"""What pytorch_zip.pt and pytorch_legacy.pt hold. Run this file with PyTorch to write them."""

from collections import Counter, OrderedDict
from pathlib import Path

import numpy as np


def contents(torch):
    grid = torch.arange(12.0).view(3, 4)
    model = torch.nn.BatchNorm1d(2)
    whole = torch.int64, torch.int32, torch.uint8, torch.bool
    return {
        "model": model.state_dict(),
        "views": [grid, grid.T, grid[1:, ::2], grid[2, 3], grid[0].expand(2, 4), grid[:0]],
        "types": [torch.tensor([0, 1, 100]).to(dtype) for dtype in (*whole, torch.float64)],
        "tracked": [torch.ones(1, requires_grad=True), model.bias],
        "frozen": torch.nn.Parameter(torch.ones(1), requires_grad=False),
        "settings": [grid.shape, torch.float64, torch.device("cuda", 1), torch.device("cpu")],
        "numpy": [np.arange(6, dtype=np.uint16).reshape(2, 3).T, np.float64(0.1), np.True_],
        "plain": [None, True, -5, 2**100, 0.1, "naïve", b"\0\xff", b""],
        "containers": [(), {3}, frozenset([4]), Counter({30: 2}), OrderedDict({(1, "a"): 1})],
    }


if __name__ == "__main__":
    import torch

    for name in "zip", "legacy":
        path = Path(__file__).with_name(f"pytorch_{name}.pt")
        torch.save(contents(torch), path, _use_new_zipfile_serialization=name == "zip")
