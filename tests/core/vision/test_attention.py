import pytest
import torch
import transformers

from roofpin.core.api.models import SAM2
from roofpin.core.engine.job import Job
from roofpin.core.vision.attention import HieraBlock, attend
from roofpin.core.vision.weights import load_pretrained


@pytest.fixture(scope="module")
def backbones():
    """SAM 2's encoder in float32: with our blocks and attention, and as transformers has it."""
    ours = load_pretrained("Sam2Model", SAM2, "", Job()).vision_encoder.backbone.cpu().float()
    theirs = transformers.Sam2Model.from_pretrained(SAM2.folder("")).vision_encoder.backbone
    theirs.load_state_dict(ours.state_dict())
    ours.blocks = torch.nn.ModuleList(map(HieraBlock, ours.blocks))
    return ours, theirs


@pytest.mark.parametrize("side", [192, 224, 256])  # under a window, exactly one, and over
@torch.inference_mode()
def test_our_blocks_encode_a_picture_as_the_original_ones_do(backbones, side):
    picture = torch.randn(1, 3, side, side, generator=torch.Generator().manual_seed(0))
    ours, theirs = (backbone(picture).intermediate_hidden_states for backbone in backbones)
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=1e-3)


def test_attention_in_bfloat16_agrees_with_the_fused_kernel():
    parts = torch.randn(3, 2, 4, 50, 32, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(attend(*parts.bfloat16()).float(), attend(*parts), atol=0.03, rtol=0)
