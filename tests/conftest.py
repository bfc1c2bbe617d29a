import signal

import pytest
from hypothesis import settings
from osgeo import ogr
from qgis.core import QgsApplication

from roofpin.gis.engine import ENGINE
from roofpin.gis.provider import Provider
from support.data import require_data
from support.scenes import write_town

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")
# A background job ignores Ctrl+C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def _provider(qgis_app):
    provider = Provider()
    QgsApplication.processingRegistry().addProvider(provider)
    yield
    ENGINE.stop()


@pytest.fixture(scope="session")
def _real_data():
    require_data()


@pytest.fixture(autouse=True)
def _curves():
    """pyogrio switches them off in the GDAL that it shares with QGIS here."""
    ogr.SetNonLinearGeometriesEnabledFlag(True)


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """The synthetic town on disk. Tests must not change it."""
    return write_town(tmp_path_factory.mktemp("town"))
