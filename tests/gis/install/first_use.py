"""Runs inside a QGIS without RoofPin or torch, for `make check-install`."""

import importlib.util
import os
import subprocess
import time
import traceback
from pathlib import Path

import pyplugin_installer
import qgis.utils
from qgis.core import QgsProject, QgsRasterLayer, QgsSettings, QgsVectorLayer
from qgis.PyQt.QtCore import QTimer

from support.analyst import Analyst


def play(analyst):
    assert importlib.util.find_spec("torch") is None
    QgsSettings().setValue("app/plugin_installer/showInstallFromZipWarning", False)
    pyplugin_installer.instance().installFromZipFile(str(Path("roofpin.zip").resolve()))
    assert "roofpin" in qgis.utils.active_plugins
    if proxy := os.environ.get("PROXY"):
        values = (True, "HttpProxy", *proxy.split(":"))
        for key, value in zip(("Enabled", "Type", "Host", "Port"), values):
            QgsSettings().setValue(f"proxy/proxy{key}", value)
    project = QgsProject.instance()
    project.addMapLayer(QgsRasterLayer(str(Path("imagery.tif").resolve()), "Imagery"))
    project.addMapLayer(QgsVectorLayer(str(Path("footprints.gpkg").resolve()), "Footprints"))

    engine, started = analyst.open_dock("Engine"), time.monotonic()
    engine.packages.setText(os.environ.get("PACKAGES", ""))
    analyst.click(engine.install_button)
    analyst.wait_until(lambda: time.monotonic() > started + 5)
    analyst.screenshot("1-installing")
    analyst.wait_until(lambda: not engine.tasks, seconds=3600)
    assert "ready" in engine.state.text(), engine.state.text()
    print(f"Installed in {time.monotonic() - started:.0f} s: {engine.facts}", flush=True)
    subprocess.run(["du", "-sh", os.environ["QGIS_CUSTOM_CONFIG_PATH"]], check=True)
    analyst.screenshot("2-ready")

    align = analyst.open_dock("Align")
    analyst.click(align.align_button)
    analyst.wait_until(align.summary.text)
    assert "median shift 5.0 m north-east" in align.summary.text(), align.summary.text()
    assert importlib.util.find_spec("torch") is None
    QgsSettings().sync()


def main():
    status = 0
    try:
        play(Analyst(Path.cwd()))
    except Exception:
        traceback.print_exc()
        status = 1
    os._exit(status)


QTimer.singleShot(500, main)
