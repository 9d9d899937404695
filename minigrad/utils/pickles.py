"""Reading plain data from a pickle that nobody vouches for.

A pickle is a program for a stack machine. Python's own machine imports and calls whatever the
program names, and allocates whatever sizes it claims. This one builds only what its tables list.
"""

import io
import math
import pickletools
import re
import sys
from collections import Counter, OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from minigrad.engine import Array, DType
from minigrad.utils.files import Refused

# What wrong opcodes, or right ones with wrong operands, raise.
DAMAGE = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)


class NotData(Refused):
    def __init__(self, name: str) -> None:
        super().__init__(f"holds {name[:200]!r}, which is not among the data that minigrad reads")


class Allowance:
    """The memory that a file's contents may take. A few bytes can claim, or repeat, any amount."""

    def __init__(self, file_size: int) -> None:
        self.left = self.limit = 2**26 + 32 * file_size

    def spend(self, size: int) -> None:
        self.left -= size
        if self.left < 0:
            raise Refused(
                f"claims over {self.limit >> 20:,} MB, too much for its size. It is damaged, or "
                "repeats the same data many times"
            )


@dataclass(eq=False, repr=False)
class Part:
    """What values are built with, such as a class. It is never a value itself."""

    name: str
    meaning: Any = None


class _Unfinished(Part):
    """A NumPy array or dtype, whose state comes later: `meaning(state)` then makes its value."""

    value: Any = None


def unpickle(
    file: io.BytesIO,
    allowance: Allowance,
    names: Mapping[str, Any] | None = None,
    persistent: Callable[[Any], Part] | None = None,
) -> Any:
    """Read the next pickle, with Python 2's strings as Latin-1.

    `names` adds to the functions and constants that it may use. `persistent` is given its
    references to data that lie outside it.
    """
    machine = _Machine(allowance, {**_NAMES, **(names or {})}, persistent)
    for opcode, argument, _ in pickletools.genops(file):  # in memory, no read exceeds the file
        allowance.spend(32)
        machine.step(opcode.name, argument)
    [result] = machine.stack
    _check_values(result)
    return result


def sizes(values: Any) -> tuple[int, ...]:
    """A shape, or strides."""
    if len(values) > 64 or not all(type(n) is int and 0 <= n < 2**63 for n in values):
        raise ValueError("an array has impossible sizes")
    return tuple(values)


_LITERAL = re.compile(r"(SHORT_)?(BIN)?(INT|LONG|FLOAT|STRING|UNICODE|BYTES|BYTEARRAY)\d?")
_LITERALS = {opcode.name for opcode in pickletools.opcodes if _LITERAL.fullmatch(opcode.name)}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_EMPTY = {"EMPTY_TUPLE": tuple, "EMPTY_LIST": list, "EMPTY_DICT": dict, "EMPTY_SET": set}


@dataclass
class _Machine:
    """The opcodes of protocols 1 to 5 that plain data needs. `pickletools` describes each."""

    allowance: Allowance
    names: Mapping[str, Any]
    persistent: Callable[[Any], Part] | None

    def __post_init__(self) -> None:
        self.stack: list[Any] = []
        self.marks: list[int] = []
        self.memo: dict[int, Any] = {}

    def step(self, opcode: str, argument: Any) -> None:
        stack = self.stack
        match opcode:
            case _ if opcode in _LITERALS:
                stack.append(argument)
            case _ if opcode in _CONSTANTS:
                stack.append(_CONSTANTS[opcode])
            case _ if opcode in _EMPTY:
                self.push_new(_EMPTY[opcode]())
            case "BINPUT" | "LONG_BINPUT" | "MEMOIZE":
                self.memo[len(self.memo) if argument is None else argument] = stack[-1]
            case "BINGET" | "LONG_BINGET":
                item = self.memo[argument]
                stack.append(item.value if isinstance(item, _Unfinished) else item)
            case "MARK":
                self.marks.append(len(stack))
            case "TUPLE" | "TUPLE1" | "TUPLE2" | "TUPLE3":
                self.push_new(tuple(self.take(None if opcode == "TUPLE" else int(opcode[-1]))))
            case "FROZENSET":
                self.push_new(frozenset(map(self.key, self.take())))
            case "APPEND" | "APPENDS":
                items = self.take(1 if opcode == "APPEND" else None)
                list.extend(stack[-1], items)
            case "ADDITEMS":
                items = self.take()
                set.update(stack[-1], map(self.key, items))
            case "SETITEM" | "SETITEMS":
                items = self.take(2 if opcode == "SETITEM" else None)
                for key, value in zip(items[::2], items[1::2], strict=True):
                    _only(dict, stack[-1])[self.key(key)] = value
            case "GLOBAL":
                self.push_new(self.look_up(argument.replace(" ", ".")))
            case "STACK_GLOBAL":
                self.push_new(self.look_up(".".join(self.take(2))))
            case "REDUCE":
                self.push_new(self.call(*self.take(2)))
            case "BUILD":
                self.push_new(_finish(*self.take(2)))
            case "BINPERSID" if self.persistent:
                self.push_new(self.persistent(stack.pop()))
            case "PROTO" | "FRAME" | "STOP":
                pass
            case _:
                raise ValueError(f"it has pickle's opcode {opcode}")

    def take(self, count: int | None = None) -> list[Any]:
        """Remove the top `count` items, or all since the last mark."""
        start = self.marks.pop() if count is None else len(self.stack) - count
        if not 0 <= start <= len(self.stack):
            raise ValueError("an opcode lacks its operands")
        items, self.stack[start:] = self.stack[start:], []
        return items

    def push_new(self, value: Any) -> None:
        self.allowance.spend(sys.getsizeof(value))
        self.stack.append(value)

    def key(self, key: Any) -> Any:
        """Hashing follows nested tuples without limit, until the C stack overflows."""
        parts = [key]
        for part in parts:
            self.allowance.spend(sys.getsizeof(part))
            if isinstance(part, tuple | frozenset):
                parts.extend(part)
            if len(parts) > 1000:
                raise ValueError("a key has over 1,000 parts")
        return key

    def look_up(self, name: str) -> Any:
        name = name.replace("__builtin__.", "builtins.").replace("numpy.core.", "numpy._core.")
        if name not in self.names:
            raise NotData(name)
        meaning = self.names[name]
        return meaning if isinstance(meaning, np.dtype) else Part(name, meaning)

    def call(self, function: Any, arguments: Any) -> Any:
        if type(function) is not Part or type(arguments) is not tuple:
            raise ValueError("it calls what is not a function")
        make = function.meaning
        if not callable(make):
            raise NotData(function.name)
        if make in (set, frozenset) and arguments:
            return make(map(self.key, _only(list, *arguments)))
        if make in (OrderedDict, Counter) and arguments:
            [items] = arguments
            pairs = items.items() if isinstance(items, dict) else _only(list, items)
            return make({self.key(key): value for key, value in pairs})
        return make(*arguments)


def _finish(item: Any, state: Any) -> Any:
    if isinstance(item, OrderedDict):  # its attributes: a state dict's are its layers' versions
        return item
    item.value = _only(_Unfinished, item).meaning(state)
    return item.value


def _check_values(result: Any) -> None:
    seen, waiting = set(), [result]
    while waiting:
        item = waiting.pop()
        if isinstance(item, Part):
            raise NotData(item.name)
        if isinstance(item, dict | list | tuple | set | frozenset) and id(item) not in seen:
            seen.add(id(item))
            waiting.extend([*item, *item.values()] if isinstance(item, dict) else item)


def _only(kind: Any, value: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"a {type(value).__name__} is out of place")
    return value


def _bytes(data: Any = b"", encoding: Any = None) -> bytes:
    """Before protocol 3, bytes are written as Latin-1 text."""
    return data.encode("latin-1") if isinstance(data, str) else bytes(memoryview(data))


def _dtype(code: Any, align: Any, copy: Any) -> Part:
    if not re.fullmatch(r"[biufcSU]\d{1,6}", code):
        raise NotData(f"numpy.dtype({'object' if code[:1] == 'O' else code})")
    return _Unfinished("numpy.dtype", lambda state: np.dtype(code).newbyteorder(state[1]))


def _array(data: Any, dtype: DType, shape: Any, order: Any = "C", axes: Any = None) -> Array:
    content = _bytes(data)
    if math.prod(sizes(shape)) * _only(np.dtype, dtype).itemsize != len(content):
        raise ValueError("an array's size does not match its shape")
    array = np.frombuffer(content, dtype).reshape(shape, order="F" if order == "F" else "C")
    if dtype.kind == "U":
        content.decode("utf-32-be" if dtype.str[0] == ">" else "utf-32-le")  # NumPy does not check
    return (array if axes is None else array.transpose(sizes(axes))).copy()


def _array_from_state(state: Any) -> Array:
    _version, shape, dtype, is_fortran, data = state
    return _array(data, dtype, shape, "F" if is_fortran else "C")


def _scalar(dtype: DType, data: Any) -> Any:
    return _array(data, dtype, ())[()] if dtype.itemsize else dtype.type()  # as "" has no bytes


_NAMES: dict[str, Any] = {
    "builtins.set": set,
    "builtins.frozenset": frozenset,
    "builtins.complex": lambda real, imaginary: complex(real, imaginary),
    "builtins.bytes": _bytes,
    "builtins.bytearray": lambda *arguments: bytearray(_bytes(*arguments)),
    "_codecs.encode": _bytes,
    "collections.OrderedDict": OrderedDict,
    "collections.Counter": Counter,
    "collections.defaultdict": lambda factory=None: {},
    "numpy.dtype": _dtype,
    "numpy._core.multiarray.scalar": _scalar,
    "numpy._core.multiarray._reconstruct": lambda *_: _Unfinished("an array", _array_from_state),
    "numpy._core.numeric._frombuffer": _array,
    # Only ever named: an array's class, and the usual factories of a defaultdict.
    "numpy.ndarray": None,
    **{f"builtins.{name}": None for name in ("list", "dict", "int", "long", "float")},
}
