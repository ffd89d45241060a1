"""Decides which column is the text, the id and the date."""

import re
import unicodedata
from collections.abc import Sequence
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
_KNOWN = {
    name for ranks in (_TEXT_RANKS, _ID_RANKS, _DATE_RANKS) for rank in ranks for name in rank
}
EXPORTED = ("id", "text", "created_at", "source", "label", "topic_id", "topic", "metadata")


def _plain(name: str) -> str:
    return re.sub(r"[\s_\-\ufeff]", "", unicodedata.normalize("NFKC", name)).casefold()


def is_text_name(name: str, options: IngestOptions) -> bool:
    wanted = [map(_plain, listed(options.text))] if options.text else _TEXT_RANKS
    return any(_plain(name) in rank for rank in wanted)


def is_id_name(name: str) -> bool:
    return any(_plain(name) in rank for rank in _ID_RANKS)


def is_date_name(name: str) -> bool:
    return any(_plain(name) in rank for rank in _DATE_RANKS)


def is_column_name(name: str, options: IngestOptions) -> bool:
    given = (*listed(options.text), options.id, options.date, options.label, options.vector)
    return len(name) < 200 and _plain(name) in _KNOWN.union(map(_plain, filter(None, given)))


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

    def describe(self) -> str:
        roles = {"text": " + ".join(self.text), "id": self.id or "(made from the content)"}
        optional = {"date": self.date, "label": self.label, "vector": self.vector}
        return ", ".join(f"{role} = {name}" for role, name in (roles | optional).items() if name)


def unknown_column(source: str, name: str, columns: Sequence[str]) -> StoreError:
    return StoreError(f"{source} has no column '{name}'. Its columns are: {_listing(columns)}.")


def _listing(columns: Sequence[str]) -> str:
    return ", ".join(column[:60] for column in columns[:60])


def choose_columns(
    source: str, columns: Sequence[str], options: IngestOptions, *, more_may_follow: bool
) -> Columns:
    def named(name: str | None, *, may_follow: bool = more_may_follow) -> str | None:
        if name is None or name in columns:
            return name
        alike = [column for column in columns if _plain(column) == _plain(name)]
        if len(alike) != 1 and not may_follow:
            raise unknown_column(source, name, columns)
        return alike[0] if len(alike) == 1 else name

    text = tuple(named(name, may_follow=False) or name for name in listed(options.text))
    excluded = tuple(named(name) or name for name in listed(options.exclude))
    id_, date, label, vector = map(named, (options.id, options.date, options.label, options.vector))
    free = [name for name in columns if name not in (*text, *excluded, id_, date, label, vector)]

    def obvious(ranks: Sequence[Sequence[str]]) -> str | None:
        for rank in ranks:
            if found := [name for name in free if _plain(name) in rank]:
                return found[0] if len(found) == 1 else None
        return None

    id_ = None if options.no_id else id_ or obvious(_ID_RANKS)
    date = date or obvious(_DATE_RANKS)
    if not text:
        others = [name for name in free if name not in (id_, date)]
        found = obvious(_TEXT_RANKS) or (others[0] if len(others) == 1 else None)
        if found is None and (others or not vector):
            raise StoreError(
                f"Which column of {source} holds the text? Name it with --text, repeated to join "
                f"several. Its columns are: {_listing(columns)}."
            )
        text = (found,) if found else ()
    is_export = {name.partition(".")[0] for name in columns} - {"embedding"} == set(EXPORTED)
    return Columns(
        text, id_, date, label or ("label" if is_export else None), vector, excluded, is_export
    )
