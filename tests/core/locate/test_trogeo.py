import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from roofpin.core.api.locate import Camera, Method, Models, PhotoSearch, Segmenter, View
from roofpin.core.engine.device import CPU
from roofpin.core.engine.job import Job
from roofpin.core.locate.photos import Photo
from roofpin.core.locate.service import make_locator
from roofpin.core.locate.trogeo.boxes import best_boxes
from roofpin.core.locate.trogeo.checkpoint import read_checkpoint
from roofpin.core.locate.trogeo.locator import fit_photo, tile_starts
from roofpin.core.locate.windows import as_patch
from roofpin.core.tensors import to_tensor
from roofpin.core.vision.pictures import box_of
from support.data import DATA, needs_data
from support.locate_files import probe


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    path = tmp_path_factory.mktemp("trogeo") / "model_best.pth.tar"
    extras = {"epoch": 1, "best_loss": np.float64(0.5), "optimizer": {}}
    torch.save({"state_dict": probe().state_dict(), **extras}, path)
    return path


@needs_data
@pytest.mark.parametrize("view", View)
@torch.inference_mode()
def test_both_heads_and_the_box_agree_with_the_authors_network(published, view):
    expected = np.load(DATA / "trogeo" / "expected.npz")
    network = read_checkpoint(published)[0].eval()
    config = network.config
    photo, click, overhead = probe().inputs(view.value)
    photo, click = fit_photo(photo, np.add(click, 0.5), config.photo_size(view))
    boxes, mask = network(
        to_tensor(photo[None], CPU),
        torch.tensor(click[None]).float(),
        to_tensor(overhead[None], CPU),
    )
    assert sum(parameter.numel() for parameter in network.parameters()) == 71_283_835
    assert np.abs(boxes[0, :, ::2, ::2].numpy() - expected[f"{view.value}_boxes"]).max() < 1e-3
    assert np.abs(mask[0].numpy() - expected[f"{view.value}_mask"]).max() < 1e-3
    best = best_boxes(boxes, config.anchors, config.stride)[0]
    assert best.numpy() == pytest.approx(expected[f"{view.value}_best_box"], abs=0.1)


@needs_data
@pytest.mark.parametrize("view", View)
@torch.inference_mode()
def test_the_fast_path_puts_the_authors_box_on_the_map(published, view):
    expected = np.load(DATA / "trogeo" / "expected.npz")[f"{view.value}_best_box"]
    rgb, click, overhead = probe().inputs(view.value)
    models = Models(Method.TROGEO, str(published), Segmenter.NONE)
    search = PhotoSearch(
        "", view, Camera(), None, as_patch(overhead, 0.5), (0, -1024, 1024, 0), models
    )
    photo = Photo(rgb.shape[1::-1], rgb, rgb, Camera(), view)
    leads = make_locator(search, photo, Job()).leads(click, 3, Job()).ranked
    # bfloat16 may swap boxes whose scores are almost equal.
    errors = [np.abs(box_of(lead.silhouettes[0].ring * [1, -1]) - expected).max() for lead in leads]
    assert min(errors) < 0.05 * (expected[2:] - expected[:2]).max()


@given(st.integers(-500, 500), st.integers(10, 8000))
def test_tiles_cover_the_area_and_overlap(low, length):
    starts = tile_starts(low, low + length, 1024)
    assert starts[0] <= low + 16
    assert starts[-1] + 1024 >= low + length - 16
    assert all(0 < gap <= 769 for gap in np.diff(starts))
