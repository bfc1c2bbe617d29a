"""Setting up the analyst's own fields."""

from __future__ import annotations

from qgis.PyQt.QtWidgets import QDialog, QDialogButtonBox, QGridLayout, QLabel, QLineEdit, QWidget

from ..widgets import plain_label

_BLANK_ROWS = 3
_EXAMPLES = [("damage", "none, minor, major, destroyed"), ("notes", "")]


class FieldsDialog(QDialog):
    """`known` has the values that each existing field offers."""

    def __init__(self, parent: QWidget, known: dict[str, list[str]]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Your fields")
        self._known = {name: ", ".join(values) for name, values in known.items()}
        self.rows: list[tuple[QLineEdit, QLineEdit]] = []
        grid = QGridLayout(self)
        advice = "Each value gets a number key. Leave the values out for free text."
        grid.addWidget(plain_label(advice), 0, 0, 1, 2)
        grid.addWidget(QLabel("Field"), 1, 0)
        grid.addWidget(QLabel("Values, with commas between"), 1, 1)
        for name, values in [*self._known.items(), *[("", "")] * _BLANK_ROWS]:
            self.rows.append(boxes := (QLineEdit(name), QLineEdit(values)))
            boxes[0].setReadOnly(bool(name))
            for column, box in enumerate(boxes):
                grid.addWidget(box, len(self.rows) + 1, column)
        for boxes, example in zip([] if known else self.rows, _EXAMPLES):
            for box, text in zip(boxes, example):
                box.setPlaceholderText(text and f"such as {text}")
        kinds = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(kinds.Ok | kinds.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        grid.addWidget(buttons, len(self.rows) + 2, 0, 1, 2)
        grid.setColumnMinimumWidth(1, 280)
        self.rows[len(known)][0].setFocus()

    def changes(self) -> dict[str, list[str]]:
        """The new fields and the changed lists."""
        typed = {name.text().strip(): values.text() for name, values in self.rows}
        return {
            name: list(dict.fromkeys(filter(None, map(str.strip, values.split(",")))))
            for name, values in typed.items()
            if name and values != self._known.get(name)
        }
