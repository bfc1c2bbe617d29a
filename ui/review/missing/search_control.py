"""Getting proposals for the open review, in the background."""

from __future__ import annotations

import functools

from qgis.core import QgsProject, QgsRectangle, QgsVectorLayer
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ....core.api.errors import RoofPinError
from ....core.pipeline.extent import Extent
from ....core.pipeline.proposal_file import StoredProposal
from ....gis.output import unused_path
from ....gis.review.layers import add_roof_map
from ....gis.review.proposal_sources import ProposalSearch, proposals_reader
from ....gis.review.proposals import Proposals
from ...dock import Dock, Task
from ...widgets import saved_as


class SearchControl(QObject):
    """It belongs to the dock, so that a search goes on when a save makes the review read anew.

    Attributes:
        task: the one that is running.
        news: how that is going, or how the last went.
    """

    updated = pyqtSignal()
    arrived = pyqtSignal()  # there are new proposals

    def __init__(self, dock: Dock) -> None:
        super().__init__()
        self.task: Task | None = None
        self.news = ""
        self._dock = dock
        self._search: ProposalSearch | None = None
        self._proposals: Proposals | None = None
        self._undelivered: list[tuple[list[StoredProposal], QgsRectangle]] = []

    @property
    def has_roof_map(self) -> bool:
        return self.task is None and self._search is not None and self._search.has_roof_map

    def deliver_to(self, proposals: Proposals | None) -> None:
        """What is found while there are none waits for the next."""
        self._proposals = proposals
        self._deliver()

    def forget(self) -> None:
        """The dock has turned to another result."""
        if self.task is not None:
            self.task.cancel()
        self.task = self._search = None
        self.news, self._undelivered = "", []

    def search(self, proposals: Proposals, extent: Extent | None) -> None:
        review = proposals.review
        self._search = ProposalSearch(review.layer, review.imagery_layer, review.context, extent)
        self._search.planned.connect(self._note_plan)
        self._search.found.connect(self._note_tile)
        run = functools.partial(self._search.run, self._dock.ask_from_task)
        self._follow(self._dock.run_task("Starting", run, self._note_count))

    def read(self, proposals: Proposals, layer: QgsVectorLayer) -> None:
        name, read = layer.name(), proposals_reader(layer, proposals.review.layer)

        def take(found: list[StoredProposal]) -> None:
            if self._proposals is not None:
                self._say(f"Proposals read from {name}: {self._proposals.take_up(found, name):,}.")
                self.arrived.emit()

        self._follow(self._dock.run_task("Reading proposals", read, take))

    def add_roof_map(self, proposals: Proposals) -> None:
        result = proposals.review.layer
        if self._search is not None:
            path = unused_path(result, f"{result.name()} roof map", ".tif")
            self._search.write_roof_map(path)
            add_roof_map(path, proposals.review.imagery_layer, QgsProject.instance())
            self._say(saved_as(path))

    def _follow(self, task: Task) -> None:
        def end() -> None:
            if self.task is task:
                self.task = None
                stopped = task.feedback.isCanceled() or task.future.exception()
                self._say(
                    "Stopped. Any proposals that were found are kept." if stopped else self.news
                )

        self._dock.withdraw_errors()
        self.task = task
        task.ended.connect(end)
        self._say("")

    def _is_from_current_search(self) -> bool:
        """A signal of one that was cancelled may still be on its way."""
        return self._search is not None and self.sender() is self._search

    def _note_plan(self, plan: str) -> None:
        if self._is_from_current_search():
            self._say(plan)

    def _note_tile(self, found: list[StoredProposal], area: QgsRectangle) -> None:
        if self._is_from_current_search():
            self._undelivered.append((found, area))
            self._deliver()

    def _note_count(self, count: int) -> None:
        self._say(f"The search is done. Roofs proposed: {count:,}.")

    def _deliver(self) -> None:
        try:
            while self._proposals is not None and self._undelivered:
                self._proposals.receive(*self._undelivered.pop(0))
                self.arrived.emit()
        except RoofPinError as error:  # they cannot be kept, so more would be lost too
            self._dock.show_error(error)
            if self.task is not None:
                self.task.cancel()

    def _say(self, news: str) -> None:
        self.news = news
        self.updated.emit()
