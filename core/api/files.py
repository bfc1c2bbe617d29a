"""Saving files whole or not at all, and naming the true cause when that fails."""

from __future__ import annotations

import contextlib
import errno
import os
import re
import secrets
import shutil
import stat
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from .errors import OutputError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_NOT_ALLOWED = (errno.EACCES, errno.EPERM, errno.EROFS)
_WINDOWS_IN_USE = (32, 33, 1224)  # sharing violation, lock violation, mapped into memory
_ANYONE_WRITES = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH
_WINDOWS_DENIED = 5
_TURN_SECONDS = 5
_PROBE_BYTES = 1 << 20
# A URL, a connection string, or one of GDAL's virtual file systems. A drive has one letter.
_ADDRESS = re.compile(
    r"^[a-z][\w+.-]+:|^[/\\]vsi\w+[/\\?]|(^|[\s;?&])(dbname|host|password|pwd|service)=", re.I
)

# A library's own exceptions, where it does not report a failed write as an OSError.
Failures = tuple[type[Exception], ...]


class WriteError(OSError):
    """A library failed to write a draft, or the draft did not read back as it was written."""


@contextlib.contextmanager
def staged(path: Path, failures: Failures = ()) -> Iterator[Path]:
    """Yields a path to write to, which replaces `path` once the block ends without an error.

    Whatever is written beside the draft goes beside `path` with it, all or nothing.
    """
    with drafted(path, failures) as draft:
        yield draft
        publish(draft)


@contextlib.contextmanager
def drafted(path: Path, failures: Failures = ()) -> Iterator[Path]:
    """Yields a path for `publish`, in a hidden folder beside `path` that goes when the block ends.

    An OSError or one of `failures` in the block becomes an OutputError that names its cause.
    """
    target = real_path(path)
    try:
        _refuse_read_only(target)
        folder = _new_folder(target.parent)
    except OSError as error:
        raise cannot_write(path, error) from error
    caught: Failures = (OSError, *failures)
    try:
        yield folder / target.name
    except caught as error:
        cause = error if getattr(error, "errno", None) else _lack_of_room(folder) or error
        raise cannot_write(path, cause) from error
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def publish(draft: Path, obsolete: Iterable[Path] = ()) -> None:
    """Move all that is in a draft's folder into place and remove `obsolete`, all or nothing."""
    home = draft.parent.parent
    moves = {written: home / written.name for written in sorted(draft.parent.iterdir())}
    places = list(dict.fromkeys([*moves.values(), *obsolete]))
    for path in places:
        _refuse_read_only(path)
    for written, path in moves.items():
        flush(written)
        with contextlib.suppress(OSError):  # it is new, or on a disk that keeps no permissions
            shutil.copymode(path, written)
    others = [path for path in places if path.name != draft.name and os.path.lexists(path)]
    if list(moves) == [draft] and draft.is_file() and not others:
        draft.replace(moves[draft])
    else:
        _swap(places, moves, draft)


def _swap(places: list[Path], moves: dict[Path, Path], draft: Path) -> None:
    """The old files all leave first: Windows refuses to move one that a program holds open."""
    aside = draft.parent.with_name(f".roofpin-old-{draft.stem}")
    _take_turn(aside)
    try:
        with contextlib.ExitStack() as undo:
            for path in filter(os.path.lexists, places):  # lazily: two spellings may name one file
                if path.is_dir() or (draft.parent / path.name).is_dir():
                    raise WriteError(f"{path.name} is in the way")
                undo.callback(path.replace(aside / path.name).replace, path)
            for written, path in moves.items():
                undo.callback(written.replace(path).replace, written)
            undo.pop_all()
    except BaseException:
        with contextlib.suppress(OSError):
            aside.rmdir()  # stays if it holds a file that could not be put back
        raise
    aside.replace(draft.parent / aside.name)  # and goes with the draft's folder


def _take_turn(aside: Path) -> None:
    """Only one run can make the folder, so two never mix their files."""
    deadline = time.monotonic() + _TURN_SECONDS
    while time.monotonic() < deadline:
        with contextlib.suppress(FileExistsError):
            return aside.mkdir()
        time.sleep(0.05)
    raise WriteError(
        f"a run was killed as it replaced this, and left the old files in {aside.name}; "
        "put them back or delete that folder"
    )


def flush(path: Path) -> None:
    """A network drive may only report now that it is full."""
    if path.is_file():
        with path.open("rb+") as stream:
            os.fsync(stream.fileno())


def _lack_of_room(folder: Path) -> OSError | None:
    """Whether the largest draft can grow. Libraries seldom say that the disk is full."""
    try:
        drafts = [path for path in folder.rglob("*") if path.is_file()]
        largest = max(drafts, key=lambda path: path.stat().st_size, default=folder / "probe")
        with largest.open("ab") as stream:
            stream.write(os.urandom(_PROBE_BYTES))  # random, as some disks compress
        flush(largest)
    except OSError as error:
        if error.errno in _NO_ROOM:
            return error
    return None


def cannot_write(path: Path | str, cause: object) -> OutputError:
    """Advises free space or another folder only where that would help."""
    reason = getattr(cause, "strerror", None) or " ".join(str(cause).split()).rstrip(".")
    code = getattr(cause, "errno", None)
    if code == errno.EBUSY or _held_open_on_windows(cause):
        cure = "; close it in QGIS and in other programs, or choose another name"
    elif code in _NO_ROOM or code in _NOT_ALLOWED:
        cure = "; choose a writable folder with free space"
    else:
        cure = ""
    return OutputError(f"{path} could not be written ({reason}){cure}.")


def _held_open_on_windows(cause: object) -> bool:
    """Moving a file onto one that is open fails as "access is denied"."""
    code, moving = getattr(cause, "winerror", None), getattr(cause, "filename2", None)
    return code in _WINDOWS_IN_USE or (code == _WINDOWS_DENIED and moving is not None)


def is_address(name: Path | str) -> bool:
    return _ADDRESS.search(str(name)) is not None


def local_path(name: Path | str) -> Path:
    """Refuses an address, without repeating it: it may hold a password."""
    if is_address(name):
        raise OutputError("RoofPin does not write to that kind of address; name a file instead.")
    return Path(name)


def real_path(path: Path | str) -> Path:
    """A link is written through, so that it stays a link."""
    return Path(os.path.realpath(path))


def refuse_unwritable(paths: Sequence[Path]) -> None:
    """For before the work. `paths` are an output and its side files."""
    try:
        for path in paths:
            _refuse_read_only(path)
        if paths[0].is_dir():
            raise WriteError("it is a folder")
        try_folder(real_path(paths[0]).parent)
    except OSError as error:
        raise cannot_write(paths[0], error) from error


def refuse_unwritable_folder(folder: Path) -> None:
    try:
        try_folder(folder)
    except OSError as error:
        raise cannot_write(folder, error) from error


def try_folder(folder: Path) -> None:
    """Raises OSError unless files can be made there. On Windows, `os.access` always says yes."""
    _new_folder(next(place for place in (folder, *folder.parents) if place.exists())).rmdir()


def refuse_past_size_limit(size: int) -> None:
    """Past `ulimit -f` not even a rollback can be written, so a change in place must not start."""
    if sys.platform != "win32":
        import resource

        limit = resource.getrlimit(resource.RLIMIT_FSIZE)[0]
        if limit != resource.RLIM_INFINITY and size > limit:
            raise OSError(errno.EFBIG, os.strerror(errno.EFBIG))


def _new_folder(parent: Path) -> Path:
    # Not `mkdtemp`: on Windows its folder is the owner's alone, files that are moved out of it
    # stay so, and it retries for ever where it may not write.
    folder = parent / f".roofpin-{secrets.token_hex(4)}"
    try:
        folder.mkdir(parents=True)
    except FileNotFoundError as error:  # a drive that is not there, or a folder such as /proc
        raise PermissionError(errno.EACCES, error.strerror) from error
    return folder


def _refuse_read_only(path: Path) -> None:
    """Replacing a file needs only its folder's permission, so the file's own is checked here."""
    # Another run may be replacing it just now, so both looks must be at the same file.
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        seen = path.stat()
        writable = seen.st_mode & _ANYONE_WRITES and os.access(path, os.W_OK)
        if stat.S_ISREG(seen.st_mode) and not writable and os.path.samestat(seen, path.stat()):
            raise OutputError(f"{path} is read-only; choose another name.")
