"""Reads mail: single messages and mbox files."""

import email
import email.policy
import re
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from email.header import decode_header
from email.message import EmailMessage
from itertools import count, islice
from typing import IO, Any, cast

import webencodings

from store.errors import StoreError
from store.readers.decoding import detect
from store.readers.markup import html_text
from store.readers.table import Record, Reject, Table, reject

ROLES = {"text": ("subject", "body"), "id": "id", "date": "date"}
# In bytes. The text comes before the attachments, so the rest of a larger message is not read.
LONGEST_MESSAGE = 20_000_000
# "From" at the start of a body line is not always escaped, so a separator also has a time, or else stands
# above two headers.
SEPARATOR = re.compile(
    rb"From (?:\S.* \d?\d:\d\d|\S* *\r?\n(?:[\w-]+: .*\n(?:[ \t].*\n)*)[\w-]+: )"
)
_SEPARATOR_LINES = 6
_ENCODED_WORDS = re.compile(r"(?:=\?[\w*-]+\?[bq]\?[^?]*\?=(?: (?==\?))?)+", re.I | re.A)
_ESCAPED_FROM = re.compile(rb"^>(>*From )")


def message_fields(raw: bytes) -> dict[str, Any]:
    message = email.message_from_bytes(raw, policy=email.policy.default)
    if not message.keys():
        raise ValueError("it has no mail headers")
    # The raw headers are used, because the parser drops or refuses a malformed address or id.
    headers = {name.lower(): value for name, value in reversed(list(message.raw_items()))}
    fields = {name: _header(headers.get(name, "")) for name in ("subject", "date", "from", "to")}
    return fields | {
        "id": _header(headers.get("message-id", "")).strip("<> "),
        "body": _body(message),
    }


def _header(value: str) -> str:
    """Decodes a header's encoded words here, because the parser knows fewer charsets and drops what does not fit."""
    text = " ".join(_text(value.encode(errors="surrogateescape"), None).split())
    words = _ENCODED_WORDS.sub(
        lambda run: "".join(_text(part, charset) for part, charset in decode_header(run[0])), text
    )
    return " ".join(words.split())


def _body(part: EmailMessage) -> str:
    """Returns all the text that a mail program shows, followed by that of any mail that is attached."""
    kind = part.get_content_type()
    if kind == "message/rfc822":
        return _body(part.get_content())
    if part.is_attachment():
        return ""
    if part.is_multipart():
        parts = cast(list[EmailMessage], list(part.iter_parts()))
        if kind == "multipart/alternative":  # the plainest comes first
            return next(filter(None, map(_body, parts)), "")
        return "\n\n".join(filter(None, map(_body, parts)))
    if kind not in ("text/plain", "text/html") or part.get_filename():
        return ""
    text = _text(cast(bytes, part.get_payload(decode=True)), part.get_content_charset())
    text = html_text(text) if kind == "text/html" else text.replace("\r\n", "\n")
    if str(part.get_param("format")).lower() == "flowed":
        text = _unwrapped(text, drops_space=str(part.get_param("delsp")).lower() == "yes")
    return text.strip()


def _unwrapped(text: str, *, drops_space: bool) -> str:
    """Joins the lines that the sender's program wrapped, which end with a space (RFC 3676)."""
    lines: list[str] = []
    open_depth = None  # the quote marks of the last line, if it goes on
    for line in text.split("\n"):
        content = line.lstrip(">")
        depth, content = line[: len(line) - len(content)], content.removeprefix(" ")
        goes_on = content.endswith(" ") and content != "-- "
        content = content[:-1] if goes_on and drops_space else content
        if depth == open_depth:
            lines.append(content)
        else:
            lines.append(f"\n{depth} {content}" if depth else f"\n{content}")
        open_depth = depth if goes_on else None
    return "".join(lines)


def _text(raw: bytes, charset: str | None) -> str:
    """Decodes by the declared charset as a browser would, or else by a detected one.

    Mailers often declare no charset, or a narrower one than they use.
    """
    known = webencodings.lookup(charset or "utf-8")
    codec = (
        known.codec_info.name
        if known and charset != "us-ascii" and known.name != "replacement"
        else charset
    )
    if codec == "iso2022_jp":
        # Windows adds characters such as "①", which Python has only in the later standard.
        raw, codec = (
            raw.replace(b"\x1b$B", b"\x1b$(Q").replace(b"\x1b(J", b"\x1b(B"),
            "iso2022_jp_2004",
        )
    with suppress(LookupError, UnicodeDecodeError):
        return raw.decode(codec or "utf-8")
    with suppress(StoreError):
        return raw.decode(detect(raw, "a mail"), "replace")
    return raw.decode(errors="replace")


def read_mbox(file: IO[bytes]) -> Table:
    def records() -> Iterator[Record | Reject]:
        ids = DistinctIds()
        for line, raw in _messages(file):
            try:
                yield Record(line, ids.apply(message_fields(raw)))
            except Exception as error:  # the mail parser fails in many ways on damaged input
                yield reject(line, f"cannot be read: {error}", raw.decode(errors="replace"))

    return Table(["id", "subject", "body", "date", "from", "to"], records(), roles=ROLES)


class DistinctIds:
    """Adds a number to the id of a mail whose id was already seen with other content.

    That happens, for example, when a mailing list adds its footer to one copy.
    """

    def __init__(self) -> None:
        self._versions: dict[str, list[int]] = defaultdict(list)

    def apply(self, fields: dict[str, Any]) -> dict[str, Any]:
        if not fields["id"]:
            return fields
        versions, content = self._versions[fields["id"]], hash(tuple(fields.values()))
        if content not in versions:
            versions.append(content)
        number = versions.index(content)
        return fields | {"id": f"{fields['id']} ({number + 1})"} if number else fields


def _messages(file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    start, message = 1, bytearray()
    lines = iter(lambda: file.readline(LONGEST_MESSAGE), b"")
    ahead = deque(islice(lines, _SEPARATOR_LINES))
    for number in count(1):
        if not ahead:
            break
        line = ahead.popleft()
        ahead.extend(islice(lines, 1))
        if line.startswith(b"From ") and SEPARATOR.match(b"".join([line, *ahead])[:2000]):
            if message.strip():
                yield start, bytes(message)
            start, message = number, bytearray()
        elif len(message) < LONGEST_MESSAGE:
            message += _ESCAPED_FROM.sub(rb"\1", line)
    if message.strip():
        yield start, bytes(message)
