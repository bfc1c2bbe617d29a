"""Where to search, and where the camera stood."""

from __future__ import annotations

import dataclasses
import math

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCsException,
    QgsDistanceArea,
    QgsPointXY,
    QgsProject,
    QgsRectangle,
    QgsReferencedRectangle,
)
from qgis.gui import QgsMapCanvas, QgsMapTool, QgsMapToolExtent
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QComboBox, QToolButton, QWidget

from ...core.api.errors import InputError
from ...core.api.locate import PhotoInfo, View
from ...core.pipeline.extent import Extent
from ...core.pipeline.imagery import Imagery
from ...core.pipeline.locate.area import around_camera
from ...gis.ground import WGS84, extent_of
from .browser import row, tool_button
from .tools import PoseTool

_CLICKED_POSE_ERROR = (3.0, 6.0)  # metres and degrees


def attach(button: QToolButton, tool: QgsMapTool) -> None:
    """Make a checkable button switch a map tool on and off, and follow it."""
    tool.setButton(button)
    canvas = tool.canvas()
    button.clicked.connect(lambda on: canvas.setMapTool(tool) if on else canvas.unsetMapTool(tool))


class AreaBar(QWidget):
    changed = pyqtSignal()

    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__()
        self._canvas = canvas
        self._chosen: QgsReferencedRectangle | None = None
        self._pose: dict[str, object] = {}
        self._chosen_view: View | None = None
        self.follows_map = False
        self.view = QComboBox()
        self.view.addItems([view.value.capitalize() for view in View])
        self.view.setToolTip("Where the photo was taken from")
        self.visible = tool_button("Search map", "Search what the map shows now")
        self.draw = tool_button("Draw area", "Drag a search area on the map", checkable=True)
        self.place = tool_button(
            "Set camera", "Click where the camera stood, then where it looked", checkable=True
        )
        self.setLayout(row(self.view, self.visible, self.draw, self.place, stretched=self.view))
        self._extent_tool, self._pose_tool = QgsMapToolExtent(canvas), PoseTool(canvas)
        attach(self.draw, self._extent_tool)
        attach(self.place, self._pose_tool)
        self.view.activated.connect(self._choose_view)
        self.visible.clicked.connect(lambda: self._choose(canvas.extent()))
        self._extent_tool.extentChanged.connect(self._choose)
        self._pose_tool.posed.connect(self._set_pose)

    def start(self, photo: PhotoInfo) -> None:
        """A chosen area also serves the photos that follow, unless they have a position."""
        self.show_view(photo.view)
        self._pose, self._chosen_view = {}, None
        if photo.camera.position:
            self._chosen = None

    def show_view(self, view: View) -> None:
        self.view.setCurrentIndex(list(View).index(view))

    def corrected(self, photo: PhotoInfo) -> PhotoInfo:
        """The photo with the view and pose that the analyst has set."""
        camera = dataclasses.replace(photo.camera, **self._pose)  # type: ignore[arg-type]
        if self._chosen_view:
            photo = dataclasses.replace(photo, view=self._chosen_view, is_view_known=True)
        return dataclasses.replace(photo, camera=camera)

    def area(self, photo: PhotoInfo, imagery: Imagery) -> Extent:
        project, wanted = QgsProject.instance(), self._chosen
        self.follows_map = False
        if wanted is None:
            near = around_camera(photo.camera, photo.view, imagery)
            if near is not None:
                return near
            self.follows_map = True
            wanted = QgsReferencedRectangle(self._canvas.extent(), self._map_crs())
        try:
            transform = QgsCoordinateTransform(wanted.crs(), imagery.crs, project)
            return extent_of(transform.transformBoundingBox(wanted))
        except QgsCsException:
            raise InputError(f"The map is far from {imagery.name}; zoom to it.") from None

    def shut_down(self) -> None:
        self._put_tools_away()
        self._canvas.scene().removeItem(self._pose_tool.line)

    def _map_crs(self) -> QgsCoordinateReferenceSystem:
        return self._canvas.mapSettings().destinationCrs()

    def _put_tools_away(self) -> None:
        self._extent_tool.clearRubberBand()
        for tool in (self._extent_tool, self._pose_tool):
            self._canvas.unsetMapTool(tool)

    def _choose_view(self, index: int) -> None:
        self._chosen_view = list(View)[index]
        self.changed.emit()

    def _choose(self, area: QgsRectangle) -> None:
        if not area.isEmpty():
            self._chosen = QgsReferencedRectangle(area, self._map_crs())
            self._put_tools_away()
            self.changed.emit()

    def _set_pose(self, station: QgsPointXY, target: QgsPointXY) -> None:
        project, wgs84 = QgsProject.instance(), QgsCoordinateReferenceSystem(WGS84)
        globe = QgsDistanceArea()
        globe.setSourceCrs(self._map_crs(), project.transformContext())
        globe.setEllipsoid(wgs84.ellipsoidAcronym())
        position = QgsCoordinateTransform(self._map_crs(), wgs84, project).transform(station)
        self._pose = {
            "position": (position.x(), position.y()),
            "heading": math.degrees(globe.bearing(station, target)) % 360,
            "error": _CLICKED_POSE_ERROR,
        }
        self._chosen = None
        self._put_tools_away()
        self.changed.emit()
