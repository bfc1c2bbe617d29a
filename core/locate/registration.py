"""Checking and sharpening a rough pose, by redrawing the imagery as that camera would see it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..engine.job import Job
from ..vision.dino import PATCH
from ..vision.pictures import box_of, cell_centres, project, resize, sample, scaling, translation
from .comparison import FEWEST_CELLS, Comparison
from .features import Overhead
from .pose_search import PhotoFeatures
from .poses import Pose, distinct

# The evidence at which a photo is as likely to be of another place; docs/locate-accuracy.md.
CONFIDENT = 0.8
CHECK_CELLS, FINE_CELLS = 17, 26
_MARGIN = 1  # cells of imagery drawn around the photo's own
_CUTS = 8  # the part of the photo that is compared is a whole number of eighths
_SURVIVORS = 3, 2, 1, 1  # how many poses go on to each further round
_ROUGH_RIVAL, _RIVAL = 0.6, 0.5  # of the best score; a pose with less is given up
_DECISIVE, _FEWEST_CHECKED = 2 * CONFIDENT, 3  # after such evidence, only so many are checked
_SETTLED = 0.015  # of the photo's side: a pose that moves less needs no further round
_WEIGHT_BY_CORRELATION = (0.05, 0.65), (0.4, 1.3)  # of lightness: from these to these
_NEIGHBOURHOOD = 1.5  # cells around a click that have a say in its place


@dataclass(frozen=True)
class Fit:
    """A pose, with the photo compared to the imagery seen through it.

    Attributes:
        to_photo: (3, 3), from the comparison's cells to the photo's pixels.
        lightness: (2, rows, columns), of the photo's cells and the imagery's, with their margin.
    """

    pose: Pose
    comparison: Comparison
    to_photo: NDArray[np.float64]
    lightness: NDArray[np.float64]

    def evidence(self, correction: NDArray[np.float64]) -> float:
        """For the pose so corrected. Another street may have the same plan, but hardly the same
        light and dark roofs, of which DINOv2 says little."""
        usable, (ours, theirs) = self.comparison.usable, self.lightness
        places = cell_centres(*usable.shape[::-1])[usable]
        matches = project(correction, places).clip(0, usable.shape[::-1])
        alike = np.mean(
            _standardised(sample(ours, places + _MARGIN))
            * _standardised(sample(theirs, matches + _MARGIN))
        )
        weight = np.interp(alike, *_WEIGHT_BY_CORRELATION)
        return float(self.comparison.gain(correction) * np.sqrt(usable.mean()) * weight)

    def near(self, place: NDArray[np.float64], reach: float = 0) -> tuple[Pose, float]:
        """The pose corrected for the parallax within `reach` pixels of a place in the photo,
        and the gain there."""
        cell = project(np.linalg.inv(self.to_photo), place)
        spread = max(reach / self.to_photo[0, 0], 1) if reach else _NEIGHBOURHOOD
        shift, gain = self.comparison.shift(self.comparison.around(cell, spread))
        move = translation(*self.to_photo[:2, :2] @ shift)
        return replace(self.pose, matrix=self.pose.matrix @ move), gain


@dataclass(frozen=True)
class _Contender:
    """`pose.score` is the evidence: the rough pose's score times that of the last fit."""

    pose: Pose
    rough_score: float
    is_settled: bool = False


class Registrar:
    def __init__(self, photo: PhotoFeatures, overhead: Overhead) -> None:
        self._photo = photo
        self._overhead = overhead

    def sharpened(self, rough: Sequence[Pose], job: Job) -> list[Pose]:
        """The best few of these poses after checking, best first, scored by their evidence."""
        contenders: list[_Contender] = []
        for pose in rough:
            is_decided = any(one.pose.score >= _DECISIVE for one in contenders)
            is_enough = is_decided and len(contenders) >= _FEWEST_CHECKED
            if is_enough or pose.score < _ROUGH_RIVAL * rough[0].score:
                break
            contenders.append(self._improved(_Contender(pose, pose.score), job))
        for count in _SURVIVORS:
            contenders.sort(key=lambda contender: -contender.pose.score)
            rivals = distinct([contender.pose for contender in contenders], count, 0.05)
            contenders = [
                self._improved(one, job)
                if any(one.pose is rival for rival in rivals)
                and one.pose.score >= _RIVAL * rivals[0].score
                and not one.is_settled
                else one
                for one in contenders
            ]
        return distinct([one.pose for one in contenders if one.pose.score > 0], _SURVIVORS[0])

    def _improved(self, contender: _Contender, job: Job) -> _Contender:
        job.progress(0.85, "Checking the match")
        pose = contender.pose
        if (fit := self.fit(pose, job, CHECK_CELLS)) is None:
            return _Contender(replace(pose, score=0.0), 0.0, is_settled=True)
        correction = fit.comparison.correction()
        matrix = pose.matrix @ fit.to_photo @ correction @ np.linalg.inv(fit.to_photo)
        better = Pose(matrix, pose.size, fit.evidence(correction) * contender.rough_score)
        return _Contender(better, contender.rough_score, better.resembles(pose, _SETTLED))

    def fit(self, pose: Pose, job: Job, cells: int = FINE_CELLS) -> Fit | None:
        """None if the pose puts hardly any of the photo on imagery."""
        eighth = pose.size / _CUTS
        probes = cell_centres(_CUTS, _CUTS) * eighth
        shown = probes[self._on_imagery(pose, probes)]
        if not len(shown):
            return None
        # The sky, and ground beyond the imagery's edge, would only waste cells.
        return self.fit_part(
            pose, box_of(shown) + np.concatenate([-eighth, eighth]) / 2, cells, job
        )

    def fit_part(self, pose: Pose, box: NDArray[np.float64], cells: int, job: Job) -> Fit | None:
        """The same for a box of the photo."""
        photo, overhead, box = self._photo, self._overhead, box.round()
        ours = photo.upright(cells, tuple(box.astype(int)))
        grid = np.array([ours.shape[1], ours.shape[0]])
        to_photo = translation(*box[:2]) @ scaling(*(box[2:] - box[:2]) / grid)
        usable = self._on_imagery(pose, project(to_photo, cell_centres(*grid)))
        if usable.sum() < FEWEST_CELLS:
            return None
        from_drawing = to_photo @ translation(-_MARGIN, -_MARGIN) @ scaling(1 / PATCH, 1 / PATCH)
        shrink = pose.span * np.sqrt(np.linalg.det(from_drawing) / pose.size.prod())
        # A blank would change the features of all the cells, so the photo fills in for it.
        backdrop = photo.view(from_drawing, PATCH * (grid + 2 * _MARGIN))
        seen = overhead.view(pose.matrix @ from_drawing, backdrop, shrink)
        theirs, basis = overhead.encoder(seen[None])[0], overhead.overview(job).basis
        cells_of = [resize(picture, grid + 2 * _MARGIN) for picture in (backdrop, seen)]
        lightness = np.mean(cells_of, axis=-1)
        return Fit(pose, Comparison.of(ours, theirs, usable, basis), to_photo, lightness)

    def _on_imagery(self, pose: Pose, points: NDArray[np.float64]) -> NDArray[np.bool_]:
        places = project(pose.matrix, pose.pulled_in(points))
        return pose.sees(points) & self._overhead.covers(places)


def _standardised(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return (values - values.mean()) / max(values.std(), 1e-6)
