"""One photo against one area of imagery. Every way of using Locate goes through this."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...api import locate as api
from ...api.align import Shapes
from ...api.errors import InputError
from ...api.imagery import Patch
from ...api.placements import PlacePhoto, Placing
from ...api.roofs import TRACE_METRES, TRACE_RESOLUTION, TraceRoof
from ..extent import Extent
from ..imagery import Imagery
from ..reading import Reading, inspect
from ..sources import FootprintSource
from ..tile_services import Download
from ..work import Work
from .area import checked, is_within_sight, station_of

_MATCH_PIXELS = 1100  # to a side of the area, which is a little more than matching looks at
_COARSEST_MATCH_METRES = 1.0
_EDIT_PIXELS = 256
_last_area: dict[tuple[str, Extent, float], Patch] = {}


@dataclass(frozen=True)
class Candidate:
    """`outline` and `extent` are in the imagery's CRS; `source_id` names the footprint under it."""

    outline: api.Outline
    extent: Extent
    area_m2: float
    lon_lat: api.Point
    source_id: object


@dataclass(frozen=True)
class Finding:
    click: api.Point
    candidates: list[Candidate]
    leads: api.Leads

    @property
    def doubt(self) -> api.Doubt | None:
        """Why the first candidate is not found, or why there is none."""
        if self.candidates:
            return self.candidates[0].outline.doubt
        return self.leads.doubt or api.Doubt.OFF_IMAGERY


def check_click(photo: api.PhotoInfo, click: api.Point) -> None:
    if not all(-0.5 <= value <= side for value, side in zip(click, photo.size)):
        raise InputError(
            f"The click {click[0]:g},{click[1]:g} is outside the photo, which is "
            f"{photo.size[0]} by {photo.size[1]} pixels upright."
        )


def match_resolution(area: Extent, imagery: Imagery) -> float:
    side = np.sqrt(imagery.ground.sides_in_metres(area).prod())
    return float(min(side / _MATCH_PIXELS, _COARSEST_MATCH_METRES))


def _read_area(imagery: Imagery, window: Extent, resolution: float, work: Work) -> Patch:
    """The last one is kept, since photo after photo and run after run search the same ground."""
    key = imagery.stamp, window, resolution
    if (patch := _last_area.get(key)) is None:
        patch = imagery.read(window, resolution, work)
        _last_area.clear()
        if imagery.stamp:
            _last_area[key] = patch
    return patch


class Finder:
    """Its methods block, and may be called from several threads. `area` is in the imagery's CRS."""

    def __init__(
        self,
        photo: api.PhotoInfo,
        imagery: Imagery,
        area: Extent,
        models: api.Models,
        footprints: FootprintSource | None,
    ) -> None:
        self.photo, self.imagery, self.models, self.footprints = photo, imagery, models, footprints
        self.area = checked(area, imagery)
        self.station = station_of(photo.camera, imagery)
        self._key = ""
        self._turn = threading.RLock()  # the imagery serves one thread at a time

    @property
    def download(self) -> Download | None:
        """What preparing the photo asks of a tile service; None for other imagery."""
        window, resolution = self._window()
        return self.imagery.download([window], resolution)

    def prepare(self, work: Work, ahead: bool = False) -> None:
        """Do all that does not depend on the click."""
        with self._turn:
            if not self._key:
                request = api.PrepareAhead if ahead else api.Prepare
                self._key = work.call(request(self._search(work)))

    def place(self, work: Work) -> Placing:
        """Where the whole photo lies. It is for the method `match` only."""
        with self._turn:
            return work.call(PlacePhoto(self._search(work)))

    def locate(self, click: api.Point, count: int, work: Work) -> Finding:
        check_click(self.photo, click)
        with self._turn:
            leads = None
            while leads is None:
                self.prepare(work)
                leads = work.call(api.Click(self._key, click, count))
                if leads is None:  # the engine has restarted, or made room for other photos
                    self._key = ""
            windows = [Extent(*lead.window) for lead in leads.ranked]
            patches = tuple(
                self.imagery.read(window, lead.resolution, work)
                for window, lead in zip(windows, leads.ranked)
            )
            outlines = work.call(api.DrawOutlines(leads, patches, self.models, count))
            return Finding(click, self.sited(outlines, windows, work), leads)

    def edit(self, candidate: Candidate, point: api.Point, add: bool, work: Work) -> Candidate:
        """Add the part of the imagery under `point` to an outline, or cut it out."""
        with self._turn:
            box, ground = Extent.around([*candidate.extent, *point]), self.imagery.ground
            metres = 2 * ground.sides_in_metres(box).max()
            window = ground.square_around(box.centre, metres)
            patch = self.imagery.read(window, metres / _EDIT_PIXELS, work)
            wkb = work.call(api.EditOutline(candidate.outline.wkb, point, add, patch, self.models))
            return self.sited([replace(candidate.outline, wkb=wkb)], [window], work)[0]

    def outline_at(self, point: api.Point, work: Work) -> Candidate:
        """The object at a place on the imagery, whatever the photo shows."""
        with self._turn:
            window = self.imagery.ground.square_around(point, TRACE_METRES)
            patch = self.imagery.read(window, TRACE_RESOLUTION, work)
            wkb = work.call(TraceRoof(patch, point, models=self.models))
            if wkb is None:
                raise InputError("No object stands out there; click the middle of it.")
            return self.sited([api.Outline(wkb, 1.0, point)], [window], work)[0]

    def _search(self, work: Work) -> api.PhotoSearch:
        photo, station = self.photo, self.station
        if photo.camera.position and not is_within_sight(self.station, self.area, self.imagery):
            longitude, latitude = photo.camera.position
            work.reporter.warn(
                f"The photo's position ({latitude:.4f}, {longitude:.4f}) is far from the search "
                f"area on {self.imagery.name}, so it is not used."
            )
            station = None
        return api.PhotoSearch(
            photo=photo.path,
            view=photo.view,
            camera=photo.camera,
            station=station,
            patch=_read_area(self.imagery, *self._window(), work),
            area=self.area,
            models=self.models,
            footprints=self._usable_footprints(work),
            is_view_known=photo.is_view_known,
        )

    def _usable_footprints(self, work: Work) -> Shapes:
        """Those in the area. A layer with none for miles is empty, or is in another CRS."""
        shapes = self._footprints_in([self.area], work).shapes
        if self.footprints is None or inspect(shapes, work).area.any():
            return shapes
        around = self.imagery.ground.square_around(self.area.centre, 2 * api.LONGEST_SEARCH_METRES)
        if not inspect(self._footprints_in([around], work).shapes, work).area.any():
            raise InputError(
                f"{self.footprints.name} has no polygons near the search area; check its CRS, "
                "or locate without it."
            )
        return shapes

    def _window(self) -> tuple[Extent, float]:
        """What to read of the imagery, and at which resolution."""
        ground = self.imagery.ground
        if self.models.method is api.Method.TROGEO:
            tile = ground.square_around(self.area.centre, api.TROGEO_TILE_METRES)
            return Extent.around([tile, self.area]), api.TROGEO_RESOLUTION
        return self.area, match_resolution(self.area, self.imagery)

    def _footprints_in(self, areas: Sequence[Extent], work: Work) -> Reading:
        if self.footprints is None or not areas:
            return Reading.unaligned(np.zeros(0, np.int64), Shapes.of([]), np.zeros(0, bool))
        return self.footprints.read_within(areas, self.imagery.crs, work)

    def sited(
        self, outlines: list[api.Outline], windows: list[Extent], work: Work
    ) -> list[Candidate]:
        """`windows` hold the outlines."""
        near, ground = self._footprints_in(windows, work), self.imagery.ground
        candidates = []
        for outline, site in zip(outlines, work.call(api.SiteOutlines(outlines, near.shapes))):
            source_id = None
            if self.footprints is not None and site.footprint is not None:
                source_id = self.footprints.source_id_of(int(near.ids[site.footprint]))
            area = float(site.area * abs(np.linalg.det(ground.jacobian(*site.centre))))
            lon_lat = ground.degrees(*site.centre)
            candidates.append(Candidate(outline, Extent(*site.bounds), area, lon_lat, source_id))
        return candidates
