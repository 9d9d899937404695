"""ResNet-18 with published weights (Wightman, Touvron and Jégou, 2021; Apache 2.0)."""

from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from huggingface_hub import hf_hub_download

import minigrad

SOURCE = (Path(__file__).with_name("lessons") / "residual.py").read_text()


def resnet18(framework, weights):
    names = {}
    exec(SOURCE.replace("torch", framework.__name__), names)
    model = names["ResNet"]()
    model.load_state_dict(weights)
    return model.eval()


@pytest.fixture(scope="module")
def case():
    """minigrad's model, images of coloured digits, and PyTorch's logits for them."""
    path = hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    digits = np.load(Path(minigrad.__file__).with_name("vision") / "mnist_sample.npz")["x_test"]
    images = digits[:12].reshape(4, 3, 28, 28).repeat(8, 2).repeat(8, 3) / 64 - 2
    images = (images + np.random.default_rng(0).normal(0, 0.2, images.shape)).astype(np.float32)
    with torch.no_grad():
        logits = resnet18(torch, safetensors.torch.load_file(path))(torch.tensor(images)).numpy()
    assert logits.std() > 1
    return resnet18(minigrad, minigrad.load(path)), minigrad.tensor(images), logits


@pytest.mark.parametrize("fold, batch_norms", [(False, 20), (True, 0)])
def test_logits(case, fold, batch_norms):
    model, images, expected = case
    if fold:
        model = minigrad.nn.utils.fold_batch_norm(model, images[:1])
    assert sum(isinstance(m, minigrad.nn.BatchNorm2d) for m in model.modules()) == batch_norms
    with minigrad.no_grad():
        error = np.abs(model(images).numpy() - expected).max()
    print(f"largest difference in a logit: {error:.1e}")
    assert error < 1e-3
