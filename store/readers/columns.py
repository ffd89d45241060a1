"""Decides which column is the text, the id and the date."""

import re
import unicodedata
from collections.abc import Sequence, Set
from dataclasses import dataclass

from store.errors import StoreError
from store.readers.options import IngestOptions, listed

_THINGS = (
    "ticket issue document doc review feedback message comment tweet case response post".split()
)
_TEXT = """body content message description comment comments review feedback summary question query
    sentence document complaint fulltext 내용 본문 텍스트 리뷰 문의내용 टिप्पणी विवरण पाठ संदेश""".split()
_TEXT += [thing + part for thing in _THINGS for part in ("text", "body", "description")]
# In order of preference. Two columns of one rank are ambiguous.
_TEXT_RANKS = (["text"], _TEXT, ["title", "subject", "제목"])
_ID_RANKS = (
    ["id"],
    *([thing + part] for thing in _THINGS for part in ("id", "key", "number", "no")),
    ["uuid", "guid", "번호"],
)
_DATE_RANKS = (
    [
        "createdat",
        "created",
        "createdon",
        "createddate",
        "datecreated",
        "creationdate",
        "createdtime",
    ],
    ["date", "timestamp", "datetime", "날짜", "작성일", "등록일", "दिनांक", "तारीख"],
    ["submittedat", "submitted", "openedat", "opened", "receivedat", "datereceived", "publishedat"],
)
_LONGEST_NAME = 200  # a longer cell is data
EXPORTED = ("id", "text", "created_at", "source", "label", "topic_id", "topic", "metadata")


def _plain(name: str) -> str:
    return re.sub(r"[\s_\-\ufeff]", "", unicodedata.normalize("NFKC", name)).casefold()


def role_of(name: str, options: IngestOptions) -> str | None:
    """What a column of this name would be taken for: text, id, date, or other if an option names it."""
    plain = _plain(name) if len(name) < _LONGEST_NAME else ""
    text_ranks = [list(map(_plain, listed(options.text)))] if options.text else _TEXT_RANKS
    for role, ranks in (("text", text_ranks), ("id", _ID_RANKS), ("date", _DATE_RANKS)):
        if any(plain in rank for rank in ranks):
            return role
    named = (options.id, options.date, options.label, options.vector)
    return "other" if plain in map(_plain, filter(None, named)) else None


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

    def describe(self) -> str:
        roles = {"text": " + ".join(self.text), "id": self.id or "(made from the content)"}
        optional = {"date": self.date, "label": self.label, "vector": self.vector}
        return ", ".join(f"{role} = {name}" for role, name in (roles | optional).items() if name)


def unknown_column(source: str, name: str, columns: Sequence[str]) -> StoreError:
    return StoreError(f"{source} has no column '{name}'. Its columns are: {_listing(columns)}.")


def _listing(columns: Sequence[str]) -> str:
    return ", ".join(column[:60] for column in columns[:60])


def find_column(name: str, columns: Sequence[str]) -> str | None:
    """The column of this name, or else the only one that differs just in case and spacing."""
    alike = (
        [name]
        if name in columns
        else [column for column in columns if _plain(column) == _plain(name)]
    )
    return alike[0] if len(alike) == 1 else None


def choose_columns(
    source: str,
    columns: Sequence[str],
    options: IngestOptions,
    *,
    more_may_follow: bool,
    never_guessed: Set[str] = frozenset(),
    may_lack: Set[str | None] = frozenset(),
) -> Columns:
    """An option that is the empty string says that there is no such column."""

    def named(name: str | None, *, may_follow: bool = more_may_follow) -> str | None:
        found = name and find_column(name, columns)
        if name and not found and not may_follow and name not in may_lack:
            raise unknown_column(source, name, columns)
        return found or name or None

    text = tuple(named(name, may_follow=False) or name for name in listed(options.text))
    excluded = tuple(named(name) or name for name in listed(options.exclude) if name)
    id_, date, label, vector = map(named, (options.id, options.date, options.label, options.vector))
    free = [
        name
        for name in columns
        if name not in (*text, *excluded, *never_guessed, id_, date, label, vector)
    ]

    def obvious(ranks: Sequence[Sequence[str]]) -> str | None:
        for rank in ranks:
            if found := [name for name in free if _plain(name) in rank]:
                return found[0] if len(found) == 1 else None
        return None

    id_ = None if options.no_id else id_ or obvious(_ID_RANKS)
    date = obvious(_DATE_RANKS) if options.date is None else date
    if not text:
        others = [name for name in free if name not in (id_, date)]
        found = obvious(_TEXT_RANKS) or (others[0] if len(others) == 1 else None)
        if found is None and (others or not vector):
            raise StoreError(
                f"Which column of {source} holds the text?",
                f"Name it with --text, repeated to join "
                f"several. Its columns are: {_listing(columns)}.",
            )
        text = (found,) if found else ()
    is_export = {name.partition(".")[0] for name in columns} - {"embedding"} == set(EXPORTED)
    return Columns(
        text,
        id_,
        date,
        label or ("label" if is_export else None),
        vector,
        excluded,
        is_export,
        may_lack,
    )
