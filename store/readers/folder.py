"""Files that are one document each."""

import io
import logging
import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from store.errors import StoreError
from store.progress import Progress
from store.readers.decoding import UNDECODABLE, UNDECODABLE_REASON, decoded
from store.readers.lines import LONGEST_LINE
from store.readers.options import LONGEST_TEXT, IngestOptions
from store.readers.table import Record, Reject, Table, reject

SUFFIXES = (".txt", ".md", ".markdown", ".html", ".htm", ".pdf")
_BLOCKS = "p,div,br,li,tr,td,th,h1,h2,h3,h4,h5,h6,pre,blockquote,section,article,title"


def read_documents(path: Path, options: IngestOptions, progress: Progress) -> Table:
    root = path if path.is_dir() else path.parent
    files = list(_visible_files(path)) if path.is_dir() else [path]
    wanted = [file for file in files if file.suffix.lower() in SUFFIXES]
    if not wanted:
        raise StoreError(
            f"{path} has no .txt, .md, .html or .pdf file.", "Name other files one by one."
        )
    if len(wanted) < len(files):
        progress.message(
            f"{path}: left out {len(files) - len(wanted):,} files of other kinds or linked folders."
        )
    records = (_record(number, file, root, options) for number, file in enumerate(wanted, 1))
    return Table(["id", "text"], records)


def _visible_files(folder: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise error  # to --prune, an unreadable folder would look like an empty one

    for parent, folders, names in os.walk(folder, onerror=fail):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        links = [
            name for name in folders if Path(parent, name).is_symlink()
        ]  # counted, not entered
        yield from (
            Path(parent, name) for name in sorted(names + links) if not name.startswith(".")
        )


def _record(number: int, file: Path, root: Path, options: IngestOptions) -> Record | Reject:
    # macOS spells Korean and accented file names decomposed.
    name = unicodedata.normalize("NFC", file.relative_to(root).as_posix())
    try:
        return Record(number, {"id": name, "text": _text(file, name, options)}, location_of(file))
    except Exception as error:  # a damaged PDF fails in many ways, and must not stop the others
        return reject(number, f"cannot be read: {error}", name)


def _text(file: Path, name: str, options: IngestOptions) -> str:
    suffix = file.suffix.lower()
    if not file.is_file():
        raise ValueError("it is not a regular file")
    if suffix == ".pdf":
        return _pdf_text(file)
    if file.stat().st_size > LONGEST_LINE:
        raise ValueError(f"it is over the limit of {LONGEST_TEXT:,} characters")
    text = decoded(io.BytesIO(file.read_bytes()), name, options.encoding).read()
    if UNDECODABLE.search(text):
        raise ValueError(f"it {UNDECODABLE_REASON}")
    return _html_text(text) if suffix in (".html", ".htm") else text.replace("\r\n", "\n")


def _pdf_text(file: Path) -> str:
    from pypdf import PdfReader

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    return "\n\n".join(page.extract_text() for page in PdfReader(file).pages).strip()


def _html_text(markup: str) -> str:
    from selectolax.lexbor import LexborHTMLParser

    page = LexborHTMLParser(markup)
    page.strip_tags(["script", "style", "noscript", "template"])
    for block in page.css(_BLOCKS):
        block.insert_before("\0")
        block.insert_after("\0")
    lines = (" ".join(line.split()) for line in page.root.text().split("\0")) if page.root else ()
    return "\n".join(filter(None, lines))


def location_of(path: str | os.PathLike[str]) -> str:
    """An absolute path that PostgreSQL can hold."""
    return os.fsencode(os.path.abspath(os.path.expanduser(path))).decode(errors="replace")
