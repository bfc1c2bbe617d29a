"""What a result remembers of its run. Addresses of services are left out: they hold keys."""

from __future__ import annotations

import dataclasses
import json
from dataclasses import dataclass

from ...api.errors import InputError
from .options import Options

FORMAT = 2
KEY = "ROOFPIN_RUN"  # of the GeoPackage layer's metadata item, and of the QGIS layer's property


@dataclass(frozen=True)
class LayerReference:
    """`id` is that in a QGIS project. `path` and `table` are empty but for a local file."""

    id: str
    name: str
    path: str
    table: str


@dataclass(frozen=True)
class RunRecord:
    footprints: LayerReference
    imagery: LayerReference
    options: Options

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **dataclasses.asdict(self)})

    @classmethod
    def from_json(cls, text: str, layer_name: str) -> RunRecord:
        stored = json.loads(text)
        if stored["format"] > FORMAT:
            raise InputError(f"{layer_name} was made by a newer RoofPin; update the plugin.")
        return cls(
            LayerReference(**stored["footprints"]),
            LayerReference(**stored["imagery"]),
            Options(**stored["options"]),
        )
