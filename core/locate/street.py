"""Matching for photos taken from the ground, where a click is a ray on the map."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.spatial import KDTree
from scipy.special import expit

from ..align.outlines import polygons_of
from ..api.locate import Basis, Doubt, Lead, Leads, PhotoSearch, Point, Silhouette, View
from ..api.roofs import TRACE_METRES, TRACE_RESOLUTION
from ..engine.job import Job
from ..geometry import rasterise
from ..roofs.polygons import largest
from ..roofs.roof_map import CELL_METRES, shipped_head
from ..vision.dino import PATCH, grid_for
from ..vision.pictures import cell_centres, resize, sample
from .features import Overhead, compare, describe, standardised
from .leads import bearing_in, bounds_of, make_lead, make_leads, no_leads, peak_leads
from .photos import Photo
from .rays import DISTANCES, FARTHEST_METRES, Rays, reach_of, turn_to

_PHOTO_CELLS = 30
_USUAL_DISTANCE_METRES = 40.0
_DEPTH_METRES = 4.0  # from where a ray meets an object to a point well inside it
# The chance that a metre of ground ends a ray.
_ON_A_ROOF, _ON_USUAL_GROUND, _OFF_THE_IMAGERY = 0.5, 0.006, 0.03
_UNMAPPED = 0.05  # what is left of those chances where the footprints say that nothing stands
_ROOF_SHARE, _ROOF_SOFTNESS = 0.62, 0.06  # of the clearest roof that way, from which a ray ends
_FAINTEST_ROOF = 0.45
_SMOOTHING_METRES, _INWARDS_METRES = 3.5, 11.0
_MOSTLY_LOST = 0.7
_BUILDING, _BUILDING_SOFTNESS = 0.25, 0.04  # the chance of roof from which a click is on one


@dataclass(frozen=True)
class _Endings:
    """The shares of the rays that end in each cell, on each footprint, and off the imagery."""

    cells: NDArray[np.float64]
    footprints: NDArray[np.float64]
    lost: float


class StreetLocator:
    def __init__(self, search: PhotoSearch, photo: Photo, overhead: Overhead, job: Job) -> None:
        self._photo, self._camera, self._overhead = photo, search.camera, overhead
        self._image = image = overhead.image
        wanted = overhead.side * image.resolution / CELL_METRES
        scale = min(overhead.scales, key=lambda cells: abs(cells - wanted))
        self._level = overhead.level(scale, job)
        self._head = overhead.roof_head(search.footprints, scale, job)
        self._roofs = self._head.chance(self._level.features) * self._level.valid
        small = resize(photo.rgb, PATCH * grid_for(photo.rgb, _PHOTO_CELLS))
        features = overhead.encoder(small[None])[0]
        self._descriptors = describe(features, features.mean(dim=(0, 1)), self._level.basis)
        self._walls = shipped_head().chance(features)  # it knows a house from the side too
        footprints = polygons_of(search.footprints)
        self._footprints = shapely.transform(
            footprints[shapely.area(footprints) > 0], image.to_pixels
        )
        self._station = None
        if search.station is not None:
            station = image.to_pixels(np.array(search.station))
            area = shapely.box(0, 0, *image.valid.shape[::-1])
            if area.distance(shapely.Point(station)) * image.resolution < FARTHEST_METRES:
                self._station = station
                # A GPS fix often lands indoors, and the photo was not taken there.
                self._footprints = self._footprints[
                    ~shapely.contains_xy(self._footprints, *station)
                ]

    def leads(self, click: Point, count: int, job: Job) -> Leads:
        place = np.add(click, 0.5) / self._photo.size
        likeness = compare(self._descriptors, place, self._level.descriptors)
        built = self._chance_of_building(place, likeness)
        if self._station is None or self._camera.heading is None:
            found = self._by_looks(likeness, built, count)
        else:
            found = self._by_ray(self._station, self._camera.heading, click, likeness, built, count)
        return replace(found, roof_weights=self._head.weights)

    def _chance_of_building(
        self, place: NDArray[np.float64], likeness: NDArray[np.float32]
    ) -> float:
        """From how built the click looks, and how built the places that most resemble it."""
        clicked = sample(self._walls, place.clip(0, 0.999) * self._walls.shape[::-1])
        alike = self._roofs[likeness >= np.percentile(likeness, 97)].mean()
        return float(expit(((clicked + alike) / 2 - _BUILDING) / _BUILDING_SOFTNESS))

    def _by_looks(self, likeness: NDArray[np.float32], built: float, count: int) -> Leads:
        heat = np.exp(likeness) * self._level.valid * (1 - built + built * self._roofs)
        if self._station is not None:
            places = cell_centres(*heat.shape[::-1]) * self._cell
            metres = np.linalg.norm(places - self._station, axis=-1) * self._image.resolution
            heat = heat * np.exp(-metres / _USUAL_DISTANCE_METRES)
        leads = peak_leads(self._image, heat, 1, count)
        leads = [self._as_roof(lead) for lead in leads] if built > 0.5 else leads
        return make_leads(self._image, View.GROUND, leads, Doubt.NO_POSE, heat)

    def _by_ray(
        self,
        station: NDArray[np.float64],
        heading: float,
        click: Point,
        likeness: NDArray[np.float32],
        built: float,
        count: int,
    ) -> Leads:
        image, size = self._image, self._photo.size
        bearing = heading + turn_to(click, size, self._camera)
        rays = Rays.around(image, station, bearing, self._camera.error)
        reach, hits = reach_of(click, size, self._camera), rays.first_hits(self._footprints)
        solidness = standardised(likeness + self._colour_cues(np.divide(click, size)))
        alike = _ON_USUAL_GROUND * np.exp(
            1.5 * rays.sample(solidness.clip(max=3), DISTANCES + _DEPTH_METRES)
        )
        on_roofs = self._cast(rays, self._roof_hazard(rays), hits, reach, likeness)
        on_things = self._cast(rays, alike, hits, reach, likeness)
        on_roofs = replace(on_roofs, cells=self._drawn_inwards(on_roofs.cells))
        votes = built * on_roofs.footprints + (1 - built) * on_things.footprints
        heat = built * on_roofs.cells + (1 - built) * on_things.cells
        roofs = peak_leads(image, on_roofs.cells, built * on_roofs.cells.sum(), count)
        leads = [
            *map(self._as_roof, roofs),
            *peak_leads(image, on_things.cells, (1 - built) * on_things.cells.sum(), count),
            *(
                self._footprint_lead(i, votes[i])
                for i in np.argsort(-votes)[:count]
                if votes[i] > 0
            ),
        ]
        for index in np.flatnonzero(votes):
            inside = rasterise(self._footprints[index], heat.shape, step=self._cell)
            heat[inside] += votes[index] / max(inside.sum(), 1)
        wedge = self._wedge(station, bearing)
        if built * on_roofs.lost + (1 - built) * on_things.lost > _MOSTLY_LOST:
            return no_leads(image, View.GROUND, Doubt.OFF_IMAGERY, wedge)
        return make_leads(image, View.GROUND, leads, None, heat, wedge)

    @property
    def _cell(self) -> NDArray[np.float64]:
        """Its width and height in pixels."""
        return np.divide(self._image.valid.shape[::-1], self._roofs.shape[::-1])

    def _roof_hazard(self, rays: Rays) -> NDArray[np.float64]:
        """(rays, distances). A car or a shed is too shallow to count."""
        chance = np.minimum(*(rays.sample(self._roofs, DISTANCES + d) for d in (1, _DEPTH_METRES)))
        clearest = max(np.median(chance.max(axis=1)), _FAINTEST_ROOF)
        return _ON_A_ROOF * expit((chance / clearest - _ROOF_SHARE) / _ROOF_SOFTNESS)

    def _drawn_inwards(self, cells: NDArray[np.float64]) -> NDArray[np.float64]:
        """Weights moved uphill on the roof map, from a porch or a drive to the roof behind it."""
        metres = self._cell.mean() * self._image.resolution
        smooth = cv2.GaussianBlur(self._roofs, (0, 0), _SMOOTHING_METRES / metres)
        places = np.argwhere(cells)[:, ::-1]
        weights, moves = cells[cells != 0], cell_centres(3, 3).reshape(-1, 2).astype(int) - 1
        for _ in range(round(_INWARDS_METRES / metres)):
            places = places + moves[(sample(smooth + 1, places[:, None] + moves)).argmax(axis=1)]
        moved = np.zeros_like(cells)
        np.add.at(moved, (places[:, 1], places[:, 0]), weights)
        return moved

    def _cast(
        self,
        rays: Rays,
        hazard: NDArray[np.float64],
        hits: tuple[NDArray[np.int_], NDArray[np.float64]],
        reach: float,
        likeness: NDArray[np.float32],
    ) -> _Endings:
        """Follow each ray until open ground ends it, by its `hazard`, or a footprint does."""
        footprint, hit_metres = hits
        covered = rays.sample(self._overhead.valid, DISTANCES + _DEPTH_METRES)
        hazard = np.where(covered, hazard, _OFF_THE_IMAGERY) * (hit_metres[:, None] > DISTANCES)
        hazard *= _UNMAPPED if len(self._footprints) else 1
        # A pose from which the camera would be indoors is not the true one.
        outdoors = (hit_metres > 0) * np.exp(-8 * hazard[:, 0])
        through = np.exp(-hazard.cumsum(axis=1)) * outdoors[:, None]
        ends = through * np.expm1(hazard) * _prior(DISTANCES, reach)
        cells = np.zeros(self._roofs.shape)
        x, y = rays.cells(cells, DISTANCES + _DEPTH_METRES)[covered].astype(int).T
        np.add.at(cells, (y, x), ends[covered])

        met = footprint >= 0
        inner = shapely.get_coordinates(shapely.point_on_surface(self._footprints))
        weights = through[met, -1] * _prior(hit_metres[met], reach)
        votes = np.bincount(footprint[met], weights, len(inner))
        votes = votes * np.exp(0.5 * sample(likeness, inner / self._cell))
        shown = self._overhead.covers(inner)
        total = max(ends.sum() + votes.sum(), 1e-30)
        lost = ends[~covered].sum() + votes[~shown].sum()
        return _Endings(cells / total, votes * shown / total, float(lost / total))

    def _colour_cues(self, place: NDArray[np.float64]) -> NDArray[np.float64]:
        """High where the imagery has the clicked colour, and not that of the photo's ground."""
        cells = _colours(self._image.rgb, self._roofs.shape[::-1])
        photo = _colours(self._photo.rgb, (48, 32))
        clicked = photo[tuple(np.clip(place[::-1] * (32, 48), 0, (31, 47)).astype(int))]
        from_clicked = np.linalg.norm(cells - clicked, axis=-1)
        from_ground, _ = KDTree(photo[18:].reshape(-1, 3)).query(cells)  # below the horizon
        return standardised(np.sqrt(from_ground)) - 0.7 * standardised(np.sqrt(from_clicked))

    def _as_roof(self, lead: Lead) -> Lead:
        point, reach = (
            self._image.to_pixels(np.array(lead.point)),
            TRACE_METRES / 2 / self._image.resolution,
        )
        window = bounds_of(self._image, np.array([point - reach, point + reach]))
        return replace(lead, basis=Basis.ROOF, window=window, resolution=TRACE_RESOLUTION)

    def _footprint_lead(self, index: int, score: float) -> Lead:
        shape = largest(self._footprints[index])
        point = shapely.get_coordinates(shape.point_on_surface())[0]
        return make_lead(
            self._image, point, score, [Silhouette(shapely.get_coordinates(shape.exterior))]
        )

    def _wedge(self, station: NDArray[np.float64], bearing: float) -> NDArray[np.float64]:
        """The ray, as wide as the compass's error."""
        fan = bearing_in(self._image, bearing + self._camera.error[1] * np.linspace(-1, 1, 9))
        return np.vstack([station, station + 2 * _USUAL_DISTANCE_METRES * fan])


def _prior(metres: NDArray[np.float64], reach: float) -> NDArray[np.float64]:
    """Near things are clicked more often, and nothing past where the ray meets the ground."""
    return np.exp(-metres / (2 * _USUAL_DISTANCE_METRES)) * np.where(metres <= reach, 1, 0.02)


def _colours(rgb: NDArray[np.uint8], size: tuple[int, ...]) -> NDArray[np.float64]:
    """Lab, with little weight on lightness, which depends on the sun."""
    return cv2.cvtColor(resize(rgb, size), cv2.COLOR_RGB2LAB) * np.array([0.25, 1, 1])
