"""The paper's metrics, and the best that retrieval and detection could score on them."""

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torchvision.ops import box_iou

from ...vision.pictures import mask_box
from .examples import RESOLUTION

# Side and stride of the retrieval scheme's squares, in pixels, as in the supplement's Table 2.
RETRIEVAL_SETTINGS = ((64, 64), (128, 128), (256, 256), (64, 32), (128, 64), (256, 128))


def box_metrics(predicted: NDArray[np.float64], true: NDArray[np.float64]) -> dict[str, float]:
    iou = box_iou(torch.tensor(predicted[None]), torch.tensor(true[None]))
    return {"Acc@0.25": float(iou > 0.25), "Acc@0.5": float(iou > 0.5)}


def measure(
    predicted: NDArray[np.bool_], true: NDArray[np.bool_], true_box: NDArray[np.float64]
) -> dict[str, float]:
    """One example's share of each metric, from boolean masks. AAE is in m², and ME in metres."""
    ours, theirs, shared = (int(np.count_nonzero(m)) for m in (predicted, true, predicted & true))
    return {
        **box_metrics(mask_box(predicted), true_box),
        "mIoU": shared / max(ours + theirs - shared, 1),
        "mDice": 2 * shared / max(ours + theirs, 1),
        "AAE": abs(ours - theirs) * RESOLUTION**2,
        "ME": float(np.linalg.norm(centroid(predicted) - centroid(true))) * RESOLUTION,
    }


def centroid(mask: NDArray[np.bool_]) -> NDArray[np.float64]:
    """x and y from the corner; for an empty mask, the picture's middle."""
    moments = cv2.moments(mask.astype(np.uint8), binaryImage=True)
    if not moments["m00"]:
        return np.divide(mask.shape[::-1], 2)
    return np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5


def box_mask(box: NDArray[np.float64], shape: tuple[int, ...]) -> NDArray[np.bool_]:
    x0, y0, x1, y1 = np.round(box).astype(int).clip(min=0)
    mask = np.zeros(shape, bool)
    mask[y0:y1, x0:x1] = True
    return mask


def best_square(true: NDArray[np.bool_], side: int, stride: int) -> NDArray[np.float64]:
    """The box of the sliding window that overlaps the mask most, and among those the nearest."""
    sums = cv2.integral(true.astype(np.uint8))
    y, x = np.meshgrid(*(np.arange(0, n - side + 1, stride) for n in true.shape), indexing="ij")
    x, y = x.ravel(), y.ravel()
    overlaps = sums[y + side, x + side] - sums[y, x + side] - sums[y + side, x] + sums[y, x]
    distances = np.linalg.norm(np.column_stack([x, y]) + side / 2 - centroid(true), axis=1)
    best = np.lexsort([distances, -overlaps])[0]
    return np.array([x[best], y[best], x[best] + side, y[best] + side], float)


def upper_bounds(
    true: NDArray[np.bool_], true_box: NDArray[np.float64]
) -> dict[str, dict[str, float]]:
    boxes = {"Detection, at best": true_box}
    for side, stride in RETRIEVAL_SETTINGS:
        if side <= min(true.shape):
            boxes[f"Retrieval, at best (w={side}, s={stride})"] = best_square(true, side, stride)
    return {name: measure(box_mask(box, true.shape), true, true_box) for name, box in boxes.items()}
