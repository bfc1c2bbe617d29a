"""Writing files so that a failure leaves what was there, and a success leaves other layers."""

from __future__ import annotations

import contextlib
import itertools
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from osgeo import gdal
from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransformContext,
    QgsFeature,
    QgsFeatureSink,
    QgsFields,
    QgsFileUtils,
    QgsMapLayer,
    QgsProject,
    QgsProviderRegistry,
    QgsVectorFileWriter,
    QgsVectorLayer,
)

from ..core.api.errors import InputError, RoofPinError
from .settings import profile_folder

# Left beside a replaced Shapefile, these would describe the old one.
_SHAPEFILE_INDEXES = (".qix", ".sbn", ".sbx")


def cannot_write(path: Path, cause: object) -> RoofPinError:
    return RoofPinError(
        f"{path} could not be written ({cause}); choose a writable folder with free space."
    )


@contextlib.contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yields a path to write to. Its file and side files replace `path`'s once the block ends."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".roofpin-", dir=path.parent) as folder:
            yield Path(folder) / path.name
            for written in Path(folder).iterdir():
                written.replace(path.with_name(written.name))
    except OSError as error:
        raise cannot_write(path, error.strerror) from error


def unused_path(beside: QgsMapLayer, name: str, suffix: str) -> Path:
    """A new file's path: in the project's folder, else beside the layer, else in the profile."""
    source = QgsProviderRegistry.instance().decodeUri(beside.providerType(), beside.source())
    file, home = Path(source.get("path") or ""), QgsProject.instance().homePath()
    folders = [Path(home)] if home else []
    if file.is_file() and not beside.isTemporary():
        folders.append(file.parent)
    folder = next((f for f in folders if os.access(f, os.W_OK)), profile_folder() / "results")
    stem = QgsFileUtils.stringToSafeFilename(name)
    names = itertools.chain([stem], (f"{stem} {number}" for number in itertools.count(2)))
    return next(path for path in (folder / f"{n}{suffix}" for n in names) if not path.exists())


def refuse_replacing(layer: QgsVectorLayer, path: Path, layer_name: str | None = None) -> None:
    """Raise if writing to `path` would replace `layer` itself."""
    registry = QgsProviderRegistry.instance()
    source = registry.decodeUri(layer.providerType(), layer.source())
    if not source.get("path") or path.resolve() != Path(source["path"]).resolve():
        return
    if path.suffix.lower() == ".gpkg":
        table = source.get("layerName") or registry.querySublayers(layer.source())[0].name()
        if table.lower() != (layer_name or path.stem).lower():
            return
    raise InputError(f"The output would replace {layer.name()}; choose another name.")


class Sink:
    """A feature sink that raises when a feature is refused."""

    def __init__(self, sink: QgsFeatureSink, destination: str) -> None:
        self.destination = destination  # what QgsVectorLayer opens
        self._sink = sink

    def add(self, features: list[QgsFeature]) -> None:
        if not self._sink.addFeatures(features, QgsFeatureSink.Flag.FastInsert):
            raise cannot_write(Path(self.destination), self._sink.lastError())

    def close(self) -> None:
        flushed, cause = self._sink.flushBuffer(), self._sink.lastError()
        gdal.ErrorReset()
        self.discard()
        if not flushed or gdal.GetLastErrorType() >= gdal.CE_Failure:
            raise cannot_write(Path(self.destination), cause or gdal.GetLastErrorMsg())

    def discard(self) -> None:
        self._sink = None  # QGIS finishes a file only when its writer is destroyed


@contextlib.contextmanager
def vector_file(
    path: Path,
    fields: QgsFields,
    geometry_type: Qgis.WkbType,
    crs: QgsCoordinateReferenceSystem,
    context: QgsCoordinateTransformContext,
    layer_name: str | None = None,
    key_field: str | None = None,
    metadata: dict[str, str] | None = None,
) -> Iterator[Sink]:
    """Write one layer, in the format that `path`'s suffix names, whole or not at all.

    A GeoPackage takes `key_field`, which must hold unique integers, as its primary key, and keeps
    `metadata` with the layer.
    """
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.driverName = QgsVectorFileWriter.driverForExtension(path.suffix)
    options.layerName = layer_name or path.stem
    options.fileEncoding = "UTF-8"
    options.datasourceOptions = QgsVectorFileWriter.defaultDatasetOptions(options.driverName)
    options.layerOptions = QgsVectorFileWriter.defaultLayerOptions(options.driverName)
    if options.driverName == "GPKG":
        key, geometry = key_field or _unused_name("fid", fields), _unused_name("geom", fields)
        options.layerOptions = [f"FID={key}", f"GEOMETRY_NAME={geometry}"]
    elif options.driverName == "CSV":
        options.layerOptions = ["GEOMETRY=AS_WKT", "CREATE_CSVT=YES"]
    merging = options.driverName == "GPKG" and path.exists() and path.stat().st_size > 0
    with staged(path) as draft:
        writer = QgsVectorFileWriter.create(
            str(draft), fields, geometry_type, crs, context, options
        )
        if writer.hasError():
            raise cannot_write(path, writer.errorMessage())
        sink = Sink(writer, f"{path}|layername={options.layerName}" if merging else str(path))
        del writer
        try:
            yield sink
            sink.close()
        finally:
            sink.discard()
        if options.driverName == "GPKG":
            _finish_geopackage(draft, path, metadata or {}, merging)
    if options.driverName == "ESRI Shapefile":
        for suffix in _SHAPEFILE_INDEXES:
            path.with_suffix(suffix).unlink(missing_ok=True)


def _unused_name(name: str, fields: QgsFields) -> str:
    """The user's own `fid` stays an ordinary field, so repeated or textual values survive."""
    return name if fields.lookupField(name) < 0 else _unused_name(f"{name}_", fields)


def _finish_geopackage(draft: Path, path: Path, metadata: dict[str, str], merging: bool) -> None:
    """Add the metadata, and move the layer into the file at `path` in one transaction."""
    try:
        with gdal.ExceptionMgr():
            source = gdal.OpenEx(str(draft), gdal.OF_VECTOR | gdal.OF_UPDATE)
            for key, value in metadata.items():
                source.GetLayer(0).SetMetadataItem(key, value)
            if merging:
                target = gdal.OpenEx(str(path), gdal.OF_VECTOR | gdal.OF_UPDATE)
                options = ["-overwrite", "-ds_transaction", "-gt", "unlimited"]
                gdal.VectorTranslate(target, source, options=options)
    except RuntimeError as error:
        raise cannot_write(path, error) from error
    finally:
        source = target = None  # closes them
    if merging:
        draft.unlink()
