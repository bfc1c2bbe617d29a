"""Filing an accepted outline: as a new object, or as another sighting of a known one."""

from __future__ import annotations

import enum
import math
from dataclasses import dataclass

from qgis.core import QgsGeometry

from ...core.api.fields import SOURCE_ID
from .features import FIELD_NAMES
from .mask_files import MASK
from .sightings import BY_HAND, RANK, new_key, place_in, sighting_values
from .tables import KEY, OBJECTS, PHOTO, SIGHTINGS, TableRow, Tables, Values

SAME_CLICK_PIXELS = 1.0
_SAME_OBJECT_IOU, _SAME_FOOTPRINT_IOU = 0.5, 0.95


class Filing(enum.Enum):
    NEW = "Saved a new object"
    SEEN_AGAIN = "Added this photo to a known object"
    REPLACED = "Replaced the earlier answer"


@dataclass(frozen=True)
class Entry:
    """
    Attributes:
        shape: in the file's CRS.
        sighting: a value for each field of a sighting but the key.
        is_edited: the analyst has worked on this outline, so it beats a known object's.
    """

    shape: QgsGeometry
    source_id: str | None
    rank: int
    sighting: Values
    is_edited: bool


def file_entry(tables: Tables, entry: Entry) -> tuple[Filing, int]:
    """Gives the object's feature id too. An object has one sighting in each photo."""
    objects, sightings = tables.rows(OBJECTS), tables.rows(SIGHTINGS)
    known = max(objects, key=lambda row: _sameness(row, entry), default=None)
    if known is not None and _sameness(known, entry) < _SAME_OBJECT_IOU:
        known = None
    in_photo = [row for row in sightings if row[PHOTO] == entry.sighting[PHOTO]]
    replaced = [
        row for row in in_photo if (known and row[KEY] == known[KEY]) or _is_same_click(row, entry)
    ]
    staying = [row for row in sightings if row not in replaced]
    mistaken = [
        row for row in objects if row is not known and any(one[KEY] == row[KEY] for one in replaced)
    ]
    target = _withdraw(tables, mistaken, staying, known)

    outline = {
        **entry.sighting,
        "rp_click": len(in_photo) - len(replaced) + 1,
        RANK: BY_HAND if entry.is_edited else entry.rank,
        "rp_verdict": "accepted",
        MASK: None,
    }
    source = {SOURCE_ID: entry.source_id}
    if target is None:
        key = new_key()
        fid = tables.insert(OBJECTS, {**outline, **source, KEY: key}, entry.shape)
    else:
        key, fid, is_moved = target[KEY], target.fid, target is not known
        is_only_sighting = replaced and all(one[KEY] != key for one in staying)
        if entry.is_edited or is_moved or (is_only_sighting and target[RANK] != BY_HAND):
            tables.update(OBJECTS, fid, outline, entry.shape)
        if entry.source_id is not None or is_moved:
            tables.update(OBJECTS, fid, source)

    sighting = {**entry.sighting, **place_in(entry.shape), KEY: key}
    if not replaced:
        tables.insert(SIGHTINGS, sighting)
        return Filing.SEEN_AGAIN if target else Filing.NEW, fid
    tables.update(SIGHTINGS, replaced[0].fid, sighting)
    for row in replaced[1:]:
        tables.delete(SIGHTINGS, row.fid)
    return Filing.REPLACED, fid


def _withdraw(
    tables: Tables, mistaken: list[TableRow], staying: list[TableRow], target: TableRow | None
) -> TableRow | None:
    """Take a click away from the objects that it was filed under. Gives the one to file it under.

    What the analyst noted is about the thing clicked, so it follows an object's last sighting.
    """
    for row in mistaken:
        if other := next((one for one in staying if one[KEY] == row[KEY]), None):
            tables.update(OBJECTS, row.fid, sighting_values(other))
        elif target is None:
            target = row
        else:
            tables.update(OBJECTS, target.fid, _notes_to_keep(row, target))
            tables.delete(OBJECTS, row.fid)
    return target


def _is_same_click(row: TableRow, entry: Entry) -> bool:
    gaps = [(row[name] or 0) - entry.sighting[name] for name in ("rp_px", "rp_py")]
    return math.hypot(*gaps) <= SAME_CLICK_PIXELS


def _sameness(row: TableRow, entry: Entry) -> float:
    """The outlines' IoU, and one more if both are on one footprint."""
    box = entry.shape.boundingBox()
    # Another register may use the same ids for buildings elsewhere.
    if not box.buffered(max(box.width(), box.height())).intersects(row.shape.boundingBox()):
        return 0.0
    shared = max(row.shape.makeValid().intersection(entry.shape).area(), 0)
    overlap = shared / (row.shape.area() + entry.shape.area() - shared)
    if None in (row[SOURCE_ID], entry.source_id):
        return overlap
    if row[SOURCE_ID] == entry.source_id:
        return 1 + overlap
    return overlap if overlap > _SAME_FOOTPRINT_IOU else 0.0  # under another id field


def _notes_to_keep(leaving: TableRow, staying: TableRow) -> Values:
    own = (name for name in leaving.values if name not in FIELD_NAMES)
    return {name: leaving[name] for name in own if staying[name] is None}
