"""The roofs that have been proposed for a result under review, and what became of each.

That a proposal was taken is stored nowhere: it shows in the building that stands on it. So undo,
a crash and QGIS's own tools need no care here.
"""

from __future__ import annotations

import collections
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from qgis.core import QgsCoordinateTransform, QgsGeometry, QgsRectangle, QgsSpatialIndex
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ...core.api.align import Shapes
from ...core.api.errors import InputError
from ...core.api.missing import TRAITS, ProposedRoofs
from ...core.api.rows import Rows
from ...core.api.statuses import How
from ...core.pipeline.missing.ranking import reranked
from ...core.pipeline.proposal_file import StoredProposal
from ..align.originals import from_wkb
from ..footprints import projected
from .cover import Cover, cover_of, cut_to_fit
from .dismissals import Dismissals
from .edits import covers_most_of
from .review import Review
from .sources import proposal_file_of
from .stamps import stamp


@dataclass(frozen=True)
class Fates(Rows):
    """
    Attributes:
        replaced: a later search has looked there again, or it lies off the imagery.
        covered: a building stands there, or another proposal there was dismissed.
        taken: that building was added by a person.
        turn: counts up with each decision, so that the latest are known.
    """

    dismissed: NDArray[np.bool_]
    replaced: NDArray[np.bool_]
    covered: NDArray[np.bool_]
    taken: NDArray[np.bool_]
    turn: NDArray[np.int64]

    @classmethod
    def undecided(cls, count: int) -> Fates:
        dismissed, replaced, covered, taken = np.zeros((4, count), bool)
        return cls(dismissed, replaced, covered, taken, np.zeros(count, np.int64))

    @property
    def waiting(self) -> NDArray[np.bool_]:
        return ~(self.dismissed | self.replaced | self.covered)


class Proposals(QObject):
    """Each has a number, which it keeps. Shapes are in the layer's CRS."""

    changed = pyqtSignal()
    failed = pyqtSignal(object)  # a RoofPinError

    def __init__(self, review: Review) -> None:
        super().__init__()
        self.review, self._file = review, proposal_file_of(review.layer)
        self.shapes: list[QgsGeometry] = []
        self.fates = Fates.undecided(0)
        self._proposals: list[StoredProposal] = []
        self._numbers: dict[str, int] = {}  # by name
        self._index = QgsSpatialIndex()
        self._chances: NDArray[np.float64] | None = None
        imagery = review.imagery_layer
        self._to_imagery = QgsCoordinateTransform(review.layer.crs(), imagery.crs(), review.context)
        self._shown = imagery.extent()
        stored, dismissed = self._file.read()
        numbers = self._enrol(list(stored.values()))
        self.fates.dismissed[[self._numbers[name] for name in dismissed]] = True
        self._examine(numbers)
        self._dismissals = Dismissals.of(review.layer)
        self._dismissals.changed.connect(self._follow_dismissals)
        self._dismissals.failed.connect(self.failed)
        review.redrawn.connect(self._follow_buildings)

    def close(self) -> None:
        self._dismissals.changed.disconnect(self._follow_dismissals)
        self._dismissals.failed.disconnect(self.failed)
        self.review.redrawn.disconnect(self._follow_buildings)

    @property
    def chances(self) -> NDArray[np.float64]:
        """That each is a missing roof, given the decisions on the others of its search."""
        if self._chances is None:
            self._chances = self._ranked()
        return self._chances

    def waiting(self) -> NDArray[np.intp]:
        """The numbers of those that are left, the likeliest first."""
        self.review.catch_up()
        numbers = np.flatnonzero(self.fates.waiting)
        return numbers[np.argsort(-self.chances[numbers], kind="stable")]

    def within(self, area: QgsRectangle) -> NDArray[np.intp]:
        return np.array(self._index.intersects(area), np.intp)

    def receive(
        self, proposals: Sequence[StoredProposal], searched: QgsRectangle | None = None
    ) -> None:
        """They replace the undecided ones of other searches in that area, or under themselves."""
        self.review.catch_up()
        outdated = set(self._centred_in(searched)) if searched else set()
        for proposal in proposals:
            outdated.update(self._same_roof(from_wkb(proposal.wkb)))
        searches = {proposal.search for proposal in proposals}
        replaced = [
            number
            for number in outdated
            if self.fates.waiting[number] and self._proposals[number].search not in searches
        ]
        if proposals or replaced:
            self._file.add(proposals, [self._proposals[number].name for number in replaced])
            self.fates.replaced[replaced] = True
            self._examine(self._enrol(proposals))

    def take_up(self, proposals: Sequence[StoredProposal], name: str) -> int:
        """Those of the layer `name`, made elsewhere. Gives how many lie on the imagery."""
        shown = [one for one in proposals if self._is_shown(from_wkb(one.wkb))]
        if not shown:
            raise InputError(f"{name} has no proposals that lie on {self.review.imagery.name}.")
        self.receive(shown)
        return len(shown)

    def decide(self, take: Sequence[int], dismiss: Sequence[int], how: How) -> list[int]:
        """One step to undo. Gives the ledger's rows for the buildings that were added."""
        self.review.catch_up()
        shapes = cut_to_fit([self.shapes[number] for number in take], self.review)
        if len(shapes) < len(take) and how is How.SINGLE:
            raise InputError("Another building covers most of this roof; move that one first.")
        restored = [number for number in take if self.fates.dismissed[number]]
        dismissed = [number for number in dismiss if not self.fates.dismissed[number]]

        def record() -> None:
            for numbers, is_dismissed in ((restored, False), (dismissed, True)):
                if names := [self._proposals[number].name for number in numbers]:
                    self._dismissals.push(names, is_dismissed, stamp(how))

        if not (shapes or dismissed):
            return []
        title = "Add proposed roof" if take else "Dismiss proposed roof"
        if how is How.SHEET:
            title = f"Check a sheet of {len(take) + len(dismiss)} proposed roofs"
        self.fates.turn[[*take, *dismiss]] = self.fates.turn.max() + 1
        return self.review.add(shapes, title, how, record)

    def _enrol(self, proposals: Sequence[StoredProposal]) -> list[int]:
        """One that is known already keeps its number, and a dismissal."""
        numbers = []
        for proposal in proposals:
            number = self._numbers.setdefault(proposal.name, len(self._proposals))
            if number == len(self._proposals):
                self._proposals.append(proposal)
                self.shapes.append(from_wkb(proposal.wkb))
                self._index.addFeature(number, self.shapes[number].boundingBox())
            self._proposals[number] = proposal
            numbers.append(number)
        new = Fates.undecided(len(self._proposals) - len(self.fates))
        self.fates = Fates.concatenate([self.fates, new])
        self.fates.replaced[numbers] = [not self._is_shown(self.shapes[one]) for one in numbers]
        return numbers

    def _examine(self, numbers: Sequence[int]) -> None:
        """See what stands on these now."""
        shapes, fates = [self.shapes[number] for number in numbers], self.fates
        for number, shape, cover in zip(numbers, shapes, cover_of(shapes, self.review)):
            refused = any(
                fates.dismissed[other] for other in self._same_roof(shape) if other != number
            )
            fates.covered[number] = cover is not Cover.NONE or refused
            fates.taken[number] = cover is Cover.ADDED
        self._chances = None
        self.changed.emit()

    def _is_shown(self, shape: QgsGeometry) -> bool:
        """Whether it lies on the imagery."""
        there = QgsGeometry(shape)
        return projected(there, self._to_imagery) and self._shown.intersects(there.boundingBox())

    def _same_roof(self, shape: QgsGeometry) -> list[int]:
        """Those that cover most of a shape, and most of which it covers."""
        near = self._index.intersects(shape.boundingBox())
        return [
            number
            for number, other in ((number, self.shapes[number]) for number in near)
            if other is shape or (covers_most_of(other, shape) and covers_most_of(shape, other))
        ]

    def _centred_in(self, area: QgsRectangle) -> list[int]:
        near = self._index.intersects(area)
        return [one for one in near if area.contains(self.shapes[one].boundingBox().center())]

    def _follow_buildings(self, bounds: NDArray[np.float64]) -> None:
        if self._proposals:
            self._examine_within([QgsRectangle(*one) for one in bounds.tolist()])

    def _follow_dismissals(self, names: list[str], dismissed: bool) -> None:
        self.review.catch_up()  # other steps may have been undone just before
        numbers = [self._numbers[name] for name in names if name in self._numbers]
        self.fates.dismissed[numbers] = dismissed
        self._examine_within([self.shapes[number].boundingBox() for number in numbers])

    def _examine_within(self, areas: list[QgsRectangle]) -> None:
        if numbers := {number for area in areas for number in self._index.intersects(area)}:
            self._examine(sorted(numbers))

    def _ranked(self) -> NDArray[np.float64]:
        """Traits can be compared only within one search."""
        chances = np.array([proposal.confidence for proposal in self._proposals], float)
        fates, searches = self.fates, collections.defaultdict(list)
        for number in np.argsort(fates.turn, kind="stable").tolist():
            if len(self._proposals[number].traits) == TRAITS:
                searches[self._proposals[number].search].append(number)
        for members in map(np.array, searches.values()):
            kinds = (fates.waiting, fates.taken, fates.dismissed & ~fates.taken)
            waiting, taken, dismissed = (members[kind[members]] for kind in kinds)
            chances[waiting] = reranked(*map(self._as_found, (waiting, taken, dismissed)))
        return chances

    def _as_found(self, numbers: NDArray[np.intp]) -> ProposedRoofs:
        some = [self._proposals[number] for number in numbers]
        return ProposedRoofs(
            Shapes.of([proposal.wkb for proposal in some]),
            np.array([proposal.confidence for proposal in some], float),
            np.array([proposal.traits for proposal in some], np.float32).reshape(-1, TRAITS),
        )
