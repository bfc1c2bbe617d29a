"""Every offset's score at once: under a translation, a sum along an outline is a correlation."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray

from ..engine.job import Job
from .outlines import Edges, Rim, as_complex, complex_sums, run_starts

_PIXELS_AT_ONCE = {"cpu": 300_000, "cuda": 50_000_000}  # on a CPU, what stays in the cache
_FFT_SIZES = np.array([size << power for power in range(3, 12) for size in (4, 5, 6, 7)])
_RIGHT_ANGLED = 0.6  # 1 for a rectangle, 0 for a circle
_POINT_SPACING = 1.5  # pixels
Surfaces = Iterator[tuple[NDArray[np.int_], torch.Tensor]]


def edge_surfaces(maps: torch.Tensor, edges: Edges, reach: int, job: Job) -> Surfaces:
    """The mean of (2, height, width) edge maps across each outline, as `correlate` yields it.

    The doubled normals of a right-angled outline all lie on one line, so for most buildings one
    blend of the two maps does the work of both.
    """
    doubled_normals = as_complex(edges.normals) ** 2
    shares = edges.lengths / edges.sums(edges.lengths)[edges.owner]
    squareness = complex_sums(edges.owner, shares * doubled_normals**2)
    is_square = abs(squareness) >= _RIGHT_ANGLED
    for square in (True, False):
        owners = np.flatnonzero(is_square == square)
        if not len(owners):
            continue
        some = edges.of_owners(owners)
        rim = some.dense_points(_POINT_SPACING)
        weights = as_complex(rim.normals) ** 2 * rim.lengths / some.sums(some.lengths)[rim.owner]
        if square:
            line = np.exp(0.5j * np.angle(squareness[owners]))
            columns = (weights * line.conj()[rim.owner]).real[:, None]
            mix = np.column_stack([line.real, line.imag])
        else:
            columns, mix = np.column_stack([weights.real, weights.imag]), None
        for batch, surfaces in correlate(maps, rim, columns, reach, job, mix):
            yield owners[batch], surfaces


def correlate(
    maps: torch.Tensor,
    rim: Rim,
    weights: NDArray[np.floating],
    reach: int,
    job: Job,
    mix: NDArray[np.floating] | None = None,
) -> Surfaces:
    """Sum `weights * maps` along each outline, for every whole-pixel offset up to `reach`.

    Args:
        maps: (channels, height, width), covering every point of `rim` by `reach + 1` pixels.
        weights: (points, channels), or (points, 1) with `mix`.
        mix: (owners, 2), to correlate with each owner's own blend of two channels.

    Yields:
        Batches of owners and their (owners, 2 * reach + 1, 2 * reach + 1) surfaces, indexed by
        row and column offset plus `reach`.
    """
    points = rim.points - 0.5  # from pixel corners to pixel indices
    first = run_starts(rim.owner)
    corners = np.floor(np.minimum.reduceat(points, first)).astype(int)
    needed = (np.maximum.reduceat(points, first) - corners).max(axis=1) + 2 + 2 * reach
    sizes = _FFT_SIZES[np.searchsorted(_FFT_SIZES, np.floor(needed))]

    local = torch.as_tensor(points - corners.take(rim.owner, 0), dtype=torch.float32).to(
        maps.device
    )
    values = torch.as_tensor(weights, dtype=torch.float32).to(maps.device)
    counts = np.bincount(rim.owner)
    for size in np.unique(sizes).tolist():
        alike, on_alike = np.flatnonzero(sizes == size), np.flatnonzero(sizes[rim.owner] == size)
        templates = _draw(
            local[on_alike], values[on_alike] / size**2, counts[alike], size - 2 * reach
        )
        batch = job.batch_size(_PIXELS_AT_ONCE[maps.device.type] // size**2)
        for start in range(0, len(alike), batch):
            job.check()
            owners = alike[start : start + batch]
            pixels = _windows(maps, corners[owners] - reach, size).float()
            if mix is not None:
                shares = pixels.new_tensor(mix[owners])[..., None, None]
                pixels = (pixels[:, :1] * shares[:, :1]).addcmul_(pixels[:, 1:], shares[:, 1:])
            spectra = torch.fft.rfft2(pixels)
            spectra *= torch.fft.rfft2(templates[start : start + batch], (size, size))
            summed = sum(spectra.unbind(1)[1:], spectra[:, 0])
            surfaces = torch.fft.irfft2(summed, (size, size), norm="forward")  # scaled above
            yield owners, surfaces[:, -2 * reach - 1 :, -2 * reach - 1 :]


def _windows(maps: torch.Tensor, corners: NDArray[np.int_], size: int) -> torch.Tensor:
    """(n, channels, size, size) from (n, 2) corners. Past the maps' edge they hold anything."""
    channels, height, width = maps.shape
    starts = corners @ [1, width]
    flat = maps.flatten(1)
    span = (size - 1) * width + size
    if starts.max() + span > height * width:  # copy only the end that has to grow
        flat, starts = flat[:, starts.min() :], starts - starts.min()
        flat = torch.nn.functional.pad(flat, (0, span))
    every = flat.as_strided(
        (flat.shape[1] - span + 1, channels, size, size), (1, flat.stride(0), width, 1)
    )
    return every.index_select(0, torch.as_tensor(starts, device=maps.device))


def _draw(
    points: torch.Tensor, values: torch.Tensor, counts: NDArray[np.int_], size: int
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
