"""Matching two pictures by SIFT, which is exact where they are of one season and much one view."""

import cv2
import numpy as np
from numpy.typing import NDArray

from ..vision.pictures import resize, scaling

SIDE = 640  # pictures are matched at about this size
_MOST_KEYPOINTS = 2000
_RATIO = 0.85  # of the distances to the best match and the next
_TOLERANCE_PIXELS = 4.0
_FEWEST_MATCHES = 15  # chance gives up to about ten


class Keypoints:
    def __init__(self, rgb: NDArray[np.uint8]) -> None:
        size = np.array(rgb.shape[1::-1])
        small = resize(rgb, size * SIDE / np.sqrt(size.prod()))
        finder = cv2.SIFT_create(_MOST_KEYPOINTS, contrastThreshold=0.02)
        found, self._descriptors = finder.detectAndCompute(small, None)
        self._places = np.array([keypoint.pt for keypoint in found]) + 0.5
        self._to_picture = scaling(*size / small.shape[1::-1])

    def onto(self, other: "Keypoints") -> NDArray[np.float64] | None:
        """The homography from this picture to the other, if enough of them agree on one."""
        if min(len(self._places), len(other._places)) < _FEWEST_MATCHES:
            return None
        nearest = cv2.BFMatcher().knnMatch(self._descriptors, other._descriptors, k=2)
        # One keypoint that many resemble would otherwise support a fit that collapses onto it.
        pairs = {a.trainIdx: a.queryIdx for a, b in nearest if a.distance < _RATIO * b.distance}
        if len(pairs) < _FEWEST_MATCHES:
            return None
        ours, theirs = self._places[list(pairs.values())], other._places[list(pairs)]
        matrix, agreeing = cv2.findHomography(ours, theirs, cv2.USAC_MAGSAC, _TOLERANCE_PIXELS)
        if matrix is None or agreeing.sum() < _FEWEST_MATCHES:
            return None
        return other._to_picture @ matrix @ np.linalg.inv(self._to_picture)
