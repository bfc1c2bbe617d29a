"""A result's unsaved edits on disk, from which they come back after a crash.

A journal is a file of JSON lines. Each tells what some features had become when the layer's undo
stack reached an index, so undo and redo need no entries of their own kind. It lies beside the
result, else in the QGIS profile, and is locked for as long as its QGIS lives.
"""

from __future__ import annotations

import contextlib
import glob
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from qgis.core import QgsVectorLayer
from qgis.PyQt.QtCore import QLockFile

from ...core.api.json_lines import append_line, read_lines
from ..align.record import reference_to
from ..output.paths import is_writable
from ..settings import profile_folder
from .sources import digest, source_key, table_of

FORMAT = 1
_SUFFIX = ".unsaved"
_NAME_BYTES = 4

# One feature in a line: `saved` (see `recovery.fingerprint`) or `new`, and any of `deleted`,
# `shape` (WKB in hexadecimal) and `values` (by field name).
Entry = dict[str, Any]


@dataclass
class Step:
    """`entries` go by the id that each feature had."""

    index: int
    title: str
    entries: dict[str, Entry] = field(default_factory=dict)

    def absorb(self, later: Step) -> None:
        for fid, entry in later.entries.items():
            earlier = self.entries.get(fid, {})
            values = {**earlier.get("values", {}), **entry.get("values", {})}
            self.entries[fid] = {**earlier, "deleted": False, **entry, "values": values}


class EditJournal:
    """The file of one QGIS for one layer. It exists only while there is something in it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = QLockFile(f"{path}.lock")
        self._lock.setStaleLockTime(0)  # only the death of its owner frees it

    @classmethod
    def start(cls, layer: QgsVectorLayer) -> EditJournal:
        stems = _stems(layer)
        stem = next((one for one in stems if is_writable(one.parent)), stems[-1])
        return cls(stem.with_name(f"{stem.name}-{secrets.token_hex(_NAME_BYTES)}{_SUFFIX}"))

    @classmethod
    def abandoned(cls, layer: QgsVectorLayer) -> Iterator[EditJournal]:
        """Those that no running QGIS is writing, the oldest first. Each comes locked."""
        paths = [
            path
            for stem in _stems(layer)
            for path in stem.parent.glob(f"{glob.escape(stem.name)}-*{_SUFFIX}")
        ]
        for path in sorted(paths, key=lambda path: path.stat().st_mtime):
            if (journal := cls(path))._lock.tryLock(0):
                yield journal

    def append(self, step: Step) -> None:
        if not self._lock.isLocked():
            with contextlib.suppress(OSError):  # writing the line then names the cause
                self.path.parent.mkdir(parents=True, exist_ok=True)
            self._lock.tryLock(0)
        append_line(self.path, FORMAT, vars(step))

    def steps(self) -> list[Step]:
        """The undo stack as it last stood."""
        stack: list[Step] = []
        for line in read_lines(self.path, FORMAT):
            step = Step(line["index"], line["title"], line["entries"])
            replaced = [one for one in stack if one.index >= step.index]
            del stack[len(stack) - len(replaced) :]
            merged = Step(step.index, step.title)
            for one in (*replaced, step):
                merged.absorb(one)
            stack.append(merged)
        return stack

    def discard(self) -> None:
        with contextlib.suppress(OSError):  # then its edits come back as ones that change nothing
            self.path.unlink()
        self.release()

    def set_aside(self) -> Path:
        """Keep it under a name that is not looked for."""
        kept = self.path.replace(self.path.with_suffix(".unrestored"))
        self.release()
        return kept

    def release(self) -> None:
        self._lock.unlock()


def _stems(layer: QgsVectorLayer) -> list[Path]:
    """How the names of a layer's journals begin, in the order in which those places are tried."""
    in_profile, file = profile_folder() / "unsaved" / source_key(layer), reference_to(layer).path
    return [Path(f"{file}.{digest(table_of(layer))}"), in_profile] if file else [in_profile]
