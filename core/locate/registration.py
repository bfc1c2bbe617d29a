"""Checking and sharpening a rough pose, by redrawing the imagery as that camera would see it."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch.nn import functional

from ..engine.job import Job
from ..vision.dino import PATCH, grid_for
from ..vision.pictures import cell_centres, corners, project, resize, scaling, translation
from .features import Overhead, describe
from .pose_search import Hints, PhotoFeatures, search_poses
from .poses import Pose, distinct

_ROUGH_POSES = 8
_CHECK_CELLS = 17
_FINE_CELLS = 26
_MARGIN = 1  # cells of imagery drawn around the photo's own
_REACH = 3  # how many cells away a cell's counterpart is looked for
_SHARPNESS = 20.0  # of the softmax that finds a peak between cells
_NEIGHBOURHOOD = 1.5  # cells around a click that have a say in its place


@dataclass(frozen=True)
class Comparison:
    """A photo beside the imagery seen through `pose`.

    Attributes:
        likeness: (rows, columns, 7, 7): each photo cell against the cells around its counterpart.
        usable: (rows, columns): which cells fall on imagery.
    """

    pose: Pose
    likeness: np.ndarray
    usable: np.ndarray

    @property
    def _cell(self) -> np.ndarray:
        return self.pose.size / self.usable.shape[::-1]

    def refitted(self) -> Pose:
        """The pose that most cells agree on, scored by how well they then match."""
        places = cell_centres(*self.usable.shape[::-1])[self.usable]
        likeness = self.likeness[self.usable]
        if len(places) < 12:
            return Pose(self.pose.matrix, self.pose.size, 0.0)
        correction = _consensus(places, places + _peak_offsets(likeness), self.usable.shape)
        offsets = project(correction, places) - places
        at = np.round(offsets).astype(int).clip(-_REACH, _REACH) + _REACH
        matched = likeness[np.arange(len(places)), at[:, 1], at[:, 0]]
        # Any field resembles any other; only a true match fits better here than close by.
        gain = matched - likeness.mean(axis=(1, 2))
        score = float(gain.mean() * np.sqrt(self.usable.mean()))
        matrix = self.pose.matrix @ scaling(*self._cell) @ correction @ scaling(*1 / self._cell)
        return Pose(matrix, self.pose.size, score)

    def to_imagery(self, points: np.ndarray, around: np.ndarray) -> np.ndarray:
        """Photo points in the imagery's pixels, corrected for the parallax `around` one of them."""
        distances = np.linalg.norm(
            cell_centres(*self.usable.shape[::-1]) - around / self._cell, axis=-1
        )
        weights = np.exp(-0.5 * (distances / _NEIGHBOURHOOD) ** 2) * self.usable
        local = np.tensordot(weights, self.likeness, 2) / max(weights.sum(), 1e-6)
        # Where nothing stands out, the pose of the whole photo holds.
        local -= 0.01 * np.linalg.norm(_window_offsets(), axis=-1) ** 2
        shifted = points + _peak_offsets(local[None])[0] * self._cell
        return project(self.pose.matrix, self.pose.pulled_in(shifted))


class Registrar:
    def __init__(self, photo: PhotoFeatures, overhead: Overhead) -> None:
        self._photo = photo
        self._overhead = overhead
        self._upright: dict[int, torch.Tensor] = {}

    def register(self, hints: Hints, job: Job) -> list[Comparison]:
        """The ways in which the photo may lie on the imagery, best first."""
        rough = search_poses(self._photo, self._overhead, hints, _ROUGH_POSES, job)
        poses = []
        for pose in rough:
            if pose.score < 0.6 * rough[0].score:
                break
            job.progress(0.85, "Checking the match")
            refitted = self._compare(pose, _CHECK_CELLS, job).refitted()
            poses.append(Pose(refitted.matrix, pose.size, refitted.score * pose.score))
        if not poses:
            return []
        best, *others = distinct(poses, 3)
        polished = self._compare(best, _CHECK_CELLS, job).refitted()
        best = Pose(polished.matrix, best.size, best.score)
        unrefined = [Comparison(p, np.zeros((1, 1, 7, 7)), np.zeros((1, 1), bool)) for p in others]
        return [self._compare(best, _FINE_CELLS, job), *unrefined]

    def descriptors(self, job: Job) -> torch.Tensor:
        """The upright photo's, comparable with the overview's."""
        features = self._features(_FINE_CELLS)
        return describe(features, features.mean(dim=(0, 1)), self._overhead.overview(job).basis)

    def _features(self, cells: int) -> torch.Tensor:
        if cells not in self._upright:
            rgb = resize(self._photo.rgb, PATCH * grid_for(self._photo.rgb, cells))
            self._upright[cells] = self._overhead.encoder(rgb[None])[0]
        return self._upright[cells]

    def _compare(self, pose: Pose, cells: int, job: Job) -> Comparison:
        overhead, ours = self._overhead, self._features(cells)
        grid = np.array([ours.shape[1], ours.shape[0]])
        to_photo = scaling(*pose.size / grid / PATCH) @ translation(*[-PATCH * _MARGIN] * 2)
        shrink = pose.span / (PATCH * cells)
        seen = overhead.view(pose.matrix @ to_photo, PATCH * (grid + 2 * _MARGIN), shrink)
        theirs = overhead.encoder(seen[None])[0]
        basis = overhead.overview(job).basis
        ours, theirs = (describe(f, f.mean(dim=(0, 1)), basis) for f in (ours, theirs))
        padded = functional.pad(theirs, (0, 0, *[_REACH - _MARGIN] * 4))
        windows = padded.unfold(0, 2 * _REACH + 1, 1).unfold(1, 2 * _REACH + 1, 1)
        likeness = torch.einsum("yxc,yxcij->yxij", ours, windows).cpu().numpy()
        points = cell_centres(*grid) * pose.size / grid
        places = project(pose.matrix, pose.pulled_in(points))
        return Comparison(pose, likeness, pose.sees(points) & overhead.covers(places))


def _window_offsets() -> np.ndarray:
    return cell_centres(2 * _REACH + 1, 2 * _REACH + 1) - _REACH - 0.5


def _peak_offsets(likeness: np.ndarray) -> np.ndarray:
    """Where each of (n, 7, 7) windows peaks, in fractions of a cell from its middle."""
    offsets, flat = _window_offsets().reshape(-1, 2), likeness.reshape(len(likeness), -1)
    beside = np.abs(offsets - offsets[flat.argmax(axis=1), None]).max(axis=-1) <= 1
    weights = np.exp(_SHARPNESS * (flat - flat.max(axis=1, keepdims=True))) * beside
    return weights @ offsets / weights.sum(axis=1, keepdims=True)


def _consensus(places: np.ndarray, matches: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The homography that most matches support, if it is a modest one."""
    matrix, _ = cv2.findHomography(places, matches, cv2.RANSAC, 0.9, maxIters=300)
    ring = corners([0, 0, shape[1], shape[0]])
    if matrix is not None and np.abs(project(matrix, ring) - ring).max() < 2 * _REACH:
        return matrix
    return translation(*np.median(matches - places, axis=0))
