"""The tables of a results file, and changing them all or not at all.

They are read through GDAL and not through the project's layers, on which a filter may hide rows.
docs/register.md describes the format.
"""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, TypeVar

from osgeo import gdal, ogr
from qgis.core import QgsCoordinateReferenceSystem, QgsGeometry

from ...core.api.errors import InputError
from ...core.api.files import WriteError, cannot_write
from ..output.crs import wkt_of
from ..output.gdal_errors import raising_gdal_errors

VERSION = 2
OBJECTS, SIGHTINGS, EMPTY_PHOTOS = "located", "located_sightings", "located_empty_photos"
# Not the GeoPackage's own metadata: GDAL reads that as a reader closes, and logs an error if
# QGIS has meanwhile begun to edit the file.
SETTINGS = "located_settings"
TABLES = (OBJECTS, SIGHTINGS, EMPTY_PHOTOS, SETTINGS)
KEY, PHOTO = "rp_object", "rp_photo"
# An object's row repeats these for the sighting that gave its outline.
SIGHTING_TYPES = {
    PHOTO: ogr.OFTString,
    "rp_px": ogr.OFTReal,
    "rp_py": ogr.OFTReal,
    "rp_view": ogr.OFTString,
    "rp_method": ogr.OFTString,
    "rp_score": ogr.OFTReal,
}
PLACE = "rp_x", "rp_y"  # of a sighting: a point in its object, by which a merged one is found
_ADDED_IN_2 = {
    OBJECTS: {KEY: ogr.OFTString},
    SIGHTINGS: {KEY: ogr.OFTString, **SIGHTING_TYPES, **dict.fromkeys(PLACE, ogr.OFTReal)},
    EMPTY_PHOTOS: {PHOTO: ogr.OFTString},
    SETTINGS: {"name": ogr.OFTString, "value": ogr.OFTString},
}

Values = dict[str, Any]
Stored = TypeVar("Stored")
Reversal = Callable[["Tables"], None]


@dataclass(frozen=True)
class TableRow:
    fid: int
    values: Values
    shape: QgsGeometry  # null in a table without geometry

    def __getitem__(self, name: str) -> Any:
        """None also for a field that the analyst has deleted, or that format 1 lacks."""
        return self.values.get(name)


class Tables:
    """An open results file. `reversals`, last first, take back what was changed in it."""

    def __init__(self, path: Path, update: bool) -> None:
        self.reversals: list[Reversal] = []
        self._dataset = gdal.OpenEx(str(path), gdal.OF_VECTOR | gdal.OF_UPDATE * update, ["GPKG"])
        if not self.has(OBJECTS) or PHOTO not in self.names(OBJECTS):
            raise InputError(f"{path.name} holds something else; choose another results file.")
        if self._setting("version", 1) > VERSION:
            raise InputError(f"{path.name} was written by a newer RoofPin; update the plugin.")

    @property
    def crs(self) -> QgsCoordinateReferenceSystem:
        return QgsCoordinateReferenceSystem.fromWkt(wkt_of(self._layer(OBJECTS).GetSpatialRef()))

    @property
    def choices(self) -> dict[str, list[str]]:
        """The values that each of the analyst's fields offers, in order."""
        return self._setting("choices", {})

    def offer(self, name: str, choices: list[str]) -> None:
        self._set("choices", {**self.choices, name: choices})

    def has(self, table: str) -> bool:
        layers = map(self._dataset.GetLayer, range(self._dataset.GetLayerCount()))
        return any(layer.GetName() == table for layer in layers)

    def names(self, table: str) -> list[str]:
        return [field.GetName() for field in self._layer(table).schema]

    def rows(self, table: str) -> list[TableRow]:
        if not self.has(table):
            return []
        layer, names = self._layer(table), self.names(table)
        layer.ResetReading()
        return [_row(feature, names) for feature in layer]

    def insert(self, table: str, values: Values, shape: QgsGeometry | None = None) -> int:
        layer = self._layer(table)
        feature = _filled(ogr.Feature(layer.GetLayerDefn()), values, shape)
        _check(layer.CreateFeature(feature))
        fid: int = feature.GetFID()
        self.reversals.append(lambda tables: tables.delete(table, fid))
        return fid

    def update(
        self, table: str, fid: int, values: Values, shape: QgsGeometry | None = None
    ) -> None:
        if (feature := self._feature(table, fid)) is None:
            return
        old = _row(feature, self.names(table))
        before = {name: old[name] for name in values}, None if shape is None else old.shape
        _check(self._layer(table).SetFeature(_filled(feature, values, shape)))
        self.reversals.append(lambda tables: tables.update(table, fid, *before))

    def delete(self, table: str, fid: int) -> None:
        if (feature := self._feature(table, fid)) is not None:
            _check(self._layer(table).DeleteFeature(fid))
            self.reversals.append(lambda tables: tables.restore(table, feature))

    def restore(self, table: str, deleted: ogr.Feature) -> None:
        feature = ogr.Feature(self._layer(table).GetLayerDefn())
        feature.SetFrom(deleted)
        feature.SetFID(deleted.GetFID())
        _check(self._layer(table).CreateFeature(feature))

    def add_field(self, table: str, name: str, kind: int = ogr.OFTString) -> None:
        if name.lower() not in map(str.lower, self.names(table)):
            _check(self._layer(table).CreateField(ogr.FieldDefn(name, kind)))

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        _check(self._dataset.StartTransaction())
        try:
            yield
        except BaseException:
            self._dataset.RollbackTransaction()
            raise
        _check(self._dataset.CommitTransaction())

    def close(self) -> None:
        self._dataset = None

    def extend(self) -> None:
        """Format 2 is format 1 with one more field and three more tables."""
        for table, types in _ADDED_IN_2.items():
            if not self.has(table):
                self._dataset.CreateLayer(table, geom_type=ogr.wkbNone)
            for name, kind in types.items():
                self.add_field(table, name, kind)
        if self._setting("version", 1) != VERSION:
            self._set("version", VERSION)

    def _setting(self, name: str, default: Stored) -> Stored:
        stored = (row["value"] for row in self.rows(SETTINGS) if row["name"] == name)
        return next(map(json.loads, stored), default)

    def _set(self, name: str, value: object) -> None:
        for row in self.rows(SETTINGS):
            if row["name"] == name:
                self.delete(SETTINGS, row.fid)
        self.insert(SETTINGS, {"name": name, "value": json.dumps(value)})

    def _layer(self, table: str) -> ogr.Layer:
        return self._dataset.GetLayerByName(table)

    def _feature(self, table: str, fid: int) -> ogr.Feature | None:
        return self._layer(table).GetFeature(fid)


@contextlib.contextmanager
def reading(path: Path) -> Iterator[Tables]:
    try:
        with raising_gdal_errors(), contextlib.closing(Tables(path, update=False)) as tables:
            yield tables
    except WriteError as error:
        raise InputError(
            f"{path.name} cannot be read ({error}); choose another results file."
        ) from error


@contextlib.contextmanager
def changing(path: Path) -> Iterator[Tables]:
    """The block is one transaction, on tables of the present format."""
    try:
        with raising_gdal_errors(), contextlib.closing(Tables(path, update=True)) as tables:
            with tables.transaction():  # apart, since GDAL cannot roll back a new table cleanly
                tables.extend()
            with tables.transaction():
                yield tables
    except WriteError as error:
        raise cannot_write(path, error) from error


def _check(code: int) -> None:
    if code != ogr.OGRERR_NONE:
        raise WriteError(gdal.GetLastErrorMsg())


def _row(feature: ogr.Feature, names: list[str]) -> TableRow:
    shape = QgsGeometry()
    if (geometry := feature.GetGeometryRef()) is not None:
        shape.fromWkb(bytes(geometry.ExportToIsoWkb()))
    values = {name: feature.GetField(index) for index, name in enumerate(names)}
    return TableRow(feature.GetFID(), values, shape)


def _filled(feature: ogr.Feature, values: Values, shape: QgsGeometry | None) -> ogr.Feature:
    for name, value in values.items():
        if (index := feature.GetFieldIndex(name)) >= 0:
            feature.SetField(index, value)
    if shape is not None:
        wkb = bytes(shape.asWkb())
        feature.SetGeometry(ogr.CreateGeometryFromWkb(wkb) if wkb else None)
    return feature
