"""Two pictures of the same ground, compared cell by cell."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from ..vision.pictures import cell_centres, corners, project
from .features import describe

REACH = 4  # how many cells away a cell's counterpart is looked for
FEWEST_CELLS = 12
_OFFSETS = (cell_centres(2 * REACH + 1, 2 * REACH + 1) - REACH - 0.5).reshape(-1, 2)
_SHARPNESS = 20.0  # turns likeness into log odds
_SPREADS = np.geomspace(3, 0.6, 14)  # in cells: how far a match may lie from the fit, step by step
_RELUCTANCE = 0.01  # the likeness that a local shift must gain, for each squared cell


@dataclass(frozen=True)
class Comparison:
    """Places are in cells of the first picture.

    Attributes:
        likeness: (rows, columns, 81): each cell against the cells around its counterpart.
        usable: (rows, columns): the cells that both pictures show.
    """

    likeness: NDArray[np.float32]
    usable: NDArray[np.bool_]

    @classmethod
    def of(
        cls,
        ours: torch.Tensor,
        theirs: torch.Tensor,
        usable: NDArray[np.bool_],
        basis: torch.Tensor,
    ) -> "Comparison":
        """From (rows, columns, 384) features. `theirs` may have a margin of cells all round."""
        margin = (len(theirs) - len(ours)) // 2
        shared = torch.from_numpy(usable).to(ours.device)
        facing = theirs[margin : margin + usable.shape[0], margin : margin + usable.shape[1]]
        ours = describe(ours, ours[shared].mean(dim=0), basis)
        theirs = describe(theirs, facing[shared].mean(dim=0), basis)
        padded = functional.pad(theirs, (0, 0, *[REACH - margin] * 4))
        windows = padded.unfold(0, 2 * REACH + 1, 1).unfold(1, 2 * REACH + 1, 1)
        likeness = torch.einsum("yxc,yxcij->yxij", ours, windows)
        return cls(likeness.flatten(2).cpu().numpy(), usable)

    @property
    def _centres(self) -> NDArray[np.float64]:
        return cell_centres(*self.usable.shape[::-1])

    def correction(self) -> NDArray[np.float64]:
        """The (3, 3) homography that takes the cells to where they match best.

        Each step moves every cell to the mean of its likely matches near the last fit. A cell of
        plain grass then follows the fit, and one on a path pulls only across the path.
        """
        places, likeness = self._centres[self.usable], self.likeness[self.usable]
        odds = _SHARPNESS * likeness
        ring, matrix = corners([0, 0, *self.usable.shape[::-1]]), np.eye(3)
        for spread in _SPREADS:
            gaps = _OFFSETS - (project(matrix, places) - places)[:, None]
            moves = _mean_offsets(odds - np.square(gaps).sum(axis=-1) / (2 * spread**2))
            fitted, _ = cv2.findHomography(places, places + moves)
            if fitted is None or np.abs(project(fitted, ring) - ring).max() > 3 * REACH:
                break
            matrix = fitted
        return matrix

    def gain(self, correction: NDArray[np.float64]) -> float:
        """How much better the cells match where `correction` puts them than close by.

        Any field resembles any other; only a true match fits better in one place.
        """
        places, likeness = self._centres[self.usable], self.likeness[self.usable]
        x, y = (project(correction, places) - places).round().astype(int).clip(-REACH, REACH).T
        matched = likeness[np.arange(len(places)), (y + REACH) * (2 * REACH + 1) + x + REACH]
        return float((matched - likeness.mean(axis=1)).mean())

    def around(self, place: NDArray[np.float64], spread: float) -> NDArray[np.float32]:
        """A weight for each cell, falling off within `spread` cells of `place`."""
        distances = np.linalg.norm(self._centres - place, axis=-1)
        return np.exp(-0.5 * (distances / spread) ** 2).astype(np.float32)

    def shift(self, weights: NDArray[np.float32]) -> tuple[NDArray[np.float64], float]:
        """The x and y by which the cells that have weight match best, and their gain there."""
        weights = weights * self.usable
        local = np.tensordot(weights, self.likeness, 2) / max(weights.sum(), 1e-6)
        # Where nothing stands out, the cells stay where they are.
        merit = local - _RELUCTANCE * np.square(_OFFSETS).sum(axis=-1)
        is_beside = np.abs(_OFFSETS - _OFFSETS[merit.argmax()]).max(axis=-1) <= 1
        shift = _mean_offsets(np.where(is_beside, _SHARPNESS * merit, -np.inf))
        return shift, float(local[merit.argmax()] - local.mean())


def _mean_offsets(log_odds: NDArray[np.float64]) -> NDArray[np.float64]:
    """(..., 2), from (..., 81)."""
    weights = np.exp(log_odds - log_odds.max(axis=-1, keepdims=True))
    return weights @ _OFFSETS / weights.sum(axis=-1, keepdims=True)
