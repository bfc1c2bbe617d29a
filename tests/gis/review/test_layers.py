import pytest
from qgis.core import QgsFeatureRequest, QgsProject, QgsRasterLayer, QgsVectorLayer

from roofpin.core.api.errors import InputError
from roofpin.core.api.statuses import Status
from roofpin.core.pipeline.align.record import KEY
from roofpin.gis.align.record import record_of
from roofpin.gis.review import layers
from support.review import decide
from support.scenes import Result


@pytest.fixture
def project(tmp_path):
    project = QgsProject.instance()
    project.setPresetHomePath(str(tmp_path))
    yield project
    project.clear()


def test_a_result_file_alone_finds_its_imagery_and_original(project, aligned, sample):
    result = project.addMapLayer(QgsVectorLayer(str(aligned), "Result"))
    assert layers.imagery_of(result, project) is None
    imagery = layers.add_imagery(result, project)
    assert imagery.source() == str(sample.imagery)
    assert layers.add_imagery(result, project) is imagery
    original = project.addMapLayer(QgsVectorLayer(str(sample.footprints), "Renamed"))
    assert layers.original_of(result, project) is original


def test_a_scratch_result_is_moved_into_a_geopackage(project, aligned, reviewing, house):
    stored = QgsVectorLayer(str(aligned), "Scratch")
    scratch = project.addMapLayer(stored.materialize(QgsFeatureRequest()))
    scratch.setCustomProperty(KEY, record_of(stored).to_json())
    scratch.startEditing()
    scratch.changeAttributeValue(1, scratch.fields().lookupField("rp_status"), "gone")
    assert layers.is_scratch(scratch)
    path = layers.keep_on_disk(scratch, project)
    assert not layers.is_scratch(scratch)
    assert record_of(QgsVectorLayer(str(path))) == record_of(stored)
    assert Result(path)["rp_status"][0] == "gone"
    decide(reviewing(scratch), house, Status.ACCEPTED)
    assert Result(scratch)["rp_status"][house] == "accepted"


def test_plain_footprints_are_aligned_one_by_one_in_a_copy(project, sample, reviewing, house):
    footprints = QgsVectorLayer(str(sample.footprints), "Plain")
    path, _, write = layers.unaligned_copy(footprints, QgsRasterLayer(str(sample.imagery)), project)
    write(None)
    review = reviewing(path)
    review.write(review.align(house).result())
    result = Result(review.layer)
    assert result.offsets.any(axis=1).sum() == 1
    assert result.iou(sample.town.roofs)[house] > 0.9


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda layer: layer.setSubsetString("bid < 5"), "is filtered"),
        (lambda layer: layer.setReadOnly(True), "is read-only"),
    ],
)
def test_a_layer_that_cannot_be_reviewed_safely_is_refused(reviewing, aligned, spoil, message):
    layer = QgsVectorLayer(str(aligned), "Result")
    spoil(layer)
    with pytest.raises(InputError, match=message):
        reviewing(layer)
