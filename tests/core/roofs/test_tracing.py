import numpy as np
import pytest
import shapely
import torch

from roofpin.core.api.roofs import TraceRoof
from roofpin.core.engine.job import Job
from roofpin.core.geometry import iou
from roofpin.core.imagery import own_grid
from roofpin.core.locate.windows import as_patch
from roofpin.core.roofs.roof_map import CELL_METRES, RoofExamples, roof_shares, shipped_head
from roofpin.core.roofs.service import trace_roof
from roofpin.core.vision.dino import PATCH as PATCH_PIXELS
from roofpin.core.vision.dino import grid_for, load_encoder
from roofpin.core.vision.pictures import resize, stretch
from roofpin.scripts.locate_views import central_roof
from roofpin.scripts.town import CORNER, make_town

TOWN = make_town(0, (2, 3))
PATCH = as_patch(TOWN.image, TOWN.resolution)


def on_patch(shapes):
    return shapely.transform(
        shapes, lambda xy: (xy - CORNER) / TOWN.resolution - (0, len(TOWN.image))
    )


def traced(**prompts):
    return shapely.from_wkb(trace_roof(TraceRoof(PATCH, **prompts), Job()))


@pytest.mark.parametrize("rank", range(3))
def test_a_point_or_a_box_gives_the_whole_roof_with_few_corners(rank):
    roof = on_patch(central_roof(TOWN, rank))
    for found in traced(point=roof.point_on_surface().coords[0]), traced(box=roof.buffer(3).bounds):
        assert iou(found, roof) > 0.8
        assert len(found.exterior.coords) <= len(roof.exterior.coords) + 2


def test_the_outline_keeps_off_its_neighbours():
    roof = on_patch(central_roof(TOWN))
    west, south, _, north = roof.bounds
    neighbour = shapely.box(west - 30, south, west + 8, north)
    found = traced(point=roof.point_on_surface().coords[0], neighbours=(neighbour.wkb,))
    assert (found & neighbour).area < 1e-6
    assert iou(found, roof - neighbour) > 0.8


def test_there_is_no_roof_off_the_imagery():
    assert traced(point=(-50.0, 20.0)) is None


@torch.inference_mode()
def test_the_map_knows_roofs_and_learns_from_footprints_elsewhere_in_the_imagery():
    image = own_grid(PATCH)
    grid = grid_for(image.valid, np.sqrt(image.valid.size) * image.resolution / CELL_METRES)
    features = load_encoder("", Job()).tiled(resize(stretch(image.rgb), PATCH_PIXELS * grid), Job())
    shares = roof_shares(on_patch(TOWN.roofs), image, features.shape)
    half = len(shares) // 2
    examples = RoofExamples(shipped_head())
    examples.add_mapped(features[:half], shares[:half], np.ones_like(shares[:half], bool))
    before, after = (head.chance(features[half:]) for head in (shipped_head(), examples.fit()))
    assert np.corrcoef(before.ravel(), shares[half:].ravel())[0, 1] > 0.5
    assert np.square(after - shares[half:]).mean() < 0.6 * np.square(before - shares[half:]).mean()
