"""GDAL's errors as exceptions, whether or not another plugin has switched those on."""

from __future__ import annotations

import contextlib
import traceback
from collections.abc import Iterator

from ...core.api.errors import RoofPinError
from ...core.api.files import WriteError
from ..gdal_failures import gdal_failures


@contextlib.contextmanager
def raising_gdal_errors() -> Iterator[None]:
    """Ends in a WriteError if GDAL failed on this thread. Best used to decorate a function.

    GDAL before 3.8 closes a dataset only when nothing refers to it. A decorated function's
    datasets are closed, and their last writes checked, by the time that it returns or raises.
    `gdal.ExceptionMgr` needs GDAL 3.7.
    """
    with gdal_failures() as failures:
        try:
            yield
        except Exception as error:
            traceback.clear_frames(error.__traceback__)
            # With exceptions off, a failed call gives None, and the next line trips over that.
            if isinstance(error, RoofPinError) or not (failures or isinstance(error, RuntimeError)):
                raise
            raise WriteError(failures[0].text if failures else str(error)) from error
    if failures:
        raise WriteError(failures[0].text)
