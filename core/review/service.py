"""The review's requests and who answers them."""

from ..api.review import FitGuide, FitOutline, FitPrior, Snap
from .edges import fit_outline
from .prior import fit_guide, fit_prior
from .snap import snap

HANDLERS = {Snap: snap, FitPrior: fit_prior, FitGuide: fit_guide, FitOutline: fit_outline}
