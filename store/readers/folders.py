"""Lists the files in a folder or a zip archive."""

import os
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from store.errors import StoreError
from store.readers.decoding import detect
from store.readers.documents import File

_MOST_MEMBERS = 200_000
# Text packs about ten to one. An archive far beyond that would only fill the disk.
_MOST_UNPACKED = 1 << 30
_MOST_RATIO = 100
_UTF8_NAMES = 0x800


def location_of(path: str | os.PathLike[str]) -> str:
    """An absolute path that PostgreSQL can hold."""
    return os.fsencode(os.path.abspath(os.path.expanduser(path))).decode(errors="replace")


def plain_name(name: str) -> str:
    """macOS spells Korean and accented file names decomposed."""
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="replace"))


def files_in(folder: Path, location: str) -> Iterator[File]:
    """Hidden files and Office's lock files are left out. A linked folder is listed and not entered."""

    def fail(error: OSError) -> None:
        raise error  # to --prune, an unreadable folder would look like an empty one

    for parent, folders, names in os.walk(folder, onerror=fail):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        links = [name for name in folders if Path(parent, name).is_symlink()]
        for name in sorted(names + links):
            if not name.startswith((".", "~$")):
                relative = Path(parent, name).relative_to(folder).as_posix()
                yield File(
                    Path(parent, name), plain_name(relative), location_of(Path(location, relative))
                )


def unpack(path: Path, target: str) -> None:
    try:
        with ZipFile(path) as archive:
            members = archive.infolist()
        size = sum(member.file_size for member in members)
        if len(members) > _MOST_MEMBERS or size > max(
            _MOST_UNPACKED, _MOST_RATIO * path.stat().st_size
        ):
            raise ValueError(
                f"it is over the limit of {_MOST_MEMBERS:,} files, "
                f"or unpacks to over 1 GB and {_MOST_RATIO} times its size"
            )
        if len({member.filename for member in members}) < len(members):
            raise ValueError("two files in it have the same name")
        # Windows and macOS write names in their own encoding without saying which.
        unmarked = [
            member.filename.encode("cp437")
            for member in members
            if not member.flag_bits & _UTF8_NAMES
        ]
        encoding = "cp437"
        with suppress(StoreError):
            encoding = detect(
                b"\n".join(name for name in unmarked if not name.isascii()), str(path)
            )
        with ZipFile(path, metadata_encoding=encoding) as archive:
            archive.extractall(target)
    except (BadZipFile, RuntimeError) as error:
        raise ValueError("it is not a whole zip archive, or it has a password") from error
