"""The real imagery, photos and scorers, which are not part of the project."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(os.environ.get("ROOFPIN_DATA", ROOT.parent / "shared")).resolve()
# Or QGIS would leave its statistics in an .aux.xml beside each of those rasters.
os.environ["GDAL_PAM_ENABLED"] = "NO"

needs_data = pytest.mark.usefixtures("_real_data")


def require_data():
    """CI fails without it, or every check of accuracy could be skipped unnoticed."""
    if not (DATA / "align").is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"no real data at {DATA}; set ROOFPIN_DATA")
