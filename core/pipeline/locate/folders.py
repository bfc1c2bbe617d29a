"""Finding the photos in folders."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...api.errors import InputError
from ...api.locate import is_photo
from ..work import Work

MOST_PHOTOS = 20_000
_MASKS_ENDING = "_masks"  # of the folder beside a results file


def find_photos(paths: Sequence[Path], work: Work) -> list[Path]:
    """Those among `paths`, and in the folders among them with their subfolders, in order."""
    photos = set()
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} cannot be found; open the photos where they are now.")
        for file in _files_under(path, work) if path.is_dir() else [path]:
            if is_photo(file):
                photos.add(file.resolve())
            if len(photos) > MOST_PHOTOS:
                raise InputError(f"{path} holds over {MOST_PHOTOS:,} photos; choose a subfolder.")
    if not photos:
        raise InputError(f"{paths[0].name} holds no JPEG, PNG, TIFF or HEIC photos.")
    return sorted(photos)


def _files_under(folder: Path, work: Work) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        work.check()
        folders[:] = [f for f in folders if not (f.startswith(".") or f.endswith(_MASKS_ENDING))]
        yield from (Path(parent, name) for name in names)
