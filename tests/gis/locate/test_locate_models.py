import re

import pytest
import shapely
import torch
from safetensors.torch import load_file

from roofpin.core.api.locate import View
from roofpin.core.api.models import SAM2, HubModel
from roofpin.core.engine.job import Job
from roofpin.core.hub import download
from roofpin.gis.locate.models import CHECKPOINTS, describe_models
from roofpin.scripts.town import EPSG
from support.locate import iou, shape_of
from support.locate_files import write_random_checkpoint

SAM_BASE = HubModel(
    "SAM ViT-B",
    "facebook/sam-vit-base",
    "70c1a07f894ebb5b307fd9eaaee97b9dfc16068f",  # pragma: allowlist secret
    375,
)
# From the names in transformers to those in Meta's files, in this order.
RENAMES = {
    r"^vision_encoder\.layers": "image_encoder.blocks",
    r"^vision_encoder": "image_encoder",
    r"patch_embed\.projection": "patch_embed.proj",
    r"neck\.conv1": "neck.0",
    r"neck\.layer_norm1": "neck.1",
    r"neck\.conv2": "neck.2",
    r"neck\.layer_norm2": "neck.3",
    r"mask_embed\.conv1": "mask_downscaling.0",
    r"mask_embed\.layer_norm1": "mask_downscaling.1",
    r"mask_embed\.conv2": "mask_downscaling.3",
    r"mask_embed\.layer_norm2": "mask_downscaling.4",
    r"mask_embed\.conv3": "mask_downscaling.6",
    r"upscale_conv1": "output_upscaling.0",
    r"upscale_layer_norm": "output_upscaling.1",
    r"upscale_conv2": "output_upscaling.3",
    r"layer_norm": "norm",
    r"\.point_embed\.": ".point_embeddings.",
    r"(mlps\.\d|prediction_head)\.layers\.0": r"\1.layers.1",
    r"proj_in": "layers.0",
    r"proj_out": "layers.2",
    r".*shared.*": "prompt_encoder.pe_layer.positional_encoding_gaussian_matrix",
}


@pytest.fixture
def checkpoint(tmp_path):
    return write_random_checkpoint(tmp_path / "tiny.pth")


def test_metas_pth_file_outlines_the_roof(scene, tmp_path):
    download(SAM_BASE, Job())
    weights = {}
    for name, tensor in load_file(SAM_BASE.folder() / "model.safetensors").items():
        for pattern, replacement in RENAMES.items():
            name = re.sub(pattern, replacement, name)
        weights[name] = tensor
    torch.save(weights, tmp_path / "sam_vit_b.pth")
    (best,) = scene.locate(SEGMENTER="sam", SAM_CHECKPOINT=tmp_path / "sam_vit_b.pth", CANDIDATES=1)
    assert iou(best, scene.roof) > 0.8


def test_sam2_loads_from_a_folder_of_the_users(scene, tmp_path):
    download(SAM2, Job())
    (tmp_path / "mine").symlink_to(SAM2.folder())
    assert iou(scene.locate(SAM_CHECKPOINT=tmp_path / "mine")[0], scene.roof) > 0.85


def test_auto_is_trogeo_once_the_view_has_a_checkpoint(scene, checkpoint):
    CHECKPOINTS[View.DRONE].set(str(checkpoint))
    try:
        assert describe_models()["TROGeo, drone photos"] == str(checkpoint)
        assert scene.locate()[0]["rp_method"] == "trogeo"
        assert scene.locate(METHOD="match")[0]["rp_method"] == "match"
        assert scene.locate(VIEW="ground")[0]["rp_method"] == "match"
    finally:
        CHECKPOINTS[View.DRONE].set("")


def test_trogeo_keeps_to_the_search_area_and_follows_the_click(scene, checkpoint):
    west, south, east, north = scene.roof.buffer(50).bounds
    features = scene.locate(
        CHECKPOINT=checkpoint,
        SEGMENTER="none",
        CLICKS="10,10;700,500",
        EXTENT=f"{west},{east},{south},{north} [EPSG:{EPSG}]",
    )
    assert [f["rp_rank"] for f in features] == [1, 2, 3, 1, 2, 3]
    assert not features[0].geometry().equals(features[3].geometry())
    area = shapely.box(west, south, east, north)
    assert all(area.contains(shape_of(f.geometry()).centroid) for f in features)
