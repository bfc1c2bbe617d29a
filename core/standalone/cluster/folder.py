"""The folder beside the output in which a run keeps what it has done, so that it can go on."""

import contextlib
import json
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from ...api import wire
from ...api.errors import InputError, OutputError
from ...api.files import cannot_write, staged

Finding = TypeVar("Finding")
_SIDE_FILES = (".dbf", ".shx", ".prj", ".cpg")
_PART_NAMES = "part-?????.parquet"
_RECORD_NAME = "_roofpin.json"  # readers of Parquet folders skip names that begin so


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def beside(cls, output: Path) -> "RunFolder":
        return cls(output.with_name(f"{output.name}.unfinished"))

    @property
    def sorted_copy(self) -> Path:
        return self.path / "sorted.parquet"

    @property
    def _parts(self) -> Path:
        return self.path / "parts"

    def part(self, number: int) -> Path:
        return self._parts / f"part-{number:05}.parquet"

    def claim(self, facts: dict[str, object]) -> None:
        """Start it, or take it up again if it was started with the same `facts`."""
        manifest, facts = self.path / "run.json", json.loads(json.dumps(facts))
        if manifest.is_file():
            stored = json.loads(manifest.read_text())
            if changed := [name for name in facts if stored.get(name) != facts[name]]:
                raise InputError(
                    f"{self.path} holds parts of a run with other {' and '.join(changed)}; "
                    "repeat that run's command, or delete the folder to start afresh."
                )
        elif self.path.exists() and any(self.path.glob("[!.]*")):
            raise OutputError(f"{self.path} is in the way; move it, or choose another output.")
        else:
            with staged(manifest) as draft:
                draft.write_text(json.dumps(facts))

    def once(self, name: str, find: Callable[[], Finding]) -> Finding:
        """What `find` gave an earlier attempt at this run, or else gives now."""
        if (path := self.path / name).is_file():
            with path.open("rb") as stream:
                return wire.read(stream)
        finding = find()
        with staged(path) as draft, draft.open("wb") as stream:
            wire.write(stream, finding)
        return finding

    def parts(self) -> list[Path]:
        return sorted(self._parts.glob(_PART_NAMES))

    def deliver_parts(self, output: Path, metadata: dict[str, str]) -> None:
        """Make the parts themselves the output."""
        check_parts_folder(output)
        with staged(self._parts / _RECORD_NAME) as draft:
            draft.write_text(json.dumps(metadata))
        for abandoned in self._parts.glob(".*"):  # the drafts of killed workers
            shutil.rmtree(abandoned, ignore_errors=True)
        try:
            with contextlib.ExitStack() as undo:
                if output.exists():
                    undo.callback(output.replace(self.path / "replaced").replace, output)
                self._parts.replace(output)
                undo.pop_all()
        except OSError as error:
            raise cannot_write(output, error) from error

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)


def check_parts_folder(output: Path) -> None:
    """Only an empty folder, or an earlier result with nothing added to it, may be replaced."""
    try:
        held = set(output.iterdir()) if output.exists() else set()
    except OSError as error:
        raise cannot_write(output, error) from error
    if held and held != {output / _RECORD_NAME, *output.glob(_PART_NAMES)}:
        raise OutputError(f"{output} holds other files; choose a new or an empty folder.")


def file_stamps(sources: Iterable[str]) -> list[tuple[str, int, int]]:
    """The path, size and time of change of each local file that makes up these sources."""
    files: set[Path] = set()
    for path in (Path(source).resolve() for source in sources if source):
        if path.is_dir():
            files.update(path.rglob("*"))
        elif path.suffix.lower() == ".shp":
            files.update(path.with_suffix(suffix) for suffix in _SIDE_FILES)
        files.update([path, Path(f"{path}-wal")])  # where SQLite keeps its latest edits
    stats = [(str(file), file.stat()) for file in sorted(files) if file.is_file()]
    return [(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats if stat.st_size]
