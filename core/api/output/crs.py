"""Making a CRS survive formats that mislabel it or leave it out."""

from __future__ import annotations

import json
import math
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from .formats import GEOJSON, SHAPEFILE, FileFormat

Point = tuple[float, float]
_SAME_DEGREES = 1e-7  # about a centimetre
_AUTHORITY = r",\s*AUTHORITY\[[^\]]*\]"


def same_place(first: Point | None, second: Point | None) -> bool:
    """Whether two CRSs that are spelled differently put a point at the same degrees."""
    return first is not None and second is not None and math.dist(first, second) < _SAME_DEGREES


@dataclass(frozen=True)
class OutputCrs:
    """
    Attributes:
        wkt: in WKT 2; empty for a layer without a CRS.
        wkt1: empty where that cannot express it.
        has_code: whether an authority's code means just this CRS.
    """

    wkt: str
    wkt1: str
    has_code: bool

    @property
    def for_gdal(self) -> str:
        return self.wkt if self.has_code or not self.wkt else self.spelled_out

    @property
    def spelled_out(self) -> str:
        """In WKT 1, and where it has no code, so that GDAL takes it as it is."""
        if self.has_code or not self.wkt1:
            return self.wkt1 or self.wkt
        if "TOWGS84[" in self.wkt1:  # which GDAL drops from a datum or a CRS that it knows
            anonymous = re.sub(_AUTHORITY, "", self.wkt1)
            return re.sub(r'DATUM\["(?!Custom )', 'DATUM["Custom ', anonymous, count=1)
        # Without any authority, every UTM zone on WGS 84 is given its EPSG code, even in feet.
        return re.sub(rf"({_AUTHORITY})?\]$", ',AUTHORITY["NONE","custom"]]', self.wkt1, count=1)


def spell_out(draft: Path, form: FileFormat, wkt: str) -> None:
    """Give a written file the whole definition, where GDAL writes only a code or ESRI's subset."""
    if form is SHAPEFILE:
        draft.with_suffix(".prj").write_text(wkt, encoding="utf-8")
    elif form is GEOJSON:
        member = json.dumps({"type": "name", "properties": {"name": wkt}})
        unnamed = draft.replace(draft.with_name(f"{draft.name}.unnamed"))
        with unnamed.open("rb") as source, draft.open("wb") as target:
            for line in source:  # GDAL gives each member of the collection a line
                if line.startswith(b'"features"'):
                    target.write(f'"crs": {member},\n'.encode() + line)
                    break
                if not line.startswith(b'"crs"'):
                    target.write(line)
            shutil.copyfileobj(source, target)
        unnamed.unlink()
