"""From a CRS's units to metres on the ground."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ..api.errors import InputError
from .extent import Extent
from .sources import Projection

_METRES_PER_DEGREE = 111_320.0
_EQUATORIAL_RADIUS = 6_378_137.0
_ECCENTRICITY_SQUARED = 0.00669438
_PROBE_METRES = 1.0
# Scale is taken to be constant within a cell of this size, which errs by millimetres per offset.
_CELL_METRES = 1000.0


class Ground:
    """The local geometry of one CRS."""

    def __init__(self, projection: Projection) -> None:
        self.projection = projection
        self._unit = _METRES_PER_DEGREE if projection.is_geographic else 1.0  # metres, roughly
        self._cell = _CELL_METRES / self._unit
        self._from_ground: dict[tuple[int, int], list[float]] = {}

    def degrees(self, x: float, y: float) -> tuple[float, float]:
        """Longitude and latitude."""
        longitude, latitude = self.projection.to_degrees(x, y)
        if not abs(latitude) <= 90:
            raise InputError(
                f"The point {x:.6g}, {y:.6g} is not on Earth in {self.projection.name}; "
                "set the layer's true CRS in its properties."
            )
        return longitude, latitude

    def jacobian(self, x: float, y: float) -> NDArray[np.float64]:
        """The (2, 2) matrix from a small displacement at (x, y) to metres east and north."""
        step = _PROBE_METRES / self._unit
        here, *beside = np.radians(
            [self.degrees(*p) for p in ((x, y), (x + step, y), (x, y + step))]
        )
        turns = (np.transpose(beside - here) + np.pi) % (2 * np.pi) - np.pi
        bulge = 1 - _ECCENTRICITY_SQUARED * np.sin(here[1]) ** 2
        east = _EQUATORIAL_RADIUS / np.sqrt(bulge) * np.cos(here[1])
        north = _EQUATORIAL_RADIUS * (1 - _ECCENTRICITY_SQUARED) / bulge**1.5
        return turns * [[east], [north]] / step

    def metres_per_unit(self, x: float, y: float) -> NDArray[np.float64]:
        """(2,), along each axis."""
        return np.linalg.norm(self.jacobian(x, y), axis=0)

    def sides_in_metres(self, area: Extent) -> NDArray[np.float64]:
        return self.metres_per_unit(*area.centre) * area.size

    def square_around(self, middle: tuple[float, float], metres: float) -> Extent:
        return Extent.centred(middle, metres / self.metres_per_unit(*middle))

    def to_units(self, x: float, y: float, east: float, north: float) -> tuple[float, float]:
        """A displacement in metres near (x, y), in the CRS's units; quick enough for a loop."""
        cell = round(x / self._cell), round(y / self._cell)
        if cell not in self._from_ground:
            jacobian = self.jacobian(cell[0] * self._cell, cell[1] * self._cell)
            self._from_ground[cell] = np.linalg.inv(jacobian).ravel().tolist()
        a, b, c, d = self._from_ground[cell]
        return a * east + b * north, c * east + d * north

    def survey(
        self, points: NDArray[np.float64]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """For (n, 2) points, their (n, 2, 2) Jacobians and (n, 3) Earth-centred positions.

        Distances between those positions hold across zones and across the antimeridian.
        """
        # As complex numbers, which sort many times faster than rows do.
        cells, cell_of = np.unique(np.round(points / self._cell) @ [1, 1j], return_inverse=True)
        centres = np.column_stack([cells.real, cells.imag]) * self._cell
        jacobians = np.reshape([self.jacobian(*centre) for centre in centres], (-1, 2, 2))[cell_of]
        anchors = np.radians(np.reshape([self.degrees(*centre) for centre in centres], (-1, 2)))
        east, north = np.einsum("nij,nj->in", jacobians, points - centres[cell_of])
        latitude = anchors[cell_of, 1] + north / _EQUATORIAL_RADIUS
        longitude = anchors[cell_of, 0] + east / (_EQUATORIAL_RADIUS * np.cos(latitude))
        ring = np.cos(latitude)
        directions = [ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)]
        return jacobians, _EQUATORIAL_RADIUS * np.column_stack(directions)
