"""Errors whose text is one sentence, fit to show to the analyst."""


class RoofPinError(Exception):
    """Something failed for a reason that the message names."""


class InputError(RoofPinError):
    """The input cannot be used; the message names the cause and the cure."""


class EngineError(RoofPinError):
    """The engine failed, stopped or could not start."""


class EngineMissingError(EngineError):
    """No engine has been installed or chosen yet."""


class OutOfMemoryError(EngineError):
    """Memory has run out, in the engine or in its caller."""

    def __init__(
        self, text: str = "RoofPin ran out of memory; close other programs or try a smaller area."
    ) -> None:
        super().__init__(text)


class CancelledError(RoofPinError):
    """The analyst cancelled the work."""


class OutputError(InputError):
    """An output is refused or could not be written; whatever was there before is untouched."""
