"""Decides which column is the text, the id and the date."""

from collections.abc import Sequence, Set
from dataclasses import dataclass

from store.errors import StoreError
from store.readers import guessing
from store.readers.column_names import find_column
from store.readers.options import IngestOptions, listed
from store.readers.table import Record, Table

_ROWS_SAMPLED = 200  # as many as name the fields of a JSON file
EXPORTED = ("id", "text", "created_at", "source", "label", "topic_id", "topic", "metadata")


@dataclass(frozen=True)
class Columns:
    text: tuple[str, ...]
    id: str | None
    date: str | None
    label: str | None
    vector: str | None
    excluded: tuple[str, ...]
    # Written by `store export`: the source, label and metadata are restored as they were.
    is_export: bool
    # Remembered columns that this table need not have.
    may_lack: Set[str | None]
    # Where there is no date column: those that hold dates, each with a value.
    date_candidates: tuple[str, ...]

    def describe(self) -> str:
        roles = {"text": " + ".join(self.text), "id": self.id or "(made from the content)"}
        optional = {"date": self.date or "(none)", "label": self.label, "vector": self.vector}
        return ", ".join(f"{role} = {name}" for role, name in (roles | optional).items() if name)


def unknown_column(source: str, name: str, columns: Sequence[str]) -> StoreError:
    return StoreError(f"{source} has no column '{name}'. Its columns are: {_listing(columns)}.")


def _listing(columns: Sequence[str]) -> str:
    return ", ".join(column[:60] for column in columns[:60])


def choose_columns(
    source: str,
    table: Table,
    options: IngestOptions,
    *,
    never_guessed: Set[str] = frozenset(),
    may_lack: Set[str | None] = frozenset(),
) -> Columns:
    """An option that is the empty string says that there is no such column."""
    columns = table.columns

    def named(name: str | None, *, may_follow: bool = not table.has_fixed_columns) -> str | None:
        found = name and find_column(name, columns)
        if name and not found and not may_follow and name not in may_lack:
            raise unknown_column(source, name, columns)
        return found or name or None

    text = tuple(named(name, may_follow=False) or name for name in listed(options.text))
    excluded = tuple(named(name) or name for name in listed(options.exclude) if name)
    id_, date, label, vector = map(named, (options.id, options.date, options.label, options.vector))
    is_export = {name.partition(".")[0] for name in columns} - {"embedding"} == set(EXPORTED)
    if is_export:
        text, label = text or ("text",), label or "label"
    records = [record for record in table.peek(_ROWS_SAMPLED) if isinstance(record, Record)]
    taken = {*text, *excluded, id_, date, label, vector}
    unused = guessing.sample_columns([name for name in columns if name not in taken], records)
    free = [column for column in unused if column.name not in never_guessed]
    id_ = None if options.no_id else id_ or guessing.guess_id(free)
    if options.date is None:
        date = guessing.guess_date([column for column in free if column.name != id_])
    free = [column for column in free if column.name not in (id_, date)]
    text = text or guessing.guess_text(free)
    if not text and (not vector or any(column.has_words for column in free)):
        raise _no_text(
            source,
            columns,
            [column for column in unused if column.has_words and column.name != id_],
        )
    others = (
        []
        if date or is_export
        else guessing.date_candidates([column for column in unused if column.name != id_])
    )
    return Columns(
        text, id_, date, label, vector, excluded, is_export, may_lack, tuple(map(str, others))
    )


def _no_text(source: str, columns: Sequence[str], worded: list[guessing.Column]) -> StoreError:
    if not worded:
        return StoreError(
            f"{source} has no text column. Its columns are: {_listing(columns)}.",
            "If one of them is the text after all, name it with --text.",
        )
    likely = [column for column in worded if column.is_free_text] or worded
    return StoreError(
        f"Which column of {source} holds the text? It could be {' or '.join(map(str, likely[:8]))}.",
        f"Name it with --text, repeated to join several. Its columns are: {_listing(columns)}.",
    )
