"""The review's keys. The dock's buttons and the map tool both follow this table."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Callable

from qgis.PyQt.QtCore import Qt

from .reviewer import Reviewer
from .shaper import Shaper

NUDGE_METRES, TURN_DEGREES, GROWTH = 0.2, 1.0, 1.02
LONG_STEP = 5  # of those, with Shift
# On the screen, where y runs down.
NUDGES = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, -1),
    Qt.Key.Key_Down: (0, 1),
}


@dataclass(frozen=True)
class Command:
    """
    Attributes:
        decides: it is refused until the building can have been seen.
        steps: it may be held down, and `run` may be given a number of steps.
        of_building: it needs a current building, or proposal.
        to_a_row: how many such buttons fill a row.
    """

    label: str
    letter: str
    run: Callable[..., None]
    help: str
    decides: bool = False
    steps: bool = False
    of_building: bool = True
    to_a_row: int = 3


def commands_for(
    reviewer: Reviewer,
    shaper: Shaper,
    open_sheet: Callable[[], None],
    to_missing: Callable[[], None],
) -> list[Command]:
    """In the order of their buttons."""

    def decision(label: str, letter: str, run: Callable[[], None], text: str) -> Command:
        return Command(label, letter, run, f"{text}; go on", decides=True)

    def step(label: str, letter: str, text: str, degrees: float = 0, scale: float = 1) -> Command:
        def run(steps: int = 1) -> None:
            shaper.turn(steps * degrees, scale**steps)

        return Command(label, letter, run, text, steps=True, to_a_row=4)

    def anywhere(label: str, letter: str, run: Callable[[], None], text: str) -> Command:
        return Command(label, letter, run, text, of_building=False)

    def view(label: str, letter: str, run: Callable[[], None], text: str) -> Command:
        return Command(label, letter, run, text, of_building=False, to_a_row=2)

    return [
        decision("Accept", "A", reviewer.accept, "It is on its roof"),
        decision("Reject", "X", reviewer.reject, "It was right where and as it first stood"),
        decision("Gone", "G", reviewer.mark_gone, "No such building stands here"),
        decision("Can't tell", "U", reviewer.give_up, "The imagery does not settle it"),
        anywhere("Previous", "P", reviewer.previous, "Go back a building"),
        anywhere("Next", "N", reviewer.next, "Leave it for later"),
        Command("Elsewhere", "C", reviewer.cycle, "Show its other likely positions in turn"),
        Command(
            "Shape", "T", shaper.offer, "Offer it fitted to the roof's edges, then traced anew"
        ),
        Command("Realign", "R", reviewer.align, "Drop any decision, and let Align place it"),
        Command("Detach", "D", reviewer.detach, "Act on it without those that share its walls"),
        anywhere("Before", "F", reviewer.flick, "Flick between before and after"),
        anywhere("Add", "B", shaper.switch_adding, "Click a roof that has no footprint to add it"),
        step("↺", "Q", "Rotate left, or drag the round handle", degrees=TURN_DEGREES),
        step("↻", "E", "Rotate right, or drag the round handle", degrees=-TURN_DEGREES),
        step("+", "W", "Enlarge, or drag the square handle", scale=GROWTH),
        step("\N{MINUS SIGN}", "S", "Shrink, or drag the square handle", scale=1 / GROWTH),
        view("Sheet…", "V", open_sheet, "Check forty buildings at a glance"),
        view("Missing", "M", to_missing, "Find and add the roofs that have no footprint"),
    ]
