"""Accepting many buildings at once."""

from __future__ import annotations

import numpy as np
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QShowEvent
from qgis.PyQt.QtWidgets import QHBoxLayout, QPushButton, QSlider, QSpinBox, QVBoxLayout, QWidget

from ...core.api.align import Status
from ..dock import plain_label
from .reviewer import Reviewer

_USUAL_PERCENT = 90


class BulkPage(QWidget):
    def __init__(self, reviewer: Reviewer) -> None:
        super().__init__()
        self._reviewer, self._review = reviewer, reviewer.review
        self.slider, self.percent = QSlider(Qt.Orientation.Horizontal), QSpinBox()
        self.percent.setSuffix("%")
        for control, other in ((self.slider, self.percent), (self.percent, self.slider)):
            control.setRange(0, 100)
            control.setValue(_USUAL_PERCENT)
            control.valueChanged.connect(other.setValue)
        self.confident_button, self.selected_button = QPushButton(), QPushButton()
        self.doubtful = plain_label()

        threshold = QHBoxLayout()
        threshold.addWidget(self.slider, 1)
        threshold.addWidget(self.percent)
        layout = QVBoxLayout(self)
        layout.addWidget(plain_label("Unreviewed buildings with a confidence of at least"))
        layout.addLayout(threshold)
        layout.addWidget(self.confident_button)
        layout.addWidget(self.doubtful)
        layout.addSpacing(12)
        layout.addWidget(plain_label("Selected buildings, with those that share their walls"))
        layout.addWidget(self.selected_button)
        layout.addStretch()

        self.confident_button.clicked.connect(lambda: reviewer.accept_all(self._confident()))
        self.selected_button.clicked.connect(lambda: reviewer.accept_all(self._selected()))
        for signal in (self.percent.valueChanged, self._review.layer.selectionChanged):
            signal.connect(self._show)
        self._review.changed.connect(self._show)

    def showEvent(self, event: QShowEvent) -> None:
        self._show()

    def _confident(self) -> np.ndarray:
        return self._review.open_rows(least_confidence=self.percent.value() / 100)

    def _selected(self) -> np.ndarray:
        return self._review.open_rows(self._review.layer.selectedFeatureIds())

    def _show(self) -> None:
        if not self.isVisible():
            return
        confident, selected = self._confident(), self._selected()
        for button, rows in ((self.confident_button, confident), (self.selected_button, selected)):
            button.setText(f"Accept {len(rows):,}")
            button.setEnabled(len(rows) > 0)
        doubtful = int(self._review.ledger.states.has(Status.REVIEW)[confident].sum())
        self.doubtful.setText(f"{doubtful:,} of them are marked for review." if doubtful else "")
