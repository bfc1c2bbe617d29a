"""A result's unsaved edits on disk, from which they come back after a crash.

A journal is a file of JSON lines. Each tells what some features had become when the layer's undo
stack reached an index, so undo and redo need no entries of their own kind. It lies beside the
result, else in the QGIS profile, and is locked for as long as its QGIS lives.
"""

from __future__ import annotations

import contextlib
import glob
import hashlib
import json
import os
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from qgis.core import QgsDataSourceUri, QgsProviderRegistry, QgsVectorLayer
from qgis.PyQt.QtCore import QLockFile

from ...core.api.errors import InputError
from ...core.api.files import cannot_write
from ..align.record import reference_to
from ..output.paths import is_writable
from ..settings import profile_folder

FORMAT = 1
_SUFFIX = ".unsaved"
_NAME_DIGITS = 8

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
        return cls(stem.with_name(f"{stem.name}-{secrets.token_hex(_NAME_DIGITS // 2)}{_SUFFIX}"))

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
        line = json.dumps({"format": FORMAT, **vars(step)})
        try:
            if not self._lock.isLocked():
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self._lock.tryLock(0)
            with self.path.open("a", encoding="ascii") as stream:
                stream.write(f"\n{line}")  # so that a line that was cut short spoils no other
                stream.flush()
                os.fsync(stream.fileno())
        except OSError as error:
            raise cannot_write(self.path, error) from error

    def steps(self) -> list[Step]:
        """The undo stack as it last stood."""
        stack: list[Step] = []
        for step in self._lines():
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

    def _lines(self) -> Iterator[Step]:
        for line in self.path.read_bytes().splitlines():
            try:
                stored = json.loads(line)
            except ValueError:  # the crash came while it was being written
                continue
            if stored["format"] > FORMAT:
                raise InputError(f"{self.path} was made by a newer RoofPin; update the plugin.")
            yield Step(stored["index"], stored["title"], stored["entries"])


def source_key(layer: QgsVectorLayer) -> str:
    """The same for every layer on the same file and table, or the same table of a database."""
    return _digest(reference_to(layer).path, _table(layer))


def _stems(layer: QgsVectorLayer) -> list[Path]:
    """How the names of a layer's journals begin, in the order in which those places are tried."""
    in_profile, file = profile_folder() / "unsaved" / source_key(layer), reference_to(layer).path
    return [Path(f"{file}.{_digest(_table(layer))}"), in_profile] if file else [in_profile]


def _table(layer: QgsVectorLayer) -> str:
    reference = reference_to(layer)
    if not reference.path:
        uri = QgsDataSourceUri(layer.source())
        parts = (uri.service(), uri.host(), uri.port(), uri.database(), uri.schema(), uri.table())
        return "/".join(parts) if uri.table() else layer.source()
    if layer.storageType() not in ("GPKG", "SQLite") or reference.table:
        return reference.table if layer.storageType() in ("GPKG", "SQLite") else ""
    tables = QgsProviderRegistry.instance().querySublayers(layer.source())
    return tables[0].name() if tables else ""


def _digest(*texts: str) -> str:
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()[:_NAME_DIGITS]
