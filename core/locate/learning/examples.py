"""What every source of examples gives."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from ...api.errors import InputError
from ...api.locate import TROGEO_RESOLUTION

RESOLUTION = TROGEO_RESOLUTION  # of every example's overhead picture


@dataclass(frozen=True)
class Example:
    """A photo with a click on an object, and that object seen from above.

    Attributes:
        photo, overhead: (height, width, 3) uint8.
        click: x and y from the photo's corner.
        mask: (height, width) bool, on `overhead`.
        box: x0, y0, x1, y1, on `overhead`.
    """

    name: str
    photo: NDArray[np.uint8]
    click: NDArray[np.float64]
    overhead: NDArray[np.uint8]
    mask: NDArray[np.bool_]
    box: NDArray[np.float64]

    def cropped(self, side: int, rng: np.random.Generator) -> "Example":
        """To a square anywhere that keeps the box, so that its place gives nothing away."""
        size = np.array(self.mask.shape[::-1])
        side = min(side, size.min())
        ends = np.clip([np.ceil(self.box[2:]) - side, np.floor(self.box[:2])], 0, size - side)
        x, y = rng.integers(ends.min(axis=0), ends.max(axis=0), endpoint=True)
        window = np.s_[y : y + side, x : x + side]
        box = (self.box - (x, y, x, y)).clip(0, side)
        overhead, mask = self.overhead[window], self.mask[window]
        return Example(self.name, self.photo, self.click, overhead, mask, box)


class Source(Protocol):
    def __len__(self) -> int: ...

    def example(self, index: int, rng: np.random.Generator) -> Example:
        """`rng` serves sources that make a new photo each time."""


def read_picture(path: Path, flags: int = cv2.IMREAD_COLOR) -> NDArray[np.uint8]:
    """RGB, or whatever single band `flags` ask for."""
    try:
        # Through NumPy, because OpenCV cannot open every name on Windows.
        picture = cv2.imdecode(np.fromfile(path, np.uint8), flags | cv2.IMREAD_IGNORE_ORIENTATION)
    except (OSError, cv2.error):
        picture = None
    if picture is None:
        raise InputError(f"{path} is missing or damaged; copy the examples again.")
    return cv2.cvtColor(picture, cv2.COLOR_BGR2RGB) if picture.ndim == 3 else picture
