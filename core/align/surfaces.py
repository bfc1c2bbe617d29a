"""Every offset's score at once: under a translation, a sum along an outline is a correlation."""

from collections.abc import Iterator

import numpy as np
import torch

from ..engine.job import Job
from .outlines import Rim

_PIXELS_AT_ONCE = {"cpu": 300_000, "cuda": 50_000_000}  # on a CPU, what stays in the cache
_FFT_SIZES = np.array([size << power for power in range(4, 12) for size in (4, 5, 6, 7)])


def correlate(
    maps: torch.Tensor,
    rim: Rim,
    weights: np.ndarray,
    reach: int,
    job: Job,
    mix: np.ndarray | None = None,
) -> Iterator[tuple[np.ndarray, torch.Tensor]]:
    """Sum `weights * maps` along each outline, for every whole-pixel offset up to `reach`.

    Args:
        maps: (channels, height, width), covering every point of `rim` by `reach + 1` pixels.
        weights: (points, channels), or (points, 1) with `mix`.
        mix: (owners, 2), to correlate with each owner's own blend of two channels.

    Yields:
        Batches of owners and their (owners, 2 * reach + 1, 2 * reach + 1) surfaces, indexed by
        row and column offset plus `reach`.
    """
    channels, _, width = maps.shape
    points = rim.points - 0.5  # from pixel corners to pixel indices
    first = np.flatnonzero(np.diff(rim.owner, prepend=-1))
    corners = np.floor(np.minimum.reduceat(points, first)).astype(int)
    needed = (np.maximum.reduceat(points, first) - corners).max(axis=1) + 2 + 2 * reach
    sizes = _FFT_SIZES[np.searchsorted(_FFT_SIZES, np.floor(needed))]

    # A window may run past the map's edge: what it reads there reaches no offset that is kept.
    flat = torch.nn.functional.pad(maps.flatten(1), (0, int(sizes.max()) * (width + 1)))
    window_starts = torch.as_tensor((corners - reach) @ [1, width], device=maps.device)
    local = torch.as_tensor(points - corners.take(rim.owner, 0), dtype=torch.float32).to(
        maps.device
    )
    values = torch.as_tensor(weights, dtype=torch.float32).to(maps.device)
    counts = np.bincount(rim.owner)
    for size in np.unique(sizes).tolist():
        windows = flat.as_strided(
            (maps[0].numel(), channels, size, size), (1, len(flat[0]), width, 1)
        )
        alike, on_alike = np.flatnonzero(sizes == size), np.flatnonzero(sizes[rim.owner] == size)
        templates = _draw(
            local[on_alike], values[on_alike] / size**2, counts[alike], size - 2 * reach
        )
        batch = job.batch_size(_PIXELS_AT_ONCE[maps.device.type] // size**2)
        for start in range(0, len(alike), batch):
            job.check()
            owners = alike[start : start + batch]
            pixels = windows.index_select(0, window_starts[owners])
            if mix is not None:
                shares = pixels.new_tensor(mix[owners])[..., None, None]
                pixels = (pixels[:, :1] * shares[:, :1]).addcmul_(pixels[:, 1:], shares[:, 1:])
            spectra = torch.fft.rfft2(pixels)
            spectra *= torch.fft.rfft2(templates[start : start + batch], (size, size))
            summed = sum(spectra.unbind(1)[1:], spectra[:, 0])
            surfaces = torch.fft.irfft2(summed, (size, size), norm="forward")  # scaled above
            yield owners, surfaces[:, -2 * reach - 1 :, -2 * reach - 1 :]


def _draw(
    points: torch.Tensor, values: torch.Tensor, counts: np.ndarray, size: int
) -> torch.Tensor:
    """Spread values bilinearly over (owners, channels, size, size) templates.

    They are drawn upside down and mirrored, which turns the FFT's convolution into a correlation.
    """
    channels = values.shape[1]
    owner = torch.repeat_interleave(torch.as_tensor(counts, device=points.device))
    whole = points.floor().clamp(max=size - 2)
    right, down = (points - whole).unbind(1)
    column, row = (size - 1 - whole.long()).unbind(1)
    cell = (owner * channels * size + row) * size + column
    cells = torch.cat([cell, cell - 1, cell - size, cell - size - 1])
    shares = torch.stack(
        [(1 - right) * (1 - down), right * (1 - down), (1 - right) * down, right * down]
    )
    templates = points.new_zeros(len(counts) * channels * size * size)
    for channel in range(channels):
        templates.scatter_add_(
            0, cells + channel * size**2, (shares * values[:, channel]).flatten()
        )
    return templates.view(len(counts), channels, size, size)
