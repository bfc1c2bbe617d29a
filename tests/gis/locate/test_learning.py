import json
import re
import shutil

import numpy as np
import pytest
import shapely
import torch
from qgis.core import QgsGeometry, QgsProcessingException, QgsProject, QgsRasterLayer

from roofpin.core.api.locate import View
from roofpin.core.geometry import iou
from roofpin.core.locate.learning.batches import collate
from roofpin.core.locate.learning.loading import FittedExamples
from roofpin.core.locate.learning.sources import open_source
from roofpin.core.locate.trogeo.boxes import best_boxes
from roofpin.core.locate.trogeo.checkpoint import read_checkpoint, write_checkpoint
from roofpin.core.locate.trogeo.network import Config, TroGeo
from roofpin.gis.locate.results import Acceptance, Results
from roofpin.scripts.locate_views import central_roof
from roofpin.scripts.town import Town
from support.locate_files import write_cvogl
from support.processing import run


@pytest.fixture(scope="module")
def accepted(scene):
    """Three houses accepted in one photo."""
    results = Results(scene.folder / "accepted.gpkg", QgsProject())
    crs = QgsRasterLayer(str(scene.imagery)).crs()
    for rank in range(3):
        roof = central_roof(scene.town, rank)
        click, shape = scene.shot.click_on(roof), QgsGeometry.fromWkt(roof.wkt)
        results.accept(Acceptance(scene.photo, click, View.DRONE, "match", shape, crs))
    return results.path


@torch.no_grad()
def validation_ious(checkpoint, folder):
    network = read_checkpoint(checkpoint)[0].eval()
    config = network.config
    source = open_source(folder, View.DRONE, "val", config.photo)
    examples = FittedExamples(source, config, View.DRONE, seed=0, augment=False)
    batch = collate([examples[index,] for index in range(len(source))], torch.device("cpu"))
    head, _ = network(batch.photos, batch.clicks, batch.overheads)
    found = best_boxes(head, config.anchors, config.stride)
    return iou(shapely.box(*found.numpy().T), shapely.box(*batch.boxes.numpy().T))


def test_what_it_trains_from_layers_loads_as_a_checkpoint(scene, accepted, tmp_path):
    outputs = run(
        "trainlocator",
        IMAGERY=scene.imagery,
        FOOTPRINTS=scene.footprints,
        ACCEPTED=accepted,
        SIZE="reduced",
        EPOCHS=4,
        BATCH=8,
        OUTPUT=tmp_path / "mine.pth",
        OUTPUT_EXAMPLES=tmp_path / "examples",
    )
    hits = validation_ious(outputs["OUTPUT"], tmp_path / "examples") > 0.5
    assert hits.any()  # none is after one epoch
    assert outputs["ACC50"] == pytest.approx(hits.mean())
    entries = json.loads((tmp_path / "examples" / "examples.json").read_text())["examples"]
    assert len(entries) == len(scene.town.roofs) + 3
    assert {entry["split"] for entry in entries} == {"train", "val"}
    assert scene.locate(CHECKPOINT=outputs["OUTPUT"])[0]["rp_method"] == "trogeo"


def test_accepted_locations_become_portable_examples(scene, accepted, tmp_path):
    run("trainlocator", IMAGERY=scene.imagery, ACCEPTED=accepted, OUTPUT_EXAMPLES=tmp_path / "a")
    moved = shutil.move(tmp_path / "a", tmp_path / "moved")
    source = open_source(moved, View.DRONE, "test")
    examples = [source.example(index, np.random.default_rng()) for index in range(len(source))]
    assert examples[0].click == pytest.approx(np.add(scene.click, 0.5))
    assert examples[0].mask.sum() / 4 == pytest.approx(scene.roof.area, rel=0.15)
    for example in examples:
        x, y = example.click.astype(int)
        roof = np.median(example.overhead[example.mask], axis=0)
        assert np.abs(example.photo[y, x] - roof).max() < 45
    assert np.ptp([example.box[0] for example in examples]) > 100  # not always in the middle


def test_simulated_photos_come_from_the_second_date(scene, tmp_path):
    town = scene.town
    red = Town(town.image[::2, ::2] * np.uint8([1, 0, 0]), 0.5, town.roofs, town.rows)
    layers = {"IMAGERY": scene.imagery, "SECOND_DATE": red.write_image(tmp_path / "red.tif")}
    run("trainlocator", FOOTPRINTS=scene.footprints, OUTPUT_EXAMPLES=tmp_path / "e", **layers)
    example = open_source(tmp_path / "e", View.DRONE, "val").example(0, np.random.default_rng(0))
    x, y = example.click.astype(int)
    assert example.photo[y, x, 0] > 30
    assert example.photo[y, x, 1] == 0
    assert example.overhead[example.mask][:, 1].mean() > 30


def test_matching_finds_the_accepted_locations_again(scene, accepted, tmp_path):
    layers = {"IMAGERY": scene.imagery, "ACCEPTED": accepted}
    scores = run("evaluatelocator", LIMIT=2, OUTPUT=tmp_path / "r.html", **layers)
    assert scores["ACC50"] == 1
    assert scores["MIOU"] > 0.7
    assert scores["ME"] < 2


@pytest.mark.parametrize("as_published", [False, True])
def test_a_known_answer_gets_its_figures_and_a_report(tmp_path, as_published):
    """The head is set to give a box over the whole tile; each true mask has 4,096 pixels."""
    config = Config(width=8, depths=(1, 1, 1, 1), heads=2, photo=32)
    network = TroGeo(config).requires_grad_(False)
    network.cross_attention.proj_out.weight.fill_(1e-3)
    head = network.fcn_out[2]
    head.weight.zero_()
    head.bias.zero_()
    head.bias[40:] = torch.tensor([0, 0, np.log(4096 / 37), np.log(4096 / 41), 50])
    write_checkpoint(tmp_path / "<b>all.pth", network, View.DRONE)
    scores = run(
        "evaluatelocator",
        EXAMPLES=write_cvogl(tmp_path / "data"),
        CHECKPOINT=tmp_path / "<b>all.pth",
        SEGMENTER="none",
        AS_PUBLISHED=as_published,
        OUTPUT=tmp_path / "report.html",
    )
    assert scores["ACC25"] == 0
    assert scores["MIOU"] == pytest.approx(4096 / 1024**2)
    assert scores["AAE"] == (1024**2 - 4096) / 4
    centroids = shapely.points([(x + 24, 312) for x in (256, 384, 512)])
    assert scores["ME"] == pytest.approx(shapely.Point(512, 512).distance(centroids).mean() / 2)
    report = (tmp_path / "report.html").read_text()
    assert "Detection, at best 100.00 100.00 66.67" in re.sub(r"(<[^>]*>)+", " ", report)
    assert report.count("<img") == 6
    assert "<b>" not in report


def test_examples_that_cannot_be_used_are_refused(scene, tmp_path):
    def refuses(sentence, **parameters):
        with pytest.raises(QgsProcessingException, match=sentence):
            run("trainlocator", OUTPUT=tmp_path / "out.pth", SIZE="reduced", **parameters)
        assert not list(tmp_path.iterdir())

    refuses("Give a folder of examples")
    refuses("not a results layer", IMAGERY=scene.imagery, ACCEPTED=scene.footprints)
    refuses("holds neither", EXAMPLES=tmp_path)
    refuses("no ground examples", IMAGERY=scene.imagery, FOOTPRINTS=scene.footprints, VIEW="ground")
