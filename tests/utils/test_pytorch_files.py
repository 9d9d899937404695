"""`load` on files that PyTorch 2.13 wrote, and on pickles that claim too much."""

import io
import os
import pickle
import runpy
import struct
import tracemalloc
import zipfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

import minigrad

HERE = Path(__file__).parent
contents = runpy.run_path(HERE / "pytorch_files.py")["contents"]


def saved(obj):
    """Equal bytes mean equal values, types, order and `requires_grad`."""
    file = io.BytesIO()
    minigrad.save(obj, file)
    return file.getvalue()


def archive(program, storage=bytes(16), method=zipfile.ZIP_STORED, **members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as zipped:
        for name, content in {"data.pkl": program, "data/0": storage, **members}.items():
            zipped.writestr(f"model/{name}", content)
    return file.getvalue()


def load(content):
    return minigrad.load(io.BytesIO(content))


def push(value):
    return pickle.dumps(value, 2)[2:-1]


def tensor(offset=0, shape=(4,), strides=(1,), length=4, kind=b"Float"):
    """The opcodes that make a view of storage 0."""
    storage = b"(%bctorch\n%bStorage\n" % (push("storage"), kind)
    storage += push("0") + push("cuda:0") + push(length) + b"tQ"
    view = push(offset) + push(shape) + push(strides)
    return b"ctorch._utils\n_rebuild_tensor_v2\n(" + storage + view + b"\x89NtR"


@pytest.mark.parametrize("name", ["pytorch_zip.pt", "pytorch_legacy.pt"])
def test_every_kind_of_value(name):
    expected = saved(contents(minigrad))
    assert saved(load((HERE / name).read_bytes())) == expected
    state = minigrad.load(HERE / name, map_location="cpu", weights_only=False)
    assert saved(state) == expected
    state["views"][0].zero_()
    assert state["views"][3].item() == 11


@pytest.mark.parametrize(
    "kind, storage, order",
    [
        (b"Float", struct.pack(">2f", 1.5, -2), "big"),
        (b"Half", struct.pack("<2e", 1.5, -2), "little"),
        (b"BFloat16", b"\xc0\x3f\x00\xc0", "little"),
    ],
)
def test_other_floats_from_a_gpu_in_a_compressed_archive(kind, storage, order):
    program = tensor(shape=(2,), length=2, kind=kind) + b"."
    result = load(archive(program, storage, zipfile.ZIP_DEFLATED, byteorder=order))
    assert result.tolist() == [1.5, -2] and result.dtype == minigrad.float32


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_plain_data_in_every_protocol(protocol):
    cube = np.arange(24.0).reshape(2, 3, 4)
    arrays = [cube, cube.T, cube.transpose(1, 2, 0), cube[:0], cube.astype(">i2"), np.array(["é"])]
    plain = [1 + 2j, bytearray(b"\xff"), {(1, frozenset([2]))}, np.str_(""), np.str_("cat")]
    history = defaultdict(list, loss=list(range(70_000)))
    result = load(archive(pickle.dumps([arrays, plain, history, cube], protocol)))
    for ours, original in zip(result[0], arrays, strict=True):
        np.testing.assert_array_equal(ours, original, strict=True)
        assert ours.flags.writeable
    assert result[1:3] == [plain, history] and result[3] is result[0][0]


@pytest.mark.parametrize("protocol", [2, 5])
def test_no_code_runs(tmp_path, protocol):
    class Maker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    program = pickle.dumps({"weight": Maker()}, protocol)
    legacy = b"".join(pickle.dumps(item, 2) for item in (0x1950A86A20F9469CFC6C, 1001, {}))
    for content in archive(program), legacy + program, program:
        with pytest.raises(RuntimeError, match=r"holds '\w+\.mkdir'"):
            load(content)
    assert not (tmp_path / "made").exists()


HUGE = struct.pack("<Q", 2**40)
ARRAY = pickle.dumps(np.zeros(77, np.uint8), 3)
BAD = {
    "a module": (b"c__main__\nNet\n)\x81.", r"'__main__.Net'.*\.state_dict\(\)"),
    "objects": (pickle.dumps(np.array([None])), r"numpy.dtype\(object\)"),
    "a class as a value": (pickle.dumps([set]), "builtins.set"),
    "a class that is only named": (b"cnumpy\nndarray\n" + push((2**40,)) + b"R.", "numpy.ndarray"),
    "a tensor's attributes": (tensor() + push({"array": 1}) + b"b.", "damaged"),
    "a function's attributes": (b"c_codecs\nencode\n" + push({"meaning": 1}) + b"b.", "damaged"),
    "an extension": (b"\x82\x01.", "EXT1"),
    "long bytes": (b"\x8e" + HUGE + b".", "damaged"),
    "long text": (b"\x8d" + HUGE + b".", "damaged"),
    "a long bytearray": (b"\x96" + HUGE + b".", "damaged"),
    "bytes(n)": (b"cbuiltins\nbytes\n" + push((2**30,)) + b"R.", "damaged"),
    "bytearray(n)": (b"cbuiltins\nbytearray\n" + push((2**30,)) + b"R.", "damaged"),
    "an array's shape": (ARRAY.replace(b"KM", push(2**40)), "does not match"),
    "an offset": (tensor(offset=1) + b".", "beyond its storage"),
    "a negative offset": (tensor(offset=-1) + b".", "impossible"),
    "a stride": (tensor(strides=(2**62,)) + b".", "beyond its storage"),
    "a negative stride": (tensor(strides=(-1,)) + b".", "impossible"),
    "too few strides": (tensor(shape=(2, 2)) + b".", "damaged"),
    "a storage's length": (tensor(shape=(5,), length=5) + b".", "does not match"),
    "a huge storage": (tensor(shape=(2**40,), length=2**40) + b".", "too much for its size"),
    "a huge broadcast": (tensor(shape=(2**30,), strides=(0,)) + b".", "too much for its size"),
    "many broadcasts": (b"(" + tensor(0, (2**20,), (0,)) * 500 + b"t.", "too much for its size"),
    "many copies": (
        b"(c_codecs\nencode\nq\x09" + push(("x" * 10**5,)) + b"q\x08" + b"h\x09h\x08R" * 5000,
        "too much for its size",
    ),
    "a deep key": (b"})" + b"\x85" * 5000 + b"Ns.", "1,000 parts"),
    "a key that doubles": (b"})" + b"q\x00h\x00\x86" * 60 + b"Ns.", "1,000 parts"),
}


def refusal_and_peak(content):
    tracemalloc.start()
    try:
        with pytest.raises(RuntimeError) as refusal:
            load(content)
        return refusal, tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", BAD)
def test_what_is_not_data_or_claims_too_much(name):
    program, cause = BAD[name]
    refusal, peak = refusal_and_peak(archive(program))
    assert refusal.match(cause) and peak < 80e6


def test_a_memo_slot_or_a_frame_reserves_nothing():
    assert load(archive(b"\x95" + HUGE + b"K\x07r\xff\xff\xff\xff.")) == 7


def test_zip_bombs():
    bomb = archive(tensor() + b".", bytes(80_000_000), zipfile.ZIP_DEFLATED)
    modest = bomb.replace(struct.pack("<I", 80_000_000), struct.pack("<I", 16))
    other = archive(tensor() + b".", method=zipfile.ZIP_BZIP2)
    for content, cause in (bomb, "too much"), (modest, "CRC"), (other, "compression"):
        refusal, peak = refusal_and_peak(content)
        assert refusal.match(cause) and peak < 5e6


def test_another_zip_archive_is_named_as_one():
    file = io.BytesIO()
    np.savez(file, x=np.ones(2))
    with pytest.raises(RuntimeError, match="a zip archive that torch.save did not write"):
        load(file.getvalue())
