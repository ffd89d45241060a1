"""Opens a source with the reader for its kind."""

import gzip
import hashlib
import os
import shutil
import sys
import tempfile
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, cast

from store.errors import StoreError, require_choice
from store.progress import Progress
from store.readers import folder
from store.readers.columns import role_of
from store.readers.decoding import decoded
from store.readers.lines import read_lines
from store.readers.options import IngestOptions, listed
from store.readers.table import Record, Reject, Table, table_of_objects
from store.server.url import checked_url

# A path, "-" for standard input, an iterable of dicts or strings, or a data frame.
Source = str | os.PathLike[str] | Iterable[Any]
QUERY: Source = ()
FORMATS = ("csv", "tsv", "jsonl", "ndjson", "json", "txt", "xlsx", "parquet")


def named(sources: Sequence[Source], options: IngestOptions) -> list[tuple[str, Source]]:
    """Files of one name get their folders in front, or one could prune the other's documents."""
    names = [_name(source, options, None) for source in sources]
    paths = [os.path.abspath(source) for source in sources if isinstance(source, str | os.PathLike)]
    if len({Path(path).name for path in paths}) < len(set(paths)):
        names = [_name(source, options, os.path.commonpath(paths)) for source in sources]
    return list(zip(names, sources, strict=True))


def _name(source: Source, options: IngestOptions, root: str | None) -> str:
    if options.source:
        return options.source
    if source is QUERY and options.query:
        # Distinct for each query, so that one never prunes the documents of another.
        return "query-" + hashlib.sha256(" ".join(options.query.split()).encode()).hexdigest()[:8]
    if not isinstance(source, str | os.PathLike):
        return "python"
    path = Path(os.path.abspath(source))
    name = "stdin" if source == "-" else path.relative_to(root or path.parent).as_posix()
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="replace"))


@contextmanager
def open_source(
    source: Source,
    options: IngestOptions,
    progress: Progress,
    own_database: Callable[[], str] = str,
) -> Iterator[Table]:
    """`own_database` gives the URL where a query runs unless the options name another."""
    if source is QUERY and options.query:
        from store.readers.query import read_query

        url = options.source_db or os.environ.get("STORE_SOURCE_DATABASE_URL")
        with read_query(checked_url(url) if url else own_database(), options.query) as table:
            yield table
    elif isinstance(source, str | os.PathLike):
        with ExitStack() as files:
            with _reading(source):
                table = _open_path(progress, Path(source).expanduser(), options, files)
            table.records = _guarded(table.records, source)
            yield table
    else:
        yield table_of_objects(enumerate(_objects(source), 1))


@contextmanager
def _reading(path: object) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise StoreError(f"There is no file {path}.", "Check the path.") from None
    except (OSError, EOFError, zlib.error, ValueError, KeyError, SyntaxError) as error:
        reason = getattr(error, "strerror", None) or error
        raise StoreError(f"{path} cannot be read: {reason}. Nothing was stored.") from error


def _guarded(records: Iterator[Record | Reject], path: object) -> Iterator[Record | Reject]:
    with _reading(path):
        yield from records


def _open_path(progress: Progress, path: Path, options: IngestOptions, files: ExitStack) -> Table:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    is_document = path.suffix.lower() in folder.SUFFIXES and suffix != ".txt" and path.exists()
    if path.is_dir() or (is_document and not options.input_format):
        return folder.read_documents(path, options, progress)
    file: IO[bytes] = sys.stdin.buffer if str(path) == "-" else files.enter_context(path.open("rb"))
    is_stream = str(path) == "-" or not file.seekable()
    if is_stream:
        copy = files.enter_context(tempfile.TemporaryFile())
        shutil.copyfileobj(file, copy)
        file = copy
        file.seek(0)
    signature = file.read(4)
    file.seek(0)
    if signature.startswith(b"\x1f\x8b"):
        file = cast(IO[bytes], files.enter_context(gzip.GzipFile(fileobj=file, mode="rb")))

    kind = options.input_format or {b"PK\x03\x04": "xlsx", b"PAR1": "parquet"}.get(signature)
    kind = kind or suffix[1:]
    if options.input_format:
        require_choice("--input-format", kind, FORMATS)
    elif kind and kind not in FORMATS:
        raise StoreError(
            f"{path} is not a kind of file that store reads.",
            f"Save it as CSV or xlsx, or name its "
            f"format with --input-format: {', '.join(FORMATS)}.",
        )
    return _read(progress, file, "standard input" if str(path) == "-" else str(path), kind, options)


def _read(
    progress: Progress, file: IO[bytes], name: str, kind: str, options: IngestOptions
) -> Table:
    if kind == "parquet":
        from pyarrow.parquet import ParquetFile

        chunks = ParquetFile(file, pre_buffer=False, buffer_size=1 << 20).iter_batches(500)
        return table_of_objects(enumerate(_arrow_rows(chunks), 1))
    if kind == "xlsx":
        from zipfile import BadZipFile

        from store.readers.workbook import read_workbook

        try:
            return read_workbook(file, name, options, progress)
        except (BadZipFile, KeyError) as error:
            raise ValueError("it is not an xlsx workbook, or it has a password") from error
    text = decoded(file, name, options.encoding)
    kind = kind or _kind_by_content(text, options)
    if kind == "txt":
        return read_lines(text)
    if kind in ("csv", "tsv"):
        from store.readers.delimited import read_delimited

        return read_delimited(text, options)
    from store.readers.json_records import read_json

    return read_json(text, name, options, by_line=kind != "json")


def _kind_by_content(text: IO[str], options: IngestOptions) -> str:
    start = text.read(10_000).lstrip()
    text.seek(0)
    if "".join(start[:100].split()).startswith(('{"', "[{", '["')):
        return "jsonl"
    cells = start.partition("\n")[0].translate(str.maketrans(';\t|"', ",,, ")).split(",")
    return (
        "csv"
        if set(listed(options.text)) - {"text"} or any(role_of(cell, options) for cell in cells)
        else "txt"
    )


def _objects(source: Any) -> Iterable[Any]:
    if hasattr(source, "iter_rows"):  # Polars
        return source.iter_rows(named=True)  # type: ignore[no-any-return]
    if hasattr(source, "itertuples"):  # pandas
        frame = source.reset_index() if any(source.index.names) else source
        frame = frame.astype(object).where(frame.notna(), None)
        rows = frame.itertuples(index=False, name=None)
        return (dict(zip(frame.columns, row, strict=True)) for row in rows)
    if hasattr(source, "to_batches"):  # Arrow
        return _arrow_rows(source.to_batches(1000))
    return [source] if isinstance(source, Mapping) else source


def _arrow_rows(chunks: Iterable[Any]) -> Iterator[dict[str, Any]]:
    import pyarrow as pa

    for chunk in chunks:
        # Python's times, like PostgreSQL's, end at microseconds.
        fields = [
            field.with_type(pa.timestamp("us", field.type.tz))
            if pa.types.is_timestamp(field.type)
            else field
            for field in chunk.schema
        ]
        yield from chunk.cast(pa.schema(fields), safe=False).to_pylist()
