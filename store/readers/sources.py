"""Finds the tables in what was named, and opens each with the reader for its kind."""

import gzip
import hashlib
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast
from zipfile import BadZipFile

from store.errors import StoreError, require_choice
from store.options import Source
from store.progress import Progress
from store.readers import documents, folders, frames, workbook
from store.readers.column_names import role_of
from store.readers.decoding import decoded
from store.readers.delimited import read_delimited
from store.readers.documents import File
from store.readers.json_records import read_json
from store.readers.lines import LONGEST_LINE, read_lines
from store.readers.mail import SEPARATOR, read_mbox
from store.readers.options import IngestOptions, listed
from store.readers.table import Record, Reject, Table
from store.server.url import checked_url

FORMATS = ("csv", "tsv", "jsonl", "ndjson", "json", "txt", "xlsx", "xls", "ods", "parquet", "mbox")
_SIGNATURES = {b"PK\x03\x04": "xlsx", b"PAR1": "parquet", b"\xd0\xcf\x11\xe0": "xls"}


@dataclass(frozen=True)
class Input:
    """One table to read, and the name that its source gets unless that name is taken."""

    name: str
    # The absolute path. None for input that cannot be read again, such as a pipe.
    location: str | None = None
    # One of these three is set, or none for a query.
    path: Path | None = None
    files: Sequence[File] | None = None
    objects: Iterable[Any] | None = None
    # For a table that was found in a folder or archive: the input with that folder's documents.
    within: Input | None = None
    file_name: str | None = None


@contextmanager
def inputs_of(
    sources: Sequence[Source], options: IngestOptions, progress: Progress
) -> Iterator[list[Input]]:
    """Yields the inputs that the sources contain, with a folder's tables before its documents.

    Archives stay unpacked until the context ends.
    """
    if options.query:
        # Distinct for each query, so that one never prunes the documents of another.
        digest = hashlib.sha256(" ".join(options.query.split()).encode()).hexdigest()
        yield [Input(options.source or f"query-{digest[:8]}")]
        return
    locations = {
        folders.location_of(source) for source in sources if isinstance(source, str | os.PathLike)
    }
    # If two files have the same name, names include their folders, or one could prune the other's documents.
    root = (
        os.path.commonpath(locations)
        if len({Path(path).name for path in locations}) < len(locations)
        else None
    )
    with ExitStack() as stack:
        inputs = []
        for source in sources:
            if not isinstance(source, str | os.PathLike):
                inputs.append(Input(options.source or "python", objects=source))
            elif source == "-":
                inputs.append(Input(options.source or "stdin", path=Path("-")))
            else:
                location = Path(folders.location_of(source))
                name = folders.plain_name(location.relative_to(root or location.parent).as_posix())
                with _reading(source):
                    inputs += _inputs_at(
                        Path(source).expanduser(), options.source or name, options, progress, stack
                    )
        # A file that was named twice, or also lies in a named folder, is read once.
        distinct = {
            source.location or number: source
            for number, source in reversed(list(enumerate(inputs)))
        }
        yield [
            source
            for source in inputs
            if not source.location or distinct[source.location] is source
        ]


def _inputs_at(
    path: Path, name: str, options: IngestOptions, progress: Progress, stack: ExitStack
) -> list[Input]:
    location, suffix = folders.location_of(path), path.suffix.lower()
    if suffix == ".zip" and not path.is_dir():
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        folders.unpack(path, folder)
        return _inputs_among(
            list(folders.files_in(Path(folder), location)), name, location, options, progress
        )
    if path.is_dir():
        return _inputs_among(
            list(folders.files_in(path, location)), name, location, options, progress
        )
    if (
        suffix in documents.SUFFIXES
        and suffix != ".txt"
        and path.exists()
        and not options.input_format
    ):
        return [Input(name, location, files=[File(path, folders.plain_name(path.name), location)])]
    is_stream = not path.is_file() or location in ("/dev/stdin", "/dev/fd/0")
    return [Input(name, None if is_stream else location, path)]


def _inputs_among(
    files: list[File], name: str, location: str, options: IngestOptions, progress: Progress
) -> list[Input]:
    def is_table(file: File) -> bool:
        kind = _kind_by_name(file.path)
        return (
            file.path.is_file()
            and kind in FORMATS
            and (kind != "txt" or bool(options.input_format))
        )

    document_files = [
        file
        for file in files
        if file.path.suffix.lower() in documents.SUFFIXES and not is_table(file)
    ]
    folder = Input(name, location, files=document_files)
    tables = [
        Input(
            options.source or file.name,
            file.location,
            file.path,
            within=folder,
            file_name=file.name,
        )
        for file in filter(is_table, files)
    ]
    if not tables and not document_files:
        raise StoreError(
            f"{name} has no file of a kind that store reads.",
            "Name other files one by one, with --input-format.",
        )
    if others := len(files) - len(tables) - len(document_files):
        progress.message(
            f"{name}: left out {others:,} files of other kinds, archives or linked folders."
        )
    return [*tables, folder]


@contextmanager
def open_input(
    source: Input,
    options: IngestOptions,
    progress: Progress,
    default_database: Callable[[], str] = str,
) -> Iterator[Table]:
    """Opens an input as a table. `default_database` gives the URL for a query if the options name none."""
    if source.files is not None:
        yield documents.read_documents(source.files, options, progress)
    elif source.objects is not None:
        yield frames.read_objects(source.objects)
    elif source.path:
        shown = source.file_name or (
            "standard input" if str(source.path) == "-" else str(source.path)
        )
        with ExitStack() as files:
            with _reading(shown):
                table = _open_file(source.path, shown, options, progress, files)
            table.records = _guarded(table.records, shown)
            table.may_be_garbled = not options.encoding
            yield table
    else:
        from store.readers.query import read_query

        url = options.source_db or os.environ.get("STORE_SOURCE_DATABASE_URL")
        with read_query(
            checked_url(url) if url else default_database(), options.query or ""
        ) as table:
            yield table


@contextmanager
def _reading(path: object) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise StoreError(f"There is no file {path}.", "Check the path.") from None
    except (OSError, EOFError, zlib.error, ValueError, KeyError, SyntaxError, BadZipFile) as error:
        reason = getattr(error, "strerror", None) or error
        raise StoreError(f"{path} cannot be read: {reason}. Nothing was stored.") from error


def _guarded(records: Iterator[Record | Reject], path: object) -> Iterator[Record | Reject]:
    with _reading(path):
        yield from records


def _kind_by_name(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix[1:]


def _open_file(
    path: Path, name: str, options: IngestOptions, progress: Progress, files: ExitStack
) -> Table:
    file: IO[bytes] = sys.stdin.buffer if str(path) == "-" else files.enter_context(path.open("rb"))
    if str(path) == "-" or not file.seekable():
        copy = files.enter_context(tempfile.TemporaryFile())
        shutil.copyfileobj(file, copy)
        file = copy
        file.seek(0)
    start = file.read(500)
    file.seek(0)
    if start.startswith(b"\x1f\x8b"):
        file = cast(IO[bytes], files.enter_context(gzip.GzipFile(fileobj=file, mode="rb")))

    kind_by_signature = (
        "ods" if b"opendocument.spreadsheet" in start[:100] else _SIGNATURES.get(start[:4])
    )
    kind_by_name = _kind_by_name(path)
    kind = (
        options.input_format
        or kind_by_signature
        or (kind_by_name if kind_by_name in FORMATS else options.usual_format or kind_by_name)
    )
    if options.input_format:
        require_choice("--input-format", kind, FORMATS)
    elif (kind and kind not in FORMATS) or kind_by_name in ("doc", "msg", "odt", "pptx"):
        raise StoreError(
            f"{name} is not a kind of file that store reads.",
            "Save it as CSV, xlsx, Parquet, docx or eml, "
            f"or name its format with --input-format: {', '.join(FORMATS)}.",
        )
    if kind == "parquet":
        return frames.read_parquet(file)
    if kind == "mbox" or (not kind and SEPARATOR.match(start)):
        return read_mbox(file)
    if kind in ("xlsx", "ods") or (kind == "xls" and kind_by_signature):
        sheets = workbook.xlsx_sheets(file) if kind == "xlsx" else workbook.calamine_sheets(file)
        return workbook.read_workbook(sheets, name, options, progress)
    return _read_text(decoded(file, name, options, progress), name, kind, options, progress)


def _read_text(
    text: IO[str], name: str, kind: str, options: IngestOptions, progress: Progress
) -> Table:
    start = text.read(10_000).lstrip()
    text.seek(0)
    if kind == "xls" and start.startswith("<"):
        markup = text.read(LONGEST_LINE)
        if len(markup) == LONGEST_LINE or "urn:schemas-microsoft-com:office:spreadsheet" in start:
            raise ValueError(
                "it is XML, or over 40 MB of HTML, rather than a workbook; save it as xlsx"
            )
        return workbook.read_workbook(workbook.html_sheets(markup), name, options, progress)
    kind = kind or _kind_by_content(start, options)
    if kind == "txt":
        return read_lines(text)
    if kind in ("csv", "tsv", "xls"):  # many programs give tab-separated text the name .xls
        return read_delimited(text, options)
    return read_json(text, name, options, by_line=kind != "json")


def _kind_by_content(start: str, options: IngestOptions) -> str:
    if "".join(start[:100].split()).startswith(('{"', "[{", '["')):
        return "jsonl"
    cells = start.partition("\n")[0].translate(str.maketrans(';\t|"', ",,, ")).split(",")
    # A source of plain lines has "text" stored as its column, so that name is no sign of CSV.
    has_columns = set(listed(options.text)) - {"text"} or any(
        role_of(cell, options) for cell in cells
    )
    return "csv" if has_columns else "txt"
