"""Layers to write, and mishaps to write them under."""

import contextlib
import resource

from osgeo import ogr
from qgis.core import (
    QgsCoordinateTransformContext,
    QgsFeature,
    QgsGeometry,
    QgsVectorLayer,
)

from roofpin.core.api.output.formats import FORMATS
from roofpin.gis.output import vector_file

SUFFIXES = [form.suffixes[0] for form in FORMATS]
SQUARE = "Polygon((500000 4000000,500000 4000010,500010 4000010,500000 4000000))"


def layer_of(rows, fields="", kind="Polygon", crs="EPSG:32614"):
    """A scratch layer. Each row is a WKT and the values of its fields."""
    layer = QgsVectorLayer(f"{kind}?crs={crs}&{fields}", "Given", "memory")
    for wkt, *values in rows:
        feature = QgsFeature(layer.fields())
        feature.setGeometry(QgsGeometry.fromWkt(wkt))
        feature.setAttributes(values)
        assert layer.dataProvider().addFeature(feature)
    return layer


def write(layer, path, table=None, **options):
    """Gives the sink."""
    form = layer.fields(), layer.wkbType(), layer.crs(), QgsCoordinateTransformContext()
    with vector_file(path, *form, table, **options) as sink:
        sink.add(list(layer.getFeatures()))
    return sink


def counts(path):
    """Of each layer in a file."""
    source = ogr.Open(str(path))
    return {layer.GetName(): layer.GetFeatureCount() for layer in source}


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@contextlib.contextmanager
def room_for(size, *pids):
    """No file grows past `size` bytes, in this process, its new children or those of `pids`."""
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        for pid in (0, *pids):
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, usual[1]))
        yield
    finally:
        for pid in (0, *pids):
            resource.prlimit(pid, resource.RLIMIT_FSIZE, usual)
