"""The status page, a missing engine, a failed install, and choosing an interpreter."""

import os
from pathlib import Path

from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication, QDockWidget

from support.review import ReviewAnalyst
from support.scenes import write_town


def play(analyst):
    analyst, python = ReviewAnalyst(analyst.folder), os.environ.pop("ROOFPIN_PYTHON")
    sample = write_town(analyst.folder, blocks=(1, 1))
    analyst.add_layers(sample.imagery, sample.footprints)
    align = analyst.open_dock("Align")
    analyst.click(align.align_button)
    dock = analyst.iface.mainWindow().findChild(QDockWidget, "RoofPinEngineDock")
    analyst.wait_until(dock.state.text)
    assert dock.install_button.text() == "Install the engine"
    assert "GB to download" in dock.size_note.text()
    analyst.iface.messageBar().clearWidgets()
    analyst.screenshot("1-first-use")

    dock.advanced.setCollapsed(False)
    dock.packages.setText(str(analyst.folder))
    analyst.click(dock.install_button)
    analyst.wait_until(lambda: "lack uv" in dock.state.text())
    assert dock.install_button.isVisible()

    QTest.keyClicks(dock.interpreter.lineEdit(), python)
    analyst.wait_until(lambda: "ready" in dock.state.text())
    assert python in dock.status.toPlainText()
    assert "SAM 2.1" in dock.status.toPlainText()
    analyst.click(dock.copy_button)
    copied = QApplication.clipboard().text()
    assert f"Device: {dock.facts['Device']}" in copied
    assert str(Path.home()) not in copied
    analyst.screenshot("2-ready")

    analyst.open_dock("Align")
    analyst.click(align.align_button)
    analyst.wait_until(align.summary.text)
