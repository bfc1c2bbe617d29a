"""Messages as bytes: a marker, a JSON header, then the raw contents of each array it refers to.

Values may be JSON scalars, lists, tuples, dicts, bytes, numeric arrays, and the dataclasses and
enumerations of this package. Nothing else can be built from a message.
"""

from __future__ import annotations

import dataclasses
import enum
import importlib
import json
import struct
from typing import IO, Any, Callable

import numpy as np
from numpy.typing import NDArray

_MARKER = b"\0RoofPin\n"
_LENGTH = struct.Struct("<Q")


def write(stream: IO[bytes], message: Any) -> None:
    buffers: list[Any] = []
    header = json.dumps(_encode(message, buffers)).encode()
    stream.write(_MARKER + _LENGTH.pack(len(header)) + header)
    for buffer in buffers:
        stream.write(buffer)
    stream.flush()


def read(stream: IO[bytes], stray: Callable[[bytes], None] = lambda line: None) -> Any:
    """The next message. Raises EOFError once the other side has gone.

    Each line before it, such as the banner of a script that starts the engine, goes to `stray`.
    """
    while (line := stream.readline()) != _MARKER:
        if not line:
            raise EOFError
        stray(line.removesuffix(_MARKER))
        if line.endswith(_MARKER):
            break
    (length,) = _LENGTH.unpack(_read_bytes(stream, _LENGTH.size).data)
    return _decode(json.loads(_read_bytes(stream, length).tobytes()), stream)


def _read_bytes(stream: Any, count: int) -> NDArray[np.uint8]:
    buffer = np.empty(count, np.uint8)
    if stream.readinto(buffer) != count:
        raise EOFError
    return buffer


def _encode(value: Any, buffers: list[Any]) -> Any:
    if isinstance(value, np.ndarray):
        buffers.append(np.ascontiguousarray(value).reshape(-1).view(np.uint8))
        return {"array": [value.dtype.str, value.shape]}
    if isinstance(value, bytes):
        buffers.append(value)
        return {"bytes": len(value)}
    if isinstance(value, enum.Enum):
        return {"enum": [_name_of(type(value)), value.value]}
    if dataclasses.is_dataclass(value):
        fields = [_encode(getattr(value, f.name), buffers) for f in dataclasses.fields(value)]
        return {"dataclass": [_name_of(type(value)), fields]}
    if isinstance(value, dict):
        return {"dict": [_encode(item, buffers) for item in value.items()]}
    if isinstance(value, tuple):
        return {"tuple": [_encode(item, buffers) for item in value]}
    if isinstance(value, list):
        return [_encode(item, buffers) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _decode(value: Any, stream: IO[bytes]) -> Any:
    if isinstance(value, list):
        return [_decode(item, stream) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "array":
        dtype, shape = np.dtype(content[0]), content[1]
        size = dtype.itemsize * int(np.prod(shape, dtype=np.int64))
        return _read_bytes(stream, size).view(dtype).reshape(shape)
    if kind == "bytes":
        return _read_bytes(stream, content).tobytes()
    if kind == "enum":
        return _type_named(content[0])(content[1])
    if kind == "dataclass":
        return _type_named(content[0])(*_decode(content[1], stream))
    return {"dict": dict, "tuple": tuple}[kind](_decode(content, stream))


def _name_of(kind: type) -> str:
    # Relative to this package, since the plugin's folder may have any name.
    return f"{kind.__module__.rpartition('.')[2]}.{kind.__name__}"


def _type_named(name: str) -> Any:
    module, kind = name.split(".")
    return getattr(importlib.import_module(f".{module}", __package__), kind)
