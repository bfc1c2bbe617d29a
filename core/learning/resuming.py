"""The state of an unfinished run, which is kept beside its output."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import torch

from ..api.errors import InputError
from ..api.files import drafted
from .saving import save_tensors

_FORMAT = "roofpin-training-state 1"
_SECONDS_BETWEEN_SAVES = 120


class Stateful(Protocol):
    """A network, an optimiser, a scheduler or a scaler."""

    def state_dict(self) -> Mapping[str, Any]: ...

    def load_state_dict(self, state: Any, /) -> object: ...


class TrainingState:
    """Making one restores `parts` from `OUTPUT.resume`, if that exists.

    A file that is not of a run with these `settings` is refused, and left as it is. The names of
    the settings are shown in that refusal.

    Attributes:
        step: how many have been made.
        notes: whatever plain values the trainer wants back.
    """

    def __init__(
        self, output: Path, settings: dict[str, object], parts: dict[str, Stateful]
    ) -> None:
        self.path = output.with_name(f"{output.name}.resume")
        self.step = 0
        self.notes: dict[str, Any] = {}
        self._settings, self._parts = settings, parts
        with drafted(output):  # an output that cannot be written should fail now, not in hours
            pass
        if self.path.exists():
            self._restore()
        self._saved_at = time.monotonic()

    @property
    def is_due(self) -> bool:
        return time.monotonic() > self._saved_at + _SECONDS_BETWEEN_SAVES

    def save(self) -> None:
        content = {
            "format": _FORMAT,
            "settings": self._settings,
            "step": self.step,
            "notes": self.notes,
            "parts": {name: part.state_dict() for name, part in self._parts.items()},
        }
        if self.step:  # or there is nothing to keep, and other settings would be refused in vain
            save_tensors(content, self.path)
        self._saved_at = time.monotonic()

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)

    def _restore(self) -> None:
        saved = self._read()
        changed = [
            name for name, value in self._settings.items() if saved["settings"].get(name) != value
        ]
        if changed:
            raise InputError(
                f"{self.path.name} is from an unfinished run with other settings "
                f"({', '.join(changed)}); repeat those, delete it, or choose another output."
            )
        self.step, self.notes = saved["step"], saved["notes"]
        for name, part in self._parts.items():
            if state := saved["parts"][name]:  # a scaler has none where it was not needed
                part.load_state_dict(state)

    def _read(self) -> dict[str, Any]:
        refusal = InputError(
            f"{self.path.name} is damaged, or from another version of RoofPin; finish the run "
            "with that version, delete it, or choose another output."
        )
        try:
            # Read and not mapped, since Windows cannot replace a file that is mapped.
            with self.path.open("rb") as stream:
                saved = torch.load(stream, map_location="cpu", weights_only=True, mmap=False)
        except Exception as error:
            raise refusal from error
        if not isinstance(saved, dict) or saved.get("format") != _FORMAT:
            raise refusal
        return saved
