"""Where the roof of a tall building may lie: far along the line on which the low ones are off."""

from torch import Tensor

from . import gaussians

_TALL_OFFSET = 25.0  # metres, the deviation along that line
_ACROSS = 2.5  # metres, the deviation across it
_LONGEST_LEAN = 10.0  # metres; a longer common offset is one of georeferencing
_FAINT = 0.5  # square metres of offsets that show no direction


def tall_spread(mean: Tensor, spread: Tensor) -> Tensor:
    """A (3, n) covariance, from the (2, n) mean and (3, n) covariance of the offsets nearby."""
    is_lean = (-mean.square().sum(0) / _LONGEST_LEAN**2).exp()
    line = gaussians.elongation(spread + is_lean * gaussians.outer(mean))
    return gaussians.widened(_TALL_OFFSET**2 * line / (line[0] + line[2] + _FAINT), _ACROSS**2)
