"""The Locate dock: click an object in a photo, and get its outline on the map."""

from __future__ import annotations

import contextlib
import functools
from pathlib import Path
from typing import Any, Callable

from qgis.core import Qgis, QgsPointXY, QgsProject, QgsRectangle
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QKeySequence
from qgis.PyQt.QtWidgets import QLabel, QShortcut, QVBoxLayout, QWidget

from ...core.api.errors import RoofPinError
from ...core.api.locate import LoadModels, View
from ...gis.engine import ENGINE
from ...gis.locate.album import Album, read_album
from ...gis.locate.features import geometry_of
from ...gis.locate.models import missing_downloads
from ...gis.locate.workspace import Workspace
from ..dock import Dock, plain_label
from .browser import Browser, row
from .class_bar import KEYS
from .framing import Framing
from .overlay import Drawing, LocateOverlay
from .photo_view import PhotoView
from .results_bar import ResultsBar
from .search import PhotoInHand
from .tools import ClickTool, attach

_DOUBT_STYLE = "background: #ffd980; color: black"


class LocateDock(Dock):
    def __init__(self, iface: Any) -> None:
        super().__init__(iface, "Locate")
        self._canvas, self.workspace = iface.mapCanvas(), Workspace()
        self.search = search = PhotoInHand(self, self.workspace)
        self.layers, self.picker, self.area_bar = search.layers, search.picker, search.area_bar
        self.browser, self.view, self.status = Browser(), PhotoView(), plain_label()
        self.results = ResultsBar(self, self.layers)
        self.overlay, self._framing = LocateOverlay(self._canvas), Framing(self._canvas)
        self._tools = [ClickTool(self._canvas) for _ in range(3)]
        self._lay_out()
        self._connect()
        self._add_keys()
        self._warm_up()
        self._resume()

    def _lay_out(self) -> None:
        layers = row(QLabel("Imagery"), self.layers.imagery, QLabel("Footprints"))
        layers.addWidget(self.layers.footprints, 1)
        layers.setStretch(1, 1)
        # These come and go in a space of their own, so that the photo keeps still under the mouse.
        self.status.setMinimumHeight(2 * self.status.fontMetrics().lineSpacing())
        changing = QWidget()
        changing.setMinimumHeight(self.picker.sizeHint().height())
        _column(changing, self.search.waiting, self.picker, self.results.classes)
        changing.layout().setContentsMargins(0, 0, 0, 0)
        content = QWidget()
        layout = _column(content, self.browser, self.view, self.area_bar, self.status, changing)
        layout.insertLayout(0, layers)
        layout.setStretchFactor(self.view, 1)
        for widget in (self.results, self.layers, self.search.models):
            layout.addWidget(widget)
        self.set_content(content)
        self.setMinimumWidth(400)

    def _connect(self) -> None:
        search, picker = self.search, self.picker
        self.view.dropped.connect(self.open)
        self.view.clicked.connect(self._click)
        self.browser.asked.connect(self.open)
        self.browser.moved.connect(self._open_photo)
        self.area_bar.prompted.connect(self._say)
        search.opened.connect(self._show_photo)
        search.restarted.connect(self._show_area)
        search.offered.connect(self._begin_editing)
        picker.changed.connect(self._draw)
        picker.accept.clicked.connect(self._accept)
        self.results.said.connect(self._say)
        self.results.changed.connect(self._show_results)
        editing, choosing, starting = self._tools
        for button, tool in zip((picker.edit, picker.footprint, picker.again), self._tools):
            attach(button, tool)
        editing.clicked.connect(search.edit)
        choosing.clicked.connect(self._take_footprint)
        choosing.activated.connect(lambda: self._say("On the map, click the footprint that it is."))
        starting.clicked.connect(lambda point, _: search.start_again(point))
        starting.activated.connect(lambda: self._say("On the map, click the object."))
        for signal, slot in self._outside_signals():
            signal.connect(slot)

    def _outside_signals(self) -> list[tuple[Any, Callable[..., None]]]:
        project = QgsProject.instance()
        return [
            (self.openedStateChanged, self._show_on_map),
            (project.cleared, self._resume),
            (project.readProject, self._resume),
            (project.writeProject, self._remember),
            (project.projectSaved, self._mention_stray_results),
        ]

    def _add_keys(self) -> None:
        """They work on the photo, and on the map while one of the outline's tools is in use."""
        picker, results = self.picker, self.results
        actions: dict[str, Callable[[], None]] = {
            **{str(n + 1): functools.partial(self._press_number, n) for n in range(KEYS)},
            "Return": picker.accept.click,
            "Enter": picker.accept.click,
            "Backspace": picker.back.click,
            "A": picker.again.click,
            "F": results.open_form,
            "H": picker.likelihood.click,
            "I": picker.footprint.click,
            "N": self.browser.forward.click,
            "P": self.browser.back.click,
            "U": results.undo.click,
            "X": results.nothing.click,
        }
        self._map_keys = []
        for key, action in actions.items():
            for widget in (self.view, self._canvas):
                shortcut = QShortcut(QKeySequence(key), widget)
                shortcut.setContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
                shortcut.activated.connect(action)
            shortcut.setEnabled(False)
            for button in (picker.edit, picker.footprint, picker.again):
                button.toggled.connect(shortcut.setEnabled)
            self._map_keys.append(shortcut)

    def _press_number(self, index: int) -> None:
        buttons = self.picker.choices if self.picker.offer else self.results.classes.buttons
        if index < len(buttons):
            buttons[index].click()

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
        self._put_tools_away()
        self._canvas.scene().removeItem(self.overlay)
        self.area_bar.shut_down()
        self.browser.remove_cameras()
        for shortcut in self._map_keys:
            shortcut.deleteLater()

    def show_error(self, error: RoofPinError) -> None:
        self._say(str(error))
        super().show_error(error)

    def open(self, paths: list[Path], start: Path | None = None) -> None:
        """Open photos, or folders of them."""

        def show(album: Album) -> None:
            self.workspace.sources = [path.resolve() for path in paths]
            self.browser.show_album(album, self.results.done, start)

        self.search.waiting.start("Reading the photos", lambda f: read_album(paths, f), show)

    def _resume(self, *_: object) -> None:
        """Take up the job that the project remembers, if any."""
        workspace, project = self.workspace, QgsProject.instance()
        self.search.forget()
        self.browser.show_album(Album("", [], []), set())
        workspace.read(project)
        self.layers.restore(workspace)
        self.results.resume()
        if workspace.footprints and self.layers.footprints.currentLayer() is None:
            lost = "The footprints of this job are gone; choose them again, or results get no id."
            self.tell(lost, Qgis.MessageLevel.Warning)
        if workspace.sources:
            self.open(workspace.sources, workspace.photo)

    def _remember(self, *_: object) -> None:
        self.layers.note_in(self.workspace)
        objects = self.results.layers.objects
        self.workspace.results_layer = "" if objects is None else objects.id()
        self.workspace.write(QgsProject.instance())

    def _mention_stray_results(self) -> None:
        self.layers.show_default_file()
        self.results.offer_to_bring_along()
        if not self.results.bring.isHidden():
            self.warn_once(
                "Locate's results are in Documents, and will not move with this project. "
                "The Locate dock can copy them beside it."
            )

    def _open_photo(self, path: Path) -> None:
        self.workspace.photo = path
        self.search.open(path, self.browser.upcoming)

    def _show_photo(self) -> None:
        photo = self.search.photo
        self.view.show_photo(photo)
        self.results.take_photo(None if photo is None else Path(photo.path))
        self._framing.zoom_back()
        if photo is not None:
            self.view.setFocus()

    def _show_area(self) -> None:
        self._draw()
        if (finder := self.search.finder) is not None and self.search.click is None:
            self._framing.show(QgsRectangle(*finder.area), self.layers.imagery.currentLayer())

    def _show_results(self) -> None:
        self.browser.show_done(self.results.done)
        self.view.show_accepted(self.results.clicks)

    def _click(self, x: float, y: float) -> None:
        self.withdraw_errors()
        self.results.classes.dismiss()
        self._framing.zoom_back()
        self.search.locate((x, y))

    def _take_footprint(self, point: QgsPointXY) -> None:
        try:
            self.search.take_footprint(point)
        except RoofPinError as error:
            self._say(str(error))

    def _begin_editing(self) -> None:
        if self.picker.edit.isEnabled():
            self._canvas.setMapTool(self._tools[0])
        self.view.setFocus()

    def _accept(self) -> None:
        if (accepted := self.search.acceptance()) and self.results.accept(accepted):
            news = self.status.text()
            self.search.finish()
            self._say(news)
            self._framing.zoom_back()
            self.view.setFocus()

    def _say(self, text: str = "") -> None:
        """Without a text, how things stand."""
        offer, finder = self.picker.offer, self.search.finder
        is_doubtful = not text and offer is not None and offer.doubt is not None
        if not text and offer is not None:
            is_repeat = offer.click in self.results.clicks
            text = offer.summary() + " That replaces this click's earlier answer." * is_repeat
        elif not text and finder is not None and self.search.click is None:
            text = "Click an object in the photo."
        self.status.setText(text or self.search.problem)
        self.status.setStyleSheet(_DOUBT_STYLE if is_doubtful else "")

    def _draw(self) -> None:
        finder, offer = self.search.finder, self.picker.offer
        self.view.mark(self.search.click)
        if offer is None:
            self._put_tools_away()
        self._say()
        if finder is None:
            self.overlay.draw(None)
            return
        station = None if finder.station is None else QgsPointXY(*finder.station)
        drawing = Drawing(finder.imagery.crs, QgsRectangle(*finder.area), station)
        if offer is not None:
            drawing.shapes = [geometry_of(candidate) for candidate in offer.candidates]
            drawing.leads, drawing.chosen = offer.leads, offer.chosen
            drawing.is_sure = offer.doubt is None
            drawing.with_heat = self.picker.likelihood.isChecked()
        self.overlay.draw(drawing)
        if drawing.shapes:
            box = drawing.shapes[drawing.chosen].boundingBox()
            self._framing.show(box, self.layers.imagery.currentLayer())

    def _show_on_map(self, opened: bool) -> None:
        self.overlay.setVisible(opened)
        if not opened:
            self._put_tools_away()

    def _put_tools_away(self) -> None:
        for tool in self._tools:
            self._canvas.unsetMapTool(tool)


def _column(parent: QWidget, *widgets: QWidget) -> QVBoxLayout:
    layout = QVBoxLayout(parent)
    layout.setSpacing(3)
    layout.setContentsMargins(4, 4, 4, 0)
    for widget in widgets:
        layout.addWidget(widget)
    return layout
