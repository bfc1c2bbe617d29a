"""What a layer reads, so that no output replaces it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from osgeo import gdal
from qgis.core import (
    QgsMapLayer,
    QgsProject,
    QgsProviderRegistry,
    QgsVectorLayer,
    QgsVirtualLayerDefinition,
)
from qgis.PyQt.QtCore import QUrl

from ...core.api.files import WriteError
from ...core.api.output.formats import FORMATS, GEOPACKAGE
from ...core.api.output.inputs import InputFile, with_members
from ...core.api.output.layer_file import LayerFile
from ..align.record import safe_name
from .gdal_errors import raising_gdal_errors


@dataclass(frozen=True)
class InputTable:
    """A layer that is no local file. `uri` may hold a password: never show it."""

    name: str
    provider: str
    uri: str


@dataclass
class Inputs:
    """Gather them on the layers' thread."""

    files: list[InputFile] = field(default_factory=list)
    tables: list[InputTable] = field(default_factory=list)

    def add_layer(self, layer: QgsMapLayer) -> None:
        name = safe_name(layer) or "an input"
        for provider, uri in _sources(layer, set()):
            parts = QgsProviderRegistry.instance().decodeUri(provider, uri)
            path, table = Path(parts.get("path") or ""), parts.get("layerName")
            if provider == "postgres" or uri.upper().startswith("PG:"):
                self.tables.append(InputTable(name, provider, uri))
            elif path.suffix.lower() in GEOPACKAGE.suffixes:
                if provider != "gdal":  # a raster's table is never replaced
                    self.files.append(InputFile(name, path, table or _table_read(uri, parts)))
            elif parts.get("path"):
                files = with_members(str(path), _files_of)
                self.files += [InputFile(name, Path(file), table) for file in files]

    def add_path(self, path: Path) -> None:
        """Of a folder, only weights and the like count: a result may well be kept among photos."""
        files = (
            [file for file in path.iterdir() if _is_no_result(file)] if path.is_dir() else [path]
        )
        self.files += [InputFile(file.name, file) for file in files]


def refuse_replacing(layer: QgsMapLayer, path: Path, table: str | None = None) -> None:
    """Raise if writing to `path` would replace `layer`, or cannot be done."""
    inputs = Inputs()
    inputs.add_layer(layer)
    LayerFile(path, table).check(inputs.files)


def _is_no_result(file: Path) -> bool:
    suffixes = [suffix for form in FORMATS for suffix in (*form.suffixes, *form.side_suffixes)]
    return file.is_file() and file.suffix.lower() not in (".html", *suffixes)


def _sources(layer: QgsMapLayer, seen: set[str]) -> Iterator[tuple[str, str]]:
    """The provider and address of the layer, and of those that it joins or queries."""
    seen.add(layer.id())
    yield layer.providerType(), layer.source()
    if not isinstance(layer, QgsVectorLayer):
        return
    others = [join.joinLayer() for join in layer.vectorJoins()]
    if layer.providerType() == "virtual":
        others += [QgsProject.instance().mapLayer(one.layerId()) for one in layer.dependencies()]
        definition = QgsVirtualLayerDefinition.fromUrl(QUrl.fromEncoded(layer.source().encode()))
        for embedded in definition.sourceLayers():
            if not embedded.isReferenced():
                yield embedded.provider(), embedded.source()
    for other in others:
        if other is not None and other.id() not in seen:
            yield from _sources(other, seen)


def _table_read(uri: str, parts: dict[str, object]) -> str | None:
    """Of a GeoPackage that was opened by its path alone, or by a layer's number."""
    if str(parts.get("subset") or "").lstrip().upper().startswith(("SELECT", "WITH")):
        return None
    layers = QgsProviderRegistry.instance().querySublayers(uri)
    number = parts.get("layerId") or 0
    return next((one.name() for one in layers if one.layerNumber() == number), None)


def _files_of(address: str) -> list[str]:
    try:
        with raising_gdal_errors():
            return list(gdal.OpenEx(address).GetFileList() or [])
    except WriteError:
        return []  # whatever reads it will say what is wrong
