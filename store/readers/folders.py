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

_MAX_MEMBERS = 200_000
# An archive is refused if it exceeds both of these. Text compresses about ten to one, so such an archive
# would only fill the disk.
_MAX_UNPACKED_BYTES = 1 << 30
_MAX_RATIO = 100
_UTF8_NAMES = 0x800  # the zip flag that marks a file name as UTF-8


def location_of(path: str | os.PathLike[str]) -> str:
    """Returns the absolute path as text that PostgreSQL can store."""
    return os.fsencode(os.path.abspath(os.path.expanduser(path))).decode(errors="replace")


def plain_name(name: str) -> str:
    """Returns a file name in NFC form, because macOS stores Korean and accented names decomposed."""
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="replace"))


def files_in(folder: Path, location: str) -> Iterator[File]:
    """Yields the files under a folder, except hidden files and Office's lock files.

    A symbolic link to a folder is yielded itself, and not followed.
    """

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
        if len(members) > _MAX_MEMBERS or size > max(
            _MAX_UNPACKED_BYTES, _MAX_RATIO * path.stat().st_size
        ):
            raise ValueError(
                f"it is over the limit of {_MAX_MEMBERS:,} files, "
                f"or unpacks to over 1 GB and {_MAX_RATIO} times its size"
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
