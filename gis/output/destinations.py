"""What a Processing destination names: a file, a PostGIS table or a temporary layer."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple, Union

from qgis.core import QgsDataSourceUri, QgsProviderRegistry

from ...core.api.errors import OutputError
from ...core.api.files import is_address
from ...core.api.output.layer_file import LayerFile
from .layer_file import refuse_unavailable
from .postgis import PostgisTable

_PROVIDER = re.compile(r"(memory|ogr|postgres|postgis):(?://)?(.*)", re.DOTALL)


class Scratch(NamedTuple):
    name: str


Destination = Union[LayerFile, PostgisTable, Scratch]


def destination_of(text: str) -> Destination:
    named = _PROVIDER.fullmatch(text or "memory:")
    provider, address = named.groups() if named else ("ogr", text)
    if provider == "memory":
        return Scratch(address or "output")
    if provider != "ogr":
        return PostgisTable(address)
    if named and (uri := QgsDataSourceUri(address)).database():
        return _file(uri.database(), uri.table())
    if is_address(address):
        raise OutputError(
            "RoofPin does not write to that kind of database or address; "
            "choose a GeoPackage, another file, or a PostGIS table (postgres://)."
        )
    parts = QgsProviderRegistry.instance().decodeUri("ogr", address)
    return _file(parts["path"], parts.get("layerName"))


def _file(name: str, table: str | None) -> LayerFile:
    path = Path(name)
    file = LayerFile(path if path.suffix or path.is_dir() else Path(f"{path}.gpkg"), table)
    refuse_unavailable(file.format)
    return file
