"""The Locate dock: click an object in a photo, and get its outline on the map."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Any, Callable

from qgis.core import Qgis, QgsProject
from qgis.PyQt.QtWidgets import QGridLayout, QLabel, QVBoxLayout, QWidget

from ...core.api.errors import InputError, RoofPinError
from ...core.api.locate import LoadModels, Point, View
from ...gis.engine import ENGINE
from ...gis.locate.album import Album, read_album
from ...gis.locate.models import missing_downloads
from ...gis.locate.workspace import Workspace
from ..dock import Dock
from ..widgets import plain_label
from .browser import Browser
from .keys import add_keys
from .map_side import MapSide
from .photo_view import PhotoView
from .placing_bar import PlacingBar
from .results_bar import ResultsBar
from .search import PhotoInHand

_ASTRAY = "Locate's results are in Documents; its dock can bring them along."
_DOUBT_STYLE = "background: #ffd980; color: black"


class LocateDock(Dock):
    def __init__(self, iface: Any) -> None:
        super().__init__(iface, "Locate")
        self.workspace = Workspace()
        self.search = search = PhotoInHand(self, self.workspace)
        self.layers, self.picker, self.area_bar = search.layers, search.picker, search.area_bar
        self.browser, self.view, self.status = Browser(), PhotoView(), plain_label()
        self.results = ResultsBar(self, self.layers)
        self.placing = PlacingBar(self, search, self.browser, self.workspace)
        self.map = MapSide(iface.mapCanvas(), search, self.placing)
        self._lay_out()
        self._connect()
        self._map_keys = add_keys(self)
        self._warm_up()
        self._resume()

    def _lay_out(self) -> None:
        options, layers = self.layers, QGridLayout()
        layers.addWidget(QLabel("Imagery"), 0, 0)
        layers.addWidget(options.imagery, 0, 1, 1, 3)
        register = QLabel("Footprints"), options.footprints, QLabel("Id"), options.id_field
        for column, widget in enumerate(register):
            layers.addWidget(widget, 1, column)
            layers.setColumnStretch(column, column % 2)
        # These come and go in a space of their own, so that the photo keeps still under the mouse.
        self.status.setMinimumHeight(2 * self.status.fontMetrics().lineSpacing())
        changing = QWidget()
        changing.setMinimumHeight(self.picker.sizeHint().height())
        _column(changing, self.search.waiting, self.picker, self.results.classes)
        changing.layout().setContentsMargins(0, 0, 0, 0)
        content = QWidget()
        layout = _column(content, self.browser, self.view, self.area_bar, self.placing)
        layout.insertLayout(0, layers)
        layout.setStretchFactor(self.view, 1)
        for widget in (self.status, changing, self.results, self.layers, self.search.models):
            layout.addWidget(widget)
        self.set_content(content)
        self.setMinimumWidth(400)

    def _connect(self) -> None:
        search, picker = self.search, self.picker
        self.layers.changed.connect(self._notice_other_layers)
        self.view.dropped.connect(self.open)
        self.view.clicked.connect(self._click)
        self.browser.asked.connect(self.open)
        self.browser.moved.connect(self._open_photo)
        self.area_bar.prompted.connect(self._say)
        search.opened.connect(self._show_photo)
        search.restarted.connect(self._repeat_click)
        search.offered.connect(self.view.setFocus)
        self.map.said.connect(self._say)
        picker.changed.connect(self._draw)
        picker.accept.clicked.connect(self._accept)
        self.placing.changed.connect(self._show_placement)
        self.placing.said.connect(self._say)
        self.results.said.connect(self._say)
        self.results.changed.connect(self._show_results)
        for signal, slot in self._outside_signals():
            signal.connect(slot)

    def _outside_signals(self) -> list[tuple[Any, Callable[..., None]]]:
        project = QgsProject.instance()
        return [
            (self.openedStateChanged, self.map.show),
            (project.cleared, self._resume),
            (project.readProject, self._resume),
            (project.writeProject, self._remember),
            (project.projectSaved, self._mention_stray_results),
        ]

    def _warm_up(self) -> None:
        """Load the models while the analyst looks for a photo, but download nothing unasked."""
        self.view.hint = "Drop a photo or a folder here"
        if missing := missing_downloads():
            megabytes = sum(model.megabytes for model in missing)
            self.view.hint += f"\n\nThe first photo downloads {megabytes} MB of models."
            return
        with contextlib.suppress(RoofPinError):  # it will be told when a photo is opened
            ENGINE.submit(LoadModels(self.search.models.models_for(View.DRONE)))

    def shut_down(self) -> None:
        super().shut_down()
        for signal, slot in self._outside_signals():
            signal.disconnect(slot)
        if self.workspace.sources:
            self._remember()
        self.map.shut_down()
        self.area_bar.shut_down()
        self.placing.shut_down()
        self.browser.remove_cameras()
        for shortcut in self._map_keys:
            shortcut.deleteLater()

    def show_error(self, error: RoofPinError) -> None:
        self._say(str(error))
        super().show_error(error)

    def open(self, paths: list[Path], start: Path | None = None) -> None:
        """Open photos, or folders of them."""

        def show(album: Album) -> None:
            sources = [path.resolve() for path in paths]
            was_placed = self.workspace.is_placed and sources == self.workspace.sources
            if sources != self.workspace.sources:
                QgsProject.instance().setDirty()
            self.workspace.sources, self.workspace.is_placed = sources, was_placed
            self.browser.show_album(album, self.results.done, start)
            self.placing.take_album()

        self.search.waiting.start("Reading the photos", lambda f: read_album(paths, f), show)

    def _resume(self, *_: object) -> None:
        """Take up the job that the project remembers, if any."""
        workspace, project = self.workspace, QgsProject.instance()
        self.search.forget()
        self.browser.show_album(Album("", [], []), set())
        self.placing.forget()
        workspace.read(project)
        self.layers.restore(workspace)
        self.results.resume()
        if workspace.footprints and self.layers.footprints.currentLayer() is None:
            lost = "The footprints of this job are gone; choose them again, or results get no id."
            self.tell(lost, Qgis.MessageLevel.Warning)
        if workspace.sources:
            self.open(workspace.sources, workspace.photo)

    def _notice_other_layers(self) -> None:
        """So that QGIS asks before it closes a project that would forget them."""
        if self.search.photo is not None:
            QgsProject.instance().setDirty()

    def _remember(self, *_: object) -> None:
        self.layers.note_in(self.workspace)
        objects = self.results.layers.objects
        self.workspace.results_layer = "" if objects is None else objects.id()
        self.workspace.write(QgsProject.instance())

    def _mention_stray_results(self) -> None:
        self.layers.show_default_file()
        self.results.offer_to_bring_along()
        if not self.results.bring.isHidden():
            self.show_error(InputError(_ASTRAY))  # which the next click, or the button, withdraws

    def go_on(self) -> None:
        """To the next photo. After the last, say what is left."""
        if self.browser.upcoming is not None:
            self.browser.step(1)
        elif photos := self.browser.album.photos:
            left = len(set(photos) - self.results.done)
            rest = f"Not done: {left}, without a tick." if left else "All are done: press Export."
            self._say(f"That was the last photo. {rest}")

    def _open_photo(self, path: Path) -> None:
        self.workspace.photo = path
        self.search.open(path, self.browser.upcoming)

    def _show_photo(self) -> None:
        photo = self.search.photo
        self.view.show_photo(photo)
        self.results.take_photo(None if photo is None else Path(photo.path))
        self.map.framing.zoom_back()
        if photo is not None:
            self.view.setFocus()

    def _repeat_click(self) -> None:
        self._draw()
        if self.search.click is not None and self.picker.offer is None:
            self._answer_click(self.search.click)

    def _show_placement(self) -> None:
        self.view.draw(self.placing.drawing())
        if self.search.click is None and not self.results.classes.object_id:
            self._say()

    def _show_results(self) -> None:
        self.browser.show_done(self.results.done)
        self.view.show_accepted(self.results.clicks)
        self.view.draw(self.placing.drawing())

    def _click(self, click: Point, without_register: bool) -> None:
        self.withdraw_errors()
        self.results.classes.dismiss()
        if self.placing.points.isChecked():
            self.placing.points.take_click(click)
        else:
            self.map.framing.zoom_back()
            self._answer_click(click, without_register)

    def _answer_click(self, click: Point, without_register: bool = False) -> None:
        search, placement = self.search, self.placing.placement
        if search.take_up(click):
            return
        place = None if placement is None else placement.place_of(click)
        if place and not without_register and search.pick_footprint(click, place):
            return
        if place and self.placing.points.placement is not None:
            search.outline_at(click, place)
        else:
            search.locate(click)

    def _accept(self) -> None:
        if (accepted := self.search.acceptance()) and self.results.accept(accepted):
            news = self.status.text()
            self.search.finish()
            self._say(news)
            self.map.framing.zoom_back()
            self.view.setFocus()

    def _say(self, text: str = "") -> None:
        """Without a text, how things stand."""
        offer, finder = self.picker.offer, self.search.finder
        is_doubtful = not text and offer is not None and offer.doubt is not None
        if not text and offer is not None:
            is_repeat = offer.click in self.results.clicks
            text = offer.summary() + " That replaces this click's earlier answer." * is_repeat
        elif not text and finder is not None and self.search.click is None:
            text = self.placing.advice()
        self.status.setText(text or self.search.problem)
        self.status.setStyleSheet(_DOUBT_STYLE if is_doubtful else "")

    def _draw(self) -> None:
        self.view.mark(self.search.click, self.search.unfinished_clicks)
        self.view.draw(self.placing.drawing())
        self._say()


def _column(parent: QWidget, *widgets: QWidget) -> QVBoxLayout:
    layout = QVBoxLayout(parent)
    layout.setSpacing(3)
    layout.setContentsMargins(4, 4, 4, 0)
    for widget in widgets:
        layout.addWidget(widget)
    return layout
