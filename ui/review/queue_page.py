"""The queue, the building in hand, and a button for each key."""

from __future__ import annotations

import numpy as np
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QComboBox, QGridLayout, QPushButton, QVBoxLayout, QWidget

from ...core.api.statuses import REASONS, Reason, Status
from ..dock import plain_label
from .commands import COMMANDS
from .reviewer import Reviewer

_REASONS = {
    Reason.AMBIGUOUS: "Several positions fit",
    Reason.NO_ROOF: "No roof found",
    Reason.SHAPE_MISMATCH: "Only part of it fits",
    Reason.OVERLAP: "Its place is taken",
    Reason.AT_LIMIT: "At the largest shift",
    Reason.NO_MATCH: "Nothing here fits",
    Reason.UNUSUAL: "Unlike the others",
}
_STATUSES = {
    Status.REVIEW: "To review",
    Status.MANUAL: "Placed",
    Status.REJECTED: "Put back",
    Status.NO_IMAGERY: "No imagery",
}
_GESTURES = (
    "Yellow is where it is, dashed where it was. Drag a building and it snaps to its roof, unless "
    "Shift is held. Click one to align it. Arrow keys nudge; Ctrl+Z undoes."
)


def _choices(*items: tuple[str, object]) -> QComboBox:
    box = QComboBox()
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    for label, value in items:
        box.addItem(label, value)
    return box


class QueuePage(QWidget):
    filtered = pyqtSignal()

    def __init__(self, canvas: QgsMapCanvas, reviewer: Reviewer) -> None:
        super().__init__()
        self._canvas, self._reviewer = canvas, reviewer
        self.order = _choices(("Least confident first", False), ("Nearest next", True))
        self.scope = _choices(("Whole layer", ""), ("This extent", "view"), ("Selection", "chosen"))
        self.scope.setToolTip("The extent or the selection, as it is when you choose it")
        self.reason = _choices(
            ("Any reason", None),
            *((text, reason) for reason, text in _REASONS.items()),
            ("Also those that Align passed", True),
        )
        self.count, self.building, self.news = plain_label(), plain_label(), plain_label()
        bold = self.count.font()
        bold.setBold(True)
        self.count.setFont(bold)
        # Room for the longest text, so that the buttons never move under the pointer.
        self.building.setMinimumHeight(3 * self.fontMetrics().lineSpacing())
        self.building.setAlignment(Qt.AlignmentFlag.AlignTop)

        filters, keys = QGridLayout(), QGridLayout()
        filters.addWidget(self.order, 0, 0, 1, 2)
        filters.addWidget(self.scope, 1, 0)
        filters.addWidget(self.reason, 1, 1)
        self.buttons: dict[str, QPushButton] = {}
        for number, command in enumerate(COMMANDS):
            button = self.buttons[command.letter] = QPushButton(
                f"{command.label}  {command.letter}"
            )
            button.setToolTip(command.help)
            button.setMinimumWidth(self.fontMetrics().horizontalAdvance(button.text()) + 8)
            button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            button.setCheckable(command.letter in "FD")
            button.clicked.connect(lambda _checked, command=command: command.run(reviewer))
            keys.addWidget(button, *divmod(number, 3))
        keys.setSpacing(3)
        filters.setSpacing(3)
        layout = QVBoxLayout(self)
        layout.addLayout(filters)
        layout.addWidget(self.count)
        layout.addWidget(self.building)
        layout.addLayout(keys)
        layout.addWidget(plain_label(_GESTURES))
        layout.addWidget(self.news)
        layout.addStretch()

        self.scope.activated.connect(self._limit_scope)
        for box in (self.order, self.scope, self.reason):
            box.activated.connect(self._restart_queue)
        reviewer.updated.connect(self._show)
        self._show()

    def _limit_scope(self) -> None:
        layer, ledger, ids = self._reviewer.review.layer, self._reviewer.ledger, None
        if self.scope.currentData() == "chosen":
            ids = layer.selectedFeatureIds()
        elif self.scope.currentData() == "view":
            view = self._canvas.mapSettings().mapToLayerCoordinates(layer, self._canvas.extent())
            ids = ledger.ids[ledger.rows_within(view)].tolist()
        self._reviewer.queue.limit_to(ids)

    def _restart_queue(self) -> None:
        queue, chosen = self._reviewer.queue, self.reason.currentData()
        queue.nearest = self.order.currentData()
        queue.with_passed = chosen is True
        queue.reason = Reason(chosen) if isinstance(chosen, str) else None
        if queue.current is None or not queue.waiting()[queue.current]:
            self._reviewer.next()
        self.filtered.emit()
        self._show()

    def _show(self) -> None:
        reviewer = self._reviewer
        left, (in_layer, decided) = int(reviewer.queue.waiting().sum()), reviewer.ledger.progress()
        elsewhere = f" here, {in_layer:,} in all" if left < in_layer else ""
        self.count.setText(f"{left:,} left{elsewhere} · {decided:,} decided")
        self.building.setText(self._describe_building(left))
        self.news.setText("Working…" if reviewer.is_busy else reviewer.news)
        in_hand = reviewer.status is not None
        for letter, button in self.buttons.items():
            button.setEnabled(reviewer.active and (in_hand or letter in "FPN"))
        self.buttons["D"].setEnabled(reviewer.active and in_hand and len(reviewer.joined) > 1)
        self.buttons["D"].setChecked(reviewer.alone)
        self.buttons["F"].setChecked(reviewer.overlay.shows_before)

    def _describe_building(self, left: int) -> str:
        reviewer, status = self._reviewer, self._reviewer.status
        if left and not reviewer.active:
            return "Press Review to go on."
        if status is None:
            return "Press N for the next building." if left else "Nothing is left. Save and export."
        states, row = reviewer.ledger.states, reviewer.queue.current
        verdict = _STATUSES.get(status, status.value.capitalize())
        lines = [_REASONS.get(REASONS[states.reason[row]], verdict)]
        lines[0] += f" · moved {np.hypot(*reviewer.offset):.1f} m"
        if status in (Status.REVIEW, Status.ALIGNED, Status.UNCHANGED):
            lines[0] += f" · {states.confidence[row]:.0%} sure"
        if reviewer.shown:
            lines = [f"Other place {reviewer.shown} of {len(reviewer.positions)}: A puts it here"]
        if (others := len(reviewer.joined) - 1) > 0:
            lines.append(
                f"{'Detached from' if reviewer.alone else 'Joined by walls to'} {others} more"
            )
        return "\n".join(lines)
