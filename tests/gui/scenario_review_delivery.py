"""A register is brought up to date, in a GeoPackage, a Shapefile and PostGIS, across a crash."""

import gc
import json
import os

import numpy as np
import shapely
from osgeo import gdal
from qgis.core import QgsPointXY, QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QPoint, Qt, QTimer
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QAction, QApplication, QMessageBox
from shapely import affinity

from roofpin.core.api.statuses import Status
from roofpin.core.geometry import iou
from roofpin.gis.export.plan import ForGone
from roofpin.scripts.town import is_standing, make_town, write_footprints
from roofpin.ui.review.overlay import Handle
from support.postgis import Database
from support.review import ReviewAnalyst, bids, building, drag, outlines, pixel_of, standing

FORMS = ("gpkg", "shp", "postgis")
YES = QMessageBox.StandardButton.Yes
MISSING = 0.06
TOWN = make_town(blocks=(2, 3), missing=MISSING)
STANDS = is_standing(len(TOWN.roofs), MISSING)
HOUSES = np.flatnonzero((np.bincount(TOWN.rows)[TOWN.rows] == 1) & STANDS).tolist()
DRAGGED, TURNED, LOOSE, SPLIT, DELETED, UNMAPPED = HOUSES[8:32:4]


def play(analyst):
    analyst, project = ReviewAnalyst(analyst.folder), QgsProject.instance()
    imagery, before_the_crash = TOWN.write_image(analyst.folder / "imagery.tif"), {}
    project.setFileName(str(analyst.folder / "register.qgz"))
    for form in FORMS:
        original = write_register(analyst.folder, form)
        analyst.align(imagery, original)
        project.write()
        check_sheets(analyst)
        correct_in_review(analyst)
        edit_with_the_dock_closed(analyst)
        assert analyst.layer.isModified()
        before_the_crash[form] = contents(analyst.layer)
        analyst.dock.footprints.setLayer(original)
        project.layerTreeRoot().findLayer(result_of(form)).setItemVisibilityChecked(False)
    (analyst.folder / "before.json").write_text(json.dumps(before_the_crash))
    assert not analyst.messages()
    return after_the_crash


def after_the_crash(analyst):
    analyst, project = ReviewAnalyst(analyst.folder), QgsProject.instance()
    analyst.iface.addProject(str(analyst.folder / "register.qgz"))
    analyst.wait_until(lambda: len(analyst.messages()) == len(FORMS), 20)
    assert all(text.startswith("Restored unsaved steps") for text in analyst.messages())
    gc.collect()
    for form, expected in json.loads((analyst.folder / "before.json").read_text()).items():
        result, original = result_of(form), project.mapLayersByName(f"Register {form}")[0]
        assert contents(result) == expected
        analyst.iface.setActiveLayer(result)
        analyst.open_dock("Export")
        analyst.dock = analyst.open_dock("Review")
        analyst.wait_for_review()
        analyst.undo()
        assert building(result, DELETED)["rp_status"] != "gone"
        analyst.press(
            Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier
        )
        assert contents(result) == expected
        empty_the_queue(analyst)
        deliver(analyst, original)
        reopened = QgsVectorLayer(original.source(), "Saved", original.providerType())
        assert outlines(reopened) == standing(result)
        assert not list(analyst.folder.glob(f"Register {form}*.unsaved*"))


def write_register(folder, form):
    """Displaced, with badly drawn houses, a missing one, and some that are long gone."""
    shapes = TOWN.displaced(TOWN.leaning_offsets())
    shapes[TURNED] = affinity.rotate(shapes[TURNED], 15, "centroid")
    shapes[LOOSE] = affinity.scale(shapes[LOOSE].minimum_rotated_rectangle, 1.15, 1.15)
    shapes[DRAGGED] = affinity.translate(shapes[DRAGGED], 3, -9)
    drawn = write_footprints(folder / "drawn.gpkg", shapes)
    path = folder / ("register.shp" if form == "shp" else f"{form}.gpkg")
    gdal.VectorTranslate(str(path), str(drawn), where=f"bid != {UNMAPPED}")
    if form == "postgis":
        layer = Database(os.environ["ROOFPIN_POSTGIS"]).load(path, "register")
    else:
        layer = QgsVectorLayer(str(path))
    layer.setName(f"Register {form}")
    return layer


def result_of(form):
    return QgsProject.instance().mapLayersByName(f"Register {form} aligned")[0]


def contents(layer):
    names = ("rp_status", "rp_by", "rp_when", "rp_how", "rp_note", "rp_sample")
    return sorted([f.geometry().asWkt(), *(f[n] or "" for n in names)] for f in layer.getFeatures())


def fit(analyst, bid):
    shape = shapely.from_wkt(building(analyst.layer, bid).geometry().asWkt())
    return iou(shape, TOWN.roofs[bid])


def go_to(analyst, bid):
    (row,) = analyst.reviewer.ledger.rows_of([building(analyst.layer, bid).id()])
    analyst.reviewer.pick(int(row), centre=True)
    analyst.wait_until(lambda: analyst.reviewer.knows_walls)
    return row


def check_sheets(analyst):
    """The queue, and then a random sample."""
    sheet, bid_of = analyst.open_sheet(), bids(analyst.reviewer.review)
    for pile in ("queue", "sample"):
        rows = sheet.rows
        wrong = [not STANDS[bid] or fit(analyst, bid) < 0.8 for bid in bid_of[rows]]
        for place in np.flatnonzero(wrong).tolist():
            middle = sheet.thumbnails.cell(place).center()
            QTest.mouseClick(sheet.thumbnails, Qt.MouseButton.LeftButton, pos=middle)
        analyst.screenshot(f"1-sheet-{pile}", sheet)
        steps = analyst.layer.undoStack().count()
        QTest.keyClick(sheet, Qt.Key.Key_Return)
        assert analyst.layer.undoStack().count() == steps + 1
        assert (analyst.reviewer.ledger.states.has(Status.REVIEW)[rows] == wrong).all()
        if pile == "queue":
            QTest.keyClick(sheet.pile, Qt.Key.Key_End)
            analyst.wait_until(lambda: sheet.is_ready)
    QTest.keyClick(sheet, Qt.Key.Key_Escape)
    analyst.wait_for_review()


def correct_in_review(analyst):
    canvas, overlay = analyst.canvas, analyst.reviewer.overlay

    def drag_to_its_roof(bid):
        row, roof = go_to(analyst, bid), shapely.bounds(TOWN.roofs[bid]).reshape(2, 2).mean(axis=0)
        grip = [*building(analyst.layer, bid).geometry().pointOnSurface().asPoint()]
        way = roof - analyst.reviewer.ledger.centres[row]
        if np.hypot(*way) > 1.5:
            ends = (pixel_of(canvas, analyst.layer, point) for point in (grip, grip + way + 0.5))
            drag(canvas, *ends)
            analyst.settle()

    drag_to_its_roof(DRAGGED)
    assert fit(analyst, DRAGGED) > 0.9

    drag_to_its_roof(TURNED)
    arm = complex(*point_of(overlay.handles[Handle.ROTATE] - overlay.pivot))
    end = complex(*point_of(overlay.pivot)) + arm * np.exp(1j * np.radians(10))
    drag(canvas, overlay.handles[Handle.ROTATE].toPoint(), QPoint(round(end.real), round(end.imag)))
    analyst.press(Qt.Key.Key_E, Qt.KeyboardModifier.ShiftModifier)
    analyst.screenshot("2-rotated")
    turned = shapely.from_wkt(building(analyst.layer, TURNED).geometry().asWkt())
    way = np.subtract(*shapely.get_coordinates(shapely.centroid([TOWN.roofs[TURNED], turned])))
    assert iou(affinity.translate(turned, *way), TOWN.roofs[TURNED]) > 0.96

    drag_to_its_roof(LOOSE)
    loose = fit(analyst, LOOSE)
    for offer in ("Fitted", "Traced"):
        analyst.press(Qt.Key.Key_T)
        assert analyst.reviewer.offer.name.startswith(offer)
        assert fit(analyst, LOOSE) == loose
    analyst.screenshot("3-offer")
    analyst.press(Qt.Key.Key_A)
    assert fit(analyst, LOOSE) > max(loose, 0.8)

    roof = TOWN.roofs[UNMAPPED]
    canvas.zoomByFactor(1, QgsPointXY(*roof.centroid.coords[0]))
    analyst.press(Qt.Key.Key_B)
    analyst.click_map(roof.representative_point().coords[0])
    analyst.screenshot("4-added")
    (added,) = analyst.layer.getFeatures("rp_status = 'added'")
    assert iou(shapely.from_wkt(added.geometry().asWkt()), roof) > 0.8
    analyst.press(Qt.Key.Key_Escape)

    go_to(analyst, int(np.flatnonzero(~STANDS)[0]))
    analyst.press(Qt.Key.Key_D)
    analyst.press(Qt.Key.Key_G)


def point_of(point):
    return point.x(), point.y()


def edit_with_the_dock_closed(analyst):
    """With QGIS's own Split Features and Delete Selected."""
    canvas, layer, window = analyst.canvas, analyst.layer, analyst.iface.mainWindow()
    go_to(analyst, SPLIT)
    analyst.dock.close()
    window.findChild(QAction, "mActionSplitFeatures").trigger()
    box = building(layer, SPLIT).geometry().boundingBox().buffered(1)
    ends = [
        pixel_of(canvas, layer, (box.center().x(), y)) for y in (box.yMinimum(), box.yMaximum())
    ]
    for button, pixel in zip(("Left", "Left", "Right"), (*ends, ends[-1])):
        QTest.mouseClick(canvas.viewport(), getattr(Qt.MouseButton, f"{button}Button"), pos=pixel)
    analyst.screenshot("5-split")
    assert sorted(f["rp_status"] for f in layer.getFeatures(f"bid = {SPLIT}")) == [
        "added",
        "manual",
    ]

    layer.selectByIds([building(layer, DELETED).id()])
    QTimer.singleShot(200, lambda: QApplication.activeModalWidget().button(YES).click())
    window.findChild(QAction, "mActionDeleteSelected").trigger()
    QTest.qWait(100)
    assert building(layer, DELETED)["rp_status"] == "gone"
    layer.removeSelection()
    analyst.iface.messageBar().clearWidgets()


def empty_the_queue(analyst):
    reviewer = analyst.reviewer
    reviewer.stay_in_queue()
    while reviewer.status is not None:
        (feature,) = reviewer.review.features(np.array([reviewer.queue.current]))
        analyst.wait_until(lambda: reviewer.knows_walls)
        if not STANDS[feature["bid"]]:
            analyst.press(Qt.Key.Key_D)
        analyst.press(Qt.Key.Key_A if STANDS[feature["bid"]] else Qt.Key.Key_G)
    analyst.click(analyst.dock.save_button)


def deliver(analyst, original):
    analyst.click(analyst.dock.export_button)
    dock = analyst.open_dock("Export")
    dock.apply_box.gone.setCurrentText(ForGone.DELETE.value)
    counts = analyst.apply(dock)
    for line in ("3 reshaped", "1 added\n", "1 added as split parts", "deleted as gone"):
        assert line in counts, counts
    analyst.screenshot("6-applied")
    analyst.iface.actionSaveActiveLayerEdits().trigger()
    assert not original.isModified()

    dock.tabs.setCurrentWidget(dock.report_box)
    analyst.click(dock.report_box.button)
    analyst.wait_until(dock.report_box.outcome.text)
    analyst.screenshot("7-report")
    html = (analyst.folder / f"{original.name()} aligned report.html").read_text()
    for told in ("Added: 2", "With 95% confidence", "before and after", "On a sheet"):
        assert told in html
    assert str(analyst.folder) not in html
