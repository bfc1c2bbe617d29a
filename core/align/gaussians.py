"""Batches of 2D Gaussians. Components come first: vectors are (2, ...), covariances (3, ...).

A covariance is (xx, xy, yy). Written out like this, the arithmetic is many times faster than
batched 2x2 linear algebra.
"""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


def outer(vector: Tensor) -> Tensor:
    x, y = vector
    return torch.stack([x * x, x * y, y * y])


def widened(covariance: Tensor, variance: Tensor | float) -> Tensor:
    """With `variance` added in every direction."""
    xx, xy, yy = covariance
    return torch.stack([xx + variance, xy, yy + variance])


def times(covariance: Tensor, vector: Tensor) -> Tensor:
    (xx, xy, yy), (x, y) = covariance, vector
    return torch.stack([xx * x + xy * y, xy * x + yy * y])


def determinant(covariance: Tensor) -> Tensor:
    xx, xy, yy = covariance
    return xx * yy - xy * xy


def solved(covariance: Tensor, vector: Tensor) -> Tensor:
    xx, xy, yy = covariance
    return times(torch.stack([yy, -xy, xx]), vector) / determinant(covariance)


def mahalanobis_squared(covariance: Tensor, vector: Tensor) -> Tensor:
    (xx, xy, yy), (x, y) = covariance, vector
    return ((yy * x - 2 * xy * y) * x + xx * y * y) / determinant(covariance)


def density(covariance: Tensor, vector: Tensor) -> Tensor:
    # The clamp keeps the result a normal float: subnormal ones are very slow.
    exponent = (-0.5 * mahalanobis_squared(covariance, vector)).clamp_(min=-40)
    return exponent.exp_() * determinant(covariance).rsqrt_() / (2 * math.pi)


def moments(weights: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
    """Mean and covariance of (2, m) points under (..., m) weights that sum to 1."""
    sums = (weights @ torch.cat([points, outer(points)]).T).movedim(-1, 0)
    return sums[:2], sums[2:] - outer(sums[:2])


def on_covariances(matrix: NDArray[np.floating]) -> NDArray[np.float64]:
    """The (3, 3) matrix that does to a covariance what a (2, 2) one does to a vector."""
    (a, b), (c, d) = matrix
    return np.array(
        [[a * a, 2 * a * b, b * b], [a * c, a * d + b * c, b * d], [c * c, 2 * c * d, d * d]]
    )


def elongation(covariance: Tensor) -> Tensor:
    """What is left of it without its round part: a covariance along its long axis alone."""
    xx, xy, yy = covariance
    return widened(covariance, torch.hypot((xx - yy) / 2, xy) - (xx + yy) / 2)
