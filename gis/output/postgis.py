"""Writing a layer to PostGIS: into a draft table, which takes its name in one transaction.

Messages name the table and never the connection, which may hold a password.
"""

from __future__ import annotations

import contextlib
import secrets
from collections.abc import Iterator, Sequence
from typing import Any

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsDataSourceUri,
    QgsFeature,
    QgsFeedback,
    QgsFields,
    QgsProviderConnectionException,
    QgsProviderRegistry,
)

from ...core.api.errors import OutputError
from ...core.api.files import cannot_write
from ...core.api.output.columns import cut, renaming_notes
from ...core.api.output.geopackage import quoted
from ...core.api.output.inputs import would_replace
from ..engine import check_cancelled
from .crs import output_crs, same_crs
from .postgis_rows import LONGEST_NAME, SqlRows, literal
from .sink import Sink
from .sources import InputTable

# The comment on our tables. Only a table that has it is ever replaced.
MARK = "A result of RoofPin, which a later run may replace."
_CUSTOM_SRIDS = (910_000, 998_999)
_IDENTITY = "SELECT pg_postmaster_start_time()::text || current_database()"


class PostgisTable:
    """The table that an address in QGIS's form names."""

    def __init__(self, address: str) -> None:
        self._uri = QgsDataSourceUri(address)
        self.name: str = self._uri.table()
        if not self.name or cut(self.name, LONGEST_NAME) != self.name:
            raise OutputError(
                f"Name the PostGIS table, in at most {LONGEST_NAME} bytes, as in "
                """postgres://dbname='gis' host=server table="public"."aligned" (geom)."""
            )

    def check(self, inputs: Sequence[InputTable] = ()) -> bool:
        """Refuse what must not be replaced or cannot be written. Gives whether the table exists."""
        if not self._uri.schema():
            self._uri.setSchema(self._run("SELECT coalesce(current_schema(), 'public')")[0][0])
        schema = self._uri.schema()
        facts = self._run(
            "SELECT obj_description(oid, 'pg_class'), pg_has_role(relowner, 'USAGE'), EXISTS ("
            "SELECT FROM pg_depend WHERE refobjid = pg_class.oid AND deptype = 'n' "
            "AND classid = 'pg_rewrite'::regclass) FROM pg_class WHERE oid = to_regclass({})",
            literal(self._qualified(self.name)),
        )
        for comment, is_owner, has_views in facts:
            for source in inputs:
                if self._is_read_by(source):
                    raise would_replace(source.name)
            if comment != MARK:
                raise OutputError(
                    f"The table {schema}.{self.name} exists and is not a result of RoofPin; "
                    "choose another name."
                )
            if has_views or not is_owner:
                raise self._failure("a view draws on it" if has_views else "another role owns it")
        if not self._run("SELECT has_schema_privilege({}, 'CREATE')", literal(schema))[0][0]:
            raise self._failure(f"your role may not create tables in {schema}")
        return bool(facts)

    @contextlib.contextmanager
    def open(
        self,
        fields: QgsFields,
        geometry_type: Qgis.WkbType,
        crs: QgsCoordinateReferenceSystem,
        feedback: QgsFeedback | None,
    ) -> Iterator[Sink]:
        self.check()
        rows = SqlRows(fields, geometry_type, self._srid(crs), self._uri.geometryColumn())
        draft = self._qualified(f"roofpin_draft_{secrets.token_hex(4)}")

        def add(features: list[QgsFeature]) -> None:
            if features:
                self._run("INSERT INTO {} VALUES {}", draft, rows.values(features))

        self._run("CREATE TABLE {} ({})", draft, rows.definition)
        sink = Sink(add, notes=renaming_notes(fields.names(), rows.names, "PostGIS"))
        try:
            yield sink
            sink.destination = self._address(rows)
            for name in rows.times:
                self._settle_times(draft, name)
            stored = self._run("SELECT count(*) FROM {} WHERE {}", draft, rows.has_crs)[0][0]
            if stored != rows.count:
                raise self._failure(f"{stored:,} of {rows.count:,} features could be read back")
            check_cancelled(feedback)
            self._replace_by(draft, rows)
        except BaseException:
            with contextlib.suppress(OutputError):
                self._run("DROP TABLE IF EXISTS {}", draft)
            raise

    def _replace_by(self, draft: str, rows: SqlRows) -> None:
        """Statements that are sent together are one transaction."""
        table = self._qualified(self.name)
        statements = ["SET LOCAL lock_timeout = '10s'"]
        grants = []
        if self.check():
            statements.append(f"DROP TABLE {table}")
            grants = self._run(
                "SELECT privilege_type, "
                "CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END "
                "FROM pg_class, aclexplode(relacl) WHERE oid = to_regclass({})",
                literal(table),
            )
        statements.append(f"ALTER TABLE {draft} RENAME TO {quoted(self.name)}")
        statements.append(
            f"ALTER TABLE {table} ADD PRIMARY KEY ({quoted(rows.key)}), ALTER {quoted(rows.key)} "
            f"ADD GENERATED BY DEFAULT AS IDENTITY (START {rows.count + 1})"
        )
        if rows.geometry:
            statements.append(f"CREATE INDEX ON {table} USING gist ({quoted(rows.geometry)})")
        statements += [f"GRANT {privilege} ON {table} TO {role}" for privilege, role in grants]
        self._run("{}", "; ".join([*statements, f"COMMENT ON TABLE {table} IS {literal(MARK)}"]))

    def _settle_times(self, draft: str, name: str) -> None:
        """They were stored as text, since only the values tell whether they have a time zone."""
        zoned = self._run(
            "SELECT 1 FROM {} WHERE {} ~ '(Z|[+-]..:..)$' LIMIT 1", draft, quoted(name)
        )
        kind = "timestamptz" if zoned else "timestamp"
        self._run("ALTER TABLE {0} ALTER {1} TYPE {2} USING {1}::{2}", draft, quoted(name), kind)

    def _srid(self, crs: QgsCoordinateReferenceSystem) -> int:
        """The database's number for a CRS, which is added to its list if need be."""
        if not crs.isValid():
            return 0
        spelling = output_crs(crs)
        if spelling.has_code:
            coded = (
                "SELECT srid FROM spatial_ref_sys WHERE upper(auth_name) || ':' || auth_srid = {}"
            )
            if found := self._run(coded, literal(crs.authid())):
                return found[0][0]
        custom = self._run(
            "SELECT srid, srtext FROM spatial_ref_sys WHERE srtext ~ '^[A-Z_]+\\[' "
            "AND upper(coalesce(auth_name, '')) NOT IN ('EPSG', 'ESRI')"
        )
        for srid, wkt in custom:
            if same_crs(wkt, spelling.spelled_out):
                return srid
        return self._run(
            "INSERT INTO spatial_ref_sys (srid, srtext, proj4text) "
            "SELECT coalesce(max(srid) + 1, {2}), {0}, {1} FROM spatial_ref_sys "
            "WHERE srid BETWEEN {2} AND {3} RETURNING srid",
            literal(spelling.spelled_out),
            literal(crs.toProj()),
            *_CUSTOM_SRIDS,
        )[0][0]

    def _is_read_by(self, source: InputTable) -> bool:
        """One server has many names, so each connection is asked where it leads."""
        if source.provider != "postgres":
            return self.name.lower() in source.uri.lower()
        uri = QgsDataSourceUri(source.uri)
        if uri.table().startswith("("):  # a query
            named = self.name.lower() in uri.table().lower()
        else:
            named = uri.table() == self.name and uri.schema() in ("", self._uri.schema())
        return named and self._run(_IDENTITY, on=uri) == self._run(_IDENTITY)

    def _address(self, rows: SqlRows) -> str:
        uri = QgsDataSourceUri(self._uri.connectionInfo(False))
        uri.setDataSource(self._uri.schema(), self.name, rows.geometry, "", quoted(rows.key))
        if rows.is_mixed:  # QGIS opens such a table one kind of shape at a time
            uri.setWkbType(rows.polygon_type)
            uri.setSrid(str(rows.srid))
        return f"postgres://{uri.uri(False)}"

    def _qualified(self, name: str) -> str:
        return f"{quoted(self._uri.schema())}.{quoted(name)}"

    def _run(
        self, template: str, *parts: object, on: QgsDataSourceUri | None = None
    ) -> list[list[Any]]:
        """Each of `parts` is SQL already: a number, or text through `quoted` or `literal`."""
        statement = template.format(*parts)
        provider = QgsProviderRegistry.instance().providerMetadata("postgres")
        try:
            return provider.createConnection((on or self._uri).uri(False), {}).executeSql(statement)
        except QgsProviderConnectionException as error:
            # QGIS's text holds the statement and then the server's answer, or else the address.
            answer = str(error).partition(statement)[2].partition("[")[2].partition("\n")[0]
            cause = answer.partition(":")[2] or "the database refused the connection, or is down"
            raise self._failure(cause) from None

    def _failure(self, cause: str) -> OutputError:
        return cannot_write(f"The table {self.name}", cause)
