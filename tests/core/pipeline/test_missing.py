from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, strategies

from roofpin.core.api.align import Shapes
from roofpin.core.api.missing import CELL_PIXELS, TRAITS, ProposedRoofs, Role, TileRoofs
from roofpin.core.api.statuses import NO_STATUS, Status
from roofpin.core.pipeline.extent import Extent
from roofpin.core.pipeline.missing import mosaic
from roofpin.core.pipeline.missing.grid import SearchGrid
from roofpin.core.pipeline.missing.known import NO_FOOTPRINTS, roles_of
from roofpin.core.pipeline.missing.ranking import reranked
from roofpin.core.pipeline.missing.training_windows import MOST_TRAINING_WINDOWS, training_windows

NONE = ProposedRoofs.concatenate([])


def grid_of(columns, rows, around=0):
    size = 32 * np.array([columns, rows])
    area = Extent(0, -0.3 * size[1], 0.3 * size[0], 0)
    return SearchGrid(area, np.array([0.3, -0.3]), size, np.array([[-around] * 2, size + around]))


def roofs(kinds, confidence=0.5):
    traits = np.eye(TRAITS, dtype=np.float32)[kinds]
    return ProposedRoofs(Shapes.of([b""] * len(kinds)), np.full(len(kinds), confidence), traits)


@pytest.mark.parametrize("most_cells", [10**9, 50_000])
@given(strategies.integers(1, 120), strategies.integers(1, 120))
def test_tiles_cover_the_roof_map_once(most_cells, columns, rows):
    grid = grid_of(columns, rows)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mosaic, "_MOST_CELLS", most_cells)
        whole = mosaic.RoofMosaic(grid)
    tiles = grid.tiles()
    for number, tile in enumerate(tiles):
        cells = np.array(grid.size_of(tile.core)[::-1]) // CELL_PIXELS
        whole.add(TileRoofs(tile.core, NONE, np.full(cells, number, np.uint8)))
    assert sum(tile.core.size.prod() for tile in tiles) == pytest.approx(grid.area.size.prod())
    assert set(np.unique(whole.chance)) == set(range(len(tiles)))
    assert whole.chance.size < 1.1 * most_cells


def test_training_windows_are_few_and_spread_out_whatever_the_area():
    grid = grid_of(1000, 1000)
    places = np.random.default_rng(0).uniform(grid.area[:2], grid.area[2:], (20_000, 2))
    windows = training_windows(places, grid)
    assert len(set(windows)) == MOST_TRAINING_WINDOWS
    assert (Extent.around(windows).size > 0.7 * grid.area.size).all()
    assert training_windows(places[:4], grid) == []


def test_a_dense_quarter_does_not_get_all_the_training_windows():
    grid, generator = grid_of(300, 300), np.random.default_rng(0)
    west, south, east, north = grid.area
    suburbs = generator.uniform((west, south), (east, north), (7000, 2))
    dense = generator.uniform((west, south), (east / 2, north), (40_000, 2))
    windows = training_windows(np.vstack([suburbs, dense]), grid)
    assert sum(window.west >= east / 2 for window in windows) >= MOST_TRAINING_WINDOWS // 3


def test_a_small_area_learns_from_the_footprints_nearest_to_it():
    grid = grid_of(4, 4, around=32_000)
    places = np.random.default_rng(0).uniform(-9000, 9000, (200_000, 2))
    middles = [window.centre for window in training_windows(places, grid)]
    assert np.abs(middles).max() < 1000


def test_only_footprints_known_to_sit_on_roofs_teach():
    codes = np.array([*(status.code for status in Status), NO_STATUS], np.uint8)
    roles = roles_of(replace(NO_FOOTPRINTS, ids=np.arange(len(codes)), status=codes))
    names = np.array([*(status.value for status in Status), "plain"])
    teaching = {"aligned", "unchanged", "accepted", "manual", "added", "plain"}
    assert set(names[roles == Role.ON_ROOF]) == teaching
    assert set(names[roles == Role.UNKNOWN]) == {"gone", "merged"}


def test_decisions_move_the_roofs_that_look_alike():
    like_taken, like_dismissed, unlike = reranked(roofs([0, 1, 2]), roofs([0, 0]), roofs([1, 1]))
    assert like_taken > 0.7
    assert like_dismissed < 0.3
    assert unlike == pytest.approx(0.5, abs=0.02)
    assert reranked(roofs([0], 0.6), NONE, NONE) == [0.6]
    assert len(reranked(NONE, roofs([0]), NONE)) == 0


def test_many_decisions_against_sure_proposals_overrule_them():
    assert reranked(roofs([0], 0.99), NONE, roofs([0] * 1000, 0.99)) < 0.1
