"""Choose a result, then work through it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from qgis.core import (
    Qgis,
    QgsMapLayer,
    QgsProject,
    QgsSimpleFillSymbolLayer,
    QgsSingleSymbolRenderer,
    QgsVectorLayer,
)
from qgis.gui import QgsMapTool
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import (
    QFormLayout,
    QHBoxLayout,
    QPushButton,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from ...core.api.errors import InputError, RoofPinError
from ...core.api.fields import is_result
from ...gis.align.style import arrange_legend, show_as_result, style_by_status
from ...gis.review import layers
from ...gis.review.edits import save_edits
from ...gis.review.review import Review
from ..dock import Dock, Task, TaskBar
from ..widgets import SWITCHED_ON, layer_picker
from .missing.search_control import SearchControl
from .workbench import Workbench

_MARGIN = 4  # pixels, so that it all fits a small screen
_SOLID = Qt.BrushStyle.SolidPattern


class ReviewDock(Dock):
    def __init__(self, iface: Any) -> None:
        super().__init__(iface, "Review")
        self._canvas, self._project = iface.mapCanvas(), QgsProject.instance()
        self.bench: Workbench | None = None
        self._review: Review | None = None  # from the moment that it starts to load
        self._in_use: tuple[str, ...] = ()
        self.footprints = layer_picker(Qgis.LayerFilter.PolygonLayer)
        self.imagery = layer_picker(Qgis.LayerFilter.RasterLayer)
        self.imagery.setAllowEmptyLayer(True)
        self.tool_button, self.save_button = QPushButton(), QPushButton("Save")
        self.export_button = QPushButton("Export…")
        self.tool_button.setCheckable(True)
        self.tool_button.setStyleSheet(SWITCHED_ON)
        self.task_bar, self._searcher = TaskBar(), SearchControl(self)
        self._opening: Task | None = None
        self._page = 0  # to come back to when the same result is read anew

        form, buttons = QFormLayout(), QHBoxLayout()
        form.addRow("Result", self.footprints)
        form.addRow("Imagery", self.imagery)
        for button in (self.tool_button, self.save_button, self.export_button):
            button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            buttons.addWidget(button, 3 if button is self.tool_button else 2)
        content = QWidget()
        self._layout = QVBoxLayout(content)
        self._layout.addLayout(form)
        self._layout.addLayout(buttons)
        self._layout.addWidget(self.task_bar)
        self._layout.addStretch()
        self._layout.setContentsMargins(*[_MARGIN] * 4)
        for layout in (self._layout, form, buttons):
            layout.setSpacing(_MARGIN)
        self.set_content(content)

        self.footprints.layerChanged.connect(self._take_layer)
        self.imagery.activated.connect(self._take_imagery)
        self.tool_button.clicked.connect(self._set_reviewing)
        self.save_button.clicked.connect(self._save)
        self.export_button.clicked.connect(self._export)
        self.task_bar.cancel_button.clicked.connect(self._close)
        self.visibilityChanged.connect(self._follow_visibility)
        self._listeners = [
            (self._canvas.mapToolSet, self._show),
            (self._project.layerWillBeRemoved[QgsMapLayer], self._forget),
            (self._project.aboutToBeCleared, self._close),
            (self._project.projectSaved, self._save),
        ]
        for signal, slot in self._listeners:
            signal.connect(slot)
        self._take_layer()

    def shut_down(self) -> None:
        self.visibilityChanged.disconnect(self._follow_visibility)
        self.footprints.layerChanged.disconnect(self._take_layer)
        for signal, slot in self._listeners:
            signal.disconnect(slot)
        self._close()
        super().shut_down()

    @contextlib.contextmanager
    def _telling_errors(self) -> Iterator[None]:
        try:
            yield
        except RoofPinError as error:
            self.show_error(error)
        self._show()

    def _follow_visibility(self, visible: bool) -> None:
        """Bringing the dock up goes straight to work on the active result."""
        active = self.iface.activeLayer()
        wanted = (
            visible and isinstance(active, QgsVectorLayer) and is_result(active.fields().names())
        )
        if wanted:
            self.footprints.setLayer(active)
        if wanted or not visible:
            self._set_reviewing(visible)

    def _take_layer(self) -> None:
        layer = self.footprints.currentLayer()
        if self._review is not None and self._review.layer is layer:
            return
        self._close()
        with self._telling_errors():
            self.imagery.setLayer(layers.imagery_of(layer, self._project) if layer else None)

    def _take_imagery(self) -> None:
        layer, imagery = self.footprints.currentLayer(), self.imagery.currentLayer()
        if layer is not None and imagery is not None:
            layers.remember_imagery(layer, imagery)
        self._searcher.forget()
        self._reopen()

    def _set_reviewing(self, reviewing: bool) -> None:
        with self._telling_errors():
            if self.bench is not None and reviewing:
                self._canvas.setMapTool(self.bench.tool)
                self._make_active()
            elif self.bench is not None:
                self._canvas.unsetMapTool(self.bench.tool)
            elif reviewing and self._opening not in self.tasks:
                self._open()

    def _open(self) -> None:
        layer = self.footprints.currentLayer()
        if layer is None:
            raise InputError("Add a result of Align to the project first.")
        self._put_down()
        self.withdraw_errors()
        imagery = self.imagery.currentLayer() or layers.add_imagery(layer, self._project)
        if imagery is None:
            raise InputError(f"Choose the imagery that {layer.name()} is to be aligned with.")
        self.imagery.setLayer(imagery)
        self._in_use = (layer.id(), imagery.id())
        if not is_result(layer.fields().names()):
            self._open_copy(layer, imagery)
            return
        if layers.is_scratch(layer):
            path = layers.keep_on_disk(layer, self._project)
            self.tell(f"{layer.name()} was a scratch layer; it is now kept in {path}.")
        self._review = Review(layer, imagery, self._project.transformContext())
        if _hides_roofs(layer):
            style_by_status(layer)
        arrange_legend(layer, layers.original_of(layer, self._project))
        self._review.feedback.warned.connect(self.warn_once)
        self._review.outdated.connect(self._reopen, Qt.ConnectionType.QueuedConnection)
        self._opening = self.run_task("Reading the result", self._review.load, self._begin)
        self.task_bar.follow(self._opening)

    def _open_copy(self, layer: QgsVectorLayer, imagery: QgsMapLayer) -> None:
        path, record, write = layers.unaligned_copy(layer, imagery, self._project)

        def add(_: None) -> None:
            copy = QgsVectorLayer(str(path), path.stem)
            self._project.layerTreeRoot().insertLayer(0, self._project.addMapLayer(copy, False))
            show_as_result(copy, record)
            self.footprints.setLayer(copy)
            self._set_reviewing(True)

        self._opening = self.run_task("Copying the footprints", write, add)
        self.task_bar.follow(self._opening)

    def _begin(self, review: Review) -> None:
        if count := review.record_outside_edits():
            self.tell(
                f"Buildings that were edited without RoofPin, and now count as decided: {count:,}."
            )
        self.bench = Workbench(self._canvas, review, self, self._searcher)
        self.bench.setCurrentIndex(self._page)
        self._layout.insertWidget(self._layout.indexOf(self.task_bar) + 1, self.bench, 1)
        self.bench.reviewer.failed.connect(self.show_error)
        self.bench.updated.connect(self._show)
        self.bench.reviewer.wrote.connect(self._make_active)
        self.bench.reviewer.wrote.connect(self.withdraw_errors)
        if self.isUserVisible():
            self.bench.filters.resume()
        self._set_reviewing(self.isUserVisible())

    def _reopen(self) -> None:
        was_open = self._review is not None
        self._page = self._page if self.bench is None else self.bench.currentIndex()
        self._put_down()
        self._set_reviewing(was_open)

    def _forget(self, layer: QgsMapLayer) -> None:
        if layer.id() in self._in_use:
            was_imagery = layer.id() == self._in_use[1]
            self._close()
            if was_imagery:
                self.imagery.setLayer(None)  # or the picker would move on to some other raster

    def _close(self) -> None:
        self._searcher.forget()
        self._page = 0
        self._put_down()

    def _put_down(self) -> None:
        """Close the review, but let a search for its missing roofs go on."""
        if self._opening in self.tasks:
            self._opening.cancel()
        self._in_use = ()
        bench, review, self.bench, self._review = self.bench, self._review, None, None
        if bench is not None:
            self._retire(bench.tool)
            bench.shut_down()
        elif review is not None:
            review.close()
        self._show()

    def _retire(self, tool: QgsMapTool) -> None:
        """When editing ends, QGIS goes back to the last tool that was not for editing."""
        current = self._canvas.mapTool()
        is_editing = current is not None and current.flags() & QgsMapTool.Flag.EditTool
        if current in (None, tool) or is_editing:
            self.iface.actionPan().trigger()
        if is_editing:
            self._canvas.setMapTool(current)

    def _make_active(self) -> None:
        """QGIS's Undo acts on the active layer."""
        self.iface.setActiveLayer(self.footprints.currentLayer())

    def _save(self) -> None:
        if self.bench is not None:
            with self._telling_errors():
                save_edits(self.bench.review.layer)

    def _export(self) -> None:
        self._make_active()
        self.wants_dock.emit("Export")

    def _show(self) -> None:
        layer, bench = self.footprints.currentLayer(), self.bench
        unaligned = layer is not None and not is_result(layer.fields().names())
        is_on = bench is not None and self._canvas.mapTool() is bench.tool
        reviewing = "Review is on" if is_on else "Review"
        self.tool_button.setText("Align one by one" if unaligned else reviewing)
        self.tool_button.setToolTip(
            "Copy these footprints to a new GeoPackage, to align each with a click"
            if unaligned
            else "Switch the review's map tool and keys on or off"
        )
        self.tool_button.setChecked(is_on)
        self.save_button.setEnabled(bench is not None and bench.review.layer.isModified())
        self.export_button.setEnabled(layer is not None and not unaligned)


def _hides_roofs(layer: QgsVectorLayer) -> bool:
    """Whether it has one solid fill, as QGIS gives a file that is opened on its own."""
    renderer = layer.renderer()
    if not isinstance(renderer, QgsSingleSymbolRenderer):
        return False
    fill = renderer.symbol().symbolLayer(0)
    is_solid = isinstance(fill, QgsSimpleFillSymbolLayer) and fill.brushStyle() == _SOLID
    return is_solid and fill.color().alphaF() * renderer.symbol().opacity() == 1
