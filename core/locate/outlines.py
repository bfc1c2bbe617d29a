"""The SAM stage: from leads to outlines on the imagery, and the analyst's corrections."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
import shapely

from ..api.errors import InputError
from ..api.imagery import Patch
from ..api.locate import Lead, Outline, Point
from ..engine.job import Job
from ..geometry import iou, rasterise
from ..imagery import GroundImage, own_grid
from ..roofs.polygons import largest, tidy, trace
from ..roofs.squaring import regularise
from ..vision.pictures import box_of, ring_at
from ..vision.segmenters import Canvas, Mask, Network

# The least that a window is enlarged to. SAM's masks are a quarter of its input's size.
_SIDE, _RUNNER_UP_SIDE = 384, 224
_OTHER_EXTENT = 0.3  # the score of a lead's second-best extent, as a share of its best's
_SAME = 0.55  # outlines that overlap more than this are one candidate
_DEFAULT_BOX = 0.2  # of the window, when nothing tells the object's size
_BRUSH = 0.12  # of an outline's side: the edit where SAM finds no part to add or cut


def draw_outlines(
    leads: Sequence[Lead], patches: Sequence[Patch], network: Network | None, count: int, job: Job
) -> list[Outline]:
    """A lead may give several candidates, such as a pitch and the stadium around it."""
    kept: list[Outline] = []
    for number, (lead, patch) in enumerate(zip(leads, patches)):
        job.progress(number / len(leads), "Outlining")
        score, side = lead.score, _RUNNER_UP_SIDE if kept else _SIDE
        shapes = _shapes(lead, own_grid(patch), network, side, job)
        while len(kept) < count or score > kept[count - 1].score:
            if (shape := next(shapes, None)) is None:
                break
            if all(iou(shape, shapely.from_wkb(other.wkb)) < _SAME for other in kept):
                kept.append(Outline(shape.wkb, score, lead.point))
                kept.sort(key=lambda outline: -outline.score)
                score *= _OTHER_EXTENT
    return kept[:count]


def _shapes(
    lead: Lead, image: GroundImage, network: Network | None, side: int, job: Job
) -> Iterator[shapely.Polygon]:
    """A lead's outlines in the CRS, the best first."""
    if not image.valid.any():
        return
    point = image.to_pixels(np.array(lead.point))
    rings = [image.to_pixels(shape) for shape in lead.shapes]
    reach = _DEFAULT_BOX * len(image.valid)
    box = box_of(rings[0] if rings else point + np.array([[-reach], [reach]]))
    found = False
    if network is not None:
        canvas = Canvas(network, image.rgb, side, job)
        point, box = point * canvas.scale, box * np.tile(canvas.scale, 2)
        if lead.is_box:
            masks = canvas.predict([point], box=box, several=False)
        else:
            masks = _ranked(canvas, point, [ring * canvas.scale for ring in rings])
        for mask in masks:
            if not (shape := regularise(trace(mask.logits, point), 1, False)).is_empty:
                found = True
                yield shapely.transform(shape, lambda xy: image.to_crs(xy / canvas.scale))
        box /= np.tile(canvas.scale, 2)
    if not found:
        yield shapely.transform(shapely.box(*box), image.to_crs)


def _ranked(canvas: Canvas, point: np.ndarray, rings: list[np.ndarray]) -> list[Mask]:
    """SAM's answers to prompts of several sizes, with the likeliest whole object first."""
    # SAM is surer of any mask that it was given a box for.
    masks = [Mask(mask.logits, mask.quality + 0.1) for mask in canvas.predict([point])]
    for ring in rings[:2]:
        masks += canvas.predict([point], box=box_of(ring), several=False)
    expected = [rasterise(shapely.Polygon(ring), canvas.shape) for ring in rings]
    best, *others = sorted(masks, key=lambda mask: -_merit(mask, point, expected))
    # A vague mask that fills the window is the ground around the object.
    return [best, *(m for m in others if m.quality > 0.2 or m.inside.mean() < 0.25)]


def _merit(mask: Mask, point: np.ndarray, expected: list[np.ndarray]) -> float:
    """High for a sharp, compact mask that resembles the one in the photo; higher if larger."""
    if (ring := ring_at(mask.inside, point)) is None:
        return -np.inf
    inside, count = rasterise(shapely.Polygon(ring), mask.logits.shape), np.count_nonzero
    area = count(inside)
    agreement = max((count(inside & e) / count(inside | e) for e in expected), default=0)
    solidity = min(area / cv2.contourArea(cv2.convexHull(np.float32(ring))), 1)
    box = box_of(ring)
    edges_touched = count(box[:2] < 2) + count(box[2:] > np.subtract(inside.shape[::-1], 2))
    return float(
        mask.quality
        + 0.25 * mask.stability
        + 0.4 * np.log(area / inside.size)
        + 0.3 * agreement
        + 0.6 * solidity
        - 0.3 * edges_touched
    )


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
    part = next(
        (p for p in parts if p.contains(target) and _is_modest(p, shape, add)),
        target.buffer(_BRUSH * np.sqrt(shape.area), cap_style="square"),
    )
    edited = tidy(shape | part if add else shape - part.buffer(1))
    if edited.is_empty:
        return wkb
    pieces = shapely.get_parts(edited)
    if not add:  # without the crumbs that a cut leaves
        edited = shapely.union_all(pieces[shapely.area(pieces) > 0.05 * largest(edited).area])
    return shapely.transform(edited, lambda xy: image.to_crs(xy / canvas.scale)).wkb


def _is_modest(part: shapely.Polygon, shape: shapely.Geometry, add: bool) -> bool:
    return (part - shape).area < 3 * shape.area if add else (part & shape).area < 0.75 * shape.area
