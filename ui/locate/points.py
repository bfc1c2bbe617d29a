"""Placing a photo by hand, with points matched between it and the map."""

from __future__ import annotations

from pathlib import Path

from qgis.core import Qgis, QgsCoordinateReferenceSystem, QgsGeometry, QgsPointXY, QgsProject
from qgis.gui import QgsMapCanvas, QgsRubberBand
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QToolButton

from ...core.api.errors import RoofPinError
from ...core.api.locate import Point
from ...core.api.placements import FEWEST_POINTS, Placement
from ...gis.ground import WGS84
from ...gis.locate.placed import place_by_points
from ...gis.locate.workspace import Corrections, Workspace
from .photo_drawing import POINT_COLOUR
from .search import PhotoInHand
from .tools import ClickTool, attach


class PointMatcher(QToolButton):
    """While it is checked, a click in the photo and then one on the map make a pair."""

    changed = pyqtSignal()

    def __init__(self, canvas: QgsMapCanvas, search: PhotoInHand, workspace: Workspace) -> None:
        super().__init__(text="Match points", checkable=True)
        self.setToolTip("Place this photo by hand: click the same spots in it and on the map")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._canvas, self._search, self._workspace = canvas, search, workspace
        self.placement: Placement | None = None
        self._pending: Point | None = None
        self._problem = ""
        self._tool, self._marks = ClickTool(canvas), QgsRubberBand(canvas, Qgis.GeometryType.Point)
        self._marks.setColor(POINT_COLOUR)
        self._marks.setIconSize(10)
        attach(self, self._tool)
        self._tool.clicked.connect(self._take_place)
        self.toggled.connect(self._switch)

    @property
    def clicks(self) -> list[Point]:
        """Those to draw in the photo."""
        matched = [(x, y) for x, y, *_ in self._corrections.points]
        return [*matched, *filter(None, [self._pending])] if self.isChecked() else []

    def advice(self) -> str:
        count = len(self._corrections.points)
        if self._pending is not None:
            return f"Now click point {count + 1} on the map."
        if self._problem:
            return f"{self._problem} Backspace takes back the last."
        if self.placement is not None:
            return "Placed. Add points to improve it, or press Match points to finish."
        return (
            f"Click point {count + 1} of {FEWEST_POINTS} in the photo: "
            "a clear spot on the ground, far from the others."
        )

    def take_photo(self) -> None:
        self._canvas.unsetMapTool(self._tool)
        self._fit()

    def take_click(self, click: Point) -> None:
        self._pending = click
        self.changed.emit()

    def take_back(self) -> None:
        if self._pending is None and self._corrections.points:
            self._corrections.points.pop()
        self._update()

    def shut_down(self) -> None:
        self._canvas.unsetMapTool(self._tool)
        self._canvas.scene().removeItem(self._marks)

    @property
    def _corrections(self) -> Corrections:
        photo = self._search.photo
        return Corrections() if photo is None else self._workspace.corrections[Path(photo.path)]

    def _switch(self, is_on: bool) -> None:
        if is_on and self._search.picker.offer is None:
            self._search.waiting.stop()
            self._search.finish()
        self._pending = None
        self._show()

    def _take_place(self, point: QgsPointXY) -> None:
        finder = self._search.finder
        if self._pending is not None and finder is not None:
            degrees = finder.imagery.ground.degrees(*self._search.on_imagery(point))
            self._corrections.points.append([*self._pending, *degrees])
            self._corrections.size = list(finder.photo.size)
            self._update()

    def _update(self) -> None:
        self._pending = None
        QgsProject.instance().setDirty()
        self._fit()
        self._show()

    def _fit(self) -> None:
        self.placement, self._problem = None, ""
        finder = self._search.finder
        if finder is not None and len(self._corrections.points) >= FEWEST_POINTS:
            try:
                self.placement = place_by_points(self._corrections, finder.imagery)
            except RoofPinError as error:
                self._problem = str(error)

    def _show(self) -> None:
        points = self._corrections.points if self.isChecked() else []
        places = QgsGeometry.fromMultiPointXY([QgsPointXY(*point[2:]) for point in points])
        self._marks.reset(Qgis.GeometryType.Point)
        if points:
            self._marks.setToGeometry(places, QgsCoordinateReferenceSystem(WGS84))
        self.changed.emit()
