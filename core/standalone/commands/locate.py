"""`roofpin locate` and `roofpin placephotos`."""

import argparse
from typing import Any

from ...api.locate import Method, Segmenter, View
from ...pipeline.locate.run import AUTO, CANDIDATES
from ..session import own_process
from .arguments import Commands, add_command, choices, count

_LOCATE = """\
Outline on the imagery the objects under clicks in a photo.

The photo is from a drone or from the street. Each click gets a few candidates, ranked in rp_rank.
They are written whatever the verdict, so filter on rp_verdict. The first run downloads two models
(244 MB) from Hugging Face.

  roofpin locate drone.jpg ortho.tif located.gpkg --clicks "410,275;80,96"
"""
_PLACE_PHOTOS = """\
Place a folder of drone photos on the imagery, and list the buildings in each.

Each photo gets a row, with the ground that it shows if rp_verdict is "found". One that fails does
not stop the rest, and an interrupted run goes on where it stopped when it is repeated. The first
run downloads a model (88 MB) from Hugging Face.

  roofpin placephotos flight ortho.tif photos.gpkg --footprints town.gpkg --output-links links.gpkg
"""


def add_commands(commands: Commands) -> None:
    _add_locate(add_command(commands, "locate", _locate, _LOCATE))
    _add_place_photos(add_command(commands, "placephotos", _place_photos, _PLACE_PHOTOS))


def _add_shared(parser: argparse.ArgumentParser, extent_help: str, footprints_help: str) -> None:
    add, sides = parser.add_argument, ("WEST", "SOUTH", "EAST", "NORTH")
    add("imagery", metavar="IMAGERY", help="a raster: a file or URL, such as a COG or a VRT")
    add("output", metavar="OUTPUT", help="the result: .gpkg, .parquet, .fgb, .geojson or .shp")
    add("--extent", type=float, nargs=len(sides), metavar=sides, help=extent_help)
    add("--footprints", metavar="FILE", help=footprints_help)
    add("--id-field", metavar="FIELD", help="of the footprints; else their primary key")


def _add_place_photos(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="FOLDER", help="of JPEG, PNG, TIFF or HEIC files, with its subfolders")
    _add_shared(
        parser,
        "where to search for photos without a position, in the imagery's CRS; else all of it",
        "the buildings to look for in each photo",
    )
    add("--output-links", metavar="FILE", help="a row for each of the footprints in each photo")
    add("--cache", metavar="FOLDER", help="of the photos that are done; else in the user's cache")


def _add_locate(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("photo", metavar="PHOTO", help="a JPEG, PNG, TIFF or HEIC file")
    add("--clicks", required=True, metavar='"X,Y;X,Y"', help="in pixels of the upright photo")
    _add_shared(
        parser,
        "the search area in the imagery's CRS; else around the photo's position, or all of it",
        "rp_src_id names the one that a candidate falls on",
    )
    add("--view", choices=[AUTO, *choices(View)], help="where the photo was taken from")
    add("--method", choices=[AUTO, *choices(Method)], help="auto is TROGeo given a checkpoint")
    add("--checkpoint", metavar="FILE", help="TROGeo's weights")
    add("--segmenter", choices=choices(Segmenter), help="sam2 by default; none gives a box")
    add("--sam-checkpoint", metavar="PATH", help="the .pth file for sam, or a folder for sam2")
    add("--candidates", type=count, metavar="N", help=f"the most for each click ({CANDIDATES})")
    add("--output-mask", metavar="FILE", help="a GeoTIFF with each click's number in its outline")


def _locate(**options: Any) -> None:
    own_process(warm_up=True)
    from ..locate import locate_to_file

    found = locate_to_file(progress=True, **options)
    for best in found[found["rp_rank"] == 1].itertuples():
        place = f"{best.rp_area_m2:,.0f} m2 at {best.rp_lat:.6f}, {best.rp_lon:.6f}"
        print(f"Click {best.rp_click}: {best.rp_verdict}, {place}.")


def _place_photos(**options: Any) -> None:
    own_process(warm_up=True)
    from ..place import place_photos_to_file

    place_photos_to_file(progress=True, **options)
