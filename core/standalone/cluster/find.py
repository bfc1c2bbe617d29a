"""A search for missing roofs on Dask: one task learns, and then each part searches some tiles."""

import functools
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from pyproj import CRS

from ...api.align import Shapes
from ...api.locate import Bounds, Models
from ...api.missing import LEARNING, NO_SHAPES, LearntRoofs, ProposedRoofs, TileRoofs
from ...pipeline.extent import Extent
from ...pipeline.imagery import Imagery
from ...pipeline.missing.grid import SearchGrid, SearchTile
from ...pipeline.missing.known import NO_FOOTPRINTS, KnownShapes
from ...pipeline.missing.mosaic import RoofMosaic
from ...pipeline.missing.search import (
    blank_area,
    dismissed_text,
    nothing_to_learn_from,
    search_grid,
)
from ...pipeline.missing.training_windows import training_windows
from ...pipeline.missing.windows import ShapesWithin, WindowReader
from ...pipeline.work import Work
from ..proposals import dismissed_for, proposal_table, staged_map
from ..rasters import open_raster
from ..saving import save
from ..vectors import Layer, open_layer
from .cutting import cut_by_place, sorting
from .driving import absolute, check_result, deliver, do_parts, facts_of, folder_beside, running
from .folder import RunFolder
from .part import holds, read_window
from .worker import Warnings, on_worker

PART_TILES = 16  # up to 4 square kilometres, or three minutes of a worker


class _Plan(NamedTuple):
    area: Bounds
    training_windows: int
    learnt: LearntRoofs


@dataclass(frozen=True)
class ClusterSearch:
    """All that a worker needs to know. Paths are absolute, and `crs` is the output's."""

    layer: Layer | None
    imagery: str
    crs: CRS
    extent: Extent | None
    dismissed: Shapes
    wants_map: bool
    folder: RunFolder

    def learn(self) -> _Plan:
        """Sort the layer by place, and learn from it."""
        with on_worker(self.imagery) as (imagery, work):
            corners, examples = [np.zeros((0, 4))], [np.zeros((0, 2))]
            if self.layer and next(self.layer.batches(), None):
                for footprints, _ in sorting(self.layer, imagery, self.folder.sorted_copy):
                    reading = footprints.read(imagery.crs, work)
                    known = KnownShapes.of(reading, NO_SHAPES, imagery, work)
                    corners += [np.array([Extent.around(known.bounds)])] if len(known) else []
                    examples.append(known.examples)
            name = self.layer.name if self.layer else ""
            grid = search_grid(imagery, self.extent, np.concatenate(corners), name)
            training = training_windows(np.concatenate(examples), grid)
            reader = WindowReader(grid, imagery, Models())
            learnt = reader.learn(training, self._known(imagery, work), work)
        return _Plan(grid.area, len(training), learnt)

    def search(
        self, number: int, tiles: list[SearchTile], grid: SearchGrid, learnt: LearntRoofs
    ) -> list[str]:
        """Saves the part, and gives the warnings that it raised."""
        path, warnings = self.folder.part(number), Warnings()
        if not path.exists():  # Dask repeats what a lost worker had finished
            with on_worker(self.imagery, warnings) as (imagery, work):
                reader = WindowReader(grid, imagery, Models())
                found = list(reader.search(tiles, self._known(imagery, work), learnt, work))
            roofs = ProposedRoofs.concatenate([tile.roofs for tile in found]).likeliest_first()
            if not self.wants_map:
                found = [replace(tile, chance=tile.chance[:0]) for tile in found]
            self.tiles_of(number, found)
            save(
                path, proposal_table(roofs, imagery.crs, self.crs).to_reader(), self.crs, "Polygon"
            )
        return warnings.texts

    def tiles_of(self, number: int, found: list[TileRoofs] | None = None) -> list[TileRoofs]:
        """Those of a part that are not blank. They are kept when first given."""
        return self.folder.once(f"tiles-{number:05}", lambda: found or [])

    def _known(self, imagery: Imagery, work: Work) -> ShapesWithin:
        def within(area: Extent) -> KnownShapes:
            reading, copy = NO_FOOTPRINTS, self.folder.sorted_copy
            if self.layer and copy.exists():
                reading = read_window(self.layer, copy, area)[0].read(imagery.crs, work)
            return KnownShapes.of(reading, self.dismissed, imagery, work).within(area)

        return within


def find_on_cluster(
    footprints: str | Path | None,
    imagery: str | Path,
    output: str | Path,
    extent: Extent | None,
    output_map: str | Path | None,
    workers: int | None,
    scheduler: str | None,
    part_size: int | None,
    work: Work,
) -> int:
    """The number of proposals. An `output` without a suffix is a folder of GeoParquet parts."""
    layer, folder = None if footprints is None else open_layer(footprints), folder_beside(output)
    check_result(output, absolute(footprints), absolute(imagery))
    with open_raster(imagery) as pixels:
        crs, dismissed = layer.crs if layer else pixels.crs, dismissed_for(layer, pixels.crs)
        run = ClusterSearch(
            layer, absolute(imagery), crs, extent, dismissed, bool(output_map), folder
        )
        settings = ["missing roofs", extent, part_size, run.wants_map, dismissed.wkb]
        facts = functools.partial(facts_of, layer, run.imagery, settings)
        if len(dismissed):
            work.reporter.inform(dismissed_text(len(dismissed)))
        with running(folder, facts, workers, scheduler, work) as client:
            work.stage(LEARNING, 0, 0)
            area, window_count, learnt = folder.once(
                "learnt", lambda: client.submit(run.learn, pure=False).result()
            )
            if not window_count:
                work.reporter.warn(nothing_to_learn_from(layer.name if layer else ""))
            grid = SearchGrid.over(Extent(*area), pixels)
            parts = [(tiles, grid, learnt) for tiles in _cut(grid, part_size or PART_TILES, pixels)]
            do_parts(run.search, parts, folder, client, work.stage("Finding roofs", 0, 0.95))

    work.stage("Writing", 0.95, 1)
    mosaic, is_blank = RoofMosaic(grid) if output_map else None, True
    for tile in (tile for number in range(len(parts)) for tile in run.tiles_of(number)):
        is_blank = False
        if mosaic:
            mosaic.add(tile)
    if is_blank:
        folder.remove()
        raise blank_area(pixels.name)
    count = sum(pa.parquet.read_metadata(part).num_rows for part in folder.parts())
    with staged_map(output_map, mosaic, pixels.crs):
        deliver(folder, output, crs, "Polygon", None, {})
    folder.remove()
    return count


def _cut(grid: SearchGrid, part_size: int, imagery: Imagery) -> list[list[SearchTile]]:
    tiles = grid.tiles()
    middles = np.array([tile.core.centre for tile in tiles])
    return [
        [tiles[row] for row in np.flatnonzero(holds(core, middles))]
        for core in cut_by_place(middles, part_size, imagery)
    ]
