"""The search for missing roofs, the proposal that is up, and a button for each key."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Callable

from qgis.core import QgsProject, QgsVectorLayer
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import (
    QComboBox,
    QFileDialog,
    QHBoxLayout,
    QMenu,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from ....core.pipeline.extent import Extent
from ....gis.background import telling_errors
from ....gis.ground import extent_of
from ....gis.review.proposal_sources import holds_proposals
from ...dock import Task, TaskBar
from ...widgets import plain_label
from ..command_buttons import SPACING, CommandButtons
from ..commands import Command
from .queue import ProposalQueue
from .search_control import SearchControl

_LINES = 2  # about the current proposal
_INTRODUCTION = (
    "Find looks for roofs that have no footprint, and learns from the buildings that are aligned. "
    "Only those that you add become part of the result."
)


class MissingPage(QWidget):
    wants_keys = pyqtSignal()

    def __init__(
        self,
        canvas: QgsMapCanvas,
        queue: ProposalQueue,
        searcher: SearchControl,
        commands: list[Command],
    ) -> None:
        super().__init__()
        self._canvas, self._queue, self._searcher = canvas, queue, searcher
        self._proposals, self._commands = queue.proposals, commands
        self._followed: Task | None = None
        self.area, self.find_button, self.task_bar = QComboBox(), QPushButton("Find"), TaskBar()
        self.area.addItems(["All the imagery", "This view"])
        self.count, self.proposal, self.news = plain_label(), plain_label(), plain_label()
        self.count.setStyleSheet("font-weight: bold")
        self.proposal.setFixedHeight(_LINES * self.fontMetrics().lineSpacing())
        self.proposal.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.keys = CommandButtons(commands, switches="F")
        self.open_button, self.map_button = QPushButton("Open"), QPushButton("Add roof map")
        self.open_button.setToolTip("Review the output of Find missing roofs, made elsewhere")
        self.open_button.setMenu(QMenu(self.open_button))
        self.map_button.setToolTip(
            "Save where the last search saw roofs, and add it to the project"
        )

        self._start = QWidget()
        start, more, layout = QHBoxLayout(self._start), QHBoxLayout(), QVBoxLayout(self)
        start.setContentsMargins(0, 0, 0, 0)
        start.addWidget(self.area, 1)
        start.addWidget(self.find_button)
        more.addWidget(self.open_button)
        more.addWidget(self.map_button)
        for widget in (self._start, self.task_bar, self.count, self.proposal, self.keys):
            layout.addWidget(widget)
        layout.addLayout(more)
        layout.addWidget(self.news)
        layout.addStretch()
        for one in (start, more, layout):
            one.setSpacing(SPACING)

        self.find_button.clicked.connect(lambda: self._attempt(self._find))
        self.map_button.clicked.connect(lambda: self._attempt(self._add_roof_map))
        self.open_button.menu().aboutToShow.connect(self._list_layers)
        self.keys.clicked.connect(self.wants_keys)
        queue.updated.connect(self._show)
        searcher.updated.connect(self._show)
        self._show()

    def shut_down(self) -> None:
        self._searcher.updated.disconnect(self._show)

    def _attempt(self, action: Callable[[], None]) -> None:
        with telling_errors(self._queue.failed.emit):
            action()
        self.wants_keys.emit()

    def _find(self) -> None:
        self._searcher.search(self._proposals, self._view() if self.area.currentIndex() else None)

    def _view(self) -> Extent:
        """In the imagery's CRS."""
        imagery, settings = self._proposals.review.imagery_layer, self._canvas.mapSettings()
        return extent_of(settings.outputExtentToLayerExtent(imagery, self._canvas.extent()))

    def _add_roof_map(self) -> None:
        self._searcher.add_roof_map(self._proposals)

    def _list_layers(self) -> None:
        menu = self.open_button.menu()
        menu.clear()
        for layer in QgsProject.instance().mapLayers().values():
            if isinstance(layer, QgsVectorLayer) and holds_proposals(layer):
                menu.addAction(
                    layer.name().replace("&", "&&"), functools.partial(self._read, layer)
                )
        menu.addAction("A file…", self._choose_file)

    def _choose_file(self) -> None:
        path, _ = QFileDialog.getOpenFileName(
            self, "Proposed roofs", QgsProject.instance().homePath()
        )
        if path:
            self._read(QgsVectorLayer(path, Path(path).name))

    def _read(self, layer: QgsVectorLayer) -> None:
        self._attempt(lambda: self._searcher.read(self._proposals, layer))

    def _show(self) -> None:
        queue, searcher, fates = self._queue, self._searcher, self._proposals.fates
        if searcher.task is not None and searcher.task is not self._followed:
            self._followed = searcher.task
            self.task_bar.follow(searcher.task)
        self._start.setVisible(searcher.task is None)
        self.open_button.setEnabled(searcher.task is None)
        self.map_button.setEnabled(searcher.has_roof_map)
        self.news.setText(searcher.news or ("" if len(fates) else _INTRODUCTION))
        left, dismissed = int(fates.waiting.sum()), (fates.dismissed & ~fates.taken).sum()
        added = (fates.taken & ~fates.replaced).sum()
        self.count.setText(f"{left:,} left · {added:,} added · {dismissed:,} dismissed")
        self.proposal.setText(self._describe(left))
        for command in self._commands:
            possible = queue.can_add if command.decides else queue.current is not None
            possible |= not command.of_building
            self.keys.by_letter[command.letter].setEnabled(queue.active and possible)
        self.keys.by_letter["F"].setChecked(queue.bare)

    def _describe(self, left: int) -> str:
        number, fates = self._queue.current, self._proposals.fates
        if not self._queue.active:
            return "Review is off, so that QGIS's own tools work."
        if number is None and left:
            return "Press N for the next proposal."
        if number is None and self._searcher.task is not None:
            return "Proposals appear as they are found."
        if number is None:
            return (
                "None is left. B traces a roof that was missed; or save and export."
                if len(fates)
                else ""
            )
        if fates.covered[number]:
            return "Added." if fates.taken[number] else "A building stands here now."
        if fates.dismissed[number]:
            return "Dismissed. A adds it after all."
        shape, ground = self._proposals.shapes[number], self._proposals.review.originals.ground
        area = shape.area() * ground.metres_per_unit(*shape.boundingBox().center()).prod()
        return f"Proposed roof · {self._proposals.chances[number]:.0%} likely · {area:,.0f} m²"
