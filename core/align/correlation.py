"""The paper's baseline: the offset with the most gradient magnitude along the outline."""

import cv2
import numpy as np
import torch

from ..api.align import Evidence, Measure
from ..engine.job import Job
from .peaks import square_grid
from .surfaces import correlate
from .tile import Tile


def measure(request: Measure, job: Job) -> Evidence:
    tile = Tile.of(request)
    grey = cv2.cvtColor(tile.image.rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
    grey = cv2.GaussianBlur(grey, (0, 0), 1)
    magnitude = cv2.magnitude(cv2.Sobel(grey, -1, 1, 0), cv2.Sobel(grey, -1, 0, 1))
    magnitude *= cv2.erode(tile.image.valid.view(np.uint8), np.ones((9, 9)))
    plane = torch.from_numpy(magnitude).to(job.device)[None]

    radius = request.search.max_shift / tile.resolution
    grid = square_grid(int(radius), job.device).T.float()
    allowed = grid.norm(dim=1) <= radius
    rim, perimeters = tile.edges.dense_points(1), tile.edges.sums(tile.edges.lengths)
    weights = (rim.lengths / perimeters[rim.owner])[:, None]
    offsets, scores = grid.new_zeros(len(perimeters), 2), grid.new_zeros(len(perimeters))
    for owners, surfaces in correlate(plane, rim, weights, int(radius), job):
        scores[owners], best = (surfaces.flatten(1) * allowed).max(1)
        offsets[owners] = grid[best]
    return tile.single_answers(offsets, scores)
