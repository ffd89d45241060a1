"""Tells apart files that have the same name, and recognises a file that has only moved."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import PurePath

from store.db import collections, rejects, tables
from store.db.collections import Collection
from store.db.sources import StoredSource
from store.db.transaction import Row, Transaction
from store.ingest.origin import Origin, has_moved_away, longer_names, namesakes
from store.ingest.spool import Incoming, Spool
from store.support.arrays import evenly_spaced
from store.text.edits import are_edits

_ROWS_COMPARED = 500  # enough to tell whether more than half are stored
_CHARACTERS_COMPARED = 5000  # how much of a file's start is compared with the stored text


def settle_names(
    transaction: Transaction,
    collection: Collection,
    spool: Spool,
    known: Mapping[str, StoredSource],
) -> None:
    """Gives each input its source's name, and each document that is a whole file its id."""
    taken_names = set(known)
    claimed_ids: set[str] = set()
    for origin, positions in zip(spool.inputs, spool.ranges, strict=True):
        sample = list(
            spool.rows(positions[index] for index in evenly_spaced(len(positions), _ROWS_COMPARED))
        )
        if origin.location and not origin.options.source and not origin.columns.is_export:
            same_source = next(
                (
                    source
                    for source in namesakes(known, origin.name, origin.location)
                    if _is_same_source(
                        transaction, collection, origin, source, sample, len(positions)
                    )
                ),
                None,
            )
            if same_source:
                origin.name = same_source.name
                if same_source.location != origin.location and not has_moved_away(
                    same_source.location
                ):
                    origin.earlier_copy = same_source.location
            elif origin.name in known:
                free_names = (
                    name
                    for name in longer_names(origin.name, origin.location)
                    if name not in taken_names
                )
                origin.name, origin.has_namesake = next(free_names, origin.location), True
            taken_names.add(origin.name)
        if any(row.path for row in sample):
            files = [
                row._replace(text=row.text[:_CHARACTERS_COMPARED])
                for row in spool.rows(positions)
                if row.path
            ]
            origin.file_ids = _file_ids(transaction, collection, origin, files, claimed_ids)


def _is_same_source(
    transaction: Transaction,
    collection: Collection,
    origin: Origin,
    source: StoredSource,
    sample: list[Incoming],
    row_count: int,
) -> bool:
    """Whether the input is this stored source. `sample` is drawn from the input's `row_count` rows.

    Unless the locations decide it, the test is whether most of the smaller one is in the other.
    """
    has_own_ids = any(not row.is_id_made and not row.path for row in sample)
    if source.location == origin.location or (
        source.location is None and source.options is not None
    ):
        return True
    if source.location and not has_own_ids and not has_moved_away(source.location):
        return False
    stored = transaction.rows(
        """select id, text_hash, content_hash from document_rows
           where (collection_id, source) = (%(c)s, %(source)s) and text_hash = any(%(hashes)s)""",
        c=collection.id,
        source=source.name,
        hashes=[row.text_hash for row in sample]
        + [row.former_text_hash for row in sample if row.former_text_hash],
    )
    if source.location is None:
        # Format 1 did not record locations, so a file with the source's name and any of its texts
        # counts as that source.
        return bool(stored) or origin.has_new_text_columns
    if has_own_ids:
        stored_pairs = {(row["id"], row["text_hash"]) for row in stored}
        set_aside = rejects.ids_of(transaction, collection, source)  # the file may be a mended copy
        shared = sum(
            (row.id, row.text_hash) in stored_pairs or row.id in set_aside for row in sample
        )
    else:
        contents = {row["content_hash"] for row in stored}
        shared = sum(row.content_hash in contents for row in sample)
    document_count = collections.count(
        transaction, collection, tables.documents, tables.documents.c.source == source.name
    )
    return 2 * shared * row_count > min(row_count, document_count) * len(sample)


def _file_ids(
    transaction: Transaction,
    collection: Collection,
    origin: Origin,
    files: list[Incoming],
    claimed: set[str],
) -> dict[str, str]:
    """The document id of each file, by path. Adds them to `claimed`.

    A stored file keeps its id. A new one gets its relative path, or a longer path if that is taken.
    """
    prefix = origin.id_prefix
    names = {
        str(row.path): [
            prefix + name for name in longer_names(row.id.removeprefix(prefix), str(row.path))
        ]
        + [prefix + str(row.path)]
        for row in files
    }
    stored = transaction.rows(
        """select id, source, path, left(text, %(length)s) as text from document_rows
           where collection_id = %(c)s and starts_with(id, %(prefix)s)
             and (id = any(%(ids)s) or substring(path from '[^/]*$') = any(%(names)s))""",
        c=collection.id,
        length=_CHARACTERS_COMPARED,
        prefix=prefix,
        ids=[name for candidates in names.values() for name in candidates],
        names=list({PurePath(path).name for path in names}),
    )
    ids = {row["path"]: row["id"] for row in stored if row["path"] in names}
    unmatched = [row for row in stored if row["path"] not in names and row["id"] not in claimed]
    ids |= _moved_files(origin, [row for row in files if row.path not in ids], unmatched)
    unavailable = claimed | {row["id"] for row in stored}
    for path, candidates in names.items():
        if path not in ids:
            ids[path] = next(name for name in candidates if name not in unavailable)
            unavailable.add(ids[path])
    claimed.update(ids.values())
    return ids


def _moved_files(origin: Origin, files: list[Incoming], stored: list[Row]) -> dict[str, str]:
    """The stored ids of files that have moved, by new path: the old path is gone and the text is alike."""
    by_name = defaultdict(list)
    for document in stored:
        if document["source"] == origin.name or has_moved_away(document["path"]):
            by_name[PurePath(document["id"].removeprefix(origin.id_prefix)).name].append(document)
    ids: dict[str, str] = {}
    rewritten: dict[str, str] = {}
    taken: set[str] = set()
    for file in files:
        relative = file.id.removeprefix(origin.id_prefix)
        for document in by_name[PurePath(relative).name]:
            has_same_id = document["id"] == file.id or document["id"].endswith(f"/{relative}")
            if document["id"] in taken:
                continue
            if document["text"] == file.text or (
                has_same_id and next(are_edits([(document["text"], file.text)]))
            ):
                ids[str(file.path)] = document["id"]
                taken.add(document["id"])
                break
            if (document["id"], document["source"]) == (file.id, origin.name):
                rewritten[str(file.path)] = file.id
    # Where most of the folder is recognised, a file with another text was rewritten.
    if len(ids) >= len(rewritten):
        ids = {path: id_ for path, id_ in rewritten.items() if id_ not in taken} | ids
    return ids
