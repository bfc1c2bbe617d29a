"""One Gaussian for a whole layer's offsets, as the OMAF paper fits to its controls."""

import numpy as np
from numpy.typing import NDArray

from ..align import controls
from ..api.review import FitGuide, FitPrior, Gaussian
from ..engine.job import Job

_ROUNDS = 8
_INLIER = 13.8  # squared deviations within which 99.9% of a 2D Gaussian lies
_LEAST_VARIANCE = 0.05**2  # square metres, so that identical offsets still have an ellipse


def fit_prior(request: FitPrior, job: Job) -> Gaussian:
    offsets = request.offsets
    mean = np.median(offsets, axis=0)
    covariance = np.eye(2) * (np.median(((offsets - mean) ** 2).sum(axis=1)) + _LEAST_VARIANCE)
    for _ in range(_ROUNDS):
        away = offsets - mean
        inliers = (away @ np.linalg.inv(covariance) * away).sum(axis=1) < _INLIER
        weights = (request.weights + 1e-6) * inliers
        mean = np.average(offsets, axis=0, weights=weights)
        covariance = np.cov(offsets.T, aweights=weights, bias=True) + _LEAST_VARIANCE * np.eye(2)
    return Gaussian(mean, covariance)


def fit_guide(request: FitGuide, job: Job) -> tuple[NDArray[np.floating], NDArray[np.floating]]:
    return controls.fit_prior(request.offsets)
