"""The file that accepted objects go to. Each change is on disk when its method returns."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsGeometry,
    QgsProject,
)

from ...core.api.errors import InputError
from ...core.api.locate import Point, View
from ...core.api.output.layer_file import LayerFile
from ...core.pipeline.ground import Ground
from ...core.pipeline.imagery import Imagery
from ..align.schema import new_field
from ..ground import ground_of
from ..output import vector_file
from .features import FIELD_NAMES, result_fields
from .filing import Entry, Filing, file_entry
from .mask_files import MASK, MaskFiles
from .sightings import StoredSighting, photo_of, read_sightings, reconcile, stored_path
from .tables import (
    EMPTY_PHOTOS,
    OBJECTS,
    PHOTO,
    SIGHTINGS,
    Reversal,
    Tables,
    Values,
    changing,
    reading,
)

_RESERVED_NAMES = (*FIELD_NAMES, "fid", "geom")


@dataclass(frozen=True)
class Acceptance:
    """The outline, in `crs`, that the analyst has chosen for a click."""

    photo: Path
    click: Point
    view: View
    method: str
    shape: QgsGeometry
    crs: QgsCoordinateReferenceSystem
    source_id: object = None
    rank: int = 1
    score: float = 1.0
    is_edited: bool = False


@dataclass(frozen=True)
class Receipt:
    filing: Filing
    object_id: int
    reversals: list[Reversal]


class Results:
    """The file is made, or brought to the present format, by the first change."""

    def __init__(self, path: Path, project: QgsProject) -> None:
        self.path = path if path.suffix.lower() == ".gpkg" else Path(f"{path}.gpkg")
        self.project, self.masks = project, MaskFiles(self.path)
        self._folder = self.path.parent

    def exists(self) -> bool:
        return LayerFile(self.path, OBJECTS).exists()

    def has_sightings(self) -> bool:
        """Whether it has their table, which format 1 lacks."""
        return LayerFile(self.path, SIGHTINGS).exists()

    def sightings(self) -> list[StoredSighting]:
        if not self.exists():
            return []
        with reading(self.path) as tables:
            return read_sightings(tables, self._folder, self.project)

    def empty_photos(self) -> set[Path]:
        """Those marked "nothing here"."""
        if not self.exists():
            return set()
        with reading(self.path) as tables:
            return {photo_of(row, self._folder) for row in tables.rows(EMPTY_PHOTOS)}

    def choices(self) -> dict[str, list[str]]:
        with reading(self.path) as tables:
            return tables.choices

    def create(self, crs: QgsCoordinateReferenceSystem) -> None:
        """Unless it exists."""
        if not self.exists():
            fields = result_fields(new_field("rp_src_id", str), new_field(MASK, str))
            kind, context = Qgis.WkbType.MultiPolygon, self.project.transformContext()
            with vector_file(self.path, fields, kind, crs, context, OBJECTS):
                pass

    def accept(self, accepted: Acceptance) -> Receipt:
        """Call `follow_edits` next, for the area and the mask."""
        self.create(accepted.crs)
        sighting = {
            PHOTO: stored_path(accepted.photo.resolve(), self._folder),
            "rp_px": float(accepted.click[0]),
            "rp_py": float(accepted.click[1]),
            "rp_view": accepted.view.value,
            "rp_method": accepted.method,
            "rp_score": float(accepted.score),
        }
        source_id = None if accepted.source_id is None else str(accepted.source_id)
        with self._changing() as tables:
            shape = QgsGeometry(accepted.shape)
            shape.transform(QgsCoordinateTransform(accepted.crs, tables.crs, self.project))
            shape.convertToMultiType()
            entry = Entry(shape, source_id, accepted.rank, sighting, accepted.is_edited)
            filing, object_id = file_entry(tables, entry)
            self._unmark(tables, accepted.photo)
            return Receipt(filing, object_id, tables.reversals)

    def undo(self, receipt: Receipt) -> None:
        with self._changing() as tables:
            for reverse in reversed(receipt.reversals):
                reverse(tables)

    def mark_empty(self, photo: Path, is_empty: bool) -> None:
        with self._changing() as tables:
            self._unmark(tables, photo)
            if is_empty:
                tables.insert(EMPTY_PHOTOS, {PHOTO: stored_path(photo.resolve(), self._folder)})

    def define_fields(self, choices: dict[str, list[str]]) -> None:
        """Add the text fields that are missing, and keep the values that each one offers."""
        for name in choices:
            if name.lower() in _RESERVED_NAMES:
                raise InputError(f"RoofPin fills in the field {name} itself; choose another name.")
        with self._changing() as tables:
            for name, values in choices.items():
                tables.add_field(OBJECTS, name)
                tables.offer(name, values)

    def set_values(self, receipt: Receipt, values: Values) -> None:
        """Of the object just accepted. Undoing that puts back the values that it had."""
        with self._changing() as tables:
            tables.update(OBJECTS, receipt.object_id, values)
        receipt.reversals.extend(tables.reversals)

    def follow_edits(self, imagery: Imagery | None = None) -> None:
        """Bring sightings, areas and masks into line with the objects as they are now."""
        with self._changing() as tables:
            crs, rows = tables.crs, tables.rows(OBJECTS)
            stale = [r for r in rows if r.shape.area() > 0 and not self.masks.is_current(r)]
            ground = ground_of(crs, self.project.transformContext())
            for row in stale:
                tables.update(OBJECTS, row.fid, _measures(row.shape, ground))
        names = self.masks.draw(stale, rows, crs, imagery, self.project)
        if names:
            with changing(self.path) as tables:
                for fid, name in names.items():
                    tables.update(OBJECTS, fid, {MASK: name})
                rows = tables.rows(OBJECTS)
        self.masks.gather(rows)

    @contextlib.contextmanager
    def _changing(self) -> Iterator[Tables]:
        with changing(self.path) as tables:
            reconcile(tables, self._folder, self.project)
            tables.reversals.clear()
            yield tables

    def _unmark(self, tables: Tables, photo: Path) -> None:
        for row in tables.rows(EMPTY_PHOTOS):
            if photo_of(row, self._folder) == photo.resolve():
                tables.delete(EMPTY_PHOTOS, row.fid)


def _measures(shape: QgsGeometry, ground: Ground) -> Values:
    centre = shape.centroid().asPoint()
    (a, b), (c, d) = ground.jacobian(centre.x(), centre.y()).tolist()
    longitude, latitude = ground.degrees(centre.x(), centre.y())
    area = shape.area() * abs(a * d - b * c)
    return {"rp_area_m2": area, "rp_lon": longitude, "rp_lat": latitude}
