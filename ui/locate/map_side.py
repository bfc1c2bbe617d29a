"""The map's side of the dock: what it shows of a search, and the tools that correct an outline."""

from __future__ import annotations

from qgis.core import QgsPointXY, QgsRectangle
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ...core.api.errors import RoofPinError
from ...core.pipeline.extent import Extent
from ...gis.align.originals import from_wkb
from ...gis.locate.features import geometry_of
from .framing import MapFraming
from .overlay import Drawing, LocateOverlay
from .placing_bar import PlacingBar
from .search import PhotoInHand
from .tools import ClickTool, attach


class MapSide(QObject):
    said = pyqtSignal(str)

    def __init__(self, canvas: QgsMapCanvas, search: PhotoInHand, placing: PlacingBar) -> None:
        super().__init__(search)
        self._canvas, self._search, self._placing = canvas, search, placing
        self.overlay, self.framing = LocateOverlay(canvas), MapFraming(canvas)
        picker = search.picker
        self._tools = editing, choosing, starting = [ClickTool(canvas) for _ in range(3)]
        for button, tool in zip((picker.edit, picker.footprint, picker.again), self._tools):
            attach(button, tool)
        editing.clicked.connect(search.edit)
        choosing.clicked.connect(self._take_footprint)
        choosing.activated.connect(lambda: self.said.emit("On the map, click its footprint."))
        starting.clicked.connect(lambda point, _: search.start_again(point))
        starting.activated.connect(lambda: self.said.emit("On the map, click the object."))
        search.restarted.connect(self._show_area)
        search.offered.connect(self._begin_editing)
        picker.changed.connect(self._show_offer)
        placing.changed.connect(self._draw)

    def show(self, is_shown: bool) -> None:
        self.overlay.setVisible(is_shown)
        if not is_shown:
            self._put_tools_away()

    def shut_down(self) -> None:
        self._put_tools_away()
        self._canvas.scene().removeItem(self.overlay)

    def _take_footprint(self, point: QgsPointXY) -> None:
        try:
            self._search.take_footprint(point)
        except RoofPinError as error:
            self.said.emit(str(error))

    def _begin_editing(self) -> None:
        if self._search.picker.edit.isEnabled():
            self._canvas.setMapTool(self._tools[0])

    def _put_tools_away(self) -> None:
        for tool in self._tools:
            self._canvas.unsetMapTool(tool)

    def _show_area(self) -> None:
        self._draw()
        if (finder := self._search.finder) is not None and self._search.click is None:
            self._frame(finder.area)

    def _show_offer(self) -> None:
        self._draw()
        if (offer := self._search.picker.offer) is None:
            self._put_tools_away()
        elif offer.draft is not None:
            self._frame(offer.draft.candidate.extent)

    def _frame(self, extent: Extent) -> None:
        self.framing.show(QgsRectangle(*extent), self._search.layers.imagery.currentLayer())

    def _draw(self) -> None:
        finder, picker = self._search.finder, self._search.picker
        if finder is None:
            self.overlay.draw(None)
            return
        station = None if finder.station is None else QgsPointXY(*finder.station)
        drawing = Drawing(finder.imagery.crs, QgsRectangle(*finder.area), station)
        if (offer := picker.offer) is not None:
            drawing.shapes = [geometry_of(candidate) for candidate in offer.candidates]
            drawing.leads, drawing.chosen = offer.leads, offer.chosen
            drawing.is_sure, drawing.with_heat = offer.doubt is None, picker.likelihood.isChecked()
        if (placement := self._placing.placement) is not None:
            drawing.photo_ground = from_wkb(placement.ground)
        self.overlay.draw(drawing)
