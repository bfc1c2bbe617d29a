"""Where to search, and where the camera stood."""

from __future__ import annotations

import math
from pathlib import Path

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCsException,
    QgsDistanceArea,
    QgsPointXY,
    QgsProject,
    QgsRectangle,
)
from qgis.gui import QgsMapCanvas, QgsMapToolExtent
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QComboBox, QWidget

from ...core.api.errors import InputError
from ...core.api.locate import LONGEST_SEARCH_METRES, PhotoInfo, View
from ...core.pipeline.extent import Extent
from ...core.pipeline.imagery import Imagery
from ...core.pipeline.locate.area import around_camera, checked
from ...gis.ground import WGS84, extent_of
from ...gis.locate.workspace import StoredArea, Workspace, area_of, stored_area
from ..widgets import row, tool_button
from .tools import PoseTool, attach


class AreaBar(QWidget):
    correcting = pyqtSignal()  # just before `changed`
    changed = pyqtSignal()
    prompted = pyqtSignal(str)  # what to click next; empty once that is over

    def __init__(self, canvas: QgsMapCanvas, workspace: Workspace) -> None:
        super().__init__()
        self._canvas, self._workspace = canvas, workspace
        self._photo: PhotoInfo | None = None
        self._has_own_area = False  # the photo in hand has a position on the imagery
        self.view = QComboBox()
        self.view.addItems([view.value.capitalize() for view in View])
        self.view.setToolTip("Where this photo, and others of its camera, were taken from")
        self.visible = tool_button("Search map", "Search what the map shows now")
        self.draw = tool_button("Draw area", "Drag a search area on the map", checkable=True)
        self.place = tool_button(
            "Set camera", "Click where the camera stood, then where it looked", checkable=True
        )
        self.setLayout(row(self.view, self.visible, self.draw, self.place, stretched=self.view))
        self._extent_tool, self._pose_tool = QgsMapToolExtent(canvas), PoseTool(canvas)
        self._prompt_for(self._extent_tool, "Drag a box on the map around the ground to search.")
        self._prompt_for(self._pose_tool, "On the map, click where the camera stood.")
        attach(self.draw, self._extent_tool)
        attach(self.place, self._pose_tool)
        self.view.activated.connect(self._set_view)
        self.visible.clicked.connect(lambda: self._choose(canvas.extent()))
        self._extent_tool.extentChanged.connect(self._choose)
        self._pose_tool.stationed.connect(
            lambda: self.prompted.emit("Now click, on the map, what is in the middle of the photo.")
        )
        self._pose_tool.posed.connect(self._set_pose)
        self.start(None)

    def start(self, photo: PhotoInfo | None) -> None:
        self._photo = photo
        self._put_tools_away()
        self.setEnabled(photo is not None)
        if photo is not None:
            self.show_view(self._workspace.corrected(photo).view)

    def show_view(self, view: View) -> None:
        self.view.setCurrentIndex(list(View).index(view))

    def area(self, photo: PhotoInfo, imagery: Imagery) -> Extent:
        """For the corrected photo in hand."""
        near = around_camera(photo.camera, photo.view, imagery)
        self._has_own_area = near is not None
        if near is None:
            return self.settled_area(imagery) or self._settle_on_map(imagery)
        drawn = self._workspace.corrections[Path(photo.path)].area
        return _on(imagery, drawn) if drawn else near

    def settled_area(self, imagery: Imagery) -> Extent | None:
        """For photos without a position. It never follows the map, or a zoom would shrink it."""
        if self._workspace.area:
            return _on(imagery, self._workspace.area)
        return imagery.extent if not imagery.is_service and _is_searchable(imagery) else None

    def _settle_on_map(self, imagery: Imagery) -> Extent:
        shown = stored_area(self._canvas.extent(), self._map_crs())
        try:
            area = checked(_on(imagery, shown), imagery)
        except InputError:
            raise InputError(
                "This photo has no position on the imagery; zoom the map to where it was taken "
                f"({LONGEST_SEARCH_METRES / 1000:g} km across at most) and press Search map."
            ) from None
        self._workspace.area = shown
        return area

    def shut_down(self) -> None:
        self._put_tools_away()
        for band in (self._pose_tool.line, self._pose_tool.mark):
            self._canvas.scene().removeItem(band)

    def _prompt_for(self, tool: QgsMapToolExtent | PoseTool, text: str) -> None:
        tool.activated.connect(lambda: self.prompted.emit(text))
        tool.deactivated.connect(lambda: self.prompted.emit(""))

    def _map_crs(self) -> QgsCoordinateReferenceSystem:
        return self._canvas.mapSettings().destinationCrs()

    def _put_tools_away(self) -> None:
        self._extent_tool.clearRubberBand()
        for tool in (self._extent_tool, self._pose_tool):
            self._canvas.unsetMapTool(tool)

    def _announce(self) -> None:
        self._put_tools_away()
        QgsProject.instance().setDirty()
        self.correcting.emit()
        self.changed.emit()

    def _set_view(self, index: int) -> None:
        if self._photo is not None:
            self._workspace.set_view(self._photo, list(View)[index])
            self._announce()

    def _choose(self, box: QgsRectangle) -> None:
        if self._photo is None or box.isEmpty():
            return
        area = stored_area(box, self._map_crs())
        if self._has_own_area:
            self._workspace.corrections[Path(self._photo.path)].area = area
        else:
            self._workspace.area = area
        self._announce()

    def _set_pose(self, station: QgsPointXY, target: QgsPointXY) -> None:
        if self._photo is None:
            return
        project, wgs84 = QgsProject.instance(), QgsCoordinateReferenceSystem(WGS84)
        globe = QgsDistanceArea()
        globe.setSourceCrs(self._map_crs(), project.transformContext())
        globe.setEllipsoid(wgs84.ellipsoidAcronym())
        position = QgsCoordinateTransform(self._map_crs(), wgs84, project).transform(station)
        heading = math.degrees(globe.bearing(station, target)) % 360
        corrections = self._workspace.corrections[Path(self._photo.path)]
        corrections.pose, corrections.area = [position.x(), position.y(), heading], []
        self._announce()


def _is_searchable(imagery: Imagery) -> bool:
    return bool(imagery.ground.sides_in_metres(imagery.extent).max() <= LONGEST_SEARCH_METRES)


def _on(imagery: Imagery, stored: StoredArea) -> Extent:
    area = area_of(stored)
    try:
        transform = QgsCoordinateTransform(area.crs(), imagery.crs, QgsProject.instance())
        return extent_of(transform.transformBoundingBox(area))
    except QgsCsException:
        raise InputError(f"The search area is far from {imagery.name}; set it again.") from None
