"""OMAF's self-alignment as published: Adam on a bilinearly moved mask, through three blurs.

The losses are those of moving a mask over a whole tile, but only the pixels that count are
touched. A moved mask is a blend of four whole-pixel shifts, so its Laplacian is the same blend of
four fixed Laplacians, which are zero away from the rim; and sums under it blend four entries of a
correlation surface.
"""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..api.align import PAPER_TILE, Place
from ..engine.job import Job
from . import gaussians
from .outlined import GroupMask, OutlinedImage
from .outlines import Floats, Rim
from .peaks import square_grid
from .surfaces import correlate


@dataclass(frozen=True)
class BlurLevel:
    sigma: float
    kernel: int
    learning_rate: float
    regularisation: float
    variance: float


LEVELS = (  # the supplement's Table 1
    BlurLevel(20, 41, 2e-3, 0.3, 0.1),
    BlurLevel(10, 21, 5e-4, 0.7, 0.3),
    BlurLevel(4, 9, 1e-4, 0.7, 1.0),
)
_ITERATIONS = 50
_START_SPACING = 0.01
_CANNY_THRESHOLDS = 5, 15
_GUIDE_WEIGHT = 0.007  # loss per squared Mahalanobis distance from the prior
_GROUPS_AT_ONCE = {"cpu": 48, "cuda": 1024}
_LAPLACIAN = np.array([[-1, -1, -1], [-1, 8, -1], [-1, -1, -1]], np.float32)
_CORNERS = ((0, 0), (1, 0), (0, 1), (1, 1))


def place(request: Place, job: Job) -> Floats:
    outlined = OutlinedImage.of(request)
    rgb, limit = outlined.image.rgb, request.search.reach / outlined.image.resolution
    masks = outlined.masks()
    distances = [edge_distance(rgb, level) for level in LEVELS]
    # The published tile is 512 px, and distances are shares of the largest in it.
    around = [_tile_around(corner + np.array(mask.shape[::-1]) // 2) for corner, mask in masks]
    seen = [distance * outlined.image.valid for distance in distances]
    largest = np.array([[max(level[window].max(), 1) for window in around] for level in seen])
    mean, spread = outlined.guide_in_pixels(request.guide)

    def tensor(values: NDArray[np.generic]) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=job.device)

    colours, fields = colour_moments(tensor(rgb)), [tensor(distance) for distance in distances]
    offsets = colours.new_zeros(len(masks), 2)
    by_size = np.argsort([sum(mask.shape) for _, mask in masks], kind="stable")
    size = job.batch_size(_GROUPS_AT_ONCE[job.device.type])
    for rows in np.split(by_size, range(size, len(masks), size)):
        moving = MovingMasks([masks[row] for row in rows], colours, int(limit) + 2, job)
        guide = tensor(mean[rows].T)[..., None], tensor(spread[rows].T)[..., None]
        pyramid = list(zip(LEVELS, fields, tensor(largest[:, rows, None])))
        offsets[rows] = _descend(moving, pyramid, guide, limit, job)
    return offsets.cpu().numpy() @ outlined.image.to_ground.T


def _tile_around(centre: NDArray[np.int_]) -> tuple[slice, slice]:
    x, y = (slice(max(at - PAPER_TILE // 2, 0), at + PAPER_TILE // 2) for at in centre)
    return y, x


def edge_distance(rgb: NDArray[np.uint8], level: BlurLevel) -> NDArray[np.float32]:
    blurred = cv2.GaussianBlur(rgb, (level.kernel, level.kernel), level.sigma)
    edges = cv2.Canny(cv2.cvtColor(blurred, cv2.COLOR_RGB2GRAY), *_CANNY_THRESHOLDS)
    return cv2.distanceTransform(~edges, cv2.DIST_L2, cv2.DIST_MASK_PRECISE).clip(max=PAPER_TILE)


def colour_moments(rgb: Tensor) -> Tensor:
    """(4, height, width): the channels in 0..1, centred for precision, and their squares' sum."""
    colours = rgb.permute(2, 0, 1) / 255 - 0.5
    return torch.cat([colours, colours.square().sum(0, keepdim=True)])


class MovingMasks:
    """The losses of masks at (masks, starts, 2) offsets of less than `reach - 1` pixels."""

    def __init__(self, masks: list[GroupMask], colours: Tensor, reach: int, job: Job) -> None:
        """Each mask is its top-left pixel and a 0/1 array with a blank border of two pixels."""
        self._width, self._reach = colours.shape[-1], reach
        cells, laplacians, insides = [], [], []
        for corner, mask in masks:
            laplacian = cv2.filter2D(mask.astype(np.float32), -1, _LAPLACIAN)
            shifted = np.stack([np.roll(laplacian, (y, x), (0, 1)) for x, y in _CORNERS], -1)
            rows, columns = np.nonzero((shifted > 0).any(-1))
            cells.append(torch.from_numpy((rows + corner[1]) * self._width + columns + corner[0]))
            laplacians.append(torch.from_numpy(shifted[rows, columns]))
            insides.append(np.argwhere(mask)[:, ::-1] + corner + 0.5)
        pad = torch.nn.utils.rnn.pad_sequence
        self._cells = pad(cells, batch_first=True).int().to(job.device)[:, None]
        self._laplacians = pad(laplacians, batch_first=True).mT.contiguous().to(job.device)

        counts = np.array([len(inside) for inside in insides])
        owner, points = np.repeat(np.arange(len(masks)), counts), np.concatenate(insides)
        area = Rim(points, points, 1 / counts[owner], owner)
        self._means = colours.new_zeros(len(masks), (2 * reach + 1) ** 2, len(colours))
        for channel, plane in enumerate(colours[:, None]):
            for owners, surfaces in correlate(plane, area, area.lengths[:, None], reach, job):
                self._means[owners, :, channel] = surfaces.flatten(1)
        self._corners = torch.tensor([y * (2 * reach + 1) + x for x, y in _CORNERS]).to(job.device)

    def losses(self, offsets: Tensor, distance: Tensor) -> tuple[Tensor, Tensor]:
        """The mean of `distance` over the soft rim, and the colour variance under the mask."""
        whole = offsets.detach().floor()
        right, down = (offsets - whole).unbind(-1)
        blend = torch.stack(
            [(1 - right) * (1 - down), right * (1 - down), (1 - right) * down, right * down], -1
        )
        x, y = whole.int().unbind(-1)
        with torch.no_grad():
            cells = (self._cells + (y * self._width + x)[..., None]).clamp_(min=0)
            under = distance.flatten().index_select(0, cells.flatten()).view(cells.shape)
            # Which pixels are on the rim has no gradient, so they can be summed beforehand.
            on_rim = (blend @ self._laplacians).sign_().clamp_(min=0)
            weights = on_rim @ self._laplacians.mT
            totals = under.mul_(on_rim) @ self._laplacians.mT
            entry = (y + self._reach) * (2 * self._reach + 1) + x + self._reach
            masks = torch.arange(len(offsets), device=offsets.device)[:, None, None]
            corners = self._means[masks, entry[..., None] + self._corners]
        means = (blend[..., None] * corners).sum(-2)
        edge = (blend * totals).sum(-1) / (blend * weights).sum(-1)
        return edge, means[..., 3] - means[..., :3].square().sum(-1)


def _descend(
    masks: MovingMasks,
    pyramid: list[tuple[BlurLevel, Tensor, Tensor]],
    guide: tuple[Tensor, Tensor],
    limit: float,
    job: Job,
) -> Tensor:
    """The (masks, 2) best offsets in pixels. `guide` is NaN where there is none."""
    guided = guide[0][0].isfinite()
    mean, spread = guide[0].nan_to_num(), gaussians.widened(guide[1].nan_to_num(), 1)
    grid = _START_SPACING * square_grid(1, mean.device)[:, None]
    best = (mean / PAPER_TILE + grid).permute(1, 2, 0)  # in shares of the tile, as published
    bound = limit / PAPER_TILE
    for level, distance, largest in pyramid:
        job.check()
        shares = best.clone().requires_grad_()
        optimiser = torch.optim.Adam([shares], lr=level.learning_rate)
        lowest = torch.full_like(best[..., 0], torch.inf)
        for _ in range(_ITERATIONS):
            with torch.no_grad():
                shares *= bound / shares.norm(dim=-1, keepdim=True).clamp(min=bound)
            offsets = shares * PAPER_TILE
            edge, variance = masks.losses(offsets, distance)
            loss = edge / largest + level.variance * variance
            loss = loss + level.regularisation * shares.square().sum(-1)
            if guided.any():
                stray = gaussians.mahalanobis_squared(spread, offsets.permute(2, 0, 1) - mean)
                loss = loss + _GUIDE_WEIGHT * guided * stray
            best = torch.where((loss < lowest)[..., None], shares.detach(), best)
            lowest = torch.minimum(lowest, loss.detach())
            optimiser.zero_grad()
            loss.sum().backward()
            optimiser.step()
    return PAPER_TILE * best[torch.arange(len(best)), lowest.argmin(1)]
