import numpy as np
import pytest
import shapely

from roofpin.core.api.errors import InputError
from roofpin.gis.align.record import record_of
from support.postgis import running_postgis
from support.review import apply, judge, moved_bids
from support.scenes import Result

_OTHER_COLUMNS = "SELECT id, bid, note FROM buildings ORDER BY bid"


@pytest.fixture(scope="module")
def server():
    with running_postgis() as database:
        database.execute("CREATE ROLE reader LOGIN; CREATE ROLE colleague LOGIN")
        yield database


@pytest.fixture
def database(server, sample):
    server.execute(
        """DROP TABLE IF EXISTS buildings;
        CREATE TABLE buildings (
            id uuid PRIMARY KEY DEFAULT gen_random_uuid(), bid int, note text,
            geom geometry(Polygon, 32637)
        );
        INSERT INTO buildings (bid, geom)
        SELECT number - 1, ST_GeomFromWKB(wkb, 32637)
        FROM unnest(%s::bytea[]) WITH ORDINALITY AS shapes (wkb, number);
        GRANT SELECT ON buildings TO reader;
        GRANT SELECT, UPDATE ON buildings TO colleague""",
        [shapely.to_wkb(Result(sample.footprints).shapes).tolist()],
    )
    return server


def test_features_are_matched_by_uuid_and_saving_is_left_to_the_analyst(database, align, sample):
    result = judge(align(database.layer("buildings", "id")), accepted=[1, 2], rejected=[3])
    database.execute("CLUSTER buildings USING buildings_pkey")  # so that QGIS's own ids differ
    original, others = database.layer("buildings", "id"), database.execute(_OTHER_COLUMNS)
    apply(result, original)
    assert moved_bids(database.layer("buildings", "id"), sample) == []
    assert original.commitChanges()
    assert moved_bids(database.layer("buildings", "id"), sample) == [1, 2]
    assert database.execute(_OTHER_COLUMNS) == others
    assert "owner" not in record_of(result).to_json()


def test_a_read_only_role_is_told_so(database, align):
    original = database.layer("buildings", "id", "reader")
    with pytest.raises(InputError, match="buildings is read-only"):
        apply(judge(align(original), accepted=[1]), original)
    assert not original.isEditable()


def test_a_colleagues_edits_survive(database, align, sample):
    houses = np.flatnonzero(np.bincount(sample.town.rows)[sample.town.rows] == 1)
    reshaped, annotated = houses[:2].tolist()
    original = database.layer("buildings", "id")
    result = judge(align(original), accepted=[reshaped, annotated])
    database.execute(
        """UPDATE buildings SET geom = ST_Envelope(geom) WHERE bid = %s;
        UPDATE buildings SET note = 'school' WHERE bid = %s""",
        [reshaped, annotated],
        "colleague",
    )
    theirs = Result(original).shapes[reshaped]
    plan = apply(result, original)
    assert original.commitChanges()
    saved = Result(database.layer("buildings", "id"))
    assert [result.getFeature(fid)["bid"] for fid in plan.refused] == [reshaped]
    assert saved.shapes[reshaped] == theirs
    assert saved.iou(sample.town.roofs)[annotated] > 0.9
    assert saved.features[annotated]["note"] == "school"
