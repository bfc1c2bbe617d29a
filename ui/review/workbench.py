"""The pages and the map tool of one open review."""

from __future__ import annotations

from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtWidgets import QTabWidget, QWidget

from ...gis.review.review import Review
from .bulk_page import BulkPage
from .commands import commands_for
from .filters import QueueFilters
from .offsets_page import OffsetsPage
from .queue_page import QueuePage
from .reviewer import Reviewer
from .settings_page import SettingsPage
from .shaper import Shaper
from .sheet import SheetWindow
from .tool import ReviewTool


class Workbench(QTabWidget):
    def __init__(self, canvas: QgsMapCanvas, review: Review, dock: QWidget) -> None:
        super().__init__()
        self._canvas, self.review = canvas, review
        self.reviewer = Reviewer(canvas, review)
        self.shaper = Shaper(self.reviewer)
        self.sheet: SheetWindow | None = None
        commands = commands_for(self.reviewer, self.shaper, self._open_sheet)
        self.tool = ReviewTool(canvas, self.reviewer, self.shaper, commands, dock)
        self.filters = QueueFilters(canvas, self.reviewer)
        self.queue_page = QueuePage(self.filters, self.reviewer, self.shaper, commands)
        self.bulk_page = BulkPage(self.reviewer)
        self.offsets_page = OffsetsPage(canvas, self.reviewer)
        self.settings_page = SettingsPage(review)
        self.setDocumentMode(True)
        self.tabBar().setDrawBase(False)
        for page, title in (
            (self.queue_page, "Queue"),
            (self.bulk_page, "In bulk"),
            (self.offsets_page, "Shifts"),
            (self.settings_page, "More"),
        ):
            page.layout().setContentsMargins(0, 4, 0, 0)
            self.addTab(page, title)
        self.currentChanged.connect(self._return_keys)
        self.queue_page.wants_keys.connect(self._return_keys)
        self.filters.changed.connect(self._resume)

    def shut_down(self) -> None:
        if self.sheet is not None:
            self.sheet.finished.disconnect(self._leave_sheet)
            self.sheet.reject()
        self._canvas.unsetMapTool(self.tool)
        self.filters.remember()
        self.offsets_page.shut_down()
        self.shaper.close()
        self.reviewer.close()
        self.tool.deleteLater()
        self.hide()
        self.deleteLater()

    def _open_sheet(self) -> None:
        if self.sheet is None and not self.reviewer.is_busy:
            self.sheet = SheetWindow(self.reviewer, self._canvas.window())
            self.sheet.finished.connect(self._leave_sheet)
            self.sheet.open()

    def _leave_sheet(self) -> None:
        self.sheet = None
        self.reviewer.stay_in_queue()
        self._canvas.activateWindow()
        self._return_keys()

    def _resume(self) -> None:
        """A selection is made with another tool, so choosing it brings this one back."""
        if self._canvas.mapTool() is not self.tool:
            self._canvas.setMapTool(self.tool)
        self._return_keys()

    def _return_keys(self) -> None:
        if self.sheet is None:
            self._canvas.setFocus()
