import io
import json
import os
import pickle
import signal
import subprocess
import sys
from collections import Counter, OrderedDict
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import minigrad
from minigrad import nn, optim
from minigrad.utils import checkpoint
from minigrad.utils.data import DataLoader, TensorDataset

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files and signals")


def everything():
    """One value of each kind in version 1. version_1.safetensors holds this: change neither."""
    return {
        "model": OrderedDict(w=minigrad.arange(6.0).view(2, 3).T, count=minigrad.tensor(7)),
        "optimizer": {"state": {0: {"buffer": None}}, "param_groups": [{"betas": (0.9, 0.999)}]},
        "tensors": [
            minigrad.tensor([True, False]),
            minigrad.zeros(0, 3, dtype=minigrad.uint8),
            minigrad.tensor([0.1], dtype=minigrad.float64, requires_grad=True),
            nn.Parameter(minigrad.ones(1)),
            nn.Parameter(minigrad.ones(1), requires_grad=False),
        ],
        "numpy": [np.arange(3, dtype=np.uint32)[::-1], np.float64(0.1), np.True_, np.dtype("f4")],
        "plain": [True, 2**100, -0.0, float("inf"), float("nan"), 'naïve "<b>"\n', b"\0\xff"],
        "containers": [(), {}, {3}, frozenset([4]), Counter({30: 2}), {(1, "a"): 1, None: 2}],
        "settings": [minigrad.Size([2, 3]), minigrad.device("cpu")],
        "model.w": minigrad.ones(1),
        "__metadata__": minigrad.ones(2),
        "tensor": "only a string",
    }


def assert_same(a, b):
    assert type(a) is type(b)
    if isinstance(a, minigrad.Tensor):
        assert a.requires_grad == b.requires_grad
        assert_same(a.detach().numpy(), b.detach().numpy())
    elif isinstance(a, np.ndarray):
        assert (a.dtype, a.shape, a.tobytes()) == (b.dtype, b.shape, b.tobytes())
    elif isinstance(a, dict):
        assert_same(list(a.items()), list(b.items()))
    elif isinstance(a, list | tuple):
        for x, y in zip(a, b, strict=True):
            assert_same(x, y)
    else:
        assert repr(a) == repr(b)


def saved(obj):
    file = io.BytesIO()
    minigrad.save(obj, file)
    return file.getvalue()


@pytest.mark.parametrize("obj", [everything(), minigrad.ones(2), {}, None, [1, "a"]])
def test_round_trip(tmp_path, obj):
    path = tmp_path / ("modèle " + "x" * 240)
    minigrad.save(obj, path)
    assert_same(minigrad.load(str(path), map_location="cpu", weights_only=True), obj)
    assert_same(minigrad.load(io.BytesIO(saved(obj))), obj)
    assert path.read_bytes() == saved(obj) and list(tmp_path.iterdir()) == [path]


def test_version_1_still_opens():
    assert_same(minigrad.load(Path(__file__).with_name("version_1.safetensors")), everything())


def test_loaded_tensors_are_writable_and_leave_the_file_alone(tmp_path):
    minigrad.save(minigrad.ones(3), tmp_path / "a.pt")
    with open(tmp_path / "a.pt", "rb") as file:
        assert minigrad.load(file).add_(1).tolist() == [2] * 3
    assert minigrad.load(tmp_path / "a.pt").add_(1).tolist() == [2] * 3
    assert minigrad.load(tmp_path / "a.pt").tolist() == [1] * 3


@pytest.mark.parametrize(
    "make_optimizer", [lambda p: optim.SGD(p, 0.1, momentum=0.9), lambda p: optim.Adam(p, 0.01)]
)
@pytest.mark.parametrize(
    "make_scheduler",
    [
        lambda o: optim.lr_scheduler.MultiStepLR(o, [1, 3]),
        lambda o: optim.lr_scheduler.CosineAnnealingLR(o, 4),
        lambda o: optim.lr_scheduler.LambdaLR(o, lambda epoch: 0.9**epoch),
    ],
)
def test_training_resumes_bit_for_bit(make_optimizer, make_scheduler):
    data = TensorDataset(minigrad.randn(24, 5), minigrad.randint(3, (24,)))

    def start():
        model = nn.Sequential(nn.Linear(5, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 3))
        optimizer = make_optimizer(model.parameters())
        return model, optimizer, make_scheduler(optimizer)

    def train(model, optimizer, scheduler):
        for _ in range(2):
            for x, y in DataLoader(data, 8, shuffle=True):
                optimizer.zero_grad()
                nn.functional.cross_entropy(model(x), y).backward()
                optimizer.step()
            scheduler.step()
        return [part.state_dict() for part in (model, optimizer, scheduler)]

    run = start()
    file = saved({"parts": train(*run), "random": minigrad.get_rng_state()})
    uninterrupted = train(*run)

    resumed, state = start(), minigrad.load(io.BytesIO(file))
    for part, part_state in zip(resumed, state["parts"]):
        part.load_state_dict(part_state)
    minigrad.set_rng_state(state["random"])
    assert_same(train(*resumed), uninterrupted)


def test_what_cannot_be_saved_is_named_and_loses_nothing(tmp_path):
    path, loop = tmp_path / "a.pt", []
    loop.append(loop)
    minigrad.save(1, path)
    with pytest.raises(TypeError, match=r"obj\['net'\]\[0\], a Linear: save its .state_dict"):
        minigrad.save({"net": [nn.Linear(1, 1)]}, path)
    with pytest.raises(TypeError, match="names, an array of <U1"):
        minigrad.save({"names": np.array(["a"])}, path)
    with pytest.raises(ValueError, match="contains itself"):
        minigrad.save(loop, path)
    with pytest.raises(RuntimeError, match="folder does not exist"):
        minigrad.save(1, tmp_path / "typo" / "a.pt")
    assert minigrad.load(path) == 1


@posix
@pytest.mark.parametrize("handler", ["SIG_IGN", "SIG_DFL"])
def test_a_save_that_fails_or_is_killed_midway_leaves_the_old_file(tmp_path, handler):
    """Passing the limit on file size is an error as on a full disk, or by default is fatal."""
    path = tmp_path / "a.pt"
    minigrad.save("before", path)
    script = f"""
import resource, signal, sys, minigrad, safetensors.numpy
signal.signal(signal.SIGXFSZ, signal.{handler})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
minigrad.save(minigrad.ones(1_000_000), sys.argv[1])
"""
    result = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    if handler == "SIG_DFL":
        assert result.returncode == -signal.SIGXFSZ
    else:
        assert "could not save" in result.stderr and list(tmp_path.iterdir()) == [path]
    assert minigrad.load(path) == "before"


@posix
def test_symbolic_links_and_permissions_are_kept(tmp_path):
    path, link, ordinary = tmp_path / "a.pt", tmp_path / "latest.pt", tmp_path / "ordinary"
    minigrad.save(1, path)
    ordinary.touch()
    assert path.stat().st_mode == ordinary.stat().st_mode
    path.chmod(0o640)
    link.symlink_to(path)
    minigrad.save(2, link)
    assert link.is_symlink() and minigrad.load(path) == 2 and path.stat().st_mode & 0o777 == 0o640


@posix
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        minigrad.save([1, 2], tmp_path / "pipe")
        assert minigrad.load(reader) == [1, 2]


def test_a_plain_safetensors_file_is_a_dict_of_tensors():
    content = safetensors.numpy.save({"b": np.ones(2), "a": np.arange(2)}, {"format": "pt"})
    expected = {"a": minigrad.arange(2), "b": minigrad.ones(2).double()}
    assert_same(minigrad.load(io.BytesIO(content)), expected)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "cut off .it has 0 bytes"),
        (saved(minigrad.ones(9))[:-1], "damaged or cut off"),
        (saved(minigrad.ones(9))[:-1] + b"\0", "checksum does not match"),
        (saved({"step": 5000}).replace(b"5000", b"6000"), "checksum does not match"),
        (b"<!DOCTYPE html><title>Not found</title>", "not a checkpoint"),
        (b"\xff" * 8 + b"{}", "not a checkpoint"),
        (pickle.dumps({"step": 1}), "a pickle that torch.save did not write"),
    ],
    ids=range(7),
)
def test_a_bad_file_gets_its_name_and_the_cause(tmp_path, content, cause):
    (tmp_path / "a.pt").write_bytes(content)
    with pytest.raises(RuntimeError, match=f"a.pt .*{cause}"):
        minigrad.load(tmp_path / "a.pt")


def test_a_later_version_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(checkpoint, "VERSION", 99)
        content = saved(1)
    with pytest.raises(RuntimeError, match="version 99.*Upgrade"):
        minigrad.load(io.BytesIO(content))


def test_a_header_length_that_looks_like_a_pickle():
    contents = (saved("x" * length) for length in range(400, 640))
    content = next(content for content in contents if content.startswith(b"\x80\x02"))
    assert set(minigrad.load(io.BytesIO(content))) == {"x"}


def test_the_safetensors_library_and_minigrad_read_each_other():
    arrays = {code: np.arange(6).reshape(2, 3).astype(code) for code in "?bBhHiIlLqQefd"}
    arrays |= {"empty": np.ones((0, 2)), "no axes": np.array(2.5), 'é "\\': np.ones(1, "u1")}
    theirs = safetensors.numpy.load(saved(arrays))
    assert_same({name: theirs[name] for name in arrays}, arrays)
    plain = {name: arrays[name] for name in sorted(["?", "B", "q", "f", "empty", "no axes"])}
    ours = minigrad.load(io.BytesIO(safetensors.numpy.save(plain)))
    assert_same({name: x.numpy() for name, x in ours.items()}, plain)


def test_a_file_object_that_takes_a_few_bytes_at_a_time():
    class Trickle:
        def __init__(self):
            self.file = io.BytesIO()

        def write(self, content):
            return self.file.write(content[:5])

    stream = Trickle()
    minigrad.save(everything(), stream)
    stream.file.seek(0)
    assert_same(minigrad.load(stream.file), everything())


@pytest.mark.parametrize(
    ("shape", "offsets"), [([2**50], [0, 2**50]), ([-1], [0, -1]), ([2], [1, 3]), (["a"], [0, 2])]
)
def test_a_header_that_lies_is_damage(shape, offsets):
    header = json.dumps({"w": {"dtype": "U8", "shape": shape, "data_offsets": offsets}}).encode()
    with pytest.raises(RuntimeError, match="damaged"):
        minigrad.load(io.BytesIO(len(header).to_bytes(8, "little") + header + b"ab"))


def test_tied_weights_and_views_keep_their_values():
    def tied():
        model = nn.Sequential(nn.Linear(3, 3), nn.Linear(3, 3))
        model[1].weight = model[0].weight
        return model

    model, other, x = tied(), tied(), minigrad.arange(6.0).view(2, 3)
    other.load_state_dict(minigrad.load(io.BytesIO(saved(model.state_dict()))))
    assert other[1].weight is other[0].weight
    assert_same(other.state_dict(), model.state_dict())
    views = [x, x.T, x[1], x[:, 1], x[0].expand(2, 3)]
    assert_same(minigrad.load(io.BytesIO(saved(views))), views)
