"""Running one piece of code on both frameworks, and comparing all that comes out."""

import warnings

import numpy as np
import torch

import minigrad

TENSORS = torch.Tensor, minigrad.Tensor
FLOAT32_TOLERANCE = 2e-5


def array(x):
    return np.array(x.detach().numpy())


def described(value):
    """Plain data that holds all that a user can tell about a result."""
    if isinstance(value, TENSORS):
        return {"values": array(value), "requires_grad": value.requires_grad}
    if isinstance(value, torch.dtype | np.dtype):
        return str(value).removeprefix("torch.")
    if isinstance(value, dict):
        return [(key, described(item)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return [described(item) for item in value]
    return value


def assert_same(ours, theirs, tolerance=None, where="result"):
    """Floats agree within `tolerance` of the largest value; by default, that of their dtype."""
    assert type(ours) is type(theirs), f"{where}: {ours!r}, but PyTorch gives {theirs!r}"
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs), where
        for key in theirs:
            assert_same(ours[key], theirs[key], tolerance, f"{where}.{key}")
    elif isinstance(theirs, list | tuple):
        assert len(ours) == len(theirs), f"{where}: {ours!r}, but PyTorch gives {theirs!r}"
        for i, pair in enumerate(zip(ours, theirs)):
            assert_same(*pair, tolerance, f"{where}[{i}]")
    elif isinstance(theirs, np.ndarray | float):
        ours, theirs = np.asarray(ours), np.asarray(theirs)
        kinds = [(x.dtype.name, x.shape) for x in (ours, theirs)]
        assert kinds[0] == kinds[1], f"{where}: {kinds[0]}, but PyTorch gives {kinds[1]}"
        if theirs.dtype.kind != "f":
            return np.testing.assert_array_equal(ours, theirs, where)
        tolerance = tolerance or (FLOAT32_TOLERANCE if theirs.dtype == np.float32 else 1e-10)
        scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=1)
        np.testing.assert_allclose(ours, theirs, 0, tolerance * scale, err_msg=where)
    else:
        assert ours == theirs, f"{where}: {ours!r}, but PyTorch gives {theirs!r}"


def tensors_in(value):
    if isinstance(value, list | tuple):
        return [x for item in value for x in tensors_in(item)]
    return [value] if isinstance(value, TENSORS) else []


def weighted_sum(framework, value):
    """Not a plain sum, whose gradient through BN or softmax is 0 whatever the mistake."""
    rng = np.random.default_rng(10**6)  # no input has this seed
    outputs = [y for y in tensors_in(value) if y.requires_grad]
    weights = [framework.tensor(rng.normal(size=tuple(y.shape)), dtype=y.dtype) for y in outputs]
    return sum((y * w).sum() for y, w in zip(outputs, weights)) if outputs else None


def with_gradients(framework, result, leaves):
    """The result, and the gradient that it gives each leaf."""
    outcome = {"result": described(result)}
    outcome["contiguous"] = [y.is_contiguous() for y in tensors_in(result)]
    if (total := weighted_sum(framework, result)) is not None:
        total.backward()
    return outcome | {"gradients": {name: described(x.grad) for name, x in leaves.items()}}


def attempt(function, *args):
    """The function's result, or the exception that it raises."""
    with warnings.catch_warnings():
        if args[0] is torch:
            warnings.simplefilter("ignore")
        try:
            return function(*args)
        except Exception as error:
            return error


def assert_same_outcome(ours, theirs, tolerance=None, layout=True):
    if isinstance(theirs, Exception):
        # For a dtype that an op lacks, PyTorch raises now RuntimeError and now this subclass of it.
        kind = RuntimeError if type(theirs) is NotImplementedError else type(theirs)
        kind = RuntimeError if "not compiled with CUDA" in str(theirs) else kind
        assert isinstance(ours, kind), f"{ours!r}, but PyTorch raises {theirs!r}"
    else:
        assert not isinstance(ours, Exception), f"{ours!r}, but PyTorch accepts it"
        # What `.view` takes on PyTorch it must take here. The converse does no harm.
        for plain_here, plain_there in zip(ours["contiguous"], theirs["contiguous"]):
            assert plain_here or not (plain_there and layout), "not contiguous, but PyTorch's is"
        ours["contiguous"] = theirs["contiguous"]
        # A float64 gradient that passed through float32 is no more exact than that.
        tolerance = tolerance or (FLOAT32_TOLERANCE if has_float32(theirs) else None)
        assert_same(ours, theirs, tolerance, "outcome")


def has_float32(value):
    if isinstance(value, dict | list | tuple):
        return any(map(has_float32, value.values() if isinstance(value, dict) else value))
    return isinstance(value, np.ndarray) and value.dtype == np.float32


def fill(framework, module):
    """Give a module the same weights and statistics on either framework."""
    rng = np.random.default_rng(10**6 + 1)
    for name, x in module.state_dict().items():
        if x.is_floating_point():
            values = rng.normal(size=tuple(x.shape)) / 2
            x.copy_(framework.tensor(np.exp(values) if name.endswith("_var") else values))
    return module
