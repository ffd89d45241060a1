"""Reads mail: single messages and mbox files."""

import email
import email.policy
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from email.message import EmailMessage
from typing import IO, Any, cast

from store.errors import StoreError
from store.readers.decoding import detect
from store.readers.markup import html_text
from store.readers.table import Record, Reject, Table, reject

ROLES = {"text": ("subject", "body"), "id": "id", "date": "date"}
# In bytes. The text comes before the attachments, so the rest of a larger message is not read.
LONGEST_MESSAGE = 20_000_000
# "From" at the start of a body line is not always escaped, so a separator must also have a time.
SEPARATOR = re.compile(rb"From \S.* \d?\d:\d\d")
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
    text = _text(value.encode(errors="surrogateescape"), None)
    return " ".join(
        str(email.policy.default.header_factory("unstructured", " ".join(text.split()))).split()
    )


def _body(message: EmailMessage) -> str:
    """Returns the plain text or else the HTML's text, followed by that of any mail that is attached."""
    texts: list[str] = []
    for kind in ("plain", "html"):
        if not any(texts) and (part := message.get_body((kind,))):
            text = _text(cast(bytes, part.get_payload(decode=True)), part.get_content_charset())
            texts.append(
                (html_text(text) if kind == "html" else text.replace("\r\n", "\n")).strip()
            )
    for part in message.iter_attachments():
        if part.get_content_type() == "message/rfc822":
            texts.append(_body(part.get_content()))
    return "\n\n".join(filter(None, texts))


def _text(raw: bytes, charset: str | None) -> str:
    """Decodes by the declared charset, or else by a detected one.

    Mailers often declare no charset, or a narrower one than they use.
    """
    with suppress(LookupError, UnicodeDecodeError):
        return raw.decode("cp1252" if charset == "iso-8859-1" else charset or "utf-8")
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
    for number, line in enumerate(iter(lambda: file.readline(LONGEST_MESSAGE), b""), 1):
        if SEPARATOR.match(line[:500]):
            if message.strip():
                yield start, bytes(message)
            start, message = number, bytearray()
        elif len(message) < LONGEST_MESSAGE:
            message += _ESCAPED_FROM.sub(rb"\1", line)
    if message.strip():
        yield start, bytes(message)
