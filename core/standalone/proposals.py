"""Proposed roofs between the pipeline and files, in this process and on Dask alike."""

import contextlib
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np
import pyarrow as pa
import shapely
from pyproj import CRS

from ..api.align import Shapes
from ..api.missing import NO_CHANCE, NO_SHAPES, PROPOSAL_FIELDS, ProposedRoofs
from ..pipeline.locate.masks import Mask
from ..pipeline.missing.mosaic import RoofMosaic
from ..pipeline.proposal_file import ProposalFile
from .masks import staged_mask
from .results import ARROW_TYPES
from .shapes import reprojected
from .vectors import Layer

_FORMATS_WITH_TABLES = ("GPKG", "SQLite")


def dismissed_for(layer: Layer | None, crs: CRS) -> Shapes:
    """The proposals that were dismissed in Review of this layer, in `crs`."""
    if layer is None or not (file := _proposal_file(layer)):
        return NO_SHAPES
    own = shapely.from_wkb(file.dismissed_shapes())
    shapes = reprojected(np.asarray(own, object), layer.crs, crs)
    return Shapes.of(
        shapely.to_wkb(shapes[np.isfinite(shapely.bounds(shapes)).all(axis=1)]).tolist()
    )


def hand_on_dismissals(layer: Layer, result: str | Path) -> None:
    """They hold for a new result of Align too."""
    if file := _proposal_file(layer):
        file.hand_on(str(result))


def _proposal_file(layer: Layer) -> ProposalFile | None:
    """Only a local file has one."""
    table = layer.table if layer.driver in _FORMATS_WITH_TABLES else ""
    return ProposalFile.beside(layer.source, table) if Path(layer.source).is_file() else None


def proposal_table(roofs: ProposedRoofs, source: CRS, target: CRS) -> pa.Table:
    """Their fields, and then their shapes in `target`."""
    shapes = reprojected(shapely.from_wkb(np.array(roofs.shapes.split(), object)), source, target)
    wkb = pa.array(shapely.to_wkb(shapes), pa.binary())
    schema = pa.schema({name: ARROW_TYPES[kind] for name, kind in PROPOSAL_FIELDS.items()})
    return pa.table(roofs.field_values(), schema).append_column("geometry", wkb)


def staged_map(
    path: str | Path | None, mosaic: RoofMosaic | None, crs: CRS
) -> AbstractContextManager[None]:
    """If one is wanted, it is written before the block, and put in place after that."""
    if not path or mosaic is None:
        return contextlib.nullcontext()
    roof_map = Mask(mosaic.chance[None], mosaic.origin, mosaic.step)
    return staged_mask(Path(path), roof_map, crs, NO_CHANCE)
