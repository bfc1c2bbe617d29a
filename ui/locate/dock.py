"""The Locate dock: click an object in a photo, and get its outline on the map."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Any, Callable

from qgis.core import QgsFeature, QgsFeedback, QgsPointXY, QgsProject, QgsRectangle, QgsVectorLayer
from qgis.PyQt.QtCore import Qt, QTimer
from qgis.PyQt.QtGui import QKeySequence
from qgis.PyQt.QtWidgets import QLabel, QShortcut, QVBoxLayout, QWidget

from ...core.api.errors import RoofPinError
from ...core.api.locate import LoadModels, Method, PhotoInfo, Point, View
from ...core.pipeline.imagery import Imagery
from ...core.pipeline.locate.area import around_camera
from ...core.pipeline.locate.finder import Candidate, Finder, Finding
from ...gis.engine import ENGINE, engine_work
from ...gis.footprints import Footprints
from ...gis.imagery import open_imagery
from ...gis.locate.album import Album, open_photo, read_album
from ...gis.locate.features import geometry_of
from ...gis.locate.models import missing_downloads
from ...gis.locate.results import has_own_fields
from ..dock import Dock, Task, TaskBar, plain_label
from .area_bar import AreaBar, attach
from .browser import Browser, row
from .options import Introduction, LayerOptions, ModelOptions
from .overlay import Drawing, LocateOverlay
from .photo_view import PhotoView
from .picker import COUNT, Picker
from .tools import EditTool

_METHOD_NAMES = {Method.TROGEO: "TROGeo", Method.MATCH: "Matching"}
_DOUBT_STYLE = "background: #ffd980; color: black; padding: 3px"
_SETTLE_MILLISECONDS = 600  # the map must rest this long before the search area follows it


class LocateDock(Dock):
    def __init__(self, iface: Any) -> None:
        super().__init__(iface, "Locate")
        self._canvas = iface.mapCanvas()
        self.photo: PhotoInfo | None = None
        self.finder: Finder | None = None
        self._click: Point | None = None
        self._asked_area = QgsRectangle()
        self._task: Task | None = None  # what the analyst is waiting for
        self._preparing: Task | None = None
        self._ahead: tuple[Path, Task] | None = None
        self.overlay, self._edit_tool = LocateOverlay(self._canvas), EditTool(self._canvas)
        self._settling = QTimer(self, singleShot=True, interval=_SETTLE_MILLISECONDS)
        self._following = QTimer(self, singleShot=True)  # fires once the bar has let a task go
        self._lay_out()
        self._connect()
        self._add_keys()
        self._warm_up()

    def _lay_out(self) -> None:
        self.layers, self.models = LayerOptions(), ModelOptions()
        self.introduction = Introduction(self.models)
        self.browser, self.view = Browser(), PhotoView()
        self.area_bar, self.picker = AreaBar(self._canvas), Picker()
        self.status, self.task_bar = plain_label("Open a photo to begin."), TaskBar()
        content = QWidget()
        layout = QVBoxLayout(content)
        layout.setSpacing(4)
        layout.addWidget(self.introduction)
        layout.addLayout(row(QLabel("Imagery"), self.layers.imagery, stretched=self.layers.imagery))
        layout.addWidget(self.browser)
        layout.addWidget(self.view, 1)
        for widget in (self.area_bar, self.status, self.task_bar, self.picker):
            layout.addWidget(widget)
        layout.addWidget(self.layers)
        layout.addWidget(self.models)
        self.set_content(content)
        self.setMinimumWidth(380)

    def _connect(self) -> None:
        self.view.dropped.connect(self.open)
        self.view.clicked.connect(self.locate)
        self.browser.asked.connect(self.open)
        self.browser.moved.connect(self._open_photo)
        for options in (self.layers, self.models, self.area_bar):
            options.changed.connect(self._restart)
        self.picker.changed.connect(self._draw)
        self.picker.accept.clicked.connect(self._accept)
        attach(self.picker.edit, self._edit_tool)
        self._edit_tool.edited.connect(self._edit)
        self._following.timeout.connect(self._follow)
        self.task_bar.cancel_button.clicked.connect(self.cancel_tasks)
        self._settling.timeout.connect(self._follow_map)
        self._canvas.extentsChanged.connect(self._settling.start)
        self.openedStateChanged.connect(self._show_on_map)
        QgsProject.instance().cleared.connect(self._forget)
        QgsProject.instance().readProject.connect(self.layers.read_project)

    def _add_keys(self) -> None:
        """They work on the photo, and on the map while the edit tool is in use."""
        actions: dict[str, Callable[[], None]] = {
            **{str(n + 1): button.click for n, button in enumerate(self.picker.choices)},
            "Return": self.picker.accept.click,
            "Enter": self.picker.accept.click,
            "Backspace": self.picker.undo,
            "H": self.picker.heat.click,
            "N": self.browser.forward.click,
            "P": self.browser.back.click,
        }
        self._map_keys = []
        for key, action in actions.items():
            for widget in (self.view, self._canvas):
                shortcut = QShortcut(QKeySequence(key), widget)
                shortcut.setContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
                shortcut.activated.connect(action)
            shortcut.setEnabled(False)
            self.picker.edit.toggled.connect(shortcut.setEnabled)
            self._map_keys.append(shortcut)

    def _warm_up(self) -> None:
        """Load the models while the analyst looks for a photo, but download nothing unasked."""
        if not missing_downloads():
            with contextlib.suppress(RoofPinError):  # it will be told when a photo is opened
                ENGINE.submit(LoadModels(self.models.models_for(View.DRONE)))

    def shut_down(self) -> None:
        super().shut_down()
        self._settling.stop()
        self._canvas.extentsChanged.disconnect(self._settling.start)
        self.openedStateChanged.disconnect(self._show_on_map)
        self._canvas.unsetMapTool(self._edit_tool)
        self._canvas.scene().removeItem(self.overlay)
        self.area_bar.shut_down()
        self.browser.remove_cameras()
        for shortcut in self._map_keys:
            shortcut.deleteLater()

    def show_error(self, error: RoofPinError) -> None:
        self.status.setText(str(error))
        super().show_error(error)

    def open(self, paths: list[Path]) -> None:
        """Open photos, or folders of them."""

        def show(album: Album) -> None:
            self.browser.show_album(album, set(self.layers.results().photos()))

        self._start("Reading the photos", lambda feedback: read_album(paths, feedback), show)

    def locate(self, x: float, y: float) -> None:
        self._follow_map()
        self._click = click = (x, y)
        self.view.mark(click)
        self.picker.offer(None)
        if (finder := self.finder) is not None:
            self._start(
                "Locating", lambda f: finder.locate(click, COUNT, engine_work(f)), self._offer
            )

    def _start(self, title: str, work: Callable[..., Any], then: Callable[[Any], None]) -> None:
        """Replace whatever the analyst was waiting for, except the photo's preparation."""
        self._cancel(self._task)
        self._task = self.run_task(title, work, then)
        self._follow()
        self._task.ended.connect(self._following.start)

    def _follow(self) -> None:
        """Show the progress of the earliest task that the analyst is waiting for."""
        waiting = [task for task in (self._preparing, self._task) if task in self.tasks]
        if live := [task for task in waiting if task and not task.feedback.isCanceled()]:
            self.task_bar.follow(live[0])

    def _cancel(self, task: Task | None) -> None:
        if task is not None and task in self.tasks:
            task.cancel()

    def _forget(self) -> None:
        self._drop_photo()
        self.browser.show_album(Album("", [], []), set())
        self.layers.read_project()
        self.status.setText("Open a photo to begin.")

    def _drop_photo(self) -> None:
        self.photo = self._click = None
        self.view.show_photo(None)
        self._restart()

    def _open_photo(self, path: Path) -> None:
        self._drop_photo()
        if self._ahead and self._ahead[0] != path:
            self._cancel(self._ahead[1])
        self._start("Opening", lambda f: open_photo(str(path), f, True), self._show_photo)

    def _show_photo(self, photo: PhotoInfo) -> None:
        self.photo = photo
        self.view.show_photo(photo)
        self.view.setFocus()
        self.area_bar.start(photo)
        self._restart()
        if self.finder and not self.area_bar.follows_map:
            self._bring_into_sight(QgsRectangle(*self.finder.area))

    def _finder_parts(self) -> tuple[Imagery, Footprints | None]:
        context = QgsProject.instance().transformContext()
        return open_imagery(self.layers.imagery.currentLayer(), context), self.layers.register()

    def _restart(self) -> None:
        """Prepare the photo afresh, and repeat the last click."""
        self._cancel(self._preparing)
        if self.finder is not None:
            self._cancel(self._task)
        self.finder = None
        self.picker.offer(None)
        if self.photo is None:
            return
        photo = self.area_bar.corrected(self.photo)
        self._asked_area = self._canvas.extent()
        try:
            imagery, register = self._finder_parts()
            area, models = self.area_bar.area(photo, imagery), self.models.models_for(photo.view)
            self.finder = finder = Finder(photo, imagery, area, models, register)
        except RoofPinError as error:
            self.status.setText(str(error))
            return
        self._draw()
        if (download := self.finder.download) and download.is_large:
            self.tell(download.notice(imagery.name))
        self._preparing = self.run_task(
            "Preparing", lambda f: finder.prepare(engine_work(f)), self._prepare_next
        )
        self._preparing.ended.connect(self._following.start)
        self._follow()
        if self._click:
            self.locate(*self._click)

    def _follow_map(self) -> None:
        """Until there is a result to look at, an area that nobody chose is what the map shows."""
        undecided = self.finder is None or self._click is None
        if self.area_bar.follows_map and undecided and self._canvas.extent() != self._asked_area:
            self._restart()

    def _prepare_next(self, _: None) -> None:
        path, current = self.browser.upcoming, self.finder
        if path is None or current is None or (self._ahead and self._ahead[0] == path):
            return
        imagery, register = self._finder_parts()
        models = {}
        for view in View:
            with contextlib.suppress(RoofPinError):
                models[view] = self.models.models_for(view)

        def prepare(feedback: QgsFeedback) -> None:
            with contextlib.suppress(RoofPinError):  # it will be told when that photo is opened
                photo = open_photo(str(path), feedback)
                area = around_camera(photo.camera, photo.view, imagery) or current.area
                if photo.view in models:
                    finder = Finder(photo, imagery, area, models[photo.view], register)
                    finder.prepare(engine_work(feedback), ahead=True)

        self._ahead = path, self.run_task("Preparing the next photo", prepare, lambda _: None)

    def _offer(self, finding: Finding) -> None:
        self.area_bar.show_view(finding.leads.view)
        self.picker.offer(finding)
        if finding.candidates:
            self._canvas.setMapTool(self._edit_tool)
            self.view.setFocus()

    def _draw(self) -> None:
        finder, picker = self.finder, self.picker
        self.status.setStyleSheet(_DOUBT_STYLE if picker.doubt else "")
        if not picker.candidates:
            self._canvas.unsetMapTool(self._edit_tool)
        if finder is None:
            self.overlay.draw(None)
            return
        shapes = [geometry_of(candidate) for candidate in picker.candidates]
        station = None if finder.station is None else QgsPointXY(*finder.station)
        drawing = Drawing(finder.imagery.crs, QgsRectangle(*finder.area), station, None, shapes)
        drawing.leads = picker.finding.leads if picker.finding else None
        drawing.chosen, drawing.with_heat = picker.chosen, picker.heat.isChecked()
        drawing.is_found = picker.doubt is None
        self.overlay.draw(drawing)
        news = picker.summary() or "Click an object in the photo."
        self.status.setText(f"{_METHOD_NAMES[finder.models.method]}. {news}")
        if shapes:
            self._bring_into_sight(shapes[picker.chosen].boundingBox())

    def _show_on_map(self, opened: bool) -> None:
        self.overlay.setVisible(opened)
        if not opened:
            self._canvas.unsetMapTool(self._edit_tool)

    def _bring_into_sight(self, box: QgsRectangle) -> None:
        settings, visible = self._canvas.mapSettings(), self._canvas.extent()
        box = settings.layerExtentToOutputExtent(self.layers.imagery.currentLayer(), box)
        if box.width() < visible.width() / 100:
            self._canvas.setExtent(box.buffered(3 * box.width()))
        elif not visible.contains(box.center()):
            self._canvas.setCenter(box.center())
        else:
            return
        self._canvas.refresh()

    def _edit(self, point: QgsPointXY, add: bool) -> None:
        finder, index = self.finder, self.picker.chosen
        if finder is None or not self.picker.candidates or self._task in self.tasks:
            return
        candidate = self.picker.candidates[index]
        layer = self.layers.imagery.currentLayer()
        point = self._canvas.mapSettings().mapToLayerCoordinates(layer, point)
        place = point.x(), point.y()

        def amend(edited: Candidate) -> None:
            self.picker.amend(index, edited)

        self._start("Editing", lambda f: finder.edit(candidate, place, add, engine_work(f)), amend)

    def _accept(self) -> None:
        picker, results = self.picker, self.layers.results()
        if self.finder is None or picker.finding is None or self._task in self.tasks:
            return
        candidate = picker.candidates[picker.chosen]
        try:
            layer, feature = results.accept(
                self.finder, picker.finding, picker.chosen + 1, candidate
            )
        except RoofPinError as error:
            self.show_error(error)
            return
        picker.offer(None)
        self.layers.remember(results)
        self.browser.show_done(set(results.photos()))
        self.status.setText(f"Saved in {results.path.name}. Click another object, or press N.")
        if has_own_fields(layer):
            self._open_form(layer, feature)

    def _open_form(self, layer: QgsVectorLayer, feature: QgsFeature) -> None:
        we_started = layer.startEditing()
        self.form = form = self.iface.getFeatureForm(layer, feature)  # it closes if let go of
        if we_started:
            form.finished.connect(lambda _: layer.commitChanges())
        form.open()
