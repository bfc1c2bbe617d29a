"""Photos of the synthetic town from a known pose, with the tags that a camera would write."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from osgeo import osr
from PIL import ExifTags, Image

from ..core.geometry import rasterise
from ..core.vision.pictures import cell_centres, sample
from .town import CORNER, EPSG, Town

WALL_METRES = 5.0
_STEP_METRES = 0.25
_FARTHEST_METRES = 150.0
_SKY = (150, 185, 230)
_FOCAL_35 = 26


@dataclass(frozen=True)
class Shot:
    """A camera at `place` in the town's CRS. A panorama is level and twice as wide as high."""

    place: tuple[float, float]
    height: float
    heading: float
    pitch: float = 0.0
    size: tuple[int, int] = (800, 600)
    panorama: bool = False

    @classmethod
    def from_the_air(cls, roof: shapely.Polygon, heading: float, pitch: float = -55) -> Shot:
        """From 70 m up, with `roof` somewhat off the middle."""
        back = 70 / np.tan(np.radians(-pitch)) * _compass(heading)
        x, y = shapely.get_coordinates(roof.centroid)[0] - back + (9, -7)
        return cls((x, y), 70, heading, pitch)

    @classmethod
    def from_the_street(cls, roof: shapely.Polygon, panorama: bool = False) -> Shot:
        """From the middle of the nearest street, looking a little past `roof`."""
        x, y = shapely.get_coordinates(roof.centroid)[0]
        street = CORNER[1] + 20 + 62 * round((y - CORNER[1] - 20) / 62)
        heading = (0 if y > street else 180) + (100 if panorama else 12)
        return cls((x, street), 2.0, heading, 0, (1024, 512) if panorama else (640, 480), panorama)

    def spoiled(self, metres: float, degrees: float, seed: int = 0) -> Shot:
        """The pose as a poor GPS and compass would record it."""
        random = np.random.default_rng(seed)
        x, y = self.place + metres * _compass(random.uniform(0, 360))
        return replace(self, place=(x, y), heading=self.heading + degrees * random.choice([-1, 1]))

    def _axes(self) -> NDArray[np.float64]:
        """Right, down and forward, as rows of east, north and up."""
        pitch = np.radians(self.pitch)
        right = np.append(_compass(self.heading + 90), 0)
        forward = np.append(np.cos(pitch) * _compass(self.heading), np.sin(pitch))
        return np.array([right, np.cross(forward, right), forward])

    def _focal(self) -> float:
        return float(_FOCAL_35 / np.hypot(36, 24) * np.hypot(*self.size))

    def rays(self) -> NDArray[np.float64]:
        """A unit vector for each pixel, row by row."""
        x, y = (cell_centres(*self.size) - np.divide(self.size, 2)).reshape(-1, 2).T
        if self.panorama:
            x, y = np.array([x, y]) * 2 * np.pi / self.size[0]
            local = np.column_stack([np.cos(y) * np.sin(x), np.sin(y), np.cos(y) * np.cos(x)])
        else:
            local = np.column_stack([x, y, np.full_like(x, self._focal())])
        return local / np.linalg.norm(local, axis=1, keepdims=True) @ self._axes()

    def click_on(self, roof: shapely.Polygon) -> tuple[int, int]:
        """The pixel on the roof, or on the wall below it for a camera in the street."""
        x, y = shapely.get_coordinates(roof.point_on_surface())[0] - self.place
        up = (WALL_METRES if self.height > WALL_METRES else 3) - self.height
        row, column = divmod(int((self.rays() @ [x, y, up]).argmax()), self.size[0])
        return column, row


def _compass(degrees: float) -> NDArray[np.float64]:
    return np.array([np.sin(np.radians(degrees)), np.cos(np.radians(degrees))])


def render(town: Town, shot: Shot) -> NDArray[np.uint8]:
    """Follows each pixel's ray until it meets a roof, a wall or the ground, in other light."""

    def to_pixels(places: NDArray[np.float64]) -> NDArray[np.float64]:
        return (places - CORNER) / town.resolution * [1, -1] + [0, len(town.image)]

    built = rasterise(shapely.transform(town.roofs, to_pixels), town.image.shape)
    rays = shot.rays()
    descent = np.maximum(-rays[:, 2:], 1e-3)
    places = [*shot.place, shot.height] + rays * max(shot.height - WALL_METRES, 0) / descent
    flying, landed = np.arange(len(rays)), np.zeros(len(rays), bool)
    for _ in range(round(_FARTHEST_METRES / _STEP_METRES)):
        places[flying] += _STEP_METRES * rays[flying]
        up = places[flying, 2]
        landed[flying] = up <= WALL_METRES * sample(built, to_pixels(places[flying, :2]))
        flying = flying[~landed[flying] & (up < WALL_METRES + _STEP_METRES)]
    is_wall = landed & (places[:, 2] > 0) & (places[:, 2] < WALL_METRES - _STEP_METRES)
    places[is_wall] += rays[is_wall]  # a wall is a paler shade of its roof
    x, y = np.float32(to_pixels(places[:, :2]) - 0.5).T.reshape(2, *shot.size[::-1])
    seen = cv2.remap(town.image, x, y, cv2.INTER_LINEAR, borderValue=(110, 125, 85))
    colours = seen.reshape(-1, 3).astype(float)
    is_window = (np.abs(places[:, 2] - 2.6) < 0.6) & (places[:, :2].sum(axis=1) % 3 < 1.2)
    colours[is_wall] = 0.6 * colours[is_wall] + 70
    colours[is_wall & is_window] = (50, 60, 75)
    colours = 255 * (colours / 255) ** [0.85, 0.9, 1.0]
    colours[~landed] = _SKY
    return colours.reshape(seen.shape).astype(np.uint8)


def write_photo(path: Path, rgb: NDArray[np.uint8], recorded: Shot | None = None) -> Path:
    """A JPEG whose tags hold the pose `recorded`, as DJI, a panorama or a phone would write it."""
    exif, xmp = Image.Exif(), ""
    if recorded is not None:
        gps, tag = exif.get_ifd(ExifTags.IFD.GPSInfo), ExifTags.GPS
        longitude, latitude = _to_degrees(recorded.place)
        gps.update({tag.GPSLongitudeRef: "E", tag.GPSLongitude: _sexagesimal(longitude)})
        gps.update({tag.GPSLatitudeRef: "N", tag.GPSLatitude: _sexagesimal(latitude)})
        exif[ExifTags.Base.Make] = "RoofPin"
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = _FOCAL_35
        heading = recorded.heading % 360
        if recorded.panorama:
            xmp = f'GPano:PoseHeadingDegrees="{heading}" GPano:FullPanoWidthPixels="{rgb.shape[1]}"'
        elif recorded.height > WALL_METRES:
            xmp = (
                f'drone-dji:GimbalYawDegree="{heading}" '
                f'drone-dji:GimbalPitchDegree="{recorded.pitch}" '
                f'drone-dji:RelativeAltitude="{recorded.height}"'
            )
        else:
            gps[tag.GPSImgDirection] = float(heading)
    Image.fromarray(rgb).save(path, quality=90, exif=exif, xmp=f"<rdf:Description {xmp}/>".encode())
    return path


def _to_degrees(place: tuple[float, float]) -> tuple[float, float]:
    grid, globe = osr.SpatialReference(), osr.SpatialReference()
    grid.ImportFromEPSG(EPSG)
    globe.SetWellKnownGeogCS("CRS84")
    longitude, latitude, _ = osr.CoordinateTransformation(grid, globe).TransformPoint(*place)
    return longitude, latitude


def _sexagesimal(degrees: float) -> tuple[float, float, float]:
    return float(int(degrees)), float(int(degrees * 60 % 60)), degrees * 3600 % 60


def central_roof(town: Town, rank: int = 0) -> shapely.Polygon:
    """The detached house that is nearest to the town's middle, or next nearest, and so on."""
    detached = town.roofs[np.bincount(town.rows)[town.rows] == 1]
    middle = shapely.multipolygons(town.roofs).envelope.centroid
    return detached[np.argsort(shapely.distance(detached, middle))[rank]]
