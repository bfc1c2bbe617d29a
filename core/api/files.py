"""Saving files whole or not at all, and naming the true cause when that fails."""

from __future__ import annotations

import contextlib
import errno
import os
import secrets
import shutil
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from .errors import OutputError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_NOT_ALLOWED = (errno.EACCES, errno.EPERM, errno.EROFS)
_WINDOWS_IN_USE = (32, 33, 1224)  # sharing violation, lock violation, mapped into memory
_ANYONE_WRITES = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH
_PROBE_BYTES = 1 << 20

# A library's own exceptions, where it does not report a failed write as an OSError.
Failures = tuple[type[Exception], ...]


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
    # Not `mkdtemp`: on Windows its folder is the owner's alone, files that are moved out of it
    # stay so, and it retries for ever where it may not write.
    folder = target.with_name(f".roofpin-{secrets.token_hex(4)}")
    try:
        refuse_read_only(target)
        folder.mkdir(parents=True)
    except OSError as error:
        raise cannot_write(path, error) from error
    try:
        yield folder / target.name
    except (OSError, *failures) as error:
        cause = error if getattr(error, "errno", None) else _lack_of_room(folder) or error
        raise cannot_write(path, cause) from error
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def publish(draft: Path, obsolete: Iterable[Path] = ()) -> None:
    """Move all that is in a draft's folder into place and remove `obsolete`, all or nothing."""
    home = draft.parent.parent
    moves = {written: home / written.name for written in sorted(draft.parent.iterdir())}
    old = [path for path in dict.fromkeys([*moves.values(), *obsolete]) if os.path.lexists(path)]
    for path in old:
        refuse_read_only(path)
    for written, path in moves.items():
        if path.exists() and path.is_dir() != written.is_dir():
            code = errno.EISDIR if path.is_dir() else errno.ENOTDIR
            raise OSError(code, os.strerror(code), str(path))
        _flush(written)
        if path.exists():
            with contextlib.suppress(OSError):  # FAT and some shares keep no permissions
                shutil.copymode(path, written)
    if list(moves) == [draft] and draft.is_file() and set(old) <= {moves[draft]}:
        draft.replace(moves[draft])
    else:
        _swap(old, moves, draft.parent.with_name(f"{draft.parent.name}-old"))


def _swap(old: list[Path], moves: dict[Path, Path], aside: Path) -> None:
    """The old files all leave first: Windows refuses to move one that a program holds open."""
    aside.mkdir()
    try:
        with contextlib.ExitStack() as undo:
            leaving = [(path, aside / f"{n}-{path.name}") for n, path in enumerate(old)]
            for source, target in [*leaving, *moves.items()]:
                if os.path.lexists(source):  # two spellings may have named one file
                    source.replace(target)
                    undo.callback(target.replace, source)
            undo.pop_all()
    except BaseException:
        with contextlib.suppress(OSError):
            aside.rmdir()  # stays if it holds a file that could not be put back
        raise
    shutil.rmtree(aside, ignore_errors=True)


def _flush(path: Path) -> None:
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
        _flush(largest)
    except OSError as error:
        if error.errno in _NO_ROOM:
            return error
    return None


def cannot_write(path: Path | str, cause: object) -> OutputError:
    """Advises free space or another folder only where that would help."""
    reason = getattr(cause, "strerror", None) or " ".join(str(cause).split()).rstrip(".")
    code = getattr(cause, "errno", None)
    if getattr(cause, "winerror", None) in _WINDOWS_IN_USE:
        cure = "; close it in QGIS and in other programs, or choose another name"
    elif code in _NO_ROOM or code in _NOT_ALLOWED:
        cure = "; choose a writable folder with free space"
    else:
        cure = ""
    return OutputError(f"{path} could not be written ({reason}){cure}.")


def real_path(path: Path | str) -> Path:
    """A link is written through, so that it stays a link."""
    return Path(os.path.realpath(path))


def refuse_read_only(path: Path) -> None:
    """Replacing a file needs only its folder's permission, so the file's own is checked here."""
    if path.is_file() and not (path.stat().st_mode & _ANYONE_WRITES and os.access(path, os.W_OK)):
        raise OutputError(f"{path} is read-only; choose another name.")
