"""An analyst opens a folder, clicks houses in a drone and a street photo, edits and accepts."""

import json
import os
import time
from pathlib import Path

import numpy as np
import qgis.utils
import shapely
from qgis.core import QgsField, QgsProject, QgsRasterLayer, QgsRectangle, QgsVectorLayer
from qgis.PyQt.QtCore import QPoint, QPointF, Qt, QVariant
from qgis.PyQt.QtGui import QWheelEvent
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication

from roofpin.core import geometry
from roofpin.core.api.locate import LoadModels, View
from roofpin.gis.engine import ENGINE
from roofpin.gis.locate.models import CHECKPOINTS
from roofpin.scripts.locate_views import Shot, central_roof, render, write_photo
from roofpin.scripts.town import make_town
from support.locate import iou, make_scene
from support.locate_dock import (
    LEFT,
    RIGHT,
    chosen,
    click_map,
    click_photo,
    drop,
    inside,
    pixel_of,
    press,
    wait_for_photo,
)
from support.timing import cost_of


def time_clicks(analyst, order):
    """For the speed benchmark: from dropping the photo to its candidates, then each click."""
    case = json.loads(order.read_text())
    CHECKPOINTS[View.DRONE].set(case["checkpoint"])
    QgsProject.instance().addMapLayer(QgsRasterLayer(case["scene"], "Town"))
    dock = analyst.open_dock("Locate")
    ENGINE.call(LoadModels(dock.search.models.models_for(View.DRONE)))
    analyst.canvas.zoomToFullExtent()
    analyst.screenshot("ready")
    with cost_of() as cost:
        moments = [time.perf_counter()]
        drop(dock.view, case["photo"])
        analyst.wait_until(lambda: dock.search.finder)
        for click in case["clicks"]:
            click_photo(analyst, dock, click)
            moments.append(time.perf_counter())
    CHECKPOINTS[View.DRONE].set("")
    order.write_text(json.dumps([np.diff(moments).tolist(), cost.megabytes]))


def play(analyst):
    if order := os.environ.get("ROOFPIN_LOCATE_TIMING"):
        time_clicks(analyst, Path(order))
        return
    scene, project = make_scene(analyst.folder), QgsProject.instance()
    photos = analyst.folder / "Fotoğraflar (yeni)"
    photos.mkdir()
    scene.photo.rename(photos / "1 drone.jpg")
    house = central_roof(scene.town, 2)
    street = Shot.from_the_street(house)
    write_photo(photos / "2 street.jpg", render(scene.town, street), street.spoiled(3, 6))
    elsewhere = make_town(5, (2, 3))
    stranger = render(elsewhere, Shot.from_the_air(central_roof(elsewhere), 40))
    write_photo(photos / "3 elsewhere.jpg", stranger)
    write_photo(photos / "4 untagged.jpg", render(scene.town, street))

    footprints = project.addMapLayer(QgsVectorLayer(str(scene.footprints), "Register"))
    project.layerTreeRoot().findLayer(footprints).setItemVisibilityChecked(False)
    project.addMapLayer(QgsRasterLayer(str(scene.imagery), "Town"))
    project.write(str(analyst.folder / "project.qgz"))
    dock = analyst.open_dock("Locate")
    analyst.canvas.zoomToFullExtent()
    analyst.screenshot("1-first-use")
    dock.layers.footprints.setLayer(footprints)
    dock.layers.id_field.setField("bid")

    drop(dock.view, photos)
    wait_for_photo(analyst, dock, "1 drone.jpg")
    assert dock.browser.cameras.featureCount() == 2
    assert dock.area_bar.view.currentText() == "Drone"
    analyst.screenshot("2-preparing")
    click_photo(analyst, dock, scene.click, Qt.KeyboardModifier.ShiftModifier)
    assert geometry.iou(chosen(dock), scene.roof) > 0.8
    assert (
        dock.status.text()
        == f"Found, on footprint {scene.number_of(scene.roof)}. Enter accepts it."
    )
    analyst.screenshot("3-found")

    edit_and_accept(analyst, dock, scene)
    press(dock.view, "N")
    tie_a_street_photo(analyst, dock, scene, house, street)

    analyst.click(dock.browser.forward)  # with the map still zoomed in on the last result
    wait_for_photo(analyst, dock, "3 elsewhere.jpg")
    assert dock.search.finder.area == dock.search.finder.imagery.extent
    analyst.canvas.zoomToFullExtent()
    click_photo(analyst, dock, (400, 300))
    analyst.screenshot("7-elsewhere")
    assert "No confident match" in dock.status.text()
    draw_an_area_and_zoom(analyst, dock, scene)

    analyst.click(dock.browser.forward)
    set_the_camera(analyst, dock, house, street)

    drop(dock.view, photos)
    wait_for_photo(analyst, dock, "3 elsewhere.jpg")  # the first that is not done
    assert [point["state"] for point in dock.browser.cameras.getFeatures()] == ["done", "done"]
    dock.search.models.setCollapsed(False)
    dock.layers.setCollapsed(False)
    dock.widget().ensureWidgetVisible(dock.search.models)
    analyst.screenshot("9-settings")
    qgis.utils.plugins["roofpin"].unload()
    assert not any(layer.name().startswith("Photos") for layer in project.mapLayers().values())
    analyst.screenshot("10-unloaded")


def edit_and_accept(analyst, dock, scene):
    first = chosen(dock)
    press(dock.view, "2")
    assert dock.picker.offer.chosen == 1
    press(analyst.canvas, "1")
    analyst.canvas.zoomToFeatureExtent(
        QgsRectangle(*dock.picker.offer.candidates[0].extent.buffered(25))
    )
    analyst.iface.actionPan().trigger()
    assert chosen(dock) == first
    analyst.click(dock.picker.edit)

    neighbour = min((r for r in scene.town.roofs if r != scene.roof), key=scene.roof.distance)
    click_map(analyst, *inside(neighbour))
    analyst.wait_until(lambda: chosen(dock) != first)
    both = chosen(dock)
    assert geometry.iou(both, scene.roof | neighbour) > 0.6
    analyst.screenshot("4-edited")
    edited = dock.search.click
    click_photo(analyst, dock, scene.shot.click_on(central_roof(scene.town, 2)))  # a stray click
    press(dock.view, "Escape")
    assert (dock.picker.offer, dock.view.unfinished) == (None, [edited])
    click_photo(analyst, dock, edited)
    assert chosen(dock) == both
    press(dock.view, "N")
    press(dock.view, "P")
    analyst.wait_until(lambda: dock.picker.offer)
    dock.layers.id_field.setField("")
    dock.layers.id_field.setField("bid")
    assert chosen(dock) == both
    click_map(analyst, *inside(neighbour), RIGHT)
    analyst.wait_until(lambda: chosen(dock) != both)
    assert geometry.iou(chosen(dock), scene.roof) > 0.7
    press(analyst.canvas, "Backspace")
    press(analyst.canvas, "Backspace")
    assert chosen(dock) == first

    press(analyst.canvas, "A")
    click_map(analyst, *inside(neighbour))
    analyst.wait_until(lambda: chosen(dock) != first)
    assert geometry.iou(chosen(dock), neighbour) > 0.6
    press(analyst.canvas, "I")
    click_map(analyst, *inside(scene.roof))
    assert chosen(dock).equals(scene.roof)

    press(analyst.canvas, "Return")
    press(dock.view, "Return")
    (saved,) = QgsVectorLayer(f"{analyst.folder}/located.gpkg|layername=located").getFeatures()
    assert iou(saved, scene.roof) > 0.8
    assert saved["rp_photo"] == "Fotoğraflar (yeni)/1 drone.jpg"
    assert abs(saved["rp_px"] - scene.click[0]) < 4
    assert saved["rp_src_id"] == str(scene.number_of(scene.roof))
    assert (analyst.folder / saved["rp_mask"]).exists()
    assert QgsProject.instance().mapLayersByName("Located masks")[0].isValid()
    assert dock.layers.imagery.count() == 1


def tie_a_street_photo(analyst, dock, scene, house, street):
    (results,) = QgsProject.instance().mapLayersByName("Located")
    results.dataProvider().addAttributes([QgsField("damage", QVariant.String)])
    results.updateFields()
    wait_for_photo(analyst, dock, "2 street.jpg")
    assert dock.area_bar.view.currentText() == "Ground"
    click_photo(analyst, dock, street.click_on(house))
    analyst.canvas.zoomToFeatureExtent(
        QgsRectangle(*dock.picker.offer.candidates[0].extent.buffered(50))
    )
    analyst.screenshot("5-street")
    assert dock.picker.offer.candidates[0].source_id == scene.number_of(house)
    analyst.click(dock.picker.accept)
    form = dock.results.form
    assert form.isVisible()
    form.attributeForm().changeAttribute("damage", "cracked wall")
    QTest.qWait(200)
    form.grab().save(str(analyst.folder / "6-form.png"))
    assert form.screen().geometry().contains(form.geometry())
    form.accept()
    on_disk = QgsVectorLayer(f"{analyst.folder}/located.gpkg|layername=located")
    assert [feature["damage"] for feature in on_disk.getFeatures()][1] == "cracked wall"
    assert not results.isEditable()


def draw_an_area_and_zoom(analyst, dock, scene):
    analyst.click(dock.area_bar.draw)
    west, south, east, north = scene.roof.buffer(40).bounds
    viewport = analyst.canvas.viewport()
    start, end = (pixel_of(analyst, *corner) for corner in ((west, north), (east, south)))
    QTest.mousePress(viewport, LEFT, pos=start)
    QTest.mouseRelease(viewport, LEFT, pos=end)
    assert abs(dock.search.finder.area.west - west) < 1
    assert abs(dock.search.finder.area.south - south) < 1
    analyst.wait_until(lambda: dock.picker.offer)  # the last click is repeated there
    analyst.click(dock.area_bar.visible)
    assert (
        dock.search.finder.area.buffered(1).intersection(whole := dock.search.finder.imagery.extent)
        == whole
    )

    before, middle = dock.view.transform().m11(), QPointF(dock.view.rect().center())
    turn = QPoint(), QPoint(0, 480), Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier
    wheel = QWheelEvent(middle, middle, *turn, Qt.ScrollPhase.NoScrollPhase, False)
    QApplication.sendEvent(dock.view.viewport(), wheel)
    assert dock.view.transform().m11() > 2 * before
    dock.view.centerOn(500, 380)
    click_photo(analyst, dock, (500, 380))
    assert np.abs(np.subtract(dock.picker.offer.click, (500, 380))).max() < 1.5


def set_the_camera(analyst, dock, house, street):
    wait_for_photo(analyst, dock, "4 untagged.jpg")
    dock.layers.footprints.setLayer(None)
    click_photo(analyst, dock, street.click_on(house))
    assert "guess" in dock.status.text()
    analyst.canvas.zoomToFullExtent()
    analyst.click(dock.area_bar.place)
    assert "where the camera stood" in dock.status.text()
    click_map(analyst, *street.place)
    assert "middle of the photo" in dock.status.text()
    analyst.screenshot("8-camera-half-set")
    click_map(analyst, *(street.place + 40 * street.rays().mean(axis=0)[:2]))
    analyst.wait_until(lambda: dock.picker.offer)
    analyst.screenshot("8-camera-set")
    assert abs((dock.search.finder.photo.camera.heading - street.heading + 180) % 360 - 180) < 3
    assert any(
        geometry.iou(shapely.from_wkb(c.outline.wkb), house) > 0.5
        for c in dock.picker.offer.candidates
    )

    heading = dock.search.finder.photo.camera.heading
    press(dock.view, "P")
    press(dock.view, "N")
    wait_for_photo(analyst, dock, "4 untagged.jpg")
    assert dock.search.finder.photo.camera.heading == heading
