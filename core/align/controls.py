"""OMAF's second stage: a Gaussian prior over offsets, from a few correctly placed outlines."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import ndimage

from ..api.errors import InputError
from ..api.offsets import ControlFit, FitControls
from ..engine.job import Job
from ..geometry import rasterise
from .outlines import Floats, Polygons, centres, polygons_of, translated
from .pairing import Pairs, possible_pairs

_PIXEL, _WINDOW, _STRIDE = 0.5, 256, 128  # the supplement's sliding window
_SAME_SHAPE = 0.6
_WINDOW_SCATTER = 3.0  # metres by which a building's offset may differ from its window's
_KNOWN_SCATTER = 0.1  # the same for a control whose offset is known from a review
_MOST_STRAY = 3.0  # deviations
_LIKENESS = 8.0  # log-likelihood of a pair per unit of its IoU
_OVERHANG = 32  # pixels: controls are drawn whole, also where the window cuts them
_LEAST_MATCH = 0.1  # of a perfect one
_RIM_BLUR = 4  # pixels
_HALVING_OFFSET = 60.0  # metres at which a match counts half, so that the nearer of two alike wins
_ASSUMED_VARIANCE = 4.0  # square metres, with the weight of one control
_LEAST_VARIANCE = 0.1


def fit_controls(request: FitControls, job: Job) -> ControlFit:
    controls, footprints = polygons_of(request.controls), polygons_of(request.footprints)
    known = np.isfinite(request.known[:, 0])
    expected, samples = request.known.copy(), request.known[known]
    if not known.all():
        by_window, expected[~known] = window_offsets(
            controls[~known], footprints, request.to_ground[~known], request.max_shift, job
        )
    pairs = _paired(controls, footprints, expected, known, request)
    if not known.all():
        # Windows average over buildings, so they serve only where outlines were drawn too unalike.
        singly = pairs.offset[~known[pairs.own]]
        samples = np.vstack([samples, singly if 2 * len(singly) >= (~known).sum() else by_window])
    if not len(samples):
        raise InputError(
            f"No control lies within {request.max_shift:g} m of a footprint; "
            "draw controls on roofs that have one, or raise the largest shift."
        )
    return ControlFit(*fit_prior(samples), pairs.other, pairs.offset)


def _paired(
    controls: Polygons,
    footprints: Polygons,
    expected: Floats,
    known: NDArray[np.bool_],
    request: FitControls,
) -> Pairs:
    """Controls with the footprints of their shape that lie at about their (n, 2) offsets."""
    has_offset = np.isfinite(expected[:, :1])
    expected, scatter = np.nan_to_num(expected), np.where(known, _KNOWN_SCATTER, _WINDOW_SCATTER)
    back = translated(controls, np.linalg.solve(request.to_ground, -expected[..., None])[..., 0])
    pairs = possible_pairs(back, footprints, request.to_ground, _MOST_STRAY * scatter.max())
    strays = np.hypot(*pairs.offset.T) / scatter[pairs.own]
    pairs = replace(pairs, offset=pairs.offset + expected[pairs.own])
    plausible = (pairs.likeness >= _SAME_SHAPE) & (strays < _MOST_STRAY) & has_offset[pairs.own, 0]
    plausible &= np.hypot(*pairs.offset.T) <= request.max_shift
    return pairs[plausible].one_to_one((_LIKENESS * pairs.likeness - strays**2 / 2)[plausible])


def fit_prior(offsets: Floats) -> tuple[Floats, Floats]:
    """Mean and (xx, xy, yy) for the next offset. One sample, or equal ones, leave it a width."""
    count, mean = len(offsets), offsets.mean(axis=0)
    scatter = (offsets - mean).T @ (offsets - mean) + _ASSUMED_VARIANCE * np.eye(2)
    covariance = scatter / count * (1 + 1 / count) + _LEAST_VARIANCE * np.eye(2)
    return mean, covariance[np.triu_indices(2)]


def window_offsets(
    controls: Polygons, footprints: Polygons, to_ground: Floats, max_shift: float, job: Job
) -> tuple[Floats, Floats]:
    """The offset of each window that holds controls, and for each control its windows' median.

    A window's offset is where its controls' masks best match the footprints', which needs no
    outline to have a counterpart.
    """
    reach, tree = int(max_shift / _PIXEL) + 1, shapely.STRtree(footprints)
    lengths = _PIXEL * np.hypot(*np.mgrid[-reach : reach + 1, -reach : reach + 1])
    nearness = (1 / (1 + lengths / _HALVING_OFFSET)).astype(np.float32)
    surfaces, members = [], []
    for inside, middle, to_pixels in _windows(centres(controls), to_ground):
        job.check()
        half = _WINDOW // 2 + _OVERHANG
        units = (half + reach) / np.linalg.norm(to_pixels, axis=0).min()
        near = footprints[tree.query(shapely.box(*(middle - units), *(middle + units)))]
        drawn = _rims(controls[inside], middle, to_pixels, half)
        found = cv2.matchTemplate(_rims(near, middle, to_pixels, half + reach), drawn, cv2.TM_CCORR)
        if found.max() > _LEAST_MATCH * np.square(drawn).sum():
            surfaces.append(nearness * found / np.square(drawn).sum())
            members.append(inside)
    if not surfaces:
        return np.zeros((0, 2)), np.full((len(controls), 2), np.nan)
    # A window with one house fits the house next door as well; the other windows settle that.
    overall = ndimage.gaussian_filter(np.mean(surfaces, axis=0), _WINDOW_SCATTER / _PIXEL / 2)
    peaks = [np.unravel_index((s + 2 * overall).argmax(), s.shape)[::-1] for s in surfaces]
    offsets = (reach - np.array(peaks)) * _PIXEL
    rows = np.array(members).T
    each = [np.median(offsets[row], axis=0) if row.any() else (np.nan, np.nan) for row in rows]
    return offsets, np.array(each)


def _windows(
    points: Floats, to_ground: Floats
) -> Iterator[tuple[NDArray[np.bool_], Floats, Floats]]:
    """Which points each window holds, its middle in the CRS, and its matrix from CRS to pixels."""
    stride = _STRIDE * _PIXEL / np.linalg.norm(to_ground[0], axis=0)
    cells = np.floor((points - points.min(axis=0)) / stride)
    for corner in np.unique(np.vstack([cells + step for step in np.ndindex(2, 2)]), axis=0):
        inside = ((cells >= corner - 1) & (cells <= corner)).all(axis=1)
        yield inside, points.min(axis=0) + corner * stride, to_ground[inside.argmax()] / _PIXEL


def _rims(polygons: Polygons, middle: Floats, to_pixels: Floats, half: int) -> NDArray[np.float32]:
    """Masks less their own blur, so that a house does not match the inside of a hall."""
    in_pixels = shapely.transform(polygons, lambda points: (points - middle) @ to_pixels.T + half)
    mask = rasterise(in_pixels, (2 * half, 2 * half)).astype(np.float32)
    return mask - cv2.GaussianBlur(mask, (0, 0), _RIM_BLUR)


HANDLERS = {FitControls: fit_controls}
