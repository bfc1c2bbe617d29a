"""The pages and the map tool of one open review."""

from __future__ import annotations

from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtWidgets import QCheckBox, QTabWidget, QWidget

from ...gis.review.review import Review
from .bulk_page import BulkPage
from .offsets_page import OffsetsPage
from .queue_page import QueuePage
from .reviewer import Reviewer
from .tool import ReviewTool


class Workbench(QTabWidget):
    def __init__(self, canvas: QgsMapCanvas, review: Review, dock: QWidget) -> None:
        super().__init__()
        self._canvas, self.review = canvas, review
        self.reviewer = Reviewer(canvas, review)
        self.tool = ReviewTool(canvas, self.reviewer, dock)
        self.queue_page = QueuePage(canvas, self.reviewer)
        self.bulk_page = BulkPage(self.reviewer)
        self.offsets_page = OffsetsPage(canvas, self.reviewer)
        self.teaching = QCheckBox("Each fix re-solves its neighbours")
        self.teaching.setChecked(review.teaches)
        self.teaching.toggled.connect(self._set_teaching)
        self.queue_page.layout().addWidget(self.teaching)
        self.setDocumentMode(True)
        self.tabBar().setDrawBase(False)
        for page in (self.queue_page, self.bulk_page, self.offsets_page):
            page.layout().setContentsMargins(0, 6, 0, 0)
        self.addTab(self.queue_page, "Queue")
        self.addTab(self.bulk_page, "In bulk")
        self.addTab(self.offsets_page, "Offsets")
        self.currentChanged.connect(self._return_keys)
        self.queue_page.filtered.connect(self._resume)

    def shut_down(self) -> None:
        self._canvas.unsetMapTool(self.tool)
        self.offsets_page.shut_down()
        self.reviewer.close()
        self.tool.deleteLater()
        self.hide()
        self.deleteLater()

    def _set_teaching(self, teaches: bool) -> None:
        self.review.teaches = teaches
        self._return_keys()

    def _resume(self) -> None:
        """A selection is made with another tool, so choosing it brings this one back."""
        if self._canvas.mapTool() is not self.tool:
            self._canvas.setMapTool(self.tool)
        self._return_keys()

    def _return_keys(self) -> None:
        self._canvas.setFocus()
