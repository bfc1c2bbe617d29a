"""What the analyst can choose for a run."""

from __future__ import annotations

from dataclasses import dataclass

from ...api.align import LARGEST_MAX_SHIFT, METHODS
from ...api.errors import InputError

MOVES = ("each", "together")
_LIMIT_OF_OTHER_METHODS = 15.0  # metres; they look at one building at a time


@dataclass(frozen=True)
class Options:
    """Shifts are in metres; `auto` finds the distance itself unless `max_shift` limits it.

    Without a `min_shift`, that follows from the imagery's resolution.
    """

    max_shift: float | None = None
    min_shift: float | None = None
    method: str = "auto"
    move: str = "each"
    keep_walls: bool = True
    model: str = ""

    @property
    def limit(self) -> float:
        """The furthest that a building may move."""
        if self.max_shift is not None:
            return self.max_shift
        return LARGEST_MAX_SHIFT if self.method == "auto" else _LIMIT_OF_OTHER_METHODS

    def __post_init__(self) -> None:
        for value, known in ((self.method, METHODS), (self.move, MOVES)):
            if value not in known:
                raise InputError(f"{value} is not known; choose one of {', '.join(known)}.")
        if not 0 < self.limit <= LARGEST_MAX_SHIFT:
            raise InputError(
                f"The largest shift must be above 0 and at most {LARGEST_MAX_SHIFT:g} m; "
                "move a layer that is further off roughly into place first."
            )
        if self.model and self.method == "correlation":
            raise InputError("The correlation method cannot use a model; choose another method.")
        if not 0 <= (self.min_shift or 0) < self.limit:
            raise InputError("The smallest shift must be below the largest; lower it.")
