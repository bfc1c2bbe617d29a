"""Moving the original layer's features to where the review put them."""

from __future__ import annotations

import collections
import functools
import math
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, Callable

from qgis.core import (
    NULL,
    QgsCoordinateTransformContext,
    QgsFeature,
    QgsFeatureRequest,
    QgsFeedback,
    QgsGeometry,
    QgsSpatialIndex,
    QgsVectorLayer,
    QgsVectorLayerFeatureSource,
    QgsWkbTypes,
)

from ...core.api import fields
from ...core.api.errors import InputError
from ..align.record import record_of
from ..engine import check_cancelled
from ..footprints import Footprints
from ..ground import ground_of
from ..review.edits import ensure, refuse_read_only, undo_step
from .choice import Choice, request_for

# Metres by which a shape may differ and still be the same: the error of undoing an offset.
_SAME, _SAME_PER_METRE = 0.002, 0.0005
_TOUCHING, _SHORTEST_WALL = 0.1, 0.5  # metres, as Align has them


@dataclass(frozen=True)
class Move:
    """One feature of the result. `unit` is a metre in the layer's CRS."""

    feature: QgsFeature
    offset: tuple[float, float]
    before: QgsGeometry
    unit: float

    @property
    def tolerance(self) -> float:
        return (_SAME + _SAME_PER_METRE * math.hypot(*self.offset)) * self.unit


@dataclass
class Plan:
    """
    Attributes:
        moves: each original feature as it was read, with its new geometry.
        refused: ids in the result whose original was reshaped, moved or deleted since the run.
        held: ids in the result that stay because they share a wall with one of those.
        cut_off: ids in the result that stay because their terrace is not all in the result.
    """

    moves: list[tuple[QgsFeature, QgsGeometry]] = field(default_factory=list)
    refused: list[int] = field(default_factory=list)
    held: list[int] = field(default_factory=list)
    cut_off: list[int] = field(default_factory=list)
    in_place: int = 0


class Application:
    """Make it on the layers' thread, `plan` on any, then `apply` on theirs again."""

    def __init__(
        self,
        result: QgsVectorLayer,
        original: QgsVectorLayer,
        context: QgsCoordinateTransformContext,
        choice: Choice = Choice.CONFIRMED,
    ) -> None:
        if not fields.is_result(result.fields().names()) or fields.is_result(
            original.fields().names()
        ):
            raise InputError("Choose a result of Align, and the layer that it was made from.")
        if original.crs() != result.crs():
            raise InputError(
                f"{original.name()} and {result.name()} differ in CRS, so the one was not made "
                "from the other; choose the original layer."
            )
        refuse_read_only(original)
        self._original, self._originals = original, Footprints(original, context)
        self._keyed = bool(original.primaryKeyAttributes())
        self._result = QgsVectorLayerFeatureSource(result)
        self._request = request_for(choice, result.fields())
        self._ground = ground_of(result.crs(), context)
        record = record_of(result)
        self._keeps_walls = record is None or record.options.keep_walls
        self._unfiltered = None
        if original.subsetString():
            whole = original.clone()
            whole.setSubsetString("")
            self._unfiltered = Footprints(whole, context)
        self._shared = [n for n in original.fields().names() if n in result.fields().names()]

    def plan(self, feedback: QgsFeedback | None = None) -> Plan:
        by_id = {f.id(): f for batch in self._originals.batches(feedback) for f in batch}
        by_key = {str(self._originals.source_id(f)): f for f in by_id.values()}
        by_place: QgsSpatialIndex | None = None
        plan, matched, refused = Plan(), [], []
        for move in self._moves(self._request, feedback):
            if not any(move.offset):
                continue
            key = move.feature[fields.SOURCE_ID]
            if self._keyed and key not in (None, NULL):
                candidates = [by_key[str(key)]] if str(key) in by_key else []
            else:
                # Without a key, ids are row numbers, which change as rows are deleted or sorted.
                by_place = by_place or _index(list(by_id.values()))
                area = move.before.boundingBox()
                area.combineExtentWith(move.feature.geometry().boundingBox())
                candidates = [by_id[fid] for fid in by_place.intersects(area) if fid in by_id]
                candidates.sort(key=functools.partial(self._unlikeness, move.feature))
            target = _first_like(candidates, move.before, move.tolerance)
            if target is not None and by_id.pop(target.id(), None) is not None:
                matched.append((move, target))
            elif _first_like(candidates, move.feature.geometry(), move.tolerance) is not None:
                plan.in_place += 1
            else:
                refused.append(move)
        movable = [move for move, _ in matched]
        held = _joined_to(refused, movable)
        cut_off = _joined_to(self._beside_strangers(movable, by_id, feedback), movable) - held
        plan.refused = [move.feature.id() for move in refused]
        plan.held, plan.cut_off, staying = sorted(held), sorted(cut_off), held | cut_off
        plan.moves = [
            (t, m.feature.geometry()) for m, t in matched if m.feature.id() not in staying
        ]
        return plan

    def apply(self, plan: Plan) -> None:
        """One undo step in the original's edit buffer. Saving is left to the analyst."""
        layer, planned = self._original, {target.id(): target for target, _ in plan.moves}
        if not planned:
            return
        request = QgsFeatureRequest().setFilterFids(list(planned)).setNoAttributes()
        still_there = sum(
            now.geometry().asWkb() == planned[now.id()].geometry().asWkb()
            for now in layer.getFeatures(request)
        )
        if still_there < len(planned):
            raise InputError(f"{layer.name()} changed while it was being checked; apply again.")
        with undo_step(layer, f"Align {len(planned):,} buildings"):
            for target, geometry in plan.moves:
                # True keeps fields whose default applies on update from being written too.
                ensure(layer.changeGeometry(target.id(), geometry, True), layer)

    def _moves(self, request: QgsFeatureRequest, feedback: QgsFeedback | None) -> list[Move]:
        with closing(self._result.getFeatures(request)) as chosen:
            features, moves = list(chosen), []
        for feature in features:
            check_cancelled(feedback)
            offset = feature[fields.DX] or 0.0, feature[fields.DY] or 0.0
            before = QgsGeometry(feature.geometry())
            if not before.isEmpty():
                corner = before.vertexAt(0)
                way = offset if any(offset) else (1.0, 0.0)
                x, y = self._ground.to_units(corner.x(), corner.y(), *way)
                if any(offset):
                    before.translate(-x, -y)
                moves.append(Move(feature, offset, before, math.hypot(x, y) / math.hypot(*way)))
        return moves

    def _beside_strangers(
        self, moves: list[Move], staying: dict[int, QgsFeature], feedback: QgsFeedback | None
    ) -> list[Move]:
        """Those that share a wall with a building that the result lacks, as when a selection or a
        filter cut a terrace. Buildings that the result holds apart were parted on purpose."""
        if not self._keeps_walls or not moves:
            return []
        if self._unfiltered is not None:
            staying = {f.id(): f for batch in self._unfiltered.batches(feedback) for f in batch}
        by_place, walls = _index(list(staying.values())), []
        for move in moves:
            check_cancelled(feedback)
            near = by_place.intersects(move.before.boundingBox().buffered(_TOUCHING * move.unit))
            walls += [(move, staying[fid]) for fid in near if _share_wall(move, staying[fid])]
        is_known = self._membership(feedback) if walls else None
        return [move for move, neighbour in walls if is_known and not is_known(neighbour)]

    def _membership(self, feedback: QgsFeedback | None) -> Callable[[QgsFeature], bool]:
        """Whether a feature of the original is in the result, with whatever status."""
        members = self._moves(QgsFeatureRequest(), feedback)
        keys = {str(move.feature[fields.SOURCE_ID]) for move in members} if self._keyed else set()
        by_place = QgsSpatialIndex()
        for number, move in enumerate(members):
            by_place.addFeature(number, move.before.boundingBox())

        def is_known(feature: QgsFeature) -> bool:
            near = (members[n] for n in by_place.intersects(feature.geometry().boundingBox()))
            return str(self._originals.source_id(feature)) in keys or any(
                _first_like([feature], move.before, move.tolerance) is not None for move in near
            )

        return is_known

    def _unlikeness(self, moved: QgsFeature, original: QgsFeature) -> tuple[int, bool]:
        """Tells apart features that were drawn on top of each other."""
        differing = sum(original[name] != moved[name] for name in self._shared)
        return differing, original.id() != moved[fields.SOURCE_ID]


def _index(features: list[QgsFeature]) -> QgsSpatialIndex:
    index = QgsSpatialIndex()
    for feature in features:
        index.addFeature(feature)
    return index


def _first_like(
    features: list[QgsFeature], shape: QgsGeometry, tolerance: float
) -> QgsFeature | None:
    """Formats differ in where a ring starts and which way it runs, so neither counts."""
    for feature in features:
        geometry = feature.geometry()
        if 0 <= geometry.hausdorffDistance(shape) <= tolerance and _zm(geometry) == _zm(shape):
            return feature
    return None


def _zm(geometry: QgsGeometry) -> set[Any]:
    kind = geometry.wkbType()
    if not (QgsWkbTypes.hasZ(kind) or QgsWkbTypes.hasM(kind)):
        return set()
    return {(repr(vertex.z()), repr(vertex.m())) for vertex in geometry.vertices()}


def _share_wall(move: Move, neighbour: QgsFeature) -> bool:
    own, other = (QgsGeometry(s.constGet().boundary()) for s in (move.before, neighbour.geometry()))
    alongside = own.intersection(other.buffer(_TOUCHING * move.unit, 2))
    return alongside.length() >= _SHORTEST_WALL * move.unit


def _joined_to(staying: list[Move], others: list[Move]) -> set[int]:
    """The ids of those `others` that moved as one with a building that stays, and touch it."""
    alike = collections.defaultdict(list)
    for move in others:
        alike[move.offset].append(move)
    held, frontier, indexes = set(), list(staying), {}
    by_id = {move.feature.id(): move for move in others}
    while frontier:
        move = frontier.pop()
        if move.offset not in indexes:
            indexes[move.offset] = _index([other.feature for other in alike[move.offset]])
        shape, reach = move.feature.geometry(), _TOUCHING * move.unit
        for fid in indexes[move.offset].intersects(shape.boundingBox().buffered(reach)):
            if fid not in held and shape.distance(by_id[fid].feature.geometry()) <= reach:
                held.add(fid)
                frontier.append(by_id[fid])
    return held
