"""The roofs that were proposed for a layer, and those that a person has dismissed.

They lie beside the layer's file and never in the layer, so nothing that reads its features can
take a proposal for a building. Shapes are WKB in the layer's own CRS.
"""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..api.json_lines import append_line, read_lines

FORMAT = 1
SUFFIX = ".proposals"
_NAME_DIGITS = 16


class StoredProposal(NamedTuple):
    """Decisions re-rank it by its `traits`, if it has any, among those of the same `search`."""

    wkb: bytes
    confidence: float
    traits: Sequence[float] = ()
    search: str = ""

    @property
    def name(self) -> str:
        return hashlib.sha256(self.wkb).hexdigest()[:_NAME_DIGITS]


class ProposalFile:
    def __init__(self, path: Path, table: str = "") -> None:
        """`table` is the layer's name in a file that can hold several; without it, any will do."""
        self.path, self._table = path, table

    @classmethod
    def beside(cls, layer_file: Path | str, table: str = "") -> ProposalFile:
        return cls(Path(f"{Path(layer_file).resolve()}{SUFFIX}"), table)

    def read(self) -> tuple[dict[str, StoredProposal], set[str]]:
        """The roofs by name, and the names of the dismissed among them."""
        roofs: dict[str, StoredProposal] = {}
        replaced: set[str] = set()
        dismissed: set[str] = set()
        for line in read_lines(self.path, FORMAT):
            if self._table and line["table"] and line["table"] != self._table:
                continue
            replaced.update(line.get("replaces", ()))
            for name, (shape, confidence, traits, search) in line.get("found", {}).items():
                roofs[name] = StoredProposal(bytes.fromhex(shape), confidence, traits, search)
                replaced.discard(name)
            dismissed.update(line.get("dismissed", ()))
            dismissed.difference_update(line.get("restored", ()))
        # Another QGIS may have replaced one that it did not know to be dismissed.
        for name in replaced - dismissed:
            roofs.pop(name, None)
        return roofs, dismissed & roofs.keys()

    def dismissed_shapes(self) -> list[bytes]:
        """Where no roof is to be proposed again. There are none if the file does not exist."""
        roofs, dismissed = self.read()
        return [roof.wkb for name, roof in roofs.items() if name in dismissed]

    def add(self, roofs: Sequence[StoredProposal], replaces: Collection[str] = ()) -> None:
        found = {one.name: (one.wkb.hex(), *one[1:]) for one in roofs}
        self._append({"found": found, "replaces": list(replaces)})

    def dismiss(self, names: Collection[str], stamp: Mapping[str, object]) -> None:
        """`stamp` tells who decided, when and how."""
        self._append({"dismissed": list(names), **stamp})

    def restore(self, names: Collection[str]) -> None:
        self._append({"restored": list(names)})

    def hand_on(self, result: str) -> None:
        """Align has made a new result of this layer, at `file` or `file|layername=table`. If that
        is a file, the dismissals hold there too. The other proposals are out of date."""
        file, _, table = result.partition("|layername=")
        roofs, dismissed = self.read()
        if dismissed and Path(file).is_file():
            heir = self.beside(file, table)
            heir.add([roofs[name] for name in sorted(dismissed)])
            heir.dismiss(sorted(dismissed), {})

    def _append(self, entry: Mapping[str, object]) -> None:
        append_line(self.path, FORMAT, {"table": self._table, **entry})
