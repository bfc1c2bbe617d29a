"""The paper's measures."""

import numpy as np
import shapely
from numpy.typing import NDArray

from ..api.clusters import clusters
from ..api.review import Gaussian

_LEAST_VARIANCE = 1e-4  # square metres, so that equal offsets still have a density


def class_ious(
    found: NDArray[np.object_], true: NDArray[np.object_], area: shapely.Geometry
) -> tuple[float, float]:
    """The IoUs of the building class and of the background within `area`.

    They are computed from polygons, which is what counting ever smaller pixels comes to.
    """
    found_pieces, true_pieces = (_dissolved(polygons, area) for polygons in (found, true))
    first, second = shapely.STRtree(true_pieces).query(found_pieces)
    both = shapely.area(shapely.intersection(found_pieces[first], true_pieces[second])).sum()
    either = shapely.area(found_pieces).sum() + shapely.area(true_pieces).sum() - both
    return _ratio(both, either, area.area), _ratio(area.area - either, area.area - both, area.area)


def _ratio(shared: float, total: float, scale: float) -> float:
    return float(shared / total) if total > 1e-9 * scale else 1.0


def _dissolved(polygons: NDArray[np.object_], area: shapely.Geometry) -> NDArray[np.object_]:
    """Pieces that do not overlap, within `area`. Most buildings touch no other and are spared."""
    cluster = clusters(shapely.STRtree(polygons).query(polygons, "intersects"), len(polygons))
    runs = np.split(polygons[np.argsort(cluster)], np.cumsum(np.bincount(cluster))[:-1])
    pieces = np.array([run[0] if len(run) == 1 else shapely.union_all(run) for run in runs])
    cut = ~shapely.contains(area, pieces)
    pieces[cut] = shapely.intersection(pieces[cut], area)
    return pieces


def gaussian(offsets: NDArray[np.float64]) -> Gaussian:
    return Gaussian(offsets.mean(axis=0), np.cov(offsets.T) + _LEAST_VARIANCE * np.eye(2))


def kl_divergence(true: NDArray[np.float64], found: NDArray[np.float64]) -> float:
    """KL(true || found) between the Gaussians fitted to two sets of (n, 2) offsets, in nats."""
    truth, fit = gaussian(true), gaussian(found)
    ratio, gap = np.linalg.solve(fit.covariance, truth.covariance), fit.mean - truth.mean
    distance = gap @ np.linalg.solve(fit.covariance, gap)
    return float(np.trace(ratio) + distance - 2 - np.log(np.linalg.det(ratio))) / 2
