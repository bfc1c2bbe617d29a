"""What a file of footprints really holds, where GDAL's word for it falls short."""

from __future__ import annotations

import enum
import json
import re
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..api.errors import InputError

_CHUNK = 1 << 22  # bytes
_RECORD_SEPARATOR = b"\x1e"
_DELETED = ord("*")
_WKT_POLYGON = re.compile(rb"POLYGON[ ZM]*\(")
_SHORT_READ_CURES = {
    "GeoJSON": 'see that each has "type": "Feature", spelled just so',
    "CSV": "look for a stray quote or control character",
}
_WKT_FIELDS = ("geometry", "geom", "the_geom", "wkt", "polygon", "shape")


class Contents(enum.Enum):
    """What a layer has in place of polygons."""

    GEOJSON_LINES = "holds lines of GeoJSON, not a table"
    WKT_TABLE = "is a table with its outlines as text"
    LINES = "holds lines, not polygons"
    OTHER = "does not hold polygons"

    @classmethod
    def of_table(cls, field_names: Sequence[str]) -> Contents:
        if field_names and field_names[0].lstrip().startswith("{"):
            return cls.GEOJSON_LINES
        return cls.WKT_TABLE if wkt_field(field_names) else cls.OTHER


def wkt_field(field_names: Sequence[str]) -> str:
    return next((name for name in field_names if name.lower() in _WKT_FIELDS), "")


def damaged(name: str, reason: str) -> InputError:
    """`reason` is GDAL's, which is left out if it may repeat an address with a password."""
    detail = "" if "://" in reason else f" ({' '.join(reason.split()).rstrip('.')[:120]})"
    return InputError(f"{name} could not be read whole{detail}; mend it or copy it again.")


def refuse_short(name: str, driver: str, read: int, held: int) -> None:
    if read < held:
        cure = _SHORT_READ_CURES.get(driver, "load it again if it has just changed, or mend it")
        raise InputError(f"Only {read:,} of the {held:,} features of {name} could be read; {cure}.")


def features_held(path: Path, driver: str, counted: int) -> int:
    """How many features a file has, given how many GDAL's driver has `counted` in it.

    It counts a Shapefile's deleted records too. In GeoJSON it neither counts nor mentions what is
    not spelled as a feature, nor in CSV a row that a stray character has joined to another.
    """
    if not path.is_file():
        return counted
    if driver == "ESRI Shapefile":
        return counted - _deleted_records(path)
    if driver == "CSV":
        with path.open("rb") as file:
            return max(sum(bool(_WKT_POLYGON.search(line)) for line in file), counted)
    if driver == "GeoJSONSeq" and _occurrences(path, b'"coordinates"') > counted:
        return max(_records(path), counted)
    if driver == "GeoJSON" and _occurrences(path, b'"coordinates"', b'"geometry"') > counted:
        return max(_listed_features(path), counted)  # those words may also be in attributes
    return counted


def _deleted_records(shapefile: Path) -> int:
    table = next(filter(Path.is_file, map(shapefile.with_suffix, (".dbf", ".DBF"))), None)
    if table is None or table.stat().st_size < 12:
        return 0
    data = np.memmap(table, np.uint8, "r")
    count, header, record = struct.unpack("<4xIHH", data[:12].tobytes())
    return int(np.count_nonzero(data[header :: max(record, 1)][:count] == _DELETED))


def _chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK):
            yield chunk


def _occurrences(path: Path, *words: bytes) -> int:
    """Of the commonest of some words."""
    counts, before = np.zeros(len(words), int), b""
    for chunk in _chunks(path):
        for number, word in enumerate(words):
            seam = before[1 - len(word) :] + chunk[: len(word) - 1]
            counts[number] += chunk.count(word) + seam.count(word)
        before = chunk
    return int(counts.max())


def _records(path: Path) -> int:
    with path.open("rb") as file:
        return _occurrences(path, _RECORD_SEPARATOR) or sum(b"{" in line for line in file)


def _listed_features(path: Path) -> int:
    def count_only(members: dict[str, Any]) -> int:
        features = members.get("features")
        return len(features) if isinstance(features, list) else 0

    try:
        text = path.read_text("utf-8-sig", "replace")
        found = json.loads(text, object_hook=count_only, strict=False)
    except ValueError:  # GDAL is more lenient
        return 0
    return found if isinstance(found, int) else 0
