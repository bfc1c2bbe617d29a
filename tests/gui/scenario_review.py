"""The whole loop: align, review, drag, undo, save, reopen, go on, export, apply."""

import re

import numpy as np
from qgis.core import QgsApplication, QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtTest import QTest

from roofpin.core.api.statuses import DECIDED, Status
from roofpin.scripts.town import is_standing
from support.review import ReviewAnalyst, bids, drag, pixel_of, snapshot
from support.scenes import Result, write_town

MISSING = 0.08


def play(analyst):
    analyst, project = ReviewAnalyst(analyst.folder), QgsProject.instance()
    sample = write_town(analyst.folder, missing=MISSING)
    analyst.align(sample.imagery, sample.footprints)
    analyst.screenshot("1-queue")
    assert_it_fits(analyst.dock)
    assert [layer.name() for layer in analyst.canvas.layers()] == ["Footprints aligned", "Imagery"]
    hold_a_key(analyst)
    work_through_keys(analyst)
    work_with_the_mouse(analyst, sample.town)
    look_at_offsets(analyst)

    QTest.keyClick(analyst.bench.filters.order, Qt.Key.Key_End)
    before, current = snapshot(analyst.layer), analyst.reviewer.queue.current
    project.setFileName(str(analyst.folder / "town.qgz"))
    analyst.press(Qt.Key.Key_S, Qt.KeyboardModifier.ControlModifier)
    assert not analyst.layer.isModified()
    left = analyst.bench.queue_page.count.text()
    analyst.iface.newProject(False)
    assert analyst.dock.bench is None
    analyst.iface.addProject(str(analyst.folder / "town.qgz"))
    analyst.dock.footprints.setLayer(project.mapLayersByName("Footprints aligned")[0])
    analyst.click(analyst.dock.tool_button)
    analyst.wait_for_review()
    assert snapshot(analyst.layer) == before
    assert analyst.bench.queue_page.count.text() == left
    assert analyst.reviewer.queue.current == current
    assert analyst.bench.filters.order.currentText() == "Nearest next"

    decide_a_selection(analyst)
    while analyst.reviewer.status is not None:
        analyst.press(Qt.Key.Key_G)
    accept_the_rest(analyst)
    export_and_apply(analyst, sample)
    assert not analyst.messages()

    QgsApplication.setUITheme("Night Mapping")
    analyst.open_dock("Review")
    analyst.bench.setCurrentWidget(analyst.bench.queue_page)
    analyst.screenshot("10-dark")
    assert_it_fits(analyst.dock)
    align_district_by_district(analyst, sample)


def align_district_by_district(analyst, sample):
    original, dock = QgsVectorLayer(str(sample.footprints), "Town"), analyst.open_dock("Align")
    dock.form.footprints.setLayer(QgsProject.instance().addMapLayer(original))
    dock.form.scope.setCurrentText("Selected")
    for district in ("bid < 40", "bid >= 30"):
        original.selectByExpression(district)
        analyst.click(dock.align_button)
        analyst.wait_until(dock.summary.text)
        dock.form.target.setLayer(analyst.iface.activeLayer())
    assert dock.summary.text().endswith("Added to Town aligned.")
    assert Result(dock.form.target.currentLayer())["bid"].tolist() == list(
        range(len(sample.town.roofs))
    )


def assert_it_fits(dock):
    area = dock.widget()
    assert (area.horizontalScrollBar().maximum(), area.verticalScrollBar().maximum()) == (0, 0)


def hold_a_key(analyst):
    """As a remote desktop sends it: as fresh presses."""
    scale = analyst.canvas.scale()
    analyst.press(Qt.Key.Key_A)
    for _ in range(20):
        QTest.keyClick(analyst.canvas, Qt.Key.Key_A)
        QTest.qWait(30)
    assert analyst.layer.undoStack().count() == 1
    assert 0.95 < analyst.canvas.scale() / scale < 1.05
    analyst.undo()


def work_through_keys(analyst):
    reviewer, layer, untouched = analyst.reviewer, analyst.layer, snapshot(analyst.layer)
    states, first = reviewer.ledger.states, reviewer.queue.current
    assert states.confidence[first] == states.confidence[states.has(Status.REVIEW)].min()
    middle = analyst.canvas.viewport().rect().center()
    assert (analyst.pixel_of(first) - middle).manhattanLength() < 6

    analyst.press(Qt.Key.Key_N)
    assert reviewer.queue.current != first
    analyst.press(Qt.Key.Key_P)
    assert reviewer.queue.current == first

    analyst.press(Qt.Key.Key_F)
    assert layer not in analyst.canvas.layers()
    analyst.screenshot("2-before")
    analyst.press(Qt.Key.Key_F)
    assert layer in analyst.canvas.layers()

    estimate, centre = states.offsets[first].copy(), analyst.canvas.center()
    analyst.press(Qt.Key.Key_Right)
    analyst.press(Qt.Key.Key_Up, Qt.KeyboardModifier.ShiftModifier)
    np.testing.assert_allclose(states.offsets[first] - estimate, [0.2, 1], atol=0.02)
    assert analyst.canvas.center() == centre
    analyst.press(Qt.Key.Key_C)
    other = reviewer.offset.copy()
    analyst.screenshot("3-other-place")
    analyst.press(Qt.Key.Key_A)
    assert (states.offsets[first] == other).all()
    for key, status in ((Qt.Key.Key_X, Status.REJECTED), (Qt.Key.Key_A, Status.ACCEPTED)):
        row = reviewer.queue.current
        analyst.press(key)
        assert states.has(status)[row]

    assert layer.undoStack().count() == 5
    for _ in range(5):
        analyst.undo()
    assert snapshot(layer) == untouched
    assert reviewer.queue.current == first

    analyst.iface.actionPan().trigger()
    analyst.press(Qt.Key.Key_G)
    assert snapshot(layer) == untouched
    analyst.click(analyst.dock.tool_button)
    analyst.press(Qt.Key.Key_G)
    assert states.has(Status.GONE)[first]


def work_with_the_mouse(analyst, town):
    reviewer, canvas, layer = analyst.reviewer, analyst.canvas, analyst.layer
    bid_of = bids(reviewer.review)
    whole = [is_standing(len(town.rows), MISSING)[town.rows == row].all() for row in town.rows]
    in_terrace = (np.bincount(town.rows)[town.rows] == 3) & whole
    row = int(np.flatnonzero(in_terrace[bid_of])[1])
    terrace = town.rows == town.rows[bid_of[row]]
    reviewer.pick(row, centre=True)
    home = reviewer.ledger.centres[row].copy()

    away = pixel_of(canvas, layer, home + np.array([4, -6]))
    drag(canvas, analyst.pixel_of(row), away, Qt.KeyboardModifier.ShiftModifier)
    analyst.settle()
    np.testing.assert_allclose(reviewer.ledger.centres[row] - home, [4, -6], atol=0.2)
    assert (Result(layer)["rp_status"][terrace] == "manual").all()
    analyst.screenshot("4-dragged-off")

    drag(canvas, analyst.pixel_of(row), pixel_of(canvas, layer, home + np.array([1.2, 1])))
    analyst.settle()
    assert Result(layer).iou(town.roofs)[terrace].min() > 0.9
    analyst.screenshot("5-snapped")

    analyst.press(Qt.Key.Key_D)
    analyst.press(Qt.Key.Key_Down, Qt.KeyboardModifier.ShiftModifier)
    assert len(np.unique(Result(layer).offsets[terrace], axis=0)) == 2
    analyst.undo()
    assert len(np.unique(Result(layer).offsets[terrace], axis=0)) == 1


def look_at_offsets(analyst):
    page = analyst.bench.offsets_page
    analyst.bench.setCurrentWidget(page)
    analyst.iface.actionZoomToLayers().trigger()
    QTest.keyClick(page.arrows, Qt.Key.Key_Space)
    analyst.wait_until(page.caption.text)
    assert re.match(r"The usual shift is 5\.\d m towards [45]\d°", page.caption.text())
    assert page.scatter.picture.isValid()
    assert page.rose.picture.isValid()
    assert analyst.reviewer.overlay.field.size() > 50
    analyst.screenshot("6-offsets")


def decide_a_selection(analyst):
    page, ledger = analyst.bench.queue_page, analyst.reviewer.ledger
    chosen = np.flatnonzero(ledger.states.has(Status.REVIEW))[-2:]
    analyst.iface.actionSelect().trigger()
    analyst.layer.selectByIds(ledger.ids[chosen].tolist())
    for _ in range(2):
        QTest.keyClick(analyst.bench.filters.scope, Qt.Key.Key_Down)
    assert page.count.text().startswith("2 left here")
    assert analyst.reviewer.queue.current in chosen
    assert analyst.dock.tool_button.isChecked()

    analyst.bench.setCurrentWidget(analyst.bench.bulk_page)
    analyst.wait_until(lambda: analyst.bench.bulk_page.gone_button.text() == "Mark 2 as gone", 5)
    analyst.click(analyst.bench.bulk_page.gone_button)
    analyst.settle()
    assert ledger.states.has(Status.GONE)[chosen].all()
    analyst.layer.removeSelection()
    analyst.bench.setCurrentWidget(page)
    QTest.keyClick(analyst.bench.filters.scope, Qt.Key.Key_Home)


def accept_the_rest(analyst):
    page, states = analyst.bench.bulk_page, analyst.reviewer.ledger.states
    analyst.bench.setCurrentWidget(page)
    page.percent.setValue(0)
    unreviewed = ~states.has(*DECIDED)
    assert page.confident_button.text() == f"Accept {unreviewed.sum()}"
    analyst.screenshot("8-accept-many")
    analyst.click(page.confident_button)
    analyst.settle()
    assert page.confident_button.text() == "Accept 0"
    analyst.click(analyst.dock.save_button)
    assert not analyst.layer.isModified()


def export_and_apply(analyst, sample):
    confirmed = np.isin(Result(analyst.layer)["rp_status"], ["accepted", "manual"])
    analyst.click(analyst.dock.export_button)
    dock = analyst.open_dock("Export")
    dock.tabs.setCurrentWidget(dock.file_box)
    dock.file_box.format.setCurrentText("GeoJSON")
    dock.file_box.features.setCurrentText("Confirmed or aligned")
    analyst.click(dock.file_box.button)
    analyst.wait_until(dock.file_box.outcome.text)
    exported = Result(analyst.folder / "Footprints aligned export.geojson")
    assert len(exported.features) == confirmed.sum()

    original = QgsProject.instance().mapLayersByName("Footprints")[0]
    before = snapshot(original)
    analyst.screenshot("9-export")
    analyst.apply(dock)
    assert Result(original).iou(sample.town.roofs)[confirmed].mean() > 0.93
    assert snapshot(QgsVectorLayer(str(sample.footprints))) == before
    analyst.undo()
    assert snapshot(original) == before
