"""The safetensors layout: a header's length in 8 bytes, that JSON header, then the arrays' bytes.

Arrays go straight between their own memory and the file. The safetensors library would copy them,
and it aborts the process when there is no room for that.
"""

import json
import math
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from minigrad.utils.nesting import Arrays

LONGEST_HEADER = 100_000_000  # bytes; the format's limit
DTYPES = {"BOOL": np.dtype(bool)} | {
    f"{kind.upper()}{8 * size}": np.dtype(f"<{kind}{size}")
    for kind, sizes in {"u": (1, 2, 4, 8), "i": (1, 2, 4, 8), "f": (2, 4, 8)}.items()
    for size in sizes
}
_CODES = {dtype: code for code, dtype in DTYPES.items()}
_PIECE = 1 << 18  # bytes read at a time


def pieces(arrays: Arrays, metadata: dict[str, str]) -> Iterator[memoryview]:
    """The file's content, from contiguous little-endian arrays."""
    names = sorted(arrays, key=lambda name: -arrays[name].itemsize)  # so that each is aligned
    entries: dict[str, Any] = {"__metadata__": metadata}
    start = 0
    for name in names:
        array = arrays[name]
        span = [start, start := start + array.nbytes]
        entries[name] = {"dtype": _CODES[array.dtype], "shape": array.shape, "data_offsets": span}
    header = json.dumps(entries, separators=(",", ":")).encode()
    header += b" " * (-len(header) % 8)
    if len(header) > LONGEST_HEADER:
        raise ValueError("cannot save over 100 MB of plain values; make long lists into tensors")
    yield memoryview(len(header).to_bytes(8, "little") + header)
    for name in names:
        yield _bytes_of(arrays[name])


def read_arrays(file: IO[bytes], entries: dict[str, Any]) -> Arrays:
    """Read what follows a header with these entries, which must be the rest of the file."""
    arrays, start = {}, 0
    for name, entry in sorted(entries.items(), key=lambda pair: pair[1]["data_offsets"]):
        shape, dtype = entry["shape"], DTYPES[entry["dtype"]]
        if not all(type(length) is int for length in shape):
            raise ValueError(f"{name} has the shape {shape}")
        size = math.prod(shape) * dtype.itemsize
        if entry["data_offsets"] != [start, start := start + size]:
            raise ValueError(f"the place of {name} does not fit its shape")
        try:
            arrays[name] = np.empty(shape, dtype)
        except MemoryError:
            for _ in read_pieces(file, size):  # the size may be only claimed
                pass
            raise
        _fill(_bytes_of(arrays[name]), file)
    if file.read(1):
        raise ValueError("more follows its last tensor")
    return arrays


def read_pieces(file: IO[bytes], size: int) -> Iterator[bytes]:
    """Exactly `size` bytes. A pipe or an unbuffered file may give fewer than it is asked for."""
    while size > 0:
        if not (piece := file.read(min(size, _PIECE))):
            raise ValueError("it ends too soon")
        size -= len(piece)
        yield piece


def _fill(rest: memoryview, file: Any) -> None:
    while rest and hasattr(file, "readinto") and (count := file.readinto(rest)):  # with no copy
        rest = rest[count:]
    for piece in read_pieces(file, len(rest)):
        rest[: len(piece)] = piece
        rest = rest[len(piece) :]


def _bytes_of(array: np.ndarray[Any, Any]) -> memoryview:
    return array.reshape(-1).view(np.uint8).data
