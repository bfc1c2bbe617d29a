"""The candidates for one click: choosing one, editing it, and saying how sure they are."""

from __future__ import annotations

from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QButtonGroup, QSizePolicy, QVBoxLayout, QWidget

from ...core.api.locate import Doubt
from ...core.pipeline.locate.finder import Candidate, Finding
from .browser import row, tool_button

COUNT = 3


class Picker(QWidget):
    changed = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self.finding: Finding | None = None
        self.chosen = 0
        self._versions: list[list[Candidate]] = []  # of each candidate, one for each edit
        self.choices = [
            tool_button("", f"Score and area (key {n + 1})", checkable=True) for n in range(COUNT)
        ]
        self.edit = tool_button("Edit", "On the map, click to add and right-click to cut", True)
        self.undo_button = tool_button("Undo", "Take back the last edit (Backspace)")
        self.heat = tool_button("Heat", "Show the likelihood on the map (H)", checkable=True)
        self.heat.setChecked(True)
        self.accept = tool_button("Accept", "Add this outline to the results (Enter)")
        group = QButtonGroup(self)
        for index, button in enumerate(self.choices):
            group.addButton(button, index)
        for button in (*self.choices, self.accept):
            button.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addLayout(row(*self.choices))
        layout.addLayout(row(self.edit, self.undo_button, self.heat, self.accept))
        group.idClicked.connect(self.choose)
        self.undo_button.clicked.connect(self.undo)
        self.heat.toggled.connect(self.changed)
        self.offer(None)

    @property
    def candidates(self) -> list[Candidate]:
        return [versions[-1] for versions in self._versions]

    def offer(self, finding: Finding | None) -> None:
        self.finding, self.chosen = finding, 0
        self._versions = [[candidate] for candidate in finding.candidates] if finding else []
        self._refresh()

    def choose(self, index: int) -> None:
        if index < len(self._versions):
            self.chosen = index
            self._refresh()

    def amend(self, index: int, edited: Candidate) -> None:
        self._versions[index].append(edited)
        self._refresh()

    def undo(self) -> None:
        if self.undo_button.isEnabled():
            self._versions[self.chosen].pop()
            self._refresh()

    @property
    def doubt(self) -> Doubt | None:
        """What speaks against the chosen candidate, or why there is none."""
        if self._versions:
            return self.candidates[self.chosen].outline.doubt
        return self.finding.doubt if self.finding else None

    def summary(self) -> str:
        if self.finding is None:
            return ""
        verdict = f"{self.doubt.value.capitalize()}." if self.doubt else "Found."
        record = self.candidates[self.chosen].source_id if self._versions else None
        if record is None or self.doubt is Doubt.NO_MATCH:
            return verdict
        return f"{verdict} On footprint {record}."

    def _refresh(self) -> None:
        candidates = self.candidates
        for index, button in enumerate(self.choices):
            button.setEnabled(index < len(candidates))
            button.setChecked(index == self.chosen)
            details = [
                f": {c.outline.score:.2f}, {c.area_m2:,.0f} m²" for c in candidates[index:][:1]
            ]
            button.setText(f"{index + 1}{''.join(details)}")
        self.edit.setEnabled(bool(candidates))
        self.accept.setEnabled(bool(candidates))
        self.undo_button.setEnabled(bool(candidates) and len(self._versions[self.chosen]) > 1)
        self.changed.emit()
