"""The outlines that SAM offers for one lead, and how well each would answer the click."""

import functools
from dataclasses import dataclass, replace

import numpy as np
import shapely
import torch
from numpy.typing import NDArray
from torchvision.ops import nms

from ..api.locate import Basis, Lead
from ..geometry import iou
from ..imagery import GroundImage
from ..roofs.closeup import Sketch
from ..roofs.tracing import CLOSEUP_METRES, Tracer, outline_of
from ..vision.pictures import box_of

_SIDE, _CELLS = 256, 14  # of a lead's closeup, in pixels and in cells of features
_BOX_SIDE, _QUICK_SIDE = 384, 192
_PROMPTED = 0.7  # SAM is too sure of any mask that it was given a box for
_SAME_BOX = 0.8
_MUCH_LARGER, _SAME_PART = 1.3, 0.7  # a ratio of areas, and an IoU
_CREDIBLE = 0.7  # SAM's estimate of a mask's IoU
_WHOLE_WINDOW = 0.85  # of its side, both across and down
_WHOLENESS = 0.8  # the merit of lying evenly around a plausible part
_OFF_CENTRE = 0.25  # of the whole's side: how far from its middle a part counts for nothing
_LARGEST_USUAL_M2 = 20_000.0  # a stadium; being larger still is no merit
_BUILT, _SMALLEST_BUILDING_M2 = 0.4, 12.0  # the mean chance of roof, and the area


@dataclass(frozen=True)
class Cues:
    """What speaks for a sketch being the very thing that was clicked. Most run from 0 to 1.

    Attributes:
        quality: SAM's own estimate, lowered where a box told it the answer.
        agreement: the IoU with the silhouette that it most resembles.
        support: the same, times SAM's estimate of that silhouette.
        centrality: people click well inside the thing that they mean.
    """

    quality: float
    agreement: float
    support: float
    centrality: float
    m2: float
    solidity: float
    rectangularity: float
    roof: float
    roof_contrast: float
    distinctness: float
    edges_touched: float

    @property
    def merit(self) -> float:
        """Favours a whole, compact thing that stands out and is seen in both pictures."""
        return float(
            self.quality
            + self.support
            + self.centrality
            + 0.22 * np.log(min(self.m2, _LARGEST_USUAL_M2))
            + 0.5 * self.solidity
            + 0.7 * self.rectangularity
            + 0.6 * self.roof
            + 1.3 * self.roof_contrast
            + self.distinctness
            - 0.4 * self.edges_touched
        )


@dataclass(frozen=True)
class Proposal:
    """A sketch on `window`, which enlarges imagery of `resolution` metres a pixel."""

    lead: Lead
    sketch: Sketch
    window: GroundImage
    resolution: float
    merit: float = 0.0
    cues: Cues | None = None
    is_stand_in: bool = False  # a mere box around where the object should be

    @functools.cached_property
    def shape(self) -> shapely.Polygon:
        """As sketched, in the imagery's CRS."""
        return shapely.transform(self.sketch.shape, self.window.to_crs)

    @property
    def is_backdrop(self) -> bool:
        """Whether it is all the ground in the window, which SAM readily offers, and no object."""
        spans = np.ptp(np.reshape(self.sketch.shape.bounds, (2, 2)), axis=0)
        return not self.is_stand_in and bool(spans.min() > _WHOLE_WINDOW * len(self.window.valid))

    def outline(self) -> shapely.Polygon:
        """The same, as a cartographer would draw it."""
        if self.is_stand_in:
            return self.shape
        cues = self.cues
        is_building = self.lead.basis is Basis.ROOF or (
            cues is not None and cues.roof > _BUILT and cues.m2 > _SMALLEST_BUILDING_M2
        )
        return outline_of(self.sketch, self.window, self.resolution, is_building)


def propose(lead: Lead, image: GroundImage, tracer: Tracer) -> list[Proposal]:
    """`image` covers the lead's window."""
    if lead.basis is Basis.ROOF:
        closeup, ranked = tracer.around_point(image, np.array(lead.point))
        return [
            Proposal(lead, sketch, closeup.image, image.resolution, merit=-rank)
            for rank, sketch in enumerate(ranked)
        ]
    middle = np.reshape(lead.window, (2, 2)).mean(axis=0)
    window = image.square(middle, len(image.valid), _BOX_SIDE if lead.basis is Basis.BOX else _SIDE)
    closeup, point = tracer.closeup(window), window.to_pixels(np.array(lead.point))
    rings = [window.to_pixels(one.ring) for one in lead.silhouettes]
    boxed = [sketch for box in _distinct_boxes(rings) for sketch in closeup.sketches(point, box)]
    if lead.basis is Basis.BOX:
        return [Proposal(lead, sketch, window, image.resolution) for sketch in boxed]
    looks = tracer.looks(window, _CELLS)
    silhouettes = shapely.make_valid([shapely.Polygon(ring) for ring in rings])
    qualities = np.array([one.quality for one in lead.silhouettes])
    free, proposals = closeup.sketches(point), []
    if lead.frame is not None:
        frame = shapely.MultiPoint(window.to_pixels(lead.frame)).convex_hull
        boxed = [one for one in boxed if not any(_goes_on(one, whole, frame) for whole in free)]
    for sketch in free + [Sketch(one.shape, _PROMPTED * one.quality) for one in boxed]:
        appearance, overlaps = looks.appearance(sketch), iou(sketch.shape, silhouettes)
        cues = Cues(
            quality=sketch.quality,
            agreement=overlaps.max(initial=0),
            support=(overlaps * qualities).max(initial=0),
            centrality=sketch.centrality(point),
            m2=sketch.shape.area * window.resolution**2,
            solidity=sketch.solidity,
            rectangularity=sketch.rectangularity,
            roof=appearance.roof,
            roof_contrast=appearance.roof_contrast,
            distinctness=appearance.distinctness,
            edges_touched=closeup.edges_touched(sketch),
        )
        if cues.m2 <= lead.most_m2:
            proposals.append(Proposal(lead, sketch, window, image.resolution, cues.merit, cues))
    return proposals


def _goes_on(boxed: Sketch, whole: Sketch, frame: shapely.Polygon) -> bool:
    """Whether `boxed` is only the part of `whole` that the photo's frame let into its box."""
    is_larger = whole.shape.area > _MUCH_LARGER * boxed.shape.area
    return (
        is_larger
        and whole.quality > _CREDIBLE
        and bool(iou(whole.shape & frame, boxed.shape) > _SAME_PART)
    )


def propose_quickly(lead: Lead, image: GroundImage, tracer: Tracer) -> list[Proposal]:
    """For a less likely place: SAM alone, on a small window, with one prompt."""
    side: float = len(image.valid)
    if lead.basis is Basis.ROOF:
        side = min(side, CLOSEUP_METRES[0] / image.resolution)
    window = image.square(np.reshape(lead.window, (2, 2)).mean(axis=0), side, _QUICK_SIDE)
    surest = max(lead.silhouettes, key=lambda one: one.quality, default=None)
    box = box_of(window.to_pixels(surest.ring)) if surest else None
    return [
        Proposal(lead, sketch, window, image.resolution, sketch.quality + sketch.rectangularity)
        for sketch in tracer.closeup(window).sketches(window.to_pixels(np.array(lead.point)), box)
        if sketch.shape.area * window.resolution**2 <= lead.most_m2
    ]


def ranked(proposals: list[Proposal]) -> list[Proposal]:
    """Best first. A click in the middle of a thing often lands on a part of it, such as a
    skylight or a stadium's pitch, so what lies evenly around such a part gains merit."""
    parts = [
        one.shape
        for one in proposals
        if one.cues and one.cues.support > 0.3 and one.cues.centrality > 0.5
    ]

    def wholeness(shape: shapely.Polygon) -> float:
        gaps = [
            part.centroid.distance(shape.centroid) / np.sqrt(shape.area)
            for part in parts
            if part.area < 0.75 * shape.area and (part & shape).area > 0.85 * part.area
        ]
        return max(1 - min(gaps, default=np.inf) / _OFF_CENTRE, 0)

    judged = [
        replace(one, merit=one.merit + _WHOLENESS * wholeness(one.shape)) for one in proposals
    ]
    return sorted(judged, key=lambda one: -one.merit)


def _distinct_boxes(rings: list[NDArray[np.float64]]) -> list[NDArray[np.float64]]:
    """Of two that are nearly the same, the first."""
    boxes = np.reshape([box_of(ring) for ring in rings], (-1, 4))
    order = -torch.arange(len(boxes), dtype=torch.float64)
    return list(boxes[nms(torch.from_numpy(boxes), order, _SAME_BOX).numpy()])
