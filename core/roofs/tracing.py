"""From a point or a box on the imagery to the squared outline of the whole roof."""

from dataclasses import dataclass, field

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray

from ..engine.job import Job
from ..imagery import GroundImage
from ..vision.dino import PATCH, load_encoder
from ..vision.pictures import box_of, resize, sample, stretch
from ..vision.segmenters import Canvas, Network
from .closeup import Appearance, Closeup, Looks, Sketch
from .polygons import largest
from .roof_map import RoofHead, shipped_head
from .squaring import regularise

_SIDE, _CELLS = 320, 20  # of a closeup, in pixels and in cells of features
CLOSEUP_METRES = 64.0, 160.0  # for a house, and then for a roof that outgrows that
_CONTEXT = 2.2  # the side of a closeup over that of a box in it
_USUAL_ROOF_M2 = 150.0
_NOTHING = shapely.Polygon()


@dataclass(frozen=True)
class Tracer:
    """`features_folder` holds DINOv2, as in `Models`. A box needs no DINOv2."""

    network: Network
    features_folder: str
    job: Job
    head: RoofHead = field(default_factory=shipped_head)

    def closeup(self, image: GroundImage) -> Closeup:
        return Closeup(image, Canvas(self.network, image.rgb, len(image.rgb), self.job))

    def looks(self, image: GroundImage, cells: int = _CELLS) -> Looks:
        small = resize(stretch(image.rgb, image.valid), (PATCH * cells,) * 2)
        features = load_encoder(self.features_folder, self.job)(small[None])[0]
        return Looks(features, self.head.chance(features), len(image.rgb))

    def roof(
        self,
        image: GroundImage,
        point: ArrayLike | None = None,
        box: ArrayLike | None = None,
        neighbours: shapely.Geometry = _NOTHING,
    ) -> shapely.Polygon | None:
        """The roof at `point` or in `box`, clear of `neighbours`. All are in the imagery's CRS."""
        if point is not None and not sample(image.valid, image.to_pixels(np.asarray(point))):
            return None
        if box is None:
            closeup, sketches = self.around_point(image, np.asarray(point), neighbours)
        else:
            closeup, sketches = self._in_box(image, np.reshape(box, (2, 2)), point)
        if not sketches:
            return None
        squared = outline_of(sketches[0], closeup.image, image.resolution)
        roof = largest(squared - neighbours)
        return None if roof.is_empty else roof

    def _in_box(
        self, image: GroundImage, corners: NDArray[np.float64], point: ArrayLike | None
    ) -> tuple[Closeup, list[Sketch]]:
        side = _CONTEXT * np.ptp(image.to_pixels(corners), axis=0).max()
        window = image.square(corners.mean(axis=0), max(side, PATCH), _SIDE)
        closeup = self.closeup(window)
        place = None if point is None else window.to_pixels(np.asarray(point))
        return closeup, closeup.sketches(place, box_of(window.to_pixels(corners)))

    def around_point(
        self,
        image: GroundImage,
        point: NDArray[np.float64],
        neighbours: shapely.Geometry = _NOTHING,
    ) -> tuple[Closeup, list[Sketch]]:
        """The sketches come best first."""
        for metres in CLOSEUP_METRES:
            window = image.square(point, metres / image.resolution, _SIDE)
            closeup, looks = self.closeup(window), self.looks(window)
            mapped = shapely.transform(neighbours, window.to_pixels)
            free = [
                Sketch(shape, sketch.quality * shape.area / sketch.shape.area)
                for sketch in closeup.sketches(window.to_pixels(point))
                if not (shape := largest(sketch.shape - mapped)).is_empty
            ]
            merits = [roof_merit(sketch, looks.appearance(sketch), closeup) for sketch in free]
            ranked = [free[index] for index in np.argsort(merits)[::-1]]
            if not ranked or not closeup.is_outgrown_by(ranked[0]):
                break
        return closeup, ranked


def roof_merit(sketch: Sketch, appearance: Appearance, closeup: Closeup) -> float:
    """High for a whole roof; lower for a facet, a block, or a roof with its yard."""
    size = np.log(sketch.shape.area * closeup.image.resolution**2 / _USUAL_ROOF_M2)
    return float(
        sketch.quality
        + sketch.rectangularity
        + 0.5 * appearance.roof
        + appearance.roof_contrast
        + 1.5 * appearance.distinctness
        - 0.3 * min(size, 0) ** 2
        - 0.15 * max(size, 0)
        - 0.3 * closeup.edges_touched(sketch)
    )


def outline_of(
    sketch: Sketch, window: GroundImage, resolution: float, is_building: bool = True
) -> shapely.Polygon:
    """A sketch regularised and in the CRS. `resolution` is the imagery's, before any enlarging."""
    pixel = max(1.0, resolution / window.resolution)
    return shapely.transform(regularise(sketch.shape, pixel, is_building), window.to_crs)
