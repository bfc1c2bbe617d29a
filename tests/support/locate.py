"""Scenes and readers for Locate's tests and benchmarks."""

from dataclasses import dataclass
from pathlib import Path

import shapely
from qgis.core import QgsProcessingFeedback, QgsVectorLayer

from roofpin.core import geometry
from roofpin.scripts.locate_views import Shot, central_roof, render, write_photo
from roofpin.scripts.town import Town, make_town, write_footprints

from .processing import run


@dataclass
class Scene:
    """A town on disk, and a drone photo of one of its houses with a spoiled pose in its tags."""

    town: Town
    folder: Path

    def __post_init__(self):
        self.imagery = self.town.write_image(self.folder / "town.tif")
        self.footprints = write_footprints(self.folder / "footprints.gpkg", self.town.roofs)
        self.roof = central_roof(self.town)
        self.shot = Shot.from_the_air(self.roof, heading=130)
        self.pixels = render(self.town, self.shot)
        self.photo = self.tagged("drone", self.shot.spoiled(10, 20))
        self.click = self.shot.click_on(self.roof)

    def tagged(self, name, recorded):
        return write_photo(self.folder / f"{name}.jpg", self.pixels, recorded)

    def number_of(self, roof):
        return list(self.town.roofs).index(roof)

    def locate(self, feedback=None, **parameters):
        """The features that `roofpin:locate` gives for the house, unless told otherwise."""
        usual = {
            "PHOTO": self.photo,
            "CLICKS": clicks(self.click),
            "IMAGERY": self.imagery,
            "OUTPUT": self.folder / "located.gpkg",
        }
        outputs = run("locate", feedback, **{**usual, **parameters})
        return list(QgsVectorLayer(outputs["OUTPUT"]).getFeatures())


def make_scene(folder, seed=0, blocks=(2, 3)):
    folder.mkdir(parents=True, exist_ok=True)
    return Scene(make_town(seed, blocks), folder)


class Listener(QgsProcessingFeedback):
    def __init__(self):
        super().__init__()
        self.heard = ""

    def pushInfo(self, text):
        self.heard += text + "\n"

    pushWarning = setProgressText = pushInfo


def clicks(*points):
    return ";".join(f"{x},{y}" for x, y in points)


def shape_of(shape):
    return shapely.from_wkb(bytes(shape.asWkb()))


def iou(feature, roof):
    return geometry.iou(shape_of(feature.geometry()), roof)


def cut_short(source, target):
    target.write_bytes(source.read_bytes()[: source.stat().st_size // 2])
    return target
