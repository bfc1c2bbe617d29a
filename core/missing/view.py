"""A window's imagery and footprints, in the pixels that the work is done on."""

import functools
from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray

from ..api.missing import CELL_PIXELS, MappedWindow, Role
from ..geometry import Geometries, rasterise
from ..vision.pictures import resize, scaling, translation, warp

DOT_PIXELS = 2  # to a side of a dot, the unit in which shapes are drawn and found
DOTS_PER_CELL = CELL_PIXELS // DOT_PIXELS
_BLANK = 110  # the grey of what is no imagery, since black would look like shadow


@dataclass(frozen=True)
class MappedView:
    """
    Attributes:
        rgb, valid: as in a `GroundImage`.
        shapes, roles: (n,) valid polygons in pixels, and the `Role` of each.
        origin, step: the top-left corner in the imagery's CRS, and its units per pixel.
    """

    rgb: NDArray[np.uint8]
    valid: NDArray[np.bool_]
    shapes: NDArray[np.object_]
    roles: NDArray[np.uint8]
    origin: NDArray[np.float64]
    step: NDArray[np.float64]

    @classmethod
    def of(
        cls, window: MappedWindow, corner: ArrayLike = (0, 0), size: ArrayLike | None = None
    ) -> "MappedView":
        """The window, or another part of its patch from a `corner` in the window's pixels."""
        (west, south, east, north), patch = window.bounds, window.patch
        step = np.array([east - west, south - north]) / window.size
        origin = np.array([west, north]) + step * corner
        to_patch = translation(*(origin - patch.origin) / patch.step) @ scaling(*step / patch.step)
        pixels = warp(patch.pixels, to_patch, window.size if size is None else size)
        valid = pixels[..., 3] == 255
        rgb = np.where(valid[..., None], cv2.cvtColor(pixels, cv2.COLOR_BGRA2RGB), np.uint8(_BLANK))
        given = shapely.from_wkb(np.array(window.shapes.split(), object), on_invalid="fix")
        shapes = shapely.transform(given, lambda points: (points - origin) / step)
        shapes = shapely.make_valid(shapes, method="structure", keep_collapsed=False)
        is_mixed = shapely.get_type_id(shapes) == shapely.GeometryType.GEOMETRYCOLLECTION
        shapes[is_mixed] = shapely.buffer(shapes[is_mixed], 0)  # leaves only its polygons
        return cls(rgb, valid, shapes, window.roles, origin, step)

    @property
    def size(self) -> NDArray[np.int_]:
        """Columns and rows."""
        return np.array(self.valid.shape[::-1])

    def to_pixels(self, points: ArrayLike) -> NDArray[np.float64]:
        return (np.asarray(points) - self.origin) / self.step

    def to_crs(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        return points * self.step + self.origin

    def having(self, *roles: Role) -> NDArray[np.object_]:
        return self.shapes[np.isin(self.roles, roles)]

    @property
    def footprints(self) -> NDArray[np.object_]:
        return self.shapes[self.roles != Role.DISMISSED]

    @property
    def valid_dots(self) -> NDArray[np.bool_]:
        return self.valid[::DOT_PIXELS, ::DOT_PIXELS]

    def dots_in(self, shapes: Geometries) -> NDArray[np.bool_]:
        return rasterise(shapes, self.valid_dots.shape, step=(DOT_PIXELS, DOT_PIXELS))

    @functools.cached_property
    def mapped_dots(self) -> NDArray[np.bool_]:
        return self.dots_in(self.footprints)

    @property
    def mapped_cells(self) -> NDArray[np.float32]:
        """The share of each cell that footprints cover."""
        return resize(self.mapped_dots.astype(np.float32), self.size // CELL_PIXELS)
