"""`save` and `load`: checkpoints as safetensors files. docs/checkpoints.md defines the format.

Loading a checkpoint never runs code from it, as loading a pickle does.
"""

import json
import os
import zlib
from pathlib import Path
from typing import IO, Any

from minigrad._tensor import from_array
from minigrad.utils import array_file, files
from minigrad.utils.nesting import Arrays, flatten, unflatten

File = str | os.PathLike[str] | IO[bytes]

VERSION = 1
_KEY = "minigrad"  # our one entry in the file's metadata
_FORMAT = "minigrad checkpoint"
_NAMES = {dtype: dtype.name for dtype in array_file.DTYPES.values()}
_TENSOR_TYPES = {"BOOL", "U8", "I8", "I16", "I32", "I64", "F32", "F64"}


def save(obj: Any, f: File) -> None:
    """Save tensors and plain values, nested in any way, to a file name or a binary file object.

    A save to a name that fails or is killed leaves the previous file whole.
    """
    tree, arrays = flatten(obj)
    record = {"format": _FORMAT, "version": VERSION, "crc32": _checksum(tree, arrays), "tree": tree}
    pieces = array_file.pieces(arrays, {_KEY: json.dumps(record)})
    if not isinstance(f, str | os.PathLike):
        for piece in pieces:
            while piece:  # an unbuffered file may take only a part, and says how much
                piece = piece[f.write(piece) or len(piece) :]
    elif Path(f).parent.is_dir():
        files.write(Path(f), pieces)
    else:
        raise RuntimeError(f"cannot save {os.fspath(f)}: its folder does not exist")


def load(f: File, map_location: Any = None, *, weights_only: bool | None = None) -> Any:
    """Load what `save` wrote, or any other safetensors file as a dict of tensors.

    The options change nothing: there is one device, and no file can run code.
    """
    try:
        if not isinstance(f, str | os.PathLike):
            return _read(f)
        with files.open_to_read(f) as file:
            return _read(file)
    except _Refused as error:
        cause = str(error)
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        cause = f"is damaged or cut off ({error}). Use an earlier copy, or save it again"
    name = os.fspath(f) if isinstance(f, str | os.PathLike) else getattr(f, "name", "the file")
    raise RuntimeError(f"{name} {cause}")


class _Refused(Exception):
    """The file is something other than a checkpoint that we can read."""


def _read(file: IO[bytes]) -> Any:
    entries, record = _read_header(file)
    return _restore(record, array_file.read_arrays(file, entries))


def _read_header(file: IO[bytes]) -> tuple[dict[str, Any], str | None]:
    """The header's entry for each array, and our record if it has one."""
    start = file.read(9)
    if not isinstance(start, bytes):
        raise _Refused("is open as text; open it with mode 'rb'")
    if not start:
        raise ValueError("it has 0 bytes")
    start += b"".join(array_file.read_pieces(file, 9 - len(start)))
    length = int.from_bytes(start[:8], "little")
    if start[8:] != b"{" or not 2 <= length <= array_file.LONGEST_HEADER:
        if start.startswith((b"PK\x03\x04", b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")):
            raise _Refused(
                "is a pickle or zip archive, as PyTorch saves, and minigrad never unpickles. In "
                "PyTorch, write it again with safetensors.torch.save_file(state_dict, name)"
            )
        raise _Refused("is not a checkpoint, or its start is damaged. Fetch or save it again")
    entries = json.loads(b"{" + b"".join(array_file.read_pieces(file, length - 1)))
    metadata = dict(entries.pop("__metadata__", None) or {})
    # Damage to our key must not make the file pass for a plain one.
    ours = _KEY in metadata or any(_FORMAT in str(value) for value in metadata.values())
    for name, entry in entries.items():
        if ours and entry["dtype"] not in array_file.DTYPES:
            raise ValueError(f"{name} has the type {entry['dtype']}")
        if not ours and entry["dtype"] not in _TENSOR_TYPES:
            raise _Refused(f"holds {name} as {entry['dtype']}; save it after .float() or .long()")
    return entries, metadata[_KEY] if ours else None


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
        # The JSON of [name, dtype, shape], in a fraction of the time of one call of `dumps`.
        label = f'[{json.dumps(name)}, "{_NAMES[array.dtype]}", {list(array.shape)}]'
        crc = zlib.crc32(array.data, zlib.crc32(label.encode(), crc))
    return crc
