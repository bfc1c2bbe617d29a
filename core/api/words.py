"""What the docks, the legend, the report and the manual call each status and reason."""

from __future__ import annotations

from .statuses import How, Reason, Status

# In the order in which they are listed.
STATUS_WORDS = {
    Status.REVIEW: "To review",
    Status.ALIGNED: "Aligned",
    Status.UNCHANGED: "Unchanged",
    Status.ACCEPTED: "Accepted",
    Status.MANUAL: "Corrected",
    Status.ADDED: "Added",
    Status.REJECTED: "Rejected",
    Status.GONE: "Gone",
    Status.MERGED: "Merged",
    Status.CANT_TELL: "Can't tell",
    Status.NO_IMAGERY: "No imagery",
    Status.SKIPPED: "Skipped",
}
REASON_WORDS = {
    Reason.AMBIGUOUS: "Several positions fit",
    Reason.NO_ROOF: "No roof found",
    Reason.SHAPE_MISMATCH: "Only part of it fits",
    Reason.OVERLAP: "Another is on its roof",
    Reason.AT_LIMIT: "At the largest shift",
    Reason.NO_MATCH: "Nothing here fits",
    Reason.UNUSUAL: "Unlike the others",
    Reason.MARKED_WRONG: "Marked wrong on a sheet",
}
HOW_WORDS = {
    How.SINGLE: "One by one",
    How.SHEET: "On a sheet",
    How.EDIT: "With other tools",
    How.BULK: "In bulk",
}
