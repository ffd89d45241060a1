"""`find-dupes`: groups a collection's documents and publishes the groups."""

from collections.abc import Iterator, Set
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import exists

from store.analysis.base import Analysis, Job, Outcome
from store.context import Context
from store.db import changes, collections, statistics, stored_results, tables
from store.db.changes import Changes
from store.db.collections import Collection
from store.db.stored_results import StoredResult
from store.db.transaction import Transaction, array, is_among, staging_table
from store.duplicates import decisions, sketches
from store.duplicates import documents as docs
from store.duplicates.algorithms.groups import NO_KEEPER, Grouping
from store.duplicates.algorithms.sketch import Basis
from store.duplicates.results import DuplicateSettings
from store.support.arrays import Array, pack, spans, unpack
from store.text.difference import difference

_MEMBERS = staging_table("members", *list(tables.duplicates.c)[1:])
# Once the collection has grown by this factor, a full run fits the sketches' axes again.
_GROWTH = 4
# Numbers the members of some groups again by age, since a new member may belong between two existing ones.
_RENUMBER = """
    update duplicate_rows g set position = ordered.position
    from (select seq, row_number() over (partition by keeper_seq order by created_at, seq) - 1 as position
          from duplicate_rows join document_rows using (collection_id, seq)
          where collection_id = %(c)s and keeper_seq = any(%(keepers)s::bigint[])) ordered
    where (g.collection_id, g.seq) = (%(c)s, ordered.seq) and g.position <> ordered.position
"""


@dataclass(frozen=True)
class Grouped:
    """The result of `group`. A row is an index into `documents`."""

    basis: Basis
    documents: Array
    sketches: Array
    grouping: Grouping
    # The rows that were grouped; the others stay as they are stored.
    rows: Array
    # The rows whose sketches are not stored.
    unsaved: Array
    is_basis_new: bool


@dataclass(frozen=True)
class _Earlier:
    """What an incremental run reuses from the last one, and the documents that have changed since."""

    basis: Basis
    fitted_on: int
    changed_seqs: Array


def group(
    context: Context,
    snapshot: Transaction,
    collection: Collection,
    settings: DuplicateSettings,
    earlier: _Earlier | None = None,
) -> Grouped | None:
    """Groups the documents, or with `earlier` only those that the changes affect. None if there are none."""
    documents = docs.read_documents(snapshot, collection, settings)
    if not len(documents):
        return None
    if earlier and len(documents) > _GROWTH * earlier.fitted_on:
        earlier = None
    basis = (
        earlier.basis
        if earlier
        else docs.fit_basis(snapshot, collection, documents, settings.threshold)
    )
    ids, points = documents["vector_id"], np.empty((len(documents), basis.width), np.float32)
    unsaved = sketches.load(snapshot, collection, ids, points) if earlier else np.arange(len(ids))
    docs.fill_sketches(snapshot, collection, documents, basis, points, unsaved)
    keepers, is_changed = np.full(len(ids), NO_KEEPER), np.ones(len(ids), bool)
    if earlier:
        is_changed = np.isin(documents["seq"], earlier.changed_seqs)
        by_seq = np.argsort(documents["seq"])
        members, their_keepers = (
            by_seq[np.searchsorted(documents["seq"], seqs, sorter=by_seq)]
            for seqs in decisions.members_by_threshold(snapshot, collection)
        )
        keepers[members] = their_keepers
    grouping = Grouping(
        context.executor,
        docs.points(settings, documents, points, basis.narrow),
        docs.Verifier(snapshot, ids, collection, collection),
    )
    rows = grouping.update(keepers, is_changed, ids)
    return Grouped(basis, documents, points, grouping, rows, unsaved, not earlier)


def _load_basis(transaction: Transaction, collection: Collection) -> Basis | None:
    state = stored_results.state(transaction, collection, docs.KIND)
    saved = unpack(state) if state else None
    return Basis(saved["mean"], saved["axes"], int(saved["narrow"])) if saved else None


def _remove(transaction: Transaction, collection: Collection, seqs: Array) -> Array:
    """Takes documents out of their groups, and dissolves the groups of which they were the keeper.

    Returns the `seq` of each document that was taken out, and of the members of those dissolved groups.
    """
    rows, others = tables.duplicates, tables.duplicates.alias()
    remove = rows.delete().where(collection.owns(rows))
    deleted = transaction.rows(
        remove.where(is_among(rows.c.seq, seqs) | is_among(rows.c.keeper_seq, seqs)).returning(
            *rows.c["seq", "keeper_seq"]
        )
    )
    has_member = exists().where(
        others.c.collection_id == collection.id,
        others.c.keeper_seq == rows.c.seq,
        others.c.seq != rows.c.seq,
    )
    removed_seqs, keepers = (
        np.array([row[key] for row in deleted], np.int64) for key in ("seq", "keeper_seq")
    )
    transaction.execute(remove.where(is_among(rows.c.seq, np.unique(keepers)), ~has_member))
    return removed_seqs


def _members(
    snapshot: Transaction, collection: Collection, grouped: Grouped
) -> Iterator[tuple[Any, ...]]:
    """Yields a row of `_MEMBERS` for each member that was grouped, with its keeper's row before each group."""
    keeper, seqs = grouped.grouping.keeper, grouped.documents["seq"]
    members = np.flatnonzero(keeper != NO_KEEPER)
    members = members[np.argsort(keeper[members], kind="stable")]
    previous = None
    for span in spans(len(members), 2000):
        rows = members[span]
        member_seqs, keeper_seqs = seqs[rows], seqs[keeper[rows]]
        texts = docs.column_of(
            snapshot, collection, "text", np.concatenate([member_seqs, keeper_seqs])
        )
        scores = grouped.grouping.similarity[rows]
        for seq, keeper_seq, position, score in zip(
            member_seqs.tolist(), keeper_seqs.tolist(), rows.tolist(), scores.tolist(), strict=True
        ):
            if keeper_seq != previous:
                yield (
                    keeper_seq,
                    keeper_seq,
                    0,
                    1.0,
                    "none",
                    docs.copy_hash(keeper_seq, texts[keeper_seq]),
                )
                previous = keeper_seq
            kind = difference(texts[keeper_seq], texts[seq])
            yield seq, keeper_seq, position, score, kind, docs.copy_hash(seq, texts[seq])


@dataclass(frozen=True)
class GroupingResult:
    # None if there is no document to compare.
    grouped: Grouped | None
    members: list[tuple[Any, ...]]


class DuplicateGroups(Analysis[DuplicateSettings, GroupingResult]):
    kind = docs.KIND
    command = "find-dupes"
    settings_type = DuplicateSettings

    def depends_on(self, settings: DuplicateSettings) -> Set[str]:
        return docs.aspects(settings.within) | {changes.ORPHANED}

    def compute(self, job: Job[DuplicateSettings]) -> Outcome[GroupingResult]:
        earlier = None
        if (
            job.last
            and job.continues
            and job.last.version >= 0
            and (basis := _load_basis(job.snapshot, job.collection))
        ):
            changed = job.changed.of(*self.depends_on(job.settings))
            earlier = _Earlier(basis, job.last.facts["basis_fitted_on"], changed)
        with job.context.progress.task("Comparing"):
            grouped = group(job.context, job.snapshot, job.collection, job.settings, earlier)
        if grouped is None:
            return Outcome(GroupingResult(None, []), {"documents": 0, "basis_fitted_on": 0})
        count = len(grouped.documents)
        fitted_on = earlier.fitted_on if earlier and not grouped.is_basis_new else count
        return Outcome(
            GroupingResult(grouped, list(_members(job.snapshot, job.collection, grouped))),
            {"documents": count, "basis_fitted_on": fitted_on},
            pack(**vars(grouped.basis)),
        )

    def stage(
        self, transaction: Transaction, collection: Collection, result: GroupingResult
    ) -> None:
        transaction.stage(_MEMBERS, result.members)

    def publish(
        self, transaction: Transaction, collection: Collection, result: GroupingResult, run_id: int
    ) -> None:
        grouped = result.grouped
        decisions.revert(transaction, collection)
        if not grouped or grouped.is_basis_new:
            collections.clear(transaction, collection, tables.duplicates, tables.sketches)
        else:
            _remove(transaction, collection, grouped.documents["seq"][grouped.rows])
        transaction.execute(
            "insert into duplicate_rows select %(c)s, * from members on conflict do nothing",
            c=collection.id,
        )
        statistics.refresh(transaction, collection.id, tables.duplicates)
        if grouped and not grouped.is_basis_new:
            keepers = np.unique([keeper for _, keeper, *_ in result.members]).astype(np.int64)
            transaction.execute(_RENUMBER, c=collection.id, keepers=array(keepers))
        decisions.apply(transaction, collection)
        if grouped:
            sketches.save(
                transaction,
                collection,
                grouped.documents["vector_id"],
                grouped.sketches,
                grouped.unsaved,
            )

    def follow(
        self,
        transaction: Transaction,
        collection: Collection,
        stored: StoredResult | None,
        changed: Changes,
    ) -> None:
        """Removes changed documents from their groups, and dissolves a group whose keeper has changed."""
        if changed.has(changes.DELETED):
            decisions.forget(transaction, collection, changed.of(changes.DELETED))
        if stored is None:
            return
        unused = changed.of(changes.UNUSED_VECTOR)
        if changed.has(changes.MODEL):
            collections.clear(transaction, collection, tables.sketches)
            stored_results.update(transaction, collection, docs.KIND, state=None)
        elif len(unused) and (basis := _load_basis(transaction, collection)):
            sketches.erase(transaction, collection, basis, unused)
        seqs = changed.of_earlier(*docs.aspects(stored.settings["within"]))
        if not len(seqs):
            return
        decisions.revert(transaction, collection)
        orphans = np.setdiff1d(_remove(transaction, collection, seqs), seqs)
        if len(orphans):
            changes.amend(transaction, collection, changes.ORPHANED, orphans)
        decisions.apply(transaction, collection)


DUPLICATES = DuplicateGroups()
