"""`save` and `load`: checkpoints as safetensors files. docs/checkpoints.md defines the format.

`load` also reads PyTorch's files. It never runs code from a file, as Python's `pickle` does.
"""

import functools
import json
import os
import zlib
from pathlib import Path
from typing import IO, Any

import numpy as np

from minigrad._kernels import quietly
from minigrad.tensors.tensor import from_array
from minigrad.utils import files
from minigrad.utils.files import Refused
from minigrad.utils.nesting import Arrays, flatten, unflatten

File = str | os.PathLike[str] | IO[bytes]

VERSION = 1
_KEY = "minigrad"  # our one entry in the file's metadata
_FORMAT = "minigrad checkpoint"
_TENSOR_TYPES = {"BOOL", "U8", "I8", "I16", "I32", "I64", "F32", "F64"}
_PYTORCH_STARTS = (b"PK\x03\x04", b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")
_ARRAY_TYPES = _TENSOR_TYPES | {"U16", "U32", "U64", "F16"}


def save(obj: Any, f: File) -> None:
    """Save tensors and plain values, nested in any way, to a file name or a binary file object.

    A save to a name that fails or is killed leaves the previous file whole.
    """
    import safetensors.numpy

    tree, arrays = flatten(obj)
    record = {"format": _FORMAT, "version": VERSION, "crc32": _checksum(tree, arrays), "tree": tree}
    metadata = {_KEY: json.dumps(record)}
    size = sum(array.nbytes for array in arrays.values())
    if not isinstance(f, str | os.PathLike):
        _check_room(size, len(metadata[_KEY]))
        rest = memoryview(safetensors.numpy.save(arrays, metadata))
        while rest:  # an unbuffered file may take only a part, and says how much
            rest = rest[f.write(rest) or len(rest) :]
    elif os.path.exists(f) and not os.path.isfile(f):  # /dev/null or a pipe must not be replaced
        with open(f, "wb") as file:
            save(obj, file)
    elif not Path(f).parent.is_dir():
        raise RuntimeError(f"cannot save {os.fspath(f)}: its folder does not exist")
    else:
        _check_room(size, len(metadata[_KEY]))
        try:
            files.write(Path(f), lambda draft: safetensors.numpy.save_file(arrays, draft, metadata))
        except safetensors.SafetensorError as error:
            raise OSError(f"could not save {os.fspath(f)}, which is unchanged: {error}") from None


def load(f: File, map_location: Any = None, *, weights_only: bool | None = None) -> Any:
    """Load what `save` or `torch.save` wrote, or any other safetensors file as a dict of tensors.

    The options change nothing: there is one device, and no file can run code.
    """
    from safetensors import SafetensorError

    try:
        if not isinstance(f, str | os.PathLike):
            return _read(f)
        with files.open_to_read(f) as file:
            return _read(file, f)
    except Refused as error:
        cause = str(error)
    except (SafetensorError, ValueError, LookupError, TypeError, RecursionError) as error:
        cause = f"is damaged or cut off ({error}). Use an earlier copy, or save it again"
    name = os.fspath(f) if isinstance(f, str | os.PathLike) else getattr(f, "name", "the file")
    raise RuntimeError(f"{name} {cause}")


def _check_room(size: int, header_size: int) -> None:
    """safetensors aborts if memory runs out, so first ask NumPy for all that it may need."""
    quietly(np.empty, 2 * size + 8 * header_size + 2**22, np.uint8)


def _read(file: IO[bytes], path: str | os.PathLike[str] | None = None) -> Any:
    import safetensors.numpy

    start = file.read(9)
    if not isinstance(start, bytes):
        raise Refused("is open as text; open it with mode 'rb'")
    if len(start) < 9:
        raise ValueError(f"it has {len(start)} bytes")
    length = int.from_bytes(start[:8], "little")
    if start[8:] != b"{" or not 2 <= length <= 100_000_000:  # the library's limit
        if not start.startswith(_PYTORCH_STARTS):
            raise Refused("is not a checkpoint, or its start is damaged. Fetch or save it again")
        from minigrad.utils import torch_files

        return torch_files.read(start + file.read())
    header = start + file.read(length - 1)
    record = _our_record(header)
    if path is not None:
        _check_room(os.path.getsize(path), len(header))
        return _restore(record, safetensors.numpy.load_file(path))
    content = header + file.read()
    _check_room(len(content), len(header))
    return _restore(record, safetensors.numpy.load(content))


def _our_record(header: bytes) -> str | None:
    """Check the header, which is its length (8 bytes) and JSON. Return our record if it has one."""
    entries = json.loads(header[8:])
    metadata = dict(entries.pop("__metadata__", None) or {})
    # Damage to our key must not make the file pass for a plain one.
    ours = _KEY in metadata or any(_FORMAT in value for value in metadata.values())
    for name, entry in entries.items():
        if ours and entry["dtype"] not in _ARRAY_TYPES:
            raise ValueError(f"{name} has the type {entry['dtype']}")
        if not ours and entry["dtype"] not in _TENSOR_TYPES:
            raise Refused(f"holds {name} as {entry['dtype']}; save it after .float() or .long()")
    return metadata[_KEY] if ours else None


def _restore(text: str | None, arrays: Arrays) -> Any:
    if text is None:
        return {name: from_array(arrays[name]) for name in sorted(arrays)}
    record = json.loads(text)
    if record["version"] > VERSION:
        raise Refused(
            f"has format version {record['version']}, but this minigrad reads up to {VERSION}. "
            "Upgrade minigrad"
        )
    if record["crc32"] != _checksum(record["tree"], arrays):
        raise ValueError("its checksum does not match")
    return unflatten(record["tree"], arrays)


def _checksum(tree: Any, arrays: Arrays) -> int:
    """safetensors checks the layout of a file, but would not notice a changed value."""
    crc = zlib.crc32(json.dumps(tree).encode())
    for name, array in sorted(arrays.items()):
        crc = zlib.crc32(_label(name, array.dtype, array.shape), crc)
        crc = zlib.crc32(array.data, crc)
    return crc


@functools.lru_cache(4096)  # for a small tensor, this takes longer than its bytes do
def _label(name: str, dtype: Any, shape: tuple[int, ...]) -> bytes:
    return json.dumps([name, dtype.name, shape]).encode()
