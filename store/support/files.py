"""Writes a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from store.errors import StoreError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` only on success."""
    if path.is_dir():
        raise StoreError(f"{path} is a folder.", "Give the name of a file.")
    if path.exists() and not path.is_file():  # /dev/stdout, or a named pipe
        yield path
        return
    target = path.resolve()
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        partial.touch()
        if target.exists():
            partial.chmod(target.stat().st_mode)
        yield partial
        partial.replace(target)
    except OSError as error:
        raise StoreError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        partial.unlink(missing_ok=True)
