"""What the queue holds and in what order, as chosen now and remembered for the next time."""

from __future__ import annotations

import numpy as np
from qgis.core import QgsRectangle
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import QTimer, pyqtSignal
from qgis.PyQt.QtWidgets import QComboBox, QGridLayout, QWidget

from ...core.api.statuses import OPEN, Reason, Status
from ...core.api.words import REASON_WORDS, STATUS_WORDS
from ...gis.ground import extent_of
from ...gis.review.place import Bookmark
from ...gis.review.queue import Order
from .reviewer import Reviewer

_ORDERS = {
    Order.CONFIDENCE.value: "Least sure first",
    Order.FIT.value: "Poorest fit first",
    Order.NEAREST.value: "Nearest next",
}
_LAYER, _EXTENT, _SELECTION = "layer", "extent", "selection"
_SCOPES = {_LAYER: "Whole layer", _EXTENT: "This extent", _SELECTION: "Selection"}
# By name: the label, the statuses and the reason.
_SHOWN: dict[str, tuple[str, tuple[Status, ...], Reason | None]] = {
    "review": ("All that are to review", (Status.REVIEW,), None),
    **{reason.value: (text, (Status.REVIEW,), reason) for reason, text in REASON_WORDS.items()},
    "open": ("Also the aligned and unchanged", OPEN, None),
    "cant_tell": (STATUS_WORDS[Status.CANT_TELL], (Status.CANT_TELL,), None),
}
_REMEMBER_MS = 400  # after the last step


def _choices(labels: dict[str, str], chosen: str) -> QComboBox:
    box = QComboBox()
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    for name, label in labels.items():
        box.addItem(label, name)
    box.setCurrentIndex(max(box.findData(chosen), 0))
    return box


class QueueFilters(QWidget):
    changed = pyqtSignal()

    def __init__(self, canvas: QgsMapCanvas, reviewer: Reviewer) -> None:
        super().__init__()
        self._canvas, self._reviewer, self._layer = canvas, reviewer, reviewer.review.layer
        self._bookmark = Bookmark(self._layer)
        self._place = place = self._bookmark.recall()
        scope = _EXTENT if place.area else _SELECTION if place.selection else _LAYER
        self.order, self.scope = _choices(_ORDERS, place.order), _choices(_SCOPES, scope)
        self.scope.setToolTip("The extent or the selection, as it is when you choose it")
        self.shown = _choices({name: shown[0] for name, shown in _SHOWN.items()}, place.shown)
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(3)
        layout.addWidget(self.shown, 0, 0, 1, 2)
        layout.addWidget(self.order, 1, 0)
        layout.addWidget(self.scope, 1, 1)

        self._remember_soon = QTimer(self, singleShot=True, interval=_REMEMBER_MS)
        self._remember_soon.timeout.connect(self.remember)
        self.scope.activated.connect(self._take_scope)
        for box in (self.order, self.scope, self.shown):
            box.activated.connect(self._restart_queue)
        reviewer.arrived.connect(self._note_building)
        self._set_up_queue()

    def resume(self) -> None:
        """Go to the building that was up when this result was last reviewed, if it still waits."""
        ledger, building = self._reviewer.ledger, self._place.building
        if building is not None and len(ledger):
            row = int(np.hypot(*(ledger.centres - building).T).argmin())
            if self._reviewer.queue.waiting()[row]:
                self._reviewer.pick(row, centre=True)
            else:  # so that the next is the one that would have come
                self._reviewer.queue.go_to(row)
                self._reviewer.next()

    def remember(self) -> None:
        self._remember_soon.stop()
        self._bookmark.remember(self._place)

    def _note_building(self) -> None:
        row = self._reviewer.queue.current
        self._place.building = None if row is None else self._reviewer.ledger.centres[row].tolist()
        self._remember_soon.start()

    def _take_scope(self) -> None:
        scope, place = self.scope.currentData(), self._place
        view = self._canvas.mapSettings().mapToLayerCoordinates(self._layer, self._canvas.extent())
        place.area = list(extent_of(view)) if scope == _EXTENT else None
        place.selection = self._layer.selectedFeatureIds() if scope == _SELECTION else None

    def _set_up_queue(self) -> None:
        queue, ledger, place = self._reviewer.queue, self._reviewer.ledger, self._place
        place.order, place.shown = self.order.currentData(), self.shown.currentData()
        queue.order, (_, queue.statuses, queue.reason) = Order(place.order), _SHOWN[place.shown]
        if place.area:
            queue.limit_to(ledger.ids[ledger.rows_within(QgsRectangle(*place.area))].tolist())
        else:
            queue.limit_to(place.selection)

    def _restart_queue(self) -> None:
        self._set_up_queue()
        self._remember_soon.start()
        self._reviewer.stay_in_queue()
        self.changed.emit()
