"""`find-dupes`: groups a collection's documents and publishes the groups."""

from collections.abc import Iterator, Set
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from sqlalchemy import exists

from store.algorithms.duplicates.groups import NO_KEEPER, Grouping
from store.algorithms.duplicates.sketch import Basis
from store.analyses.base import Analysis, Job, Outcome
from store.analyses.duplicates import decisions, incremental
from store.analyses.duplicates import documents as docs
from store.context import Context
from store.db import changes, collections, statistics, tables
from store.db.changes import Changes
from store.db.collections import Collection
from store.db.stored_results import StoredResult
from store.db.transaction import Transaction, is_among, staging_table
from store.results import DuplicateSettings
from store.support.arrays import Array, pack, spans
from store.text.difference import difference

_MEMBERS = staging_table("members", *list(tables.duplicates.c)[1:])


@dataclass(frozen=True)
class Grouped:
    before: incremental.Facts
    basis: Basis
    documents: Array
    sketches: Array
    grouping: Grouping
    new_keepers: Array

    @property
    def compared(self) -> int:
        return len(self.documents) - self.before.keepers


def group(
    context: Context,
    snapshot: Transaction,
    collection: Collection,
    settings: DuplicateSettings,
    last: incremental.Facts | None = None,
) -> Grouped | None:
    start = incremental.resume(snapshot, collection, settings, last) if last else None
    if start is None:
        documents = docs.read_documents(snapshot, collection, settings)
        if not len(documents):
            return None
        basis = docs.fit_basis(snapshot, collection, documents, settings.threshold)
        sketches = np.empty((len(documents), basis.width), np.float32)
        start = incremental.Resumed(
            incremental.Facts(basis_fitted_on=len(documents)), basis, documents, sketches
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
                yield (
                    keeper_seq,
                    keeper_seq,
                    0,
                    1.0,
                    "none",
                    docs.wording(keeper_seq, texts[keeper_seq]),
                )
                previous = keeper_seq
            kind = difference(texts[keeper_seq], texts[seq])
            yield seq, keeper_seq, position, score, kind, docs.wording(seq, texts[seq])


@dataclass(frozen=True)
class Found:
    # None if there is no document to compare.
    grouped: Grouped | None
    members: list[tuple[Any, ...]]


class DuplicateGroups(Analysis[DuplicateSettings, Found]):
    kind = incremental.KIND
    command = "find-dupes"
    settings_type = DuplicateSettings

    def depends_on(self, settings: DuplicateSettings) -> Set[str]:
        return docs.aspects(settings.within)

    def compute(self, job: Job[DuplicateSettings]) -> Outcome[Found]:
        last = None
        if job.last and job.continues and job.last.version >= 0:
            was_rewritten = len(job.changed.of_earlier(*self.depends_on(job.settings)))
            last = None if was_rewritten else incremental.Facts(**job.last.facts)
        with job.context.progress.task("Comparing"):
            grouped = group(job.context, job.snapshot, job.collection, job.settings, last)
        if grouped is None:
            return Outcome(Found(None, []), asdict(incremental.Facts()))
        before, documents = grouped.before, grouped.documents
        facts = replace(
            before,
            documents=before.documents + grouped.compared,
            keepers=before.keepers + len(grouped.new_keepers),
            last_seq=max(before.last_seq, int(documents["seq"].max())),
            last_time=max(before.last_time, int(documents["time"].max())),
        )
        members = list(_members(job.snapshot, job.collection, grouped))
        return Outcome(Found(grouped, members), asdict(facts), pack(**vars(grouped.basis)))

    def stage(self, transaction: Transaction, collection: Collection, result: Found) -> None:
        transaction.stage(_MEMBERS, result.members)

    def publish(
        self, transaction: Transaction, collection: Collection, result: Found, run_id: int
    ) -> None:
        grouped = result.grouped
        decisions.lift(transaction, collection)
        if not grouped or not grouped.before.documents:
            collections.clear(transaction, collection, tables.duplicates, tables.keeper_sketches)
        transaction.execute(
            "insert into duplicate_rows select %(c)s, * from members on conflict do nothing",
            c=collection.id,
        )
        statistics.refresh(transaction, collection.id, tables.duplicates)
        decisions.apply(transaction, collection)
        if grouped:
            incremental.add_keepers(
                transaction,
                collection,
                grouped.basis,
                grouped.documents,
                grouped.sketches,
                grouped.new_keepers,
            )

    def follow(
        self,
        transaction: Transaction,
        collection: Collection,
        stored: StoredResult | None,
        changed: Changes,
    ) -> None:
        """A changed document leaves its group, and a changed keeper's group ends."""
        if changed.has(changes.DELETED):
            decisions.forget(transaction, collection, changed.of(changes.DELETED))
        if stored is None:
            return
        seqs = changed.of_earlier(*self.depends_on(DuplicateSettings(**stored.settings)))
        if not len(seqs):
            return
        decisions.lift(transaction, collection)
        rows, others = tables.duplicates, tables.duplicates.alias()
        remove = rows.delete().where(collection.owns(rows))
        keepers = transaction.column(
            remove.where(is_among(rows.c.seq, seqs) | is_among(rows.c.keeper_seq, seqs)).returning(
                rows.c.keeper_seq
            )
        )
        has_member = exists().where(
            others.c.collection_id == collection.id,
            others.c.keeper_seq == rows.c.seq,
            others.c.seq != rows.c.seq,
        )
        transaction.execute(
            remove.where(is_among(rows.c.seq, np.unique(np.array(keepers, np.int64))), ~has_member)
        )
        collections.clear(transaction, collection, tables.keeper_sketches)
        decisions.apply(transaction, collection)


DUPLICATES = DuplicateGroups()
