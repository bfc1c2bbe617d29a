"""Scenes, checkpoints and readers for Locate's tests and benchmarks."""

import functools
import importlib.util
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
import torch
from PIL import Image
from qgis.core import QgsProcessingFeedback, QgsVectorLayer

from roofpin.core.api.locate import View
from roofpin.core.locate.polygons import overlap
from roofpin.core.locate.trogeo.checkpoint import write_checkpoint
from roofpin.core.locate.trogeo.network import Config, TroGeo
from roofpin.scripts.locate_views import Shot, central_roof, render, write_photo
from roofpin.scripts.town import Town, make_town, write_footprints

from .data import DATA
from .processing import run

TINY = Config(width=16, depths=(1, 1, 1), heads=2, tile=128, photo=32, drop_path=0)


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


def shape_of(geometry):
    return shapely.from_wkb(bytes(geometry.asWkb()))


def iou(feature, roof):
    return overlap(shape_of(feature.geometry()), roof)


@functools.cache
def probe():
    """The module that makes a stand-in for the published checkpoint."""
    spec = importlib.util.spec_from_file_location("probe", DATA / "trogeo" / "probe.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def write_random_checkpoint(path, config=TINY, view=View.DRONE):
    """Its answers mean nothing, but it takes the same path and time as a trained one."""
    torch.manual_seed(0)
    network = TroGeo(config)
    torch.nn.init.normal_(network.cross_attention.proj_out.weight, std=0.02)
    write_checkpoint(path, network, view)
    return path


def write_cvogl(root, view=View.DRONE, count=4):
    """A miniature in CVOGL's layout: each example is a white L whose box is 64 by 96 pixels."""
    name = {View.DRONE: "CVOGL_DroneAerial", View.GROUND: "CVOGL_SVI"}[view]
    pictures, masks = root / "CVOGL" / name, root / "CVOGL-Seg" / name / "mask-satellite"
    for folder in (pictures / "query", pictures / "satellite", masks):
        folder.mkdir(parents=True)
    rows = []
    for number in range(count):
        x, y = 128 * (number + 1), 256
        mask = np.zeros((1024, 1024), np.uint8)
        mask[y : y + 96, x : x + 32] = mask[y + 64 : y + 96, x : x + 64] = 255
        photo = np.zeros((256, 256 if view is View.DRONE else 512, 3), np.uint8)
        photo[60:81, 30:51] = (255, 0, 0)
        Image.fromarray(photo).save(pictures / "query" / f"q{number}.jpg")
        Image.fromarray(mask | 64).convert("RGB").save(pictures / "satellite" / f"s{number}.jpg")
        Image.fromarray(mask).save(masks / f"s{number}--bbox({x},{y},{x + 64},{y + 96}).jpg")
        click, box = (np.float64(40), np.int64(70)), np.array([x, y, x + 64, y + 96])
        names = np.str_(f"q{number}.jpg"), f"s{number}.jpg"
        rows.append((number, *names, (0, 0), click, box, np.zeros((4, 2)), "building"))
    for split, share in (("train", rows), ("val", rows[:2]), ("test", rows[1:])):
        torch.save(share, pictures / f"{name}_{split}.pth")
    return root
