"""Where an outline lies, and on which of the existing footprints."""

import numpy as np
import shapely
from numpy.typing import NDArray

from ..align.outlines import polygons_of
from ..api.locate import Outline, Site, SiteOutlines
from ..engine.job import Job

# Footprints are often metres off the roofs, so a modest overlap is enough.
_LEAST_OVERLAP = 0.2


def site_outlines(request: SiteOutlines, job: Job) -> list[Site]:
    footprints = polygons_of(request.footprints)
    return [_site(outline, footprints) for outline in request.outlines]


def _site(outline: Outline, footprints: NDArray[np.object_]) -> Site:
    shape = shapely.from_wkb(outline.wkb)
    shared = shapely.area(shapely.intersection(footprints, shape))
    areas = shapely.area(footprints)
    # Where it covers several, as on a terrace, the one at its point is meant.
    meant = (shared > areas / 2) & shapely.contains_xy(footprints, *outline.point)
    eligible = meant if meant.any() else shared > _LEAST_OVERLAP * np.minimum(areas, shape.area)
    footprint = int((shared * eligible).argmax()) if eligible.any() else None
    return Site(shape.bounds, shape.centroid.coords[0], shape.area, footprint)


HANDLERS = {SiteOutlines: site_outlines}
