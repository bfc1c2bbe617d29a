"""What names a layer's data, for the things that are kept about it outside the layer."""

from __future__ import annotations

import hashlib

from qgis.core import QgsDataSourceUri, QgsProviderRegistry, QgsVectorLayer

from ...core.pipeline.proposal_file import SUFFIX, ProposalFile
from ..align.record import reference_to
from ..settings import profile_folder

_DIGEST_DIGITS = 8


def source_key(layer: QgsVectorLayer) -> str:
    """The same for every layer on the same file and table, or the same table of a database."""
    return digest(reference_to(layer).path, table_of(layer))


def proposal_file_of(layer: QgsVectorLayer) -> ProposalFile:
    """Beside the layer's file or, for a database, in the QGIS profile."""
    if file := reference_to(layer).path:
        return ProposalFile.beside(file, table_of(layer))
    return ProposalFile(profile_folder() / "proposals" / f"{source_key(layer)}{SUFFIX}")


def table_of(layer: QgsVectorLayer) -> str:
    """Empty for a file that can hold only one."""
    reference = reference_to(layer)
    if not reference.path:
        uri = QgsDataSourceUri(layer.source())
        parts = (uri.service(), uri.host(), uri.port(), uri.database(), uri.schema(), uri.table())
        return "/".join(parts) if uri.table() else layer.source()
    if layer.storageType() not in ("GPKG", "SQLite"):
        return ""
    if reference.table:
        return reference.table
    tables = QgsProviderRegistry.instance().querySublayers(layer.source())
    return tables[0].name() if tables else ""


def digest(*texts: str) -> str:
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()[:_DIGEST_DIGITS]
