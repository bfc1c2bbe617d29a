"""`roofpin locate`."""

from typing import Any

from ...api.locate import Method, Segmenter, View
from ...pipeline.locate.run import AUTO, CANDIDATES
from ..session import own_process
from .arguments import Commands, add_command, choices, count

_DESCRIPTION = """\
Outline on the imagery the objects under clicks in a photo.

The photo is from a drone or from the street. Each click gets a few candidates, ranked in rp_rank.
They are written whatever the verdict, so filter on rp_verdict. The first run downloads two models
(244 MB) from Hugging Face.

  roofpin locate drone.jpg ortho.tif located.gpkg --clicks "410,275;80,96"
"""


def add_commands(commands: Commands) -> None:
    add = add_command(commands, "locate", _run, _DESCRIPTION).add_argument
    add("photo", metavar="PHOTO", help="a JPEG, PNG, TIFF or HEIC file")
    add("imagery", metavar="IMAGERY", help="a raster: a file or URL, such as a COG or a VRT")
    add("output", metavar="OUTPUT", help="the result: .gpkg, .parquet, .fgb, .geojson or .shp")
    add("--clicks", required=True, metavar='"X,Y;X,Y"', help="in pixels of the upright photo")
    add(
        "--extent",
        type=float,
        nargs=4,
        metavar=("WEST", "SOUTH", "EAST", "NORTH"),
        help="the search area in the imagery's CRS; else around the photo's position, or all of it",
    )
    add("--view", choices=[AUTO, *choices(View)], help="where the photo was taken from")
    add("--method", choices=[AUTO, *choices(Method)], help="auto is TROGeo given a checkpoint")
    add("--checkpoint", metavar="FILE", help="TROGeo's weights")
    add("--segmenter", choices=choices(Segmenter), help="sam2 by default; none gives a box")
    add("--sam-checkpoint", metavar="PATH", help="the .pth file for sam, or a folder for sam2")
    add("--candidates", type=count, metavar="N", help=f"the most for each click ({CANDIDATES})")
    add("--footprints", metavar="FILE", help="rp_src_id names the one that a candidate falls on")
    add("--id-field", metavar="FIELD", help="of the footprints; else their primary key")
    add("--output-mask", metavar="FILE", help="a GeoTIFF with each click's number in its outline")


def _run(**options: Any) -> None:
    own_process(warm_up=True)
    from ..locate import locate_to_file

    found = locate_to_file(progress=True, **options)
    for best in found[found["rp_rank"] == 1].itertuples():
        place = f"{best.rp_area_m2:,.0f} m2 at {best.rp_lat:.6f}, {best.rp_lon:.6f}"
        print(f"Click {best.rp_click}: {best.rp_verdict}, {place}.")
