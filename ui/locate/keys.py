"""The Locate dock's keys."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Callable

from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QKeySequence
from qgis.PyQt.QtWidgets import QShortcut

from .class_bar import KEYS

if TYPE_CHECKING:
    from .dock import LocateDock

_REPEATING = ("N", "P")  # U, held down, would take back the whole sitting


def add_keys(dock: LocateDock) -> list[QShortcut]:
    """They work on the photo, and on the map while one of the dock's tools is in use there.

    Gives those of the map, which outlive the dock unless they are deleted.
    """
    picker, results, points = dock.picker, dock.results, dock.placing.points

    def press_number(index: int) -> None:
        buttons = picker.choices if picker.offer else results.classes.buttons
        if index < len(buttons):
            buttons[index].click()

    actions: dict[str, Callable[[], None]] = {
        **{str(n + 1): functools.partial(press_number, n) for n in range(KEYS)},
        "Return": picker.accept.click,
        "Enter": picker.accept.click,
        "Backspace": lambda: points.take_back() if points.isChecked() else picker.back.click(),
        "Escape": dock.search.dismiss,
        "A": picker.again.click,
        "F": results.open_form,
        "H": picker.likelihood.click,
        "I": picker.footprint.click,
        "N": dock.go_on,
        "P": dock.browser.back.click,
        "U": results.undo.click,
        "X": results.nothing.click,
    }
    on_map = []
    for key, action in actions.items():
        for widget in (dock.view, dock.iface.mapCanvas()):
            shortcut = QShortcut(QKeySequence(key), widget)
            shortcut.setContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
            shortcut.setAutoRepeat(key in _REPEATING)
            shortcut.activated.connect(action)
        shortcut.setEnabled(False)
        for button in (picker.edit, picker.footprint, picker.again, points):
            button.toggled.connect(shortcut.setEnabled)
        on_map.append(shortcut)
    return on_map
