"""The review's keys. The dock's buttons and the map tool both follow this table."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Callable

from qgis.PyQt.QtCore import Qt

from .reviewer import Reviewer

NUDGE_METRES, LONG_NUDGE_METRES = 0.2, 1.0
# On the screen, where y runs down.
NUDGES = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, -1),
    Qt.Key.Key_Down: (0, 1),
}


@dataclass(frozen=True)
class Command:
    label: str
    letter: str
    run: Callable[[Reviewer], None]
    help: str

    @property
    def key(self) -> int:
        return ord(self.letter)


COMMANDS = (
    Command("Accept", "A", Reviewer.accept, "It is on its roof; go on"),
    Command("Put back", "X", Reviewer.put_back, "Return it to its original position; go on"),
    Command("Gone", "G", Reviewer.mark_gone, "No such building stands here; go on"),
    Command("Elsewhere", "C", Reviewer.cycle, "Cycle through its other likely positions"),
    Command("Before", "F", Reviewer.flick, "Flick between before and after"),
    Command("Detach", "D", Reviewer.detach, "Act on it without those that share its walls"),
    Command("Previous", "P", Reviewer.previous, "Go back a building"),
    Command("Next", "N", Reviewer.next, "Leave it for later"),
    Command("Realign", "R", Reviewer.align, "Drop any decision, and let Align place it"),
)
