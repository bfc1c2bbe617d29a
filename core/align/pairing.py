"""Telling which outline of one layer is which of another, without common ids."""

from dataclasses import dataclass

import numpy as np
import shapely

from ..api.rows import Rows
from ..geometry import iou
from .outlines import Floats, Indices, Polygons, centres, translated


@dataclass(frozen=True)
class Pairs(Rows):
    """`offset` takes the other outline onto the own, in metres; `likeness` is their IoU then."""

    own: Indices
    other: Indices
    offset: Floats
    likeness: Floats

    def one_to_one(self, scores: Floats) -> "Pairs":
        """The best pairs first, with no outline used twice."""
        used_own, used_other, kept = set(), set(), []
        for row in np.argsort(-scores, kind="stable").tolist():
            own, other = self.own[row], self.other[row]
            if own not in used_own and other not in used_other:
                used_own.add(own)
                used_other.add(other)
                kept.append(row)
        return self[np.array(kept, int)]


def possible_pairs(own: Polygons, others: Polygons, to_ground: Floats, reach: float) -> Pairs:
    """All with centres within `reach` metres. `to_ground` is (own, 2, 2)."""
    own_centres, other_centres = centres(own), centres(others)
    units = reach / np.linalg.norm(to_ground, axis=1).min()
    tree = shapely.STRtree(shapely.points(other_centres))
    first, second = tree.query(shapely.points(own_centres), "dwithin", units)
    shifts = own_centres[first] - other_centres[second]
    offsets = np.einsum("nij,nj->ni", to_ground[first], shifts)
    near = np.hypot(*offsets.T) <= reach
    likeness = iou(own[first[near]], translated(others[second[near]], shifts[near]))
    return Pairs(first[near], second[near], offsets[near], likeness)
