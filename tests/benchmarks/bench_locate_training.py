"""Train the reduced TROGeo on views simulated from one town, and try it on another."""

import tempfile
import time
from pathlib import Path

import numpy as np
import shapely
import torch
from torchvision.ops import box_iou

from roofpin.core.api.locate import View
from roofpin.core.engine.device import CPU
from roofpin.core.locate.learning.batches import collate, fitted
from roofpin.core.locate.learning.examples import Example
from roofpin.core.locate.learning.recipes import RECIPES
from roofpin.core.locate.trogeo.boxes import best_boxes
from roofpin.core.locate.trogeo.checkpoint import read_checkpoint
from roofpin.core.vision.pictures import box_of
from roofpin.scripts.locate_views import Shot, central_roof, render
from roofpin.scripts.town import CORNER, make_town, write_footprints
from support.locate import Listener
from support.processing import run, start_qgis

CONFIG = RECIPES["reduced"].config
AREA = round(CONFIG.tile * CONFIG.resolution)
EXAMPLES = 300


def layers_of(town, folder):
    folder.mkdir()
    return {
        "IMAGERY": town.write_image(folder / "town.tif"),
        "FOOTPRINTS": write_footprints(folder / "roofs.gpkg", town.roofs),
    }


def boxes_in_pixels(town):
    def to_pixels(places):
        return (places - CORNER) / town.resolution * [1, -1] + [0, len(town.image)]

    return shapely.bounds(shapely.transform(town.roofs, to_pixels))


def chance(town):
    """Acc@0.25 of someone who knows every roof in the search area, and picks one blindly."""
    random, boxes, side = np.random.default_rng(0), boxes_in_pixels(town), AREA / town.resolution
    middles, shares = (boxes[:, :2] + boxes[:, 2:]) / 2, []
    for box in boxes:
        corner = random.uniform(box[2:] - side, box[:2])
        inside = ((middles > corner) & (middles < corner + side)).all(axis=1)
        shares.append(
            (box_iou(torch.tensor(boxes[inside]), torch.tensor(box[None])) > 0.25).numpy().mean()
        )
    return np.mean(shares)


@torch.inference_mode()
def follows_the_click(checkpoint, town):
    """Two clicks in one photo, on neighbouring houses, with the same search area for both."""
    network, boxes = read_checkpoint(checkpoint)[0].eval(), boxes_in_pixels(town)
    middles, side = (boxes[:, :2] + boxes[:, 2:]) / 2, round(AREA / town.resolution)
    random, moved, right = np.random.default_rng(0), [], []
    for rank in range(100):
        first = list(town.roofs).index(central_roof(town, rank))
        pair = [first, np.argsort(np.linalg.norm(middles - middles[first], axis=1))[1]]
        place = tuple(shapely.get_coordinates(shapely.multipolygons(town.roofs[pair]).centroid)[0])
        shot = Shot(place, 50, random.uniform(0, 360), -90, (112, 112))
        photo, both = render(town, shot), box_of(boxes[pair].reshape(-1, 2))
        blank = np.zeros(town.image.shape[:2], bool)
        area = Example("", photo, np.zeros(2), town.image, blank, both).cropped(side, random)
        true = (boxes[pair] - np.tile(both[:2] - area.box[:2], 2)) * CONFIG.tile / side
        examples = [
            Example("", photo, np.add(shot.click_on(roof), 0.5), area.overhead, area.mask, area.box)
            for roof in town.roofs[pair]
        ]
        batch = collate([fitted(e, CONFIG, View.DRONE, random, False) for e in examples], CPU)
        head, _ = network(batch.photos, batch.clicks, batch.overheads)
        found = best_boxes(head, CONFIG.anchors, CONFIG.stride)
        moved.append(bool(box_iou(found, found)[0, 1] < 0.25))
        right.append(bool((box_iou(found, torch.tensor(np.array(true))).diagonal() > 0.25).all()))
    return np.mean(moved), np.mean(right)


def main(folder):
    start_qgis()
    seen, unseen = make_town(21, (10, 16), 0.5), make_town(22, (4, 7), 0.5)
    checkpoint, listener, start = folder / "reduced.pth", Listener(), time.perf_counter()
    run(
        "trainlocator", listener, SIZE="reduced", OUTPUT=checkpoint, **layers_of(seen, folder / "a")
    )
    print(f"{listener.heard.splitlines()[-1]} It took {time.perf_counter() - start:.0f} s.")
    scores = run(
        "evaluatelocator",
        CHECKPOINT=checkpoint,
        SEGMENTER="none",
        AREA=AREA,
        LIMIT=EXAMPLES,
        OUTPUT=folder / "report.html",
        **layers_of(unseen, folder / "b"),
    )
    print(f"An unseen town: Acc@0.25 {scores['ACC25']:.2f}, Acc@0.5 {scores['ACC50']:.2f}")
    print(f"A roof picked at random: Acc@0.25 {chance(unseen):.2f}")
    moved, right = follows_the_click(checkpoint, unseen)
    print(f"With the click on the next house: the box moves {moved:.2f}, both right {right:.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
