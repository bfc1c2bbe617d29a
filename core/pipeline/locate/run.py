"""A run of Locate without a person: one photo and its clicks, from sources to rows of a result."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...api.errors import InputError
from ...api.locate import OpenPhoto, PhotoInfo, Point, View
from ..extent import Extent
from ..imagery import Imagery
from ..work import Work
from .area import around_camera
from .finder import Candidate, Finder, Finding, check_click

AUTO = "auto"
CANDIDATES, MOST_CANDIDATES = 3, 10  # for each click
# What each field holds. `rp_src_id` comes last, with the type of the footprints' id.
FIELD_TYPES: dict[str, type] = {
    "rp_click": int,
    "rp_rank": int,
    "rp_score": float,
    "rp_verdict": str,
    "rp_area_m2": float,
    "rp_lon": float,
    "rp_lat": float,
    "rp_photo": str,
    "rp_px": float,
    "rp_py": float,
    "rp_view": str,
    "rp_method": str,
}
Row = tuple[Candidate, dict[str, object]]  # with the value of each field


def parse_clicks(text: str) -> list[Point]:
    try:
        pairs = [pair.split(",") for pair in text.strip().strip(";").split(";")]
        return [(float(x), float(y)) for x, y in pairs]
    except ValueError:
        raise InputError("Give the clicks in pixels as x,y;x,y, such as 410,275;80,96.") from None


def open_clicked_photo(path: str, view: str, clicks: Sequence[Point], work: Work) -> PhotoInfo:
    """`view` is AUTO, or overrules the photo's own."""
    photo = work.call(OpenPhoto(str(Path(path).absolute())))
    for click in clicks:
        check_click(photo, click)
    return photo if view == AUTO else replace(photo, view=View(view), is_view_known=True)


def default_area(photo: PhotoInfo, imagery: Imagery, work: Work) -> Extent:
    """Around the camera, or else all of the imagery."""
    area = around_camera(photo.camera, photo.view, imagery)
    if area is None and photo.camera.position:
        work.reporter.warn(f"The photo's position is off {imagery.name}; searching all of it.")
    return area or imagery.extent


def locate_clicks(finder: Finder, clicks: Sequence[Point], count: int, work: Work) -> list[Row]:
    """Up to `count` candidates for each click, best first."""
    if download := finder.download:
        work.reporter.inform(download.notice(finder.imagery.name))
    rows = []
    for number, click in enumerate(clicks, 1):
        finding = finder.locate(click, count, work)
        if number == 1:
            view, method = finding.leads.view, finder.models.method
            work.reporter.inform(f"View: {view.value}. Method: {method.value}.")
        if finding.doubt:
            work.reporter.warn(f"Click {number}: {finding.doubt.value}.")
        for rank, candidate in enumerate(finding.candidates, 1):
            rows.append((candidate, field_values(finder, finding, candidate, number, rank)))
    return rows


def field_values(
    finder: Finder, finding: Finding, candidate: Candidate, click: int, rank: int
) -> dict[str, object]:
    return {
        "rp_click": click,
        "rp_rank": rank,
        "rp_score": candidate.outline.score,
        "rp_verdict": candidate.outline.verdict.value,
        "rp_area_m2": candidate.area_m2,
        "rp_lon": candidate.lon_lat[0],
        "rp_lat": candidate.lon_lat[1],
        "rp_photo": finder.photo.path,
        "rp_px": finding.click[0],
        "rp_py": finding.click[1],
        "rp_view": finding.leads.view.value,
        "rp_method": finder.models.method.value,
        "rp_src_id": candidate.source_id,
    }
