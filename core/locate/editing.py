"""The analyst's corrections to an outline: a part added, or a part cut out."""

import numpy as np
import shapely

from ..api.errors import InputError
from ..api.imagery import Patch
from ..api.locate import Point
from ..engine.job import Job
from ..imagery import own_grid
from ..roofs.polygons import largest, tidy, trace
from ..roofs.squaring import regularise
from ..vision.segmenters import Canvas, Network

_SIDE = 384  # the least that a window is enlarged to
_BRUSH = 0.12  # of an outline's side: the edit where SAM finds no part to add or cut
_CRUMB = 0.05  # of the largest piece


def edit_outline(
    wkb: bytes, place: Point, add: bool, patch: Patch, network: Network | None, job: Job
) -> bytes:
    if network is None:
        raise InputError("Editing needs a segmenter; choose SAM 2.1 under Models.")
    whole = shapely.from_wkb(wkb)
    hit = [piece for piece in shapely.get_parts(whole) if piece.contains(shapely.Point(place))]
    if bool(hit) == add:
        return wkb
    if hit and hit[0].area < largest(whole).area:  # a lesser, detached piece goes as a whole
        return (whole - hit[0]).wkb
    image = own_grid(patch)
    canvas = Canvas(network, image.rgb, _SIDE, job)
    shape = shapely.transform(whole, lambda xy: image.to_pixels(xy) * canvas.scale)
    point = image.to_pixels(np.array(place)) * canvas.scale
    target = shapely.Point(point)
    masks = sorted(canvas.predict([point]), key=lambda mask: -mask.quality)
    if not add:  # SAM would often take the whole object, so also tell it what should stay
        core = shapely.get_coordinates(shape.buffer(-_BRUSH * np.sqrt(shape.area)))
        if len(core):
            masks += canvas.predict([point], [core[np.hypot(*(core - point).T).argmax()]])
    parts = [trace(mask.logits, point) for mask in masks]
    brush = _BRUSH * (np.sqrt(shape.area) or _SIDE / 2)
    part = next(
        (p for p in parts if p.contains(target) and _is_modest(p, shape, add)),
        target.buffer(brush, cap_style="square"),
    )
    edited = tidy(shape | part if add else shape - part.buffer(1))
    if edited.is_empty:
        return wkb
    pieces = shapely.get_parts(edited)
    if not add:  # without the crumbs that a cut leaves
        pieces = pieces[shapely.area(pieces) > _CRUMB * largest(edited).area]
    edited = shapely.union_all([regularise(piece, 1, is_building=False) for piece in pieces])
    return shapely.transform(edited, lambda xy: image.to_crs(xy / canvas.scale)).wkb


def _is_modest(part: shapely.Polygon, shape: shapely.Geometry, add: bool) -> bool:
    if shape.is_empty:  # the analyst is starting again
        return True
    return (part - shape).area < 3 * shape.area if add else (part & shape).area < 0.75 * shape.area
