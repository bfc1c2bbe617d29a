"""Locate's time against the paper's pipeline, through Processing, qgis_process and the dock.

Arguments choose a part of it; see --help.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch
from segment_anything import SamPredictor, sam_model_registry

from roofpin.core.api.locate import LoadModels, View
from roofpin.core.engine.device import best_device, device_name
from roofpin.core.locate.trogeo.boxes import best_boxes
from roofpin.core.locate.trogeo.checkpoint import read_checkpoint
from roofpin.core.locate.trogeo.network import Config
from roofpin.core.tensors import to_tensor
from roofpin.gis.engine import ENGINE
from roofpin.gis.locate.models import choose_models
from roofpin.scripts.locate_views import central_roof, render, write_photo
from support.data import ROOT
from support.locate import clicks, iou, make_scene
from support.locate_files import write_random_checkpoint
from support.processing import start_qgis
from support.timing import cost_of, qgis_process

FURTHER_CLICKS = 7
EDGE_PIXELS = 20
# From the usual 70 m, a photo spans a tenth of the large town, whose 160 blocks are all alike.
# Matching cannot tell them apart at that size without a position.
HEIGHT_OVER_LARGE_TOWN = 120


def seconds(work, **options):
    start = time.perf_counter()
    work(**options)
    return time.perf_counter() - start


@torch.inference_mode()
def papers_pipeline(scene, checkpoint):
    """TROGeo and SAM ViT-H in float32, models loaded, nothing cached: every click costs this."""
    device = best_device()
    network = read_checkpoint(checkpoint)[0].eval().to(device)
    sam = SamPredictor(sam_model_registry["vit_h"]().to(device))
    photo, overhead = (
        cv2.resize(scene.pixels, (256, 256)),
        cv2.resize(scene.town.image, (1024, 1024)),
    )

    def click():
        place = torch.tensor([[128.0, 128.0]], device=device)
        head, _ = network(to_tensor(photo[None], device), place, to_tensor(overhead[None], device))
        box = best_boxes(head, network.config.anchors, network.config.stride)[0].cpu().numpy()
        sam.set_image(overhead)
        sam.predict(box.reshape(2, 2).mean(axis=0)[None], [1], box, multimask_output=False)

    if device.type == "cuda":
        click()  # the first call also picks its kernels
    return seconds(click)


def through_processing(case):
    scene, options = case["scene"], {"CHECKPOINT": case["checkpoint"], "PHOTO": case["photo"]}
    right = []

    def locate(click, roof):
        found = scene.locate(CLICKS=clicks(click), **options)
        right.append(bool(found) and iou(found[0], roof) > 0.5)

    ENGINE.call(LoadModels(choose_models(View.DRONE, checkpoint=case["checkpoint"])))
    with cost_of(ENGINE.pid) as cost:
        times = [seconds(locate, click=c, roof=r) for c, r in zip(case["clicks"], case["roofs"])]
    case["right"] = f"{sum(right)} of {len(right)}"
    return times, cost.megabytes


def through_qgis_process(case):
    """Cold: this includes starting QGIS and the engine, and loading the models."""
    cost = qgis_process(
        "locate",
        PHOTO=case["photo"],
        CLICKS=clicks(case["clicks"][0]),
        IMAGERY=case["scene"].imagery,
        CHECKPOINT=case["checkpoint"],
        OUTPUT=case["scene"].folder / "cold.gpkg",
    )
    return [cost.seconds], cost.megabytes


def through_the_dock(case):
    order = case["scene"].folder / "timing.json"
    order.write_text(json.dumps({**case, "scene": str(case["scene"].imagery), "roofs": None}))
    launch = [sys.executable, ROOT / "tests" / "gui" / "launch.py", "locate"]
    variables = {**os.environ, "ROOFPIN_LOCATE_TIMING": str(order)}
    subprocess.run(launch, env=variables, check=True, stdout=subprocess.DEVNULL)
    return json.loads(order.read_text())


WAYS = {"processing": through_processing, "dock": through_the_dock, "cold": through_qgis_process}


def make_case(scene, height=70, has_tags=False, checkpoint=""):
    """Each photo has a folder of its own, so that no other can guide it."""
    middle = np.array(scene.roof.centroid.coords[0])
    place = middle + (scene.shot.place - middle) * height / scene.shot.height
    shot = replace(scene.shot, place=tuple(place), height=height)
    photo = Path(tempfile.mkdtemp(dir=scene.folder), "photo.jpg")
    write_photo(photo, render(scene.town, shot), shot.spoiled(10, 20) if has_tags else None)
    nearest = (central_roof(scene.town, rank) for rank in range(3 * FURTHER_CLICKS))
    roofs = [roof for roof in nearest if is_in_frame(shot, roof)][: 1 + FURTHER_CLICKS]
    return {
        "scene": scene,
        "photo": str(photo),
        "checkpoint": str(checkpoint),
        "roofs": roofs,
        "clicks": [shot.click_on(roof) for roof in roofs],
    }


def is_in_frame(shot, roof):
    click = np.array(shot.click_on(roof))
    return min(*click, *(shot.size - click)) > EDGE_PIXELS


def cases(methods, small, large, checkpoint):
    """Each with the ways to time it through."""
    if "matching" in methods:
        yield "matching, 0.2 km², no tags", make_case(small), WAYS
        yield "matching, 0.2 km², tags", make_case(small, has_tags=True), ["processing"]
        high = make_case(large, HEIGHT_OVER_LARGE_TOWN)
        yield "matching, 1.1 km², no tags", high, ["processing", "dock"]
    if "trogeo" in methods:
        yield "TROGeo, 0.2 km²", make_case(small, has_tags=True, checkpoint=checkpoint), WAYS
        yield "TROGeo, 1.1 km²", make_case(large, checkpoint=checkpoint), ["processing"]


def main(folder, chosen):
    start_qgis()
    small = make_scene(folder / "small", seed=11, blocks=(4, 7))  # 440 by 474 m: one TROGeo tile
    large = make_scene(folder / "large", seed=12, blocks=(10, 16))  # 1,040 by 1,032 m
    checkpoint = write_random_checkpoint(folder / "trogeo.pth", Config())
    baseline = chosen.paper or papers_pipeline(small, checkpoint)
    print(f"{device_name(best_device())}, {torch.get_num_threads()} threads")
    print(f"The paper's pipeline: {baseline:.2f} s a click\n")
    print("| Case | Through | First result | Further clicks, median | Peak memory | Right |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name, case, ways in cases(chosen.methods, small, large, checkpoint):
        for way in (way for way in ways if way in chosen.ways):
            (first, *further), megabytes = WAYS[way](case)
            ENGINE.stop()
            times = [first, *([statistics.median(further)] if further else [])]
            cells = [f"{time:.2f} s ({baseline / time:.1f}x)" for time in times] + [""]
            right = "" if case["checkpoint"] else case.pop("right", "")  # its weights are random
            row = name, way, *cells[:2], f"{megabytes / 1000:.1f} GB", right
            print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    parser, methods = argparse.ArgumentParser(), ["matching", "trogeo"]
    parser.add_argument("--methods", nargs="+", choices=methods, default=methods)
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS, help="cold: qgis_process")
    parser.add_argument("--paper", type=float, help="the seconds that its pipeline took before")
    with tempfile.TemporaryDirectory() as name:
        main(Path(name), parser.parse_args())
