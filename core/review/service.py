"""The review's requests and who answers them."""

from ..api.review import FitPrior, Snap
from .prior import fit_prior
from .snap import snap

HANDLERS = {Snap: snap, FitPrior: fit_prior}
