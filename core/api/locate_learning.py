"""Requests for training TROGeo and for evaluating any method of Locate."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .engine import Request
from .imagery import Patch
from .locate import Models, Point, View

MANIFEST = "examples.json"
_TELLING_EXAMPLES = 30  # with fewer, chance moves an accuracy by over 0.18 either way
EXAMPLES_VERSION = 1
SPLITS = ("test", "val", "train")
RESULT = "Result"  # the row of `LocatorEvaluation.figures` that is the method's
SIZES = ("published", "reduced")


@dataclass(frozen=True)
class Sighting:
    """An object's outline as WKB. Without a `photo`, views of it are simulated."""

    wkb: bytes
    split: str
    view: View = View.DRONE
    photo: str = ""
    click: Point = (0, 0)


@dataclass(frozen=True)
class StoreTile(Request[list[dict[str, Any]]]):
    """Writes one tile's pictures to a folder of examples, and gives its entries for the manifest.

    `later` is the same ground on another date, on any grid in the same CRS.
    """

    service = "locate.learning.service"
    folder: str
    name: str
    patch: Patch
    later: Patch | None
    sightings: list[Sighting]


@dataclass(frozen=True)
class TrainedLocator:
    best_epoch: int
    accuracy: float  # Acc@0.5 on the validation split
    examples_per_second: float
    peak_gpu_megabytes: float
    validated_on: int  # examples

    def summary(self) -> str:
        memory = f", {self.peak_gpu_megabytes:.0f} MB on the GPU" if self.peak_gpu_megabytes else ""
        caveat = (
            f" That score rests on {self.validated_on} example{'s' * (self.validated_on != 1)}, "
            f"so it means little; validate on {_TELLING_EXAMPLES} or more."
        )
        return (
            f"Kept epoch {self.best_epoch}, with a validation Acc@0.5 of {self.accuracy:.1%} "
            f"({self.examples_per_second:.3g} examples a second{memory})."
            f"{caveat if self.validated_on < _TELLING_EXAMPLES else ''}"
        )


@dataclass(frozen=True)
class TrainLocator(Request[TrainedLocator]):
    """Trains TROGeo, or resumes the unfinished run for `output`.

    Attributes:
        examples: CVOGL's folder, or a folder of examples.
        start: a TROGeo checkpoint or torchvision's Swin-S file; empty for the size's usual start.
        epochs, batch: 0 for the size's usual number.
    """

    service = "locate.learning.service"
    examples: str
    output: str
    view: View = View.DRONE
    size: str = SIZES[0]
    start: str = ""
    epochs: int = 0
    batch: int = 0
    seed: int = 0


@dataclass(frozen=True)
class LocatorEvaluation:
    """`figures` has a row of metrics for the method, and one for each upper bound."""

    count: int
    figures: dict[str, dict[str, float]]
    html: str


@dataclass(frozen=True)
class EvaluateLocator(Request[LocatorEvaluation]):
    """Scores a method.

    Attributes:
        limit: the most examples to use, evenly spread; 0 for all.
        area: the side of the search area in metres; 0 for each example's whole picture.
        as_published: float32, and SAM's raw mask of the whole tile, as in the paper.
    """

    service = "locate.learning.service"
    examples: str
    models: Models
    view: View = View.DRONE
    split: str = SPLITS[0]
    limit: int = 0
    area: float = 0
    as_published: bool = False
