"""Where a tool puts its features."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Callable

from qgis.core import Qgis, QgsFeature, QgsProcessingFeedback, QgsWkbTypes


@dataclass
class Sink:
    """
    Attributes:
        add: takes a batch of features, and raises if one is refused.
        destination: what opens the layer, once the block that gave this sink has ended.
        notes: by then, a sentence for each thing that the output could not hold as it was.
    """

    add: Callable[[list[QgsFeature]], None]
    destination: str = ""
    notes: list[str] = field(default_factory=list)

    def report(self, feedback: QgsProcessingFeedback) -> None:
        """Warn of each note, once."""
        while self.notes:
            feedback.pushWarning(self.notes.pop(0))


def holds_any_shape(kind: Qgis.WkbType) -> bool:
    """QGIS's unknown type has no form with Z or M, so a collection may stand for it."""
    return QgsWkbTypes.flatType(kind) in (Qgis.WkbType.Unknown, Qgis.WkbType.GeometryCollection)
