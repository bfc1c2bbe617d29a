"""From a CRS's units to metres on the ground."""

from __future__ import annotations

import numpy as np
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsCsException,
    QgsPointXY,
)

from ..core.api.errors import InputError

_EQUATORIAL_RADIUS = 6_378_137.0
_ECCENTRICITY_SQUARED = 0.00669438
_PROBE_METRES = 1.0
# Scale is taken to be constant within a cell of this size, which errs by millimetres per offset.
_CELL_METRES = 1000.0


class Ground:
    """The local geometry of one CRS. Building one is slow; using it is not."""

    def __init__(
        self, crs: QgsCoordinateReferenceSystem, context: QgsCoordinateTransformContext
    ) -> None:
        wgs84 = QgsCoordinateReferenceSystem("EPSG:4326")
        self._to_degrees = QgsCoordinateTransform(crs, wgs84, context)
        self._crs_name = crs.userFriendlyIdentifier()
        self._unit = 111_320.0 if crs.isGeographic() else 1.0  # metres, roughly
        self._from_ground: dict[tuple[int, int], list[float]] = {}

    def degrees(self, x: float, y: float) -> tuple[float, float]:
        """Longitude and latitude."""
        try:
            point = self._to_degrees.transform(QgsPointXY(x, y))
        except QgsCsException:
            point = None
        if point is None or not abs(point.y()) <= 90:
            raise InputError(
                f"The point {x:.6g}, {y:.6g} is not on Earth in {self._crs_name}; "
                "set the layer's true CRS in its properties."
            )
        return point.x(), point.y()

    def jacobian(self, x: float, y: float) -> np.ndarray:
        """The (2, 2) matrix that takes a small displacement at (x, y) to metres east and north."""
        step = _PROBE_METRES / self._unit
        here, *beside = np.radians(
            [self.degrees(*p) for p in ((x, y), (x + step, y), (x, y + step))]
        )
        turns = (np.transpose(beside - here) + np.pi) % (2 * np.pi) - np.pi
        bulge = 1 - _ECCENTRICITY_SQUARED * np.sin(here[1]) ** 2
        east = _EQUATORIAL_RADIUS / np.sqrt(bulge) * np.cos(here[1])
        north = _EQUATORIAL_RADIUS * (1 - _ECCENTRICITY_SQUARED) / bulge**1.5
        return turns * [[east], [north]] / step

    def to_units(self, x: float, y: float, east: float, north: float) -> tuple[float, float]:
        """A displacement in metres near (x, y), in the CRS's units; quick enough for a loop."""
        size = _CELL_METRES / self._unit
        cell = round(x / size), round(y / size)
        if cell not in self._from_ground:
            jacobian = self.jacobian(cell[0] * size, cell[1] * size)
            self._from_ground[cell] = np.linalg.inv(jacobian).ravel().tolist()
        a, b, c, d = self._from_ground[cell]
        return a * east + b * north, c * east + d * north

    def survey(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For (n, 2) points, their (n, 2, 2) Jacobians and (n, 3) Earth-centred positions.

        Distances between those positions hold across zones and across the antimeridian.
        """
        size = _CELL_METRES / self._unit
        cells, cell_of = np.unique(np.round(points / size) @ [1, 1j], return_inverse=True)
        centres = np.column_stack([cells.real, cells.imag]) * size
        jacobians = np.reshape([self.jacobian(*centre) for centre in centres], (-1, 2, 2))[cell_of]
        anchors = np.radians(np.reshape([self.degrees(*centre) for centre in centres], (-1, 2)))
        east, north = np.einsum("nij,nj->in", jacobians, points - centres[cell_of])
        latitude = anchors[cell_of, 1] + north / _EQUATORIAL_RADIUS
        longitude = anchors[cell_of, 0] + east / (_EQUATORIAL_RADIUS * np.cos(latitude))
        ring = np.cos(latitude)
        directions = [ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)]
        return jacobians, _EQUATORIAL_RADIUS * np.column_stack(directions)
