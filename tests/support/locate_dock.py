"""Working the Locate dock with mouse and keys."""

import shapely
from qgis.core import QgsPointXY
from qgis.PyQt.QtCore import QMimeData, QPointF, Qt, QUrl
from qgis.PyQt.QtGui import QDragEnterEvent, QDropEvent
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication

LEFT, RIGHT = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton
PLAIN = Qt.KeyboardModifier.NoModifier


def drop(view, path):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(path))])
    how = Qt.DropAction.CopyAction, data, LEFT, PLAIN
    QApplication.sendEvent(view.viewport(), QDragEnterEvent(view.rect().center(), *how))
    QApplication.sendEvent(view.viewport(), QDropEvent(QPointF(view.rect().center()), *how))


def point_at_photo(dock, click, modifier=PLAIN):
    QTest.mouseClick(dock.view.viewport(), LEFT, modifier, dock.view.mapFromScene(QPointF(*click)))


def click_photo(analyst, dock, click, modifier=PLAIN):
    point_at_photo(dock, click, modifier)
    analyst.wait_until(lambda: dock.picker.offer or analyst.messages())
    assert not analyst.messages(), analyst.messages()


def pixel_of(analyst, x, y):
    return analyst.canvas.getCoordinateTransform().transform(QgsPointXY(x, y)).toQPointF().toPoint()


def click_map(analyst, x, y, button=LEFT):
    QTest.mouseClick(analyst.canvas.viewport(), button, pos=pixel_of(analyst, x, y))


def inside(roof):
    return shapely.get_coordinates(roof.point_on_surface())[0]


def press(widget, key):
    """`key` is a name such as N or Return."""
    widget.window().activateWindow()
    widget.setFocus()
    QTest.qWait(50)
    QTest.keyClick(widget, getattr(Qt.Key, f"Key_{key}"))


def wait_for_photo(analyst, dock, name):
    analyst.wait_until(lambda: dock.search.finder and dock.search.photo.path.endswith(name))


def chosen(dock):
    return shapely.from_wkb(dock.picker.offer.draft.candidate.outline.wkb)
