"""What the analyst does with results: accept, undo, classify, set up fields, move and export."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path

from qgis.core import Qgis, QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QTimer, pyqtSignal
from qgis.PyQt.QtWidgets import QFileDialog, QPushButton, QVBoxLayout, QWidget

from ...core.api.errors import InputError, OutputError, RoofPinError
from ...core.api.locate import Point
from ...gis.locate import forms
from ...gis.locate.delivery import Delivery, bring_along, unused
from ...gis.locate.filing import Filing
from ...gis.locate.result_layers import ResultLayers
from ...gis.locate.results import Acceptance, Receipt
from ...gis.locate.sightings import StoredSighting
from ..dock import Dock, TaskBar
from ..widgets import row, tool_button
from .class_bar import ClassBar
from .fields_dialog import FieldsDialog
from .options import LayerOptions, documents_folder

_FORM_SIZE = 760, 600  # wide enough for the photo
_GO_ON = "Click another object, or press N."


class ResultsBar(QWidget):
    changed = pyqtSignal()  # what is done, or which clicks are accepted
    said = pyqtSignal(str)

    def __init__(self, dock: Dock, options: LayerOptions) -> None:
        super().__init__()
        self._dock, self._options = dock, options
        self._photo: Path | None = None
        self._sightings: list[StoredSighting] = []
        self._empty: set[Path] = set()
        self._receipts: list[tuple[Receipt, Path]] = []  # each with its photo
        self._watched: list[QgsVectorLayer] = []
        self.classes, self._exporting = ClassBar(), TaskBar()
        self.undo = tool_button("Undo", "Take back the last Accept (U)")
        self.nothing = tool_button("Nothing here", "Mark this photo as done (X)", checkable=True)
        self.fields = tool_button("Fields…", "Add fields of your own, such as a damage class")
        self.export = tool_button("Export…", "Make a folder of results and photos to hand over")
        self.bring = QPushButton("The results are in Documents. Copy them beside the project")
        self.buttons = row(self.undo, self.nothing, self.fields, self.export)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addLayout(self.buttons)
        layout.addWidget(self.bring)
        layout.addWidget(self._exporting)
        self._saved = QTimer(self, singleShot=True)  # fires once QGIS has finished saving edits
        self._saved.timeout.connect(self._follow_edits)
        self.undo.clicked.connect(self._undo)
        self.nothing.clicked.connect(self._mark_empty)
        self.fields.clicked.connect(self._ask_for_fields)
        self.export.clicked.connect(self._ask_for_folder)
        self.bring.clicked.connect(self._bring_along)
        self.classes.chosen.connect(self._set_value)
        self.classes.form.clicked.connect(self.open_form)
        options.results_file.fileChanged.connect(self.take_file)

    @property
    def layers(self) -> ResultLayers:
        return ResultLayers(self._options.results())

    @property
    def done(self) -> set[Path]:
        return self._empty | {sighting.photo for sighting in self._sightings}

    @property
    def clicks(self) -> list[Point]:
        """Those accepted in the photo in hand."""
        return [sighting.click for sighting in self._sightings if sighting.photo == self._photo]

    def take_photo(self, photo: Path | None) -> None:
        self._photo = photo
        self.classes.dismiss()
        self._show_state()

    def take_file(self) -> None:
        """Another results file, or another project, has been chosen."""
        self._receipts, self._sightings, self._empty = [], [], set()
        self.classes.dismiss()
        with contextlib.suppress(RoofPinError):  # half typed, perhaps; a change will tell
            self._read()
        self._show_state()

    def resume(self) -> None:
        """Catch up with edits that were made while the dock was closed."""
        self.take_file()
        if self.layers.sightings is not None:  # format 1 is left alone until it is added to
            self._follow_edits()

    def offer_to_bring_along(self) -> None:
        results, home = self._options.results(), QgsProject.instance().homePath()
        is_astray = results.path.parent.resolve() == documents_folder() != Path(home).resolve()
        self.bring.setVisible(bool(home) and is_astray and results.path.exists())

    def accept(self, accepted: Acceptance) -> bool:
        """Whether it was saved, which it may be although its mask could not be drawn."""
        receipt = None
        with self._changing() as layers:
            layers.refuse_unsaved_deletions()
            receipt = layers.results.accept(accepted)
            self._receipts.append((receipt, accepted.photo))
            self._catch_up(layers)
            if receipt.filing is Filing.NEW:
                layers.fill_in_defaults(receipt.object_id)
            layer = layers.objects
            self.classes.ask(layer, receipt.object_id)
            self.said.emit(f"{receipt.filing.value} in {_short(layers.results.path)}. {self._next}")
            if receipt.filing is Filing.NEW and forms.own_fields(layer) and not self.classes.field:
                self.open_form()
        return receipt is not None

    def open_form(self) -> None:
        layer, object_id = self.layers.objects, self.classes.object_id
        if layer is None or object_id is None or not layer.getFeature(object_id).isValid():
            return
        we_started = layer.startEditing()
        # The form closes if it is let go of.
        self.form = self._dock.iface.getFeatureForm(layer, layer.getFeature(object_id))
        if we_started:
            self.form.finished.connect(lambda _: self._commit(layer))
        self.form.open()
        self.form.resize(*_FORM_SIZE)  # once it is shown, which gives it a size of its own

    def _commit(self, layer: QgsVectorLayer) -> None:
        if layer.isEditable() and not layer.commitChanges():
            cause = " ".join(" ".join(layer.commitErrors()).split())
            self._dock.show_error(
                OutputError(f"The form was not saved ({cause}); save {layer.name()}'s edits again.")
            )

    def export_to(self, folder: Path) -> None:
        def announce(project: Path) -> None:
            self.said.emit(f"Exported to {_short(folder)}. {project.name} in it opens the results.")
            if missing := delivery.missing:
                count = f"{len(missing)} of its photos, such as {missing[0]}, could not be found"
                self._dock.tell(f"The export is not whole: {count}.", Qgis.MessageLevel.Warning)

        with self._changing() as layers:
            if not self._sightings:
                raise InputError("There is nothing to export yet; accept an object first.")
            delivery = Delivery(layers, folder)
            self._exporting.follow(self._dock.run_task("Exporting", delivery.run, announce))

    @property
    def _next(self) -> str:
        if self.classes.field:
            return f"A number key sets its {self.classes.field}."
        return _GO_ON

    @contextlib.contextmanager
    def _changing(self) -> Iterator[ResultLayers]:
        """Shows any failure, and then what the file holds."""
        try:
            try:
                yield self.layers
            finally:
                self._read()
        except RoofPinError as error:
            self._dock.show_error(error)
        self._show_state()

    def _catch_up(self, layers: ResultLayers) -> None:
        """After a change to the file: its masks, its layers, and its place in the settings."""
        picker = self._options.results_file
        picker.blockSignals(True)
        picker.setFilePath(str(layers.results.path))  # it stays there when the project is saved
        picker.blockSignals(False)
        imagery = None
        with contextlib.suppress(RoofPinError):
            imagery = self._options.open_imagery()
        try:
            layers.results.follow_edits(imagery)
        finally:
            layers.show()
            self._options.hide_masks()

    def _read(self) -> None:
        layers = self.layers
        self._sightings, self._empty = layers.results.sightings(), layers.results.empty_photos()
        shown = [layer for layer in (layers.objects, layers.sightings) if layer is not None]
        for layer in shown:
            if layer not in self._watched:
                layer.afterCommitChanges.connect(self._saved.start)
        self._watched = shown

    def _show_state(self) -> None:
        self.undo.setEnabled(bool(self._receipts))
        self.nothing.setEnabled(self._photo is not None and not self.clicks)
        self.nothing.setChecked(self._photo in self._empty)
        self.export.setEnabled(bool(self._sightings))
        self.offer_to_bring_along()
        self.changed.emit()

    def _follow_edits(self) -> None:
        with self._changing() as layers:
            if layers.results.exists():
                self._catch_up(layers)

    def _undo(self) -> None:
        with self._changing() as layers:
            layers.refuse_unsaved_edits()  # they may be to the very object that goes
            receipt, photo = self._receipts[-1]
            layers.results.undo(receipt)
            self._receipts.pop()
            self.classes.dismiss()
            self._catch_up(layers)
            self.said.emit(f"Took back what was last accepted, in {photo.name}.")

    def _set_value(self, name: str, value: object) -> None:
        with self._changing() as layers:
            receipt, _ = self._receipts[-1]
            layers.results.set_values(receipt, {name: value})
            layers.reload()
            is_last = self.classes.field == name
            advice = _GO_ON if is_last else self._next
            self.said.emit(f"Saved {name}: {value}. {advice}")

    def _mark_empty(self, is_empty: bool) -> None:
        with self._changing() as layers:
            if self._photo is not None:
                self._create(layers)
                layers.results.mark_empty(self._photo, is_empty)
                self._catch_up(layers)
                self.said.emit("Marked as showing nothing. Press N." if is_empty else "")

    def _create(self, layers: ResultLayers) -> None:
        if not layers.results.exists():
            layers.results.create(self._options.open_imagery().crs)

    def _ask_for_fields(self) -> None:
        layer = self.layers.objects
        names = [] if layer is None else forms.own_fields(layer)
        known = {name: list(forms.choices_of(layer, name)) for name in names}
        self.dialog = dialog = FieldsDialog(self, known)
        dialog.accepted.connect(lambda: self._define_fields(dialog.changes()))
        dialog.open()

    def _define_fields(self, choices: dict[str, list[str]]) -> None:
        if not choices:
            return
        with self._changing() as layers:
            layers.refuse_unsaved_edits()
            self._create(layers)
            layers.results.define_fields(choices)
            self._catch_up(layers)
            for name, values in choices.items():
                forms.offer_choices(layers.objects, name, values)

    def _bring_along(self) -> None:
        with self._changing() as layers:
            project = QgsProject.instance()
            moved = bring_along(layers, Path(project.homePath()).resolve())
            self._catch_up(ResultLayers(moved))
            self._receipts = []  # they name photos from the old folder
            self.classes.dismiss()
            project.setDirty()
            self._dock.withdraw_errors()
            self.said.emit(f"The results are now in {_short(moved.path)}. Save the project.")

    def _ask_for_folder(self) -> None:
        path = self._options.results().path
        title = "Where to make the export's folder"
        if parent := QFileDialog.getExistingDirectory(self, title, str(path.parent)):
            self.export_to(unused(Path(parent, f"{path.stem} export")))


def _short(path: Path) -> str:
    return str(Path(path.parent.name, path.name))
