"""GDAL's errors, many of which it reports without failing the call."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from osgeo import gdal


class GdalFailure(NamedTuple):
    number: int
    text: str


@contextlib.contextmanager
def gdal_failures() -> Iterator[list[GdalFailure]]:
    """Collects those on this thread."""
    failures = []

    def collect(level: int, number: int, text: str) -> None:
        if level >= gdal.CE_Failure:
            failures.append(GdalFailure(number, text))

    gdal.PushErrorHandler(collect)
    try:
        yield failures
    finally:
        gdal.PopErrorHandler()
