"""Small widgets that several docks share."""

from __future__ import annotations

import os
from pathlib import Path

from qgis.core import Qgis
from qgis.gui import QgsFileWidget, QgsMapLayerComboBox
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QComboBox, QHBoxLayout, QLabel, QMessageBox, QToolButton, QWidget

from ..core.api.output.layer_file import LayerFile

# For buttons that stay down, which QGIS's themes hardly show.
SWITCHED_ON = "QPushButton:checked { background: #1a7f37; color: white; font-weight: bold }"


def layer_picker(kind: Qgis.LayerFilter) -> QgsMapLayerComboBox:
    picker = QgsMapLayerComboBox()
    picker.setFilters(kind)
    picker.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    return picker


def tool_button(text: str, tip: str, checkable: bool = False) -> QToolButton:
    button = QToolButton()
    button.setText(text)
    button.setToolTip(tip)
    button.setCheckable(checkable)
    button.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # the keys stay with the photo or the map
    return button


def row(*widgets: QWidget, stretched: QWidget | None = None) -> QHBoxLayout:
    layout = QHBoxLayout()
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(3)
    for widget in widgets:
        layout.addWidget(widget, int(widget is stretched))
    return layout


def plain_label(text: str = "") -> QLabel:
    """A wrapping label in which a layer's or a file's name cannot turn into markup."""
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(True)
    return label


def saved_as(path: Path) -> str:
    """For a `plain_label`, which can then wrap a long folder at each separator."""
    folder = str(path.parent).replace(os.sep, f"{os.sep}\N{ZERO WIDTH SPACE}")
    return f"Saved as {path.name} in {folder}."


def question(
    title: str, text: str, yes: QMessageBox.StandardButton, parent: QWidget
) -> QMessageBox:
    """To `open` or `exec`. Its other button is Cancel, and its text cannot turn into markup."""
    buttons = yes | QMessageBox.StandardButton.Cancel
    box = QMessageBox(QMessageBox.Icon.Question, title, text, buttons, parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    return box


def save_picker(patterns: str, placeholder: str) -> QgsFileWidget:
    """Its dialog cannot ask about a name that was typed, so call `may_replace` before writing."""
    picker = QgsFileWidget()
    picker.setStorageMode(QgsFileWidget.StorageMode.SaveFile)
    picker.setConfirmOverwrite(False)
    picker.setFilter(patterns)
    picker.lineEdit().setPlaceholderText(placeholder)
    return picker


def may_replace(target: Path | LayerFile, parent: QWidget) -> bool:
    """Asks only if something would be lost."""
    if not target.exists():
        return True
    lost = target.name if isinstance(target, Path) else target.description
    yes = QMessageBox.StandardButton.Yes
    box = question("RoofPin", f"Replace {lost}?", yes, parent)
    box.setDefaultButton(QMessageBox.StandardButton.Cancel)
    return bool(box.exec() == yes)
