"""A sheet of thumbnails: click the wrong ones, and Enter accepts the rest."""

from __future__ import annotations

import functools
from concurrent.futures import Future

import numpy as np
from qgis.PyQt.QtCore import QElapsedTimer, Qt
from qgis.PyQt.QtGui import QKeyEvent, QKeySequence, QShowEvent
from qgis.PyQt.QtWidgets import QComboBox, QDialog, QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from ...core.api.errors import RoofPinError
from ...gis.background import Relay
from ...gis.review.sheets import SHEET_SIZE, Pile, Sheets, Thumbnail
from ..dock import plain_label
from .reviewer import Reviewer
from .thumbnails import Thumbnails

_HINT = "Click the wrong ones. Right-click leaves one undecided. Hold Space to hide the outlines."
_LOOK_MS = 400  # nobody checks a sheet sooner


class SheetWindow(QDialog):
    """It covers QGIS's window and is modal, so the layer cannot change under a sheet."""

    def __init__(self, reviewer: Reviewer, window: QWidget) -> None:
        super().__init__(window)
        self.setWindowTitle("Sheet - RoofPin")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setGeometry(window.geometry())
        self._reviewer, self._review = reviewer, reviewer.review
        self._sheets, self._relay = Sheets(reviewer.review, reviewer.queue), Relay()
        self.rows, self._revision = np.zeros(0, int), -1
        self._ahead: tuple[list[int], Future[list[Thumbnail | None]]] | None = None
        self._steps = 0  # sheets that can be undone from here
        self._shown_for = QElapsedTimer()

        self.pile, self.thumbnails, self.caption = QComboBox(), Thumbnails(), plain_label()
        for pile in Pile:
            self.pile.addItem(pile.value, pile)
        self.accept_button, self.undo_button = QPushButton(), QPushButton("Undo")
        close_button, bar = QPushButton("Close"), QHBoxLayout()
        for widget in (self.pile, self.caption, self.undo_button, self.accept_button, close_button):
            widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            bar.addWidget(widget, widget is self.caption)
        layout = QVBoxLayout(self)
        layout.addLayout(bar)
        layout.addWidget(self.thumbnails, 1)

        self.pile.activated.connect(self._take_pile)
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
        elif event.matches(QKeySequence.StandardKey.Undo):
            self._undo()
        else:
            super().keyPressEvent(event)

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Space and not event.isAutoRepeat():
            self.thumbnails.show_bare(False)

    def _deal(self) -> None:
        remaining = self._sheets.remaining()
        self.rows, self._revision = remaining[:SHEET_SIZE], self._review.revision
        self.thumbnails.show_pictures([])
        size = self.thumbnails.make_room_for(len(self.rows))
        left = f"{len(remaining):,} left. {_HINT}"
        self.caption.setText(left if len(remaining) else "Nothing is left here. Close with Esc.")
        if len(self.rows):
            ready = self._ahead[1] if self._ahead and self._ahead[0] == self.rows.tolist() else None
            following = remaining[SHEET_SIZE : 2 * SHEET_SIZE]
            pictures = ready or self._sheets.draw(self.rows, size)
            self._relay.follow(pictures, functools.partial(self._show_sheet, following, size))

    def _show_sheet(
        self, following: np.ndarray, size: int, pictures: list[Thumbnail | None]
    ) -> None:
        self.thumbnails.show_pictures(pictures)
        self.thumbnails.repaint()
        self._shown_for.start()
        if len(following) == SHEET_SIZE:  # a shorter one has larger pictures
            self._ahead = following.tolist(), self._sheets.draw(following, size)

    def _judge(self) -> None:
        if not self.is_ready:
            return
        wrong, left_out = (
            self.rows[sorted(places)].tolist()
            for places in (self.thumbnails.wrong, self.thumbnails.left_out)
        )
        edit = self._sheets.judged(self.rows, wrong, left_out, self._revision)
        try:
            self._reviewer.write(edit, about_current=False)
        except RoofPinError as error:
            self._fail(error)
            return
        self._steps += bool(len(edit.rows))
        self._deal()

    def _undo(self) -> None:
        if self._steps:
            self._steps -= 1
            self._review.layer.undoStack().undo()
            self._deal()

    def _take_pile(self) -> None:
        self._sheets.pile = self.pile.currentData()
        self._relay.drop()
        self._deal()

    def _show_counts(self) -> None:
        shown = self.thumbnails
        right = len(shown.pictures) - len(shown.wrong) - len(shown.left_out)
        wrong = f", {len(shown.wrong)} wrong" if shown.wrong else ""
        self.accept_button.setText(f"Accept {right}{wrong}  (Enter)")
        self.accept_button.setEnabled(bool(shown.pictures))
        self.undo_button.setEnabled(self._steps > 0)

    def _fail(self, error: RoofPinError) -> None:
        self.reject()
        self._reviewer.failed.emit(error)

    def _close(self) -> None:
        self._relay.drop()
        self._sheets.close()
