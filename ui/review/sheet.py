"""A sheet of thumbnails: click the wrong ones, and Enter takes the rest."""

from __future__ import annotations

import functools
from concurrent.futures import Future

import numpy as np
from numpy.typing import NDArray
from qgis.PyQt.QtCore import QElapsedTimer, Qt, pyqtSignal
from qgis.PyQt.QtGui import QKeyEvent, QKeySequence, QShowEvent
from qgis.PyQt.QtWidgets import QComboBox, QDialog, QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from ...core.api.errors import RoofPinError
from ...core.api.statuses import How
from ...gis.background import Relay
from ...gis.review.review import Review
from ...gis.review.sheets import SHEET_SIZE, Dealer, Pile, ProposalSheets, Sheets, Thumbnail
from ..widgets import plain_label
from .missing.queue import ProposalQueue
from .reviewer import Reviewer
from .thumbnails import Thumbnails

_HINT = "Right-click: undecided. Key I: invert. Hold Space: no outlines."
_LOOK_MS = 400  # nobody checks a sheet sooner


class SheetWindow(QDialog):
    """It covers QGIS's window and is modal, so the layer cannot change under a sheet."""

    failed = pyqtSignal(object)  # a RoofPinError
    # What to click, what Enter does to the rest, what a clicked one is marked, and what it becomes.
    task, verb, mark, fate = "", "", "", ""

    def __init__(self, dealer: Dealer, review: Review, window: QWidget) -> None:
        super().__init__(window)
        self.setWindowTitle("Sheet - RoofPin")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setGeometry(window.geometry())
        self._dealer, self._review, self._relay = dealer, review, Relay()
        self.rows, self._revision = np.zeros(0, int), -1
        self._ahead: tuple[list[int], Future[list[Thumbnail | None]]] | None = None
        self._steps = 0  # sheets that can be undone from here
        self._shown_for = QElapsedTimer()

        self.thumbnails, self.caption = Thumbnails(self.mark), plain_label()
        self.accept_button, self.undo_button = QPushButton(), QPushButton("Undo")
        close_button, bar = QPushButton("Close"), QHBoxLayout()
        self._bar = bar
        for widget in (self.caption, self.undo_button, self.accept_button, close_button):
            widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            bar.addWidget(widget, widget is self.caption)
        layout = QVBoxLayout(self)
        layout.addLayout(bar)
        layout.addWidget(self.thumbnails, 1)

        self.accept_button.clicked.connect(self._judge)
        self.undo_button.clicked.connect(self._undo)
        close_button.clicked.connect(self.reject)
        self.thumbnails.changed.connect(self._show_counts)
        self._relay.failed.connect(self._fail)
        self.finished.connect(self._close)

    @property
    def is_ready(self) -> bool:
        """Whether there is a sheet that the analyst can have looked at."""
        return bool(self.thumbnails.pictures) and self._shown_for.hasExpired(_LOOK_MS)

    def showEvent(self, event: QShowEvent) -> None:
        self.layout().activate()  # so that the thumbnails have their size
        if self._revision < 0:
            self._deal()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            if self.is_ready and not event.isAutoRepeat():
                self._judge()
            self._shown_for.start()  # so that a held key gets nowhere
        elif event.key() == Qt.Key.Key_Space:
            self.thumbnails.show_bare(True)
        elif event.key() == Qt.Key.Key_I:
            self.thumbnails.invert()
        elif event.matches(QKeySequence.StandardKey.Undo):
            self._undo()
        else:
            super().keyPressEvent(event)

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Space and not event.isAutoRepeat():
            self.thumbnails.show_bare(False)

    def _deal(self) -> None:
        remaining = self._dealer.remaining()
        self.rows, self._revision = remaining[:SHEET_SIZE], self._review.revision
        self.thumbnails.show_pictures([])
        size = self.thumbnails.make_room_for(len(self.rows))
        left = f"{len(remaining):,} left. {self.task} {_HINT}"
        self.caption.setText(left if len(remaining) else "Nothing is left here. Close with Esc.")
        if len(self.rows):
            ready = self._ahead[1] if self._ahead and self._ahead[0] == self.rows.tolist() else None
            following = remaining[SHEET_SIZE : 2 * SHEET_SIZE]
            pictures = ready or self._dealer.draw(self.rows, size)
            self._relay.follow(pictures, functools.partial(self._show_sheet, following, size))

    def _show_sheet(
        self, following: NDArray[np.int_], size: int, pictures: list[Thumbnail | None]
    ) -> None:
        self.thumbnails.show_pictures(pictures)
        self.thumbnails.repaint()
        self._shown_for.start()
        if len(following) == SHEET_SIZE:  # a shorter one has larger pictures
            self._ahead = following.tolist(), self._dealer.draw(following, size)

    def _judge(self) -> None:
        if not self.is_ready:
            return
        wrong, left_out = (
            self.rows[sorted(places)].tolist()
            for places in (self.thumbnails.wrong, self.thumbnails.left_out)
        )
        steps = self._review.layer.undoStack().index()
        try:
            self._write(wrong, left_out)
        except RoofPinError as error:
            self._fail(error)
            return
        self._steps += self._review.layer.undoStack().index() - steps
        self._deal()

    def _write(self, wrong: list[int], left_out: list[int]) -> None:
        raise NotImplementedError

    def _undo(self) -> None:
        if self._steps:
            self._steps -= 1
            self._review.layer.undoStack().undo()
            self._deal()

    def _show_counts(self) -> None:
        shown = self.thumbnails
        right = len(shown.pictures) - len(shown.wrong) - len(shown.left_out)
        wrong = f", {len(shown.wrong)} {self.fate}" if shown.wrong else ""
        self.accept_button.setText(f"{self.verb} {right}{wrong}  (Enter)")
        self.accept_button.setEnabled(bool(shown.pictures))
        self.undo_button.setEnabled(self._steps > 0)

    def _fail(self, error: RoofPinError) -> None:
        self.reject()
        self.failed.emit(error)

    def _close(self) -> None:
        self._relay.drop()
        self._dealer.close()


class BuildingSheet(SheetWindow):
    task, verb, mark, fate = "Click the wrong ones.", "Accept", "Wrong", "wrong"

    def __init__(self, reviewer: Reviewer, window: QWidget) -> None:
        sheets = Sheets(reviewer.review, reviewer.queue)
        super().__init__(sheets, reviewer.review, window)
        self._reviewer, self._sheets, self.pile = reviewer, sheets, QComboBox()
        for pile in Pile:
            self.pile.addItem(pile.value, pile)
        self.pile.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.pile.activated.connect(self._take_pile)
        self._bar.insertWidget(0, self.pile)

    def _write(self, wrong: list[int], left_out: list[int]) -> None:
        edit = self._sheets.judged(self.rows, wrong, left_out, self._revision)
        self._reviewer.write(edit, about_current=False)

    def _take_pile(self) -> None:
        self._sheets.pile = self.pile.currentData()
        self._relay.drop()
        self._deal()


class ProposalSheet(SheetWindow):
    task, verb, mark, fate = "Click those to dismiss.", "Add", "Dismiss", "to dismiss"

    def __init__(self, queue: ProposalQueue, window: QWidget) -> None:
        super().__init__(ProposalSheets(queue.proposals), queue.proposals.review, window)
        self._queue = queue

    def _write(self, wrong: list[int], left_out: list[int]) -> None:
        self._dealer.leave_out(left_out)
        taken = [number for number in self.rows.tolist() if number not in (*wrong, *left_out)]
        self._queue.decide(taken, wrong, How.SHEET)
