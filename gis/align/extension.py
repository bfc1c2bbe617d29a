"""Adding a district to a result that already holds others."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence

import numpy as np
from qgis.core import (
    QgsCoordinateTransformContext,
    QgsFeature,
    QgsFeedback,
    QgsFields,
    QgsProcessingFeedback,
    QgsProject,
    QgsVectorLayer,
)

from ...core.api import fields
from ...core.api.errors import InputError, OutputError
from ...core.api.statuses import OPEN, PLACED, SURE, Status
from ...core.pipeline.align.summary import Summary
from ..engine import engine_work
from ..export.apply import refuse_mismatch
from ..export.matching import Matcher, Member, read_members
from ..export.walls import joined_to, neighbours_by_wall
from ..footprints import Footprints
from ..ground import corner_of
from ..output import Sink
from ..review.edits import as_type, refuse_read_only
from ..review.keeper import Keeper
from ..review.layers import original_of
from ..review.migration import migrate
from ..review.readers import close_readers
from .originals import Originals
from .record import record_of
from .run import LayerAlignment

_AGREEING_METRES = 0.5  # the rest of a terrace that has to move further than this goes to review


class Extension:
    """Make it and `append` on the layers' thread, and `run` it on any in between.

    What the result holds already is not touched.
    """

    def __init__(
        self,
        result: QgsVectorLayer,
        original: QgsVectorLayer,
        context: QgsCoordinateTransformContext,
    ) -> None:
        refuse_mismatch(result, original)
        if original_of(result, QgsProject.instance()) not in (None, original):
            raise InputError(f"{result.name()} was made from another layer; choose a new result.")
        refuse_read_only(result)
        migrate(result)
        record = record_of(result)
        self.layer, self._keeps_walls = result, record is None or record.options.keep_walls
        self._result, self._original = Footprints(result, context), Footprints(original, context)
        self._source = result.source()
        self._keyed = bool(original.primaryKeyAttributes())
        self._members: list[Member] = []
        self._features: list[QgsFeature] = []

    def run(self, alignment: LayerAlignment, feedback: QgsProcessingFeedback) -> Summary:
        """Align those of its footprints that the result lacks."""
        alignment.footprints.narrow_to(self._missing(alignment.footprints.chosen, feedback))
        return alignment.run(self._open_sink, feedback)[1]

    def append(self) -> None:
        """Straight into the file or table, so that unsaved decisions stay as they are."""
        layer, provider = self.layer, self.layer.dataProvider()
        keys, features = provider.pkAttributeIndexes(), []
        taken = {at: provider.uniqueValues(at) for at in keys}
        for given in self._features:
            feature, values = QgsFeature(provider.fields()), given.attributeMap()
            feature.setGeometry(as_type(layer.wkbType(), given.geometry()))
            for at, name in enumerate(provider.fields().names()):
                # An added building may have got this key. `rp_src_id` still holds it.
                if name in values and not (at in keys and values[name] in taken[at]):
                    feature.setAttribute(at, values[name])
            features.append(feature)
        features.sort(key=lambda feature: not all(feature.attribute(at) for at in keys))
        close_readers(layer)
        if not provider.addFeatures(features)[0]:
            raise OutputError(f"{layer.name()} refused the buildings ({provider.lastError()}).")
        layer.updateExtents()
        layer.dataChanged.emit()
        layer.triggerRepaint()
        Keeper.of(layer).grown.emit()

    def _missing(self, chosen: Sequence[int] | None, feedback: QgsFeedback) -> list[int]:
        """The ids of the chosen features of the original, or of all, that the result lacks."""
        work = engine_work(feedback)
        self._members = read_members(self._result.examined(work), self._result.originals)
        matcher = Matcher(self._original, self._keyed, self._result, work)
        matcher.match(self._members)
        lacking = [
            fid for fid, feature in matcher.unclaimed.items() if feature.geometry().area() > 0
        ]
        missing = sorted(lacking if chosen is None else set(lacking).intersection(chosen))
        if not missing:
            raise InputError(f"{self._result.name} holds these buildings already; choose others.")
        return missing

    @contextlib.contextmanager
    def _open_sink(self, sink_fields: QgsFields, *_: object, **__: object) -> Iterator[Sink]:
        def add(features: list[QgsFeature]) -> None:
            for feature in features:
                feature.setFields(sink_fields, False)
            self._features += features

        yield Sink(add, self._source)
        if self._keeps_walls:
            originals = Originals(sink_fields, self._result.crs, self._result.context)
            self._mend_terraces(read_members(originals.noticing([self._features]), originals))

    def _mend_terraces(self, new: list[Member]) -> None:
        """The rest of a terrace that an earlier district cut goes where its first part is."""
        standing = [member for member in self._members if member.status in (*OPEN, *PLACED)]
        waiting = {member for member in new if member.status in OPEN}
        for member, first in neighbours_by_wall(list(waiting), standing):
            if member not in waiting or member.offset == first.offset:
                continue
            corner, move = corner_of(first.shape), np.subtract(first.offset, member.offset)
            shift = self._result.originals.ground.to_units(*corner, *move)
            agrees = np.hypot(*move) < _AGREEING_METRES and first.status in (*SURE, *PLACED)
            for part in joined_to([member], waiting):
                waiting.remove(part)
                part.shape.translate(*shift)
                part.feature.setGeometry(part.shape)
                part.feature[fields.DX], part.feature[fields.DY] = first.offset
                if not agrees:
                    part.feature[fields.STATUS] = Status.REVIEW.value
