"""Where a review was left, so that it opens there again."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass

from qgis.core import QgsVectorLayer

from ..settings import Setting
from .sources import source_key


@dataclass
class ReviewPlace:
    """Points and areas are in the layer's CRS: ids do not last in every kind of layer.

    Attributes:
        order, shown: the choices of the queue, by name.
        area: west, south, east and north of the extent that the queue is limited to.
        selection: or else, the ids that it is limited to.
        building: the centre of the one that was up.
    """

    order: str = ""
    shown: str = ""
    area: list[float] | None = None
    selection: list[int] | None = None
    building: list[float] | None = None


class Bookmark:
    """It keeps to the QGIS profile, so that it needs no Save and outlives a crash."""

    def __init__(self, layer: QgsVectorLayer) -> None:
        self._setting = Setting(f"places/{source_key(layer)}")

    def recall(self) -> ReviewPlace:
        return ReviewPlace(**json.loads(self._setting.get() or "{}"))

    def remember(self, place: ReviewPlace) -> None:
        self._setting.set(json.dumps(asdict(place)))
