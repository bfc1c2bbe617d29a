"""Footprint files as they are damaged, and as they are published."""

import gzip
import json
import struct

import shapely
from osgeo import gdal, ogr, osr

from roofpin.scripts.town import EPSG


def keep_curves():
    """pyogrio makes GDAL straighten them for the whole process, which here is QGIS's too."""
    ogr.SetNonLinearGeometriesEnabledFlag(True)


def converted(source, path, **options):
    keep_curves()
    with gdal.config_option("OGR2OGR_USE_ARROW_API", "NO"):  # which ignores `dim`
        gdal.VectorTranslate(path, source, **{"dstSRS": "EPSG:4326", **options}).Close()
    return path


def cut_short(path, suffix=None):
    part = path.with_suffix(suffix or path.suffix)
    part.write_bytes(part.read_bytes()[: int(part.stat().st_size * 0.6)])
    return path


def with_bad_line(source, folder):
    path = converted(source, folder / "a.geojsonl")
    path.write_text(path.read_text().replace('"bid": 7 ', '"name": "The "Old" Mill"'))
    return path


def with_stray_byte(source, folder):
    options = ["GEOMETRY=AS_WKT", "CREATE_CSVT=YES", "GEOMETRY_NAME=WKT"]
    path = converted(source, folder / "a.csv", layerCreationOptions=options)
    lines = path.read_text().splitlines()
    lines[7] = lines[7].replace('",', '","a\0b",', 1)
    path.write_text("\n".join(lines))
    return path


def geojson_with(change):
    """`change` alters the list of features."""

    def write(source, folder):
        collection = json.loads((path := converted(source, folder / "a.geojson")).read_text())
        change(collection["features"])
        path.write_text(json.dumps(collection))
        return path

    return write


def with_deleted_record(source, folder):
    table = converted(source, folder / "a.shp").with_suffix(".dbf")
    data = bytearray(table.read_bytes())
    header, record = struct.unpack_from("<HH", data, 8)
    data[header + 5 * record] = ord("*")
    table.write_bytes(data)
    return folder / "a.shp"


DAMAGED = {
    "cut .dbf": lambda source, folder: cut_short(converted(source, folder / "a.shp"), ".dbf"),
    "cut .shp": lambda source, folder: cut_short(converted(source, folder / "a.shp")),
    "cut FlatGeobuf": lambda source, folder: cut_short(converted(source, folder / "a.fgb")),
    "cut GML": lambda source, folder: cut_short(converted(source, folder / "a.gml", format="GML")),
    "cut lines": lambda source, folder: cut_short(converted(source, folder / "a.geojsonl")),
    "a stray byte": with_stray_byte,
    "a bad line": with_bad_line,
    "a feature without its type": geojson_with(lambda features: features[7].pop("type")),
    "a bare geometry": geojson_with(lambda features: features.append(features[7]["geometry"])),
    "words for coordinates": geojson_with(
        lambda features: features[7]["geometry"].update(coordinates=[[["a", "b"]]])
    ),
}


def microsoft(source, folder):
    lines = converted(source, folder / "a.geojsonl").read_bytes()
    (folder / "part.csv.gz").write_bytes(gzip.compress(lines))
    return folder / "part.csv.gz"


def open_buildings(source, folder):
    (folder / "a.csv").write_text(f'latitude,longitude,geometry\n0,0,"{shapely.box(0, 0, 1, 1)}"\n')
    return folder / "a.csv"


def drawing(source, folder):
    with gdal.config_option("DXF_WRITE_HATCH", "NO"):
        return converted(source, folder / "a.dxf", dstSRS=None, selectFields=[])


def _solid(roof):
    """Faces with a floor, walls and a pointed roof."""
    ring, (top,) = roof.exterior.coords[:], roof.representative_point().coords
    walls = [[(*p, 0), (*q, 0), (*q, 8), (*p, 8)] for p, q in zip(ring, ring[1:])]
    slopes = [[(*p, 8), (*q, 8), (*top, 11)] for p, q in zip(ring, ring[1:])]
    return [
        [(*p, 0) for p in ring[:0:-1]],
        *walls,
        *(slopes if roof.equals(roof.convex_hull) else []),
    ]


def _triangles(roof):
    triangles = shapely.get_parts(shapely.constrained_delaunay_triangles(roof))
    return [[(*p, 8) for p in triangle.exterior.coords[:3]] for triangle in triangles]


def faceted(path, roofs, kind):
    """As 3D city models store buildings: `kind` is POLYHEDRALSURFACE or TIN."""
    faces_of = _triangles if kind == "TIN" else _solid
    with ogr.GetDriverByName("GPKG").CreateDataSource(path) as source:
        declared = ogr.CreateGeometryFromWkt(f"{kind} Z EMPTY").GetGeometryType()
        layer = source.CreateLayer("solids", osr.SpatialReference(epsg=EPSG), declared)
        layer.CreateField(ogr.FieldDefn("bid", ogr.OFTInteger))
        for number, roof in enumerate(roofs):
            rings = (",".join(" ".join(map(str, p)) for p in [*f, f[0]]) for f in faces_of(roof))
            feature = ogr.Feature(layer.GetLayerDefn())
            feature["bid"] = number
            text = ",".join(f"(({ring}))" for ring in rings)
            feature.SetGeometry(ogr.CreateGeometryFromWkt(f"{kind} Z ({text})"))
            layer.CreateFeature(feature)
    return path
