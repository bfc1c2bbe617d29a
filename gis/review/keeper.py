"""Looking after a result for as long as QGIS has it open, with or without the Review dock."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Callable

from qgis.core import QgsVectorLayer
from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal

from ...core.api import fields
from ...core.api.errors import RoofPinError
from ...core.pipeline.align.originals import room_in
from ...core.pipeline.work import Work
from ..align.originals import Originals
from ..background import telling_errors
from ..engine import engine_work
from .edits import Change, features_by_id, undo_step, write_changes
from .hand_edits import HandEdit, with_heirs
from .journal import EditJournal, Entry, Step
from .layers import is_scratch
from .migration import migrate
from .readers import close_readers
from .recovery import Recovery, Touches, entries_of

_UNNAMED_EDIT = "Edit buildings"
_WRITING_SHARE = 0.6  # of the time that a step takes; the rest goes to its journal


class Keeper(QObject):
    """Makes every edit of the layer a recorded decision, and keeps unsaved edits in a journal.

    An edit by another tool is taken back once that tool has finished, and made again together with
    its status and record. So it is still one step to undo, and a deleted building keeps its id.
    """

    told = pyqtSignal(str)  # news for the analyst
    failed = pyqtSignal(object)  # a RoofPinError
    grown = pyqtSignal()  # features were added behind the edit buffer's back

    @classmethod
    def of(cls, layer: QgsVectorLayer) -> Keeper:
        """It works for as long as something holds it or the layer."""
        return layer.findChild(cls) or cls(layer)

    def __init__(self, layer: QgsVectorLayer) -> None:
        super().__init__(layer)
        self._layer, self._stack = layer, layer.undoStack()
        self._journal: EditJournal | None = None
        self._touches = Touches()
        self._new: set[int] = set()  # features that have never been saved
        self._deleted: set[int] = set()
        # The titles of the steps on the undo stack that need no more attention.
        self._settled = [self._stack.text(index) for index in range(self._stack.count())]
        self._writing = False
        self._settle_soon = QTimer(self, singleShot=True, interval=0, timeout=self.settle)
        self._listeners: list[tuple[pyqtSignal, Callable[..., None]]] = [
            (layer.beforeEditingStarted, self._prepare),
            (layer.editCommandStarted, self._note_command),
            (layer.attributeValueChanged, self._note_value),
            (layer.geometryChanged, self._note_shape),
            (layer.featureAdded, self._note_addition),
            (layer.featureDeleted, self._note_deletion),
            (layer.beforeCommitChanges, self.settle),
            (layer.afterCommitChanges, self._start_afresh),
            (layer.afterRollBack, self._start_afresh),
            (layer.willBeDeleted, self._let_go),
            (self._stack.indexChanged, self._note_index),
        ]
        for signal, slot in self._listeners:
            signal.connect(slot)
        self._take_over_edits()

    def close(self) -> None:
        """The layer stays open, so its edits are QGIS's to keep from here on."""
        self._start_afresh()
        self._let_go()
        self.setParent(None)

    def write(
        self,
        title: str,
        changes: Sequence[Change],
        work: Work | None = None,
        also: Callable[[], None] | None = None,
    ) -> list[int]:
        """Make changes that are decisions already, as one undo step. Gives their features' ids.

        If that fails or is cancelled, the layer is as it was. `also` is called within the step.
        """
        self.settle()
        work = work or engine_work()
        try:
            with self._own_step(title):
                ids = write_changes(self._layer, changes, work.part(0, _WRITING_SHARE))
                entries = self._entries(work.part(_WRITING_SHARE, 1))
                if also is not None:
                    also()
        finally:
            self._touches = Touches()
        with telling_errors(self.failed.emit):
            self._record(entries)
        return ids

    def settle(self, *_: object) -> None:
        """Deal with the edits since the last call. That happens by itself when QGIS is idle."""
        if self._writing or self._layer.isEditCommandActive() or not self._touches.ids:
            return
        if fields.has_history(self._layer.fields().names()):
            with telling_errors(self.failed.emit):
                self._adopt()
                self._record(self._entries(engine_work()))
        self._touches = Touches()

    def recover(self) -> None:
        """Bring back the edits that a crash left unsaved, step by step, and still unsaved."""
        if is_scratch(self._layer) or not fields.has_history(self._layer.fields().names()):
            return
        for journal in EditJournal.abandoned(self._layer):
            with telling_errors(self.failed.emit):
                self._replay(journal)
            journal.release()

    def _replay(self, journal: EditJournal) -> None:
        recovery, restored = Recovery(self._layer), 0
        for step in journal.steps():
            if changes := recovery.changes(step):
                recovery.wrote(changes, self.write(step.title, list(changes.values())))
                restored += 1
        name = self._layer.name()
        if restored:
            self.told.emit(f"Restored unsaved steps in {name}: {restored:,}. Save to keep them.")
        if recovery.missed:
            raise RoofPinError(
                f"Unsaved edits of {len(recovery.missed):,} buildings in {name} were not restored, "
                f"because those have changed since; the edits are kept in {journal.set_aside()}."
            )
        journal.discard()

    @contextlib.contextmanager
    def _own_step(self, title: str) -> Iterator[None]:
        self._writing = True
        try:
            with undo_step(self._layer, title):
                yield
        finally:
            self._writing = False
        self._settled[self._stack.index() - 1 :] = [title]

    def _adopt(self) -> None:
        layer, stack, touches = self._layer, self._stack, self._touches
        top = stack.index()
        # A script may edit without announcing a command. Then only the title gives it away.
        known = [self._settled[at : at + 1] == [stack.text(at)] for at in range(top)]
        if all(known):
            return
        first, status = known.index(False), layer.fields().lookupField(fields.STATUS)
        self._settled[first:] = [stack.text(at) for at in range(first, top)]
        judged = any(status in indices for indices in touches.values.values())
        if not (touches.shapes or touches.whole or judged):
            return
        title = stack.text(first) if stack.command(first).childCount() else _UNNAMED_EDIT
        after, names = features_by_id(layer, touches.ids), layer.fields().names()
        selected = set(layer.selectedFeatureIds())
        stack.setIndex(first)
        if layer.fields().names() != names:  # that cannot be made again
            stack.setIndex(top)
            return
        try:
            originals = Originals(layer.fields(), layer.crs(), layer.transformContext())
            before = features_by_id(layer, touches.ids)
            edited = with_heirs(before, after, layer.primaryKeyAttributes())
            changes = HandEdit(before, edited, originals, room_in(layer.source())).as_decisions()
        except BaseException:
            stack.setIndex(top)
            raise
        ids = []
        if changes:
            with self._own_step(title):
                ids = write_changes(layer, changes, engine_work())
        renumbered = selected & (after.keys() - before.keys())
        if renumbered:  # as what was pasted is
            selected.update(fid for fid, change in zip(ids, changes) if change.id is None)
        layer.selectByIds(list(selected - renumbered))

    def _entries(self, work: Work) -> dict[str, Entry]:
        """For the journal, of what has been touched."""
        has_steps = self._stack.index() > 0 or self._layer.isEditCommandActive()
        if not has_steps or is_scratch(self._layer):
            return {}
        return entries_of(self._layer, self._touches, self._new, work)

    def _record(self, entries: dict[str, Entry]) -> None:
        index = self._stack.index()
        if not index:
            self._discard_journal()
        elif entries:
            self._journal = self._journal or EditJournal.start(self._layer)
            self._journal.append(Step(index, self._stack.text(index - 1), entries))

    def _take_over_edits(self) -> None:
        """Those that were made before the plugin was loaded."""
        if (buffer := self._layer.editBuffer()) is not None:
            for fid in buffer.addedFeatures():
                self._note_addition(fid)
            for fid in buffer.deletedFeatureIds():
                self._note_deletion(fid)
            self._touches.whole.update(buffer.changedGeometries(), buffer.changedAttributeValues())
            self._settle_soon.start()

    def _prepare(self) -> None:
        with telling_errors(self.failed.emit):
            migrate(self._layer)
        close_readers(self._layer)

    def _note_command(self, _: str) -> None:
        del self._settled[self._stack.index() :]

    def _note_index(self, _: int) -> None:
        if not self._stack.count():  # saving a group of layers sends no other signal
            self._start_afresh()
        self._settle_soon.start()

    def _note_value(self, fid: int, index: int, value: object) -> None:
        self._touches.values.setdefault(fid, {})[index] = value

    def _note_shape(self, fid: int, _: object) -> None:
        self._touches.shapes.add(fid)

    def _note_addition(self, fid: int) -> None:
        self._touches.whole.add(fid)
        if fid not in self._deleted:  # or its deletion was undone
            self._new.add(fid)

    def _note_deletion(self, fid: int) -> None:
        self._touches.whole.add(fid)
        self._deleted.add(fid)

    def _start_afresh(self) -> None:
        """The edits were saved or discarded."""
        self._discard_journal()
        self._touches, self._new, self._deleted, self._settled = Touches(), set(), set(), []

    def _discard_journal(self) -> None:
        if self._journal is not None:
            self._journal.discard()
        self._journal = None

    def _let_go(self) -> None:
        """Edits that were neither saved nor discarded come back when the layer is next opened."""
        self._settle_soon.stop()
        for signal, slot in self._listeners:
            signal.disconnect(slot)
        self._listeners.clear()
        if self._journal is not None:
            self._journal.release()
