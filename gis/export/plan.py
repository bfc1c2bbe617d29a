"""What Apply will do to the original layer, and what it will leave."""

from __future__ import annotations

import collections
import enum
from dataclasses import dataclass, field

from qgis.core import QgsFeature

from ...core.api.statuses import Status
from ...core.api.words import STATUS_WORDS
from ..review.edits import Change
from .matching import Member


class ForGone(enum.Enum):
    LEAVE = "Leave them"
    DELETE = "Delete them"
    FLAG = "Flag them in a field"


@dataclass(frozen=True)
class GonePolicy:
    """To flag a building is to give this `field`, which is added if need be, this `value`."""

    action: ForGone = ForGone.LEAVE
    field: str = "rp_gone"
    value: str = "yes"


@dataclass
class ApplyPlan:
    """Lists of ids are of the result; features are of the original layer, as they were read.

    Attributes:
        moves: buildings that get another outline, moved or reshaped.
        inserts: added buildings, with the attributes that they get.
        merged: features to delete, since another now covers them.
        gone: features to delete or to flag.
        refused: the original was reshaped, moved or deleted by somebody else.
        held: they stay because they were split from, merged with or joined to one of those.
        cut_off: they stay because their terrace is not all in the result.
        left: by status, the buildings that were not chosen.
        lacking: the buildings of the original that the result lacks.
        edits: all that is to be written to the original.
    """

    moves: dict[Member, QgsFeature] = field(default_factory=dict)
    inserts: dict[Member, dict[str, object]] = field(default_factory=dict)
    merged: dict[Member, QgsFeature] = field(default_factory=dict)
    gone: dict[Member, QgsFeature] = field(default_factory=dict)
    refused: list[int] = field(default_factory=list)
    held: list[int] = field(default_factory=list)
    cut_off: list[int] = field(default_factory=list)
    left: collections.Counter[Status] = field(default_factory=collections.Counter)
    in_place: int = 0
    lacking: list[QgsFeature] = field(default_factory=list)
    edits: list[Change] = field(default_factory=list)
    for_gone: ForGone = ForGone.LEAVE

    @property
    def is_empty(self) -> bool:
        return not (self.moves or self.inserts or self.merged or self.gone)

    def changes(self) -> list[str]:
        """A line for each kind of change."""
        reshaped = sum(member.reshaped or member.status is Status.ADDED for member in self.moves)
        split = sum(member.key is not None for member in self.inserts)
        return _lines(
            {
                "moved": len(self.moves) - reshaped,
                "reshaped": reshaped,
                "added": len(self.inserts) - split,
                "added as split parts": split,
                "deleted, as merged into another": len(self.merged),
                f"{'flagged' if self.for_gone is ForGone.FLAG else 'deleted'} as gone": len(
                    self.gone
                ),
            }
        )

    def omissions(self) -> list[str]:
        """A line for each kind of building that is left as it is."""
        by_status = {words.lower(): self.left[status] for status, words in STATUS_WORDS.items()}
        by_status["accepted in bulk"] = by_status.pop(STATUS_WORDS[Status.ACCEPTED].lower())
        return _lines(
            {
                **by_status,
                "changed by somebody else since the run": len(self.refused),
                "joined to those": len(self.held),
                "whose terrace is not all in the result": len(self.cut_off),
                "in place already": self.in_place,
                "that the result lacks": len(self.lacking),
            }
        )


def _lines(counts: dict[str, int]) -> list[str]:
    return [f"{count:,} {words}" for words, count in counts.items() if count]
