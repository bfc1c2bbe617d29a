"""Copying results: to a folder that opens on another computer, or to beside the project."""

from __future__ import annotations

import itertools
import shutil
from pathlib import Path
from typing import Callable

from osgeo import gdal
from qgis.core import (
    QgsFeedback,
    QgsMapLayer,
    QgsProject,
    QgsReadWriteContext,
    QgsReferencedRectangle,
    QgsVectorLayer,
)
from qgis.PyQt.QtXml import QDomDocument

from ...core.api.errors import InputError
from ...core.api.files import WriteError, staged
from ..engine import engine_work
from ..output.gdal_errors import raising_gdal_errors
from .mask_files import MASK, MaskFiles
from .result_layers import ResultLayers
from .results import Results
from .sightings import photo_of, stored_path
from .tables import OBJECTS, PHOTO, SIGHTINGS, TABLES, changing, reading

_PHOTOS = "photos"
_MAP_MARGIN = 1.3
# QGIS would bind a copied relation to the layers that it came from.
_STYLE = QgsMapLayer.StyleCategories(
    QgsMapLayer.StyleCategory.AllStyleCategories & ~QgsMapLayer.StyleCategory.Relations
)


def unused(path: Path, is_taken: Callable[[Path], bool] = Path.exists) -> Path:
    numbered = (path.with_name(f"{path.stem} {n}{path.suffix}") for n in itertools.count(2))
    return next(one for one in itertools.chain([path], numbered) if not is_taken(one))


def bring_along(layers: ResultLayers, folder: Path) -> Results:
    """Copy the results into `folder` and show that copy. The old file stays as it is."""
    layers.refuse_unsaved_edits()
    source = layers.results
    source.follow_edits()
    target = unused(folder / source.path.name, lambda p: p.exists() or MaskFiles(p).folder.exists())
    with staged(target) as draft:
        _copy(source.path, draft, lambda photo: stored_path(photo, folder))
    moved = Results(target, source.project)
    layers.move_to(moved)
    return moved


class Delivery:
    """Make it on the layers' thread; `run` it on any. The folder appears whole or not at all."""

    def __init__(self, layers: ResultLayers, folder: Path) -> None:
        layers.refuse_unsaved_edits()
        if folder.exists():
            raise InputError(f"{folder} exists; export to a new folder.")
        layers.results.follow_edits()
        layers.show()
        self._source, self.folder = layers.results.path, folder
        self._styles = {OBJECTS: _style_of(layers.objects), SIGHTINGS: _style_of(layers.sightings)}
        self.missing: list[Path] = []  # after the run, the photos that could not be found

    def run(self, feedback: QgsFeedback | None = None) -> Path:
        """Gives the project to open."""
        work = engine_work(feedback)
        names: dict[Path, str] = {}
        taken: set[str] = set()

        def name_of(photo: Path) -> str:
            if photo not in names:  # two cameras may both have written DJI_0001.JPG
                free = unused(Path(photo.name), lambda one: one.name.lower() in taken).name
                taken.add(free.lower())
                names[photo] = f"{_PHOTOS}/{free}"
            return names[photo]

        with staged(self.folder) as draft:
            (draft / _PHOTOS).mkdir(parents=True)
            copy = draft / self._source.name
            _copy(self._source, copy, name_of)
            with reading(copy) as tables:  # not the source, which the analyst may be adding to
                wanted = {row[PHOTO] for row in tables.rows(SIGHTINGS)}
            seen = [photo for photo, name in names.items() if name in wanted]
            for number, photo in enumerate(seen):
                work.advance(number / len(seen))
                if photo.is_file():
                    shutil.copyfile(photo, draft / names[photo])
                else:
                    self.missing.append(photo)
            self._write_project(copy)
            work.check()
        return self.folder / f"{self._source.stem}.qgz"

    def _write_project(self, copy: Path) -> None:
        project = QgsProject()
        try:
            for (table, style), name in zip(self._styles.items(), ("Located", "Sightings")):
                layer = QgsVectorLayer(f"{copy}|layername={table}", name, "ogr")
                layer.importNamedStyle(style, _STYLE)
                project.addMapLayer(layer)
            objects = ResultLayers(Results(copy, project)).show()
            project.setCrs(objects.crs())
            view = QgsReferencedRectangle(objects.extent().scaled(_MAP_MARGIN), objects.crs())
            project.viewSettings().setDefaultViewExtent(view)
            if not project.write(str(copy.with_suffix(".qgz"))):
                raise WriteError(project.error())
        finally:
            project.clear()


def _style_of(layer: QgsVectorLayer) -> QDomDocument:
    style = QDomDocument()
    layer.exportNamedStyle(style, QgsReadWriteContext(), _STYLE)
    return style


def _copy(source: Path, target: Path, stored: Callable[[Path], str]) -> None:
    """Our tables and masks. The file's other layers, which may be private, stay behind."""
    _copy_tables(source, target)
    masks = MaskFiles(target)
    with changing(target) as tables:
        for table in TABLES:
            for row in tables.rows(table):
                if row[PHOTO]:
                    tables.update(table, row.fid, {PHOTO: stored(photo_of(row, source.parent))})
        for row in tables.rows(OBJECTS):
            name = None
            for mask in MaskFiles(source).present([row]):
                name = masks.name_for(row)
                masks.folder.mkdir(exist_ok=True)
                shutil.copyfile(mask, target.parent / name)
            tables.update(OBJECTS, row.fid, {MASK: name})
        rows = tables.rows(OBJECTS)
    masks.gather(rows)


@raising_gdal_errors()
def _copy_tables(source: Path, target: Path) -> None:
    options = gdal.VectorTranslateOptions(["-preserve_fid"], format="GPKG", layers=list(TABLES))
    gdal.VectorTranslate(str(target), str(source), options=options)
