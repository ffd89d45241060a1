"""Rows that could not be read, and erasing those that belong to a deleted document.

The fields of a broken row cannot be read reliably. So both the row and a deletion are reduced to
match keys, and the row is erased if they share one. A key is an id, "\\0field\\0value", "\\0value",
or "\\1" and the prefix of a text. `--block` stores the hashes of the keys.
"""

import csv
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched

from sqlalchemy import select

from store.db import sources, tables
from store.db.blocking import hashed
from store.db.collections import Collection
from store.db.fields import Comparison
from store.db.sources import StoredSource
from store.db.transaction import Row, Transaction

ERASED = "(erased with a deleted document)"
PREFIX_CHARACTERS = 60  # enough to tell apart texts that start with the same greeting
_MIN_DISTINCTIVE_BYTES = 12  # a shorter value, such as "1" or "no", turns up in unrelated rows
_JSON_FIELD = re.compile(r'"((?:[^"\\]|\\.){1,200})"\s*:\s*(?:"((?:[^"\\]|\\.)*)|([^\s,{}\[\]"]+))')
_JSON_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')


def _is_distinctive(value: str) -> bool:
    return len(value.encode(errors="replace")) >= _MIN_DISTINCTIVE_BYTES


def keys_of_deletion(deleted: Sequence[Row], chosen_by: Sequence[Comparison]) -> set[str]:
    """The match keys of a deletion: the texts' prefixes and the `=` filters' values. `erase` adds the ids."""
    keys = {f"\1{row['prefix']}" for row in deleted if _is_distinctive(row["prefix"])}
    for test in chosen_by:
        for value in filter(None, test.values if test.sign == "=" else ()):
            keys.add(f"\0{test.field.name}\0{value}")
            if _is_distinctive(value):
                keys.add(f"\0{value}")
    return keys


def _keys_of_row(raw: str, source: StoredSource | None) -> set[str]:
    """The match keys of a rejected row."""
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
        keys |= {f"\0{name}\0{value}", f"\0{value}", f"\1{value[:PREFIX_CHARACTERS]}"}
    return keys


def _fields(raw: str, header: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The names and values of a broken JSON object or delimited row, as far as they can be read."""
    if raw.lstrip().startswith("{"):
        for name, text, number in _JSON_FIELD.findall(raw):
            yield _unescaped(name), _unescaped(text or number).strip()
        return
    delimiter = max(",;\t|", key=raw.count)
    cells = next(csv.reader([" ".join(raw.splitlines())], delimiter=delimiter), [])
    for index, cell in enumerate(cells):
        yield header[index] if index < len(header) else "", cell.strip()


def _unescaped(text: str) -> str:
    whole = re.sub(r"\\(u[0-9a-fA-F]{0,3})?$", "", text)  # a row may be cut off inside an escape
    return _JSON_ESCAPES.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), whole)


def ids_of(transaction: Transaction, collection: Collection, source: StoredSource) -> set[str]:
    """The match keys of the source's rejected rows. Their ids are among them, if those can be read."""
    query = select(tables.rejects.c.raw).where(
        collection.owns(tables.rejects), tables.rejects.c.source == source.name
    )
    return {key for raw in transaction.column(query) for key in _keys_of_row(raw, source)}


def erase(
    transaction: Transaction, collection: Collection, deleted: Sequence[Row], keys: set[str]
) -> None:
    """Erases the raw text of the rejected rows that have one of the `keys` or a deleted id.

    It also erases rows that contain a deleted text's prefix, or that were cut off inside it.
    """
    rejects = tables.rejects
    stored = transaction.rows(
        select(rejects.c.source, rejects.c.raw)
        .where(collection.owns(rejects), rejects.c.raw != ERASED)
        .distinct()
    )
    if not stored:
        return
    sources_by_name = sources.by_name(transaction, collection)
    keys = keys | {row["id"] for row in deleted}
    # An index by the first characters saves comparing every rejected row with every deleted text.
    head_length = _MIN_DISTINCTIVE_BYTES // 3
    prefixes_by_head = defaultdict(set)
    for row in deleted:
        if _is_distinctive(row["prefix"]):
            prefixes_by_head[row["prefix"][:head_length]].add(row["prefix"])

    def holds_a_text(raw: str) -> bool:
        windows = (
            text[offset : offset + PREFIX_CHARACTERS]
            for text in {raw, _unescaped(raw), raw.replace('""', '"')}
            for offset in range(len(text))
        )
        return any(
            window.startswith(prefix) or (_is_distinctive(window) and prefix.startswith(window))
            for window in windows
            for prefix in prefixes_by_head.get(window[:head_length], ())
        )

    erased = [
        row["raw"]
        for row in stored
        if keys & _keys_of_row(row["raw"], sources_by_name.get(row["source"]))
        or holds_a_text(row["raw"])
    ]
    for raws in batched(erased, 1000):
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
    sources_by_name = sources.by_name(transaction, collection)
    for batch in batched(rows, 1000):
        hashes = [
            set(map(hashed, _keys_of_row(raw, sources_by_name.get(source))))
            for source, *_, raw in batch
        ]
        blocked = transaction.column(
            "select id_hash from blocked_ids where collection_id = %(c)s and id_hash = any(%(hashes)b)",
            c=collection.id,
            hashes=list(set().union(*hashes, [b""])),
        )
        transaction.copy(
            tables.rejects,
            (
                (collection.id, *details, raw if key_hashes.isdisjoint(blocked) else ERASED)
                for (*details, raw), key_hashes in zip(batch, hashes, strict=True)
            ),
        )
