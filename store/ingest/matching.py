"""Finds the stored document that a row without an id stands for.

Rows and documents of one source are paired by one key after another, from the strictest to the
loosest. Where several share a key, the first row is paired with the oldest document.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from store.db import blocking
from store.db.collections import Collection
from store.db.transaction import Transaction
from store.ingest.origin import Origin

# The source's documents that are not paired yet. One whose id came from a column counts only if the
# source no longer has an id column.
_DOCUMENTS = """
    from document_rows d
    where (collection_id, source) = (%(c)s, %(source)s) and starts_with(id, %(prefix)s)
      and (%(has_lost_ids)s or row_hash is not null or id ~ '[0-9a-f]{16}-[0-9]+$')
      and not exists (select from matches m where m.id = d.id)
      and not exists (select from incoming i where i.id = d.id and not i.is_id_made)
"""
# The input's rows without an id that are not paired yet.
_ROWS = """
    from incoming i
    where input = %(input)s and is_id_made
      and not exists (select from matches m where m.position = i.position)
"""
_PAIR = """
    insert into matches
    select position, id
    from (select position, key, row_number() over (partition by key order by position) as occurrence
          from (select position, {row_key} as key {rows}) keyed where key is not null) given
    join (select id, key, row_number() over (partition by key order by seq) as occurrence
          from (select id, seq, {document_key} as key {documents}) keyed where key is not null) stored
    using (key, occurrence)
"""
# A blocked row is paired with a NULL id, so that it cannot take over a document with the same text.
_SET_BLOCKED_ROWS_APART = f"""
    insert into matches
    select distinct position, null
    from (select *, row_number() over (partition by id order by position) as occurrence
          from incoming where input = %(input)s and is_id_made) i,
    lateral (select convert_to(kind || other || '-' || occurrence, 'UTF8')
             from unnest(other_ids) other, unnest(%(kinds)s::text[]) kind
             union all
             select {blocking.CELL_KEY} from jsonb_each_text(metadata::jsonb) where %(is_whole)s) marks (mark)
    join blocked_ids b on (b.collection_id, b.id_hash) = (%(c)s, sha256(mark))
    where exists (select from blocked_ids where collection_id = %(c)s)
      and not exists (select from matches m where m.position = i.position)
"""
# Counts the texts that occur exactly once on each side, which is unlikely to be a coincidence.
_UNIQUE_TEXTS = """
    select count(*) from (select {text} as text_hash {rows} group by 1 having count(*) = 1) given
    join (select text_hash {documents} group by 1 having count(*) = 1) stored using (text_hash)
"""
_TEXT_AND_DATE = "text_hash::text || created_at::text"
# Whether an equal text and date identify a row. Two people may write "Thanks" on the same day, but
# hardly at the same moment, and hardly the same whole sentence.
_IS_DISTINCTIVE = "created_at::time <> '00:00' or octet_length(text) >= 40"


class _Key(NamedTuple):
    """The SQL expressions of a pairing key, for a row and for a document. NULL pairs with nothing."""

    row_key: str
    document_key: str


def match_rows(transaction: Transaction, collection: Collection, origins: list[Origin]) -> None:
    """Fills the temporary table `matches` with the position and stored id of rows of `incoming`.

    The id is NULL for a row that is blocked.
    """
    transaction.execute("create temporary table matches (position bigint, id text) on commit drop")
    for number in transaction.column(
        "select distinct input from incoming where is_id_made order by 1"
    ):
        _Matcher(transaction, collection, origins[number], number).run()


class _Matcher:
    """Pairs the rows of one input with the documents of its source."""

    def __init__(
        self, transaction: Transaction, collection: Collection, origin: Origin, number: int
    ) -> None:
        self._transaction, self._origin = transaction, origin
        self._values: dict[str, Any] = {
            "c": collection.id,
            "source": origin.name,
            "input": number,
            "prefix": origin.id_prefix,
            "has_lost_ids": bool(origin.earlier.get("id")) and not origin.columns.id,
            "date": origin.columns.date or "",
            "moved": _moved_columns(origin),
            "is_whole": origin.is_whole,
            # Formats 1 and 2 blocked a made id without a prefix.
            "kinds": ["", blocking.AS_MADE_ID] if origin.is_whole else [""],
        }
        self._row_count, self._document_count = (
            self._value(f"select count(*) {side}") for side in (_ROWS, _DOCUMENTS)
        )
        self._matched = 0

    def _value(self, statement: str) -> int:
        return int(self._transaction.value(statement, **self._values))

    def run(self) -> None:
        self._pair(iter([_Key("content_hash", "content_hash"), _Key("row_hash", "row_hash")]))
        self._row_count -= self._transaction.execute(_SET_BLOCKED_ROWS_APART, **self._values)
        self._pair(self._looser_keys())

    def _pair(self, keys: Iterator[_Key]) -> None:
        while self._matched < min(self._row_count, self._document_count) and (
            key := next(keys, None)
        ):
            statement = _PAIR.format(rows=_ROWS, documents=_DOCUMENTS, **key._asdict())
            self._matched += self._transaction.execute(statement, **self._values)
            self._transaction.execute("analyze matches")

    def _looser_keys(self) -> Iterator[_Key]:
        """Yields the keys for rows that differ from their documents, strictest first."""
        origin = self._origin
        texts = ["text_hash", *(["former_text_hash"] if origin.former_text else [])]
        date = "coalesce(created_at::text, '')"
        for text in texts:
            # Hashes of the metadata, without the columns that were added, removed or given another
            # role.
            metadata_hash, dateless_hash = (
                "md5((metadata::jsonb - %(moved)s::text[])::text)",
                "md5((metadata::jsonb - %(moved)s::text[] - %(date)s::text)::text)",
            )
            yield _Key(
                f"{text}::text || {metadata_hash} || {date}",
                f"text_hash::text || {metadata_hash} || {date}",
            )
            yield _Key(
                f"{text}::text || {dateless_hash} || typed_date",
                f"text_hash::text || {dateless_hash} || trim(metadata ->> %(date)s::text)",
            )
        if not origin.is_whole:
            return
        for text in texts:
            yield _Key(
                f"{text}::text || created_at::text",
                f"case when {_IS_DISTINCTIVE} then {_TEXT_AND_DATE} end",
            )
        if not self._is_new_export_of_same_rows(texts):
            return
        is_redated = (origin.columns.date, origin.options.date_format) != (
            origin.earlier.get("date") or None,
            origin.earlier.get("date_format"),
        )
        for text in texts:
            yield _Key(f"{text}::text || created_at::text", _TEXT_AND_DATE)
            yield _Key(text, "case when created_at is null then text_hash end")
            yield _Key(
                text if is_redated else f"case when created_at is null then {text} end", "text_hash"
            )

    def _is_new_export_of_same_rows(self, texts: list[str]) -> bool:
        """Whether most rows are recognised, or --prune says that the file replaces the source.

        Otherwise the file holds other rows, and an equal text, such as "Thanks", is a coincidence.
        """
        unique = max(
            self._value(_UNIQUE_TEXTS.format(text=text, rows=_ROWS, documents=_DOCUMENTS))
            for text in texts
        )
        return self._origin.options.prune or 2 * (self._matched + unique) > min(
            self._row_count, self._document_count
        )


def _moved_columns(origin: Origin) -> list[str]:
    """The columns that may be in a row's metadata but not in its document's, or the reverse."""
    columns = origin.columns
    moved = {*columns.excluded, columns.label}
    if origin.is_whole and origin.earlier_header is not None:
        moved |= {
            *columns.text,
            *origin.former_text,
            *set(origin.header) ^ set(origin.earlier_header),
        }
        moved |= {origin.earlier.get(role) for role in ("id", "label")}
        if origin.earlier.get("date") != columns.date:
            moved.add(origin.earlier.get("date"))
    return sorted(filter(None, moved))
