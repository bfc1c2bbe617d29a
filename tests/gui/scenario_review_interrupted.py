"""Layers, the project and the plugin go away in mid-run. The driver fails on any traceback."""

import time
from dataclasses import replace

import qgis.utils
from qgis.core import QgsApplication, QgsProject
from qgis.gui import QgsRubberBand
from qgis.PyQt.QtCore import Qt, QTimer
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication, QMessageBox

from roofpin.core.pipeline.proposal_file import StoredProposal
from roofpin.gis.engine import ENGINE
from roofpin.scripts.town import write_footprints
from support.review import ReviewAnalyst
from support.scenes import Result, box, write_town

DISCARD = QMessageBox.StandardButton.Discard


def play(analyst):
    analyst, project = ReviewAnalyst(analyst.folder), QgsProject.instance()
    sample = write_town(analyst.folder, missing=0.08)
    bands = count_bands(analyst)
    answering = QTimer(interval=100, timeout=discard_edits_when_asked)
    answering.start()
    interruptions = (
        lambda: project.removeMapLayer(analyst.dock.footprints.currentLayer()),
        lambda: project.removeMapLayer(analyst.dock.imagery.currentLayer()),
        project.clear,
    )
    for interrupt in interruptions:
        for stage in (
            while_loading,
            while_deciding,
            while_showing_before,
            while_on_a_sheet,
            while_searching,
        ):
            start(analyst, sample)
            stage(analyst)
            interrupt()
            wait_until_quiet(analyst)
            assert analyst.bench is None
            assert count_bands(analyst) == bands
            project.clear()

    align_one_with_a_click(analyst, sample)
    while_applying(analyst)
    project.clear()
    wait_until_quiet(analyst)
    assert analyst.open_dock("Export").apply_box.question is None

    from_an_empty_layer(analyst, sample)
    project.clear()

    start(analyst, sample)
    while_searching(analyst)
    analyst.press(Qt.Key.Key_M)
    while_deciding(analyst)
    analyst.click(analyst.open_dock("Align").align_button)
    assert qgis.utils.unloadPlugin("roofpin")
    wait_until_quiet(analyst)
    assert ENGINE.pid is None
    assert count_bands(analyst) == bands
    project.clear()
    assert not analyst.messages()


def discard_edits_when_asked():
    """Apply's question may open on top of that one."""
    for window in QApplication.topLevelWidgets():
        if isinstance(window, QMessageBox) and window.isVisible() and window.button(DISCARD):
            window.button(DISCARD).click()


def start(analyst, sample):
    analyst.add_layers(sample.imagery, sample.footprints)
    analyst.dock = analyst.open_dock("Review")
    analyst.dock.imagery.setLayer(QgsProject.instance().mapLayersByName("Imagery")[0])
    assert analyst.dock.tool_button.text() == "Align one by one"
    analyst.click(analyst.dock.tool_button)


def while_loading(analyst):
    analyst.wait_until(lambda: analyst.dock.tool_button.text() == "Review")


def while_deciding(analyst):
    analyst.wait_for_review()
    analyst.press(Qt.Key.Key_A)
    analyst.wait_until(lambda: analyst.reviewer.framing.has_been_seen)
    QTest.keyClick(analyst.canvas, Qt.Key.Key_X)
    assert analyst.reviewer.is_busy


def while_showing_before(analyst):
    analyst.wait_for_review()
    analyst.bench.offsets_page.arrows.setChecked(True)
    analyst.press(Qt.Key.Key_F)


def while_on_a_sheet(analyst):
    analyst.wait_for_review()
    analyst.press(Qt.Key.Key_V)


def while_searching(analyst):
    analyst.wait_for_review()
    analyst.bench.proposals.receive([StoredProposal(box(10, 1, 6, 4).wkb, 0.5)])
    analyst.press(Qt.Key.Key_M)
    analyst.press(Qt.Key.Key_X)
    page = analyst.bench.missing_page
    analyst.click(page.find_button)
    analyst.wait_until(lambda: "takes about" in page.news.text())


def align_one_with_a_click(analyst, sample):
    start(analyst, sample)
    analyst.wait_for_review()
    analyst.iface.actionZoomToLayers().trigger()
    where = analyst.pixel_of(20)
    QTest.mouseClick(analyst.canvas.viewport(), Qt.MouseButton.LeftButton, pos=where)
    analyst.settle()
    result = Result(analyst.layer)
    joined = sample.town.rows == sample.town.rows[20]
    assert (result.offsets.any(axis=1) == joined).all()
    assert result.iou(sample.town.roofs)[20] > 0.9


def from_an_empty_layer(analyst, sample):
    """Where nothing is mapped yet, proposals are all that there is to review."""
    empty = write_footprints(analyst.folder / "empty.gpkg", sample.town.roofs[:0])
    start(analyst, replace(sample, footprints=empty))
    analyst.wait_for_review()
    for page in range(analyst.bench.count()):
        analyst.bench.setCurrentIndex(page)
    analyst.press(Qt.Key.Key_V)
    analyst.bench.sheet.reject()
    analyst.take_focus()
    analyst.bench.proposals.receive([StoredProposal(sample.town.roofs[0].wkb, 0.5)])
    for key in (Qt.Key.Key_M, Qt.Key.Key_A):
        analyst.press(key)
    analyst.click(analyst.dock.save_button)
    analyst.click(analyst.dock.export_button)
    assert "1 added" in analyst.apply(analyst.open_dock("Export"))
    assert analyst.iface.activeLayer().commitChanges()


def while_applying(analyst):
    box = analyst.open_dock("Export").apply_box
    analyst.click(box.button)
    time.sleep(1)  # the plan gets ready meanwhile, but the dock has not yet heard of it


def wait_until_quiet(analyst):
    analyst.wait_until(lambda: not QgsApplication.taskManager().countActiveTasks())
    QTest.qWait(300)
    analyst.canvas.zoomOut()


def count_bands(analyst):
    return sum(isinstance(item, QgsRubberBand) for item in analyst.canvas.scene().items())
