"""Which photos show which objects, in a results file of either format."""

from __future__ import annotations

import math
import os
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from qgis.core import QgsGeometry, QgsPointXY, QgsProject

from ...core.api.locate import Point
from .mask_files import is_reshaped
from .tables import KEY, OBJECTS, PHOTO, PLACE, SIGHTING_TYPES, SIGHTINGS, TableRow, Tables, Values

RANK, BY_HAND = "rp_rank", 0  # an outline that the analyst has worked on is none of the candidates


@dataclass(frozen=True)
class StoredSighting:
    """A click in a photo, on the object whose row has the feature id `object_id`."""

    object_id: int
    photo: Path
    click: Point
    view: str


def stored_path(photo: Path, folder: Path) -> str:
    """What `rp_photo` holds in a results file in `folder`."""
    try:
        return Path(os.path.relpath(photo, folder.resolve())).as_posix()
    except ValueError:  # on another drive
        return photo.as_posix()


def photo_of(row: TableRow, folder: Path) -> Path:
    return (folder / (row[PHOTO] or "")).resolve()


def format_1_photo(stored: str, folder: Path, project: QgsProject) -> Path:
    """Format 1's paths start from a project, which was as a rule beside the results."""
    by_project, by_folder = Path(project.readPath(stored)), folder / stored
    if by_project.is_absolute() and (by_project.exists() or not by_folder.exists()):
        return by_project.resolve()
    return by_folder.resolve()


def sighting_values(row: TableRow) -> Values:
    return {name: row[name] for name in SIGHTING_TYPES}


def read_sightings(tables: Tables, folder: Path, project: QgsProject) -> list[StoredSighting]:
    """As they will be after `reconcile`, so that reading never changes a file."""
    objects = tables.rows(OBJECTS)
    owners = {row[KEY]: row.fid for row in reversed(objects) if row[KEY]}
    found = [
        (owners[row[KEY]], photo_of(row, folder), row)
        for row in tables.rows(SIGHTINGS)
        if row[KEY] in owners
    ]
    found += [(row.fid, _own_photo(row, folder, project), row) for row in _unlinked(objects)]
    return [
        StoredSighting(fid, photo, (row["rp_px"], row["rp_py"]), row["rp_view"])
        for fid, photo, row in found
        if row[PHOTO] and None not in (row["rp_px"], row["rp_py"])
    ]


def reconcile(tables: Tables, folder: Path, project: QgsProject) -> None:
    """Catch up with what QGIS's tools did: splits, merges, pasted, reshaped and deleted objects.

    This is also the migration from format 1, in which no object has a key or a sighting.
    """
    objects = tables.rows(OBJECTS)
    keys = {row[KEY] for row in objects}
    orphans = [row for row in tables.rows(SIGHTINGS) if not row[KEY] or row[KEY] not in keys]
    redrawn = {row.fid for row in objects if is_reshaped(row)}
    for fid in redrawn:
        tables.update(OBJECTS, fid, {RANK: BY_HAND})
    for row in _unlinked(objects):
        linked = {KEY: new_key()}
        if row[PHOTO]:
            linked[PHOTO] = stored_path(_own_photo(row, folder, project), folder)
            tables.insert(SIGHTINGS, {**sighting_values(row), **place_in(row.shape), **linked})
        tables.update(OBJECTS, row.fid, linked)
        redrawn.add(row.fid)
    if orphans:
        _hand_over(tables, orphans, [row for row in tables.rows(OBJECTS) if row.fid in redrawn])


def _hand_over(tables: Tables, orphans: list[TableRow], heirs: list[TableRow]) -> None:
    """Each goes to the outline that has just taken its object's place, as in a merge, or away."""
    seen = {(row[KEY], row[PHOTO]) for row in tables.rows(SIGHTINGS)}
    for orphan in orphans:
        place = QgsPointXY(*(orphan[name] or math.nan for name in PLACE))
        heir = next((row for row in heirs if row.shape.contains(place)), None)
        if heir is None or (heir[KEY], orphan[PHOTO]) in seen:
            tables.delete(SIGHTINGS, orphan.fid)
        else:
            tables.update(SIGHTINGS, orphan.fid, {KEY: heir[KEY]})
            seen.add((heir[KEY], orphan[PHOTO]))


def place_in(shape: QgsGeometry) -> Values:
    inside = shape.pointOnSurface()
    return {} if inside.isEmpty() else dict(zip(PLACE, inside.asPoint()))


def new_key() -> str:
    """Not the feature id, which an export or a merge of two files renumbers."""
    return uuid.uuid4().hex


def _unlinked(objects: list[TableRow]) -> Iterator[TableRow]:
    """Those without a key of their own. QGIS copies the key when it splits or pastes a feature."""
    taken = set()
    for row in objects:
        if not row[KEY] or row[KEY] in taken:
            yield row
        taken.add(row[KEY])


def _own_photo(row: TableRow, folder: Path, project: QgsProject) -> Path:
    if row[KEY] or not row[PHOTO]:
        return photo_of(row, folder)
    return format_1_photo(row[PHOTO], folder, project)
