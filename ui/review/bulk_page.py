"""Deciding on many buildings at once."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QShowEvent
from qgis.PyQt.QtWidgets import QHBoxLayout, QPushButton, QSlider, QSpinBox, QVBoxLayout, QWidget

from ...core.api.align import PASS_CONFIDENCE
from ...core.api.statuses import Status
from ..widgets import plain_label
from .reviewer import Reviewer


class BulkPage(QWidget):
    def __init__(self, reviewer: Reviewer) -> None:
        super().__init__()
        self._reviewer, self._review = reviewer, reviewer.review
        self.slider, self.percent = QSlider(Qt.Orientation.Horizontal), QSpinBox()
        self.percent.setSuffix("%")
        for control, other in ((self.slider, self.percent), (self.percent, self.slider)):
            control.setRange(0, 100)
            control.setValue(round(100 * PASS_CONFIDENCE))  # so that it starts with no doubtful one
            control.valueChanged.connect(other.setValue)
        self.confident_button, self.selected_button = QPushButton(), QPushButton()
        self.gone_button, self.doubtful = QPushButton(), plain_label()

        threshold = QHBoxLayout()
        threshold.addWidget(self.slider, 1)
        threshold.addWidget(self.percent)
        layout = QVBoxLayout(self)
        layout.addWidget(plain_label("Undecided, and at least this sure"))
        layout.addLayout(threshold)
        layout.addWidget(self.confident_button)
        layout.addWidget(self.doubtful)
        layout.addSpacing(12)
        layout.addWidget(plain_label("Undecided and selected, with their terraces"))
        layout.addWidget(self.selected_button)
        layout.addWidget(self.gone_button)
        layout.addWidget(plain_label("These are recorded as decided in bulk, not as seen."))
        layout.addStretch()

        for button, rows, status in (
            (self.confident_button, self._confident, Status.ACCEPTED),
            (self.selected_button, self._selected, Status.ACCEPTED),
            (self.gone_button, self._selected, Status.GONE),
        ):
            button.clicked.connect(lambda _, r=rows, s=status: reviewer.decide_all(r(), s))
        for signal in (self.percent.valueChanged, self._review.layer.selectionChanged):
            signal.connect(self._show)
        self._review.changed.connect(self._show)

    def showEvent(self, event: QShowEvent) -> None:
        self._show()

    def _confident(self) -> NDArray[np.int_]:
        self._review.catch_up()
        rows, states = self._review.ledger.open_rows(), self._review.ledger.states
        return rows[
            (states.confidence[rows] >= self.percent.value() / 100) & ~states.marked_wrong[rows]
        ]

    def _selected(self) -> NDArray[np.int_]:
        self._review.catch_up()
        ledger = self._review.ledger
        return ledger.open_rows(ledger.rows_of(self._review.layer.selectedFeatureIds()))

    def _show(self) -> None:
        if not self.isVisible():
            return
        confident, selected = self._confident(), self._selected()
        for button, rows, text in (
            (self.confident_button, confident, "Accept {:,}"),
            (self.selected_button, selected, "Accept {:,}"),
            (self.gone_button, selected, "Mark {:,} as gone"),
        ):
            button.setText(text.format(len(rows)))
            button.setEnabled(len(rows) > 0)
        doubtful = int(self._review.ledger.states.has(Status.REVIEW)[confident].sum())
        self.doubtful.setText(f"{doubtful:,} of them are to review." if doubtful else "")
