"""Moves a collection to another model or other cleaning rules."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import batched

import numpy as np
from sqlalchemy import func, select

from store.analysis import runner
from store.context import Context
from store.db import collections, leases, repair, runs, stored_results, tables, vectors
from store.db.collections import LOST, SUPPLIED, SUPPLIED_FINGERPRINT, Collection
from store.db.documents import Move
from store.db.transaction import Transaction, is_among
from store.documents import registry
from store.documents.results import ReembedResult
from store.encoders import models
from store.encoders.options import ModelOptions
from store.errors import ConfirmationRequired, UsageError
from store.support.arrays import Array, spans
from store.tags.analysis import TAGS
from store.text.preparation import BOILERPLATE_SAMPLE, RULES_VERSION, Preparation
from store.text.search_terms import search_terms

_PAGE_SIZE = 1000  # documents per commit, which is all that an interruption can lose


def reembed(
    context: Context,
    model: str | None,
    strip: Sequence[str] | None,
    clean: bool | None,
    *,
    yes: bool,
    query_prefix: str | None = None,
    document_prefix: str | None = None,
) -> ReembedResult:
    context = context.for_reembedding()
    _repair_schema(context)
    with context.exclusive(context.current(), leases.VECTORS):
        old = context.current()
        name = models.full_name(model) if model else old.model
        if name == SUPPLIED and old.fingerprint == LOST:
            return _await_own_vectors(context, old)
        if name == SUPPLIED:
            raise UsageError(
                "This collection holds your own vectors.", "Name a model with --model."
            )
        if old.fingerprint == SUPPLIED_FINGERPRINT and not yes:
            raise ConfirmationRequired(
                f"This discards your own vectors in '{old.name}' for good, "
                "and a document without text then has none."
            )
        rules = replace(
            old.preparation,
            clean=old.preparation.clean if clean is None else clean,
            strip=old.preparation.strip if strip is None else tuple(filter(None, strip)),
        )
        if rules.version < RULES_VERSION:
            _renew_search_terms(context)
        rules = _current(context, rules)
        # Prefixes belong to a model, so they carry over only while it stays the same.
        carried_over = old.model_options if name == old.model else ModelOptions()
        options = ModelOptions.for_new_model(
            name,
            carried_over.query_prefix if query_prefix is None else query_prefix,
            carried_over.document_prefix if document_prefix is None else document_prefix,
        )
        new = context.with_model(
            replace(old, preparation=rules),
            name,
            options,
            lambda: map(rules.prepare, sample_texts(context, None)),
        )
        parameters = {"model": name, "clean": rules.clean, "strip": rules.strip}
        with runs.logged(context.database, old, "reembed", parameters):
            result = switch(context, old, new)
    registry.run_automatic(context)
    with context.reading() as (transaction, collection):
        has_tags = stored_results.find(transaction, collection, TAGS.kind)
    if has_tags:  # without this, documents that arrive next could not be tagged
        runner.run(context, TAGS, None, lambda *_: None)
    return result


def _repair_schema(context: Context) -> None:
    """Recreates pgvector and what depends on it, if the extension was dropped."""
    with context.database.unchecked() as transaction:
        if not repair.restore_vector_objects(transaction):
            return
        context.database.renew_grants(transaction)
        names = [collection.name for collection in collections.all_collections(transaction)]
    others = ", ".join(name for name in names if name != context.collection)
    context.progress.message(
        "Created pgvector and the views again."
        + (f" These also need `store reembed -c NAME`: {others}." if others else "")
    )


def _await_own_vectors(context: Context, lost: Collection) -> ReembedResult:
    """Prepares a collection whose supplied vectors were lost, and cannot be computed, for a new ingest.

    It clears the content hashes, so that the next ingest loads every row.
    """
    row = tables.documents.c
    with registry.writing(context, lost) as writer:
        in_collection = lost.owns(tables.documents)
        clear_hashes = (
            tables.documents.update().where(in_collection).values(content_hash=b"", row_digest=None)
        )
        documents = writer.transaction.rows(clear_hashes.returning(row.seq, row.vector_id))
        moves = [Move(document["seq"], document["vector_id"], None) for document in documents]
        writer.switch_model(replace(lost, fingerprint=SUPPLIED_FINGERPRINT), None, moves)
    context.progress.message(f"'{lost.name}' held your own vectors. Ingest them again.")
    return ReembedResult(SUPPLIED, len(documents), 0, len(documents))


def change_rules(context: Context, change: Callable[[Preparation], Preparation]) -> Collection:
    """Applies other preparation rules, and embeds again the texts whose model input they change."""
    with context.exclusive(context.current(), leases.VECTORS):
        old = context.current()
        new = replace(old, preparation=change(old.preparation))
        if new == old:
            return old
        if old.model == SUPPLIED:  # the rules affect only its labels, not its vectors
            with registry.writing(context, old) as writer:
                collections.save_model(writer.transaction, new)
        elif embedded := switch(context, old, new).embedded:
            context.progress.message(
                f"Embedded {embedded:,} stored texts again, which the model now sees differently."
            )
    return context.current()


def upgrade_rules(context: Context) -> None:
    """Applies the current preparation rules to a collection from an earlier release, if this role may write."""
    with context.database.read() as transaction:
        collection = collections.find(transaction, context.collection)
        if (
            not collection
            or collection.preparation.version >= RULES_VERSION
            or not transaction.may_write()
        ):
            return
    context.progress.message(
        f"An earlier release prepared the texts of '{collection.name}'. Those that the model now sees "
        "differently are embedded again, once. Stopping loses nothing."
    )
    with runs.logged(context.database, collection, "reembed", {"rules": RULES_VERSION}):
        _renew_search_terms(context)
        change_rules(context, lambda rules: _current(context, rules))


def _current(context: Context, rules: Preparation) -> Preparation:
    texts = list(sample_texts(context, BOILERPLATE_SAMPLE))
    # Known boilerplate is kept where its rules are, since a new sample may miss it.
    return (
        rules.upgraded(texts) if rules.version < RULES_VERSION else rules.with_boilerplate_of(texts)
    )


def _renew_search_terms(context: Context) -> None:
    """Indexes again the texts that are not ASCII, whose terms depend on how text is folded."""
    row = tables.documents.c
    with context.snapshot() as (snapshot, collection):
        documents = snapshot.stream(
            select(row.seq, row.text_hash, row.text).where(
                collection.owns(tables.documents),
                func.octet_length(row.text) > func.length(row.text),
            )
        )
        for page in batched(documents, _PAGE_SIZE):
            with context.database.write() as transaction:
                collections.lock_unchanged(transaction, collection)
                transaction.execute(
                    """update document_rows d set terms = renewed.terms
                       from unnest(%(seqs)s::bigint[], %(hashes)s::bytea[], %(terms)s::text[])
                                page (seq, text_hash, terms),
                            lateral (select array_to_tsvector(string_to_array(page.terms, ' '))) renewed (terms)
                       where (d.collection_id, d.seq, d.text_hash) = (%(c)s, page.seq, page.text_hash)
                         and d.terms <> renewed.terms""",
                    c=collection.id,
                    seqs=[item["seq"] for item in page],
                    hashes=[item["text_hash"] for item in page],
                    terms=[" ".join(search_terms(item["text"])) for item in page],
                )


def sample_texts(context: Context, limit: int | None) -> Iterator[str]:
    """Distinct texts in the order of their hashes, which does not depend on how they arrived."""
    with context.snapshot() as (transaction, collection):
        for row in transaction.stream(
            """select (select text from document_rows d where (collection_id, seq) = (%(c)s, s.seq))
               from (select text_hash, min(seq) as seq from document_rows where collection_id = %(c)s
                     group by 1 order by 1 limit %(limit)s) s""",
            c=collection.id,
            limit=limit,
        ):
            yield row["text"]


def switch(context: Context, old: Collection, new: Collection) -> ReembedResult:
    """Builds the vectors that `new` needs beside the old, then changes over in one transaction.

    Writes continue meanwhile, so it repeats until no new or edited document is left. The caller
    holds the lease on the vectors.
    """
    state = context.encoder_of(new).state if new.fingerprint != old.fingerprint else None
    builder = _Builder(context, old, new)
    with context.reading() as (transaction, collection):
        pending = builder.pending(transaction, collection)
    while True:
        builder.build(pending)
        with registry.writing(context, old) as writer:
            pending = builder.pending(writer.transaction, writer.collection)
            if not len(pending):
                writer.switch_model(new, state, builder.moves)
                with_vector = np.count_nonzero(builder.new_vectors)
                documents = len(builder.new_vectors)
                return ReembedResult(
                    new.model, documents, builder.embedded, documents - int(with_vector)
                )


class _Builder:
    """Builds the new vectors. It records each document's new vector, and the version it was built from."""

    def __init__(self, context: Context, old: Collection, new: Collection) -> None:
        self._context, self._old, self._new = context, old, new
        # Rows of seq, version and new vector id, in ascending order of seq. 0 stands for no vector.
        self._built = np.empty((0, 3), np.int64)
        self._old_vectors = np.empty(0, np.int64)
        self.embedded = 0

    @property
    def new_vectors(self) -> Array:
        return self._built[:, 2]

    @property
    def moves(self) -> list[Move]:
        """The documents whose vector changes. Valid only once `pending` has returned none."""
        rows = np.column_stack([self._built[:, 0], self._old_vectors, self.new_vectors])
        return [
            Move(seq, old or None, new or None)
            for seq, old, new in rows[rows[:, 1] != rows[:, 2]].tolist()
        ]

    def pending(self, transaction: Transaction, collection: Collection) -> Array:
        """The `seq`s of the documents that still need a vector. Discards the work on edited or deleted ones."""
        row = tables.documents.c
        seqs, versions, vector_ids = transaction.integers(
            select(row.seq, row.version, func.coalesce(row.vector_id, 0)).where(
                collection.owns(tables.documents)
            )
        )
        (existing,) = transaction.integers(
            select(tables.vectors.c.vector_id).where(collection.owns(tables.vectors))
        )
        _, stored, built = np.intersect1d(seqs, self._built[:, 0], return_indices=True)
        is_valid = (versions[stored] == self._built[built, 1]) & np.isin(
            self._built[built, 2], np.append(existing, 0)
        )
        self._built, self._old_vectors = self._built[built[is_valid]], vector_ids[stored[is_valid]]
        return np.setdiff1d(seqs, self._built[:, 0])

    def build(self, seqs: Array) -> None:
        parts = [self._built]
        with self._context.progress.task("Embedding", len(seqs)) as advance:
            for span in spans(len(seqs), _PAGE_SIZE):
                parts.append(np.array(self._build_page(seqs[span]), np.int64).reshape(-1, 3))
                advance(span.stop - span.start)
        self._built = np.concatenate(parts)

    def _build_page(self, seqs: Array) -> list[tuple[int, int, int]]:
        database, row = self._context.database, tables.documents.c
        with database.read() as transaction:
            page = transaction.rows(
                select(row.seq, row.version, row.text)
                .where(self._old.owns(tables.documents), is_among(row.seq, seqs))
                .order_by(row.seq)
            )
        batch = vectors.VectorBatch(
            self._new, [self._new.preparation.prepare(item["text"]) for item in page]
        )
        self.embedded += batch.embed(database, lambda: self._context.encoder_of(self._new))
        with database.write() as transaction:
            collections.lock_unchanged(transaction, self._old)
            ids = batch.save(transaction)
        if ids is None:
            return []  # they stay pending
        return [
            (item["seq"], item["version"], id_ or 0) for item, id_ in zip(page, ids, strict=True)
        ]
