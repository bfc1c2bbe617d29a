"""The buttons for one click's candidates: choosing one, and correcting it."""

from __future__ import annotations

from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QButtonGroup, QSizePolicy, QVBoxLayout, QWidget

from ...core.pipeline.locate.run import CANDIDATES
from ..widgets import row, tool_button
from .offer import Offer


class Picker(QWidget):
    changed = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self.offer: Offer | None = None
        self.choices = [
            tool_button("", f"Choose this outline (key {n + 1})", checkable=True)
            for n in range(CANDIDATES)
        ]
        self.accept = tool_button("Accept", "Add this outline to the results (Enter)")
        self.edit = tool_button("Edit", "On the map, click to add and right-click to cut", True)
        self.footprint = tool_button(
            "That footprint", "Click on the map the footprint that it is (I)", True
        )
        self.again = tool_button(
            "Start again", "Click the object on the map, to outline it afresh (A)", True
        )
        self.back = tool_button("Back", "Take back the last edit (Backspace)")
        self.likelihood = tool_button("Likely", "Shade where the object is likely to be (H)", True)
        self.likelihood.setChecked(True)
        self._group = QButtonGroup(self)
        for index, button in enumerate(self.choices):
            self._group.addButton(button, index)
        tools = self.edit, self.footprint, self.again, self.back, self.likelihood
        for button in (*self.choices, self.accept, *tools):
            button.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(3)
        layout.addLayout(row(*self.choices, self.accept))
        layout.addLayout(row(*tools))
        self._group.idClicked.connect(self._choose)
        self.back.clicked.connect(self._take_back)
        self.likelihood.toggled.connect(self.changed)
        self.show_offer(None)

    def show_offer(self, offer: Offer | None) -> None:
        """Call it again after changing the offer."""
        self.offer = offer
        candidates = offer.candidates if offer else []
        for index, button in enumerate(self.choices):
            button.setEnabled(index < len(candidates))
            button.setChecked(offer is not None and index == offer.chosen)
            area = f": {candidates[index].area_m2:,.0f} m²" if button.isEnabled() else ""
            button.setText(f"{index + 1}{area}")
        for button in (self.edit, self.accept):
            button.setEnabled(bool(candidates))
        for button in (self.footprint, self.again):
            button.setEnabled(offer is not None)
        self.back.setEnabled(bool(offer and candidates and len(offer.histories[offer.chosen]) > 1))
        self.setVisible(offer is not None)
        self.changed.emit()

    def _choose(self, index: int) -> None:
        if self.offer is not None:
            self.offer.chosen = index
            self.show_offer(self.offer)

    def _take_back(self) -> None:
        if self.offer is not None:
            self.offer.histories[self.offer.chosen].pop()
            self.show_offer(self.offer)
