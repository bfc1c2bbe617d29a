"""One result layer under review.

An edit is worked out in the background, from a neighbourhood that was measured ahead of time, and
then written on the layer's thread as one undo step.
"""

from __future__ import annotations

import itertools
from concurrent.futures import Future
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Callable

import numpy as np
from numpy.typing import NDArray
from qgis.core import (
    QgsCoordinateTransformContext,
    QgsFeature,
    QgsFeedback,
    QgsGeometry,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
    QgsVectorLayerFeatureSource,
)
from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal

from ...core.api import fields
from ...core.api.errors import InputError
from ...core.api.statuses import STATUSES, How, Status
from ...core.pipeline.align.options import Options
from ...core.pipeline.align.originals import room_in
from ...core.pipeline.reading import Reading
from ...core.pipeline.work import Work
from ..align.originals import Originals, edited_values
from ..align.record import record_of
from ..background import Feedback, Worker
from ..engine import ENGINE, engine_work
from ..footprints import Footprints, batched
from ..garbage import without_collecting
from ..imagery import open_imagery
from ..vector_layers import checked_batches
from .decision import TITLES, Decision, Edit, changes_for, decided, is_mere_verdict, verdicts_for
from .edits import Change, as_type, features_by_id, paced, refuse_read_only
from .keeper import Keeper
from .layers import true_originals
from .ledger import Ledger, Lines, States, state_request
from .migration import migrate
from .neighbourhood import Neighbourhood, differ, whole_groups
from .snap import snapped
from .stamps import stamp
from .surveyor import Surveyor

_PREPARING_SHARE = 0.1  # of the time that a decision on a whole city takes


class Review(QObject):
    """Use it on the layer's thread. Only `load` may run on another, and must come first.

    Attributes:
        revision: counts the edits of the layer.
        deciding: the thread on which `imagery` may be read.
    """

    changed = pyqtSignal()  # the ledger has taken in edits, of whatever origin
    redrawn = pyqtSignal(object)  # and before that: (n, 4) bounds of what was or is now there
    outdated = pyqtSignal()  # the layer has other features now: open a new review

    def __init__(
        self, layer: QgsVectorLayer, imagery: QgsRasterLayer, context: QgsCoordinateTransformContext
    ) -> None:
        super().__init__()
        _refuse_unusable(layer)
        record = record_of(layer)
        migrate(layer)
        self.layer, self.imagery_layer, self.context = layer, imagery, context
        self._name, self._fields, self._keeper = layer.name(), layer.fields(), Keeper.of(layer)
        self.options = record.options if record else Options()
        # A run by another method, or by one shift, is not to be mixed with `auto` unasked.
        self.teaches = (self.options.method, self.options.move) == ("auto", "each")
        if self.options.model and not Path(self.options.model).is_file():
            self.options, self.teaches = replace(self.options, model=""), False
        self.originals = Originals(self._fields, layer.crs(), context)
        self.ledger: Ledger
        self.surveyor: Surveyor | None = None
        self.imagery, self._ahead_imagery = (open_imagery(imagery, context) for _ in range(2))
        ENGINE.start()
        self.deciding = Worker()
        self.feedback = Feedback()  # of all its work; cancelled when it closes
        self.work = engine_work(self.feedback)
        self.revision = 0
        self._source, self._count = QgsVectorLayerFeatureSource(layer), max(layer.featureCount(), 1)
        self._edited: set[int] = set()
        self._catch_up_soon = QTimer(self, singleShot=True, interval=0, timeout=self.catch_up)
        self._edit_signals = (
            layer.attributeValueChanged,
            layer.geometryChanged,
            layer.featureAdded,
            layer.featureDeleted,
        )
        self._listeners: list[tuple[pyqtSignal, Callable[..., None]]] = [
            *((signal, self._note_edit) for signal in self._edit_signals),
            (layer.committedFeaturesRemoved, self._note_renumbering),
            (layer.attributeDeleted, self._note_renumbering),
            (layer.subsetStringChanged, self._note_renumbering),
            (layer.dataSourceChanged, self._note_renumbering),
            (layer.crsChanged, self._note_renumbering),
            (self._keeper.grown, self._note_renumbering),
        ]
        for signal, slot in self._listeners:
            signal.connect(slot)

    @without_collecting()
    def load(self, feedback: QgsFeedback | None = None) -> Review:
        # QGIS crashes if a source is collected before an iterator that Cancel has left open.
        with closing(self._source.getFeatures(state_request(self._fields))) as features:
            checked = itertools.chain.from_iterable(checked_batches(features, self._name))
            work = engine_work(feedback)
            lines = Lines.read(batched(paced(checked, self._count, work), work), self.originals)
        self._source = None
        self.ledger = Ledger(lines, self.originals.ground)
        self.surveyor = Surveyor(
            self.ledger, self._read, self._ahead_imagery, self.options, self.work
        )
        return self

    def close(self) -> None:
        for signal, slot in self._listeners:
            signal.disconnect(slot)
        self._listeners.clear()
        self._catch_up_soon.stop()
        self.feedback.cancel()
        self.deciding.close()
        if self.surveyor is not None:
            self.surveyor.close()

    @without_collecting()
    def catch_up(self) -> None:
        """Bring the ledger up to date with the layer."""
        if self._edited and self.surveyor is not None:
            edited, self._edited = self._edited, set()
            request = state_request(self.layer.fields()).setFilterFids(list(edited))
            batches = batched(self.layer.getFeatures(request), engine_work())
            ledger, lines = self.ledger, Lines.read(batches, self.originals)
            before = ledger.lines.bounds[ledger.rows_of(list(edited))]
            ledger.update(edited, lines)
            self.redrawn.emit(np.concatenate([before, lines.bounds]))
            self.changed.emit()

    def record_outside_edits(self) -> int:
        """Give what was edited without RoofPin its status in the layer too. How many there were."""
        self.catch_up()
        lines = self.ledger.lines[self.ledger.lines.unrecorded]
        changes = [
            Change(fid, edited_values(STATUSES[status], offset))
            for fid, status, offset in zip(lines.ids.tolist(), lines.status, lines.offsets)
        ]
        self._write("Record edits made elsewhere", changes)
        self.catch_up()
        return len(changes)

    def features(self, rows: NDArray[np.int_]) -> list[QgsFeature]:
        ids = self.ledger.ids[rows].tolist()
        found = features_by_id(self.layer, ids)
        return [found[fid] for fid in ids if fid in found]

    def originals_of(self, features: list[QgsFeature]) -> list[QgsGeometry | None]:
        return true_originals(self.layer, features, self.originals, QgsProject.instance())

    def look_at(self, row: int, then: int | None = None) -> Future[Neighbourhood]:
        return self._survey().look_at(row, then)

    def alternatives(self, row: int) -> Future[NDArray[np.float64]]:
        around = self._survey().around(row)
        return self.deciding.submit(lambda: around.result().alternatives(row))

    def decide(self, decision: Decision) -> Future[Edit]:
        """The decision, for the building and those joined to it, with what it teaches."""
        around = self._survey().around(decision.row)
        return self.deciding.submit(self._decide, decision, around, self.revision)

    def align(self, row: int) -> Future[Edit]:
        """Align one building anew, and nothing else."""
        around = self._survey().around(row)
        return self.deciding.submit(self._align, row, around, self.revision)

    def decide_all(self, rows: NDArray[np.int_], status: Status) -> Future[Edit]:
        """One decision for many buildings and those joined to them. It re-solves nothing."""
        self.catch_up()
        ledger, revision, keep_walls = self.ledger, self.revision, self.options.keep_walls
        others = ledger.open_rows()
        others = others[~ledger.states.marked_wrong[others] | np.isin(others, rows)]
        # Only a terrace that is partly chosen needs its walls looked at.
        unchosen = ledger.in_same_state(rows, np.setdiff1d(others, rows))
        chosen = ledger.in_same_state(unchosen, rows)
        reading = self._read(np.union1d(chosen, unchosen)) if len(unchosen) else None

        def work() -> Edit:
            whole = rows
            if reading is not None:
                joined = whole_groups(
                    reading, ledger.ids[chosen], self.imagery, keep_walls, self.work
                )
                whole = np.union1d(rows, ledger.rows_of(joined.ids))
            title, states = (
                f"{TITLES[status]} ({len(whole):,})",
                decided(ledger.states[whole], status),
            )
            return Edit(title, whole, states, len(whole), revision, how=How.BULK)

        return self.deciding.submit(work)

    def add(
        self,
        shapes: list[QgsGeometry],
        title: str = "Add building",
        how: How = How.SINGLE,
        also: Callable[[], None] | None = None,
    ) -> list[int]:
        """Buildings that the footprints lack, in one step with `also`. Gives their rows."""
        values, kind = (
            {**edited_values(Status.ADDED, np.zeros(2)), **stamp(how)},
            self.layer.wkbType(),
        )
        changes = [Change(None, values, as_type(kind, shape)) for shape in shapes]
        ids = self._write(title, changes, also=also)
        self._survey().forget()  # which catches up
        return self.ledger.rows_of(ids).tolist()

    @without_collecting()
    def write(self, edit: Edit, work: Work | None = None) -> None:
        """If `work` is cancelled, nothing has changed."""
        self._keeper.settle()
        if edit.revision != self.revision:
            raise InputError(f"{self.layer.name()} was edited in the meantime; do that again.")
        old, work = self.ledger.states[edit.rows], work or engine_work()
        if is_mere_verdict(edit, old):  # then nothing needs reading, before or after
            ids = self.ledger.ids[edit.rows].tolist()
            verdicts = verdicts_for(edit, old, ids, work.part(0, _PREPARING_SHARE))
            self._write(edit.title, verdicts, work.part(_PREPARING_SHARE, 1))
            self._edited.difference_update(ids)
            self.ledger.states[edit.rows] = edit.states
            self.changed.emit()
        else:
            self._write_outlines(edit, old, work)
        if edit.regroups:
            self._survey().forget()

    def _write_outlines(self, edit: Edit, old: States, work: Work) -> None:
        features = self.features(edit.rows)
        changes = changes_for(edit, old, features, self.originals_of, self.originals.ground)
        reshapes = edit.shapes or self.ledger.lines.reshaped[edit.rows].any()
        if edit.shapes:  # in case a migration was cut short
            for change, text in zip(
                changes, self.originals.texts(features, room_in(self.layer.source()))
            ):
                change.values[fields.ORIGINAL] = text
        self._write(edit.title, changes, work)
        self.catch_up()
        if reshapes or any(change.deletes for change in changes):
            self._survey().forget()

    def _write(
        self,
        title: str,
        changes: list[Change],
        work: Work | None = None,
        also: Callable[[], None] | None = None,
    ) -> list[int]:
        """Without listening: it knows what it writes, and a city sends a million signals."""
        if not (changes or also):
            return []
        self._keeper.settle()
        for signal in self._edit_signals:
            signal.disconnect(self._note_edit)
        try:
            ids = self._keeper.write(title, changes, work, also)
        finally:
            for signal in self._edit_signals:
                signal.connect(self._note_edit)
        self._edited.update(ids)
        self.revision += 1
        return ids

    def _survey(self) -> Surveyor:
        self.catch_up()
        if self.surveyor is None:
            raise InputError(f"{self._name} is still being read; try again.")
        return self.surveyor

    def _read(self, rows: NDArray[np.int_]) -> Reading:
        """On the layer's thread: a GeoPackage fails its other readers as editing starts."""
        footprints = Footprints(self.layer, self.context, self.ledger.ids[rows].tolist())
        return footprints.read(self.imagery.crs, engine_work())

    def _decide(self, decision: Decision, measured: Future[Neighbourhood], revision: int) -> Edit:
        around, offset = measured.result(), decision.offset
        rows = np.array([decision.row]) if decision.alone else around.joined_to(decision.row)
        if decision.status is Status.CANT_TELL and self._redrawn(rows):
            raise InputError("Its outline was drawn by a person; reject that first, or keep it.")
        if decision.snap and offset is not None:
            offset = snapped(around, rows, offset, self.imagery, self.work)
        states, own = decided(self.ledger.states[rows], decision.status, offset), len(rows)
        note: dict[str, object] = {fields.NOTE: decision.note} if decision.note else {}
        values = dict.fromkeys(rows.tolist(), note)
        if self.teaches:
            affected, resolved = around.consequences(rows, states)
            rows, states = np.concatenate([rows, affected]), States.concatenate([states, resolved])
        title = TITLES[decision.status]
        return Edit(title, rows, states, own, revision, decision.alone, values=values)

    def _align(self, row: int, measured: Future[Neighbourhood], revision: int) -> Edit:
        around = measured.result()
        estimate, rows = around.estimate(row), around.joined_to(row)
        if estimate is None:
            raise InputError(f"{self.imagery.name} is blank here; choose imagery that covers it.")
        if not differ(self.ledger.states[np.array([row])], estimate)[0]:
            rows = rows[:0]
        states = estimate[np.zeros(len(rows), int)]
        if self._redrawn(rows):  # the outline is still a person's
            states = decided(self.ledger.states[rows], Status.MANUAL, estimate.offsets[0])
        return Edit("Align building", rows, states, len(rows), revision)

    def _redrawn(self, rows: NDArray[np.int_]) -> bool:
        lines = self.ledger.lines[rows]
        return bool((lines.reshaped | lines.states.has(Status.ADDED)).any())

    def _note_edit(self, fid: int, *_: object) -> None:
        if not self._edited:
            self._catch_up_soon.start()
        self._edited.add(fid)
        self.revision += 1
        if self.surveyor is not None:
            self.surveyor.forget()

    def _note_renumbering(self, *_: object) -> None:
        self.revision += 1
        self.outdated.emit()


def _refuse_unusable(layer: QgsVectorLayer) -> None:
    if not fields.is_result(layer.fields().names()):
        raise InputError(f"{layer.name()} is not a result of Align; align it first.")
    if layer.subsetString():
        raise InputError(
            f"{layer.name()} is filtered, which would tear buildings from hidden neighbours; "
            "clear its filter and narrow the queue instead."
        )
    refuse_read_only(layer)
