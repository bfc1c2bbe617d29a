"""Placing a folder of photos, and linking each to the footprints that it shows."""

from __future__ import annotations

import collections
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...api import locate as api
from ...api.errors import InputError
from ...api.imagery import Patch
from ...api.placements import Glimpse, PhotoVerdict, Placement, PlacePhoto, Placing, SeeFootprints
from ..extent import Extent
from ..imagery import Imagery
from ..sources import FootprintSource
from ..work import Reporter, Work
from .area import around_camera, checked, station_of
from .finder import match_resolution
from .journal import Journal, recall, record

PHOTO_FIELD_TYPES: dict[str, type] = {"rp_photo": str, "rp_verdict": str, "rp_problem": str}
# `rp_src_id` comes last, with the type of the footprints' id.
LINK_FIELD_TYPES: dict[str, type] = {
    "rp_photo": str,
    "rp_px": float,
    "rp_py": float,
    "rp_score": float,
}
_MOST_WIDENING = 1.3  # of the side of a photo's search area, for sharing it with others


@dataclass(frozen=True)
class PlacedPhoto:
    path: Path
    placing: Placing
    problem: str = ""  # why it failed

    def field_values(self) -> dict[str, object]:
        values = str(self.path), self.placing.verdict.value, self.problem or None
        return dict(zip(PHOTO_FIELD_TYPES, values))


@dataclass(frozen=True)
class Link:
    """A footprint in a photo."""

    source_id: object
    glimpse: Glimpse

    def field_values(self, photo: Path) -> dict[str, object]:
        values = str(photo), *self.glimpse.middle, self.glimpse.quality
        return {**dict(zip(LINK_FIELD_TYPES, values)), "rp_src_id": self.source_id}


@dataclass
class _Group:
    """Photos that are searched for on the same ground, which is then encoded only once."""

    area: Extent
    widest: float  # that its longer side may become
    photos: list[Path] = field(default_factory=list)


class _WithoutProgress(Reporter):
    """The steps of each photo would bury the count of photos."""

    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter

    def is_cancelled(self) -> bool:
        return self._reporter.is_cancelled()

    def warn(self, text: str) -> None:
        self._reporter.warn(text)


class PhotoSurvey:
    """`area` is for photos without a position on the imagery; `journal` is a folder for a cache."""

    def __init__(self, imagery: Imagery, area: Extent, models: api.Models, journal: Path) -> None:
        self.imagery, self._area, self._models, self._journal = imagery, area, models, journal

    def place(self, photos: Sequence[Path], work: Work) -> Iterator[PlacedPhoto]:
        """Each photo as it is done. One that fails does not stop the rest."""
        cameras = work.stage("Reading the photos", 0, 0).call(api.ReadCameras([*map(str, photos)]))
        groups, imagery = self._grouped(photos, cameras), self.imagery
        # A missing model is the run's failure, and not each photo's.
        work.stage("Loading the model", 0, 0).call(api.LoadModels(self._models))
        areas = [group.area for group in groups if not _refusal(group.area, imagery)]
        if areas and (download := imagery.download(areas, match_resolution(areas[0], imagery))):
            work.reporter.inform(download.notice(imagery.name))
        done, quiet = 0, replace(work, reporter=_WithoutProgress(work.reporter))
        for group in groups:
            if refusal := _refusal(group.area, imagery):
                yield from (_failed(photo, refusal) for photo in group.photos)
                done += len(group.photos)
                continue
            area = checked(group.area, imagery)
            patch = imagery.read(area, match_resolution(area, imagery), work)
            journal = Journal(self._journal, patch)
            for photo in group.photos:
                work.stage(f"Placing photo {done + 1} of {len(photos)}", done / len(photos), 1)
                yield self._place(photo, area, patch, journal, quiet)
                done += 1

    def _grouped(self, photos: Sequence[Path], cameras: list[api.Camera]) -> list[_Group]:
        groups: list[_Group] = []
        unpositioned = _Group(self._area, 0)
        for photo, camera in zip(photos, cameras):
            seen = around_camera(camera, api.View.DRONE, self.imagery)
            area = seen and seen.intersection(self.imagery.extent)
            if seen is None or area is None:
                unpositioned.photos.append(photo)
                continue
            widest = _MOST_WIDENING * seen.size.max()
            for group in reversed(groups):
                joined = Extent.around([group.area, area])
                if joined.size.max() <= min(widest, group.widest) and self._can_search(joined):
                    group.area, group.widest = joined, min(widest, group.widest)
                    group.photos.append(photo)
                    break
            else:
                groups.append(_Group(area, widest, [photo]))
        return [group for group in (*groups, unpositioned) if group.photos]

    def _can_search(self, area: Extent) -> bool:
        return not _refusal(area, self.imagery)

    def _place(
        self, path: Path, area: Extent, patch: Patch, journal: Journal, work: Work
    ) -> PlacedPhoto:
        try:
            entry = journal.entry_for(path)
            if (placing := recall(entry)) is None:
                photo = work.call(api.OpenPhoto(str(path)))
                search = api.PhotoSearch(
                    photo=photo.path,
                    view=photo.view,
                    camera=photo.camera,
                    station=station_of(photo.camera, self.imagery),
                    patch=patch,
                    area=area,
                    models=self._models,
                    is_view_known=photo.is_view_known,
                )
                placing = work.call(PlacePhoto(search))
                record(entry, placing)
        except InputError as error:
            return _failed(path, str(error))
        return PlacedPhoto(path, placing)


def links_of(
    placement: Placement, footprints: FootprintSource, imagery: Imagery, work: Work
) -> list[Link]:
    near = footprints.read_within([Extent(*placement.bounds)], imagery.crs, work)
    (glimpses,) = work.call(SeeFootprints([placement], near.shapes))
    return [Link(footprints.source_id_of(int(near.ids[one.footprint])), one) for one in glimpses]


def place_and_link(
    survey: PhotoSurvey, photos: Sequence[Path], footprints: FootprintSource | None, work: Work
) -> tuple[list[PlacedPhoto], list[tuple[dict[str, object], api.Point]]]:
    """A run without a person: the photos in order, and each link's fields and place."""
    placed = sorted(survey.place(photos, work), key=lambda photo: photo.path)
    links = []
    for photo in placed:
        if photo.problem:
            work.reporter.warn(f"{photo.path.name} was not placed: {photo.problem}")
        if footprints is not None and (placement := photo.placing.placement) is not None:
            for link in links_of(placement, footprints, survey.imagery, work):
                if place := placement.place_of(link.glimpse.middle):
                    links.append((link.field_values(photo.path), place))
    work.reporter.inform(tally([photo.placing.verdict for photo in placed]))
    return placed, links


def tally(verdicts: Sequence[PhotoVerdict]) -> str:
    counts = collections.Counter(verdicts)
    found = counts.pop(PhotoVerdict.FOUND, 0)
    others = "; ".join(f"{verdict.value}: {count}" for verdict, count in counts.items())
    return f"Placed {found} of {len(verdicts)} photos{f' ({others})' if others else ''}."


def _failed(photo: Path, problem: str) -> PlacedPhoto:
    return PlacedPhoto(photo, Placing(PhotoVerdict.FAILED), problem)


def _refusal(area: Extent, imagery: Imagery) -> str:
    """Why an area cannot be searched, if it cannot."""
    try:
        checked(area, imagery)
    except InputError as error:
        return str(error)
    return ""
