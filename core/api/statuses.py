"""What became of each building, and why."""

from __future__ import annotations

import enum

import numpy as np
from numpy.typing import NDArray


class Status(str, enum.Enum):
    ALIGNED = "aligned"
    UNCHANGED = "unchanged"
    REVIEW = "review"
    NO_IMAGERY = "no_imagery"
    SKIPPED = "skipped"
    ACCEPTED = "accepted"
    MANUAL = "manual"
    REJECTED = "rejected"
    GONE = "gone"
    ADDED = "added"  # drawn, traced, or split off another
    MERGED = "merged"  # now part of another
    CANT_TELL = "cant_tell"  # a person looked, and the imagery does not settle it

    @property
    def code(self) -> int:
        return STATUSES.index(self)


SURE = (Status.ALIGNED, Status.UNCHANGED)  # Align asks for no review of these
OPEN = (Status.REVIEW, *SURE)  # judged by Align, but not by a person
PLACED = (Status.ACCEPTED, Status.MANUAL)  # by a person
REMOVED = (Status.GONE, Status.MERGED)
# Decided, but in a way that says nothing of where the neighbours belong.
SET_ASIDE = (Status.REJECTED, Status.ADDED, Status.CANT_TELL, *REMOVED)
DECIDED = (*PLACED, *SET_ASIDE)


class How(str, enum.Enum):
    """How a person came to a decision."""

    SINGLE = "single"  # one by one in Review
    SHEET = "sheet"  # on a sheet of thumbnails
    EDIT = "edit"  # with one of QGIS's own tools, or in another program
    BULK = "bulk"  # with many others, unseen


class Sampled(str, enum.Enum):
    """What a person made of Align's answer for a building that was drawn at random."""

    RIGHT = "right"
    WRONG = "wrong"


class Reason(str, enum.Enum):
    """Why a building is in review."""

    NONE = ""
    AMBIGUOUS = "ambiguous"  # several positions fit about as well
    NO_ROOF = "no_roof"  # nothing fits, so it follows its neighbours
    SHAPE_MISMATCH = "shape_mismatch"  # only part of the outline fits
    OVERLAP = "overlap"  # its best position is taken by another building
    AT_LIMIT = "at_limit"  # the roof may lie beyond the largest shift
    NO_MATCH = "no_match"  # nothing around here fits: cloud, another place or a larger shift
    UNUSUAL = "unusual"  # another method or a common shift put it off its roof, or off the prior
    MARKED_WRONG = "marked_wrong"  # by a person, on a sheet

    @property
    def code(self) -> int:
        return REASONS.index(self)


STATUSES, REASONS = tuple(Status), tuple(Reason)  # arrays hold codes, which are indices into these
NO_STATUS = 255
_STATUS_CODES = {status.value: status.code for status in STATUSES}
_REASON_CODES = {reason.value: reason.code for reason in REASONS}


def status_code(value: object) -> int:
    """Of a value of `rp_status`; NO_STATUS for NULL and for anything unknown."""
    return _STATUS_CODES.get(str(value), NO_STATUS)


def reason_code(value: object) -> int:
    return _REASON_CODES.get(str(value), 0)


class WithStatus:
    """Base of tables that have a column of status codes."""

    status: NDArray[np.uint8]

    def has(self, *statuses: Status) -> NDArray[np.bool_]:
        wanted = np.zeros(NO_STATUS + 1, bool)
        wanted[[status.code for status in statuses]] = True
        return wanted[self.status]
