"""Naming a result that the analyst did not name."""

from __future__ import annotations

import itertools
from pathlib import Path

from qgis.core import QgsFileUtils, QgsMapLayer, QgsProject, QgsProviderRegistry

from ...core.api.files import try_folder
from ...core.api.output.formats import FORMATS
from ...core.api.output.layer_file import LayerFile
from ..settings import profile_folder


def unused_path(beside: QgsMapLayer, name: str, suffix: str) -> Path:
    """A new file's path: in the project's folder, else beside the layer, else in the profile."""
    source = QgsProviderRegistry.instance().decodeUri(beside.providerType(), beside.source())
    file, home = Path(source.get("path") or ""), QgsProject.instance().homePath()
    folders = [Path(home)] if home else []
    if file.is_file() and not beside.isTemporary():
        folders.append(file.parent)
    folder = next(filter(is_writable, folders), profile_folder() / "results")
    stem = QgsFileUtils.stringToSafeFilename(name)
    names = itertools.chain([stem], (f"{stem} {number}" for number in itertools.count(2)))
    paths = (folder / f"{name}{suffix}" for name in names)
    return next(path for path in paths if not any(map(Path.exists, _files_of(path))))


def _files_of(path: Path) -> list[Path]:
    is_layer = any(path.suffix in form.suffixes for form in FORMATS)
    return list(LayerFile(path).files()) if is_layer else [path]


def is_writable(folder: Path) -> bool:
    try:
        try_folder(folder)
    except OSError:
        return False
    return True
