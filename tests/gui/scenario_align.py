"""Pick two layers, align, cancel, and get told about bad input."""

import functools
from unittest.mock import patch

from qgis import processing
from qgis.core import QgsProject, QgsRasterLayer, QgsVectorLayer
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication, QMessageBox

from roofpin.core.pipeline import tile_services
from roofpin.scripts.town import write_footprints
from support.map_server import serving
from support.scenes import Result, write_town

BUTTONS = QMessageBox.StandardButton


def answer_about_replacing(answer):
    question = QApplication.activeModalWidget()
    assert question.text() == "Replace the layer earlier in earlier.gpkg?"
    question.button(answer).click()


def play(analyst):
    sample, project = write_town(analyst.folder), QgsProject.instance()
    dock = analyst.open_dock("Align")
    analyst.click(dock.align_button)
    assert "Add a polygon layer" in analyst.messages()[0]
    analyst.iface.messageBar().clearWidgets()

    imagery = project.addMapLayer(QgsRasterLayer(str(sample.imagery), "Synthetic town"))
    footprints = project.addMapLayer(QgsVectorLayer(str(sample.footprints), "Footprints"))
    footprints.setOpacity(0.35)
    analyst.screenshot("1-before")
    analyst.canvas.setExtent(imagery.extent())

    analyst.click(dock.align_button)
    analyst.click(dock.task_bar.cancel_button)
    analyst.wait_until(dock.align_button.isVisible)
    assert len(project.mapLayers()) == 2
    assert not list(analyst.folder.glob("*aligned*"))

    analyst.click(dock.align_button)
    analyst.wait_until(dock.summary.text)
    result = Result(project.mapLayersByName("Footprints aligned")[0])
    assert len(result.features) == len(sample.town.roofs)
    assert result.iou(sample.town.roofs).mean() > 0.93
    assert result.layer.renderer().classAttribute() == "rp_status"
    assert "median shift 5." in dock.summary.text()
    assert "north-east" in dock.summary.text()
    analyst.screenshot("2-after")

    footprints.selectByExpression("bid < 3")
    dock.form.footprints.setLayer(footprints)
    dock.form.scope.setCurrentText("Selected")
    dock.form.advanced.setCollapsed(False)
    analyst.click(dock.align_button)
    analyst.wait_until(dock.summary.text)
    assert project.mapLayersByName("Footprints aligned 2")[0].featureCount() == 3
    analyst.screenshot("3-selected")

    earlier = write_footprints(analyst.folder / "earlier.gpkg", sample.town.roofs[:5])
    dock.form.output.setFilePath(str(earlier))
    for answer, count in ((BUTTONS.Cancel, 5), (BUTTONS.Yes, 3)):
        QTimer.singleShot(300, functools.partial(answer_about_replacing, answer))
        analyst.click(dock.align_button)
        analyst.wait_until(lambda: not dock.tasks)
        assert QgsVectorLayer(str(earlier)).featureCount() == count

    analyst.canvas.setExtent(footprints.boundingBoxOfSelected().buffered(20))
    dock.form.scope.setCurrentText("Visible on the map")
    analyst.click(dock.align_button)
    analyst.wait_until(dock.summary.text)
    assert 3 <= project.mapLayersByName("Footprints aligned 3")[0].featureCount() < 40
    assert not analyst.messages()

    analyst.canvas.setExtent(imagery.extent())
    for action in dock.tools_button.menu().actions():
        action.trigger()
        dialog = dock.tool_dialogs[-1]
        assert dialog.isVisible()
        assert dialog.algorithm().provider().id() == "roofpin"
        QTest.qWait(200)
        dialog.grab().save(str(analyst.folder / f"4-{dialog.algorithm().name()}.png"))
        dialog.close()

    processing.runAndLoadResults(
        "roofpin:align", {"INPUT": footprints, "IMAGERY": imagery, "OUTPUT": "TEMPORARY_OUTPUT"}
    )
    assert project.mapLayersByName("Aligned")[0].renderer().classAttribute() == "rp_status"

    with serving(sample.imagery) as server, patch.object(tile_services, "MANY_TILES", 10):
        source = f"type=xyz&url={server}/good/{{z}}/{{x}}/{{y}}&zmax=21"
        dock.form.imagery.setLayer(project.addMapLayer(QgsRasterLayer(source, "Tiles", "wms")))
        dock.form.scope.setCurrentText("All")
        analyst.click(dock.align_button)
        analyst.wait_until(lambda: dock.findChild(QMessageBox))
        question = dock.findChild(QMessageBox)
        assert "tiles of Tiles at zoom 19; the provider's terms" in question.text()
        analyst.click(question.button(BUTTONS.Ok))
        analyst.wait_until(dock.summary.text)
        assert dock.summary.text().startswith("123 aligned")
