"""Paths and URLs as users give them."""

import os
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

LAYER_MARK = "|layername="


def split_layer_name(location: str | Path) -> tuple[str, str]:
    """A file and a layer in it, from QGIS's `file|layername=layer`. The layer may be empty."""
    source, _, table = str(location).partition(LAYER_MARK)
    return source, table


def is_plain_path(address: str) -> bool:
    """As against a URL or a connection string, which can hold a password or a token."""
    return not any(sign in address for sign in ("://", "?", "=", "<")) or os.path.lexists(address)


def public_name(address: str) -> str:
    """The file's own name, and nothing else of its address."""
    if is_plain_path(address):
        return Path(address).name
    url = unquote(address) if address.startswith("/vsicurl?") else address
    _, has_scheme, rest = url.partition("://")
    name = PurePosixPath(urlsplit(f"//{rest}").path).name if has_scheme else ""
    return name.partition("&")[0] if name and "<" not in address else "The source"


def without_address(error: Exception, address: str) -> Exception | None:
    """GDAL's messages repeat an address, with any password or token in it."""
    return error if is_plain_path(address) else None
