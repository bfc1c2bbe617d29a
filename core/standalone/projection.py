"""pyproj's coordinate systems as the pipeline takes them."""

from pyproj import CRS, Transformer

_WGS84, _WEB_MERCATOR = 4326, 3857


class PyprojProjection:
    def __init__(self, crs: CRS) -> None:
        self.crs = crs
        self.name: str = crs.name
        self.is_geographic: bool = crs.is_geographic
        self.is_web_mercator: bool = crs.equals(_WEB_MERCATOR)
        self._transformer = Transformer.from_crs(crs, _WGS84, always_xy=True)

    def to_degrees(self, x: float, y: float) -> tuple[float, float]:
        return self._transformer.transform(x, y)

    def from_degrees(self, longitude: float, latitude: float) -> tuple[float, float]:
        return self._transformer.transform(longitude, latitude, direction="INVERSE")
