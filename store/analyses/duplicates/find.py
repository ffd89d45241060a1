"""`find-dupes`: groups a collection's documents and publishes the groups."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from store.algorithms.duplicates.groups import NO_KEEPER, Grouping
from store.algorithms.duplicates.sketch import Basis
from store.analyses.duplicates import documents as docs
from store.analyses.duplicates import memory
from store.analyses.duplicates.results import read_duplicates
from store.context import Context
from store.db import collections, runs, statistics
from store.db.collections import Analysis, Collection
from store.db.transaction import Transaction
from store.operations.deletion import forget_results
from store.results import Duplicates, DuplicateSettings
from store.support.arrays import Array, pack, spans
from store.text.difference import difference, words_hash
from store.text.preparation import is_blank

_STAGED = {
    "seq": "bigint",
    "keeper_seq": "bigint",
    "position": "bigint",
    "similarity": "double precision",
    "difference": "text",
    "words_hash": "bytea",
}


@dataclass(frozen=True)
class Grouped:
    before: memory.Facts
    basis: Basis
    documents: Array
    sketches: Array
    grouping: Grouping
    new_keepers: Array

    @property
    def compared(self) -> int:
        return len(self.documents) - self.before.keepers


def remembered_settings(transaction: Transaction, collection: Collection) -> DuplicateSettings:
    last = collections.last_analysis(transaction, collection, memory.KIND)
    return DuplicateSettings(**last.settings) if last else DuplicateSettings()


def find_duplicates(
    context: Context,
    settings: DuplicateSettings | None,
    *,
    dry_run: bool = False,
    limit: int | None = None,
) -> Duplicates:
    """Without `settings`, those of the last stored run."""
    with runs.exclusive(context, memory.KIND) as run, context.reading() as (snapshot, seen):
        settings = settings or remembered_settings(snapshot, seen)
        last = collections.last_analysis(snapshot, seen, memory.KIND)
        if last and (last.version, last.settings) == (seen.version, asdict(settings)):
            return read_duplicates(snapshot, seen, limit)
        docs.check(snapshot, seen, settings)
        if not dry_run:
            run.begin("find-dupes", asdict(settings))
        with context.progress.task("Comparing"):
            grouped = group(context, snapshot, seen, settings, last)
        with context.database.write(commit=not dry_run) as transaction:
            transaction.stage(
                "members", _STAGED, _members(snapshot, seen, grouped) if grouped else ()
            )
            _publish(transaction, seen, settings, grouped)
            return replace(
                read_duplicates(transaction, seen, limit),
                compared=grouped.compared if grouped else 0,
            )


def group(
    context: Context,
    snapshot: Transaction,
    collection: Collection,
    settings: DuplicateSettings,
    last: Analysis | None = None,
) -> Grouped | None:
    start = memory.resume(snapshot, collection, settings, last)
    if start is None:
        documents = docs.read_documents(snapshot, collection, settings)
        if not len(documents):
            return None
        basis = docs.fit_basis(snapshot, collection, documents, settings.threshold)
        sketches = np.empty((len(documents), basis.width), np.float32)
        start = memory.Resumed(
            memory.Facts(basis_fitted_on=len(documents)), basis, documents, sketches
        )
    documents, sketches, old = start.documents, start.sketches, start.facts.keepers
    docs.fill_sketches(snapshot, collection, documents[old:], start.basis, sketches[old:])
    verify = docs.Verifier(snapshot, documents["vector_id"], collection, collection)
    grouping = Grouping(
        context.executor, docs.points(settings, documents, sketches, start.basis.narrow), verify
    )
    new = grouping.add(np.arange(old), np.arange(old, len(documents)), documents["vector_id"])
    return Grouped(start.facts, start.basis, documents, sketches, grouping, np.sort(new))


def _members(
    snapshot: Transaction, collection: Collection, grouped: Grouped
) -> Iterator[tuple[Any, ...]]:
    keeper, seqs = grouped.grouping.keeper, grouped.documents["seq"]
    members = np.flatnonzero(keeper != NO_KEEPER)
    members = members[np.argsort(keeper[members], kind="stable")]
    offset = 1 + grouped.before.documents - grouped.before.keepers
    previous = None
    for span in spans(len(members), 2000):
        rows = members[span]
        own, kept = seqs[rows], seqs[keeper[rows]]
        texts = docs.column_of(snapshot, collection, "text", np.concatenate([own, kept]))
        scores = grouped.grouping.similarity[rows]
        for seq, keeper_seq, position, score in zip(
            own.tolist(), kept.tolist(), (rows + offset).tolist(), scores.tolist(), strict=True
        ):
            if keeper_seq != previous:
                yield keeper_seq, keeper_seq, 0, 1.0, "none", _wording(keeper_seq, texts)
                previous = keeper_seq
            kind = difference(texts[keeper_seq], texts[seq])
            yield seq, keeper_seq, position, score, kind, _wording(seq, texts)


def _wording(seq: int, texts: dict[int, str]) -> bytes:
    """Supplied vectors may come without text, and then nothing shows that two are copies."""
    return seq.to_bytes(8) if is_blank(texts[seq]) else words_hash(texts[seq])


def _publish(
    transaction: Transaction, seen: Collection, settings: DuplicateSettings, grouped: Grouped | None
) -> None:
    now = collections.lock_unchanged(transaction, seen)
    if not grouped or not grouped.before.documents:
        collections.clear(transaction, now, "duplicate_rows", "keeper_sketches")
    transaction.execute(
        "insert into duplicate_rows select %(c)s, * from members on conflict do nothing", c=now.id
    )
    statistics.refresh(transaction, now.id, "duplicate_rows")
    facts, state = memory.Facts(), None
    if grouped:
        before, documents = grouped.before, grouped.documents
        facts = replace(
            before,
            documents=before.documents + grouped.compared,
            keepers=before.keepers + len(grouped.new_keepers),
            last_seq=max(before.last_seq, int(documents["seq"].max())),
            last_time=max(before.last_time, int(documents["time"].max())),
        )
        state = pack(**vars(grouped.basis))
        memory.add_keepers(
            transaction, now, grouped.basis, documents, grouped.sketches, grouped.new_keepers
        )
    if now.version != seen.version:
        _forget_changed_meanwhile(transaction, seen, facts.last_seq)
    analysis = Analysis(seen.version, asdict(settings), asdict(facts))
    collections.save_analysis(transaction, now, memory.KIND, analysis, state)


def _forget_changed_meanwhile(transaction: Transaction, seen: Collection, last_seq: int) -> None:
    changed = transaction.column(
        """select seq from document_rows
           where collection_id = %(c)s and version > %(version)s and seq <= %(last_seq)s
           union
           select seq from members m
           where not exists (select from document_rows where (collection_id, seq) = (%(c)s, m.seq))""",
        c=seen.id,
        version=seen.version,
        last_seq=last_seq,
    )
    forget_results(transaction, seen, np.array(changed), keep_examples=True)
