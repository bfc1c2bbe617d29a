"""Training the real network, briefly, in a real training process."""

import numpy as np
import pytest
import safetensors.torch
import torch
from qgis.core import QgsProcessingException, QgsProcessingFeedback

from roofpin.core.align.outlines import translated
from roofpin.core.align.regression.network import OffsetNetwork
from roofpin.core.align.regression.training import weighted_l1
from support.processing import run
from support.scenes import align, box, painted

FIELD = np.array([[4.0, 1.0], [-1.0, 3.0]])  # the offsets of red roofs and of white ones


def village(folder, seed):
    """Roofs, their footprints, the true offsets, and the imagery."""
    random = np.random.default_rng(seed)
    places = random.permutation([(20 + 24 * x, 20 + 24 * y) for x in range(7) for y in range(6)])
    roofs = np.array(
        [box(*place + random.uniform(-2, 2, 2), *random.uniform(8, 13, 2)) for place in places]
    )
    offsets = FIELD[np.arange(len(roofs)) % 2]
    imagery = painted(folder / f"village{seed}.tif", roofs, (210, 190), 0.5)
    return roofs, translated(roofs, -offsets), offsets, imagery


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    _, footprints, _, imagery = village(folder, 0)
    return {"INPUT": align(folder, footprints, imagery).outputs["OUTPUT"], "IMAGERY": imagery}


@pytest.fixture(scope="module")
def model(examples, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.safetensors"
    run("trainoffsets", **examples, STEPS=50, OUTPUT=path)
    return path


def test_the_network_learns_a_known_field_and_paper_answers_with_it(model, tmp_path):
    _, footprints, offsets, imagery = village(tmp_path, 1)
    result = align(tmp_path, footprints, imagery, METHOD="paper", MODEL=model)
    # Always answering with the mean would be 2.7 m off.
    assert np.hypot(*(result.offsets - offsets).T).mean() < 1.2


def test_auto_takes_the_model_as_a_prior_only(model, tmp_path):
    roofs, footprints, _, imagery = village(tmp_path, 1)
    assert align(tmp_path, footprints, imagery, MODEL=model).iou(roofs).mean() > 0.92
    roofless = align(tmp_path, np.array([box(190, 168, 9, 9)]), imagery, MODEL=model)
    assert roofless.offsets[0] == pytest.approx(FIELD.mean(axis=0), abs=2.5)
    assert roofless.offsets[0, 1] > 0.5


def test_the_file_is_one_and_describes_itself(model):
    assert list(model.parent.iterdir()) == [model]
    with safetensors.safe_open(model, "pt") as file:
        assert file.metadata()["format_version"] == "1"
        assert file.metadata()["ground_resolution_m"] == "0.5"


def test_a_cancelled_run_resumes_to_the_same_model(examples, tmp_path):
    paths = tmp_path / "straight.safetensors", tmp_path / "resumed.safetensors"
    run("trainoffsets", **examples, STEPS=6, OUTPUT=paths[0])
    feedback = QgsProcessingFeedback()
    feedback.progressChanged.connect(lambda percent: percent > 10 and feedback.cancel())
    with pytest.raises(QgsProcessingException, match="Cancelled"):
        run("trainoffsets", feedback, **examples, STEPS=6, OUTPUT=paths[1])
    assert not paths[1].exists()
    with pytest.raises(QgsProcessingException, match=r"other settings \(steps\)"):
        run("trainoffsets", **examples, STEPS=7, OUTPUT=paths[1])
    run("trainoffsets", feedback := QgsProcessingFeedback(), **examples, STEPS=6, OUTPUT=paths[1])
    assert "Resumed at step" in feedback.textLog()
    torch.testing.assert_close(*map(safetensors.torch.load_file, paths))


def test_bad_models_and_layers_are_refused(model, sample, tmp_path):
    cut, other = tmp_path / "cut.safetensors", tmp_path / "other.safetensors"
    cut.write_bytes(model.read_bytes()[:1_000_000])
    safetensors.torch.save_file({"weight": torch.ones(2)}, other)
    for path in (cut, other):
        with pytest.raises(QgsProcessingException, match="cut short, or is not an offset model"):
            align(tmp_path, sample.footprints, sample.imagery, MODEL=path)
    with pytest.raises(QgsProcessingException, match="choose a result of Align"):
        run("trainoffsets", INPUT=sample.footprints, IMAGERY=sample.imagery, OUTPUT=other)


def test_the_loss_is_l1_weighted_by_confidence():
    offsets, weights = torch.tensor([[1.0, -2], [4, 4]]), torch.tensor([1, 0.25])
    assert weighted_l1(torch.zeros(2, 2), offsets, weights) == pytest.approx((3 + 2) / 1.25)


def test_the_papers_backbone_runs():
    network = OffsetNetwork("resnet101").eval()
    boxes = torch.tensor([[0.0, 8, 8, 30, 24]])
    assert network(torch.zeros(1, 64, 64, 3), boxes, torch.full((1, 2), 0.5)).shape == (1, 2)
    assert sum(weight.numel() for weight in network.encoder.parameters()) == 42_500_160
