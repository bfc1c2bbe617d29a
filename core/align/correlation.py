"""The paper's baseline: the offset with the most gradient magnitude along the outline."""

import cv2
import numpy as np
import torch

from ..api.align import Place
from ..engine.job import Job
from .outlined import OutlinedImage
from .outlines import Floats
from .peaks import square_grid
from .surfaces import correlate

_BORDER = np.ones((9, 9))  # the filters' reach, within which no-data would look like an edge


def place(request: Place, job: Job) -> Floats:
    outlined = OutlinedImage.of(request)
    image, edges = outlined.image, outlined.edges
    grey = cv2.cvtColor(image.rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
    grey = cv2.GaussianBlur(grey, (0, 0), 1)
    magnitude = cv2.magnitude(cv2.Sobel(grey, -1, 1, 0), cv2.Sobel(grey, -1, 0, 1))
    magnitude *= cv2.erode(image.valid.view(np.uint8), _BORDER)
    plane = torch.from_numpy(magnitude).to(job.device)[None]

    radius = request.search.reach / image.resolution
    grid = square_grid(int(radius), job.device).T.float()
    allowed = grid.norm(dim=1) <= radius
    rim, perimeters = edges.dense_points(1), edges.sums(edges.lengths)
    weights = (rim.lengths / perimeters[rim.owner])[:, None]
    offsets = grid.new_zeros(len(perimeters), 2)
    for owners, surfaces in correlate(plane, rim, weights, int(radius), job):
        offsets[owners] = grid[(surfaces.flatten(1) * allowed).argmax(1)]
    return offsets.cpu().numpy() @ image.to_ground.T
