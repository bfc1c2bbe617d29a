"""The pages and the map tool of one open review."""

from __future__ import annotations

from qgis.gui import QgsMapCanvas, QgsMapTool
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QTabWidget, QWidget

from ...gis.review.proposals import Proposals
from ...gis.review.review import Review
from .bulk_page import BulkPage
from .commands import commands_for
from .filters import QueueFilters
from .missing.page import MissingPage
from .missing.queue import ProposalQueue
from .missing.search_control import SearchControl
from .missing.tool import ProposalTool, proposal_commands
from .offsets_page import OffsetsPage
from .queue_page import QueuePage
from .reviewer import Reviewer
from .settings_page import SettingsPage
from .shaper import Shaper
from .sheet import BuildingSheet, ProposalSheet, SheetWindow
from .tool import ReviewTool

# With the usual padding, five would not fit a narrow dock.
_TABS = (
    "QTabBar::tab { padding: 4px 6px; border: none; border-bottom: 2px solid palette(mid) }"
    "QTabBar::tab:selected { border-bottom: 3px solid palette(highlight) }"
)


class Workbench(QTabWidget):
    updated = pyqtSignal()

    def __init__(
        self, canvas: QgsMapCanvas, review: Review, dock: QWidget, searcher: SearchControl
    ) -> None:
        super().__init__()
        self._canvas, self.review, self._searcher = canvas, review, searcher
        self.proposals = Proposals(review)
        self.reviewer = reviewer = Reviewer(canvas, review)
        self.shaper = Shaper(self.reviewer)
        self.sheet: SheetWindow | None = None
        commands = commands_for(reviewer, self.shaper, self._open_sheet, self._show_missing)
        self._building_tool = ReviewTool(canvas, reviewer, self.shaper, commands, dock)
        self.proposal_queue = queue = ProposalQueue(canvas, self.proposals, reviewer.framing)
        keys = proposal_commands(queue, self._open_sheet, self._show_queue, self._trace)
        self._proposal_tool = ProposalTool(canvas, queue, keys, reviewer.framing, dock)
        self.missing_page = MissingPage(canvas, queue, searcher, keys)
        self.filters = QueueFilters(canvas, self.reviewer)
        self.queue_page = QueuePage(self.filters, self.reviewer, self.shaper, commands)
        self.bulk_page = BulkPage(self.reviewer)
        self.offsets_page = OffsetsPage(canvas, self.reviewer)
        self.settings_page = SettingsPage(review)
        self.setDocumentMode(True)
        self.tabBar().setDrawBase(False)
        self.tabBar().setExpanding(True)
        self.tabBar().setStyleSheet(_TABS)
        for page, title in (
            (self.queue_page, "Queue"),
            (self.missing_page, "Missing"),
            (self.bulk_page, "Bulk"),
            (self.offsets_page, "Shifts"),
            (self.settings_page, "More"),
        ):
            page.layout().setContentsMargins(0, 4, 0, 0)
            self.addTab(page, title)
        self.currentChanged.connect(self._follow_page)
        self.queue_page.wants_keys.connect(self._return_keys)
        self.missing_page.wants_keys.connect(self._resume)
        self.filters.changed.connect(self._resume)
        queue.added_to_correct.connect(self._correct)
        queue.failed.connect(reviewer.failed)
        queue.wrote.connect(reviewer.wrote)
        queue.updated.connect(self.updated)
        reviewer.updated.connect(self.updated)
        searcher.arrived.connect(queue.meet_arrivals)
        searcher.deliver_to(self.proposals)

    @property
    def tool(self) -> QgsMapTool:
        """The one that goes with the page that is up."""
        is_missing = self.currentWidget() is self.missing_page
        return self._proposal_tool if is_missing else self._building_tool

    def shut_down(self) -> None:
        if self.sheet is not None:
            self.sheet.finished.disconnect(self._leave_sheet)
            self.sheet.reject()
        self._canvas.unsetMapTool(self.tool)
        self._searcher.arrived.disconnect(self.proposal_queue.meet_arrivals)
        self._searcher.deliver_to(None)
        self.missing_page.shut_down()
        self.proposal_queue.close()
        self.proposals.close()
        self.filters.remember()
        self.offsets_page.shut_down()
        self.shaper.close()
        self.reviewer.close()
        self._building_tool.deleteLater()
        self._proposal_tool.deleteLater()
        self.hide()
        self.deleteLater()

    def _show_missing(self) -> None:
        self.setCurrentWidget(self.missing_page)

    def _show_queue(self) -> None:
        self.setCurrentWidget(self.queue_page)
        self.reviewer.stay_in_queue()
        self.reviewer.frame()

    def _trace(self) -> None:
        """For a roof in view that the search has missed."""
        view = self._canvas.extent()
        self.setCurrentWidget(self.queue_page)
        self._canvas.setExtent(view)
        if not self.shaper.adding:
            self.shaper.switch_adding()

    def _correct(self, row: int) -> None:
        """A proposal that was just added gets the tools of any other building."""
        self.reviewer.pick(row)
        self.setCurrentWidget(self.queue_page)
        self.reviewer.detour = self._show_missing
        self.reviewer.redraw()

    def _follow_page(self) -> None:
        self.reviewer.detour = None
        current = self._canvas.mapTool()
        if current is not self.tool and current in (self._building_tool, self._proposal_tool):
            self._canvas.setMapTool(self.tool)
        self._return_keys()

    def _open_sheet(self) -> None:
        if self.sheet is None and not self.reviewer.is_busy:
            window = self._canvas.window()
            if self.proposal_queue.active:
                self.sheet = ProposalSheet(self.proposal_queue, window)
            else:
                self.sheet = BuildingSheet(self.reviewer, window)
            self.sheet.failed.connect(self.reviewer.failed)
            self.sheet.finished.connect(self._leave_sheet)
            self.sheet.open()

    def _leave_sheet(self) -> None:
        self.sheet = None
        (self.proposal_queue if self.proposal_queue.active else self.reviewer).stay_in_queue()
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
