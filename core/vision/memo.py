"""Remembering costly results between requests."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from ..api import wire
from ..api.errors import InputError

Value = TypeVar("Value")


@dataclass
class _Slot:
    lock: threading.Lock = field(default_factory=threading.Lock)
    value: Any = None


class Memo:
    """Keeps the values last used. A thread that wants one that another is making waits for it."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._slots: OrderedDict[object, _Slot] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: object, make: Callable[[], Value]) -> Value:
        with self._lock:
            slot = self._slots.setdefault(key, _Slot())
            self._slots.move_to_end(key)
            if len(self._slots) > self._size:
                self._slots.popitem(last=False)
        with slot.lock:
            if slot.value is None:
                slot.value = make()
            return slot.value


class _Hasher:
    def __init__(self) -> None:
        self.hash = hashlib.sha256()
        self.write = self.hash.update

    def flush(self) -> None: ...


def digest(*values: Any) -> str:
    """A fingerprint of anything that can be sent to the engine."""
    hasher: Any = _Hasher()
    wire.write(hasher, values)
    return hasher.hash.hexdigest()


def file_stamp(path: str) -> tuple[str, int, int]:
    """Changes when the file does."""
    try:
        status = Path(path).stat()
    except OSError as error:
        raise InputError(f"{path} cannot be opened ({error.strerror}); check the path.") from error
    return path, status.st_mtime_ns, status.st_size
