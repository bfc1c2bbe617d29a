"""Making the original layer what the review made of it."""

from __future__ import annotations

import itertools

from qgis.core import (
    QgsCoordinateTransformContext,
    QgsFeedback,
    QgsGeometry,
    QgsVariantUtils,
    QgsVectorLayer,
    QgsWkbTypes,
)

from ...core.api import fields
from ...core.api.errors import InputError
from ...core.api.statuses import Status
from ...core.pipeline.work import Work
from ..align.record import record_of
from ..align.schema import new_field
from ..engine import engine_work
from ..footprints import Footprints
from ..garbage import without_collecting
from ..output.crs import full_wkt, same_crs
from ..review.edits import (
    Change,
    as_type,
    covers_most_of,
    ensure,
    paced,
    refuse_read_only,
    undo_step,
    write_changes,
)
from ..review.keeper import Keeper
from ..review.readers import close_readers
from .choice import Choice, chosen
from .lacking import lacking_buildings
from .matching import Match, Matcher, Member, read_members, spatial_index
from .plan import ApplyPlan, ForGone, GonePolicy
from .walls import beside_strangers, joined_to

_REMEMBERED_OUTLINES = 20  # of each building; their digests fit a Shapefile's field
_REMEMBERED_AT_ONCE = 10_000  # buildings


class Application:
    """Make it on the layers' thread, `plan` on any, then `apply` on theirs again."""

    def __init__(
        self,
        result: QgsVectorLayer,
        original: QgsVectorLayer,
        context: QgsCoordinateTransformContext,
        choice: Choice = Choice.TRUSTED,
        gone: GonePolicy | None = None,
    ) -> None:
        refuse_mismatch(result, original)
        refuse_read_only(original)
        self._result_layer, self._result = result, Footprints(result, context)
        self._layer, self._original = original, Footprints(original, context)
        self._choice, self._gone = choice, gone or GonePolicy()
        self._flag = self._flag_value() if self._gone.action is ForGone.FLAG else None
        self._keys = [original.fields().at(at).name() for at in original.primaryKeyAttributes()]
        self._result_keys = [result.fields().at(at).name() for at in result.primaryKeyAttributes()]
        self._type = original.wkbType()
        self._holds_parts = QgsWkbTypes.isMultiType(self._type) or not self._type
        record = record_of(result)
        self._keeps_walls = record is None or record.options.keep_walls
        self._unfiltered = None
        if original.subsetString():
            whole = original.clone()
            whole.setSubsetString("")
            self._unfiltered = Footprints(whole, context)

    @without_collecting()
    def plan(self, feedback: QgsFeedback | None = None) -> ApplyPlan:
        work = engine_work(feedback)
        reading = work.stage("Reading the result", 0, 0.5)
        members = read_members(self._result.examined(reading), self._result.originals)
        features = chosen(self._choice, [member.feature for member in members], self._result.fields)
        wanted = {feature.id() for feature in features}
        matching = work.stage("Matching features", 0.5, 0.9)
        matcher = Matcher(self._original, bool(self._keys), self._result, matching)
        matches = matcher.match(members)
        parents = {m.key: m for m in members if m.key is not None and m.status is not Status.ADDED}
        plan, refused, merged = ApplyPlan(for_gone=self._gone.action), [], []
        for member, match in matches.items():
            if member.status is Status.MERGED:
                merged.append(member)
            elif member.status is Status.GONE and self._gone.action is not ForGone.LEAVE:
                if match.is_ours:
                    plan.gone[member] = match.target
                elif match.target is not None:
                    refused.append(member)
            elif member.id not in wanted and not _must_return(member, match):
                plan.left[member.status] += 1
            elif match.in_place or (member.status is Status.UNCHANGED and not match.is_ours):
                plan.in_place += 1
            elif not self._fits(member.shape):
                raise InputError(
                    f"Building {member.id} has several parts, which {self._original.name} cannot "
                    "hold; split it in the result."
                )
            elif match.is_ours:
                plan.moves[member] = match.target
            elif member.status is Status.ADDED and not _is_drawn_already(member, matcher):
                parent = parents.get(member.key or "")
                plan.inserts[member] = self._attributes(member, parent, matches)
            else:
                refused.append(member)

        if self._unfiltered is not None:
            matcher = Matcher(self._unfiltered, bool(self._keys), self._result, matching)
            matcher.match(members)
        plan.lacking = lacking_buildings(matcher, matches)
        self._hold_back(plan, refused, _survivors(merged, members), matches, matcher)
        plan.edits = self._edits(plan, work.stage("Preparing the changes", 0.9, 1))
        return plan

    @without_collecting()
    def apply(self, plan: ApplyPlan, feedback: QgsFeedback | None = None) -> None:
        """One undo step in the original's edit buffer, or none if it is cancelled. Saving is left
        to the analyst."""
        if plan.is_empty:
            return
        layer, work = self._layer, engine_work(feedback)
        needs_field = plan.for_gone is ForGone.FLAG and bool(plan.gone)
        with undo_step(layer, f"Update {len(plan.edits):,} buildings"):
            if needs_field and layer.fields().lookupField(self._gone.field) < 0:
                ensure(layer.addAttribute(new_field(self._gone.field, str)), layer)
            write_changes(layer, plan.edits, work.part(0, 0.6))
            self._remember([*plan.moves, *plan.inserts], work.part(0.6, 1))

    def _edits(self, plan: ApplyPlan, work: Work) -> list[Change]:
        flags = plan.for_gone is ForGone.FLAG
        flag = {self._gone.field: self._flag} if flags else {}
        moves = paced(plan.moves.items(), len(plan.moves), work)
        return [
            *(Change(t.id(), {}, as_type(self._type, m.shape), was=t.geometry()) for m, t in moves),
            *(
                Change(None, values, as_type(self._type, m.shape))
                for m, values in plan.inserts.items()
            ),
            *(Change(t.id(), deletes=True, was=t.geometry()) for t in plan.merged.values()),
            *(
                Change(t.id(), flag, deletes=not flags, was=t.geometry())
                for t in plan.gone.values()
            ),
        ]

    def _hold_back(
        self,
        plan: ApplyPlan,
        refused: list[Member],
        survivors: dict[Member, Member | None],
        matches: dict[Member, Match],
        matcher: Matcher,
    ) -> None:
        """A terrace, a split and a merge are applied whole or not at all."""
        blocked = [m for m in survivors if not matches[m].is_ours and matches[m].target is not None]
        changing = [*plan.moves, *plan.inserts]
        held = {member for member in changing if member in map(survivors.get, blocked)}
        held |= joined_to([*refused, *held], changing)
        cut_off = set()
        if self._keeps_walls and matcher.unclaimed:
            cut_off = joined_to(beside_strangers(plan.moves, matcher), changing) - held
        plan.refused = [member.id for member in (*refused, *blocked)]
        plan.held, plan.cut_off = (sorted(m.id for m in some) for some in (held, cut_off))
        for member in held | cut_off:
            plan.moves.pop(member, None)
            plan.inserts.pop(member, None)
        for member, survivor in survivors.items():
            covered = survivor in plan.moves or survivor in plan.inserts
            if matches[member].is_ours and (covered or (survivor and matches[survivor].in_place)):
                plan.merged[member] = matches[member].target
            elif matches[member].is_ours:
                plan.left[member.status] += 1

    def _attributes(
        self, added: Member, parent: Member | None, matches: dict[Member, Match]
    ) -> dict[str, object]:
        """A part has its building's values in the original, but for those that it was given."""
        names, given = self._original.fields.names(), added.feature.attributeMap()
        whole = matches[parent].target if parent else None
        values = {} if whole is None else {n: whole[n] for n in names if n not in self._keys}
        inherited = parent.feature.attributeMap() if parent else {}
        for at, name in fields.own_columns(names).items():
            is_own = name not in inherited or given[name] != inherited[name] or whole is None
            if name in given and name not in self._result_keys and is_own:
                values[names[at]] = given[name]
        return {name: value for name, value in values.items() if not QgsVariantUtils.isNull(value)}

    def _fits(self, shape: QgsGeometry) -> bool:
        return self._holds_parts or shape.constGet().partCount() <= 1

    def _flag_value(self) -> object:
        layer_fields, policy = self._layer.fields(), self._gone
        index = layer_fields.lookupField(policy.field)
        if not policy.field or index in self._layer.primaryKeyAttributes():
            raise InputError("Name a field for the gone buildings that is not the layer's key.")
        try:
            return (
                policy.value
                if index < 0
                else layer_fields.at(index).convertCompatible(policy.value)
            )
        except ValueError:
            raise InputError(
                f"{policy.field} cannot hold {policy.value}; give another value."
            ) from None

    def _remember(self, members: list[Member], work: Work) -> None:
        """Note the outlines in the result, so that the next Apply knows them for its own.

        They go past the edit buffer where they can: this is nothing to undo or to discard.
        """
        layer = self._result_layer
        index = layer.dataProvider().fields().lookupField(fields.APPLIED)
        if index < 0 or layer.readOnly():
            return
        texts = {
            one.id: " ".join(list(dict.fromkeys([one.digest, *one.applied]))[:_REMEMBERED_OUTLINES])
            for one in members
        }
        buffer = layer.editBuffer()
        unsaved = [fid for fid in texts if buffer is not None and buffer.isFeatureAdded(fid)]
        if unsaved:
            Keeper.of(layer).write(
                "Apply", [Change(i, {fields.APPLIED: texts.pop(i)}) for i in unsaved]
            )
        close_readers(layer)
        values = ((fid, {index: text}) for fid, text in paced(texts.items(), len(texts), work))
        while some := dict(itertools.islice(values, _REMEMBERED_AT_ONCE)):
            layer.dataProvider().changeAttributeValues(some)


def refuse_mismatch(result: QgsVectorLayer, original: QgsVectorLayer) -> None:
    if not fields.is_result(result.fields().names()) or fields.is_result(original.fields().names()):
        raise InputError("Choose a result of Align, and the layer that it was made from.")
    if result.subsetString():
        raise InputError(f"{result.name()} is filtered, so part of it is hidden; clear its filter.")
    middle = original.extent().center()
    if not same_crs(full_wkt(original.crs()), full_wkt(result.crs()), (middle.x(), middle.y())):
        raise InputError(
            f"{original.name()} and {result.name()} differ in CRS, so the one was not made "
            "from the other; choose the original layer."
        )


def _must_return(member: Member, match: Match) -> bool:
    """Its shift was rejected after an earlier Apply had made it."""
    is_back = member.status is Status.REJECTED and not any(member.offset)
    return is_back and match.is_ours and not match.in_place


def _is_drawn_already(added: Member, matcher: Matcher) -> bool:
    """By somebody else, or by an earlier Apply and then changed."""
    near = matcher.unclaimed_near(added.shape.boundingBox())
    return any(covers_most_of(feature.geometry(), added.shape) for feature in near)


def _survivors(merged: list[Member], members: list[Member]) -> dict[Member, Member | None]:
    """For each merged building the one that has taken its place, if one still does."""
    drawn = {
        member.id: member
        for member in (members if merged else ())
        if member.status is Status.ADDED or (member.status is Status.MANUAL and member.reshaped)
    }
    index, survivors = spatial_index(member.feature for member in drawn.values()), {}
    for member in merged:
        near = (drawn[fid] for fid in index.intersects(member.shape.boundingBox()))
        survivors[member] = next((m for m in near if covers_most_of(m.shape, member.shape)), None)
    return survivors
