import shutil

import pytest

from roofpin.core.api.errors import InputError
from roofpin.core.pipeline.proposal_file import ProposalFile, StoredProposal
from support.scenes import box

HUT, HALL, SHED = (StoredProposal(box(20 * at, 0, 8, 6).wkb, 0.5, [at, 1.0]) for at in range(3))


@pytest.fixture
def file(tmp_path):
    file = ProposalFile.beside(tmp_path / "job" / "result.gpkg", "result")
    file.add([HUT, HALL, SHED])
    file.dismiss([HUT.name, HALL.name], {"rp_by": "Zoë"})
    file.restore([HALL.name])
    return file


def test_a_layer_without_proposals_has_no_dismissals(tmp_path):
    assert ProposalFile.beside(tmp_path / "result.gpkg").dismissed_shapes() == []
    assert not list(tmp_path.iterdir())


def test_a_dismissal_moves_with_its_folder_and_belongs_to_its_table(file, tmp_path):
    moved = shutil.move(file.path.parent, tmp_path / "elsewhere") / "result.gpkg"
    assert ProposalFile.beside(moved, "result").dismissed_shapes() == [HUT.wkb]
    assert ProposalFile.beside(moved).dismissed_shapes() == [HUT.wkb]
    assert ProposalFile.beside(moved, "other").read() == ({}, set())


def test_a_later_search_replaces_proposals_but_no_dismissal(file):
    file.add([], replaces=[HUT.name, HALL.name])
    assert file.read() == ({HUT.name: HUT, SHED.name: SHED}, {HUT.name})


def test_a_line_that_a_crash_cut_short_spoils_no_other(file):
    file.path.write_bytes(file.path.read_bytes()[:-5])
    file.dismiss([SHED.name], {})
    assert file.read()[1] == {HUT.name, HALL.name, SHED.name}


def test_a_newer_format_is_refused(file):
    file.path.write_text(file.path.read_text().replace('"format": 1', '"format": 2'))
    with pytest.raises(InputError, match="newer RoofPin"):
        file.read()
