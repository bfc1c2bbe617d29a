"""From a blob to a squared outline, by SAM, on the features that the network has already used."""

import cv2
import numpy as np
import shapely
import torch
from numpy.typing import NDArray

from ..api.missing import STEP_PIXELS
from ..geometry import iou, rasterise
from ..roofs.polygons import trace
from ..vision.pictures import resize
from ..vision.segmenters import Sam2
from .blobs import Blob
from .features import WindowFeatures

_SMALLEST_SIDE, _LARGEST_SIDE = 128, 1024  # pixels of the square that SAM is shown
_CONTEXT = 1.3  # its side over the blob's
_BLOB_SOFTNESS = 1.5  # pixels
_BLOB_SHARE = 0.4  # of the vote on each pixel; SAM has the rest
_LEAST_AGREEMENT = 0.5  # below this IoU, SAM has seen another thing than the network


def traced(blob: Blob, features: WindowFeatures, sam: Sam2) -> shapely.Polygon:
    """The blob's own shape stands where SAM disagrees, or where it is too large to be shown."""
    size = np.array(features.stages[-1].shape[1::-1]) * STEP_PIXELS
    box = np.reshape(blob.shape.bounds, (2, 2))
    wanted = STEP_PIXELS * (np.ceil(_CONTEXT * np.ptp(box, axis=0).max() / STEP_PIXELS) + 1)
    side = int(min(max(wanted, _SMALLEST_SIDE), _LARGEST_SIDE, *size))
    corner = STEP_PIXELS * np.round((box.mean(axis=0) - side / 2) / STEP_PIXELS)
    corner = corner.clip(0, size - side).astype(int)
    local = shapely.transform(blob.shape, lambda points: points - corner)
    point = shapely.get_coordinates(shapely.maximum_inscribed_circle(local, 1))[0]
    logits = _mask(features, sam, corner, side, (box - corner).clip(0, side), point)
    agreement = float(iou(trace(logits, point), local))
    if agreement < _LEAST_AGREEMENT or not shapely.box(0, 0, side, side).covers(local):
        return blob.shape
    own = cv2.GaussianBlur(np.float32(rasterise(local, logits.shape)), (0, 0), _BLOB_SOFTNESS)
    votes = _BLOB_SHARE * (2 * own - 1) + (1 - _BLOB_SHARE) * np.tanh(logits / 2)
    return shapely.transform(trace(votes, point), corner.__add__)


def _mask(
    features: WindowFeatures,
    sam: Sam2,
    corner: NDArray[np.int_],
    side: int,
    box: NDArray[np.float64],
    point: NDArray[np.float64],
) -> NDArray[np.float32]:
    """(side, side) logits of a square, for prompts in its own pixels."""
    parts, height = [], STEP_PIXELS * len(features.stages[-1])
    for stage in features.stages:
        (left, top), (right, bottom) = np.array([corner, corner + side]) * len(stage) // height
        parts.append(stage[top:bottom, left:right])
    prompts = sam.to_frame(np.vstack([box, point]), side) - 0.5
    framed = torch.tensor(prompts, dtype=torch.float32, device=parts[0].device)
    inside = framed.new_ones(1, dtype=torch.long)
    logits, _ = sam.decode(sam.embed(parts), framed[2:], inside, framed[:2].flatten(), False)
    return resize(logits[0].float().cpu().numpy(), (side, side))
