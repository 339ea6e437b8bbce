"""Writes files whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from meshir._errors import Error


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a path to write, which takes the place of `path` if the block succeeds."""
    target = Path(os.path.realpath(path))
    draft = target.parent / f".meshir-{os.urandom(8).hex()}"
    try:
        try:
            if target.exists() and not target.is_file():
                yield Path(path)  # A device or a pipe cannot be replaced.
                return
            yield draft
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise Error(f"cannot write {os.fspath(path)}: {error.strerror}") from None
