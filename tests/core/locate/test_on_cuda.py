"""What needs a GPU. Run it with `-s` to see the published size's speed and memory."""

import pytest
import shapely
import torch

from roofpin.core.api.locate import Camera, Models, PhotoSearch, View
from roofpin.core.api.locate_learning import TrainLocator
from roofpin.core.engine.device import CPU, best_device
from roofpin.core.engine.job import Job
from roofpin.core.geometry import iou
from roofpin.core.locate import service
from roofpin.core.locate.learning.service import train
from roofpin.core.locate.outlines import draw_outlines
from roofpin.core.locate.photos import Photo
from roofpin.core.locate.trogeo.checkpoint import read_checkpoint
from roofpin.core.locate.trogeo.network import Config
from roofpin.core.locate.windows import as_patch, window_of
from roofpin.scripts.locate_views import Shot, central_roof, render
from roofpin.scripts.town import make_town
from support.locate_files import write_cvogl, write_random_checkpoint

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


@torch.inference_mode()
def test_matching_gives_the_outline_that_the_cpu_gives():
    town = make_town(0, (2, 3))
    roof, patch = central_roof(town), as_patch(town.image, town.resolution)
    shot = Shot.from_the_air(roof, 130)
    rgb = render(town, shot)
    photo = Photo(shot.size, rgb, rgb, Camera(), View.DRONE)
    search = PhotoSearch("", View.DRONE, Camera(), None, patch, (0, 0, 0, 0), Models())
    shapes = []
    for job in (Job(CPU), Job(best_device())):
        leads = service.make_locator(search, photo, job).leads(shot.click_on(roof), 1, job)
        windows = [window_of(patch, lead.window) for lead in leads.ranked]
        (outline,) = draw_outlines(leads, windows, Models(), 1, job)
        shapes.append(shapely.from_wkb(outline.wkb))
    assert iou(*shapes) > 0.9


@torch.inference_mode()
def test_trogeos_heads_agree_with_the_cpus(tmp_path):
    network = read_checkpoint(write_random_checkpoint(tmp_path / "full.pth", Config()))[0].eval()
    inputs = torch.randn(1, 3, 256, 256), torch.tensor([[40.0, 90]]), torch.randn(1, 3, 1024, 1024)
    expected = network(*inputs)
    found = network.to(best_device())(*(tensor.to(best_device()) for tensor in inputs))
    for ours, theirs in zip(found, expected):
        assert (ours.cpu() - theirs).abs().max() < 0.02 * theirs.std()


def test_the_published_size_trains_in_mixed_precision(tmp_path):
    start = write_random_checkpoint(tmp_path / "start.pth", Config())
    examples, output = write_cvogl(tmp_path, count=6), tmp_path / "trained.pth"
    trained = train(TrainLocator(str(examples), str(output), start=str(start), epochs=5), Job())
    print(trained.summary())
    before, after = (read_checkpoint(path)[0].fcn_out[2].weight for path in (start, output))
    assert 0 < (after - before).abs().max() < 0.01
