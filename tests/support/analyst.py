"""The hands and eyes of a GUI scenario."""

import time

import qgis.utils
from qgis.PyQt.QtCore import QCoreApplication, QEvent, Qt
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QDockWidget


class Analyst:
    def __init__(self, folder):
        self.folder = folder
        self.iface = qgis.utils.iface
        self.canvas = self.iface.mapCanvas()
        self.iface.mainWindow().setGeometry(0, 0, 1366, 768)

    def open_dock(self, name):
        qgis.utils.plugins["roofpin"].actions[name].trigger()
        QTest.qWait(100)
        return self.iface.mainWindow().findChild(QDockWidget, f"RoofPin{name}Dock")

    def click(self, widget):
        assert widget.isVisible()
        assert widget.isEnabled()
        QTest.mouseClick(widget, Qt.MouseButton.LeftButton)

    def wait_until(self, condition, seconds=180):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "waited in vain"
            QCoreApplication.processEvents()
            QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
            time.sleep(0.002)  # unlike qWait, this lets Python's other threads run

    def messages(self):
        return [item.text() for item in self.iface.messageBar().items()]

    def screenshot(self, name, window=None):
        QTest.qWait(300)
        self.wait_until(lambda: not self.canvas.isDrawing())
        (window or self.iface.mainWindow()).grab().save(str(self.folder / f"{name}.png"))
