import os
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.optim.optimizer import register_optimizer_step_pre_hook
from torchvision.models import swin_s

from roofpin.core.api.errors import CancelledError, InputError
from roofpin.core.api.locate import View
from roofpin.core.api.locate_learning import TrainLocator
from roofpin.core.engine.job import Job
from roofpin.core.locate.learning.batches import fitted
from roofpin.core.locate.learning.loading import FittedExamples
from roofpin.core.locate.learning.recipes import RECIPES, starting_network
from roofpin.core.locate.learning.service import train
from roofpin.core.locate.learning.simulation import simulate_view
from roofpin.core.locate.learning.sources import open_source
from roofpin.core.locate.trogeo.checkpoint import read_checkpoint
from roofpin.core.locate.trogeo.network import Config
from roofpin.core.vision.pictures import mask_box
from support.locate_files import write_cvogl

COMMAND = ["-m", "roofpin.core.locate"]
ONE_THREAD = {**os.environ, "OMP_NUM_THREADS": "1"}


@pytest.fixture(scope="module")
def cvogl(tmp_path_factory):
    root = tmp_path_factory.mktemp("miniature")
    write_cvogl(root, View.GROUND)
    return str(write_cvogl(root, View.DRONE))


def request_for(cvogl, output, **changes):
    return TrainLocator(
        cvogl, str(output), **{"size": "reduced", "epochs": 2, "batch": 4, **changes}
    )


def weights(path):
    return torch.nn.utils.parameters_to_vector(read_checkpoint(path)[0].parameters())


@pytest.mark.parametrize("view", View)
def test_cvogl_is_read_as_it_lies_on_disk(cvogl, view):
    source = open_source(cvogl, view, "test")
    example = source.example(0, np.random.default_rng())
    assert len(source) == 3
    assert example.box.tolist() == mask_box(example.mask).tolist() == [256, 256, 320, 352]
    assert example.mask.sum() == 4096
    assert example.photo[70, 40, 0] > 200
    assert example.click.tolist() == [40.5, 70.5]


def test_code_in_a_cvogl_list_is_not_run(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    write_cvogl(tmp_path)
    torch.save([MakesAFolder()], next(tmp_path.rglob("*_val.pth")))
    with pytest.raises(InputError, match="not a CVOGL list"):
        open_source(str(tmp_path), View.DRONE, "val")
    assert not (tmp_path / "ran").exists()


@given(seed=st.integers(0, 10**6))
def test_augmentation_keeps_box_mask_and_click_on_the_object(cvogl, seed):
    random = np.random.default_rng(seed)
    example = open_source(cvogl, View.GROUND, "train").example(seed % 4, random)
    result = fitted(example, Config(), View.GROUND, random, augment=True)
    assert mask_box(result.mask) == pytest.approx(result.box, abs=1.5)
    assert result.overhead[result.mask].mean() > 240
    x, y = result.click.round().astype(int)
    assert result.photo.shape == (256, 512, 3)
    assert result.photo[y, [x - 9, x + 9], 0].min() > 150


@given(st.integers(0, 10**6))
def test_a_simulated_click_is_on_the_object(seed):
    ground = np.zeros((400, 400, 3), np.uint8)
    ground[180:220, 170:230, 0] = 255
    mask = np.zeros((400, 400), bool)
    mask[182:218, 172:228] = True
    photo, click = simulate_view(ground, mask, mask_box(mask), 256, np.random.default_rng(seed))
    assert photo[int(click[1]), int(click[0]), 0] > 190


def test_imagenet_weights_go_into_the_encoder(tmp_path, monkeypatch):
    stand_in = swin_s().state_dict()
    cached = tmp_path / "hub" / "checkpoints" / "swin_s-5e29d889.pth"
    cached.parent.mkdir(parents=True)
    torch.save(stand_in, cached)
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    loaded = starting_network(Config(), "", Job()).reference_model.state_dict()
    assert all(torch.equal(value, stand_in[key[len("model.") :]]) for key, value in loaded.items())
    with pytest.raises(InputError, match="Swin-S fits the size 'published'"):
        starting_network(Config(width=32, depths=(1, 1), heads=2), str(cached), Job())


def test_training_lowers_the_loss_of_both_heads_and_follows_the_seed(cvogl, tmp_path):
    said = []
    job = Job(report=lambda _, text: said.append(text))
    train(request_for(cvogl, tmp_path / "long.pth", epochs=8), job)
    losses = [float(text.split("loss ")[1].split(",")[0]) for text in said if "loss" in text]
    assert losses[-1] < 0.7 * losses[0]
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        train(request_for(cvogl, tmp_path / name, seed=seed, start=str(tmp_path / "long.pth")), job)
    assert torch.equal(weights(tmp_path / "a"), weights(tmp_path / "b"))
    assert not torch.equal(weights(tmp_path / "a"), weights(tmp_path / "c"))
    before, after = (read_checkpoint(tmp_path / name)[0] for name in ("long.pth", "a"))
    for head in ("fcn_out", "coodrs_out"):
        change = getattr(after, head)[2].weight - getattr(before, head)[2].weight
        assert 0 < change.abs().max() < 0.05


def test_a_cancelled_run_resumes_only_with_its_own_settings(cvogl, tmp_path):
    train(request_for(cvogl, tmp_path / "whole.pth"), Job())
    job = Job(report=lambda *_: job.cancelled.set())
    with pytest.raises(CancelledError):
        train(request_for(cvogl, tmp_path / "cut.pth"), job)
    assert not (tmp_path / "cut.pth").exists()
    with pytest.raises(InputError, match=r"other settings \(seed\)"):
        train(request_for(cvogl, tmp_path / "cut.pth", seed=9), Job())
    train(request_for(cvogl, tmp_path / "cut.pth"), Job())
    assert torch.equal(weights(tmp_path / "cut.pth"), weights(tmp_path / "whole.pth"))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cut.pth", "whole.pth"]


def test_the_published_schedule(cvogl, tmp_path, monkeypatch):
    """On the reduced network; the four examples make one step an epoch."""
    assert RECIPES["published"].batch == 8
    small = replace(RECIPES["published"], config=RECIPES["reduced"].config)
    monkeypatch.setitem(RECIPES, "published", small)
    rates = []
    with register_optimizer_step_pre_hook(
        lambda adam, *_: rates.append(adam.param_groups[0]["lr"])
    ):
        train(request_for(cvogl, tmp_path / "out", size="published", epochs=0, batch=4), Job())
    assert rates == pytest.approx(10 * [1e-4] + 10 * [1e-5] + 5 * [1e-6])


def test_loading_in_another_process_changes_neither_examples_nor_messages(tmp_path):
    source = open_source(write_cvogl(tmp_path), View.DRONE, "train")
    examples = FittedExamples(source, RECIPES["reduced"].config, View.DRONE, 0, augment=True)
    next(tmp_path.rglob("q3.jpg")).unlink()
    batches = [[(0, 1), (1, 1)], [(3, 1)]]
    here, elsewhere = examples.load(batches), examples.load(batches, workers=1)
    np.testing.assert_equal(*([vars(one) for one in next(ones)] for ones in (here, elsewhere)))
    with pytest.raises(InputError, match=r"^\S+q3.jpg is missing or damaged; copy the examples"):
        next(elsewhere)


def test_a_killed_run_resumes_to_the_same_weights(cvogl, tmp_path):
    def command(name):
        options = ["--size", "reduced", "--epochs", "4", "--batch", "4"]
        return [sys.executable, *COMMAND, "train", cvogl, tmp_path / name, *options]

    subprocess.run(command("whole.pth"), env=ONE_THREAD, check=True)
    with subprocess.Popen(command("cut.pth"), env=ONE_THREAD, stderr=subprocess.PIPE) as run:
        assert b"Epoch 1" in run.stderr.readline()
        run.send_signal(signal.SIGKILL)
    assert not (tmp_path / "cut.pth").exists()
    again = subprocess.run(command("cut.pth"), env=ONE_THREAD, check=True, capture_output=True)
    assert b"Resuming" in again.stderr
    assert torch.equal(weights(tmp_path / "cut.pth"), weights(tmp_path / "whole.pth"))


def test_two_processes_or_smaller_batches_learn_what_one_does(cvogl, tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    rendezvous = ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
    options = ["--size", "reduced", "--epochs", "1", "--batch", "4"]
    subprocess.run(
        [
            *torchrun,
            *rendezvous,
            "--local-addr",
            "127.0.0.1",
            *COMMAND,
            "train",
            cvogl,
            tmp_path / "two",
            *options,
        ],
        env={**ONE_THREAD, "CUDA_VISIBLE_DEVICES": ""},
        check=True,
    )
    cpu = torch.device("cpu")
    train(request_for(cvogl, tmp_path / "one", epochs=1), Job(cpu))
    train(request_for(cvogl, tmp_path / "frugal", epochs=1), Job(cpu, frugal=True))
    train(request_for(cvogl, tmp_path / "other", epochs=1, batch=2), Job(cpu))
    gaps = {
        name: (weights(tmp_path / name) - weights(tmp_path / "one")).abs().mean()
        for name in ("two", "frugal", "other")
    }
    assert max(gaps["two"], gaps["frugal"]) < gaps["other"] / 50
