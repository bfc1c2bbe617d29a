"""From a folder of photos to a damage register: with a restart, a moved folder and a colleague."""

import json
import os
import shutil

import numpy as np
import qgis.utils
from qgis.core import QgsProject, QgsRasterLayer, QgsVectorLayer, edit
from qgis.PyQt.QtCore import QMetaObject, Qt, QTimer
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication, QLabel

from roofpin.scripts.locate_views import Shot, central_roof, render, write_photo
from support.locate import make_scene
from support.locate_dock import (
    chosen,
    click_map,
    click_photo,
    drop,
    inside,
    point_at_photo,
    press,
    wait_for_photo,
)

POINTS = [(150, 150), (650, 150), (650, 500), (150, 500)]


def layer(name):
    (found,) = QgsProject.instance().mapLayersByName(name)
    return found


def middle_of(dock, scene, house):
    """Where its id is drawn."""
    (link,) = (one for one in dock.placing.links if one.source_id == scene.number_of(house))
    assert np.hypot(*np.subtract(link.glimpse.middle, scene.shot.click_on(house))) < 40
    return link.glimpse.middle


def records():
    return {one["rp_src_id"]: one["damage"] for one in layer("Located").getFeatures()}


def answering_dialogs(action, answer):
    """Do something that may open a modal dialog; `answer` is accept or reject. Gives the titles."""
    titles, timer = [], QTimer(interval=200)

    def look():
        if dialog := QApplication.activeModalWidget():
            titles.append(dialog.windowTitle())
            QMetaObject.invokeMethod(dialog, answer)

    timer.timeout.connect(look)
    timer.start()
    action()
    timer.stop()
    return titles


def play(analyst):
    documents = analyst.folder / "Documents"
    documents.mkdir()
    (analyst.folder / "user-dirs.dirs").write_text(f'XDG_DOCUMENTS_DIR="{documents}"\n')
    os.environ["XDG_CONFIG_HOME"] = str(analyst.folder)
    scene, project = make_scene(analyst.folder / "job"), QgsProject.instance()
    photos = scene.folder / "photos"
    (photos / "later").mkdir(parents=True)
    scene.photo.rename(photos / "1.jpg")
    second = Shot.from_the_air(scene.roof, heading=300, pitch=-80)
    pixels = render(scene.town, second)
    write_photo(photos / "later" / "2.jpg", pixels, second.spoiled(8, 10))
    write_photo(photos / "later" / "3.jpg", pixels, second)
    project.addMapLayer(QgsRasterLayer(str(scene.imagery), "Town"))
    register = project.addMapLayer(QgsVectorLayer(str(scene.footprints), "Register"))
    register.setOpacity(0.25)
    dock = analyst.open_dock("Locate")
    analyst.canvas.zoomToFullExtent()
    dock.layers.footprints.setLayer(register)
    dock.layers.id_field.setField("bid")

    analyst.click(dock.results.fields)
    name, values = dock.results.dialog.rows[0]
    QTest.keyClicks(name, "damage")
    QTest.keyClicks(values, "none, minor, major, destroyed")
    dock.results.dialog.grab().save(str(analyst.folder / "1-fields.png"))
    QTest.keyClick(values, Qt.Key.Key_Return)

    drop(dock.view, photos)
    classify(analyst, dock, scene)
    press(dock.view, "N")
    wait_for_photo(analyst, dock, "2.jpg")
    analyst.wait_until(lambda: dock.placing.links)
    click_photo(analyst, dock, second.click_on(scene.roof))
    press(dock.view, "Return")
    assert "known object" in dock.status.text()
    assert (len(records()), layer("Sightings").featureCount()) == (2, 3)

    press(dock.view, "N")
    match_points(analyst, dock, scene, second)
    press(dock.view, "X")
    assert all(dock.browser.names.itemText(n).startswith("✓") for n in range(3))
    press(dock.view, "N")
    assert "last photo. All are done" in dock.status.text()
    find_the_photos_of_a_building(analyst, dock, scene, register)

    assert (documents / "located.gpkg").exists()
    project.write(str(scene.folder / "job.qgz"))
    analyst.screenshot("6-results-in-documents")
    analyst.click(dock.results.bring)
    assert not dock.results.bring.isVisible()
    assert not analyst.messages()
    dock.browser.go_to(photos / "later" / "2.jpg")
    wait_for_photo(analyst, dock, "2.jpg")
    analyst.iface.actionSaveProject().trigger()
    (analyst.folder / "records.json").write_text(json.dumps(records()))
    closing = analyst.iface.actionNewProject().trigger
    assert answering_dialogs(closing, "reject") == []
    assert dock.search.photo is None
    return go_on_in_a_moved_folder


def classify(analyst, dock, scene):
    analyst.wait_until(lambda: dock.placing.links)
    houses = [central_roof(scene.town, rank) for rank in range(3)]
    for house, key in zip(houses, "423"):
        point_at_photo(dock, middle_of(dock, scene, house))
        assert chosen(dock).equals(house)  # at once, and the register's own outline
        if key == "2":
            analyst.screenshot("2-picked")
        press(dock.view, "Return")
        assert "located.gpkg" in dock.status.text()
        press(dock.view, key)
    analyst.screenshot("3-classified")
    press(dock.view, "U")
    first, second, _ = (str(scene.number_of(house)) for house in houses)
    assert records() == {first: "destroyed", second: "minor"}
    assert len(dock.view.accepted) == 2
    assert dock.view.drawing.recorded == {first, second}


def match_points(analyst, dock, scene, shot):
    wait_for_photo(analyst, dock, "3.jpg")
    analyst.canvas.zoomToFullExtent()
    analyst.click(dock.placing.points)
    rays = shot.rays().reshape(*shot.size[::-1], 3)
    for x, y in POINTS:
        point_at_photo(dock, (x, y))
        click_map(analyst, *(shot.place - shot.height * rays[y, x, :2] / rays[y, x, 2]))
    analyst.wait_until(lambda: dock.placing.links)
    assert dock.placing.placement is dock.placing.points.placement
    analyst.screenshot("4-matched-by-hand")
    analyst.click(dock.placing.points)
    point_at_photo(dock, shot.click_on(scene.roof))
    assert chosen(dock).equals(scene.roof)


def find_the_photos_of_a_building(analyst, dock, scene, register):
    analyst.click(dock.placing.all)
    analyst.wait_until(lambda: dock.workspace.is_placed)
    assert "Placed 3 of 3 photos" in dock.status.text()
    analyst.iface.setActiveLayer(register)
    analyst.iface.actionSelect().trigger()
    click_map(analyst, *inside(scene.roof))
    assert dock.placing.views.count() == 3
    wait_for_photo(analyst, dock, dock.placing.views.itemData(0).name)
    analyst.wait_until(lambda: dock.view.drawing.marked and dock.placing.links)
    analyst.screenshot("5-photos-of-a-building")


def go_on_in_a_moved_folder(analyst):
    shutil.rmtree(analyst.folder / "Documents")
    home = (analyst.folder / "job").rename(analyst.folder / "moved job")
    assert analyst.iface.addProject(str(home / "job.qgz"))
    dock = analyst.open_dock("Locate")
    wait_for_photo(analyst, dock, "moved job/photos/later/2.jpg")
    assert dock.layers.footprints.currentLayer() is layer("Register")
    assert dock.layers.id_field.currentField() == "bid"
    assert records() == json.loads((analyst.folder / "records.json").read_text())
    assert len(dock.view.accepted) == 1
    assert len(dock.results.done) == 3
    assert len(dock.workspace.corrections[home / "photos/later/3.jpg"].points) == 4
    analyst.wait_until(lambda: dock.placing.links)
    analyst.screenshot("7-reopened")
    assert not analyst.messages()

    with edit(objects := layer("Located")):
        objects.deleteFeature(2)
    analyst.wait_until(lambda: len(list((home / "located_masks").glob("*.tif"))) == 1)
    assert answering_dialogs(lambda: analyst.click(dock.results.export), "accept")
    analyst.wait_until(lambda: "Exported" in dock.status.text() or analyst.messages(), 60)
    assert not analyst.messages()
    return open_the_export_elsewhere


def open_the_export_elsewhere(analyst):
    assert "roofpin" not in qgis.utils.plugins
    received = (analyst.folder / "moved job" / "located export").rename(analyst.folder / "received")
    shutil.rmtree(analyst.folder / "moved job")
    assert analyst.iface.addProject(str(received / "located.qgz"))
    assert list(records().values()) == ["destroyed"]
    assert layer("Located masks").isValid()
    analyst.screenshot("8-colleague")
    (house,) = layer("Located").getFeatures()
    assert analyst.canvas.extent().contains(house.geometry().boundingBox())
    form = analyst.iface.getFeatureForm(layer("Located"), house)
    form.show()

    def shows_photo():
        labels = form.findChildren(QLabel)
        return any(
            one.isVisible() and one.pixmap() and one.pixmap().width() > 100 for one in labels
        )

    analyst.wait_until(shows_photo, 20)
    form.grab().save(str(analyst.folder / "9-colleagues-form.png"))
    assert sorted(photo.name for photo in (received / "photos").iterdir()) == ["1.jpg", "2.jpg"]
