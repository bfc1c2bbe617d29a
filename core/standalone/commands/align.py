"""`roofpin align`."""

import argparse
from typing import Any

from ...api.align import LARGEST_MAX_SHIFT, METHODS
from ...pipeline.align.options import MOVES
from ..session import own_process
from .arguments import Commands, add_command, add_dask_options

_DESCRIPTION = """\
Move building footprints onto their roofs.

Footprints are only translated, to the roofs as this imagery shows them. The result has each offset
in metres (rp_dx_m, rp_dy_m), a confidence (rp_conf) and a status (rp_status). A person should look
at those with the status "review": a GeoPackage opens in the Review dock of the QGIS plugin.

  roofpin align buildings.gpkg ortho.tif aligned.gpkg
  roofpin align "city.gpkg|layername=buildings" ortho.vrt aligned.parquet --max-shift 30
  roofpin align country.parquet mosaic.vrt aligned --workers 16
"""


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "align", _run, _DESCRIPTION)
    add = parser.add_argument
    add("footprints", metavar="FOOTPRINTS", help="polygons: a file or URL, in any CRS")
    add("imagery", metavar="IMAGERY", help="a raster: a file or URL, such as a COG or a VRT")
    add("output", metavar="OUTPUT", help="the result: .gpkg, .parquet, .fgb, .geojson or .shp")
    add(
        "--max-shift",
        type=float,
        metavar="METRES",
        help=f"the furthest that a building may move, up to {LARGEST_MAX_SHIFT:g}; else found",
    )
    add("--min-shift", type=float, metavar="METRES", help="a smaller shift is not applied")
    add("--method", choices=METHODS, help="auto, the default, is the accurate one")
    add("--move", choices=MOVES, help="each building (the default), or all by one shift")
    add(
        "--keep-walls",
        action=argparse.BooleanOptionalAction,
        help="move buildings that share a wall as one (the default)",
    )
    add("--control", metavar="FILE", help="correctly placed roofs, which guide the rest")
    add("--model", metavar="FILE", help="an offset model that was trained in QGIS")
    add_dask_options(parser, "the most buildings in a part (50,000)")


def _run(**options: Any) -> None:
    own_process(warm_up=not options.keys() & {"workers", "scheduler"})
    from ..align import align_to_file

    print(f"{align_to_file(progress=True, **options).text}.")
