"""A layer in a file: checked before the work, drafted, read back, and only then put in place."""

from __future__ import annotations

import contextlib
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Callable, NamedTuple

from ..errors import OutputError
from ..files import Failures, WriteError, cannot_write, drafted, local_path, publish, real_path
from . import geopackage
from .columns import fitted_names, unused_name
from .crs import OutputCrs, spell_out
from .formats import FLATGEOBUF, GEOPACKAGE, GEOPARQUET, SHAPEFILE, format_of
from .inputs import InputFile, check_files, same_file, would_replace

_HEADER_BYTES = 28


class Tally(NamedTuple):
    features: int
    shapes: int  # the features whose geometry is neither null nor empty


class LayerFile:
    """The format is the one that the suffix names. Only a GeoPackage has a choice of `table`."""

    def __init__(self, path: Path, table: str | None = None) -> None:
        self.path = local_path(path)
        self.format = format_of(self.path)
        self.table = table if table and self.format is GEOPACKAGE else self.path.stem

    @property
    def description(self) -> str:
        name = self.path.name
        return f"the layer {self.table} in {name}" if self.format is GEOPACKAGE else name

    def check(self, inputs: Sequence[InputFile] = ()) -> None:
        """Refuse what must not be replaced, and what cannot be written."""
        if self.format is GEOPACKAGE:
            check_files([self.path], [])
            self._check_table([source for source in inputs if same_file(source.path, self.path)])
            return
        check_files([self.path, *self.files()], inputs)
        held = {path.suffix.lower(): path for path in self.files() if path.exists()}
        other = held.get(".dbf") or held.get(".prj")
        if other and not held.keys() & {".shp", ".shx"}:
            raise would_replace(f"{other.name}, which belongs to no Shapefile")

    def exists(self) -> bool:
        """Whether writing it would replace a layer."""
        if self.format is GEOPACKAGE:
            return self.table.lower() in self._contents()
        return any(path.exists() for path in self.files())

    def source(self) -> str:
        """What opens the layer in QGIS."""
        kinds = self._contents().values() if self.format is GEOPACKAGE else ()
        shares_file = sum(kind != "other" for kind in kinds) > 1
        return f"{self.path}|layername={self.table}" if shares_file else str(self.path)

    def field_names(self, names: Sequence[str]) -> list[str]:
        if self.format is SHAPEFILE:
            names = [name.replace(":", "_") for name in names]  # as GDAL would, silently
        ignore_case = self.format in (GEOPACKAGE, SHAPEFILE)
        return fitted_names(names, self.format.longest_name, ignore_case)

    def options(
        self, names: Sequence[str], key_field: str | None, all_have_shapes: bool = True
    ) -> dict[str, str]:
        """GDAL's layer creation options. `key_field` must hold unique integers."""
        if self.format is GEOPACKAGE:
            key = key_field or unused_name("fid", names)
            return {"FID": key, "GEOMETRY_NAME": unused_name("geom", names)}
        if self.format is GEOPARQUET:
            return {"GEOMETRY_NAME": unused_name("geometry", names)}
        if self.format is FLATGEOBUF and not all_have_shapes:
            return {"SPATIAL_INDEX": "NO"}  # it has no place for them
        return self.format.options

    @contextlib.contextmanager
    def drafted(self, failures: Failures = ()) -> Iterator[Path]:
        """Yields the path to write the layer to, and then to give to `publish`."""
        self.check()
        with drafted(self.path, failures) as draft:
            yield draft.with_suffix(self.format.suffixes[0])

    def publish(
        self,
        draft: Path,
        written: Tally,
        read_back: Callable[[Path], Tally],
        has_crs: Callable[[Path], bool],
        crs: OutputCrs,
    ) -> None:
        """Put the draft in place, if it holds all that was written, in the right CRS."""
        if self.format is SHAPEFILE and _is_cut(draft, written.features):
            raise WriteError("one of its files came out too short")
        right_crs = has_crs(draft)
        if not right_crs:
            spell_out(draft, self.format, crs.spelled_out)
        if (found := read_back(draft)) != written:
            raise WriteError(
                f"of {written.features:,} features with {written.shapes:,} shapes, "
                f"{found.features:,} with {found.shapes:,} could be read back"
            )
        if not right_crs and not has_crs(draft):
            raise WriteError(f"{self.format.name} does not keep this CRS")
        target = real_path(self.path)
        if self.format is GEOPACKAGE:
            geopackage.add_layer(draft, target, self.table)
        else:
            publish(draft.replace(draft.with_name(target.name)), self.files())

    def files(self) -> list[Path]:
        """GDAL takes a Shapefile's suffixes in either case."""
        target = real_path(self.path)
        if not self.format.side_suffixes:
            return [target]
        suffixes = (*self.format.suffixes, *self.format.side_suffixes)
        return [
            target.with_suffix(case) for suffix in suffixes for case in (suffix, suffix.upper())
        ]

    def _contents(self) -> dict[str, str]:
        try:
            return geopackage.contents(self.path)
        except OSError as error:
            if error.errno:
                raise cannot_write(self.path, error) from error
            raise OutputError(
                f"{self.path} exists and cannot be read as a GeoPackage ({error.strerror}); "
                "choose another name."
            ) from error

    def _check_table(self, inputs: Sequence[InputFile]) -> None:
        held, table = self._contents(), self.table.lower()
        for source in inputs:
            read = (source.table or "").lower()
            # A view or a query may draw on any table.
            if read == table or (held.get(read) in (None, "view") and table in held):
                raise would_replace(source.name)
            if not self.path.exists():  # the input's name, in another case
                raise would_replace(source.name)
        geopackage.refuse_other_than_layer(self.path, self.table, held)


def _is_cut(shapefile: Path, rows: int) -> bool:
    """Whether a part's header and length disagree. GDAL reads such a file without a word."""
    for suffix in (".shp", ".shx", ".dbf"):
        part = shapefile.with_suffix(suffix)
        with part.open("rb") as stream:
            header = stream.read(_HEADER_BYTES).ljust(_HEADER_BYTES, b"\xff")
        if suffix == ".dbf":
            listed, start, row_bytes = struct.unpack_from("<IHH", header, 4)
            if listed != rows:
                return True
            promised = start + rows * row_bytes
        else:
            promised = 2 * struct.unpack_from(">I", header, 24)[0]  # it counts 16-bit words
        if part.stat().st_size not in (promised, promised + 1):  # a .dbf may end in a marker
            return True
    return False
