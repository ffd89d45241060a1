"""Rows that could not be read, and erasing those that belong to a deleted document.

A broken row has no certain fields. So both it and a deletion are reduced to match keys, and the row
is erased if they share one. A key is an id, "\\0field\\0value", "\\0value", or "\\1" and the start of a
text. `--block` stores the hashes of the keys.
"""

import csv
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from sqlalchemy import select

from store.db import sources, tables
from store.db.blocking import hashed
from store.db.collections import Collection
from store.db.fields import Comparison
from store.db.sources import StoredSource
from store.db.transaction import Row, Transaction
from store.support.arrays import batches

ERASED = "(erased with a deleted document)"
OPENING = 60  # characters of a text: enough to tell it from others that start with one greeting
_DISTINCTIVE_BYTES = 12  # a shorter value, such as "1" or "no", turns up in unrelated rows
_JSON_FIELD = re.compile(r'"((?:[^"\\]|\\.){1,200})"\s*:\s*(?:"((?:[^"\\]|\\.)*)|([^\s,{}\[\]"]+))')
_JSON_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')


def _is_distinctive(value: str) -> bool:
    return len(value.encode(errors="replace")) >= _DISTINCTIVE_BYTES


def keys_of_deletion(deleted: Sequence[Row], chosen_by: Sequence[Comparison]) -> set[str]:
    """The starts of the deleted texts, and the values of the `=` filters. `erase` adds the ids."""
    keys = {f"\1{row['opening']}" for row in deleted if _is_distinctive(row["opening"])}
    for test in chosen_by:
        for value in filter(None, test.values if test.sign == "=" else ()):
            keys.add(f"\0{test.field.name}\0{value}")
            if _is_distinctive(value):
                keys.add(f"\0{value}")
    return keys


def _keys_of_row(raw: str, source: StoredSource | None) -> set[str]:
    options = (source and source.options) or {}
    header = (source and source.header) or []
    # Where the source's columns were not recorded, the id is taken to be the first.
    fields = list(_fields(raw, header or ["id"]))
    id_column = options.get("id") or ("id" if not header or not options else None)
    prefix = options.get("id_prefix") or ""
    keys = set()
    for name, value in fields:
        # A stray delimiter shifts the cells, so a long id counts wherever it stands.
        if value and (name == id_column or _is_distinctive(value)):
            keys.add(prefix + value)
        keys |= {f"\0{name}\0{value}", f"\0{value}", f"\1{value[:OPENING]}"}
    return keys


def _fields(raw: str, header: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The names and values of a broken JSON object or delimited row, as far as they can be read."""
    if raw.lstrip().startswith("{"):
        for name, text, number in _JSON_FIELD.findall(raw):
            yield _unescaped(name), _unescaped(text or number).strip()
        return
    delimiter = max(",;\t|", key=raw.count)
    cells = next(csv.reader([" ".join(raw.splitlines())], delimiter=delimiter), [])
    for at, cell in enumerate(cells):
        yield header[at] if at < len(header) else "", cell.strip()


def _unescaped(text: str) -> str:
    whole = re.sub(r"\\(u[0-9a-fA-F]{0,3})?$", "", text)  # a row may be cut off inside an escape
    return _JSON_ESCAPES.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), whole)


def ids_of(transaction: Transaction, collection: Collection, source: StoredSource) -> set[str]:
    """The match keys of the source's rejected rows. Their ids are among them, if those can be read."""
    own = select(tables.rejects.c.raw).where(
        collection.owns(tables.rejects), tables.rejects.c.source == source.name
    )
    return {key for raw in transaction.column(own) for key in _keys_of_row(raw, source)}


def erase(
    transaction: Transaction, collection: Collection, deleted: Sequence[Row], keys: set[str]
) -> None:
    """Also erases rows that hold a deleted text's opening, or that were cut off inside it."""
    rejects = tables.rejects
    stored = transaction.rows(
        select(rejects.c.source, rejects.c.raw)
        .where(collection.owns(rejects), rejects.c.raw != ERASED)
        .distinct()
    )
    if not stored:
        return
    known, keys = sources.by_name(transaction, collection), keys | {row["id"] for row in deleted}
    # An index by the first characters saves comparing every rejected row with every deleted text.
    start = _DISTINCTIVE_BYTES // 3
    openings = defaultdict(set)
    for row in deleted:
        if _is_distinctive(row["opening"]):
            openings[row["opening"][:start]].add(row["opening"])

    def holds_a_text(raw: str) -> bool:
        rests = (
            text[at : at + OPENING]
            for text in {raw, _unescaped(raw), raw.replace('""', '"')}
            for at in range(len(text))
        )
        return any(
            rest.startswith(opening) or (_is_distinctive(rest) and opening.startswith(rest))
            for rest in rests
            for opening in openings.get(rest[:start], ())
        )

    erased = [
        row["raw"]
        for row in stored
        if keys & _keys_of_row(row["raw"], known.get(row["source"])) or holds_a_text(row["raw"])
    ]
    for raws in batches(erased, 1000):
        transaction.execute(
            rejects.update()
            .where(collection.owns(rejects), rejects.c.raw.in_(raws))
            .values(raw=ERASED)
        )


def replace(
    transaction: Transaction,
    collection: Collection,
    names: Sequence[str],
    rows: Iterable[tuple[str, int, str, str]],
) -> None:
    """Replaces the rejects of the named sources. Each row is a source, line, reason and raw text."""
    transaction.execute(
        tables.rejects.delete().where(
            collection.owns(tables.rejects), tables.rejects.c.source.in_(names)
        )
    )
    known = sources.by_name(transaction, collection)
    for batch in batches(rows, 1000):
        hashes = [
            set(map(hashed, _keys_of_row(raw, known.get(source)))) for source, *_, raw in batch
        ]
        blocked = transaction.column(
            "select id_hash from blocked_ids where collection_id = %(c)s and id_hash = any(%(hashes)b)",
            c=collection.id,
            hashes=list(set().union(*hashes, [b""])),
        )
        transaction.copy(
            tables.rejects,
            (
                (collection.id, *place, raw if found.isdisjoint(blocked) else ERASED)
                for (*place, raw), found in zip(batch, hashes, strict=True)
            ),
        )
