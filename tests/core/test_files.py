"""Saving whole or not at all."""

import errno
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from roofpin.core.api.errors import OutputError
from roofpin.core.api.files import staged


def save(path, text, *side_suffixes, then=None, failures=()):
    with staged(path, failures) as draft:
        for file in (draft, *map(draft.with_suffix, side_suffixes)):
            file.write_text(text)
        if then:
            raise then


def texts(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_a_file_and_its_side_files_are_replaced_together(tmp_path):
    save(tmp_path / "new" / "a.shp", "old", ".dbf")
    save(tmp_path / "new" / "a.shp", "new", ".dbf")
    assert texts(tmp_path / "new") == {"a.shp": "new", "a.dbf": "new"}


@pytest.mark.parametrize(
    ("error", "advises_space"),
    [(OSError(errno.ENOSPC, "No space left"), True), (RuntimeError("bad field"), False)],
)
def test_a_failure_leaves_the_file_and_names_its_cause(tmp_path, error, advises_space):
    save(tmp_path / "a.txt", "old")
    with pytest.raises(OutputError, match=error.args[-1]) as raised:
        save(tmp_path / "a.txt", "new", then=error, failures=(RuntimeError,))
    assert ("free space" in str(raised.value)) == advises_space
    assert texts(tmp_path) == {"a.txt": "old"}


def test_a_link_is_written_through_and_permissions_are_kept(tmp_path):
    save(tmp_path / "a.txt", "old")
    (tmp_path / "a.txt").chmod(0o660)
    (tmp_path / "link.txt").symlink_to("a.txt")
    save(tmp_path / "link.txt", "new")
    assert (tmp_path / "link.txt").is_symlink()
    assert texts(tmp_path) == {"a.txt": "new", "link.txt": "new"}
    assert (tmp_path / "a.txt").stat().st_mode & 0o777 == 0o660


@pytest.mark.parametrize("name", ["a.shp", "a.dbf"])
def test_a_read_only_file_stays(tmp_path, name):
    save(tmp_path / "a.shp", "old", ".dbf")
    (tmp_path / name).chmod(0o444)
    with pytest.raises(OutputError, match="read-only"):
        save(tmp_path / "a.shp", "new", ".dbf")
    assert texts(tmp_path) == {"a.shp": "old", "a.dbf": "old"}


@pytest.mark.parametrize("held", ["a.dbf", "a.shp", "a.shx"])
def test_files_that_windows_holds_open_are_not_half_replaced(tmp_path, monkeypatch, held):
    save(tmp_path / "a.shp", "old", ".dbf", ".shx")
    replace = os.replace

    def as_on_windows(source, target):
        if tmp_path / held in (source, target):
            error = PermissionError(errno.EACCES, "It is being used by another process")
            error.winerror = 32
            raise error
        replace(source, target)

    monkeypatch.setattr(os, "replace", as_on_windows)
    with pytest.raises(OutputError, match="close it in QGIS"):
        save(tmp_path / "a.shp", "new", ".dbf", ".shx")
    assert texts(tmp_path) == dict.fromkeys(["a.shp", "a.dbf", "a.shx"], "old")


def test_runs_at_the_same_time_never_mix_their_files(tmp_path):
    for _ in range(20):
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(lambda text: save(tmp_path / "a.shp", text, ".dbf", ".shx"), "abcd"))
        assert len(texts(tmp_path)) == 3
        assert len(set(texts(tmp_path).values())) == 1


def test_a_folder_is_never_replaced(tmp_path):
    (tmp_path / "a.shx").mkdir()
    (tmp_path / "a.dbf").write_text("old")
    with pytest.raises(OutputError, match=r"a\.shx is in the way"):
        save(tmp_path / "a.shp", "new", ".dbf", ".shx")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.dbf", "a.shx"]
    assert (tmp_path / "a.dbf").read_text() == "old"
