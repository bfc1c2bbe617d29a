"""What is seldom changed, and what the keys do not say."""

from __future__ import annotations

from qgis.PyQt.QtWidgets import QCheckBox, QFormLayout, QLineEdit, QWidget

from ...gis.review.review import Review
from ...gis.review.stamps import REVIEWER, reviewer_name
from ..widgets import plain_label

_HELP = (
    "Yellow is where a building is, dashed where it was. Drag it and it snaps to its roof, unless "
    "Shift is held. Arrow keys nudge it. The round handle rotates it, and the square one resizes "
    "it. Ctrl+Z undoes.",
    "Footprints go onto the roofs as this imagery shows them. On oblique imagery that is not their "
    "ground position.",
)


class SettingsPage(QWidget):
    def __init__(self, review: Review) -> None:
        super().__init__()
        self._review = review
        self.name = QLineEdit(reviewer_name())
        self.name.setToolTip("Recorded with each of your decisions")
        self.teaching = QCheckBox("A fix updates its neighbours")
        self.teaching.setChecked(review.teaches)
        layout = QFormLayout(self)
        layout.addRow("Your name", self.name)
        layout.addRow(self.teaching)
        for text in _HELP:
            layout.addRow(plain_label(text))
        self.name.textEdited.connect(REVIEWER.set)
        self.teaching.toggled.connect(self._set_teaching)

    def _set_teaching(self, teaches: bool) -> None:
        self._review.teaches = teaches
