"""The queue, the current building, and a button for each key."""

from __future__ import annotations

import html

import numpy as np
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import (
    QLineEdit,
    QVBoxLayout,
    QWidget,
)

from ...core.api import fields
from ...core.api.statuses import OPEN, REASONS, Status
from ...core.api.words import REASON_WORDS, STATUS_WORDS
from ..widgets import plain_label
from .command_buttons import SPACING, CommandButtons
from .commands import Command
from .filters import QueueFilters
from .reviewer import Reviewer
from .shaper import Shaper

_LONGEST_NOTE = 200
_LINES = 5  # about the current building


class QueuePage(QWidget):
    wants_keys = pyqtSignal()  # a widget has had the keyboard, and is done with it

    def __init__(
        self, filters: QueueFilters, reviewer: Reviewer, shaper: Shaper, commands: list[Command]
    ) -> None:
        super().__init__()
        self._reviewer, self._shaper, self._commands = reviewer, shaper, commands
        self.count, self.building = plain_label(), plain_label()
        bold = self.count.font()
        bold.setBold(True)
        self.count.setFont(bold)
        # Room for the longest text, so that the buttons never move under the pointer.
        self.building.setFixedHeight(_LINES * self.fontMetrics().lineSpacing())
        self.building.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.note = QLineEdit()
        self.note.setMaxLength(_LONGEST_NOTE)
        self.note.setPlaceholderText("Note (optional)")
        self.note.setToolTip("Enter gives the keys back; the note goes with your next decision")

        keys = CommandButtons(commands, self._switches())
        self.buttons = keys.by_letter
        layout = QVBoxLayout(self)
        layout.setSpacing(SPACING)
        for widget in (filters, self.count, self.building, keys):
            layout.addWidget(widget)
        layout.addWidget(self.note)
        layout.addStretch()

        keys.clicked.connect(self.wants_keys)
        self.note.textEdited.connect(self._take_note)
        self.note.returnPressed.connect(self.wants_keys)
        reviewer.updated.connect(self._show)
        self._show()

    def _switches(self) -> dict[str, bool]:
        reviewer = self._reviewer
        return {"D": reviewer.alone, "F": reviewer.overlay.shows_before, "B": self._shaper.adding}

    def _take_note(self, text: str) -> None:
        self._reviewer.note = text

    def _show(self) -> None:
        reviewer = self._reviewer
        left, (in_layer, decided) = int(reviewer.queue.waiting().sum()), reviewer.ledger.progress()
        elsewhere = f" here, {in_layer:,} in all" if left < in_layer else ""
        self.count.setText(f"{left:,} left{elsewhere} · {decided:,} decided")
        news = reviewer.news or ("Working…" if reviewer.is_busy else "")
        way_back = "Move or reshape it. A goes back to the proposals." if reviewer.detour else ""
        lines = [*self._describe_building(left), "" if reviewer.offer else way_back, news]
        self.building.setText("\n".join(filter(None, lines)))
        self.building.setToolTip(html.escape(self.building.text()))
        if self.note.text() != reviewer.note:
            self.note.setText(reviewer.note)
        for command in self._commands:
            possible = reviewer.status is not None or not command.of_building
            possible &= command.letter != "D" or len(reviewer.joined) > 1
            self.buttons[command.letter].setEnabled(reviewer.active and possible)
        for letter, is_on in self._switches().items():
            self.buttons[letter].setChecked(is_on)

    def _describe_building(self, left: int) -> list[str]:
        reviewer, status = self._reviewer, self._reviewer.status
        if not reviewer.active:
            return ["Review is off, so that QGIS's own tools work. Their edits count too."]
        if status is None:
            return [
                "Press N for the next building."
                if left
                else "Nothing is left. Look for missing roofs with M, or save and export."
            ]
        if reviewer.offer is not None:
            return [
                f"{reviewer.offer.name}.",
                "A takes it, T shows another, Esc neither.",
            ]
        if reviewer.shown:
            return [f"Other place {reviewer.shown} of {len(reviewer.positions)}: A puts it here."]
        lines, row = reviewer.ledger.lines, reviewer.queue.current
        facts = [REASON_WORDS.get(REASONS[lines.reason[row]], STATUS_WORDS[status])]
        if status is not Status.ADDED:
            facts.append(f"moved {np.hypot(*reviewer.offset):.1f} m")
        if lines.reshaped[row]:
            facts.append("reshaped")
        if status in OPEN and not lines.states.marked_wrong[row]:
            facts.append(f"{lines.confidence[row]:.0%} sure")
        if status in OPEN and np.isfinite(lines.fit[row]):
            facts.append(f"fit\N{NO-BREAK SPACE}{lines.fit[row]:.2f}")
        if (others := len(reviewer.joined) - 1) > 0:
            facts.append(f"{'detached from' if reviewer.alone else 'joined to'} {others} more")
        features = reviewer.review.features(np.array([row]))
        return [" · ".join(facts), *reviewer.review.originals.column(features, fields.NOTE)]
