"""How far a district is off: all its outlines, moved as one over the whole reach.

One house fits many roofs, but the pattern of a few streets fits in one place.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.spatial import KDTree
from torch import Tensor

from ..api.align import Survey
from ..engine.job import Job
from .edge_maps import EdgeMaps, poolings
from .field import log_prior
from .outlined import OutlinedImage
from .outlines import Edges, Floats, Indices, centres, run_starts
from .peaks import highest, only_maxima, square_grid
from .surfaces import edge_surfaces

PEAKS = 6
_BACKGROUND_REACH = 4  # pixels; a peak counts by how far it stands above the mean within this
_NOISE_REACH = 30  # pixels over which the surface's deviation is taken
_OUTLIER = 3.0  # deviations beyond which a peak does not add to the noise around it
# A peak's log-likelihood ratio grows by _SLOPE for each deviation above _CHANCE_HEIGHT.
_SLOPE, _CHANCE_HEIGHT = 2.0, 3.0
_HIGHEST_SCORE = 24.0
# Log-odds per share of the highest peak's height: for the root of each building, and at most.
_CONTRAST, _MOST_CONTRAST = 5.0, 32.0
_SAME_HEIGHT = 0.95  # of the highest peak; the rest of the difference comes from the pixel grid
# A second peak comes from beyond a seam if it is high, no repeat, and some metres from the first.
_SECOND_HEIGHT, _SECOND_REPEATS, _SECOND_STEP, _SECOND_BUILDINGS = 5.5, 0.15, 8.0, 6
_REGULAR = 0.4  # with such repeats, any second peak may be an echo of the first
_SAME_PLACE = 2.5  # metres between the middles of a moved building and of one that it lands on


def survey(
    outlined: OutlinedImage, maps: EdgeMaps, districts: Indices, reach: float, job: Job
) -> Survey:
    """`districts` is (groups,), and `reach` in metres."""
    pooling = poolings(outlined.image.resolution)[1]
    to_ground = outlined.image.to_ground * pooling
    edges = outlined.edges.scaled(1 / pooling)
    edges = Edges(edges.start, edges.end, districts[edges.owner])
    radius = int(reach / (pooling * outlined.image.resolution)) + 1
    grid = square_grid(radius, job.device).T.cpu().numpy() @ to_ground.T
    lengths = np.hypot(*grid.T)
    log_odds = np.where(lengths < lengths[radius] * 1.01, log_prior(lengths), -np.inf)
    preference = torch.as_tensor(log_odds, dtype=torch.float32, device=job.device)

    offsets = np.zeros((districts[-1] + 1, PEAKS, 2), np.float32)
    heights = np.zeros(offsets.shape[:2], np.float32)
    for owners, surfaces in edge_surfaces(maps.pooled[pooling], edges, radius + 1, job):
        relief = _standardised(surfaces)
        merit, index = highest(_SLOPE * only_maxima(relief) + preference, PEAKS)
        summits = _summits(relief, index).where(merit.isfinite(), -torch.inf)
        offsets[owners] = grid[index.cpu().numpy()]
        heights[owners] = summits.cpu().numpy()
    middles = outlined.image.to_pixels(centres(outlined.polygons)) @ outlined.image.to_ground.T
    return _weighed(offsets, heights, np.split(middles, run_starts(districts[outlined.groups])[1:]))


def _weighed(
    offsets: NDArray[np.float32], heights: NDArray[np.float32], middles: list[Floats]
) -> Survey:
    """From (districts, peaks, 2) offsets, their heights, and each district's buildings' middles."""
    buildings = np.array([len(own) for own in middles])
    scores = _scores(heights, buildings)
    log_odds = scores + log_prior(np.linalg.norm(offsets, axis=-1))
    order = np.arange(len(offsets))[:, None], np.argsort(-log_odds, axis=1, kind="stable")
    offsets, heights, scores = offsets[order], heights[order], scores[order]
    steps = offsets - offsets[:, :1]
    repeats = np.array([_repeats(*pair) for pair in zip(middles, steps)], np.float32)
    repeats[:, 0] = repeats[:, 1:].max(axis=1)

    beyond_seam = (heights > _SECOND_HEIGHT) & (repeats < _SECOND_REPEATS)
    beyond_seam &= ((buildings >= _SECOND_BUILDINGS) & (repeats[:, 0] < _REGULAR))[:, None]
    beyond_seam &= np.linalg.norm(steps, axis=-1) > _SECOND_STEP
    second = offsets[np.arange(len(offsets)), beyond_seam.argmax(axis=1)]
    second[~beyond_seam.any(axis=1)] = np.nan
    likeliest = offsets[:, 0] * (log_odds.max(axis=1, keepdims=True) > 0)
    return Survey(offsets, scores.astype(np.float32), repeats, buildings, second, likeliest)


def _summits(surfaces: Tensor, index: Tensor) -> Tensor:
    """The heights between pixels of the (n, peaks) maxima that `highest` gave, by parabolas."""
    side, flat = surfaces.shape[-1], surfaces.flatten(1)
    cell = (index // (side - 2) + 1) * side + index % (side - 2) + 1
    heights = top = flat.gather(1, cell)
    for step in (1, side):
        before, after = flat.gather(1, cell - step), flat.gather(1, cell + step)
        heights = heights + (after - before) ** 2 / (8 * (2 * top - before - after)).clamp(min=1e-6)
    return heights


def _standardised(surfaces: Tensor) -> Tensor:
    """(n, side, side) in deviations above their surroundings."""
    smooth = (_box_mean(surfaces, 1) + surfaces) / 2
    relief = smooth - _box_mean(smooth, _BACKGROUND_REACH)
    power = relief.square()
    overall = power.mean((1, 2), keepdim=True).clamp(min=1e-6)
    # Where outlines slide off the imagery the surface is flat, so take its noisiest part.
    nearby = _box_mean(power.minimum(_OUTLIER**2 * overall), _NOISE_REACH)
    return relief * nearby.amax((1, 2), keepdim=True).clamp(min=1e-6).rsqrt()


def _box_mean(surfaces: Tensor, reach: int) -> Tensor:
    steps = torch.arange(surfaces.shape[-1], device=surfaces.device)
    band = ((steps[:, None] - steps).abs() <= reach).float()
    band /= band.sum(1, keepdim=True)
    return band @ surfaces @ band.T


def _scores(heights: NDArray[np.float32], buildings: Indices) -> Floats:
    """Log-likelihood ratios for (districts, peaks) heights in deviations.

    The highest peak's says how sure a match is. The others' follow from their share of its height,
    since the deviation of a regular town's surface is no noise but the pattern itself.
    """
    top = _SAME_HEIGHT * heights.max(axis=1, keepdims=True).clip(min=1)
    contrast = np.maximum(_SLOPE * top, _CONTRAST * np.sqrt(buildings[:, None]))
    shortfall = (1 - heights / top).clip(min=0)
    best = (_SLOPE * (top - _CHANCE_HEIGHT)).clip(max=_HIGHEST_SCORE)
    return best - contrast.clip(max=_MOST_CONTRAST) * shortfall


def _repeats(middles: Floats, steps: Floats) -> Floats:
    """As in `Survey`, for a district's (n, 2) middles and (peaks, 2) steps from its first peak."""
    gaps, _ = KDTree(middles).query(middles + steps[:, None], distance_upper_bound=_SAME_PLACE)
    return np.isfinite(gaps).mean(axis=1) ** 2 * steps.any(axis=1)
