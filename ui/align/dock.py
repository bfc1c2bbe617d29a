"""Pick two layers, press Align, get a corrected layer."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Any

from qgis import processing
from qgis.core import QgsFeatureRequest, QgsProject, QgsVectorLayer
from qgis.PyQt import sip
from qgis.PyQt.QtWidgets import QMenu, QPushButton, QVBoxLayout, QWidget

from ...core.api.errors import InputError, RoofPinError
from ...core.api.output.layer_file import LayerFile
from ...core.pipeline.align.record import RunRecord
from ...core.pipeline.align.summary import Summary
from ...gis.align.extension import Extension
from ...gis.align.run import LayerAlignment
from ...gis.align.style import show_as_result
from ...gis.footprints import Footprints
from ...gis.output import refuse_replacing, unused_path, vector_file
from ..dock import Dock, TaskBar
from ..widgets import may_replace, plain_label, saved_as
from .form import Form

_TOOLS = {
    "evaluate": "Evaluate against a reference…",
    "trainoffsets": "Train an offset model…",
    "exportlabels": "Export training labels…",
}


class AlignDock(Dock):
    def __init__(self, iface: Any) -> None:
        super().__init__(iface, "Align")
        self.form = Form()
        self.align_button = QPushButton("Align")
        self.task_bar = TaskBar()
        self.summary = plain_label()
        self.review_button = QPushButton("Review…")
        self.review_button.hide()
        content = QWidget()
        layout = QVBoxLayout(content)
        for widget in (
            self.form,
            self.align_button,
            self.task_bar,
            self.summary,
            self.review_button,
        ):
            layout.addWidget(widget)
        layout.addStretch()
        self.tool_dialogs: list[Any] = []
        self.tools_button = QPushButton("More tools")
        self.tools_button.setMenu(QMenu(self.tools_button))
        for name, title in _TOOLS.items():
            self.tools_button.menu().addAction(title, functools.partial(self._open_tool, name))
        layout.addWidget(self.tools_button)
        self.set_content(content)

        self.align_button.clicked.connect(self._align)
        self.review_button.clicked.connect(lambda: self.wants_dock.emit("Review"))
        self.task_bar.busy.connect(self.align_button.setHidden)
        self.task_bar.busy.connect(self.form.setDisabled)
        # A result must not land in the project that is opened next.
        QgsProject.instance().cleared.connect(self._start_afresh)
        QgsProject.instance().layersAdded.connect(self.form.offer_results)
        self.form.offer_results()

    def shut_down(self) -> None:
        QgsProject.instance().cleared.disconnect(self._start_afresh)
        QgsProject.instance().layersAdded.disconnect(self.form.offer_results)
        super().shut_down()

    def _start_afresh(self) -> None:
        self.cancel_tasks()
        self.summary.clear()
        self.review_button.hide()

    def _align(self) -> None:
        self._start_afresh()
        self.withdraw_errors()
        form, context = self.form, QgsProject.instance().transformContext()
        layer, imagery = form.footprints.currentLayer(), form.imagery.currentLayer()
        try:
            if layer is None or imagery is None:
                raise InputError("Add a polygon layer and an imagery layer to the project first.")
            control_layer = form.controls.currentLayer()
            controls = None if control_layer is None else Footprints(control_layer, context)
            chosen = self._chosen(layer)
            alignment = LayerAlignment(layer, imagery, form.options(), context, chosen, controls)
            alignment.may_download = self.ask_from_task
            if form.target.currentLayer() is not None:
                self._extend(Extension(form.target.currentLayer(), layer, context), alignment)
                return
            path = form.output_path() or unused_path(layer, f"{layer.name()} aligned", ".gpkg")
            for source in (layer, control_layer):
                if source is not None:
                    refuse_replacing(source, path)
            if not may_replace(LayerFile(path), self):
                return
        except RoofPinError as error:
            self.show_error(error)
            return
        work = functools.partial(
            alignment.run, functools.partial(vector_file, path, context=context)
        )
        show = functools.partial(self._show_result, path, alignment.record)
        self.task_bar.follow(self.run_task("Aligning", work, show))

    def _extend(self, extension: Extension, alignment: LayerAlignment) -> None:
        def show(summary: Summary) -> None:
            if not sip.isdeleted(extension.layer):
                extension.append()
                self._sum_up(extension.layer, summary, f"Added to {extension.layer.name()}.")

        self.task_bar.follow(
            self.run_task("Aligning", functools.partial(extension.run, alignment), show)
        )

    def _open_tool(self, name: str) -> None:
        """Processing's own dialog, with this dock's imagery and the active layer filled in."""
        layers = {"INPUT": self.iface.activeLayer(), "IMAGERY": self.form.imagery.currentLayer()}
        dialog = processing.createAlgorithmDialog(f"roofpin:{name}", layers)
        self.tool_dialogs.append(dialog)  # or Python would destroy it at once
        dialog.show()

    def _chosen(self, layer: QgsVectorLayer) -> list[int] | None:
        scope = self.form.scope.currentData()
        if scope == "selected":
            return layer.selectedFeatureIds()
        if scope == "visible":
            canvas = self.iface.mapCanvas()
            area = canvas.mapSettings().mapToLayerCoordinates(layer, canvas.extent())
            return [f.id() for f in layer.getFeatures(QgsFeatureRequest(area).setNoAttributes())]
        return None

    def _show_result(self, path: Path, record: RunRecord, outcome: tuple[str, Summary]) -> None:
        source, summary = outcome
        result = QgsVectorLayer(source, path.stem)
        project = QgsProject.instance()
        project.layerTreeRoot().insertLayer(0, project.addMapLayer(result, False))
        show_as_result(result, record)
        self.form.output.setFilePath("")  # so that the next run does not replace this result
        self._sum_up(result, summary, saved_as(path))

    def _sum_up(self, result: QgsVectorLayer, summary: Summary, whereabouts: str) -> None:
        self.iface.setActiveLayer(result)
        self.summary.setText(f"{summary.text}.\n{whereabouts}")
        self.review_button.show()
        if summary.warning:
            self.show_error(InputError(summary.warning))
