"""Writes files whole or not at all."""

import contextlib
import errno
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from meshir._core.errors import Error


def as_path(path: str | os.PathLike[str]) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in os.fspath(path):
        raise Error(f"expected a file's path, not {path!r}")
    return Path(path)


def _find_replaceable(path: Path) -> Path | None:
    """Follows links to the name of a regular file, which need not exist yet."""
    with contextlib.suppress(FileNotFoundError):
        if not stat.S_ISREG(path.stat().st_mode):
            return None
    while path.is_symlink():
        folder = path.parent.resolve()
        # As /dev/stdout does, this stands for a file that someone holds open.
        if folder.is_relative_to("/proc"):
            return None
        path = folder / path.readlink()
    return path


def _copy_access(source: Path, draft: Path) -> None:
    if not os.access(source, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    old = source.stat()
    # Not every user may do this, and not every file system can.
    with contextlib.suppress(OSError):
        os.chown(draft, old.st_uid, old.st_gid)
    with contextlib.suppress(OSError):
        draft.chmod(old.st_mode)


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a path to write, which takes the place of `path` if the block succeeds.

    The file keeps its mode, and links to it. A device or a pipe is just written to.
    """
    try:
        target = _find_replaceable(Path(path))
        if target is None:
            yield Path(path)
            return
        draft = target.parent / f".meshir-{os.urandom(8).hex()}"
        draft.touch(exist_ok=False)
        try:
            if target.exists():
                _copy_access(target, draft)
            yield draft
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise Error(f"cannot write {os.fspath(path)}: {error.strerror}") from None
