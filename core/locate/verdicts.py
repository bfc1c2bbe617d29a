"""Whether the best outline for a click can be called found."""

import numpy as np
import shapely

from ..api.locate import Basis, Doubt, Leads, View
from ..geometry import iou, rasterise
from ..roofs.roof_map import LIKELY
from .proposals import Proposal

_LEAST_GAIN = 0.1  # from here on, the two pictures match at a place
_LEAST_AGREEMENT, _LEAST_CENTRALITY = 0.4, 0.1
_ANOTHER_THING = 0.3  # the IoU below which two outlines are not versions of one object
_CLEAR_MERIT = 0.3
_CLEAR_POSE = 0.8  # the chance that the photo lies here
_CLEAR_RAY = 0.6  # the share of a street photo's rays


def doubt_about(proposal: Proposal, rivals: list[Proposal], leads: Leads) -> Doubt | None:
    """What speaks against this very outline, the photo as a whole being in no doubt."""
    lead, cues = proposal.lead, proposal.cues
    if proposal.is_stand_in:
        return Doubt.BOX
    if lead.basis is Basis.BOX:
        return None
    if leads.view is View.GROUND:
        is_footprint = bool(lead.silhouettes)  # which may lie some way off its roof
        if is_footprint and cues and cues.agreement < _LEAST_AGREEMENT / 2:
            return Doubt.SHAPE
        share = lead.score if is_footprint else _share_of_heat(proposal.shape, leads)
        return None if share >= _CLEAR_RAY else Doubt.SEVERAL
    if lead.score < _CLEAR_POSE:
        return Doubt.SEVERAL
    has_gone = cues is not None and lead.roof > LIKELY and cues.roof < LIKELY / 2
    if lead.gain < _LEAST_GAIN or has_gone:
        return Doubt.PLACE
    if not cues or cues.agreement < _LEAST_AGREEMENT or cues.centrality < _LEAST_CENTRALITY:
        return Doubt.SHAPE
    close = [rival.shape for rival in rivals if rival.merit > proposal.merit - _CLEAR_MERIT]
    return Doubt.EXTENT if (iou(proposal.shape, np.array(close)) < _ANOTHER_THING).any() else None


def _share_of_heat(shape: shapely.Polygon, leads: Leads) -> float:
    west, south, east, north = leads.heat_bounds
    step = np.array([east - west, south - north]) / leads.heat.shape[::-1]
    likelihood = np.square(leads.heat, dtype=float)
    inside = rasterise(shape.buffer(np.abs(step).min()), likelihood.shape, (west, north), step)
    return float(likelihood[inside].sum() / max(likelihood.sum(), 1))
