"""Matching for photos taken from the air: register the whole photo, then map each click through."""

import numpy as np

from ..api.locate import Camera, Leads, PhotoSearch, Point, Verdict
from ..engine.job import Job
from ..imagery import GroundImage
from ..vision.pictures import cell_centres, resize
from ..vision.segmenters import load_segmenter
from .extents import Extents
from .features import Overhead, compare
from .leads import bearing_in, make_lead, make_leads, peak_leads
from .photos import Photo
from .pose_search import Hints, PhotoFeatures
from .poses import USUAL_FOCAL, Lens
from .registration import Comparison, Registrar

# A pose's score at which a photo is as likely to be of another place; docs/locate-accuracy.md.
CONFIDENT = 0.36
_STEEPNESS = 5
_HEADING_ERRORS = np.arange(-37.5, 40, 15)
_POSITION_ERROR_METRES = 40.0
_STEEPEST_TILT = 65.0
_HEAT_CELLS = 128


class DroneLocator:
    def __init__(self, search: PhotoSearch, photo: Photo, overhead: Overhead, job: Job) -> None:
        self._photo, self._image = photo, overhead.image
        features = PhotoFeatures(photo.rgb, overhead.encoder)
        registrar = Registrar(features, overhead)
        hints = _hints(search.camera, search.station, features.size, self._image)
        self._fits = registrar.register(hints, job)
        if hints != Hints() and self.evidence < 2 * CONFIDENT:  # the tags may be wrong
            wide = registrar.register(Hints(), job)
            if wide and wide[0].pose.score > 1.2 * self.evidence:
                self._fits = wide
        self._descriptors, self._overview = registrar.descriptors(job), overhead.overview(job)
        segmenter = load_segmenter(search.models, job)
        self._extents = Extents(photo.rgb, segmenter, self._descriptors, job)

    @property
    def evidence(self) -> float:
        return self._fits[0].pose.score if self._fits else 0.0

    def leads(self, click: Point, count: int, job: Job) -> Leads:
        image, place = self._image, self._photo.to_working(click)
        share = np.add(click, 0.5) / self._photo.size
        # A click on the horizon is beyond every pose.
        fits = [fit for fit in self._fits if fit.pose.sees(place, slack=2)]
        odds = np.array([max(fit.pose.score, 0) / CONFIDENT for fit in fits]) ** _STEEPNESS
        chances, doubt = odds / (odds.sum() + 1), 1 / (odds.sum() + 1)
        rings = self._extents.around(place, job)

        looks = np.exp(compare(self._descriptors, share, self._overview.descriptors))
        leads = peak_leads(image, looks, doubt / 2, count)
        size = np.array(image.valid.shape[::-1])
        heat = resize(looks, size * _HEAT_CELLS / size.max()).clip(min=0)
        heat *= doubt / heat.sum()
        for fit, chance in zip(fits, chances):
            point = fit.to_imagery(place, place)
            leads.append(make_lead(image, point, chance, [fit.to_imagery(r, place) for r in rings]))
            heat += chance * _blob(point, fit, size, heat.shape)
        leads.sort(key=lambda lead: -lead.score)
        if fits and odds[0] >= 1:
            return make_leads(image, leads[:count], Verdict.FOUND, heat, fits[0].pose.ring())
        return make_leads(image, leads[:count], Verdict.NO_MATCH, heat)


def _blob(
    point: np.ndarray, fit: Comparison, size: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    """A unit of likelihood around `point`, as wide as a registration's usual error."""
    cell = size / shape[::-1]
    spread = max(0.05 * fit.pose.span, cell.max())
    gaps = (cell_centres(*shape[::-1]) * cell - point) / spread
    return np.exp(-0.5 * np.square(gaps).sum(axis=-1)) * cell.prod() / (2 * np.pi * spread**2)


def _hints(camera: Camera, station: Point | None, size: np.ndarray, image: GroundImage) -> Hints:
    """The poses that agree with what the camera recorded."""
    lenses, headings, span, middle = Hints.lenses, Hints.headings, None, None
    if camera.focal:
        lenses = tuple(dict.fromkeys(Lens(lens.tilt, camera.focal) for lens in lenses))
    if camera.heading is not None:
        x, y = bearing_in(image, camera.heading)
        headings = tuple(np.degrees(np.arctan2(x, -y)) + _HEADING_ERRORS)
    if camera.pitch is not None and 90 + camera.pitch <= _STEEPEST_TILT:
        lens = Lens(max(90 + camera.pitch, 0), camera.focal or USUAL_FOCAL)
        lenses = (lens,)
        if camera.height and camera.height > 0:
            metres = lens.metres_per_pixel(size, camera.height) * np.sqrt(size.prod())
            span = float(metres / image.resolution)
            if station is not None and camera.heading is not None:
                ahead = camera.height * np.tan(np.radians(lens.tilt))
                x, y = image.to_pixels(np.array(station)) + ahead * bearing_in(
                    image, camera.heading
                )
                middle = x, y, (_POSITION_ERROR_METRES + 0.6 * ahead) / image.resolution
    return Hints(lenses, headings, span, middle)
