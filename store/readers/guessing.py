"""Guesses the text, id and date columns from their names and from the first rows' values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from store.readers import column_names as names
from store.readers.conversations import turns_of
from store.readers.dates import DateColumn
from store.readers.table import Record
from store.readers.values import as_text

_LETTER = re.compile(r"[^\W\d_]|[☀-➿🌀-🫿]")  # an emoji counts, as it can be a whole review
_CODE = re.compile(r"\S+@\S+|https?://\S+|[\w:.#/-]*\d[\w:.#/-]*|true|false", re.I | re.A)
_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]{1,2}|[\u0e00-\u0e7f]{1,4}|[^\s\d]+")
_FREE_TEXT_WORDS = 3  # on average; names and categories have one or two
_MIN_DATE_SHARE = 0.8  # of a date column's values, which allows for some "n/a"
_NEARLY_EMPTY = 0.1  # the share of rows that have a value
_DOMINANT_RATIO = 3  # a column with this many times the words of any other is the text
_VALUES_PARSED = 30  # per column, to see whether it holds dates


@dataclass(frozen=True)
class Column:
    name: str
    # The values that are not blank, and how many rows were looked at.
    values: list[str]
    rows: int
    # Whether it holds conversations, as lists of turns.
    has_turns: bool = False

    @property
    def filled(self) -> float:
        return len(self.values) / max(1, self.rows)

    @property
    def is_unique(self) -> bool:
        return len(set(self.values)) == len(self.values)

    @cached_property
    def date_share(self) -> float:
        """The share of values that are dates. A bare number counts only if the column's name suggests a date."""
        dates, sample = DateColumn("", None), self.values[:_VALUES_PARSED]
        takes_numbers = names.hints_at_date(self.name)
        candidates = (
            v
            for v in sample
            if any(map(str.isdigit, v))
            and (takes_numbers or not re.fullmatch(r"[\d.]+(?<!\.\d\d\.\d{4})", v))
        )
        return sum(dates.parse(value) is not None for value in candidates) / max(1, len(sample))

    @cached_property
    def has_words(self) -> bool:
        worded = sum(
            bool(_LETTER.search(value)) and not _CODE.fullmatch(value) for value in self.values
        )
        return 2 * worded > len(self.values) and self.date_share < _MIN_DATE_SHARE

    @cached_property
    def words(self) -> int:
        return sum(len(_WORD.findall(value)) for value in self.values)

    @property
    def is_free_text(self) -> bool:
        return self.words >= _FREE_TEXT_WORDS * len(self.values) and self.has_words

    def __str__(self) -> str:
        shown = " ".join(max(self.values[:5], key=len, default="").split())
        return f"{self.name[:60]} ('{shown[:50]}{'…' if len(shown) > 50 else ''}')"


def sample_columns(columns: Sequence[str], records: Sequence[Record]) -> list[Column]:
    def cell(record: Record, name: str) -> str:
        value = record.values.get(name)
        is_structure = isinstance(value, dict | list) and not all(
            isinstance(item, str) for item in value
        )
        return (
            "" if is_structure or getattr(value, "ndim", False) else as_text(value)[:1000].strip()
        )

    return [
        Column(
            name,
            [value for record in records if (value := cell(record, name))],
            len(records),
            any(turns_of(record.values.get(name)) for record in records),
        )
        for name in columns
    ]


def is_data_row(columns: Sequence[Column]) -> bool:
    """Whether the columns' names read like the values below them, as in a file without a header."""
    if [column.name for column in columns] == [str(number) for number in range(len(columns))]:
        return False  # as pandas names them

    def is_like_values(column: Column) -> bool:
        heading = Column(column.name, [column.name], 1)
        if heading.has_words:
            # A survey's question is a sentence too, but ends as a question or a prompt.
            is_sentence = heading.is_free_text and not column.name.endswith(("?", ":"))
            return column.name in column.values or (is_sentence and len(columns) == 1)
        return bool(column.values) and not column.has_words and any(map(str.isdigit, column.name))

    # Names such as Q1 and Q2 are codes, but usual in a survey's header.
    return any(
        is_like_values(column)
        for column in columns
        if not re.fullmatch(r"[^\W\d]+_?\d\d?", column.name)
    )


def guess_id(columns: Sequence[Column]) -> str | None:
    """Returns the name of the id column, or None.

    A column with repeated values is taken only if no candidate is unique. The ingest then checks those rows.
    """
    candidates = [
        matching[0]
        for rank in names.ID_RANKS
        if len(matching := [column for column in columns if names.plain(column.name) in rank]) == 1
    ]
    candidates += [
        column for column in columns if names.is_rare_id(column.name) and column.is_unique
    ]
    return next(
        (column.name for column in sorted(candidates, key=lambda column: not column.is_unique)),
        None,
    )


def date_candidates(columns: Sequence[Column]) -> list[Column]:
    return [column for column in columns if column.date_share >= _MIN_DATE_SHARE]


def guess_date(columns: Sequence[Column]) -> str | None:
    named = [
        matching[0]
        for rank in names.DATE_RANKS
        if len(matching := [c for c in columns if names.plain(c.name) in rank]) == 1
    ]
    if readable := next((column for column in named if column.date_share), None):
        return readable.name
    candidates = [column for column in date_candidates(columns) if column.filled > _NEARLY_EMPTY]
    best = max([0, *(names.date_preference(column.name) for column in candidates)])
    preferred = [column for column in candidates if names.date_preference(column.name) == best]
    # A column with the usual name is taken even if unreadable, so that its dates are counted and shown.
    return next((column.name for column in (preferred if len(preferred) == 1 else named)), None)


def guess_text(columns: Sequence[Column]) -> tuple[str, ...]:
    """Returns the names of the title column, if there is one, and the body column. Empty if that is unclear."""
    titles = [c for c in columns if names.is_title(c.name) and c.has_words and _may_be_title(c)]
    title = titles[0] if len(titles) == 1 else None
    body = _body([column for column in columns if column is not title], has_title=bool(title))
    return tuple(column.name for column in (title, *body) if column) if len(body) < 2 else ()


def _may_be_title(column: Column) -> bool:
    """Whether the values look like titles. A "title" may also be Mr or Ms, and a "subject" a category."""
    is_varied = 2 * len(set(column.values)) > len(column.values)
    return column.is_free_text or (
        is_varied and sum(map(len, column.values)) > 4 * len(column.values)
    )


def _body(columns: Sequence[Column], *, has_title: bool) -> list[Column]:
    """Returns the columns that could be the body: one if it is clear, and otherwise none or several."""
    free_text = [column for column in columns if column.is_free_text]
    # A "comment" column is the text even if it holds only "ok" or "👍", but not if it holds a count.
    named = [
        c
        for c in columns
        if names.plain(c.name) == "text"
        or (names.is_body(c.name) and (c.has_words or not c.values))
    ]
    filled = [column for column in named if column.filled > _NEARLY_EMPTY]
    if not filled and any(column.filled > 0.5 for column in free_text) and not has_title:
        named = []
    named = filled or named
    preferences = (
        lambda column: names.plain(column.name) == "text",
        lambda column: has_title and names.plain(column.name) in names.MAIN_BODIES,
        lambda column: column.is_free_text,
    )
    for is_preferred in preferences:
        named = list(filter(is_preferred, named)) or named
    if named:
        # Where a fuller column has different sentences in each row, the named one may be an afterthought.
        rivals = [
            c for c in free_text if c.is_unique and c.filled > 2 * max(one.filled for one in named)
        ]
        return named if has_title or names.plain(named[0].name) == "text" else [*named, *rivals]
    free_text.sort(key=lambda column: -column.words)
    if free_text or has_title:
        return (
            free_text[:1]
            if len(free_text) < 2 or free_text[0].words >= _DOMINANT_RATIO * free_text[1].words
            else free_text
        )
    return [column for column in columns if column.has_words]
