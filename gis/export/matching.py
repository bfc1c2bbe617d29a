"""Finding each building of a result in the original layer, as that is now."""

from __future__ import annotations

import collections
import functools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from qgis.core import (
    QgsFeature,
    QgsGeometry,
    QgsRectangle,
    QgsSpatialIndex,
    QgsWkbTypes,
)

from ...core.api import fields
from ...core.api.statuses import NO_STATUS, STATUSES, Status
from ...core.pipeline.align.signatures import BOUNDS, alike, digests_of
from ...core.pipeline.work import Work
from ..align.originals import Examined, Originals, signatures
from ..footprints import Footprints
from ..review.edits import paced

# Metres by which a shape may differ and still be the same: the error of undoing an offset.
_SAME, _SAME_PER_METRE = 0.002, 0.0005


@dataclass(eq=False)
class Member:
    """One building of the result.

    Attributes:
        before: its original outline, if it has one that is known in full.
        signature: that of the original outline; NaN if there is none.
        digest: names its present outline.
        applied: digests of the outlines that Apply has given it.
        unit: a metre in the layer's CRS.
    """

    feature: QgsFeature
    status: Status
    offset: tuple[float, float]
    reshaped: bool
    before: QgsGeometry | None
    signature: NDArray[np.float64]
    digest: str
    applied: list[str]
    unit: float

    def __post_init__(self) -> None:
        self.id: int = self.feature.id()
        self.shape: QgsGeometry = self.feature.geometry()
        source_id = self.feature[fields.SOURCE_ID]
        self.key = str(source_id) if isinstance(source_id, (int, float, str)) else None

    def is_like(self, one: QgsGeometry, other: QgsGeometry) -> bool:
        """Formats differ in where a ring starts and which way it runs, so neither counts."""
        if one.asWkb() == other.asWkb():
            return True
        tolerance = (_SAME + _SAME_PER_METRE * math.hypot(*self.offset)) * self.unit
        if not one.boundingBox().buffered(tolerance).contains(other.boundingBox()):
            return False
        return 0 <= one.hausdorffDistance(other) <= tolerance and _zm(one) == _zm(other)


def read_members(batches: Iterable[Examined], originals: Originals) -> list[Member]:
    """Those that have an outline and a status."""
    members = []
    for batch in batches:
        found, outlines = batch.found, originals.outlines_in(batch)
        is_usable = np.isfinite(found.signatures[:, 0]) & (found.status != NO_STATUS)
        applied = originals.column(batch.features, fields.APPLIED)
        codes, offsets = found.status.tolist(), found.offsets.tolist()
        (west, south), digests = found.signatures[:, :2].T.tolist(), digests_of(found.signatures)
        reshaped = (found.reshaped & np.isfinite(batch.then[:, 0])).tolist()
        members += [
            Member(
                batch.features[row],
                STATUSES[codes[row]],
                tuple(offsets[row]),
                reshaped[row],
                outlines[row],
                batch.then[row],
                digests[row],
                (applied[row] or "").split(),
                math.hypot(*originals.ground.to_units(west[row], south[row], 1, 0)),
            )
            for row in np.flatnonzero(is_usable & ~found.has(Status.SKIPPED)).tolist()
        ]
    return members


class Match(NamedTuple):
    """
    Attributes:
        target: the member's feature in the original layer, if it is found.
        is_ours: that has the original outline or one that Apply gave it, and not somebody else's.
        in_place: it has the member's present outline.
    """

    target: QgsFeature | None = None
    is_ours: bool = False
    in_place: bool = False


class Matcher:
    """Each feature of the original layer goes to one member at most."""

    def __init__(self, original: Footprints, keyed: bool, result: Footprints, work: Work) -> None:
        self._work, self._ground = work, result.originals.ground
        self._features: dict[int, QgsFeature] = {}
        for batch in original.batches(None):
            work.check()
            self._features.update((feature.id(), feature) for feature in batch)
        self.unclaimed = dict(self._features)
        self.by_key = {str(original.source_id(f)): f for f in self._features.values() if keyed}
        self._keyed = keyed
        self._shared = [name for name in original.fields.names() if name in result.fields.names()]

    def match(self, members: Iterable[Member]) -> dict[Member, Match]:
        matches = {}
        added_last = sorted(members, key=lambda member: member.status is Status.ADDED)
        for member in paced(added_last, len(added_last), self._work):
            match = matches[member] = self._match(member)
            if match.target is not None:
                self.unclaimed.pop(match.target.id(), None)
        return matches

    def unclaimed_near(self, area: QgsRectangle) -> list[QgsFeature]:
        found = self._by_place.intersects(area) if self.unclaimed else []
        return [self.unclaimed[fid] for fid in found if fid in self.unclaimed]

    def _match(self, member: Member) -> Match:
        # Without a key, ids are row numbers, which change as rows are deleted or sorted.
        by_key = self._keyed and member.key is not None and member.status is not Status.ADDED
        candidates = self._with_key(member) if by_key else self._around(member)
        for feature in candidates:
            shape = feature.geometry()
            in_place = member.is_like(shape, member.shape)
            if in_place or self._is_original(member, shape) or self._was_applied(member, shape):
                return Match(feature, True, in_place)
        return Match(candidates[0] if by_key and candidates else None)

    def _with_key(self, member: Member) -> list[QgsFeature]:
        feature = self.by_key.get(str(member.key))
        return [feature] if feature is not None and feature.id() in self.unclaimed else []

    def _around(self, member: Member) -> list[QgsFeature]:
        """The likeliest first, which tells apart features that were drawn on top of each other."""
        area = member.shape.boundingBox()
        if member.before is not None:
            area.combineExtentWith(member.before.boundingBox())
        elif np.isfinite(member.signature[0]):
            area.combineExtentWith(QgsRectangle(*member.signature[BOUNDS]))
        earlier = (fid for digest in member.applied for fid in self._by_digest[digest])
        features = self.unclaimed_near(area) + [
            self.unclaimed[i] for i in earlier if i in self.unclaimed
        ]

        def unlikeness(feature: QgsFeature) -> tuple[int, bool]:
            differing = sum(feature[name] != member.feature[name] for name in self._shared)
            return differing, str(feature.id()) != member.key

        return sorted(features, key=unlikeness) if len(features) > 1 else features

    def _is_original(self, member: Member, shape: QgsGeometry) -> bool:
        if member.before is not None:
            return member.is_like(shape, member.before)
        same = alike(signatures([shape]), member.signature, self._ground)[0]
        return member.status is not Status.ADDED and bool(same)

    def _was_applied(self, member: Member, shape: QgsGeometry) -> bool:
        return bool(member.applied) and digests_of(signatures([shape]))[0] in member.applied

    @functools.cached_property
    def _by_place(self) -> QgsSpatialIndex:
        return spatial_index(self._features.values())

    @functools.cached_property
    def _by_digest(self) -> dict[str, list[int]]:
        ids = collections.defaultdict(list)
        shapes = (feature.geometry() for feature in self._features.values())
        for fid, digest in zip(self._features, digests_of(signatures(shapes))):
            ids[digest].append(fid)
        return ids


def spatial_index(features: Iterable[QgsFeature]) -> QgsSpatialIndex:
    index = QgsSpatialIndex()
    for feature in features:
        index.addFeature(feature)
    return index


def _zm(geometry: QgsGeometry) -> set[Any]:
    kind = geometry.wkbType()
    if not (QgsWkbTypes.hasZ(kind) or QgsWkbTypes.hasM(kind)):
        return set()
    return {(repr(vertex.z()), repr(vertex.m())) for vertex in geometry.vertices()}
