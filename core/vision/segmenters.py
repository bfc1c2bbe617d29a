"""SAM and SAM 2 behind one interface: a costly `encode`, then any number of cheap `predict`s."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.nn import functional

from ..api.errors import InputError
from ..api.locate import Models, Segmenter
from ..api.models import SAM2
from ..engine.job import Job
from ..tensors import to_tensor
from .attention import HieraBlock
from .memo import Memo, digest, file_stamp
from .pictures import resize
from .weights import load_pretrained, load_tensors

_SAM_SIDE = 1024
_SAM2_STRIDE, _SAM2_WINDOW = 4, 32  # pixels to a cell of its first stage, and to a window of those
_SAM_BY_WIDTH = {768: "vit_b", 1024: "vit_l", 1280: "vit_h"}
_segmenters = Memo(2)
_embeddings = Memo(32)


@dataclass(frozen=True)
class SamMask:
    """(height, width) logits, positive inside, and the network's own estimate of their IoU."""

    logits: NDArray[np.float32]
    quality: float

    @property
    def inside(self) -> NDArray[np.bool_]:
        return self.logits > 0

    @property
    def stability(self) -> float:
        """1 when the outline is sharp; less when it depends on the threshold."""
        return float(np.count_nonzero(self.logits > 1) / (np.count_nonzero(self.logits > -1) + 1))


class Network(Protocol):
    def encode(self, rgb: NDArray[np.uint8]) -> Any: ...

    def to_frame(self, points: NDArray[np.float64], side: int) -> NDArray[np.float64]:
        """Where (n, 2) points of a square picture lie in the network's frame of 1024 by 1024."""

    def decode(
        self, embedding: Any, points: torch.Tensor, labels: torch.Tensor, box: Any, several: bool
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """(masks, h, w) logits over the picture, and their qualities, for prompts in that frame."""


class Canvas:
    """One picture, encoded and ready for prompts.

    It is encoded at its own size, rounded to what the network takes and at least `least_side`.
    Prompts and masks are in pixels of that square: the picture's, times `scale`.
    """

    def __init__(self, network: Network, rgb: NDArray[np.uint8], least_side: int, job: Job) -> None:
        side = min(max(least_side, _SAM2_WINDOW * round(max(rgb.shape) / _SAM2_WINDOW)), _SAM_SIDE)
        self.shape = (side, side)
        self.scale = side / np.array(rgb.shape[1::-1])
        self._network, self._device = network, job.device
        key = network, side, digest(rgb)
        self._embedding = _embeddings.get(key, lambda: network.encode(resize(rgb, self.shape)))

    def predict(
        self, inside: Any, outside: Any = (), box: Any = None, several: bool = True
    ) -> list[SamMask]:
        """Masks that hold the points `inside` and avoid those `outside`: three, or the best."""

        def framed(points: Any) -> torch.Tensor:
            scaled = self._network.to_frame(np.reshape(points, (-1, 2)), self.shape[0]) - 0.5
            return torch.tensor(scaled, dtype=torch.float32, device=self._device)

        labels = torch.tensor([1] * len(inside) + [0] * len(outside), device=self._device)
        corners = None if box is None else framed(box).flatten()
        logits, qualities = self._network.decode(
            self._embedding, framed([*inside, *outside]), labels, corners, several
        )
        full = functional.interpolate(logits[None].float(), self.shape, mode="bilinear")[0]
        return [SamMask(*pair) for pair in zip(full.cpu().numpy(), qualities.tolist())]


class Sam2:
    """Runs at the picture's own size, not always at 1024 px: up to 25 times less work.

    The picture is given the positions of the middle of a 1024 px frame, so that objects have the
    sizes that the network was trained on. Stretching the positions over it gives far worse masks.
    """

    def __init__(self, folder: str, job: Job) -> None:
        self._model = load_pretrained("Sam2Model", SAM2, folder, job)
        # Positions need more than bfloat16's three digits.
        self._model.prompt_encoder.float()
        self._model.shared_image_embedding.float()
        self._device, self._dtype = job.device, self._model.no_memory_embedding.dtype
        backbone = self._model.vision_encoder.backbone
        self._positions = backbone._get_pos_embed((_SAM_SIDE // _SAM2_STRIDE,) * 2)
        backbone._get_pos_embed = self._middle_positions
        backbone.blocks = nn.ModuleList(map(HieraBlock, backbone.blocks))
        # The neck would work out positions for every level, which only video has a use for.
        self._model.vision_encoder.neck.position_encoding.forward = lambda *_, **__: torch.empty(0)

    def _middle_positions(self, cells: tuple[int, int]) -> torch.Tensor:
        first = _margin(cells[0] * _SAM2_STRIDE) // _SAM2_STRIDE
        return self._positions[:, first : first + cells[0], first : first + cells[1]]

    def to_frame(self, points: NDArray[np.float64], side: int) -> NDArray[np.float64]:
        return points + _margin(side)

    def encode(self, rgb: NDArray[np.uint8]) -> Any:
        return self.embed(self.stages(rgb))

    def stages(self, rgb: NDArray[np.uint8]) -> list[torch.Tensor]:
        """The encoder's (rows, columns, channels) features for cells of 4, 8, 16 and 32 pixels."""
        pixels = to_tensor(rgb[None], self._device).to(self._dtype)
        found = self._model.vision_encoder.backbone(pixels).intermediate_hidden_states
        return [stage[0] for stage in found]

    def embed(self, stages: list[torch.Tensor]) -> Any:
        """What `decode` takes, from a square picture's `stages` or from a square part of them."""
        side, model = _SAM2_STRIDE * len(stages[0]), self._model
        levels, _ = model.vision_encoder.neck([stage[None] for stage in stages])
        coarse, middle, fine = levels[1:]
        steps = (torch.arange(8, side, 16, device=self._device) + _margin(side)) / _SAM_SIDE
        grid = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), dim=-1)
        return {
            "image_embeddings": coarse + model.no_memory_embedding.view(1, -1, 1, 1),
            "image_positional_embeddings": model.shared_image_embedding(grid)
            .permute(2, 0, 1)[None]
            .to(self._dtype),
            "high_resolution_features": [
                model.mask_decoder.conv_s0(fine),
                model.mask_decoder.conv_s1(middle),
            ],
        }

    def decode(
        self, embedding: Any, points: torch.Tensor, labels: torch.Tensor, box: Any, several: bool
    ) -> tuple[torch.Tensor, torch.Tensor]:
        boxes = None if box is None else box[None, None]
        marks = (points[None, None], labels[None, None]) if len(points) else (None, None)
        sparse, dense = self._model.prompt_encoder(*marks, boxes, None)
        logits, qualities, *_ = self._model.mask_decoder(
            **embedding,
            sparse_prompt_embeddings=sparse.to(self._dtype),
            dense_prompt_embeddings=dense[..., :1, :1].to(self._dtype),
            multimask_output=several,
        )
        return logits[0, 0], qualities[0, 0]


def _margin(side: int) -> int:
    """Before a picture in the middle of the frame, in whole windows of attention."""
    return (_SAM_SIDE - side) // (2 * _SAM2_WINDOW) * _SAM2_WINDOW


class Sam:
    """Meta's ViT-B, L or H, told apart by the weights."""

    def __init__(self, weights: Any, name: str, job: Job) -> None:
        from segment_anything import sam_model_registry

        try:
            size = _SAM_BY_WIDTH[weights["image_encoder.pos_embed"].shape[-1]]
            self._model = sam_model_registry[size]()
            self._model.load_state_dict(weights)
        except (LookupError, TypeError, RuntimeError) as error:
            raise InputError(
                f"{name} is not a SAM checkpoint; choose Meta's ViT-B, ViT-L or ViT-H .pth file."
            ) from error
        self._model.eval().requires_grad_(False).to(job.device)

    def to_frame(self, points: NDArray[np.float64], side: int) -> NDArray[np.float64]:
        return points * _SAM_SIDE / side

    def encode(self, rgb: NDArray[np.uint8]) -> Any:
        square = resize(rgb, (_SAM_SIDE, _SAM_SIDE))
        return self._model.image_encoder(to_tensor(square[None], self._model.device))

    def decode(
        self, embedding: Any, points: torch.Tensor, labels: torch.Tensor, box: Any, several: bool
    ) -> tuple[torch.Tensor, torch.Tensor]:
        prompts = self._model.prompt_encoder
        sparse, dense = prompts(
            (points[None], labels[None]) if len(points) else None,
            None if box is None else box[None],
            None,
        )
        logits, qualities = self._model.mask_decoder(
            embedding, prompts.get_dense_pe(), sparse, dense, several
        )
        return logits[0], qualities[0]


def load_segmenter(models: Models, job: Job) -> Network | None:
    path = models.sam_checkpoint
    if models.segmenter is Segmenter.NONE:
        return None
    if models.segmenter is Segmenter.SAM2:
        if Path(path).is_file():
            raise InputError(
                f"SAM 2 takes a folder, and {Path(path).name} is a file; "
                "for Meta's .pth files choose the segmenter 'sam'."
            )
        return _segmenters.get((path, job.device), lambda: Sam2(path, job))
    if not Path(path).is_file():
        raise InputError("The segmenter 'sam' needs Meta's ViT-B, ViT-L or ViT-H .pth file.")
    return _segmenters.get(
        (file_stamp(path), job.device),
        lambda: Sam(load_tensors(path, "a SAM checkpoint"), Path(path).name, job),
    )
