"""Whether the best outline for a click can be called found."""

import numpy as np
import shapely

from ..api.locate import Basis, Doubt, Leads, View
from ..geometry import rasterise
from .proposals import Proposal

_LEAST_GAIN = 0.1  # from here on, the two pictures match at a place
_LEAST_AGREEMENT = 0.35
_CLEAR_WINNER = 0.5  # of a street photo's likelihood


def doubt_about(proposal: Proposal, leads: Leads) -> Doubt | None:
    """What speaks against this very outline, the photo as a whole being in no doubt."""
    lead = proposal.lead
    if proposal.is_stand_in:
        return Doubt.BOX
    if lead.basis is Basis.BOX:
        return None
    if leads.view is View.GROUND:
        is_clear = max(lead.score, _share_of_heat(proposal.outline(), leads)) >= _CLEAR_WINNER
        return None if is_clear else Doubt.SEVERAL
    if lead.gain < _LEAST_GAIN:
        return Doubt.PLACE
    return None if proposal.cues and proposal.cues.agreement >= _LEAST_AGREEMENT else Doubt.SHAPE


def _share_of_heat(shape: shapely.Polygon, leads: Leads) -> float:
    west, south, east, north = leads.heat_bounds
    step = np.array([east - west, south - north]) / leads.heat.shape[::-1]
    likelihood = np.square(leads.heat, dtype=float)
    inside = rasterise(shape.buffer(np.abs(step).min()), likelihood.shape, (west, north), step)
    return float(likelihood[inside].sum() / max(likelihood.sum(), 1))
