"""A synthetic town: a rendered overhead image and the true outlines of its roofs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import affinity

EPSG = 32637
CORNER = np.array([400_000.0, 4_100_000.0])  # the south-west one
_BLOCK = np.array([100.0, 62.0])  # from road to road, metres
_SHADOW = np.array([-0.35, 0.45])  # per metre of height
_DRY_GROUND, _GRASS = np.array([(158, 146, 112), (84, 116, 66)], np.float32)
_ROOF_COLOURS = np.array(
    [(178, 88, 62), (150, 78, 58), (196, 120, 84), (188, 190, 194), (92, 96, 106), (72, 112, 158)]
)


@dataclass(frozen=True)
class Town:
    """`roofs` are in EPSG:32637; those with the same number in `rows` share walls."""

    image: NDArray[np.uint8]
    resolution: float
    roofs: NDArray[np.object_]
    rows: NDArray[np.int_]

    def leaning_offsets(self, seed: int = 0) -> NDArray[np.float64]:
        """Errors as oblique imagery gives them: one direction, a distance for each building."""
        random = np.random.default_rng(seed)
        count = self.rows.max() + 1
        lengths = random.uniform(3, 8, (count, 1))
        return (lengths * [-0.8, -0.6] + random.normal(0, 0.15, (count, 2)))[self.rows]

    def displaced(self, offsets: NDArray[np.float64]) -> NDArray[np.object_]:
        offsets = np.broadcast_to(offsets, (len(self.roofs), 2))
        return np.array([affinity.translate(r, *xy) for r, xy in zip(self.roofs, offsets)])

    def write_image(self, path: Path) -> Path:
        from osgeo import gdal  # only here, so that a server without GDAL can make a town

        gdal.UseExceptions()
        height, width, _ = self.image.shape
        top = CORNER[1] + height * self.resolution
        with gdal.GetDriverByName("GTiff").Create(path, width, height, 3, gdal.GDT_Byte) as raster:
            raster.SetGeoTransform((CORNER[0], self.resolution, 0, top, 0, -self.resolution))
            raster.SetProjection(f"EPSG:{EPSG}")
            raster.WriteArray(self.image.transpose(2, 0, 1))
        return path


def write_footprints(path: Path, shapes: NDArray[np.object_]) -> Path:
    """A GeoPackage in the town's CRS, with the shapes numbered from 0 in the field `bid`."""
    from osgeo import ogr, osr

    ogr.UseExceptions()
    crs = osr.SpatialReference()
    crs.ImportFromEPSG(EPSG)
    path.unlink(missing_ok=True)
    with ogr.GetDriverByName("GPKG").CreateDataSource(str(path)) as source:
        layer = source.CreateLayer(path.stem, crs, ogr.wkbPolygon)
        layer.CreateField(ogr.FieldDefn("bid", ogr.OFTInteger))
        layer.StartTransaction()
        for number, wkb in enumerate(shapely.to_wkb(shapes)):
            feature = ogr.Feature(layer.GetLayerDefn())
            feature["bid"] = number
            feature.SetGeometry(ogr.CreateGeometryFromWkb(wkb))
            layer.CreateFeature(feature)
        layer.CommitTransaction()
    return path


def make_town(
    seed: int = 0, blocks: tuple[int, int] = (3, 4), resolution: float = 0.25, missing: float = 0
) -> Town:
    """About ten buildings a block. The share `missing` of them is in `roofs` but not painted."""
    random = np.random.default_rng(seed)
    rows = [row for block in np.ndindex(blocks) for row in _block(_BLOCK * block + 20, random)]
    canvas = _Canvas(_BLOCK * blocks + 40, resolution, random)
    canvas.paint_roads(blocks)
    roofs = np.array([roof for row in rows for roof in row])
    standing = roofs[is_standing(len(roofs), missing)]
    canvas.paint_buildings(standing)
    canvas.paint_trees(12 * blocks[0] * blocks[1], shapely.multipolygons(roofs))
    numbers = np.repeat(np.arange(len(rows)), [len(row) for row in rows])
    placed = shapely.transform(roofs, lambda points: points + CORNER)
    return Town(canvas.photograph(), resolution, placed, numbers)


def is_standing(count: int, missing: float) -> NDArray[np.bool_]:
    return np.random.default_rng(1).permutation(count) >= round(missing * count)


def _block(
    corner: NDArray[np.float64], random: np.random.Generator
) -> Iterator[list[shapely.Polygon]]:
    """Houses and terraces along both long sides of a block."""
    for street_side in (18, 44):
        x = 9.0
        while True:
            terrace = random.random() < 0.15
            widths = random.uniform(6, 8, 3) if terrace else random.uniform(8, 16, 1)
            if x + widths.sum() > _BLOCK[0] - 8:
                break
            walls, depth = x + np.cumsum([0, *widths]), random.uniform(4, 6.5)
            row = [shapely.box(a, -depth, b, depth) for a, b in zip(walls, walls[1:])]
            if not terrace and random.random() < 0.4:
                row = [row[0] - shapely.box(x + 0.55 * widths[0], 0.1 * depth, 999, 99)]
            turn, pivot = random.normal(0, 6), (walls.mean(), 0)
            place = corner + np.array([0, street_side + random.uniform(-2, 2)])
            yield [affinity.translate(affinity.rotate(r, turn, pivot), *place) for r in row]
            x = walls[-1] + random.uniform(4, 9)


class _Canvas:
    """Paints in metres from the south-west corner, at twice the final resolution."""

    def __init__(
        self, size: NDArray[np.int_], resolution: float, random: np.random.Generator
    ) -> None:
        self._size, self._random, self._scale = size, random, 2 / resolution
        self._shape = 2 * np.round(size / resolution).astype(int)
        dryness = np.clip(0.45 + 0.22 * self._noise(14) + 0.12 * self._noise(2), 0, 1)[..., None]
        ground = dryness * _DRY_GROUND + (1 - dryness) * _GRASS
        self._pixels = ground.astype(np.uint8)

    def _noise(self, metres: float) -> NDArray[np.float32]:
        cells = self._random.standard_normal((self._size[::-1] // metres).astype(int), np.float32)
        return cv2.resize(cells, self._shape.tolist(), interpolation=cv2.INTER_CUBIC)

    def _fill(
        self, shape: shapely.Geometry, colour: NDArray[np.floating] | tuple[int, int, int]
    ) -> None:
        for part in shapely.get_parts(shape):
            points = shapely.get_coordinates(part) * self._scale * [1, -1] + [0, self._shape[1]]
            corners = np.round(16 * (points - 0.5)).astype(np.int32)
            cv2.fillPoly(self._pixels, [corners], np.clip(colour, 0, 255).tolist(), shift=4)

    def paint_roads(self, blocks: tuple[int, int]) -> None:
        for x in 20 + _BLOCK[0] * np.arange(blocks[0] + 1):
            self._fill(shapely.box(x - 3, 0, x + 3, self._size[1]), (124, 122, 120))
        for y in 20 + _BLOCK[1] * np.arange(blocks[1] + 1):
            self._fill(shapely.box(0, y - 3, self._size[0], y + 3), (124, 122, 120))

    def paint_buildings(self, roofs: NDArray[np.object_]) -> None:
        for roof in roofs:
            cast = affinity.translate(roof, *_SHADOW * self._random.uniform(3, 7))
            self._fill((roof | cast).convex_hull & (roof | cast).buffer(0.5), (48, 58, 56))
        for roof in roofs:
            colour = self._random.choice(_ROOF_COLOURS) + self._random.normal(0, 8, 3)
            self._fill(roof, colour)
            a, b, c, d, _ = shapely.get_coordinates(shapely.oriented_envelope(roof))
            self._fill(roof & shapely.Polygon([a, b, (b + c) / 2, (a + d) / 2]), 0.84 * colour)

    def paint_trees(self, count: int, roofs: shapely.Geometry) -> None:
        for centre in shapely.points(self._random.random((count, 2)) * self._size):
            radius = self._random.uniform(2, 4)
            if roofs.distance(centre) < radius / 2:
                continue
            self._fill(
                affinity.translate(centre.buffer(radius), *3 * _SHADOW) - roofs, (46, 62, 48)
            )
            for clump in self._random.normal(0, 0.35 * radius, (14, 2)):
                leaves = affinity.translate(centre.buffer(0.45 * radius), *clump)
                self._fill(leaves, np.array([58, 96, 50]) * self._random.uniform(0.8, 1.25))

    def photograph(self) -> NDArray[np.uint8]:
        small = cv2.resize(self._pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        grain = 4 * self._random.standard_normal((*small.shape[:2], 1), np.float32)
        return np.clip(cv2.GaussianBlur(small, (0, 0), 0.6) + grain, 0, 255).astype(np.uint8)
