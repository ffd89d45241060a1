"""Turns a file's bytes into text."""

import codecs
import io
import re
from itertools import islice
from typing import IO

import chardet

from store.errors import StoreError, UsageError
from store.progress import Progress
from store.readers.options import IngestOptions

UNDECODABLE = re.compile("[\udc80-\udcff]")
UNDECODABLE_REASON = "has bytes that do not fit the file's encoding (name it with --encoding)"
_SAMPLE_BYTES = 200_000  # all that chardet reads
_SAMPLE_LINES = 200
_MIN_CONFIDENCE = 0.05  # chardet's score for a word or two, where it is often wrong


def decoded(file: IO[bytes], name: str, options: IngestOptions, progress: Progress) -> IO[str]:
    """Opens a binary file as text. Undecodable bytes become surrogates, so that only their rows are rejected."""
    encoding = options.encoding or detect(_sample(file), name, options.usual_encoding)
    try:
        encoding = codecs.lookup(encoding).name.replace("utf-8-sig", "utf-8")
        text = io.TextIOWrapper(
            file, encoding.replace("utf-8", "utf-8-sig"), "surrogateescape", newline=""
        )
    except LookupError:
        raise UsageError(
            f"'{encoding}' is not an encoding.", "Try utf-8, cp1252 or cp949."
        ) from None
    if encoding != "utf-8" and not options.encoding:
        progress.message(f"{name}: read as {encoding}. If the text looks wrong, give --encoding.")
    return text


def _sample(file: IO[bytes]) -> bytes:
    """Returns bytes to detect the encoding from: the first lines that are not ASCII, however late they come."""
    start = file.read(_SAMPLE_BYTES)
    file.seek(0)
    if b"\0" in start[:4] or start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return start  # UTF-16 and UTF-32 cannot be cut into lines as bytes
    lines = (line for line in iter(lambda: file.readline(_SAMPLE_BYTES), b"") if not line.isascii())
    sample = b"".join(islice(lines, _SAMPLE_LINES))
    file.seek(0)
    return sample


def detect(sample: bytes, name: str, usual: str | None = None) -> str:
    """Returns the sample's encoding, or raises StoreError if it is unclear. `usual` wins over any guess but UTF."""
    guess = chardet.detect(sample, compat_names=False, prefer_superset=True)
    encoding = guess["encoding"] or "utf-8"
    if encoding.startswith("utf"):
        return encoding
    if usual:
        return usual
    # A wrong code page decodes without an error, so a doubtful guess would garble every row.
    as_utf8 = sample.decode(errors="ignore")
    is_damaged_utf8 = sum(not letter.isascii() for letter in as_utf8) >= len(sample) - len(
        as_utf8.encode()
    )
    is_western = sample.decode(encoding, "replace") == sample.decode("cp1252", "replace")
    if is_damaged_utf8 or (guess["confidence"] < _MIN_CONFIDENCE and not is_western):
        raise StoreError(
            f"The encoding of {name} is unclear, or it mixes several.",
            "Name it with --encoding, such as utf-8, cp1252 or cp949; rows that do not fit are then set aside.",
        )
    return encoding
