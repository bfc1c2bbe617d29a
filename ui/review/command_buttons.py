"""A button for each key."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QGridLayout, QPushButton, QSizePolicy, QWidget

from ..widgets import SWITCHED_ON
from .commands import Command

SPACING = 3
_COLUMNS = 12  # of the grid, which rows of two, three and four buttons all divide


class CommandButtons(QWidget):
    """`by_letter` holds them. Those of `switches` stay down."""

    clicked = pyqtSignal()

    def __init__(self, commands: Sequence[Command], switches: Collection[str]) -> None:
        super().__init__()
        self.by_letter = {one.letter: self._button(one, one.letter in switches) for one in commands}
        grid, taken = QGridLayout(self), 0
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(SPACING)
        for command in commands:
            span = _COLUMNS // command.to_a_row
            grid.addWidget(self.by_letter[command.letter], *divmod(taken, _COLUMNS), 1, span)
            taken += span

    def _button(self, command: Command, is_switch: bool) -> QPushButton:
        button = QPushButton(f"{command.label} {command.letter}")
        button.setToolTip(command.help)
        button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        button.setMinimumWidth(self.fontMetrics().horizontalAdvance(button.text()) + 2 * SPACING)
        button.setStyleSheet(f"QPushButton {{ padding: {SPACING}px 0 }} {SWITCHED_ON}")
        button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        button.setCheckable(is_switch)
        button.clicked.connect(lambda: command.run())
        button.clicked.connect(self.clicked)
        return button
