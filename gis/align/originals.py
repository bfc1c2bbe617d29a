"""The original outlines of a result's features, and the edits that they reveal."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsCsException,
    QgsFeature,
    QgsFields,
    QgsGeometry,
)

from ...core.api import fields
from ...core.api.statuses import NO_STATUS, STATUSES, Status, status_code
from ...core.pipeline.align import originals
from ...core.pipeline.align.originals import EditFinder, Findings, Stored, edited_values
from ...core.pipeline.align.signatures import CENTRE, Signatures, differences, signatures_of
from ...core.pipeline.ground import Ground
from ..ground import corner_of, ground_of

# What a request must fetch for `Originals` to work on its features.
NEEDED = (fields.DX, fields.DY, fields.STATUS, fields.SOURCE_ID, fields.ORIGINAL)

_PLAIN_VALUES = {str, int, float}


class Examined(NamedTuple):
    """Some features of a result, with their stored originals and the signatures of those."""

    features: list[QgsFeature]
    found: Findings
    stored: list[Stored]
    then: Signatures


class Originals:
    """For the features of one result, of any format. Use it on one thread at a time."""

    def __init__(
        self,
        layer_fields: QgsFields,
        crs: QgsCoordinateReferenceSystem,
        context: QgsCoordinateTransformContext,
    ) -> None:
        self._crs, self._context = crs, context
        self._code = "" if crs.authid().startswith("USER:") else crs.authid()
        names = layer_fields.names()
        own = fields.own_columns(names)
        self._index = {name.lower(): at for at, name in enumerate(names) if at not in own}
        self._transforms: dict[str, QgsCoordinateTransform] = {}

    @functools.cached_property
    def ground(self) -> Ground:
        return ground_of(self._crs, self._context)

    def column(self, features: Sequence[QgsFeature], name: str) -> list[Any]:
        """The values of one of our fields: None for NULL, and for a field that format 1 lacks."""
        if name not in self._index:
            return [None] * len(features)
        index = self._index[name]
        values = [feature[index] for feature in features]  # thrice as quick as `attribute`
        return [value if type(value) in _PLAIN_VALUES else None for value in values]

    def offsets(self, features: Sequence[QgsFeature]) -> NDArray[np.float64]:
        """(n, 2) metres."""
        columns = [self.column(features, name) for name in (fields.DX, fields.DY)]
        return np.nan_to_num(np.array(columns, float).T.reshape(-1, 2))

    def encode(self, shapes: Iterable[QgsGeometry | None], room: int | None) -> list[str | None]:
        """Values of `rp_orig`, for a field of `room` characters."""
        wkb = [None if shape is None else shape.asWkb().data() for shape in shapes]
        return originals.encode(wkb, self._code, room)

    def texts(self, features: Sequence[QgsFeature], room: int | None) -> list[str | None]:
        """What `rp_orig` should hold, also where it is missing, as in format 1."""
        texts = self.column(features, fields.ORIGINAL)
        missing = np.flatnonzero(np.isnan(self.signatures(features)[1][:, 0])).tolist()
        found = self.encode(self.outlines([features[row] for row in missing]), None)
        for row, text in zip(missing, found):
            texts[row] = text
        return originals.shortened(texts, room)

    def signatures(self, features: Sequence[QgsFeature]) -> tuple[Signatures, Signatures]:
        """Of the outlines as they are, and of the stored originals."""
        _, now, then = self._compared(features, self.column(features, fields.ORIGINAL))
        return now, then

    def outlines(self, features: Sequence[QgsFeature]) -> list[QgsGeometry | None]:
        """The originals. None for an added building, and for a reshaped one in a Shapefile that
        had room only for the original's signature."""
        stored, now, then = self._compared(features, self.column(features, fields.ORIGINAL))
        status, offsets = self._status(features), self.offsets(features)
        _, reshaped = differences(now, then, offsets, self.ground)
        as_recorded = Findings(now, status, offsets, np.zeros_like(reshaped), reshaped)
        return self.outlines_in(Examined(list(features), as_recorded, stored, then))

    def outlines_in(self, examined: Examined) -> list[QgsGeometry | None]:
        """As `outlines`, without reading anything twice."""
        features, found, stored, then = examined
        now, offsets = found.signatures, found.offsets
        is_new = (found.has(Status.ADDED) | (found.status == NO_STATUS)).tolist()
        is_stored = np.isfinite(then[:, 0]).tolist()
        outlines: list[QgsGeometry | None] = []
        for row, (feature, (_, wkb, _)) in enumerate(zip(features, stored)):
            if is_new[row] or (not wkb and found.reshaped[row]):
                shape = None
            elif is_stored[row] and wkb:
                shape = from_wkb(wkb)
            else:
                shape = feature.geometry()
                if np.isfinite(then[row, 0] + now[row, 0]):
                    shape.translate(*(then[row] - now[row])[CENTRE])
                elif offsets[row].any() and not shape.isEmpty():
                    shape.translate(*self.ground.to_units(*corner_of(shape), *-offsets[row]))
            outlines.append(shape)
        return outlines

    def noticing(self, batches: Iterable[list[QgsFeature]]) -> Iterator[Examined]:
        """The same features, with fields that tell of edits that were made without RoofPin."""
        finder = EditFinder(self.ground)
        for batch in batches:
            keys, texts = (self.column(batch, name) for name in (fields.SOURCE_ID, fields.ORIGINAL))
            stored, now, then = self._compared(batch, texts)
            found = finder.examine(
                now, then, list(zip(keys, texts)), self._status(batch), self.offsets(batch)
            )
            for row in np.flatnonzero(found.edited).tolist():
                values = edited_values(STATUSES[found.status[row]], found.offsets[row])
                for name in values.keys() & self._index.keys():
                    batch[row].setAttribute(self._index[name], values[name])
            then[found.edited & found.has(Status.ADDED)] = np.nan  # it was another's
            yield Examined(batch, found, stored, then)

    def _status(self, features: Sequence[QgsFeature]) -> NDArray[np.uint8]:
        return np.array(list(map(status_code, self.column(features, fields.STATUS))), np.uint8)

    def _compared(
        self, features: Sequence[QgsFeature], texts: Sequence[object]
    ) -> tuple[list[Stored], Signatures, Signatures]:
        """What `rp_orig` holds, and the signatures of the outlines as they are and as they were."""
        now, stored = signatures(one.geometry() for one in features), list(map(self._stored, texts))
        return stored, now, originals.plausible(originals.signatures_in(stored), now)

    def _stored(self, text: object) -> Stored:
        """In the layer's CRS, which is another if the result was reprojected."""
        stored = originals.decode(text)
        if stored.crs in ("", self._code):
            return stored
        if stored.crs not in self._transforms:
            source = QgsCoordinateReferenceSystem(stored.crs)
            self._transforms[stored.crs] = QgsCoordinateTransform(source, self._crs, self._context)
        transform, shape = self._transforms[stored.crs], from_wkb(stored.wkb)
        if transform.isShortCircuited():
            return stored
        try:
            shape.transform(transform)
        except QgsCsException:
            return Stored()
        return Stored(self._code, shape.asWkb().data())


def signatures(shapes: Iterable[QgsGeometry]) -> Signatures:
    return signatures_of([shape.asWkb().data() for shape in shapes])


def from_wkb(wkb: bytes | None) -> QgsGeometry:
    shape = QgsGeometry()
    if wkb:
        shape.fromWkb(wkb)
    return shape
