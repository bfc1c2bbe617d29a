"""Messages in QGIS's message bar that do not outlive their cause."""

from __future__ import annotations

import html

from qgis.core import Qgis, QgsProject
from qgis.gui import QgsMessageBar, QgsMessageBarItem
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QObject

_USUAL_DURATION = -1  # a warning stays, and anything else goes after a few seconds


class Messages(QObject):
    """Those of one dock. None is shown twice, and all go with the project."""

    def __init__(self, bar: QgsMessageBar) -> None:
        super().__init__()
        self._bar = bar
        self._shown: dict[str, QgsMessageBarItem] = {}
        QgsProject.instance().cleared.connect(self.withdraw)

    def close(self) -> None:
        QgsProject.instance().cleared.disconnect(self.withdraw)
        self.withdraw()

    def tell(self, text: str, level: Qgis.MessageLevel = Qgis.MessageLevel.Info) -> None:
        self._pop(text)
        self._bar.pushMessage("RoofPin", html.escape(text, quote=False), level, _USUAL_DURATION)
        self._shown[text] = self._bar.currentItem()

    def warn(self, cause: object) -> None:
        self.tell(str(cause), Qgis.MessageLevel.Warning)

    def withdraw(self) -> None:
        for text in list(self._shown):
            self._pop(text)

    def _pop(self, text: str) -> None:
        item = self._shown.pop(text, None)
        if item is not None and not sip.isdeleted(item) and item in self._bar.items():
            self._bar.popWidget(item)
