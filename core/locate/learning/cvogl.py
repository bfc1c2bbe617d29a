"""CVOGL and CVOGL-Seg as their authors distribute them."""

from pathlib import Path

import cv2
import numpy as np

from ...api.errors import InputError
from ...api.locate import View
from ...vision.weights import load_tensors
from .examples import Example, read_picture

NAMES = {View.DRONE: "CVOGL_DroneAerial", View.GROUND: "CVOGL_SVI"}


class Cvogl:
    """`root` holds the folders `CVOGL` and `CVOGL-Seg`."""

    def __init__(self, root: Path, view: View, split: str) -> None:
        name = NAMES[view]
        self._pictures = root / "CVOGL" / name
        self._masks = root / "CVOGL-Seg" / name / "mask-satellite"
        listing = self._pictures / f"{name}_{split}.pth"
        for needed in (listing, self._masks):
            if not needed.exists():
                raise InputError(f"{needed} is missing; unpack CVOGL and CVOGL-Seg side by side.")
        rows = load_tensors(listing, "a CVOGL list")
        try:
            self._rows = [
                (str(row[1]), str(row[2]), np.array(row[4], float), np.array(row[5], float))
                for row in rows
            ]
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(f"{listing.name} is not a CVOGL list; get a fresh copy.") from error

    def __len__(self) -> int:
        return len(self._rows)

    def example(self, index: int, rng: np.random.Generator) -> Example:
        photo, overhead, click, box = self._rows[index]
        corners = ",".join(str(int(value)) for value in box)
        mask = self._masks / f"{Path(overhead).stem}--bbox({corners}).jpg"
        return Example(
            name=photo,
            photo=read_picture(self._pictures / "query" / photo),
            click=click + 0.5,
            overhead=read_picture(self._pictures / "satellite" / overhead),
            mask=read_picture(mask, cv2.IMREAD_GRAYSCALE) > 127,
            box=box,
        )
