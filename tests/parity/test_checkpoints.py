"""Weights move between minigrad and PyTorch through safetensors."""

import numpy as np
import pytest
import safetensors.torch
import torch

import minigrad


def network(library):
    nn = library.nn
    return nn.Sequential(nn.Linear(4, 6), nn.BatchNorm1d(6), nn.ReLU(), nn.Linear(6, 2))


@pytest.mark.parametrize("direction", ["to PyTorch", "from PyTorch"])
def test_a_state_dict_moves_between_the_frameworks(tmp_path, direction):
    path, ours, theirs = tmp_path / "weights", network(minigrad), network(torch)
    x = np.random.default_rng(0).normal(size=(8, 4)).astype(np.float32)
    if direction == "to PyTorch":
        ours(minigrad.tensor(x))
        minigrad.save(ours.state_dict(), path)
        theirs.load_state_dict(safetensors.torch.load_file(path))
    else:
        theirs(torch.tensor(x))
        safetensors.torch.save_file(theirs.state_dict(), path)
        ours.load_state_dict(minigrad.load(path))
    for name, value in theirs.state_dict().items():
        np.testing.assert_array_equal(ours.state_dict()[name].numpy(), value.numpy(), strict=True)
    assert ours[1].num_batches_tracked.item() == 1
    a, b = ours.eval()(minigrad.tensor(x)), theirs.eval()(torch.tensor(x))
    np.testing.assert_allclose(a.detach().numpy(), b.detach().numpy(), atol=1e-6)


def test_a_type_that_minigrad_lacks_says_how_to_convert_it(tmp_path):
    safetensors.torch.save_file({"w": torch.ones(2, dtype=torch.bfloat16)}, tmp_path / "weights")
    with pytest.raises(RuntimeError, match=r"w as BF16.*\.float\(\)"):
        minigrad.load(tmp_path / "weights")
