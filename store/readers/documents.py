"""Reads files that are one document each."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from store.progress import Progress
from store.readers import mail
from store.readers.decoding import UNDECODABLE, UNDECODABLE_REASON, decoded
from store.readers.lines import LONGEST_LINE
from store.readers.markup import html_text
from store.readers.office import docx_text
from store.readers.options import LONGEST_TEXT, IngestOptions
from store.readers.table import Record, Reject, Table, reject

SUFFIXES = (".txt", ".md", ".markdown", ".html", ".htm", ".pdf", ".docx", ".eml")
_TOO_LONG = f"it is over the limit of {LONGEST_TEXT:,} characters"


class File(NamedTuple):
    path: Path
    # Its path within the folder or archive that was named.
    name: str
    # The path that the user knows it by. For a file from an archive, `path` is only a temporary copy.
    location: str


def read_documents(files: Sequence[File], options: IngestOptions, progress: Progress) -> Table:
    mail_ids = mail.DistinctIds()

    def record(number: int, file: File) -> Record | Reject:
        try:
            if not file.path.is_file():
                raise ValueError("it is not a regular file")
            if not _is_mail(file):
                return Record(
                    number, {"id": file.name, "text": _text(file, options, progress)}, file.location
                )
            with file.path.open("rb") as opened:
                fields = mail_ids.apply(mail.message_fields(opened.read(mail.LONGEST_MESSAGE)))
            return (
                Record(number, fields)
                if fields["id"]
                else Record(number, fields | {"id": file.name}, file.location)
            )
        except Exception as error:
            # A damaged file can fail in many ways, and must not stop the others.
            return reject(number, f"{file.name} cannot be read: {error}", file.name)

    mail_count = sum(map(_is_mail, files))
    text: tuple[str, ...] = ("text",) if mail_count < len(files) or not mail_count else ()
    mail_columns: tuple[str, ...] = ()
    if mail_count:
        text += ("subject", "body")
        mail_columns = ("date", "from", "to")
    return Table(
        ["id", *text, *mail_columns],
        (record(number, file) for number, file in enumerate(files, 1)),
        roles={"text": text, "id": "id", "date": "date" if mail_count else ""},
    )


def _is_mail(file: File) -> bool:
    return file.path.suffix.lower() == ".eml"


def _text(file: File, options: IngestOptions, progress: Progress) -> str:
    suffix = file.path.suffix.lower()
    if suffix == ".pdf":
        return _pdf_text(file.path)
    with file.path.open("rb") as opened:
        if suffix == ".docx":
            return docx_text(opened)
        if file.path.stat().st_size > LONGEST_LINE:
            raise ValueError(_TOO_LONG)
        text = decoded(opened, file.name, options, progress).read()
    if UNDECODABLE.search(text):
        raise ValueError(f"it {UNDECODABLE_REASON}")
    return html_text(text) if suffix in (".html", ".htm") else text.replace("\r\n", "\n")


def _pdf_text(path: Path) -> str:
    from pypdf import PdfReader

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    pages, length = [], 0
    for page in PdfReader(path).pages:
        pages.append(page.extract_text())
        length += len(pages[-1])
        if length > LONGEST_TEXT:
            raise ValueError(_TOO_LONG)
    return "\n\n".join(pages).strip()
