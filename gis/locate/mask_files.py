"""A GeoTIFF for each accepted object, and one virtual raster that shows them all."""

from __future__ import annotations

import contextlib
import re
import zlib
from pathlib import Path

from osgeo import gdal
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCsException,
    QgsGeometry,
    QgsProject,
    QgsRasterLayer,
)

from ...core.api.files import WriteError, cannot_write
from ...core.pipeline.imagery import Imagery
from ..engine import engine_work
from ..imagery import open_imagery
from ..output.gdal_errors import raising_gdal_errors
from .features import mask_of
from .tables import KEY, TableRow

MASK = "rp_mask"
COLOUR = (0, 229, 160, 70)
_OUR_NAME = re.compile(r"/[0-9a-f]{12}_[0-9a-f]{8}\.tif$")  # format 1 named them after the photo


def is_reshaped(row: TableRow) -> bool:
    """Whether its outline was changed, with QGIS's tools, after its mask was drawn."""
    return bool(_OUR_NAME.search(row[MASK] or "")) and not row[MASK].endswith(_ending(row))


def _ending(row: TableRow) -> str:
    return f"_{zlib.crc32(row.shape.asWkb().data()):08x}.tif"


class MaskFiles:
    """Those of the results file `results`. Their names are relative to its folder."""

    def __init__(self, results: Path) -> None:
        self._home = results.parent
        self.folder = self._home / f"{results.stem}_masks"
        self.mosaic = self.folder / "all.vrt"

    def name_for(self, row: TableRow) -> str:
        """It changes with the outline, which is how an edit made at any time is noticed."""
        return f"{self.folder.name}/{row[KEY][:12]}{_ending(row)}"

    def is_current(self, row: TableRow) -> bool:
        return row[MASK] == self.name_for(row) and (self._home / row[MASK]).is_file()

    def present(self, rows: list[TableRow]) -> list[Path]:
        paths = dict.fromkeys(self._home / row[MASK] for row in rows if row[MASK])
        return [path for path in paths if path.is_file()]

    def draw(
        self,
        rows: list[TableRow],
        others: list[TableRow],
        crs: QgsCoordinateReferenceSystem,
        imagery: Imagery | None,
        project: QgsProject,
    ) -> dict[int, str]:
        """The new name for each feature id. Without imagery, an earlier mask gives the grid."""
        names = {}
        for row in rows:
            grid = imagery
            if grid is None and (earlier := self.present([row]) or self.present(others)):
                grid = open_imagery(QgsRasterLayer(str(earlier[0])), project.transformContext())
            if grid is None:
                continue
            with contextlib.suppress(QgsCsException):  # it lies far from this imagery
                shape = QgsGeometry(row.shape)
                shape.transform(QgsCoordinateTransform(crs, grid.crs, project))
                picture = mask_of({1: shape}, grid, engine_work())
                with picture.staged(self._home / self.name_for(row)):
                    names[row.fid] = self.name_for(row)
        return names

    def gather(self, rows: list[TableRow]) -> None:
        """Rebuild the mosaic, and delete the masks that have left it."""
        masks = self.present(rows)
        before = self._in_mosaic()
        if masks == before:
            return
        try:
            self.mosaic.unlink(missing_ok=True)
            if masks:
                self.folder.mkdir(exist_ok=True)
                self._build(masks)
        except OSError as error:
            raise cannot_write(self.mosaic, error) from error
        for mask in set(before) - set(masks):
            if mask.parent == self.folder and mask.suffix == ".tif":
                with contextlib.suppress(OSError):  # Windows keeps a file that is being drawn
                    for ending in (".tif", ".tif.aux.xml", ".vrt"):
                        mask.with_suffix(ending).unlink(missing_ok=True)

    def _in_mosaic(self) -> list[Path]:
        with contextlib.suppress(WriteError), raising_gdal_errors():  # there is none, or it is cut
            files = gdal.OpenEx(str(self.mosaic), gdal.OF_RASTER).GetFileList()
            return [Path(name).with_suffix(".tif") for name in files if Path(name) != self.mosaic]
        return []

    @raising_gdal_errors()
    def _build(self, masks: list[Path]) -> None:
        """A mosaic has one CRS, so masks on imagery of another enter it through a warp."""
        crs, sources = gdal.Open(str(masks[0])).GetSpatialRef(), []
        for mask in masks:
            source = mask
            if not gdal.Open(str(mask)).GetSpatialRef().IsSame(crs):
                source = mask.with_suffix(".vrt")
                source.unlink(missing_ok=True)
                gdal.Warp(str(source), str(mask), format="VRT", dstSRS=crs.ExportToWkt())
            sources.append(str(source))
        mosaic = gdal.BuildVRT(str(self.mosaic), sources, resolution="highest")
        # Without colours QGIS takes statistics, and on closing GDAL writes the old mosaic back.
        colours = gdal.ColorTable()
        colours.SetColorEntry(1, COLOUR)
        mosaic.GetRasterBand(1).SetColorTable(colours)
        mosaic.GetRasterBand(1).SetColorInterpretation(gdal.GCI_PaletteIndex)
