"""A layer's attributes as an output can hold them, with nothing lost."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Collection, Sequence
from typing import Any, Callable

from qgis.core import QgsFeature, QgsField, QgsFields, QgsGeometry
from qgis.PyQt.QtCore import QByteArray, QDate, QDateTime, QMetaType, Qt, QTime, QVariant

from ...core.api.output.columns import as_json, as_text
from ..align.schema import TEXT

Kind = QMetaType.Type
# What every output holds.
PLAIN_KINDS = (Kind.Bool, Kind.Int, Kind.LongLong, Kind.Double, Kind.QString, Kind.QDate)
_NESTED_KINDS = (Kind.QVariantMap, Kind.QVariantList, Kind.QStringList)
Conversion = Callable[[Any], Any]


def kind_of(field: QgsField) -> int:
    """Before QGIS 3.38 a field's type is one of QVariant's, which have the same numbers."""
    return int(field.type())


def is_json(field: QgsField) -> bool:
    """Nested values, or numbers mixed with text."""
    return kind_of(field) in _NESTED_KINDS or field.typeName().lower() in ("json", "jsonb")


def to_text(value: Any) -> str | None:
    return as_text(_plain(value))


def to_json(value: Any) -> str | None:
    plain = _plain(value)
    return None if plain is None else as_json(plain)


def to_gdal_json(value: Any) -> str | None:
    """GDAL leaves a text in a JSON field bare. It is quoted only if it would pass for JSON."""
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            json.loads(value)
            return as_json(value)
    return to_text(value)


class Columns:
    """The fields to write, and the features to go with them.

    Fields lose their length and precision, by which QGIS would refuse or round a value.
    """

    def __init__(
        self, fields: QgsFields, names: Sequence[str], conversions: dict[int, Conversion]
    ) -> None:
        """`conversions` turn the values of the fields at those indices into text."""
        self._conversions = conversions
        self.fields = QgsFields()
        for index, (field, name) in enumerate(zip(fields, names)):
            fitted = QgsField(name, TEXT if index in conversions else field.type())
            fitted.setSubType(fitted.subType() if index in conversions else field.subType())
            fitted.setAlias(field.alias())
            fitted.setComment(field.comment())
            self.fields.append(fitted)

    def fit(self, features: list[QgsFeature]) -> list[QgsFeature]:
        if not self._conversions:
            return features
        copies = [QgsFeature(feature) for feature in features]
        for feature in copies:
            for index, convert in self._conversions.items():
                feature.setAttribute(index, convert(feature.attribute(index)))
        return copies


def conversions_for(
    fields: QgsFields, held: Collection[int], nested: Conversion
) -> dict[int, Conversion]:
    """For an output that has the `held` kinds of field."""
    return {
        index: nested if is_json(field) else to_text
        for index, field in enumerate(fields)
        if is_json(field) or kind_of(field) not in held
    }


def _plain(value: Any) -> Any:
    """Without Qt's types."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, (QVariant, QDate, QTime, QDateTime, QByteArray)) and value.isNull():
        return None
    if isinstance(value, QDate):
        return value.toString(Qt.DateFormat.ISODate)
    if isinstance(value, (QTime, QDateTime)):
        return value.toString(Qt.DateFormat.ISODateWithMs)
    if isinstance(value, QByteArray):
        return value.data()
    return value.asWkt() if isinstance(value, QgsGeometry) else value
