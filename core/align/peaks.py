"""Each group's whole surface, reduced to its best peaks."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from ..engine.job import Job
from .edge_maps import FULL_STRENGTH
from .gaussians import moments
from .outlines import Edges, Indices
from .surfaces import edge_surfaces

_SHARPNESS = 2.5  # of a peak's log-likelihood, per deviation of its surface
_PEAK_REACH = 2  # pixels around a peak that belong to it
_NOT_A_PEAK = -1e4
_BLANK = 2e-4  # a surface that varies less than this comes from imagery of one colour
# From owners and (2, n) offsets in pixels, to (owners, n) or (n,) log-likelihoods.
Preference = Callable[[Indices, Tensor], Tensor]


@dataclass(frozen=True)
class Peaks:
    """Tensors end in (groups, peaks), and are in pixels.

    Attributes:
        offset, spread: (2, ...) and (3, ...), the mean and covariance of the likelihood around it.
        breadth: log of the square pixels that this likelihood covers.
        height: mean edge strength across the outline, from -1 to 1.
        prominence: deviations above the mean of the whole surface; -inf for a missing peak.
    """

    offset: Tensor
    spread: Tensor
    breadth: Tensor
    height: Tensor
    prominence: Tensor


def find_peaks(
    maps: Tensor, edges: Edges, radius: float, count: int, prefer: Preference, job: Job
) -> Peaks:
    """Search `radius` pixels around each owner of `edges`, on (2, height, width) edge maps."""
    reach = int(radius) + 1
    side = 2 * reach + 1
    inner, window = square_grid(reach - 1, maps.device), square_grid(_PEAK_REACH, maps.device)
    outside = _NOT_A_PEAK * (inner.float().norm(dim=0) > radius)
    inner_cells = (inner[1] + reach) * side + inner[0] + reach
    around = window[1] * side + window[0]

    batches = []
    for owners, surfaces in edge_surfaces(maps, edges, reach, job):
        flat = surfaces.flatten(1)
        floor = flat.mean(1, keepdim=True)
        flat = flat - floor
        deviation = flat.square().mean(1, keepdim=True).sqrt_().clamp_(min=1e-6)
        flat *= _SHARPNESS / deviation
        merit = only_maxima(flat.view(-1, side, side)).add_(prefer(owners, inner) + outside)
        merit, index = highest(merit, count)
        cells = (inner_cells[index][..., None] + around).clamp_(0, side**2 - 1)
        nearby = flat.gather(1, cells.flatten(1)).view(cells.shape)
        batches.append((torch.as_tensor(owners), merit, index, nearby, floor, deviation))
    groups, *columns = (torch.cat(column) for column in zip(*batches))
    merit, index, nearby, floor, deviation = (column[groups.argsort()] for column in columns)

    top = nearby[..., len(around) // 2]
    likelihood = (nearby - top[..., None]).clamp_(-20, 0).exp_()
    mass = likelihood.sum(-1)
    centre, spread = moments(likelihood / mass[..., None], window.float())
    prominence = top / _SHARPNESS
    height = (floor + prominence * deviation) / FULL_STRENGTH
    real = merit.isfinite() & (deviation > _BLANK * FULL_STRENGTH)
    offset = inner[:, index] + centre
    return Peaks(offset, spread, mass.log(), height, prominence.where(real, -torch.inf))


def square_grid(reach: int, device: torch.device) -> Tensor:
    """The (2, n) whole x and y up to `reach`, row by row."""
    steps = torch.arange(-reach, reach + 1, device=device)
    return torch.cartesian_prod(steps, steps).T.flip(0)


def only_maxima(surfaces: Tensor) -> Tensor:
    """(n, side, side) without their border and flattened, with all but local maxima far lower."""
    # Shifted maxima are several times faster than max_pool2d on a CPU.
    rows = torch.maximum(torch.maximum(surfaces[:, :-2], surfaces[:, 2:]), surfaces[:, 1:-1])
    largest = torch.maximum(torch.maximum(rows[..., :-2], rows[..., 2:]), rows[..., 1:-1])
    inner = surfaces[:, 1:-1, 1:-1]
    return torch.add(inner, largest.sub_(inner).sign_(), alpha=_NOT_A_PEAK).flatten(1)


def highest(maxima: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The (n, count) best of what `only_maxima` gave and their indices; -inf if there are fewer."""
    cells = maxima.shape[1]
    if cells < count:
        maxima = torch.nn.functional.pad(maxima, (0, count), value=_NOT_A_PEAK)
    values, index = maxima.topk(count)
    return values.where(values > _NOT_A_PEAK / 2, -torch.inf), index.clamp_(max=cells - 1)
