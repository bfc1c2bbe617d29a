"""What QGIS loads: wiring only."""

from __future__ import annotations

import importlib
from typing import Any

from qgis.core import QgsApplication, QgsProject
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QIcon
from qgis.PyQt.QtWidgets import QAction

from .gis.engine import ENGINE
from .gis.provider import Provider
from .gis.settings import PLUGIN_ROOT

_MENU = "&RoofPin"
# Each is the class `<Name>Dock` in `ui/<name>/dock.py`, imported when it is first shown.
_DOCKS = ("Align", "Review", "Locate", "Export", "Engine")


class RoofPinPlugin:
    def __init__(self, iface: Any) -> None:
        self._iface = iface
        self._docks: dict[str, Any] = {}
        self.actions: dict[str, QAction] = {}

    def initProcessing(self) -> None:
        self._provider = Provider()
        QgsApplication.processingRegistry().addProvider(self._provider)

    def initGui(self) -> None:
        from .gis.review.keepers import Keepers  # only here, since qgis_process needs neither
        from .ui.messages import Messages

        self.initProcessing()
        self._toolbar = self._iface.addToolBar("RoofPin")
        self._toolbar.setObjectName("RoofPinToolbar")
        for name in _DOCKS:
            icon = QIcon(str(PLUGIN_ROOT / "resources" / "icons" / f"{name.lower()}.svg"))
            action = self.actions[name] = QAction(icon, name, self._iface.mainWindow())
            action.triggered.connect(lambda _checked, name=name: self.show_dock(name))
            self._iface.addPluginToMenu(_MENU, action)
            if name != "Engine":
                self._toolbar.addAction(action)
        self._messages = Messages(self._iface.messageBar())
        self._keepers = Keepers(QgsProject.instance())
        self._keepers.told.connect(self._messages.tell)
        self._keepers.failed.connect(self._messages.warn)

    def unload(self) -> None:
        for dock in self._docks.values():
            dock.shut_down()
            self._iface.removeDockWidget(dock)
            dock.deleteLater()
        self._docks.clear()
        self._keepers.close()
        self._messages.close()
        for action in self.actions.values():
            self._iface.removePluginMenu(_MENU, action)
            action.deleteLater()
        self._toolbar.deleteLater()
        ENGINE.stop()
        QgsApplication.processingRegistry().removeProvider(self._provider)

    def show_dock(self, name: str) -> Any:
        if name not in self._docks:
            module = importlib.import_module(f".ui.{name.lower()}.dock", __package__)
            dock = getattr(module, f"{name}Dock")(self._iface)
            dock.wants_dock.connect(self.show_dock)
            siblings = [other.objectName() for other in self._docks.values()]
            self._iface.addTabifiedDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, dock, siblings)
            self._docks[name] = dock
        self._docks[name].setUserVisible(True)
        return self._docks[name]
