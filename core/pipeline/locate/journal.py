"""Remembering how each photo was placed, so that an interrupted run goes on where it stopped."""

from __future__ import annotations

import contextlib
import hashlib
import json
from pathlib import Path

import numpy as np

from ...api.errors import InputError, OutputError
from ...api.files import staged
from ...api.imagery import Patch
from ...api.placements import PhotoVerdict, Placement, Placing

_EDITION = 2  # raise it when matching improves, so that photos it gave up on are tried again
_HEAD_BYTES = 1 << 18  # a photo's tags and first pixels


class Journal:
    """A cache, with a small file for each photo on each piece of imagery. It may be deleted.

    Photos and imagery are known by their contents, so both may be moved.
    """

    def __init__(self, folder: Path, patch: Patch) -> None:
        self._folder = folder
        self._ground = hashlib.sha256(
            f"{_EDITION} {[*map(float, patch.origin + patch.step)]}".encode()
        )
        self._ground.update(patch.pixels.tobytes())

    def entry_for(self, photo: Path) -> Path:
        key = self._ground.copy()
        try:
            with photo.open("rb") as stream:
                key.update(stream.read(_HEAD_BYTES) + str(photo.stat().st_size).encode())
        except OSError as error:
            raise InputError(f"{photo.name} cannot be opened ({error.strerror}).") from error
        return self._folder / f"{key.hexdigest()[:32]}.json"


def recall(entry: Path) -> Placing | None:
    with contextlib.suppress(OSError, ValueError):
        verdict, placed = json.loads(entry.read_text())
        if placed is None:
            return Placing(PhotoVerdict(verdict))
        matrix, size, ground, bounds = placed
        placement = Placement(np.array(matrix), tuple(size), bytes.fromhex(ground), tuple(bounds))
        return Placing(PhotoVerdict(verdict), placement)
    return None


def record(entry: Path, placing: Placing) -> None:
    placed = None
    if (one := placing.placement) is not None:
        placed = one.matrix.tolist(), one.size, one.ground.hex(), one.bounds
    with contextlib.suppress(OutputError), staged(entry) as draft:  # it only saves time
        draft.write_text(json.dumps([placing.verdict.value, placed]))
