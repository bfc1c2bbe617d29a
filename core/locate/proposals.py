"""The outlines that SAM offers for one lead, and how well each would answer the click."""

from dataclasses import dataclass

import numpy as np
import shapely

from ..api.locate import Basis, Lead
from ..geometry import iou
from ..imagery import GroundImage
from ..roofs.closeup import Sketch
from ..roofs.roof_map import LIKELY
from ..roofs.tracing import Tracer, outline_of
from ..vision.pictures import box_of

_SIDE, _CELLS = 256, 14  # of a lead's closeup, in pixels and in cells of features
_BOX_SIDE = 384
_SMALLEST_BUILDING_M2 = 12.0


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
    edges_touched: int

    @property
    def merit(self) -> float:
        """Favours a whole, compact thing that stands out and is seen in both pictures."""
        return float(
            self.quality
            + self.support
            + self.centrality
            + 0.22 * np.log(self.m2)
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

    def outline(self) -> shapely.Polygon:
        """In the imagery's CRS."""
        cues = self.cues
        is_building = self.lead.basis is Basis.ROOF or (
            cues is not None and cues.roof > LIKELY and cues.m2 > _SMALLEST_BUILDING_M2
        )
        if self.is_stand_in:
            return shapely.transform(self.sketch.shape, self.window.to_crs)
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
    boxed = [sketch for ring in rings for sketch in closeup.sketches(point, box_of(ring))]
    if lead.basis is Basis.BOX:
        return [Proposal(lead, sketch, window, image.resolution) for sketch in boxed]
    looks = tracer.looks(window, _CELLS)
    silhouettes = shapely.make_valid([shapely.Polygon(ring) for ring in rings])
    qualities = np.array([one.quality for one in lead.silhouettes])
    proposals = []
    for sketch in closeup.sketches(point) + [Sketch(s.shape, 0.7 * s.quality) for s in boxed]:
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
