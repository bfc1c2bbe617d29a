"""Where the photos lie: the register in the photo in hand, and the photos of a building."""

from __future__ import annotations

import contextlib
from pathlib import Path

from qgis.core import (
    Qgis,
    QgsCoordinateTransform,
    QgsCsException,
    QgsFeedback,
    QgsGeometry,
    QgsProject,
    QgsRectangle,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QComboBox, QWidget

from ...core.api.errors import RoofPinError
from ...core.api.locate import Method
from ...core.api.placements import FEWEST_POINTS, Glimpse, PhotoVerdict, Placement, Placing
from ...core.pipeline.locate.finder import Finder
from ...core.pipeline.locate.survey import Link, PlacedPhoto, links_of, tally
from ...gis.engine import engine_work
from ...gis.locate.features import geometry_of
from ...gis.locate.placed import glimpses_of, photos_showing, place_by_points, survey_of
from ...gis.locate.result_layers import ResultLayers
from ...gis.locate.workspace import Workspace
from ..dock import Dock, Task, TaskBar
from ..widgets import row, tool_button
from .browser import Browser
from .photo_drawing import PhotoDrawing
from .points import PointMatcher
from .search import PhotoInHand

_NAMED_FAILURES = 5
_SELECT = "Select a building on the map"


class PlacingBar(QWidget):
    changed = pyqtSignal()
    said = pyqtSignal(str)

    def __init__(
        self, dock: Dock, search: PhotoInHand, browser: Browser, workspace: Workspace
    ) -> None:
        super().__init__()
        self._dock, self._search, self._browser, self._workspace = dock, search, browser, workspace
        self._canvas = dock.iface.mapCanvas()
        self._placements: dict[Path, Placement] = {}  # those found by matching, on this imagery
        self._is_unmatched = False  # the photo in hand was tried, and matches nothing
        self.links: list[Link] = []
        self._linked: Placement | None = None  # what the links come from
        self._building: QgsGeometry | None = None  # the one selected, in the imagery's CRS
        self._linking: Task | None = None
        self._surveying: Task | None = None
        self.all = tool_button("Place all", "Find where each drone photo of the folder lies")
        self.points = PointMatcher(self._canvas, search, workspace)
        self.views, self.progress = QComboBox(), TaskBar()
        self.views.setSizeAdjustPolicy(browser.names.sizeAdjustPolicy())
        self.views.setToolTip("The placed photos that show the building selected on the map")
        # The progress takes the others' place, so that the photo keeps its size.
        self.setLayout(row(self.progress, self.views, self.all, self.points, stretched=self.views))
        self.layout().setStretchFactor(self.progress, 1)
        self.all.clicked.connect(lambda: self._place_all())
        self.progress.busy.connect(self.all.setHidden)
        self.progress.busy.connect(self.views.setHidden)
        self.views.activated.connect(lambda: browser.go_to(self.views.currentData()))
        self.points.changed.connect(self._follow_points)
        search.restarted.connect(self._take_photo)
        search.area_bar.correcting.connect(self._distrust)
        search.layers.imagery_changing.connect(self.forget)
        self._canvas.selectionChanged.connect(self._take_selection)
        self.forget()

    @property
    def placement(self) -> Placement | None:
        """That of the photo in hand."""
        finder = self._search.finder
        if finder is None:
            return None
        return self.points.placement or self._placements.get(Path(finder.photo.path))

    def drawing(self) -> PhotoDrawing:
        offer = self._search.picker.offer
        chosen = geometry_of(offer.draft.candidate) if offer and offer.draft else None
        marks = self._glimpses(self._building), self._glimpses(chosen)
        objects, finder = [], self._search.finder
        if finder is not None and (placement := self.placement) is not None:
            layers = ResultLayers(self._search.layers.results())
            objects = layers.objects_within(QgsRectangle(*placement.bounds), finder.imagery.crs)
        linked = {str(link.source_id) for link in self.links}
        recorded = {source_id for source_id, _ in objects}
        others = self._glimpses(*(shape for source_id, shape in objects if source_id not in linked))
        return PhotoDrawing(self.links, *marks, self.points.clicks, recorded & linked, others)

    def _glimpses(self, *shapes: QgsGeometry | None) -> list[Glimpse]:
        present = [shape for shape in shapes if shape is not None]
        if present and (placement := self.placement) is not None:
            with contextlib.suppress(RoofPinError):  # the next task will tell of a lost engine
                return glimpses_of(present, [placement])[0]
        return []

    def advice(self) -> str:
        if self.points.isChecked():
            return self.points.advice()
        if self.links:
            return "If the footprints fit the photo, click a building. If not, press Match points."
        if self._is_unmatched and self.placement is None:
            return "This photo is not in the search area, it seems. Set another, or Match points."
        return "Click an object in the photo."

    def take_album(self) -> None:
        _cancel(self._surveying)
        self.all.setEnabled(bool(self._browser.album.photos))
        self._offer_views([], _SELECT)
        if self._workspace.is_placed:
            self._place_all(quietly=True)  # from the cache, as a rule

    def forget(self) -> None:
        _cancel(self._surveying)
        self._placements, self._building = {}, None
        self.all.setEnabled(bool(self._browser.album.photos))
        self._offer_views([], _SELECT)

    def shut_down(self) -> None:
        self._canvas.selectionChanged.disconnect(self._take_selection)
        self.points.shut_down()

    def _distrust(self) -> None:
        """The analyst has changed the area or the camera, so the photo is placed again."""
        if self._search.photo is not None:
            self._placements.pop(Path(self._search.photo.path), None)

    def _take_photo(self) -> None:
        self.points.setEnabled(self._search.finder is not None)
        self.points.take_photo()
        self._link()

    def _follow_points(self) -> None:
        if self.placement is self._linked:
            self.changed.emit()
        else:
            self._link()

    def _link(self) -> None:
        """Find the footprints in the photo in hand, placing it first if need be."""
        _cancel(self._linking)
        self.links, self._is_unmatched, self._linked = [], False, self.placement
        self.changed.emit()
        theirs, known, layers = self._search.finder, self.placement, self._search.layers
        if theirs is None:
            return
        if known is None and theirs.models.method is not Method.MATCH:
            return
        # A finder of its own, so that this need not wait for the outlines' preparation.
        imagery, register = layers.open_imagery(), layers.register()
        finder = Finder(theirs.photo, imagery, theirs.area, theirs.models, None)

        def link(feedback: QgsFeedback) -> tuple[Placing, list[Link]]:
            work = engine_work(feedback)
            placing = Placing(PhotoVerdict.FOUND, known) if known else finder.place(work)
            if placing.placement is None or register is None:
                return placing, []
            return placing, links_of(placing.placement, register, imagery, work)

        def show(outcome: tuple[Placing, list[Link]]) -> None:
            placing, self.links = outcome
            if known is None and placing.placement is not None:
                self._placements[Path(finder.photo.path)] = placing.placement
            self._is_unmatched = placing.verdict is PhotoVerdict.NO_MATCH
            self._linked = self.placement
            if self.links and not self._search.waiting.is_busy:
                self._search.waiting.hide()  # a click on a footprint needs no more preparation
            self.changed.emit()

        self._linking = self._dock.run_task("Placing the photo", link, show)

    def _place_all(self, quietly: bool = False) -> None:
        photos, placements = self._browser.album.photos, self._placements
        try:
            imagery = self._search.layers.open_imagery()
            area = self._search.area_bar.settled_area(imagery) or imagery.extent
        except RoofPinError as error:
            self._dock.show_error(error)
            return
        survey, corrected = survey_of(imagery, area), self._workspace.corrected_photos()

        def place(feedback: QgsFeedback) -> list[PlacedPhoto]:
            placed = []
            for photo in survey.place(photos, engine_work(feedback)):
                placed.append(photo)
                if photo.placing.placement is not None and photo.path not in corrected:
                    placements.setdefault(photo.path, photo.placing.placement)  # of use at once
            return placed

        def report(placed: list[PlacedPhoto]) -> None:
            self._workspace.is_placed = True
            if self._linked is not self.placement:
                self._link()
            if not quietly:
                self._report(placed)

        self._surveying = self._dock.run_task("Placing the photos", place, report)
        self.progress.follow(self._surveying)

    def _report(self, placed: list[PlacedPhoto]) -> None:
        news = tally([photo.placing.verdict for photo in placed])
        bad = (PhotoVerdict.NO_MATCH, PhotoVerdict.FAILED)
        left = [photo for photo in placed if photo.placing.verdict in bad]
        if not left:
            self.said.emit(f"{news} Select a building on the map to see its photos.")
            return
        names = ", ".join(photo.path.name for photo in left[:_NAMED_FAILURES])
        more = " and others" * (len(left) > _NAMED_FAILURES)
        problem = next((photo.problem for photo in left if photo.problem), "")
        self._dock.tell(f"{news} Not placed: {names}{more}. {problem}", Qgis.MessageLevel.Warning)

    def _take_selection(self, layer: QgsVectorLayer) -> None:
        finder, register = self._search.finder, self._search.layers.footprints.currentLayer()
        is_ours = layer is register or (
            isinstance(layer, QgsVectorLayer) and layer.fields().lookupField("rp_object") >= 0
        )
        if finder is None or not is_ours or not self._dock.isUserVisible():
            return
        self._building, photos, note = None, [], _SELECT
        if layer.selectedFeatureCount() == 1 and layer.selectedFeatures()[0].hasGeometry():
            shape = layer.selectedFeatures()[0].geometry()
            project = QgsProject.instance()
            with contextlib.suppress(QgsCsException):
                shape.transform(QgsCoordinateTransform(layer.crs(), finder.imagery.crs, project))
                self._building, photos = shape, photos_showing(shape, self._all_placements(finder))
            note = "No photo shows it" if self._workspace.is_placed else "Press Place all first"
        self._offer_views(photos, note)
        if photos:
            self._browser.go_to(photos[0])
        self.changed.emit()

    def _all_placements(self, finder: Finder) -> dict[Path, Placement]:
        placements = dict(self._placements)
        for photo, corrections in self._workspace.corrections.items():
            if len(corrections.points) >= FEWEST_POINTS:
                with contextlib.suppress(RoofPinError):  # it is told when that photo is open
                    placements[photo] = place_by_points(corrections, finder.imagery)
        in_album = set(self._browser.album.photos)
        return {photo: placement for photo, placement in placements.items() if photo in in_album}

    def _offer_views(self, photos: list[Path], note: str) -> None:
        """`note` stands in for an empty list."""
        self.views.clear()
        for number, photo in enumerate(photos, 1):
            self.views.addItem(f"View {number} of {len(photos)}: {photo.name}", photo)
        if not photos:
            self.views.addItem(note)
        self.views.setEnabled(bool(photos))


def _cancel(task: Task | None) -> None:
    if task is not None:
        task.cancel()
