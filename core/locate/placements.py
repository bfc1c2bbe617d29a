"""Placing a photo for its own sake. Its own queue keeps a folder from holding up a click."""

import numpy as np
import torch

from ..api.locate import View
from ..api.placements import PhotoVerdict, PlacePhoto, Placing
from ..engine.job import Job
from ..vision.pictures import scaling, translation
from .glimpses import placement_of
from .matching import place_from_the_air
from .photos import read_photo
from .placing import evidence
from .registration import CONFIDENT
from .service import overhead_for


@torch.inference_mode()
def place(request: PlacePhoto, job: Job) -> Placing:
    search = request.search
    is_street = search.is_view_known and search.view is View.GROUND
    if is_street or search.camera.sweep:  # no homography fits a panorama
        return Placing(PhotoVerdict.NOT_AERIAL)
    photo, overhead = read_photo(search.photo), overhead_for(search, job)
    if (placed := place_from_the_air(search, photo, overhead, job)) is None:
        return Placing(PhotoVerdict.NOT_AERIAL)
    _, _, poses = placed
    if evidence(poses) < CONFIDENT:
        return Placing(PhotoVerdict.NO_MATCH)
    to_working = scaling(*np.divide(poses[0].size, photo.size)) @ translation(0.5, 0.5)
    to_crs = translation(*overhead.image.origin) @ scaling(*overhead.image.step)
    matrix = to_crs @ poses[0].matrix @ to_working
    return Placing(PhotoVerdict.FOUND, placement_of(matrix, photo.size))


HANDLERS = {PlacePhoto: place}
