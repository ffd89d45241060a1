"""Turns a file's bytes into text."""

import codecs
import io
import re
from itertools import islice
from typing import IO

import chardet

from store.errors import StoreError, UsageError

UNDECODABLE = re.compile("[\udc80-\udcff]")
UNDECODABLE_REASON = "has bytes that do not fit the file's encoding (name it with --encoding)"
_ENCODINGS = (
    "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1252 cp1251 cp1250 cp949 cp932 gb18030"
)
_BLOCK = 200_000
_TELLING_LINES = 200


def decoded(file: IO[bytes], name: str, encoding: str | None) -> IO[str]:
    """Undecodable bytes become surrogates, so that only their rows are set aside."""
    try:
        encoding = codecs.lookup(encoding or _detect(file, name)).name
        encoding = "utf-8-sig" if encoding == "utf-8" else encoding
        return io.TextIOWrapper(file, encoding, errors="surrogateescape", newline="")
    except LookupError:
        raise UsageError(
            f"'{encoding}' is not an encoding.", "Try utf-8, cp1252 or cp949."
        ) from None


def _detect(file: IO[bytes], name: str) -> str:
    sample = file.read(_BLOCK)
    if b"\0" not in sample[:4] and not sample.startswith(
        (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    ):
        # Only lines with other than ASCII say anything, and the first may come late.
        file.seek(0)
        telling = (line for line in iter(lambda: file.readline(_BLOCK), b"") if not line.isascii())
        sample = b"".join(islice(telling, _TELLING_LINES))[:_BLOCK]
    file.seek(0)
    guess = chardet.detect(sample, include_encodings=_ENCODINGS.split(), compat_names=False)
    encoding = guess["encoding"] or "utf-8"
    if not encoding.startswith("utf") and _is_doubtful(sample, encoding, guess["confidence"]):
        raise StoreError(
            f"The encoding of {name} is unclear, or it mixes several.",
            "Name it with --encoding, such "
            "as utf-8, cp1252 or cp949; rows that do not fit are then set aside.",
        )
    return encoding


def _is_doubtful(sample: bytes, encoding: str, confidence: float) -> bool:
    """A wrong code page decodes without an error, and would garble every row."""
    as_utf8 = sample.decode(errors="replace")
    broken = as_utf8.count("\ufffd")
    if sum(not character.isascii() for character in as_utf8) - broken >= broken:
        return True
    if encoding in ("cp1250", "cp1252") and re.search(rb"[\xa1-\xff]{6}", sample):
        return True  # no Latin word has so many accents in a row
    as_western = sample.decode("cp1252", errors="replace")
    return confidence < 0.05 and sample.decode(encoding, errors="replace") != as_western
