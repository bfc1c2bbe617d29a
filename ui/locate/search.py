"""The photo in hand: opening and preparing it, and answering and correcting its clicks."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Callable

from qgis.core import QgsFeedback, QgsPointXY
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ...core.api.errors import InputError, RoofPinError
from ...core.api.locate import PhotoInfo, Point, View
from ...core.pipeline.locate.area import around_camera
from ...core.pipeline.locate.finder import Candidate, Finder
from ...core.pipeline.locate.run import CANDIDATES
from ...gis.engine import engine_work
from ...gis.locate.album import open_photo
from ...gis.locate.features import geometry_of
from ...gis.locate.register import footprint_at
from ...gis.locate.results import Acceptance
from ...gis.locate.workspace import Workspace
from ..dock import Dock, Task
from .area_bar import AreaBar
from .offer import FOOTPRINT, POINTS, Draft, Offer
from .options import LayerOptions, ModelOptions
from .picker import Picker
from .waiting import Waiting


class PhotoInHand(QObject):
    """It owns the widgets that steer it, which the dock lays out."""

    opened = pyqtSignal()  # `photo` has changed, perhaps to None
    restarted = pyqtSignal()  # `finder` has changed, perhaps to None
    offered = pyqtSignal()

    def __init__(self, dock: Dock, workspace: Workspace) -> None:
        super().__init__(dock)
        self._dock, self._workspace, self._canvas = dock, workspace, dock.iface.mapCanvas()
        self.layers, self.models = LayerOptions(), ModelOptions()
        self.area_bar, self.picker = AreaBar(self._canvas, workspace), Picker()
        self.waiting = Waiting(dock)
        self.photo: PhotoInfo | None = None
        self.finder: Finder | None = None
        self.click: Point | None = None
        self.problem = ""  # why there is no finder
        self._upcoming: Path | None = None
        self._ahead: tuple[Path, Task] | None = None
        # Edits that were not accepted, by photo and by the CRS that they are in, and then by click.
        self._unfinished: dict[tuple[str, str], dict[Point, Offer]] = defaultdict(dict)
        for options in (self.layers, self.models, self.area_bar):
            options.changed.connect(self.restart)

    def open(self, path: Path, upcoming: Path | None) -> None:
        self.close()
        self._upcoming = upcoming
        if self._ahead and self._ahead[0] != path:
            self._ahead[1].cancel()
        self.waiting.start("Opening", lambda f: open_photo(str(path), f, True), self._take)

    def close(self) -> None:
        self.waiting.stop()
        self._take(None)

    def forget(self) -> None:
        self.close()
        self._unfinished.clear()

    def _take(self, photo: PhotoInfo | None) -> None:
        self.photo, self.click = photo, None
        self.area_bar.start(photo)
        self.opened.emit()
        self.restart()

    def restart(self) -> None:
        """Prepare the photo afresh. Edited outlines stay; otherwise the last click is repeated."""
        self.waiting.stop_preparing()
        if self.finder is not None:
            self.waiting.stop()
            self._set_aside()
        self.finder, self.problem = None, ""
        self.picker.show_offer(None)
        try:
            if self.photo is not None:
                self._start(self._workspace.corrected(self.photo))
        except RoofPinError as error:
            self.problem = str(error)
        self.restarted.emit()

    def _start(self, photo: PhotoInfo) -> None:
        imagery, models = self.layers.open_imagery(), self.models.models_for(photo.view)
        area = self.area_bar.area(photo, imagery)
        self.finder = finder = Finder(photo, imagery, area, models, self.layers.register())
        if (download := finder.download) and download.is_large:
            self._dock.tell(download.notice(imagery.name))
        self.waiting.prepare(lambda f: finder.prepare(engine_work(f)), self._prepare_next)
        if self.unfinished_clicks:
            self.take_up(self.click or self.unfinished_clicks[-1])

    @property
    def unfinished_clicks(self) -> list[Point]:
        """Those in this photo whose edited outlines were left for another."""
        return list(self._unfinished[_key(self.finder)]) if self.finder else []

    def take_up(self, click: Point) -> bool:
        """Offer again what was edited for this click, if anything."""
        if self.finder is None:
            return False
        self._set_aside()
        unfinished = self._unfinished[_key(self.finder)]
        if click not in unfinished:
            return False
        self.waiting.stop()
        _tie_to_register(unfinished[click], self.finder)
        self._show(unfinished.pop(click))
        return True

    def _set_aside(self) -> None:
        if self.finder and (offer := self.picker.offer) is not None and offer.is_edited:
            self._unfinished[_key(self.finder)][offer.click] = offer

    def _prepare_next(self, _: None) -> None:
        path, workspace = self._upcoming, self._workspace
        if path is None or (self._ahead and self._ahead[0] == path):
            return
        imagery, register = self.layers.open_imagery(), self.layers.register()
        models, shared = {}, None
        for view in View:
            with contextlib.suppress(RoofPinError):
                models[view] = self.models.models_for(view)
        with contextlib.suppress(RoofPinError):
            shared = self.area_bar.settled_area(imagery)

        def prepare(feedback: QgsFeedback) -> None:
            with contextlib.suppress(RoofPinError):  # it will be told when that photo is opened
                photo = workspace.corrected(open_photo(str(path), feedback))
                area = around_camera(photo.camera, photo.view, imagery) or shared
                if area and photo.view in models:
                    finder = Finder(photo, imagery, area, models[photo.view], register)
                    finder.prepare(engine_work(feedback), ahead=True)

        self._ahead = path, self._dock.run_task("Preparing the next photo", prepare, lambda _: None)

    def locate(self, click: Point) -> None:
        self.click = click
        self.picker.show_offer(None)
        if (finder := self.finder) is not None:
            self.waiting.start(
                "Locating",
                lambda f: finder.locate(click, CANDIDATES, engine_work(f)),
                lambda finding: self._show(Offer.of(finding, finder.models.method.value)),
            )

    def pick_footprint(self, click: Point, place: Point) -> bool:
        """Offer the footprint at the place that a click shows, if there is one."""
        finder, register = self.finder, self.layers.register()
        candidate = finder and register and footprint_at(place, finder.imagery, register)
        if not candidate:
            return False
        self.waiting.stop()
        self._show(Offer(click, [[Draft(candidate, FOOTPRINT)]]))
        return True

    def outline_at(self, click: Point, place: Point) -> None:
        """Offer the object at the place that a click shows by the analyst's matched points."""
        self.click = click
        self.picker.show_offer(None)
        if (finder := self.finder) is not None:
            self.waiting.start(
                "Outlining",
                lambda f: finder.outline_at(place, engine_work(f)),
                lambda candidate: self._show(Offer(click, [[Draft(candidate, POINTS)]])),
            )

    def dismiss(self) -> None:
        """Leave the click unanswered."""
        self.waiting.stop()
        self._set_aside()
        self.finish()

    def finish(self) -> None:
        """The click has been answered."""
        self.click = None
        self.picker.show_offer(None)

    def acceptance(self) -> Acceptance | None:
        finder, offer = self.finder, self.picker.offer
        if finder is None or offer is None or offer.draft is None or self.waiting.is_busy:
            return None
        draft, candidate = offer.draft, offer.draft.candidate
        return Acceptance(
            photo=Path(finder.photo.path),
            click=offer.click,
            view=offer.view,
            method=draft.method,
            shape=geometry_of(candidate),
            crs=finder.imagery.crs,
            source_id=candidate.source_id,
            rank=offer.chosen + 1,
            score=candidate.outline.score,
            is_edited=draft.is_by_hand,
        )

    def edit(self, point: QgsPointXY, add: bool) -> None:
        finder, offer = self.finder, self.picker.offer
        if finder is None or offer is None or offer.draft is None or self.waiting.is_busy:
            return
        candidate, place = offer.draft.candidate, self.on_imagery(point)
        self._redraw(offer, lambda f: finder.edit(candidate, place, add, engine_work(f)))

    def start_again(self, point: QgsPointXY) -> None:
        finder, offer = self.finder, self.picker.offer
        if finder is not None and offer is not None:
            place = self.on_imagery(point)
            self._redraw(offer, lambda f: finder.outline_at(place, engine_work(f)))

    def take_footprint(self, point: QgsPointXY) -> None:
        finder, offer, register = self.finder, self.picker.offer, self.layers.register()
        if finder is None or offer is None:
            return
        if register is None:
            raise InputError("Choose the layer of footprints first, at the top of the dock.")
        candidate = footprint_at(self.on_imagery(point), finder.imagery, register)
        if candidate is None:
            raise InputError(f"{register.name} has no footprint there; click inside one.")
        self.waiting.stop()
        offer.amend(offer.chosen, Draft(candidate, FOOTPRINT, is_by_hand=True))
        self._show(offer)

    def _redraw(self, offer: Offer, work: Callable[[QgsFeedback], Candidate]) -> None:
        index, method = offer.chosen, self.finder.models.method.value if self.finder else ""

        def amend(candidate: Candidate) -> None:
            offer.amend(index, Draft(candidate, method, is_by_hand=True))
            self._show(offer)

        self.waiting.start("Editing", work, amend)

    def _show(self, offer: Offer) -> None:
        self.waiting.hide()  # any preparation goes on, but nobody is waiting for it
        self.click = offer.click
        self.area_bar.show_view(offer.view)
        self.picker.show_offer(offer)
        self.offered.emit()

    def on_imagery(self, point: QgsPointXY) -> Point:
        layer = self.layers.imagery.currentLayer()
        point = self._canvas.mapSettings().mapToLayerCoordinates(layer, point)
        return point.x(), point.y()


def _key(finder: Finder) -> tuple[str, str]:
    return finder.photo.path, finder.imagery.crs.toWkt()


def _tie_to_register(offer: Offer, finder: Finder) -> None:
    """The register, or its id field, may have changed since the outlines were made."""
    for history in offer.histories:
        outlines = [draft.candidate.outline for draft in history]
        tied = finder.sited(outlines, [draft.candidate.extent for draft in history], engine_work())
        history[:] = [replace(draft, candidate=one) for draft, one in zip(history, tied)]
