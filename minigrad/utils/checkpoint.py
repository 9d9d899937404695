"""`save` and `load`: checkpoints as safetensors files. docs/checkpoints.md defines the format.

Loading a checkpoint never runs code from it, as loading a pickle does.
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
from minigrad.utils.nesting import Arrays, flatten, unflatten

File = str | os.PathLike[str] | IO[bytes]

VERSION = 1
_KEY = "minigrad"  # our one entry in the file's metadata
_FORMAT = "minigrad checkpoint"
_TENSOR_TYPES = {"BOOL", "U8", "I8", "I16", "I32", "I64", "F32", "F64"}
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
    """Load what `save` wrote, or any other safetensors file as a dict of tensors.

    The options change nothing: there is one device, and no file can run code.
    """
    from safetensors import SafetensorError

    try:
        return _restore(*_read(f))
    except _Refused as error:
        cause = str(error)
    except (SafetensorError, ValueError, LookupError, TypeError, RecursionError) as error:
        cause = f"is damaged or cut off ({error}). Use an earlier copy, or save it again"
    name = os.fspath(f) if isinstance(f, str | os.PathLike) else getattr(f, "name", "the file")
    raise RuntimeError(f"{name} {cause}")


class _Refused(Exception):
    """The file is something other than a checkpoint that we can read."""


def _check_room(size: int, header_size: int) -> None:
    """safetensors aborts if memory runs out, so first ask NumPy for all that it may need."""
    quietly(np.empty, 2 * size + 8 * header_size + 2**22, np.uint8)


def _read(f: File) -> tuple[str | None, Arrays]:
    import safetensors.numpy

    if isinstance(f, str | os.PathLike):
        with files.open_to_read(f) as file:
            header, record = _read_header(file)
        _check_room(os.path.getsize(f), len(header))
        return record, safetensors.numpy.load_file(f)
    header, record = _read_header(f)
    content = header + f.read()
    _check_room(len(content), len(header))
    return record, safetensors.numpy.load(content)


def _read_header(file: IO[bytes]) -> tuple[bytes, str | None]:
    """Read the length (8 bytes) and the JSON header. Return both, and our record if it has one."""
    start = file.read(9)
    if not isinstance(start, bytes):
        raise _Refused("is open as text; open it with mode 'rb'")
    if len(start) < 9:
        raise ValueError(f"it has {len(start)} bytes")
    length = int.from_bytes(start[:8], "little")
    if start[8:] != b"{" or not 2 <= length <= 100_000_000:  # the library's limit
        if start.startswith((b"PK\x03\x04", b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")):
            raise _Refused(
                "is a pickle or zip archive, as PyTorch saves, and minigrad never unpickles. In "
                "PyTorch, write it again with safetensors.torch.save_file(state_dict, name)"
            )
        raise _Refused("is not a checkpoint, or its start is damaged. Fetch or save it again")
    header = start + file.read(length - 1)
    entries = json.loads(header[8:])
    metadata = dict(entries.pop("__metadata__", None) or {})
    # Damage to our key must not make the file pass for a plain one.
    ours = _KEY in metadata or any(_FORMAT in value for value in metadata.values())
    for name, entry in entries.items():
        if ours and entry["dtype"] not in _ARRAY_TYPES:
            raise ValueError(f"{name} has the type {entry['dtype']}")
        if not ours and entry["dtype"] not in _TENSOR_TYPES:
            raise _Refused(f"holds {name} as {entry['dtype']}; save it after .float() or .long()")
    return header, metadata[_KEY] if ours else None


def _restore(text: str | None, arrays: Arrays) -> Any:
    if text is None:
        return {name: from_array(arrays[name]) for name in sorted(arrays)}
    record = json.loads(text)
    if record["version"] > VERSION:
        raise _Refused(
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
