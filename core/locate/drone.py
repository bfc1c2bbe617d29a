"""Matching for photos taken from the air: register the whole photo, then map each click through."""

from dataclasses import replace

import numpy as np
import shapely
from numpy.typing import NDArray

from ..api.locate import Doubt, Lead, Leads, PhotoSearch, Point, Silhouette, View
from ..engine.job import Job
from ..geometry import rasterise
from ..roofs.roof_map import shipped_head
from ..vision.pictures import cell_centres, project, resize, sample
from ..vision.segmenters import load_segmenter
from .extents import Extents
from .features import Overhead, compare, describe
from .leads import make_lead, make_leads, no_leads, peak_leads
from .photos import Photo
from .placing import evidence
from .pose_search import PhotoFeatures
from .poses import Pose
from .registration import CHECK_CELLS, CONFIDENT, FINE_CELLS, Registrar

_STEEPNESS = 8
_HEAT_CELLS = 128
_USUAL_ERROR = 0.05  # of a registration, as a share of the photo's side
_LIKE_IN_SIZE = 0.45  # silhouettes above this share of another's side are outlined with it
_VAGUE, _BUILT = 0.12, 0.35  # SAM's estimate of a mask's IoU, and the mean chance of roof
_MOST_OF_PHOTO = 0.4
_SMALL = 0.1  # of the photo's side: a smaller thing is matched again from close by
_CLOSE_CELLS, _CLOSE_SIDE = 11, 0.27  # that comparison's cells, and its share of the photo's side


class DroneLocator:
    """`poses` are the ways in which the photo may lie on the imagery, best first."""

    def __init__(
        self,
        search: PhotoSearch,
        photo: Photo,
        features: PhotoFeatures,
        overhead: Overhead,
        poses: list[Pose],
        job: Job,
    ) -> None:
        self._photo, self._overhead, self.poses = photo, overhead, poses
        self._registrar, self._overview = Registrar(features, overhead), overhead.overview(job)
        self._fit = self._registrar.fit(poses[0], job) if poses else None
        segmenter = load_segmenter(search.models, job)
        # Without SAM these must also tell the object's extent.
        upright = features.upright(CHECK_CELLS if segmenter else FINE_CELLS)
        self._descriptors = describe(upright, upright.mean(dim=(0, 1)), self._overview.basis)
        self._extents = Extents(photo.rgb, segmenter, self._descriptors, job)
        self._roofs = shipped_head().chance(upright)
        self._roof_weights = overhead.roof_head(search.footprints, overhead.scales[0], job).weights

    def leads(self, click: Point, count: int, job: Job) -> Leads:
        image, place = self._overhead.image, self._photo.to_working(click)
        is_placed = evidence(self.poses) >= CONFIDENT
        if np.isnan(place).any() or (is_placed and not self.poses[0].sees(place, slack=2)):
            return no_leads(image, View.DRONE, Doubt.HORIZON)
        poses = [pose for pose in self.poses if pose.sees(place, slack=2)]
        odds = np.array([pose.score / CONFIDENT for pose in poses]) ** _STEEPNESS
        chances, elsewhere = odds / (odds.sum() + 1), 1 / (odds.sum() + 1)
        share = place / self._photo.rgb.shape[1::-1]
        looks = np.exp(compare(self._descriptors, share, self._overview.descriptors))
        leads = peak_leads(image, looks * self._overview.valid, elsewhere / 2, count)
        size = np.array(image.valid.shape[::-1])
        heat = resize(looks, size * _HEAT_CELLS / size.max()).clip(min=0)
        heat *= elsewhere / heat.sum()
        groups = _by_size(self._plausible(self._extents.around(place, job)))
        footprint = poses[0].ring() if is_placed else None
        for pose, chance in zip(poses, chances):
            heat += chance * _blob(project(pose.matrix, place), pose, size, heat.shape)
            mapped = [self._lead(pose, place, group, chance, job) for group in groups or [[]]]
            points = image.to_pixels(np.array([lead.point for lead in mapped]))
            if self._overhead.covers(points).all():
                leads += [mapped[0], *(replace(lead, is_closer_look=True) for lead in mapped[1:])]
            elif is_placed and pose is poses[0]:
                return no_leads(image, View.DRONE, Doubt.OFF_IMAGERY, footprint)
        doubt = None if is_placed else Doubt.NO_MATCH
        found = make_leads(image, View.DRONE, leads, doubt, heat, footprint)
        return replace(found, roof_weights=self._roof_weights)

    def _plausible(self, silhouettes: list[Silhouette]) -> list[Silhouette]:
        """A vague silhouette is mostly the ground around the object, unless it looks built."""
        cell = np.divide(self._photo.rgb.shape[1::-1], self._roofs.shape[::-1])

        def is_built(one: Silhouette) -> bool:
            inside = rasterise(shapely.Polygon(one.ring), self._roofs.shape, step=cell)
            return bool(0 < inside.mean() < _MOST_OF_PHOTO and self._roofs[inside].mean() > _BUILT)

        return [one for one in silhouettes if one.quality > _VAGUE or is_built(one)] or silhouettes

    def _lead(
        self,
        pose: Pose,
        place: NDArray[np.float64],
        silhouettes: list[Silhouette],
        chance: float,
        job: Job,
    ) -> Lead:
        gain = 0.0
        if self._fit and pose is self._fit.pose:
            pose, gain = self._fit.near(place)
            side = np.sqrt(pose.size.prod())
            surest = max(silhouettes, key=lambda one: one.quality, default=None)
            if surest and (shape := shapely.Polygon(surest.ring)).area < (_SMALL * side) ** 2:
                middle = shapely.get_coordinates(shape.centroid)[0]
                half = min(_CLOSE_SIDE * side, pose.size.min()) / 2
                corner = np.clip(middle - half, 0, pose.size - 2 * half)
                box = np.concatenate([corner, corner + 2 * half])
                if close := self._registrar.fit_part(pose, box, _CLOSE_CELLS, job):
                    pose, gain = close.near(middle, np.sqrt(shape.area) / 2)
                place = shapely.get_coordinates(shapely.maximum_inscribed_circle(shape))[0]

        def on_imagery(points: NDArray[np.float64]) -> NDArray[np.float64]:
            return project(pose.matrix, pose.pulled_in(points))

        mapped = [replace(one, ring=on_imagery(one.ring)) for one in silhouettes]
        image = self._overhead.image
        return replace(
            make_lead(image, on_imagery(place), chance, mapped),
            most_m2=shapely.Polygon(pose.ring()).area * image.resolution**2,
            frame=image.to_crs(pose.ring()),
            gain=gain,
            roof=float(sample(self._roofs, place / pose.size * self._roofs.shape[::-1])),
        )


def _by_size(silhouettes: list[Silhouette]) -> list[list[Silhouette]]:
    """Those of a size to share one window of the imagery. They come largest first."""
    groups: list[list[Silhouette]] = []
    for one in silhouettes:
        if groups and _length(one) > _LIKE_IN_SIZE * _length(groups[-1][0]):
            groups[-1].append(one)
        else:
            groups.append([one])
    return groups


def _length(silhouette: Silhouette) -> float:
    return float(np.ptp(silhouette.ring, axis=0).max())


def _blob(
    point: NDArray[np.float64], pose: Pose, size: NDArray[np.int_], shape: tuple[int, ...]
) -> NDArray[np.float64]:
    """A unit of likelihood around `point`, as wide as a registration's usual error."""
    cell = size / shape[::-1]
    spread = max(_USUAL_ERROR * pose.span, cell.max())
    gaps = (cell_centres(*shape[::-1]) * cell - point) / spread
    return np.exp(-0.5 * np.square(gaps).sum(axis=-1)) * cell.prod() / (2 * np.pi * spread**2)
