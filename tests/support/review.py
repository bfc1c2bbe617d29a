"""A result under review, and an analyst's hands on the map."""

import numpy as np
from osgeo import gdal
from qgis.core import (
    QgsCoordinateTransformContext,
    QgsPointXY,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QEvent, QPoint, QPointF, Qt
from qgis.PyQt.QtGui import QMouseEvent
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication

from roofpin.gis.export.apply import Application
from roofpin.gis.export.choice import Choice
from roofpin.gis.review.decision import Decision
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


def apply(result, original, choice=Choice.CONFIRMED):
    application = Application(result, original, CONTEXT, choice)
    plan = application.plan()
    application.apply(plan)
    return plan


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
        """The footprints are hidden, as they are in the way of the result."""
        project = QgsProject.instance()
        project.addMapLayer(QgsRasterLayer(str(imagery), "Imagery"))
        layer = project.addMapLayer(QgsVectorLayer(str(footprints), "Footprints"))
        project.layerTreeRoot().findLayer(layer).setItemVisibilityChecked(False)

    def align(self, imagery, footprints):
        self.add_layers(imagery, footprints)
        align = self.open_dock("Align")
        self.click(align.align_button)
        self.wait_until(align.summary.text)
        self.click(align.review_button)
        self.dock = self.open_dock("Review")
        self.wait_for_review()

    def wait_for_review(self):
        self.wait_until(lambda: self.bench is not None)
        self.iface.mainWindow().activateWindow()
        QTest.qWaitForWindowActive(self.iface.mainWindow())

    def settle(self):
        self.wait_until(lambda: self.bench is None or not self.reviewer.is_busy)

    def press(self, key, modifier=Qt.KeyboardModifier.NoModifier):
        """Wherever the focus is, as with a real keyboard."""
        QTest.keyClick(QApplication.focusWidget(), key, modifier)
        self.settle()

    def undo(self):
        self.press(Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)

    def pixel_of(self, row):
        return pixel_of(self.canvas, self.layer, self.reviewer.ledger.centres[row])
