"""Reading what `torch.save` writes.

That is a pickle in which each tensor is a view (offset, shape, strides) of a numbered storage. The
storages' bytes lie outside it: beside it in a zip archive or, in the legacy format, after it.
"""

import io
import math
import zipfile
import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from minigrad.compat.devices import device
from minigrad.engine import Array
from minigrad.nn import Parameter
from minigrad.tensors.tensor import Size, Tensor, from_array
from minigrad.utils.files import Refused
from minigrad.utils.pickles import DAMAGE, Allowance, NotData, Part, sizes, unpickle

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_TYPES = {  # PyTorch's dtype: its storage class, how an element is stored, and our dtype for it
    "float64": ("Double", "f8", "f8"),
    "float32": ("Float", "f4", "f4"),
    "float16": ("Half", "f2", "f4"),
    "bfloat16": ("BFloat16", "u2", "f4"),
    "int64": ("Long", "i8", "i8"),
    "int32": ("Int", "i4", "i4"),
    "int16": ("Short", "i2", "i2"),
    "int8": ("Char", "i1", "i1"),
    "uint8": ("Byte", "u1", "u1"),
    "bool": ("Bool", "u1", "?"),
}


def read(content: bytes) -> Any:
    reader = _Reader(Allowance(len(content)))
    try:
        return (reader.zipped if content.startswith(b"PK") else reader.legacy)(io.BytesIO(content))
    except (*DAMAGE, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ValueError(str(error)[:200]) from None


@dataclass
class _Storage:
    dtype: str
    length: int
    views: list[tuple[Array, int, list[int]]] = field(default_factory=list)  # to be filled

    @property
    def itemsize(self) -> int:
        return np.dtype(_TYPES[self.dtype][1]).itemsize

    def fill_views(self, content: bytes, byte_order: str = "<") -> None:
        if len(content) != self.length * self.itemsize:
            raise ValueError("a storage's size does not match its data")
        stored = byte_order + _TYPES[self.dtype][1]
        for array, offset, strides in self.views:
            steps = [stride * self.itemsize for stride in strides]
            view: Array = np.ndarray(array.shape, stored, content, offset * self.itemsize, steps)
            if self.dtype == "bfloat16":  # the upper half of a float32
                np.left_shift(view, 16, out=array.view(np.uint32), dtype=np.uint32)
            else:
                np.copyto(array, view, casting="unsafe")


class _Reader:
    def __init__(self, allowance: Allowance) -> None:
        self.allowance = allowance
        self.storages: dict[str, _Storage] = {}

    def zipped(self, file: io.BytesIO) -> Any:
        archive = zipfile.ZipFile(file)
        names = archive.namelist()
        pickles = [name for name in names if name.partition("/")[2] == "data.pkl"]
        if len(pickles) != 1:
            raise Refused("is damaged, or a zip archive that torch.save did not write: unpack it")
        folder = pickles[0].removesuffix("data.pkl")
        result = self.unpickle(io.BytesIO(self.member(archive, pickles[0])))
        byte_order = b"little"
        if folder + "byteorder" in names:
            byte_order = self.member(archive, folder + "byteorder")
        for key, storage in self.storages.items():
            content = self.member(archive, f"{folder}data/{key}")
            storage.fill_views(content, {b"little": "<", b"big": ">"}[byte_order])
        return result

    def member(self, archive: zipfile.ZipFile, name: str) -> bytes:
        entry: Any = archive.getinfo(name)
        # zipfile unpacks the other methods without a limit, and PyTorch does not read them.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{name} has an unknown compression")
        self.allowance.spend(entry.file_size)
        entry.CRC = entry.CRC or None  # PyTorch can be told to leave checksums out
        with archive.open(entry) as member:
            return member.read(entry.file_size)

    def legacy(self, file: io.BytesIO) -> Any:
        """Five pickles, the fourth being the object. Then each storage, after its length."""
        magic = unpickle(file, self.allowance)
        if type(magic) is not int or magic != _LEGACY_MAGIC:
            raise Refused("is damaged, or a pickle that torch.save did not write")
        _version, _machine = unpickle(file, self.allowance), unpickle(file, self.allowance)
        result, keys = self.unpickle(file), unpickle(file, self.allowance)
        if not all(type(key) is str for key in keys) or sorted(keys) != sorted(self.storages):
            raise ValueError("its list of storages is wrong")
        for storage in map(self.storages.__getitem__, keys):
            if int.from_bytes(file.read(8), "little") != storage.length:
                raise ValueError("a storage's size does not match its data")
            storage.fill_views(file.read(storage.length * storage.itemsize))
        return result

    def unpickle(self, file: io.BytesIO) -> Any:
        names: dict[str, Any] = {
            "torch._utils._rebuild_tensor": self.tensor,
            "torch._utils._rebuild_tensor_v2": self.tensor,
            "torch._utils._rebuild_parameter": _parameter,
            "torch._utils._rebuild_parameter_with_state": _parameter,
            "torch._tensor._rebuild_from_type_v2": self.tensor_with_attributes,
            "torch.Tensor": None,
            "torch.Size": lambda values: Size(sizes(values)),
            "torch.device": _device,
        }
        for dtype, (storage, _, ours) in _TYPES.items():
            names[f"torch.{dtype}"] = np.dtype(ours)
            names[f"torch.{storage}Storage"] = names[f"torch.cuda.{storage}Storage"] = dtype
        try:
            return unpickle(file, self.allowance, names, self.storage)
        except NotData as error:
            raise Refused(
                f"{error}, and loading never runs a file's code. In PyTorch, save only dense "
                "tensors, numbers, strings and containers: for a whole model, its .state_dict()"
            ) from None

    def storage(self, reference: Any) -> Part:
        kind, cls, key, _device, length, *view_of_another = reference
        if kind != "storage" or cls.meaning not in _TYPES or type(key) is not str:
            raise ValueError("it refers to something other than a storage")
        if any(view_of_another):
            raise Refused("is from a PyTorch before 1.0. Load and save it in a later one")
        storage = self.storages.setdefault(key, _Storage(cls.meaning, sizes([length])[0]))
        if length and (storage.dtype, storage.length) != (cls.meaning, length):
            raise ValueError("a storage has two types or sizes")
        return Part(cls.name, storage if length else _Storage(cls.meaning, 0))

    def tensor(
        self,
        source: Part,
        offset: int,
        shape: Any,
        strides: Any,
        requires_grad: bool = False,
        hooks: Any = None,
        lazy_flags: Any = None,
    ) -> Tensor:
        """A tensor with memory of its own, which gets its values when the storage is read."""
        storage, [offset], count = source.meaning, sizes([offset]), math.prod(sizes(shape))
        if lazy_flags:
            raise Refused("has a lazily negated tensor. In PyTorch, save it after .resolve_neg()")
        strides = [stride * (n > 1) for n, stride in zip(shape, sizes(strides), strict=True)]
        last = offset + sum((n - 1) * stride for n, stride in zip(shape, strides))
        if count and last >= storage.length:
            raise ValueError("a tensor reaches beyond its storage")
        dtype = np.dtype(_TYPES[storage.dtype][2])
        self.allowance.spend(count * dtype.itemsize + 512 + 64 * len(shape))
        array = np.zeros(shape, dtype)
        if count:
            storage.views.append((array, offset, strides))
        return from_array(array, bool(requires_grad))

    def tensor_with_attributes(self, make: Any, cls: Any, arguments: Any, state: Any) -> Tensor:
        return self.tensor(*arguments)


def _parameter(data: Tensor, requires_grad: bool, hooks: Any, attributes: Any = None) -> Parameter:
    if not isinstance(data, Tensor):
        raise TypeError("a parameter has no tensor")
    return Parameter(data, bool(requires_grad))


def _device(kind: Any, index: Any = None) -> device:
    if type(kind) is not str or len(kind) > 64:
        raise TypeError("a device has no name")
    return device(kind, None if index is None else sizes([index])[0])
