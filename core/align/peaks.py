"""The coarse level: each group's whole surface, reduced to its best peaks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ..engine.job import Job
from .edge_maps import doubled
from .gaussians import moments
from .outlines import Edges
from .surfaces import correlate

_PEAKS_PER_METRE = 1.6  # of the largest shift
_FEWEST_PEAKS, _MOST_PEAKS = 8, 96
_SHARPNESS = 3.0  # of a peak's likelihood, per deviation of its surface
_RIGHT_ANGLED = 0.6  # 1 for a rectangle, 0 for a circle
_WINDOW = 2  # pixels around a peak that belong to it


@dataclass(frozen=True)
class Peaks:
    """Tensors end in (groups, peaks), best first, in pixels of the coarse level.

    Attributes:
        pixel: (2, ...) whole-pixel offsets.
        offset, spread: (2, ...) and (3, ...), the mean and covariance of the likelihood around it.
        breadth: log of the likelihood around it, relative to the peak's own.
        height: mean edge strength across the outline, from -1 to 1; -inf for a missing peak.
        floor, deviation: (groups, 1), the mean and deviation of the whole surface.
    """

    pixel: Tensor
    offset: Tensor
    spread: Tensor
    breadth: Tensor
    height: Tensor
    floor: Tensor
    deviation: Tensor

    def rows(self, groups: slice) -> "Peaks":
        return Peaks(*(tensor[..., groups, :] for tensor in vars(self).values()))


def peak_count(max_shift: float) -> int:
    return int(np.clip(round(_PEAKS_PER_METRE * max_shift), _FEWEST_PEAKS, _MOST_PEAKS))


def find_peaks(maps: Tensor, edges: Edges, radius: float, count: int, job: Job) -> Peaks:
    """Search `radius` pixels around each owner of `edges`, on (2, height, width) edge maps."""
    reach = int(radius) + 1
    side = 2 * reach + 1
    grid, window = square_grid(reach, maps.device), square_grid(_WINDOW, maps.device)
    outside = torch.where(grid.float().norm(dim=0) <= radius, 0, -10.0).view(side, side)[1:-1, 1:-1]
    around = window[1] * side + window[0]

    batches = []
    for owners, surfaces in _surfaces(maps, edges, reach, job):
        flat = surfaces.flatten(1)
        height, index = _highest_maxima(flat.view(-1, side, side), outside, count)
        nearby = (index[..., None] + around).clamp_(0, side**2 - 1)
        nearby = flat.gather(1, nearby.flatten(1)).view(nearby.shape)
        statistics = flat.mean(1, keepdim=True), flat.square().mean(1, keepdim=True)
        batches.append((torch.as_tensor(owners), height, index, nearby, *statistics))
    groups, *columns = (torch.cat(column) for column in zip(*batches))
    height, index, nearby, floor, power = (column[groups.argsort()] for column in columns)

    deviation = (power - floor**2).clamp(min=1e-8).sqrt()
    drop = (nearby - height[..., None]) * (_SHARPNESS / deviation[..., None])
    likelihood = drop.clamp_(-20, 0).exp_()
    mass = likelihood.sum(-1)
    centre, spread = moments(likelihood / mass[..., None], window.float())
    pixel = grid[:, index]
    height = torch.where(height > -5, height, -torch.inf)
    return Peaks(pixel, pixel + centre, spread, mass.log(), height, floor, deviation)


def _surfaces(
    maps: Tensor, edges: Edges, reach: int, job: Job
) -> Iterator[tuple[np.ndarray, Tensor]]:
    """The mean edge strength across each outline.

    The doubled normals of a right-angled outline all lie on one line, so for most buildings one
    blend of the two maps does the work of both.
    """
    directions = doubled(torch.from_numpy(edges.normals)).numpy() @ [1, 1j]
    shares = edges.lengths / edges.sums(edges.lengths)[edges.owner]
    fourfold = shares * directions**2
    squareness = edges.sums(fourfold.real) + 1j * edges.sums(fourfold.imag)
    for square in (True, False):
        chosen = (abs(squareness) >= _RIGHT_ANGLED) == square
        owners, some = np.flatnonzero(chosen), edges[chosen[edges.owner]]
        if not len(owners):
            continue
        some = replace(some, owner=np.searchsorted(owners, some.owner))
        rim = some.dense_points(1.5)
        weights = doubled(torch.from_numpy(rim.normals)).numpy()
        weights *= (rim.lengths / some.sums(some.lengths)[rim.owner])[:, None]
        mix = None
        if square:
            angles = np.angle(squareness[owners]) / 2
            mix = np.column_stack([np.cos(angles), np.sin(angles)])
            weights = np.einsum("nc,nc->n", weights, mix.take(rim.owner, 0))[:, None]
        for batch, surfaces in correlate(maps, rim, weights, reach, job, mix):
            yield owners[batch], surfaces


def square_grid(reach: int, device: torch.device) -> Tensor:
    """The (2, n) whole x and y up to `reach`, row by row."""
    steps = torch.arange(-reach, reach + 1, device=device)
    return torch.cartesian_prod(steps, steps).T.flip(0)


def _highest_maxima(surfaces: Tensor, penalty: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Heights and flat indices of the best local maxima; filler is far below -1."""
    side = surfaces.shape[-1]
    # Shifted maxima are several times faster than max_pool2d on a CPU.
    rows = torch.maximum(torch.maximum(surfaces[:, :-2], surfaces[:, 2:]), surfaces[:, 1:-1])
    highest = torch.maximum(torch.maximum(rows[..., :-2], rows[..., 2:]), rows[..., 1:-1])
    inner = surfaces[:, 1:-1, 1:-1]
    marked = torch.add(inner, (inner - highest).sign_(), alpha=10).add_(penalty).flatten(1)
    if marked.shape[1] < count:
        marked = torch.nn.functional.pad(marked, (0, count), value=-10)
    height, index = marked.topk(count)
    index = (index // (side - 2) + 1) * side + index % (side - 2) + 1
    return height, index.clamp_(max=side**2 - 1)
