"""Decides which column is the text, the id and the date."""

from collections.abc import Container, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from store.errors import StoreError
from store.readers import guessing
from store.readers.column_names import (
    DATE_RANKS,
    MAIN_BODIES,
    find_column,
    is_body,
    is_conversation,
    is_title,
    plain,
    role_of,
)
from store.readers.conversations import customer_text, speaker_list, turns_of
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
    # Columns from the source's earlier ingests that this table need not have.
    may_lack: Set[str | None]
    # If no date column was chosen: the columns that hold dates, each with an example value.
    date_candidates: tuple[str, ...]
    # Whether the roles that are still empty are filled for each row, by `columns_of_row`.
    is_by_row: bool = False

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
    """Returns each column's role, from the options or else by guessing.

    An option that is the empty string means that there is no such column.
    """
    columns = table.columns

    def named(
        name: str | None, *, may_appear_later: bool = not table.has_fixed_columns
    ) -> str | None:
        match = name and find_column(name, columns)
        if name and not match and not may_appear_later and name not in may_lack:
            raise unknown_column(source, name, columns)
        return match or name or None

    text = tuple(named(name, may_appear_later=False) or name for name in listed(options.text))
    excluded = tuple(named(name) or name for name in listed(options.exclude) if name)
    id_, date, label, vector = map(named, (options.id, options.date, options.label, options.vector))
    is_export = {name.partition(".")[0] for name in columns} - {"embedding"} == set(EXPORTED)
    if is_export:
        text, label = text or ("text",), label or "label"
    elif table.is_from_program:
        return Columns(
            text, id_, date, label, vector, excluded, False, may_lack, (), is_by_row=True
        )
    records = [record for record in table.peek(_ROWS_SAMPLED) if isinstance(record, Record)]
    if table.has_header and not text:
        _require_header(source, guessing.sample_columns(columns, records), options)
    taken = {*text, *excluded, id_, date, label, vector}
    unused = guessing.sample_columns([name for name in columns if name not in taken], records)
    guessable = [column for column in unused if column.name not in never_guessed]
    id_ = None if options.no_id else id_ or guessing.guess_id(guessable)
    if options.date is None:
        date = guessing.guess_date([column for column in guessable if column.name != id_])
    guessable = [column for column in guessable if column.name not in (id_, date)]
    with_turns = [column.name for column in guessable if column.has_turns]
    flat = [column for column in guessable if not column.has_turns]
    text = text or _with_conversation(guessing.guess_text(flat), with_turns)
    if not text and (not vector or any(column.has_words for column in guessable)):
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


def _require_header(
    source: str, columns: Sequence[guessing.Column], options: IngestOptions
) -> None:
    if not any(role_of(column.name, options) for column in columns) and guessing.is_data_row(
        columns
    ):
        raise StoreError(
            f"{source} seems to have no header: its first row reads as data ({_listing([c.name for c in columns])}).",
            "Give --no-header to store that row too. If it is the header, name the text column with --text.",
        )


def columns_of_row(
    given: Columns, options: IngestOptions, values: Mapping[str, Any], never_guessed: Set[str]
) -> Columns:
    """Fills the empty roles from the names of one row's fields. Raises ValueError if the text is unclear.

    A program sends its rows in any grouping, so the choice must not depend on other rows. Only `id`
    is taken as the id, because many rows may share a field such as `ticket_id`.
    """
    taken = {*given.text, *given.excluded, given.id, given.date, given.label, given.vector}
    guessable = [name for name in values if name not in taken and name not in never_guessed]
    ids, dates = (_best_named(guessable, ranks) for ranks in ([["id"]], DATE_RANKS))
    text = given.text or _text_fields({name: values[name] for name in guessable})
    if not text and not given.vector:
        raise ValueError("it has no field such as 'text' or 'body'; name the text with --text")
    return replace(
        given,
        text=text,
        id=None if options.no_id else given.id or min(ids, default=None),
        date=min(dates, default=None) if options.date is None else given.date,
    )


def _best_named(names: Sequence[str], ranks: Iterable[Container[str]]) -> list[str]:
    """Returns the names that are in the first of `ranks` that contains any of them."""
    return next(filter(None, ([n for n in names if plain(n) in rank] for rank in ranks)), [])


def _text_fields(values: Mapping[str, Any]) -> tuple[str, ...]:
    with_turns = [name for name, value in values.items() if turns_of(value)]
    flat = _flat_text_fields(
        {name: value for name, value in values.items() if name not in with_turns}
    )
    return _with_conversation(flat, with_turns)


def _with_conversation(flat: tuple[str, ...], with_turns: Sequence[str]) -> tuple[str, ...]:
    """Chooses between the flat columns that would be the text, and the columns that hold turns.

    Beside a conversation, free text is a reply or a summary, unless it is called the text or the body.
    """
    named = [name for name in with_turns if is_conversation(name)]
    candidates = named or ([] if flat else with_turns)
    if len(candidates) != 1 or any(plain(name) in {"text", *MAIN_BODIES} for name in flat):
        return flat
    return (*(name for name in flat if is_title(name) and plain(name) != "summary"), *candidates)


def require_speakers(source: str, table: Table, columns: Columns, speakers: Sequence[str]) -> None:
    """Asks who the customer is, if the first conversations do not show it or `speakers` are in none of them."""
    records = [record for record in table.peek(_ROWS_SAMPLED) if isinstance(record, Record)]
    cells = (record.values.get(name) for record in records for name in columns.text)
    conversations = list(filter(None, map(turns_of, cells)))
    if speakers and records and not conversations:
        raise StoreError(
            f"--speaker is for conversations, and the text of {source} has no list of turns."
        )
    everyone = [turn for turns in conversations for turn in turns]
    names = {name.casefold() for turn in everyone for name in turn.names}
    with suppress(ValueError):
        texts = [customer_text(turns, speakers) for turns in conversations]
        if not texts or (
            any(texts)
            and (not speakers or any(s.removeprefix("!").casefold() in names for s in speakers))
        ):
            return
    raise StoreError(
        f"Who is the customer in {source}? It could be {speaker_list(everyone)}.",
        "Name them with --speaker NAME, or everyone but an agent with --speaker '!NAME'. Both can be repeated.",
    )


def _flat_text_fields(values: Mapping[str, Any]) -> tuple[str, ...]:
    # A field such as "comments" may hold a count or a list.
    names = [n for n, value in values.items() if isinstance(value, str | None) or n == "text"]
    titles = [name for name in names if is_title(name)]
    bodies = [
        name for name in names if name not in titles and (is_body(name) or plain(name) == "text")
    ]
    bodies = _best_named(bodies, [["text"], MAIN_BODIES]) or bodies
    if len(bodies) > 1:
        raise ValueError(f"its text could be {' or '.join(bodies[:8])}; name it with --text")
    return (*titles, *bodies) if len(titles) == 1 else tuple(bodies)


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
