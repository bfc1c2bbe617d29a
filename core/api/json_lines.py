"""Files of JSON lines that only grow, so that a crash loses at most the line being written."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from .errors import InputError
from .files import cannot_write


def append_line(path: Path, version: int, entry: Mapping[str, object]) -> None:
    """It is on the disk when this returns."""
    line = json.dumps({"format": version, **entry})
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a", encoding="ascii") as stream:
            stream.write(f"\n{line}")  # so that a line that was cut short spoils no other
            stream.flush()
            os.fsync(stream.fileno())
    except OSError as error:
        raise cannot_write(path, error) from error


def read_lines(path: Path, version: int) -> Iterator[dict[str, Any]]:
    """The whole lines of a file, which are of this `version` of its format or an earlier one."""
    try:
        lines = path.read_bytes().splitlines()
    except FileNotFoundError:
        return
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}); check its rights.") from error
    for line in lines:
        try:
            entry = json.loads(line)
        except ValueError:  # a crash came while it was being written
            continue
        if not isinstance(entry, dict) or not isinstance(entry.get("format"), int):
            raise InputError(f"{path} was not written by RoofPin; move it out of the way.")
        if entry["format"] > version:
            raise InputError(f"{path} was made by a newer RoofPin; update the plugin.")
        yield entry
