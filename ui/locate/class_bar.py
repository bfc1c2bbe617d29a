"""Giving the object just accepted a value in each field that has a list, with one key each."""

from __future__ import annotations

from qgis.core import QgsVectorLayer
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QButtonGroup, QGridLayout, QSizePolicy, QWidget

from ...gis.locate.forms import choices_of, own_fields
from ..widgets import tool_button

KEYS = 9
_COLUMNS = 5


class ClassBar(QWidget):
    """It asks about each such field in turn, and stays at the last, for mending a slip."""

    chosen = pyqtSignal(str, object)  # the field and the value

    def __init__(self) -> None:
        super().__init__()
        self.object_id: int | None = None
        self._questions: list[tuple[str, dict[str, object], object]] = []
        self.buttons = [tool_button("", "", checkable=True) for _ in range(KEYS)]
        self.form = tool_button("Form…", "Fill in all of this object's fields (F)")
        self._group, grid = QButtonGroup(self), QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(3)
        for index, button in enumerate([*self.buttons, self.form]):
            button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            grid.addWidget(button, *divmod(index, _COLUMNS))
        for index, button in enumerate(self.buttons):
            self._group.addButton(button, index)
        self._group.idClicked.connect(self._choose)
        self.dismiss()

    @property
    def field(self) -> str:
        """The one that the keys now set."""
        return self._questions[0][0] if self._questions else ""

    def ask(self, layer: QgsVectorLayer, object_id: int) -> None:
        feature, self.object_id = layer.getFeature(object_id), object_id
        lists = {name: choices_of(layer, name) for name in own_fields(layer)}
        self._questions = [
            (name, choices, feature[name] if feature.isValid() else None)
            for name, choices in lists.items()
            if choices
        ]
        self._show()

    def dismiss(self) -> None:
        self.object_id, self._questions = None, []
        self._show()

    def _show(self) -> None:
        _, choices, present = self._questions[0] if self._questions else ("", {}, None)
        labels = list(choices)
        self._group.setExclusive(False)  # or the last one could not be unchecked
        for index, button in enumerate(self.buttons):
            label = labels[index] if index < len(labels) else None
            button.setText(f"{index + 1} {label}".replace("&", "&&"))
            button.setChecked(label is not None and str(choices[label]) == str(present))
            button.setEnabled(label is not None)
            button.setVisible(label is not None)
        self._group.setExclusive(True)
        self.layout().addWidget(self.form, *divmod(min(len(labels), KEYS), _COLUMNS))
        self.setVisible(bool(self._questions))

    def _choose(self, index: int) -> None:
        name, choices, _ = self._questions[0]
        if len(self._questions) > 1:
            del self._questions[0]
            self._show()
        self.chosen.emit(name, list(choices.values())[index])
