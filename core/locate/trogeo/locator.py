"""Running TROGeo over a search area of any size."""

import itertools
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torchvision.ops import nms

from ...api.errors import InputError
from ...api.locate import Basis, Doubt, Leads, PhotoSearch, Point, Silhouette, View
from ...engine.device import fast_dtype
from ...engine.job import Job
from ...imagery import on_ground_grid
from ...tensors import to_tensor
from ...vision.memo import Memo, digest, file_stamp
from ...vision.pictures import corners, resize, sample, translation, warp
from ..leads import make_lead, make_leads
from ..photos import Photo
from .boxes import decode
from .checkpoint import read_checkpoint
from .network import TroGeo

_OVERLAP = 0.25
_SLACK = 0.03  # an area this much larger than a tile still takes one
_SHORTLIST = 300
_CONFIDENT = 0.3  # of the softmax; not calibrated, since that needs the published weights
_networks = Memo(2)
_tiles = Memo(128)


def load_network(path: str, job: Job) -> tuple[TroGeo, View | None]:
    """The network, and the view it was trained for where the file says."""

    def load() -> tuple[TroGeo, View | None]:
        job.progress(0, f"Loading {Path(path).name}")
        network, notes = read_checkpoint(path)
        network.eval().requires_grad_(False).to(job.device, fast_dtype(job.device))
        return network, View(notes["view"]) if "view" in notes else None

    return _networks.get((file_stamp(path), job.device), load)


def fit_photo(
    rgb: NDArray[np.uint8], click: NDArray[np.float64], size: tuple[int, int]
) -> tuple[NDArray[np.uint8], NDArray[np.float64]]:
    """A photo at the network's `size`, and a place on it as the click that the network takes."""
    return resize(rgb, size), click * size / rgb.shape[1::-1] - 0.5


def tile_starts(low: float, high: float, tile: int) -> list[int]:
    """Where overlapping tiles begin, to cover the pixels from `low` to `high` along one axis."""
    spare = high - low - tile
    if spare <= _SLACK * tile:
        return [round(low + spare / 2)]
    count = math.ceil(spare / (tile * (1 - _OVERLAP))) + 1
    return np.linspace(low, high - tile, count).round().astype(int).tolist()


class TroGeoLocator:
    def __init__(self, search: PhotoSearch, photo: Photo, job: Job) -> None:
        self._network, trained_for = load_network(search.models.checkpoint, job)
        if trained_for not in (None, search.view):
            raise InputError(
                f"{Path(search.models.checkpoint).name} was not trained for {search.view.value} "
                "photos; choose the other view or another checkpoint."
            )
        image = on_ground_grid(search.patch, self._network.config.resolution)
        self._photo, self._image, self._view = photo, image, search.view
        self._weight = next(self._network.parameters())
        self._area = np.sort(image.to_pixels(np.reshape(search.area, (2, 2))), axis=0)
        tile = self._network.config.tile
        starts = list(itertools.product(*(tile_starts(a, b, tile) for a, b in self._area.T)))
        self._tiles = {}
        for number, start in enumerate(starts):
            job.progress(number / len(starts), "Studying the imagery")
            rgb = warp(image.rgb, translation(*start), (tile, tile))
            if rgb.any():
                self._tiles[start] = self._encode(rgb)

    def _tensor(self, rgb: NDArray[np.uint8]) -> torch.Tensor:
        return to_tensor(rgb[None], self._weight.device).to(self._weight.dtype)

    def _encode(self, rgb: NDArray[np.uint8]) -> tuple[torch.Tensor, torch.Tensor]:
        key = self._network, digest(rgb)
        return _tiles.get(key, lambda: self._network.encode_overhead(self._tensor(rgb)))

    def leads(self, click: Point, count: int, job: Job) -> Leads:
        boxes, logits = self._boxes(click, job)
        middles = (boxes[:, :2] + boxes[:, 2:]) / 2
        allowed = ((middles >= self._area[0]) & (middles <= self._area[1])).all(axis=1)
        allowed &= sample(self._image.valid, middles)
        boxes, middles = boxes[allowed], middles[allowed]
        scores = torch.from_numpy(logits[allowed]).softmax(dim=0)
        best = scores.topk(min(_SHORTLIST, len(scores))).indices
        kept = best[nms(torch.from_numpy(boxes)[best], scores[best], 0.25)][:count].tolist()
        leads = [
            replace(
                make_lead(
                    self._image, middles[i], float(scores[i]), [Silhouette(corners(boxes[i]))]
                ),
                basis=Basis.BOX,
            )
            for i in kept
        ]
        shape = self._image.valid.shape
        heat, *_ = np.histogram2d(
            middles[:, 1],
            middles[:, 0],
            bins=[max(1, side // self._network.config.stride) for side in shape],
            range=[(0, side) for side in shape],
            weights=scores.numpy(),
        )
        sure = bool(leads) and leads[0].score >= _CONFIDENT
        return make_leads(self._image, self._view, leads, None if sure else Doubt.NO_MATCH, heat)

    def _boxes(self, click: Point, job: Job) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Every tile's (n, 4) boxes in the area's pixels, and their logits."""
        network, config = self._network, self._network.config
        rgb, place = fit_photo(
            self._photo.rgb, self._photo.to_working(click), config.photo_size(self._view)
        )
        marked = torch.tensor(place[None], dtype=torch.float32, device=self._weight.device)
        photo = network.encode_photo(self._tensor(rgb), marked)
        boxes, logits = [np.zeros((0, 4), np.float32)], [np.zeros(0, np.float32)]
        for start, overhead in self._tiles.items():
            job.check()
            head = network.fcn_out(network.fuse(overhead, photo))
            found, scores = decode(head, config.anchors, config.stride)
            boxes.append(found.reshape(-1, 4).cpu().numpy() + np.array(start * 2, np.float32))
            logits.append(scores.flatten().cpu().numpy())
        return np.concatenate(boxes), np.concatenate(logits)
