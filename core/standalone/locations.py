"""Paths and URLs as users give them."""

from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

LAYER_MARK = "|layername="


def split_layer_name(location: str | Path) -> tuple[str, str]:
    """A file and a layer in it, from QGIS's `file|layername=layer`. The layer may be empty."""
    source, _, table = str(location).partition(LAYER_MARK)
    return source, table


def public_name(address: str) -> str:
    """The file's own name, without the password or token that a URL may hold."""
    return PurePosixPath(urlsplit(address).path).name if "://" in address else Path(address).name
