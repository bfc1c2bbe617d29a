"""One photo against one area of imagery. The dock and the algorithm both go through this."""

from __future__ import annotations

import threading
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from qgis.core import (
    QgsCoordinateTransformContext,
    QgsFeedback,
    QgsGeometry,
    QgsPointXY,
    QgsRectangle,
)

from ...core.api import locate as api
from ...core.api.errors import InputError
from ..engine import ENGINE
from ..imagery import Imagery
from ..tile_services import Download
from .area import bounds, checked, sides_in_metres, square_around, station_of
from .records import Records

_MATCH_PIXELS = 1100  # to a side of the area, which is a little more than matching looks at
_COARSEST_MATCH_METRES = 1.0
_EDIT_PIXELS = 256


@dataclass(frozen=True)
class Candidate:
    """`shape` is in the imagery's CRS; `record` is the id of the footprint under it."""

    shape: QgsGeometry
    outline: api.Outline
    area_m2: float
    lon_lat: api.Point
    record: Any


@dataclass(frozen=True)
class Finding:
    click: api.Point
    candidates: list[Candidate]
    leads: api.Leads


def open_photo(
    path: str, feedback: QgsFeedback | None = None, with_preview: bool = False
) -> api.PhotoInfo:
    return ENGINE.call(api.OpenPhoto(path, with_preview), feedback)


def check_click(photo: api.PhotoInfo, click: api.Point) -> None:
    if not all(-0.5 <= value <= side for value, side in zip(click, photo.size)):
        raise InputError(
            f"The click {click[0]:g},{click[1]:g} is outside the photo, which is "
            f"{photo.size[0]} by {photo.size[1]} pixels upright."
        )


class Finder:
    """Its methods block, and may be called from several threads. `area` is in the imagery's CRS."""

    def __init__(
        self,
        photo: api.PhotoInfo,
        imagery: Imagery,
        area: QgsRectangle,
        models: api.Models,
        records: Records | None,
        context: QgsCoordinateTransformContext,
    ) -> None:
        self.photo, self.imagery, self.models, self.records = photo, imagery, models, records
        self.area = checked(area, imagery)
        self.station = station_of(photo.camera, imagery, context)
        self._key = ""
        self._turn = threading.RLock()  # a raster provider serves one thread at a time

    def prepare(self, feedback: QgsFeedback | None = None, ahead: bool = False) -> None:
        """Do all that does not depend on the click."""
        with self._turn:
            if not self._key:
                request = api.PrepareAhead if ahead else api.Prepare
                self._key = ENGINE.call(request(self._search()), feedback)

    def locate(self, click: api.Point, count: int, feedback: QgsFeedback | None = None) -> Finding:
        check_click(self.photo, click)
        with self._turn:
            leads = None
            while leads is None:
                self.prepare(feedback)
                leads = ENGINE.call(api.Click(self._key, click, count), feedback)
                if leads is None:  # the engine has restarted, or made room for other photos
                    self._key = ""
            patches = tuple(
                self.imagery.read(QgsRectangle(*lead.window), lead.resolution)
                for lead in leads.leads
            )
            request = api.DrawOutlines(leads.leads, patches, self.models, count)
            outlines = ENGINE.call(request, feedback)
            return Finding(click, [self._candidate(one) for one in outlines], leads)

    def edit(
        self, candidate: Candidate, point: QgsPointXY, add: bool, feedback: QgsFeedback | None
    ) -> Candidate:
        """Add the part of the imagery under `point` to an outline, or cut it out."""
        with self._turn:
            box = candidate.shape.boundingBox()
            box.combineExtentWith(point)
            metres = 2 * sides_in_metres(self.imagery, box).max()
            window = square_around(self.imagery, box.center(), metres)
            patch = self.imagery.read(window, metres / _EDIT_PIXELS)
            before = candidate.outline
            request = api.EditOutline(before.wkb, (point.x(), point.y()), add, patch, self.models)
            return self._candidate(replace(before, wkb=ENGINE.call(request, feedback)))

    def _search(self) -> api.Search:
        photo, station = self.photo, self.station
        stops = []
        if self.records and photo.view is api.View.GROUND:
            stops = self.records.within(self.area, self.imagery.crs)
        return api.Search(
            photo=photo.path,
            view=photo.view,
            camera=photo.camera,
            station=None if station is None else (station.x(), station.y()),
            patch=self.imagery.read(*self._window()),
            area=bounds(self.area),
            models=self.models,
            footprints=tuple(bytes(record.shape.asWkb()) for record in stops),
        )

    @property
    def download(self) -> Download | None:
        """What preparing the photo asks of a tile service; None for other imagery."""
        window, resolution = self._window()
        return self.imagery.download([window], resolution)

    def _window(self) -> tuple[QgsRectangle, float]:
        """What to read of the imagery, and at which resolution."""
        if self.models.method is api.Method.TROGEO:
            window = square_around(self.imagery, self.area.center(), api.TROGEO_TILE_METRES)
            window.combineExtentWith(self.area)
            return window, api.TROGEO_RESOLUTION
        side = np.sqrt(sides_in_metres(self.imagery, self.area).prod())
        return self.area, min(side / _MATCH_PIXELS, _COARSEST_MATCH_METRES)

    def _candidate(self, outline: api.Outline) -> Candidate:
        shape = QgsGeometry()
        shape.fromWkb(outline.wkb)
        middle, ground = shape.centroid().asPoint(), self.imagery.ground
        area = shape.area() * abs(np.linalg.det(ground.jacobian(middle.x(), middle.y())))
        point = QgsPointXY(*outline.point)
        record = self.records.under(shape, point, self.imagery.crs) if self.records else None
        return Candidate(
            shape, outline, float(area), ground.degrees(middle.x(), middle.y()), record
        )
