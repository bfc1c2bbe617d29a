"""The candidates for one click, with the analyst's work on them."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...core.api.locate import Doubt, Leads, Point, View
from ...core.pipeline.locate.finder import Candidate, Finding

FOOTPRINT = "footprint"  # the `rp_method` of an outline that is the register's own
POINTS = "points"  # and of one in a photo that was placed by hand


@dataclass(frozen=True)
class Draft:
    """A candidate as it was proposed, or after an edit."""

    candidate: Candidate
    method: str
    is_by_hand: bool = False


@dataclass
class Offer:
    """`histories` has the drafts of each candidate, oldest first."""

    click: Point
    histories: list[list[Draft]] = field(default_factory=list)
    leads: Leads | None = None
    why_none: Doubt | None = None
    view: View = View.DRONE
    chosen: int = 0

    @classmethod
    def of(cls, finding: Finding, method: str) -> Offer:
        histories = [[Draft(candidate, method)] for candidate in finding.candidates]
        return cls(finding.click, histories, finding.leads, finding.doubt, finding.leads.view)

    @property
    def candidates(self) -> list[Candidate]:
        return [history[-1].candidate for history in self.histories]

    @property
    def draft(self) -> Draft | None:
        return self.histories[self.chosen][-1] if self.histories else None

    @property
    def is_edited(self) -> bool:
        return any(history[-1].is_by_hand for history in self.histories)

    @property
    def doubt(self) -> Doubt | None:
        """What speaks against the chosen candidate, or why there is none."""
        if self.draft is None:
            return self.why_none
        return None if self.draft.is_by_hand else self.draft.candidate.outline.doubt

    def amend(self, index: int, draft: Draft) -> None:
        if not self.histories:
            self.histories.append([])
        self.histories[index].append(draft)

    def summary(self) -> str:
        draft = self.draft
        record = draft.candidate.source_id if draft else None
        on = "" if record is None else f", on footprint {record}"
        if draft and draft.method == FOOTPRINT:
            return f"Footprint {'' if record is None else record}. Enter accepts it."
        if draft and draft.is_by_hand:
            return f"Your outline{on}. Enter accepts it."
        if draft and draft.method == POINTS:
            return f"Outlined where your points put the click{on}. Check it; Enter accepts it."
        if self.doubt is None:
            return f"Found{on}. Enter accepts it."
        is_tied = record is not None and self.doubt is not Doubt.NO_MATCH
        return f"{self.doubt.value.capitalize()}.{f' On footprint {record}.' * is_tied}"
