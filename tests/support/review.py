"""A result under review, and an analyst's hands on the map."""

import contextlib

import numpy as np
from osgeo import gdal
from qgis.core import (
    Qgis,
    QgsCoordinateTransformContext,
    QgsFeedback,
    QgsGeometry,
    QgsPointXY,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
    QgsVectorLayerUtils,
)
from qgis.PyQt.QtCore import QEvent, QPoint, QPointF, Qt
from qgis.PyQt.QtGui import QMouseEvent
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication, QMessageBox

from roofpin.gis.export.apply import Application
from roofpin.gis.export.choice import Choice
from roofpin.gis.review.decision import Decision
from roofpin.gis.review.keeper import Keeper
from roofpin.gis.review.review import Review
from support.analyst import Analyst
from support.scenes import Result

CONTEXT = QgsCoordinateTransformContext()


def open_review(result, imagery):
    layer = result if isinstance(result, QgsVectorLayer) else QgsVectorLayer(str(result), "Result")
    return Review(layer, QgsRasterLayer(str(imagery), "Imagery"), CONTEXT).load()


def decide(review, row, status, offset=None, **options):
    offset = None if offset is None else np.array(offset, float)
    edit = review.decide(Decision(int(row), status, offset, **options)).result()
    review.write(edit)
    return edit


def bids(review):
    """Each row's `bid`."""
    bid_of = {feature.id(): feature["bid"] for feature in review.layer.getFeatures()}
    return np.array([bid_of[fid] for fid in review.ledger.ids.tolist()])


def snapshot(layer):
    return {f.id(): (f.geometry().asWkb().data(), f.attributes()) for f in layer.getFeatures()}


def reprojected(source, path, crs):
    gdal.VectorTranslate(str(path), str(source), dstSRS=crs)
    return path


def judge(result, **statuses):
    """Give a result's buildings statuses in its edit buffer, as `accepted=[bid, ...]`."""
    result.startEditing()
    for feature in list(result.getFeatures()):
        for status, chosen in statuses.items():
            if feature["bid"] in chosen:
                feature["rp_status"] = status
                assert result.updateFeature(feature)
    return result


def building(layer, bid):
    """The first feature with this `bid`: the parts of a split one have it too."""
    return max(layer.getFeatures(f"bid = {bid}"), key=lambda feature: feature.id() >= 0)


@contextlib.contextmanager
def by_hand(layer, title="Edit"):
    """An edit as one of QGIS's tools makes it, after which QGIS is idle for a moment."""
    keeper = Keeper.of(layer)
    layer.startEditing()
    layer.beginEditCommand(title)
    yield
    layer.endEditCommand()
    keeper.settle()


def rotate(layer, bid, degrees=20):
    feature = building(layer, bid)
    shape = feature.geometry()
    shape.rotate(degrees, shape.centroid().asPoint())
    assert layer.changeGeometry(feature.id(), shape)


def split(layer, bid):
    """From south to north through its middle, as Split Features does it."""
    feature = building(layer, bid)
    box = feature.geometry().boundingBox().buffered(0.1)
    layer.selectByIds([feature.id()])
    cut = [QgsPointXY(box.center().x(), y) for y in (box.yMinimum(), box.yMaximum())]
    assert layer.splitFeatures(cut) == Qgis.GeometryOperationResult.Success
    layer.removeSelection()


def merge(layer, kept, absorbed):
    """With the attributes of the absorbed one, which the dialog allows."""
    features = [building(layer, bid) for bid in (kept, absorbed)]
    union = QgsGeometry.unaryUnion([feature.geometry() for feature in features]).convexHull()
    assert layer.changeGeometry(features[0].id(), union)
    index = layer.fields().lookupField("rp_src_id")
    assert layer.changeAttributeValue(features[0].id(), index, features[1][index])
    assert layer.deleteFeature(features[1].id())


def draw(layer, shape, bid=999):
    values = {layer.fields().lookupField("bid"): bid}
    feature = QgsVectorLayerUtils.createFeature(layer, QgsGeometry.fromWkt(shape.wkt), values)
    assert layer.addFeature(feature)


def outlines(layer, expression="true"):
    """Comparable between layers and formats: each shape's corners to the millimetre, sorted."""
    shapes = (feature.geometry() for feature in layer.getFeatures(expression))
    return sorted(
        sorted({(round(v.x(), 3), round(v.y(), 3)) for v in s.vertices()}) for s in shapes
    )


def standing(result):
    return outlines(result, "rp_status NOT IN ('gone', 'merged')")


def apply(result, original, choice=Choice.CONFIRMED, gone=None):
    application = Application(result, original, CONTEXT, choice, gone)
    plan = application.plan()
    application.apply(plan)
    return plan


def cancelling_at(percent):
    feedback = QgsFeedback()
    feedback.progressChanged.connect(lambda done: done >= percent and feedback.cancel())
    return feedback


def moved_bids(layer, sample):
    return np.flatnonzero(Result(layer).shapes != Result(sample.footprints).shapes).tolist()


def pixel_of(canvas, layer, point):
    on_map = canvas.mapSettings().layerToMapCoordinates(layer, QgsPointXY(*point))
    return QPoint(*map(round, canvas.getCoordinateTransform().transform(on_map)))


def drag(canvas, start, end, modifier=Qt.KeyboardModifier.NoModifier):
    """QTest's own mouse moves carry no buttons, so the events are sent by hand."""
    left, none = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton
    for kind, pixel, button, held in (
        (QEvent.Type.MouseButtonPress, start, left, left),
        (QEvent.Type.MouseMove, (start + end) / 2, none, left),
        (QEvent.Type.MouseMove, end, none, left),
        (QEvent.Type.MouseButtonRelease, end, left, none),
    ):
        event = QMouseEvent(kind, QPointF(pixel), button, held, modifier)
        QApplication.sendEvent(canvas.viewport(), event)


class ReviewAnalyst(Analyst):
    dock = None
    bench = property(lambda self: self.dock.bench)
    reviewer = property(lambda self: self.bench.reviewer)
    layer = property(lambda self: self.bench.review.layer)

    def add_layers(self, imagery, footprints):
        project = QgsProject.instance()
        if not project.mapLayersByName("Imagery"):
            project.addMapLayer(QgsRasterLayer(str(imagery), "Imagery"))
        if not isinstance(footprints, QgsVectorLayer):
            footprints = QgsVectorLayer(str(footprints), "Footprints")
        return project.addMapLayer(footprints)

    def align(self, imagery, footprints):
        layer = self.add_layers(imagery, footprints)
        align = self.open_dock("Align")
        align.form.footprints.setLayer(layer)
        self.click(align.align_button)
        self.wait_until(align.summary.text)
        self.click(align.review_button)
        self.dock = self.open_dock("Review")
        self.wait_for_review()

    def wait_for_review(self):
        self.wait_until(lambda: self.bench is not None)
        self.take_focus()

    def take_focus(self):
        """Without a window manager, nothing gives it back after a dialog."""
        self.iface.mainWindow().activateWindow()
        QTest.qWaitForWindowActive(self.iface.mainWindow())

    def settle(self):
        self.wait_until(lambda: self.bench is None or not self.reviewer.is_busy)

    def press(self, key, modifier=Qt.KeyboardModifier.NoModifier):
        """Wherever the focus is, as with a real keyboard."""
        self.wait_until(lambda: self.bench is None or self.reviewer.framing.has_been_seen)
        self.wait_until(QApplication.focusWidget, 10)
        QTest.keyClick(QApplication.focusWidget(), key, modifier)
        self.settle()

    def undo(self):
        self.press(Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)

    def pixel_of(self, row):
        return pixel_of(self.canvas, self.layer, self.reviewer.ledger.centres[row])

    def click_map(self, point):
        pixel = pixel_of(self.canvas, self.layer, point)
        QTest.mouseClick(self.canvas.viewport(), Qt.MouseButton.LeftButton, pos=pixel)
        self.settle()

    def open_sheet(self):
        self.press(Qt.Key.Key_V)
        self.bench.sheet.activateWindow()
        self.wait_until(lambda: self.bench.sheet.is_ready)
        return self.bench.sheet

    def apply(self, dock):
        """Gives the counts that were shown first."""
        box = dock.apply_box
        dock.tabs.setCurrentWidget(box)
        self.click(box.button)
        self.wait_until(lambda: box.question)
        counts = box.question.text()
        self.click(box.question.button(QMessageBox.StandardButton.Apply))
        self.take_focus()
        return counts
