"""Stand-ins for the checkpoints and the data set that cannot be downloaded."""

import functools
import importlib.util

import numpy as np
import torch
from PIL import Image

from roofpin.core.api.locate import View
from roofpin.core.locate.trogeo.checkpoint import write_checkpoint
from roofpin.core.locate.trogeo.network import Config, TroGeo

from .data import DATA

TINY = Config(width=16, depths=(1, 1, 1), heads=2, tile=128, photo=32, drop_path=0)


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
