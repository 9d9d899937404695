"""`load` reads what `torch.save` writes."""

import argparse
import io

import numpy as np
import pytest
import torch

import minigrad


@pytest.fixture(params=["zip", "legacy"])
def carry(request):
    def carry(obj, **options):
        file = io.BytesIO()
        torch.save(obj, file, _use_new_zipfile_serialization=request.param == "zip", **options)
        return minigrad.load(io.BytesIO(file.getvalue()))

    return carry


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_random_views_of_every_dtype(carry, protocol):
    random, views = np.random.default_rng(0), []
    for name in "float64 float32 float16 bfloat16 int64 int32 int16 int8 uint8 bool".split():  # noqa: SIM905
        base = torch.tensor(random.normal(size=200) * 50).to(getattr(torch, name))
        views.append(base.new_empty(0, 3))
        for ndim in [0, 1, 2, 3, 4] * 4:
            shape, strides = (random.integers(n, size=ndim).tolist() for n in (5, 12))
            views.append(base.as_strided(shape, strides, int(random.integers(50))))
    for ours, theirs in zip(carry(views, pickle_protocol=protocol), views, strict=True):
        theirs = theirs.float() if theirs.dtype in (torch.float16, torch.bfloat16) else theirs
        np.testing.assert_array_equal(ours.numpy(), theirs.numpy(), strict=True)


def test_tensors_with_attributes(carry):
    buffer, weight = torch.nn.Buffer(torch.ones(2)), torch.nn.Parameter(torch.ones(1))
    weight.decays = False
    buffer, weight = carry([buffer, weight])
    assert buffer.tolist() == [1, 1] and weight.tolist() == [1]
    assert type(weight) is minigrad.nn.Parameter and weight.requires_grad


def test_an_archive_without_checksums(carry):
    with torch.utils.serialization.config.patch({"save.compute_crc32": False}):
        assert carry(torch.ones(2)).tolist() == [1, 1]


@pytest.mark.parametrize(
    "make, cause",
    [
        (lambda: torch.nn.Linear(1, 1), r"torch.nn.modules.linear.Linear.*\.state_dict\(\)"),
        (lambda: {"args": argparse.Namespace(lr=0.1)}, "argparse.Namespace"),
        (lambda: torch.eye(2).to_sparse(), "sparse"),
        (lambda: torch.ones(2, dtype=torch.complex64), "Complex"),
        (lambda: torch.ones(2)._neg_view(), "resolve_neg"),
    ],
)
def test_anything_else_is_refused_by_name(carry, make, cause):
    with pytest.raises(RuntimeError, match=cause):
        carry(make())


OPTIMIZERS = {
    "SGD": {"momentum": 0.9},
    "Adam": {},
    "AdamW": {},
    "RMSprop": {"momentum": 0.5, "centered": True},
    "Adagrad": {},
    "Adadelta": {},
}
SCHEDULERS = {
    "StepLR": [2],
    "MultiStepLR": [[2, 5, 5]],
    "ExponentialLR": [0.9],
    "CosineAnnealingLR": [10],
    "LambdaLR": [lambda epoch: 0.9**epoch],
}


@pytest.mark.parametrize(
    "optimizer, scheduler",
    [(name, "StepLR") for name in OPTIMIZERS] + [("Adam", name) for name in list(SCHEDULERS)[1:]],
)
def test_a_run_from_pytorch_goes_on_as_it_would_there(carry, optimizer, scheduler):
    def start(library):
        nn = library.nn
        model = nn.Sequential(nn.Linear(4, 6, bias=False), nn.BatchNorm1d(6), nn.Dropout(0.2))
        stepper = getattr(library.optim, optimizer)(
            model.double().parameters(), lr=0.01, **OPTIMIZERS[optimizer]
        )
        schedule = getattr(library.optim.lr_scheduler, scheduler)(stepper, *SCHEDULERS[scheduler])
        return model, stepper, schedule

    def train(library, model, stepper, schedule):
        for _ in range(4):
            stepper.zero_grad()
            (model(library.randn(8, 4, dtype=library.float64)) - 1).pow(2).mean().backward()
            stepper.step()
            schedule.step()
        return model.state_dict()

    torch.manual_seed(0)
    theirs, ours = start(torch), start(minigrad)
    train(torch, *theirs)
    states, random = carry([[part.state_dict() for part in theirs], torch.get_rng_state()])
    for part, state in zip(ours, states):
        part.load_state_dict(state)
    minigrad.set_rng_state(random)
    expected = train(torch, *theirs)
    for name, value in train(minigrad, *ours).items():
        np.testing.assert_allclose(value.numpy(), expected[name].numpy(), rtol=1e-6)
