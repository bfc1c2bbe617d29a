"""An input is never the output, however it is named."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

from ..errors import OutputError
from ..files import real_path, refuse_unwritable


@dataclass(frozen=True)
class InputFile:
    """A file or folder that a run reads. Without a `table`, any layer in it may be read."""

    name: str  # what the user calls it
    path: Path
    table: str | None = None

    def includes(self, path: Path) -> bool:
        """GDAL opens a folder of Shapefiles, or of Parquet files, as one source."""
        in_folder = same_file(self.path, real_path(path).parent) and self.table in (None, path.stem)
        return same_file(self.path, path) or (in_folder and os.path.lexists(path))


def with_members(address: str, files_of: Callable[[str], Iterable[str]]) -> set[str]:
    """A dataset, and for a VRT all that it draws on, however deeply. `files_of` asks GDAL."""
    found, unopened = {address}, [address]
    while unopened:
        if (file := unopened.pop()).lower().endswith(".vrt"):
            members = set(files_of(file)) - found
            found |= members
            unopened += members
    return found


def would_replace(name: str) -> OutputError:
    return OutputError(f"The output would replace {name}; choose another name.")


def same_file(first: Path, second: Path) -> bool:
    """Names that differ only in case count as one everywhere, as they do on most disks."""
    if str(real_path(first)).casefold() == str(real_path(second)).casefold():
        return True
    try:
        return first.samefile(second)
    except OSError:
        return False


def check_files(paths: Sequence[Path], inputs: Iterable[InputFile]) -> None:
    """Refuse, before any work, to write files that are inputs or that cannot be written."""
    for source in inputs:
        if any(map(source.includes, paths)):
            raise would_replace(source.name)
    refuse_unwritable(paths)
