"""The requests of a search for missing roofs."""

import cv2
import numpy as np
import shapely
import torch

from ..api.align import Shapes
from ..api.errors import InputError
from ..api.missing import (
    CELL_PIXELS,
    NO_CHANCE,
    TRAITS,
    FindRoofs,
    LearnRoofs,
    LearntRoofs,
    ProposedRoofs,
    Role,
    TileRoofs,
)
from ..engine.job import Job
from ..imagery import own_grid
from ..roofs.roof_map import RoofExamples, RoofHead, roof_features, roof_shares, shipped_head
from ..roofs.tracing import Tracer
from ..vision.dino import load_encoder
from ..vision.pictures import resize
from ..vision.segmenters import load_segmenter


@torch.inference_mode()
def learn_roofs(request: LearnRoofs, job: Job) -> LearntRoofs:
    encoder = load_encoder(request.models.features_folder, job)
    examples = RoofExamples(shipped_head())
    for window in request.windows:
        image = own_grid(window.patch)
        shapes = shapely.make_valid(shapely.from_wkb(window.shapes.split()))
        features = roof_features(image, encoder, job)
        sure = window.roles == Role.ON_ROOF
        shares, doubt = (roof_shares(shapes[rows], image, features.shape) for rows in (sure, ~sure))
        examples.add_mapped(features, shares, doubt == 0)
    return LearntRoofs({"head": examples.fit().weights})


@torch.inference_mode()
def find_roofs(request: FindRoofs, job: Job) -> TileRoofs:
    image, models = own_grid(request.window.patch), request.models
    shapes = shapely.make_valid(shapely.from_wkb(request.window.shapes.split()))
    features = roof_features(image, load_encoder(models.features_folder, job), job)
    chance = RoofHead(request.learnt.weights["head"]).chance(features)
    chance *= resize(image.valid.astype(np.float32), chance.shape[::-1])
    free = (chance > 0.6) & (roof_shares(shapes, image, chance.shape) < 0.1)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(np.uint8(free), connectivity=4)
    cell = np.divide(image.valid.shape, chance.shape)[::-1]
    network = load_segmenter(models, job)
    if network is None:
        raise InputError("Finding roofs needs SAM 2.1.")
    tracer, taken = Tracer(network, models.features_folder, job), shapely.union_all(shapes)
    core, parts = shapely.box(*request.core), []
    for label, (x, y, width, height, area) in enumerate(stats[1:], 1):
        box = image.to_crs(np.array([[x, y], [x + width, y + height]]) * cell)
        if area < 3 or not shapely.contains_xy(core, *box.mean(axis=0)):
            continue
        if roof := tracer.roof(image, None, box, taken):
            taken |= roof
            looks = features.cpu().numpy()[labels == label].mean(axis=0)[:TRAITS]
            confidence = np.array([chance[labels == label].mean()], float)
            traits = (looks / np.linalg.norm(looks))[None]
            parts.append(ProposedRoofs(Shapes.of([roof.wkb]), confidence, traits))
    west, south, east, north = request.core
    step = np.subtract(request.window.bounds[2:], request.window.bounds[:2]) / request.window.size
    step *= CELL_PIXELS
    xs, ys = np.arange(west, east, step[0]), np.arange(north, south, -step[1])
    at = image.to_pixels(np.stack(np.meshgrid(xs, ys), axis=-1)).astype(int).clip(0)
    column, row = np.moveaxis((at / cell).astype(int), -1, 0)
    percent = np.where(image.valid[at[..., 1], at[..., 0]], 100 * chance[row, column], NO_CHANCE)
    return TileRoofs(request.core, ProposedRoofs.concatenate(parts), percent.astype(np.uint8))


HANDLERS = {LearnRoofs: learn_roofs, FindRoofs: find_roofs}
