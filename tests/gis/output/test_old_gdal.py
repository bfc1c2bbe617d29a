"""QGIS 3 for macOS has GDAL 3.3, which lacks some calls and raises nothing unless told to."""

import pytest
from osgeo import gdal

from roofpin.core.api.errors import OutputError
from support.outputs import SQUARE, SUFFIXES, counts, layer_of, room_for, write
from support.processing import run


@pytest.fixture(autouse=True)
def _gdal_3_3(monkeypatch):
    gdal.DontUseExceptions()
    for name in ("ExceptionMgr", "SetThreadLocalConfigOption", "config_options", "quiet_errors"):
        monkeypatch.delattr(gdal, name, raising=False)
    for name in ("Close", "__enter__"):
        monkeypatch.delattr(gdal.Dataset, name)
    yield
    monkeypatch.undo()
    gdal.UseExceptions()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_failed_write_is_noticed(tmp_path, suffix):
    layer = layer_of([(SQUARE, number) for number in range(1600)], "field=n:integer")
    write(layer, path := tmp_path / f"out{suffix}", metadata={"A": "b"})
    with room_for(path.stat().st_size - 9), pytest.raises(OutputError, match="free space"):
        write(layer, path)
    assert counts(path) == {"out": 1600}
    assert not gdal.GetUseExceptions()


def test_imagery_is_read_and_layers_and_rasters_are_written(sample, tmp_path):
    given = {"INPUT": sample.footprints, "IMAGERY": sample.imagery}
    for _ in range(2):
        result = run("align", **given, OUTPUT=tmp_path / "out.gpkg")["OUTPUT"]
    chips = run("exportlabels", INPUT=result, IMAGERY=sample.imagery, OUTPUT=tmp_path)["CHIPS"]
    assert counts(result) == {"out": 123}
    assert len(list(tmp_path.glob("masks/*.tif"))) == chips > 0
