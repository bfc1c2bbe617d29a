"""What an edit with one of QGIS's own tools says about the buildings."""

from __future__ import annotations

import numpy as np
from qgis.core import QgsFeature

from ...core.api import fields
from ...core.api.statuses import DECIDED, How, Status
from ...core.pipeline.align.signatures import differences
from ..align.originals import Originals, edited_values, signatures
from .edits import Change, covers_most_of
from .stamps import stamp

Features = dict[int, QgsFeature]
# What a building keeps, whichever values a merge has given it.
_IDENTITY = (fields.SOURCE_ID, fields.SAMPLE, fields.APPLIED)


class HandEdit:
    """One edit, given by the features that it touched as they were `before` and are `after`."""

    def __init__(
        self, before: Features, after: Features, originals: Originals, room: int | None
    ) -> None:
        self._before, self._after, self._originals, self._room = before, after, originals, room
        # A feature that has lost its whole geometry is as good as deleted.
        left = {
            fid
            for fid, feature in after.items()
            if fid in before and (_has_area(feature) or not _has_area(before[fid]))
        }
        self._deleted, self._new = (
            sorted(before.keys() - left),
            sorted(after.keys() - before.keys()),
        )
        self._redrawn = [
            fid for fid in left if before[fid].geometry().asWkb() != after[fid].geometry().asWkb()
        ]
        self._others = sorted(left.difference(self._redrawn))

    def as_decisions(self) -> list[Change]:
        """The same edit with its statuses and its record, to be made in its place."""
        return [*self._corrections(), *self._additions(), *self._removals(), *self._judgements()]

    def _corrections(self) -> list[Change]:
        old, new = ([side[fid] for fid in self._redrawn] for side in (self._before, self._after))
        now, then = (signatures(feature.geometry() for feature in side) for side in (new, old))
        moves, _ = differences(now, then, np.zeros((len(old), 2)), self._originals.ground)
        offsets, texts = (
            self._originals.offsets(old) + moves,
            self._originals.texts(old, self._room),
        )
        changes = []
        for was, feature, offset, text in zip(old, new, offsets, texts):
            values = {
                **_changed_values(was, feature),
                **edited_values(Status.ADDED if _is_added(was) else Status.MANUAL, offset),
                **stamp(How.EDIT),
                **{name: was[name] for name in _IDENTITY},
                fields.ORIGINAL: text,
            }
            changes.append(Change(feature.id(), values, feature.geometry()))
        return changes

    def _additions(self) -> list[Change]:
        """A part that was split off keeps the `rp_src_id` of its building; a mere copy does not."""
        split = {str(self._before[fid][fields.SOURCE_ID]) for fid in self._redrawn}
        changes = []
        for feature in (self._after[fid] for fid in reversed(self._new)):
            values = dict(zip(feature.fields().names(), feature.attributes()))
            is_part = str(feature[fields.SOURCE_ID]) in split
            offset = self._originals.offsets([feature])[0] * is_part
            values.update({**edited_values(Status.ADDED, offset), **stamp(How.EDIT)})
            if not is_part:
                values[fields.SOURCE_ID] = None
            changes.append(Change(None, values, feature.geometry()))
        return changes

    def _removals(self) -> list[Change]:
        """A building of the original layer stays in the result, or Apply could not know of it."""
        grown = [self._after[fid].geometry() for fid in (*self._redrawn, *self._new)]
        deleted, changes = [self._before[fid] for fid in self._deleted], []
        for feature, original in zip(deleted, self._originals.outlines(deleted)):
            if _is_added(feature):
                changes.append(Change(feature.id(), deletes=True))
            elif any(covers_most_of(shape, feature.geometry()) for shape in grown):
                values = edited_values(Status.MERGED, self._originals.offsets([feature])[0])
                changes.append(Change(feature.id(), {**values, **stamp(How.EDIT)}))
            else:
                values = edited_values(Status.GONE, np.zeros(2))
                changes.append(Change(feature.id(), {**values, **stamp(How.EDIT)}, original))
        return changes

    def _judgements(self) -> list[Change]:
        """Values that were typed or calculated, among which may be a status."""
        changes = [
            Change(fid, _changed_values(self._before[fid], self._after[fid]))
            for fid in self._others
        ]
        judged = [change for change in changes if change.values.get(fields.STATUS) in DECIDED]
        record = stamp(How.EDIT if len(judged) == 1 else How.BULK)
        for change in judged:
            change.values.update(record)
        return [change for change in changes if change.values]


def with_heirs(before: Features, after: Features, keys: list[int]) -> Features:
    """`after`, where a new feature that has taken the place of deleted ones is one of those.

    QGIS's Merge may replace all its features by a new one, but the building should keep its key.
    """
    after = dict(after)
    lost = [one for fid, one in before.items() if fid not in after and not _is_added(one)]
    for new in [one for fid, one in after.items() if fid not in before and lost]:
        covered = [one for one in lost if covers_most_of(new.geometry(), one.geometry())]
        if covered:
            name = new[fields.SOURCE_ID]
            old = max(
                covered, key=lambda one: (one[fields.SOURCE_ID] == name, one.geometry().area())
            )
            lost.remove(old)
            heir = after[old.id()] = QgsFeature(after.pop(new.id()))
            heir.setId(old.id())
            for index in keys:
                heir.setAttribute(index, old.attribute(index))
    return after


def _changed_values(before: QgsFeature, after: QgsFeature) -> dict[str, object]:
    columns = zip(after.fields().names(), before.attributes(), after.attributes())
    return {name: new for name, old, new in columns if new != old}


def _is_added(feature: QgsFeature) -> bool:
    return feature[fields.STATUS] == Status.ADDED.value or not feature[fields.STATUS]


def _has_area(feature: QgsFeature) -> bool:
    return not feature.geometry().isEmpty()
