"""The engine's side, on a synthetic town."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import shapely

from roofpin.core.api.align import Shapes
from roofpin.core.api.imagery import Patch
from roofpin.core.api.locate import Models
from roofpin.core.api.missing import NO_CHANCE, FindRoofs, LearnRoofs, MappedWindow, Role
from roofpin.core.engine.job import Job
from roofpin.core.engine.threads import ThreadRunner
from roofpin.core.missing.features import Encoders
from roofpin.core.missing.learning import TrainingWindow
from roofpin.core.missing.likeness import MappedLooks, looks_of
from roofpin.core.missing.network import GapNetwork
from roofpin.core.missing.view import DOT_PIXELS, MappedView
from roofpin.core.pipeline.work import Work
from roofpin.scripts.town import CORNER, make_town
from support.scenes import box
from support.unmapped import best_ious, overlap

TOWN = make_town(seed=1, blocks=(2, 2), resolution=0.3)
TERRACES = [row for row in np.unique(TOWN.rows) if (row == TOWN.rows).sum() > 1]
WORK = Work(ThreadRunner())


def window(shapes, roles=Role.ON_ROOF, image=TOWN.image, size=(800, 544)):
    """From the town's north-west corner."""
    west, north = CORNER[0], CORNER[1] + 0.3 * len(image)
    pixels = cv2.cvtColor(image, cv2.COLOR_RGB2BGRA)
    patch = Patch(pixels, (west, north), (0.3, -0.3), (0, 0), np.eye(2))
    bounds = west, north - 0.3 * size[1], west + 0.3 * size[0], north
    roles = np.full(len(shapes), roles, np.uint8)
    return MappedWindow(bounds, size, patch, Shapes.of([shape.wkb for shape in shapes]), roles)


def found_in(searched, learnt, core=None):
    tile = WORK.call(FindRoofs(searched, core or searched.bounds, learnt, Models()))
    return shapely.from_wkb(tile.roofs.shapes.split()), tile.chance


@pytest.fixture(scope="module")
def learnt():
    return WORK.call(LearnRoofs((window(TOWN.roofs),), Models()))


def test_a_house_in_a_mapped_terrace_is_found_but_not_the_eaves_of_loose_outlines(learnt):
    ends = [np.argmax(row == TOWN.rows) for row in TERRACES]
    mapped = shapely.buffer(np.delete(TOWN.roofs, ends), -0.6, join_style="mitre")
    found, _ = found_in(window(mapped), learnt)
    assert len(found) == len(ends) > 0
    assert best_ious(TOWN.roofs[ends], found).min() > 0.6
    assert overlap(found, mapped) == 0


@pytest.mark.parametrize("columns", [224, 320, 512, 672])
def test_roofs_that_run_out_of_their_window_are_outlined_whole(learnt, columns):
    bounds = shapely.box(*window([], size=(columns, 544)).bounds)
    inside = shapely.area(TOWN.roofs & bounds) / shapely.area(TOWN.roofs)
    is_cut = (inside > 0.55) & (inside < 0.8)
    found, _ = found_in(window(TOWN.roofs[~is_cut], size=(columns, 544)), learnt)
    assert len(found) == is_cut.sum() > 0
    assert best_ious(TOWN.roofs[is_cut], found).min() > 0.8


@pytest.mark.parametrize(("corner", "size"), [((0, 0), (768, 512)), ((37, 51), (576, 384))])
def test_mapped_roofs_look_usual_however_the_window_is_laid(learnt, corner, size):
    view = MappedView.of(window(TOWN.roofs), np.array(corner), size)
    network = GapNetwork.of(learnt.weights, Job().device)
    coarse = network.standardised(Encoders(Models(), Job())(view.rgb).levels)[-1]
    whole = view.shapes[shapely.box(0, 0, *size).covers(view.shapes)]
    yardstick = MappedLooks(learnt.examples)
    assert np.median([yardstick.unlikeness(looks_of(roof, coarse)) for roof in whole]) < 1.2


def test_nothing_is_proposed_or_mapped_where_there_is_no_imagery(learnt):
    searched = window([], size=(448, 448))
    searched.patch.pixels[:, 200:, 3] = 0
    found, chance = found_in(searched, learnt)
    assert len(found)
    assert shapely.total_bounds(found)[2] < CORNER[0] + 0.3 * 202
    assert (chance[:, 50:] == NO_CHANCE).all()
    assert (chance[:, :50] <= 100).all()


def test_odd_geometries_do_no_harm(learnt):
    x, y = CORNER + 100
    bow_tie = shapely.Polygon([(x, y), (x + 9, y + 9), (x + 9, y), (x, y + 9)])
    mixed = shapely.GeometryCollection([box(30, 120, 8, 8), box(50, 120, 8, 8).exterior])
    odd = window(
        [bow_tie, mixed, box(-500, -500, 520, 2000), box(60, 100, 0.01, 0.01)], size=(448, 448)
    )
    found, _ = found_in(odd, WORK.call(LearnRoofs((odd,), Models())))
    assert overlap(found, [shapely.make_valid(bow_tie), mixed.geoms[0]]) == 0


def test_ground_at_and_beside_doubtful_footprints_teaches_nothing():
    shapes = [box(10, 140, 10, 10), box(30, 140, 10, 10), box(10, 115, 10, 10)]
    roles = [Role.ON_ROOF, Role.NEAR_ROOF, Role.UNKNOWN]
    view = MappedView.of(replace(window(shapes, size=(192, 192)), roles=np.uint8(roles)))
    weights = TrainingWindow.of(view, Encoders(Models(), Job())(view.rgb).levels).weights
    places = CORNER + np.array([(15, 145), (50, 115), (35, 145), (42, 145), (15, 120)])
    columns, rows = (view.to_pixels(places) / DOT_PIXELS).astype(int).T
    assert weights[rows, columns].tolist() == [1, 1, 0, 0, 0]
