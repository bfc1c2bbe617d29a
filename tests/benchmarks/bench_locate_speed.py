"""Locate's time against the paper's pipeline, through Processing, qgis_process and the dock."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from segment_anything import SamPredictor, sam_model_registry

from roofpin.core.api.locate import LoadModels, View
from roofpin.core.engine.device import best_device, device_name
from roofpin.core.locate.trogeo.boxes import best_boxes
from roofpin.core.locate.trogeo.checkpoint import read_checkpoint
from roofpin.core.locate.trogeo.network import Config
from roofpin.core.tensors import to_tensor
from roofpin.core.vision.pictures import resize
from roofpin.gis.engine import ENGINE
from roofpin.gis.locate.models import choose_models
from roofpin.scripts.locate_views import central_roof
from support.data import ROOT
from support.locate import clicks, make_scene
from support.locate_files import write_random_checkpoint
from support.processing import start_qgis
from support.timing import cost_of, qgis_process

FURTHER_CLICKS = 7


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
    photo, overhead = resize(scene.pixels, (256, 256)), resize(scene.town.image, (1024, 1024))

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
    ENGINE.call(LoadModels(choose_models(View.DRONE, checkpoint=case["checkpoint"])))
    with cost_of(ENGINE.pid) as cost:
        times = [seconds(scene.locate, CLICKS=clicks(c), **options) for c in case["clicks"]]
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
    order.write_text(json.dumps({**case, "scene": str(case["scene"].imagery)}))
    launch = [sys.executable, ROOT / "tests" / "gui" / "launch.py", "locate"]
    variables = {**os.environ, "ROOFPIN_LOCATE_TIMING": str(order)}
    subprocess.run(launch, env=variables, check=True, stdout=subprocess.DEVNULL)
    return json.loads(order.read_text())


def make_case(scene, checkpoint="", photo=None):
    roofs = [central_roof(scene.town, rank) for rank in range(1 + FURTHER_CLICKS)]
    return {
        "scene": scene,
        "photo": str(photo or scene.photo),
        "checkpoint": str(checkpoint),
        "clicks": [scene.shot.click_on(roof) for roof in roofs],
    }


def main(folder):
    start_qgis()
    small = make_scene(folder / "small", seed=11, blocks=(4, 7))  # 440 by 474 m: one TROGeo tile
    large = make_scene(folder / "large", seed=12, blocks=(10, 16))  # 1,040 by 1,032 m
    checkpoint = write_random_checkpoint(folder / "trogeo.pth", Config())
    every_way = through_processing, through_the_dock, through_qgis_process
    cases = {
        "match, 0.2 km2, no tags": (make_case(small, photo=small.tagged("bare", None)), every_way),
        "match, 0.2 km2, tags": (make_case(small), every_way[:1]),
        "TROGeo, 0.2 km2": (make_case(small, checkpoint), every_way),
        "match, 1.1 km2": (make_case(large, photo=large.tagged("bare", None)), every_way[:1]),
        "TROGeo, 1.1 km2": (
            make_case(large, checkpoint, large.tagged("bare", None)),
            every_way[:1],
        ),
    }
    baseline = papers_pipeline(small, checkpoint)
    print(f"{device_name(best_device())}, {torch.get_num_threads()} threads")
    print(f"The paper's pipeline: {baseline:.2f} s a click\n")
    print("| Case | Through | First result | Further clicks, median | Peak memory |")
    print("| --- | --- | --- | --- | --- |")
    for name, (case, ways) in cases.items():
        for way in ways:
            (first, *further), megabytes = way(case)
            ENGINE.stop()
            times = [first, *([statistics.median(further)] if further else [])]
            cells = [f"{time:.2f} s ({baseline / time:.1f}x)" for time in times] + [""]
            through = way.__name__.removeprefix("through_").replace("the_", "")
            row = name, through, *cells[:2], f"{megabytes / 1000:.1f} GB"
            print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
