"""Moving a finished layer into a GeoPackage that may hold others, in one SQLite transaction.

Not through GDAL: pyogrio drops the old layer before it writes the new one, and deletes a file that
it cannot open.
"""

from __future__ import annotations

import contextlib
import errno
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..errors import OutputError
from ..files import flush, refuse_past_size_limit

Row = dict[str, Any]
_LOCK_SECONDS = 30
_JOURNALS = ("-journal", "-wal", "-shm")
_FIRST_CUSTOM_SRS = 100_000
_SRS, _METADATA, _REFERENCES = "gpkg_spatial_ref_sys", "gpkg_metadata", "gpkg_metadata_reference"
# Columns of the CRS extension, which only some files have.
_SRS_EXTRAS = {"definition_12_063": "TEXT NOT NULL DEFAULT 'undefined'", "epoch": "DOUBLE"}


def quoted(name: str) -> str:
    """An SQL identifier."""
    return '"' + name.replace('"', '""') + '"'


def contents(path: Path) -> dict[str, str]:
    """What each name in the file is, by its lower case: "layer", "view" or "other"."""
    if not path.is_file() or not path.stat().st_size:
        return {}
    with _connected(path) as database:
        return _contents(database)


def refuse_other_than_layer(path: Path, table: str, held: dict[str, str]) -> None:
    """Imagery, saved styles and the file's own records are tables too."""
    reserved = table.lower().startswith(("gpkg", "sqlite_", "rtree_"))
    if reserved or held.get(table.lower(), "layer") != "layer":
        raise OutputError(
            f"{path.name} uses the name {table} for something else; choose another layer name."
        )


def declare_widths(draft: Path, table: str, widths: dict[str, int]) -> None:
    """Give text columns their widths. SQLite ignores these, so no row needs rewriting."""
    with _connected(draft) as database:
        database.execute("PRAGMA writable_schema = ON")
        for name, width in widths.items():
            column = f", {quoted(name)} TEXT"
            database.execute(
                "UPDATE sqlite_master SET sql = replace(sql, ?, ?) WHERE name = ?",
                (column, f"{column}({width})", table),
            )


def declare_any_shape(draft: Path, table: str) -> None:
    """For a layer that was written as one of collections, so that its Z and M were kept."""
    with _connected(draft) as database:
        database.execute(
            "UPDATE gpkg_geometry_columns SET geometry_type_name = 'GEOMETRY' WHERE table_name = ?",
            (table,),
        )
        database.execute("PRAGMA writable_schema = ON")
        database.execute(
            "UPDATE sqlite_master SET sql = replace(sql, ?, ?) WHERE name = ?",
            ('" GEOMETRYCOLLECTION', '" GEOMETRY', table),
        )


def add_layer(draft: Path, path: Path, table: str) -> None:
    """`draft` holds only `table`, which takes the place of any layer of that name in `path`."""
    if not _created(draft, path):
        refuse_past_size_limit(path.stat().st_size + draft.stat().st_size)
        with _connected(path) as database:
            database.execute("ATTACH ? AS draft", (str(draft),))
            database.execute("BEGIN IMMEDIATE")
            refuse_other_than_layer(path, table, _contents(database))
            _extend_catalogue(database)
            _drop(database, table)
            _copy(database, table)
            database.execute("COMMIT")


def _created(draft: Path, path: Path) -> bool:
    """Make the draft the file, unless there is one: another run may just have made it."""
    if path.exists() and path.stat().st_size:
        return False
    for leftover in _JOURNALS:  # SQLite would apply a deleted file's journal to the new one
        path.with_name(path.name + leftover).unlink(missing_ok=True)
    flush(draft)
    if path.exists() and not path.stat().st_size:
        draft.replace(path)
        return True
    try:
        os.link(draft, path)
    except OSError:  # it exists by now, or this disk has no hard links
        if path.exists():
            return False
        draft.rename(path)
    return True


@contextlib.contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    """Closing rolls back what was not committed."""
    try:
        database = sqlite3.connect(path, _LOCK_SECONDS, isolation_level=None)
        with contextlib.closing(database):
            database.row_factory = sqlite3.Row
            yield database
    except sqlite3.Error as error:
        code = {"database is locked": errno.EBUSY, "database or disk is full": errno.ENOSPC}
        raise OSError(code.get(str(error)), str(error)) from error


def _rows(database: sqlite3.Connection, source: str, where: str = "1", *values: Any) -> list[Row]:
    """`source` and `where` are SQL; the user's text goes in `values`."""
    found = database.execute(f"SELECT * FROM {source} WHERE {where}", values)  # nosec B608
    return [dict(row) for row in found]


def _insert(database: sqlite3.Connection, table: str, row: Row) -> int | None:
    names, marks = ", ".join(map(quoted, row)), ", ".join("?" * len(row))
    statement = f"INSERT INTO main.{quoted(table)} ({names}) VALUES ({marks})"  # nosec B608
    return database.execute(statement, list(row.values())).lastrowid


def _delete(database: sqlite3.Connection, table: str, where: str, value: Any) -> None:
    database.execute(f"DELETE FROM main.{quoted(table)} WHERE {where}", (value,))  # nosec B608


def _columns(database: sqlite3.Connection, schema: str, table: str) -> list[str]:
    return [row["name"] for row in database.execute(f"PRAGMA {schema}.table_info({quoted(table)})")]


def _catalogue(database: sqlite3.Connection, schema: str) -> dict[str, str]:
    """The tables in which a GeoPackage describes its layers, with the SQL that makes each."""
    tables = _rows(database, f"{schema}.sqlite_master", "type = 'table' AND name GLOB 'gpkg_*'")
    return {row["name"]: row["sql"] for row in tables}


def _contents(database: sqlite3.Connection) -> dict[str, str]:
    listed = _rows(database, "main.gpkg_contents", "data_type IN ('features', 'attributes')")
    layers = {row["table_name"].lower() for row in listed} - {"layer_styles"}
    held = {}
    for row in _rows(database, "main.sqlite_master"):
        name = row["name"].lower()
        held[name] = "other" if name not in layers else "view" if row["type"] == "view" else "layer"
    return held


def _extend_catalogue(database: sqlite3.Connection) -> None:
    """Add the tables and columns that only the draft has, and declare their extensions."""
    present, extended = _catalogue(database, "main"), set()
    for name, statement in _catalogue(database, "draft").items():
        if name not in present:
            database.execute(statement)
            extended.add(name)
    for name in _columns(database, "draft", _SRS):
        if name not in _columns(database, "main", _SRS):
            database.execute(f"ALTER TABLE main.{_SRS} ADD COLUMN {name} {_SRS_EXTRAS[name]}")
            extended.add(_SRS)
    if "gpkg_extensions" in _catalogue(database, "draft"):
        for name in extended:
            _delete(database, "gpkg_extensions", "table_name = ?", name)
            for row in _rows(database, "draft.gpkg_extensions", "table_name = ?", name):
                _insert(database, "gpkg_extensions", row)


def _drop(database: sqlite3.Connection, table: str) -> None:
    ours, catalogue = "table_name = ? COLLATE NOCASE", _catalogue(database, "main")
    for row in _rows(database, "main.gpkg_geometry_columns", ours, table):
        index = f"rtree_{row['table_name']}_{row['column_name']}"
        database.execute(f"DROP TABLE IF EXISTS main.{quoted(index)}")
    database.execute(f"DROP TABLE IF EXISTS main.{quoted(table)}")
    documents = _rows(database, _REFERENCES, ours, table) if _REFERENCES in catalogue else []
    for name in catalogue:
        if "table_name" in _columns(database, "main", name):
            _delete(database, name, ours, table)
    for document in {row["md_file_id"] for row in documents}:
        if not _rows(database, _REFERENCES, "md_file_id = ?", document):
            _delete(database, _METADATA, "id = ?", document)


def _copy(database: sqlite3.Connection, table: str) -> None:
    geometry = next(iter(_rows(database, "draft.gpkg_geometry_columns")), None)
    srs_id = _registered(database, geometry["srs_id"]) if geometry else None
    _copy_rows(database, table, geometry, srs_id)
    for name in _catalogue(database, "draft"):
        if "table_name" not in _columns(database, "draft", name):
            continue
        for row in _rows(database, f"draft.{quoted(name)}", "table_name = ?", table):
            if geometry and "srs_id" in row:
                row["srs_id"] = srs_id
            if name == "gpkg_contents" and _rows(database, name, "identifier = ?", table):
                row["identifier"] = None  # a title, which no two layers may share
            if name == _REFERENCES:
                [document] = _rows(database, f"draft.{_METADATA}", "id = ?", row["md_file_id"])
                row["md_file_id"] = _insert(database, _METADATA, {**document, "id": None})
            _insert(database, name, row)


def _copy_rows(
    database: sqlite3.Connection, table: str, geometry: Row | None, srs_id: int | None
) -> None:
    """The table and its spatial index, and last its triggers: they call GDAL's own functions."""
    values = [quoted(name) for name in _columns(database, "draft", table)]
    selections = {table: values}
    if geometry:
        selections[f"rtree_{table}_{geometry['column_name']}"] = ["*"]
        if srs_id != geometry["srs_id"]:
            database.create_function("with_srs", 2, _with_srs)
            shape = quoted(geometry["column_name"])
            values[values.index(shape)] = f"with_srs({shape}, {srs_id})"
    for name, selection in selections.items():
        for row in _rows(database, "draft.sqlite_master", "name = ?", name):
            database.execute(row["sql"])
            database.execute(
                f"INSERT INTO main.{quoted(name)} "  # nosec B608
                f"SELECT {', '.join(selection)} FROM draft.{quoted(name)}"
            )
    for row in _rows(database, "draft.sqlite_master", "type = 'trigger' AND tbl_name = ?", table):
        database.execute(row["sql"])


def _with_srs(shape: bytes | None, srs_id: int) -> bytes | None:
    """Each geometry's header names its CRS, in the byte order that its flags give."""
    return shape and shape[:4] + srs_id.to_bytes(4, "little" if shape[3] & 1 else "big") + shape[8:]


def _registered(database: sqlite3.Connection, srs_id: int) -> int:
    """The file's number for the draft's CRS. CRSs without a code are numbered file by file."""
    [crs] = _rows(database, f"draft.{_SRS}", "srs_id = ?", srs_id)
    known = {row["srs_id"]: row for row in _rows(database, f"main.{_SRS}")}
    for number, other in known.items():
        if _identity(other) == _identity(crs):
            return number
    if "definition_12_063" in _columns(database, "main", _SRS):
        crs.setdefault("definition_12_063", "undefined")
    if srs_id in known:
        crs["srs_id"] = max(*known, _FIRST_CUSTOM_SRS) + 1
    _insert(database, _SRS, crs)
    return crs["srs_id"]


def _identity(crs: Row) -> tuple[Any, ...]:
    if crs["organization"].upper() != "NONE":
        return crs["organization"].upper(), crs["organization_coordsys_id"], crs.get("epoch")
    return crs["definition"], crs.get("definition_12_063", "undefined"), crs.get("epoch")
