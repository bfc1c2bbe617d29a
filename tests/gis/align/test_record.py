"""A result's record of its run is found wherever QGIS reads the GeoPackage from."""

import shutil
import zipfile

import pytest
from qgis.core import QgsVectorLayer

from roofpin.gis.align.record import record_of


@pytest.mark.parametrize("source", ["/vsizip/{}/inner.gpkg", "/vsizip/{}", "{}"])
def test_a_zipped_geopackage(sample, aligned, tmp_path, source):
    files = {"plain": sample.footprints, "result": aligned.layer.source().split("|")[0]}
    records = {}
    for name, path in files.items():
        with zipfile.ZipFile(tmp_path / f"{name}.zip", "w") as archive:
            archive.write(path, "inner.gpkg")
        layer = QgsVectorLayer(source.format(tmp_path / f"{name}.zip"))
        assert layer.isValid()
        records[name] = record_of(layer)
    assert records == {"plain": None, "result": record_of(aligned.layer)}


def test_a_geopackage_that_has_gone_has_no_record(sample, tmp_path):
    layer = QgsVectorLayer(str(shutil.copy(sample.footprints, tmp_path / "gone.gpkg")))
    (tmp_path / "gone.gpkg").unlink()
    assert record_of(layer) is None
