"""One result layer under review.

An edit is worked out in the background, from a neighbourhood that was measured ahead of time, and
then written on the layer's thread as one undo step.
"""

from __future__ import annotations

from concurrent.futures import Future
from contextlib import closing
from typing import Callable

import numpy as np
from qgis.core import (
    QgsCoordinateTransformContext,
    QgsFeedback,
    QgsRasterLayer,
    QgsVectorLayer,
    QgsVectorLayerFeatureSource,
)
from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal

from ...core.api import fields
from ...core.api.errors import InputError
from ...core.api.statuses import OPEN, Status
from ...core.pipeline.align.options import Options
from ...core.pipeline.imagery import Imagery
from ...core.pipeline.reading import Reading
from ..align.record import record_of
from ..background import Feedback, Worker
from ..engine import ENGINE, engine_work
from ..footprints import Footprints
from ..ground import ground_of
from ..imagery import open_imagery
from .decision import TITLES, Decision, Edit, decided
from .edits import refuse_read_only, undo_step, write_states
from .ledger import Ledger, States, state_request
from .neighbourhood import Neighbourhood, differ, rows_around, whole_groups
from .snap import snapped

_KEPT_NEIGHBOURHOODS = 8


class Review(QObject):
    """Use it on the layer's thread. Only `load` may run on another, and must come first."""

    changed = pyqtSignal()  # the ledger has taken in edits, of whatever origin
    outdated = pyqtSignal()  # the layer has other features now: open a new review

    def __init__(
        self, layer: QgsVectorLayer, imagery: QgsRasterLayer, context: QgsCoordinateTransformContext
    ) -> None:
        super().__init__()
        self._fields = layer.fields()
        if not fields.is_result(self._fields.names()):
            raise InputError(f"{layer.name()} is not a result of Align; align it first.")
        if layer.subsetString():
            raise InputError(
                f"{layer.name()} is filtered, which would tear buildings from hidden neighbours; "
                "clear its filter and narrow the queue instead."
            )
        refuse_read_only(layer)
        record = record_of(layer)
        self.layer, self._name, self._context = layer, layer.name(), context
        self.options = record.options if record else Options()
        # A run by another method, or by one shift, is not to be mixed with `auto` unasked.
        self.teaches = (self.options.method, self.options.move) == ("auto", "each")
        self.ground = ground_of(layer.crs(), context)
        self.ledger: Ledger
        # Looking ahead must not hold up a decision, so each has its thread and its own imagery.
        self._ahead_imagery, self._imagery = (
            open_imagery(imagery, context),
            open_imagery(imagery, context),
        )
        ENGINE.start()
        self._ahead, self._deciding = Worker(), Worker()
        self.feedback = Feedback()  # of all its work; cancelled when it closes
        self._work = engine_work(self.feedback)
        self._source = QgsVectorLayerFeatureSource(layer)
        self._neighbourhoods: dict[int, Future[Neighbourhood]] = {}
        self._edited: set[int] = set()
        self._revision = 0
        self._writing = False
        self._catch_up_soon = QTimer(self, singleShot=True, interval=0, timeout=self.catch_up)
        self._listeners: list[tuple[pyqtSignal, Callable[..., None]]] = [
            (layer.attributeValueChanged, self._note_edit),
            (layer.geometryChanged, self._note_edit),
            (layer.featureAdded, self._note_edit),
            (layer.featureDeleted, self._note_edit),
            (layer.committedFeaturesAdded, self._note_renumbering),
            (layer.committedFeaturesRemoved, self._note_renumbering),
            (layer.attributeDeleted, self._note_renumbering),
            (layer.subsetStringChanged, self._note_renumbering),
            (layer.dataSourceChanged, self._note_renumbering),
            (layer.crsChanged, self._note_renumbering),
        ]
        for signal, slot in self._listeners:
            signal.connect(slot)

    def load(self, feedback: QgsFeedback | None = None) -> Review:
        # QGIS crashes if a source is collected before an iterator that Cancel has left open.
        with closing(self._source.getFeatures(state_request(self._fields))) as features:
            ledger = Ledger.read(features, self._fields, self.ground, feedback)
        self._source = None
        if not len(ledger.ids):
            raise InputError(f"{self._name} has no buildings to review; choose another layer.")
        self.ledger = ledger
        return self

    def close(self) -> None:
        for signal, slot in self._listeners:
            signal.disconnect(slot)
        self._listeners.clear()
        self._catch_up_soon.stop()
        self.feedback.cancel()
        self._ahead.close()
        self._deciding.close()

    def catch_up(self) -> None:
        """Bring the ledger up to date with the layer."""
        if self._edited and hasattr(self, "ledger"):
            edited, self._edited, layer_fields = self._edited, set(), self.layer.fields()
            request = state_request(layer_fields).setFilterFids(list(edited))
            self.ledger.reread(edited, self.layer.getFeatures(request), layer_fields)
            self.changed.emit()

    def look_at(self, row: int, then: int | None = None) -> Future[Neighbourhood]:
        """Measure around a building and `then` around the next, and drop other waiting work."""
        self.catch_up()
        for other, future in list(self._neighbourhoods.items()):
            unwanted = other != row and future.cancel()
            if unwanted or (future.done() and future.exception()):
                del self._neighbourhoods[other]
        wanted = self._neighbourhood(row)
        if then is not None:
            self._neighbourhood(then)
        while len(self._neighbourhoods) > _KEPT_NEIGHBOURHOODS:
            del self._neighbourhoods[next(iter(self._neighbourhoods))]
        return wanted

    def alternatives(self, row: int) -> Future[np.ndarray]:
        around = self._around(row)
        return self._deciding.submit(lambda: around.result().alternatives(row))

    def decide(self, decision: Decision) -> Future[Edit]:
        """The decision, for the building and those joined to it, with what it teaches."""
        around = self._around(decision.row)
        return self._deciding.submit(self._decide, decision, around, self._revision)

    def align(self, row: int) -> Future[Edit]:
        """Align one building anew, and nothing else."""
        around = self._around(row)
        return self._deciding.submit(self._align, row, around, self._revision)

    def open_rows(self, ids: list[int] | None = None, least_confidence: float = 0) -> np.ndarray:
        """The unreviewed buildings among some features, from a confidence up."""
        self.catch_up()
        states = self.ledger.states
        eligible = states.has(*OPEN) & (states.confidence >= least_confidence)
        if ids is None:
            return np.flatnonzero(eligible)
        rows = self.ledger.rows_of(ids)
        return rows[eligible[rows]]

    def decide_all(self, rows: np.ndarray, status: Status) -> Future[Edit]:
        """One decision for many buildings and those joined to them. It re-solves nothing."""
        ledger, revision = self.ledger, self._revision
        possible = ledger.in_same_state(rows, self.open_rows())
        reading = self._read(possible) if len(possible) > len(rows) else None

        def work() -> Edit:
            whole = rows
            if reading is not None:
                whole = ledger.rows_of(self._whole_groups(reading, rows, self._imagery).ids)
            states = decided(ledger.states[whole], status)
            return Edit(f"{TITLES[status]} ({len(whole):,})", whole, states, len(whole), revision)

        return self._deciding.submit(work)

    def write(self, edit: Edit) -> None:
        if edit.revision != self._revision:
            raise InputError(f"{self.layer.name()} was edited in the meantime; do that again.")
        if not len(edit.rows):
            return
        ids, old = self.ledger.ids[edit.rows], self.ledger.states[edit.rows]
        self._writing = True
        try:
            with undo_step(self.layer, edit.title):
                write_states(self.layer, self.ground, ids, old, edit.states)
        finally:
            self._writing = False
        if edit.detaches:
            self._neighbourhoods.clear()
        self.catch_up()

    def _around(self, row: int) -> Future[Neighbourhood]:
        self.catch_up()
        known = self._neighbourhoods.get(row)
        return known if known and known.done() and not known.exception() else self.look_at(row)

    def _neighbourhood(self, row: int) -> Future[Neighbourhood]:
        future = self._neighbourhoods.pop(row, None)  # and put back last, as the newest
        if future is None:
            near, possible = rows_around(self.ledger, row)
            future = self._ahead.submit(self._measure, self._read(possible), near)
        self._neighbourhoods[row] = future
        return future

    def _read(self, rows: np.ndarray) -> Reading:
        """On the layer's thread: a GeoPackage fails its other readers as editing starts."""
        footprints = Footprints(self.layer, self._context, self.ledger.ids[rows].tolist())
        return footprints.read(self._imagery.crs, engine_work())

    def _whole_groups(self, reading: Reading, rows: np.ndarray, imagery: Imagery) -> Reading:
        ids, keep_walls = self.ledger.ids[rows], self.options.keep_walls
        return whole_groups(reading, ids, imagery, keep_walls, self._work)

    def _measure(self, reading: Reading, rows: np.ndarray) -> Neighbourhood:
        imagery = self._ahead_imagery
        reading = self._whole_groups(reading, rows, imagery)
        return Neighbourhood(self.ledger, reading, imagery, self.options, self._work)

    def _decide(self, decision: Decision, measured: Future[Neighbourhood], revision: int) -> Edit:
        around, offset = measured.result(), decision.offset
        rows = np.array([decision.row]) if decision.alone else around.joined_to(decision.row)
        if decision.snap and offset is not None:
            offset = snapped(around, rows, offset, self._imagery, self._work)
        states, own = decided(self.ledger.states[rows], decision.status, offset), len(rows)
        if self.teaches:
            affected, resolved = around.consequences(rows, states)
            rows, states = np.concatenate([rows, affected]), States.concatenate([states, resolved])
        return Edit(TITLES[decision.status], rows, states, own, revision, decision.alone)

    def _align(self, row: int, measured: Future[Neighbourhood], revision: int) -> Edit:
        around = measured.result()
        estimate, rows = around.estimate(row), around.joined_to(row)
        if estimate is None:
            raise InputError(f"{self._imagery.name} is blank here; choose imagery that covers it.")
        if not differ(self.ledger.states[np.array([row])], estimate)[0]:
            rows = rows[:0]
        return Edit("Align building", rows, estimate[np.zeros(len(rows), int)], len(rows), revision)

    def _note_edit(self, fid: int, *_: object) -> None:
        if not self._edited:
            self._catch_up_soon.start()
        self._edited.add(fid)
        self._revision += 1
        if self._neighbourhoods and not self._writing:
            self._neighbourhoods.clear()  # shapes, or who is joined to whom, may have changed

    def _note_renumbering(self, *_: object) -> None:
        self._revision += 1
        self.outdated.emit()
