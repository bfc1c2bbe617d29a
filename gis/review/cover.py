"""How the buildings of a result lie on shapes that are not yet part of it."""

from __future__ import annotations

import enum
from collections.abc import Sequence

import numpy as np
from qgis.core import QgsGeometry, QgsRectangle

from ...core.api.statuses import Status
from ...core.pipeline.extent import Extent
from ..footprints import flattened
from ..ground import extent_of
from .edits import covers_most_of
from .review import Review

_STRIP = 64  # shapes whose neighbours are sought at once


class Cover(enum.Enum):
    NONE = enum.auto()
    MAPPED = enum.auto()  # buildings cover most of it
    ADDED = enum.auto()  # a person has added a building for it


def cover_of(shapes: Sequence[QgsGeometry], review: Review) -> list[Cover]:
    is_added, covers = review.ledger.states.has(Status.ADDED), []
    for shape, near in zip(shapes, _neighbours(shapes, review)):
        # An added building may since have been given a smaller outline, or a larger one.
        added = (other for row, other in near.items() if is_added[row])
        if any(covers_most_of(one, shape) or covers_most_of(shape, one) for one in added):
            covers.append(Cover.ADDED)
        elif sum(shape.intersection(other).area() for other in near.values()) > shape.area() / 2:
            covers.append(Cover.MAPPED)
        else:
            covers.append(Cover.NONE)
    return covers


def cut_to_fit(shapes: Sequence[QgsGeometry], review: Review) -> list[QgsGeometry]:
    """Each shape less the buildings and the shapes before it, unless that leaves under half."""
    free: list[QgsGeometry] = []
    for shape, near in zip(shapes, _neighbours(shapes, review)):
        rest = shape
        for other in (*near.values(), *free):
            if rest.intersection(other).area() > 0:
                parts = rest.difference(other).asGeometryCollection()
                rest = max(parts, key=QgsGeometry.area, default=QgsGeometry())
        if rest.area() >= shape.area() / 2:
            free.append(rest)
    return free


def _neighbours(shapes: Sequence[QgsGeometry], review: Review) -> list[dict[int, QgsGeometry]]:
    """For each shape, by their rows, the standing buildings whose bounds reach into its own."""
    ledger = review.ledger
    boxes = np.reshape([extent_of(shape.boundingBox()) for shape in shapes], (-1, 4))
    near: list[list[int]] = [[] for _ in shapes]
    from_west = np.argsort(boxes[:, 0])
    for strip in (from_west[at : at + _STRIP] for at in range(0, len(shapes), _STRIP)):
        rows = ledger.standing_within(QgsRectangle(*Extent.around(boxes[strip])))
        west, south, east, north = ledger.lines.bounds[rows].T
        for at in strip.tolist():
            left, bottom, right, top = boxes[at]
            meets = (west < right) & (east > left) & (south < top) & (north > bottom)
            near[at] = rows[meets].tolist()
    needed = sorted({row for rows in near for row in rows})
    features = review.features(np.array(needed, int))
    outlines = {row: flattened(one.geometry()).makeValid() for row, one in zip(needed, features)}
    return [{row: outlines[row] for row in rows} for rows in near]
