"""`roofpin findmissing`."""

from typing import Any

from ...pipeline.missing.search import found_text
from ..session import own_process
from .arguments import Commands, add_command, add_dask_options

_NO_FOOTPRINTS = "none"
_DESCRIPTION = """\
Propose the roofs that a layer of footprints lacks.

It learns from the footprints what roofs look like in this imagery, so they must sit on their roofs.
The output holds only the proposals, each with a confidence (rp_conf); a person should look at them.
Those that were dismissed in the Review dock of the QGIS plugin are not proposed again.

  roofpin findmissing aligned.gpkg ortho.tif proposed.gpkg
  roofpin findmissing none ortho.tif proposed.gpkg --output-map roofs.tif
  roofpin findmissing aligned.parquet mosaic.vrt proposed --workers 16
"""


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "findmissing", _run, _DESCRIPTION, "find-missing")
    add = parser.add_argument
    add(
        "footprints",
        metavar="FOOTPRINTS",
        help=f"a result of align, other polygons, or {_NO_FOOTPRINTS}",
    )
    add("imagery", metavar="IMAGERY", help="a raster: a file or URL, such as a COG or a VRT")
    add("output", metavar="OUTPUT", help="the result: .gpkg, .parquet, .fgb, .geojson or .shp")
    add(
        "--extent",
        type=float,
        nargs=4,
        metavar=("WEST", "SOUTH", "EAST", "NORTH"),
        help="the area to search, in the imagery's CRS; else all of it",
    )
    add("--output-map", metavar="FILE", help="a GeoTIFF with the chance of roof, in percent")
    add_dask_options(parser, "the most tiles in a part (16); a tile is up to 510 m across")


def _run(footprints: str, **options: Any) -> None:
    own_process(warm_up=not options.keys() & {"workers", "scheduler"})
    from ..find import find_missing_to_file

    layer = None if footprints == _NO_FOOTPRINTS else footprints
    print(found_text(find_missing_to_file(layer, progress=True, **options)))
