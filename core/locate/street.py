"""Matching for photos taken from the ground, where a click is a ray on the map."""

import cv2
import numpy as np
import shapely
from scipy.spatial import KDTree

from ..align.outlines import polygons_of
from ..api.align import Shapes
from ..api.locate import Lead, Leads, PhotoSearch, Point, Verdict
from ..engine.job import Job
from ..geometry import rasterise
from ..vision.dino import PATCH, grid_for
from ..vision.pictures import cell_centres, resize, sample
from .features import Overhead, compare, describe, standardised
from .leads import bearing_in, make_lead, make_leads, peak_leads
from .photos import Photo
from .poses import USUAL_FOCAL

_PHOTO_CELLS = 30
_CELL_METRES = 2.5
_RAYS = 1500
_STEP_METRES = 0.5
_NEAREST_METRES, _FARTHEST_METRES = 2.0, 200.0
_USUAL_DISTANCE_METRES = 40.0
_DEPTH_METRES = 4.0  # from where a ray meets an object to a point well inside it
_CLEAR_WINNER = 0.6


class StreetLocator:
    def __init__(self, search: PhotoSearch, photo: Photo, overhead: Overhead, job: Job) -> None:
        self._photo, self._camera, self._image = photo, search.camera, overhead.image
        image = self._image
        wanted = overhead.side * image.resolution / _CELL_METRES
        self._level = overhead.level(min(overhead.scales, key=lambda s: abs(s - wanted)), job)
        small = resize(photo.rgb, PATCH * grid_for(photo.rgb, _PHOTO_CELLS))
        features = overhead.encoder(small[None])[0]
        self._descriptors = describe(features, features.mean(dim=(0, 1)), self._level.basis)
        self._station = search.station and image.to_pixels(np.array(search.station))
        footprints = polygons_of(Shapes.of(search.footprints))
        self._footprints = shapely.transform(
            footprints[shapely.area(footprints) > 0], image.to_pixels
        )
        if self._station is not None:  # a GPS fix often lands indoors, and the photo was not
            outdoors = ~shapely.contains_xy(self._footprints, *self._station)
            self._footprints = self._footprints[outdoors]

    def leads(self, click: Point, count: int, job: Job) -> Leads:
        place = np.add(click, 0.5) / self._photo.size
        likeness = compare(self._descriptors, place, self._level.descriptors)
        if self._station is None or self._camera.heading is None:
            heat = np.exp(likeness) * self._nearness(likeness)
            return make_leads(
                self._image, peak_leads(self._image, heat, 1, count), Verdict.GUESS, heat
            )
        bearing = self._camera.heading + self._angle(click[0] + 0.5)
        solidness = standardised(likeness + self._colour_cues(place, likeness))
        heat, votes = self._cast(self._station, bearing, likeness, solidness)
        total = max(heat.sum() + votes.sum(), 1e-30)
        leads = [
            self._footprint_lead(index, votes[index] / total)
            for index in np.argsort(-votes)[:count]
            if votes[index] > 0
        ]
        leads += peak_leads(self._image, heat, heat.sum() / total, count)
        leads = sorted(leads, key=lambda lead: -lead.score)[:count]
        for index in np.flatnonzero(votes).tolist():
            inside = rasterise(self._footprints[index], heat.shape, step=1 / self._to_cells(heat))
            heat[inside] += votes[index] / max(inside.sum(), 1)
        sure = bool(leads) and leads[0].score >= _CLEAR_WINNER
        verdict = Verdict.FOUND if sure else Verdict.GUESS
        return make_leads(self._image, leads, verdict, heat, self._wedge(self._station, bearing))

    def _angle(self, x: float) -> float:
        """Degrees to the right of the photo's middle."""
        width, height = self._photo.size
        if self._camera.sweep:
            return self._camera.sweep * (x / width - 0.5)
        focal = (self._camera.focal or USUAL_FOCAL) * np.hypot(width, height)
        return float(np.degrees(np.arctan2(x - width / 2, focal)))

    def _colour_cues(self, place: np.ndarray, grid: np.ndarray) -> np.ndarray:
        """High where the imagery has the clicked colour, and not that of the photo's ground."""
        cells, photo = (
            _colours(self._image.rgb, grid.shape[::-1]),
            _colours(self._photo.rgb, (48, 32)),
        )
        clicked = photo[tuple(np.minimum(place[::-1] * (32, 48), (31, 47)).astype(int))]
        from_clicked = np.linalg.norm(cells - clicked, axis=-1)
        from_ground, _ = KDTree(photo[18:].reshape(-1, 3)).query(cells)  # below the horizon
        return standardised(np.sqrt(from_ground)) - 0.7 * standardised(np.sqrt(from_clicked))

    def _to_cells(self, grid: np.ndarray) -> np.ndarray:
        return np.divide(grid.shape[::-1], self._image.valid.shape[::-1])

    def _nearness(self, likeness: np.ndarray) -> np.ndarray | float:
        if self._station is None:
            return 1.0
        places = cell_centres(*likeness.shape[::-1]) / self._to_cells(likeness)
        metres = np.linalg.norm(places - self._station, axis=-1) * self._image.resolution
        return np.exp(-metres / _USUAL_DISTANCE_METRES)

    def _cast(
        self, station: np.ndarray, bearing: float, likeness: np.ndarray, solidness: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Follow the ray from poses near the recorded one, each until something stops it.

        `solidness` ends rays on open ground, and `likeness` ranks the footprints.
        Gives the weight that ends in each cell of open ground, and on each footprint.
        """
        rng = np.random.default_rng(0)
        # Most fixes are better than the stated error, and a few are worse.
        errors = rng.standard_normal((_RAYS, 3)) * rng.choice([0.25, 0.6, 1.3], (_RAYS, 1))
        metres, degrees = self._camera.error
        starts = station + errors[:, :2] * metres / self._image.resolution
        steps = bearing_in(self._image, bearing + degrees * errors[:, 2])
        distances = np.arange(_NEAREST_METRES, _FARTHEST_METRES, _STEP_METRES)
        places = starts[:, None] + distances[:, None] * steps[:, None]
        ray, footprint, hits = self._first_hits(starts, places[:, -1])
        outdoors = np.ones(_RAYS, bool)
        outdoors[ray[hits < 1e-6]] = False
        open_until = np.full(_RAYS, np.inf)
        open_until[ray] = hits

        to_cells = self._to_cells(likeness)
        inner = places + _DEPTH_METRES * steps[:, None]
        seen = sample(self._image.valid, inner) & (distances < open_until[:, None])
        # The more a place looks like the thing clicked, the likelier it is to end the ray.
        hazard = 0.003 * np.exp(1.5 * sample(solidness, inner * to_cells).clip(max=3)) * seen
        if len(self._footprints):
            hazard *= 0.05
        through = np.exp(-hazard.cumsum(axis=1)) * outdoors[:, None]
        ends = through * hazard * np.exp(-distances / _USUAL_DISTANCE_METRES)
        heat = np.zeros(likeness.shape)
        x, y = (inner * to_cells)[seen].astype(int).T
        np.add.at(heat, (y, x), ends[seen])

        looks = sample(likeness, self._inner_points(footprint) * to_cells)
        weights = through[ray, -1] * np.exp(0.5 * looks - hits / _USUAL_DISTANCE_METRES / 2)
        return heat, np.bincount(footprint, weights, len(self._footprints))

    def _first_hits(self, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, ...]:
        """The rays that meet a footprint, the first that each meets, and how many metres away."""
        lines = shapely.linestrings(np.stack([starts, ends], axis=1))
        ray, footprint = shapely.STRtree(self._footprints).query(lines, "intersects")
        crossings = shapely.intersection(lines[ray], self._footprints[footprint])
        metres = shapely.distance(shapely.points(starts[ray]), crossings) * self._image.resolution
        order = np.argsort(metres)
        first = order[np.unique(ray[order], return_index=True)[1]]
        return ray[first], footprint[first], metres[first]

    def _inner_points(self, indices: np.ndarray) -> np.ndarray:
        return shapely.get_coordinates(shapely.point_on_surface(self._footprints[indices]))

    def _ring(self, index: int) -> np.ndarray:
        largest = max(shapely.get_parts(self._footprints[index]), key=shapely.area)
        return shapely.get_coordinates(largest.exterior)

    def _footprint_lead(self, index: int, score: float) -> Lead:
        (point,) = self._inner_points(np.array([index]))
        return make_lead(self._image, point, score, [self._ring(index)])

    def _wedge(self, station: np.ndarray, bearing: float) -> np.ndarray:
        """The ray, as wide as the compass's error."""
        fan = bearing + self._camera.error[1] * np.linspace(-1, 1, 9)
        return np.vstack(
            [station, station + 2 * _USUAL_DISTANCE_METRES * bearing_in(self._image, fan)]
        )


def _colours(rgb: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """Lab, with little weight on lightness, which depends on the sun."""
    return cv2.cvtColor(resize(rgb, size), cv2.COLOR_RGB2LAB) * np.array([0.25, 1, 1])
