"""Moves a collection to another model or other cleaning rules."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from psycopg.types.json import Jsonb

from store.analyses import index
from store.analyses.topics import placement
from store.context import Context
from store.db import collections, runs, vectors
from store.db.collections import SUPPLIED, Collection
from store.db.transaction import Row, Transaction
from store.encoders import models
from store.encoders.models import Encoder
from store.errors import ConfirmationRequired, UsageError
from store.operations.deletion import forget_results
from store.results import ReembedResult
from store.text.preparation import FOOTER_SAMPLE, Preparation

_PAGE = 1000


def reembed(
    context: Context,
    model: str | None,
    strip: Sequence[str] | None,
    clean: bool | None,
    *,
    yes: bool,
) -> ReembedResult:
    with runs.exclusive(context, "vectors") as run:
        with context.reading() as (transaction, old):
            name = models.full_name(model) if model else old.model
            if name == SUPPLIED:
                raise UsageError(
                    "This collection holds your own vectors. Name a model with --model."
                )
            if old.model == SUPPLIED and not yes:
                raise ConfirmationRequired(
                    f"This discards your own vectors in '{old.name}' for good, "
                    "and a document without text then has none."
                )
            rules = Preparation(
                old.preparation.clean if clean is None else clean,
                old.preparation.strip if strip is None else tuple(filter(None, strip)),
            )
            # Footers that were learned from later files may be too rare to be found in a sample.
            rules = replace(rules, footers=old.preparation.footers if rules.clean else frozenset())
            rules, _ = rules.with_footers_of(sample_texts(transaction, old, FOOTER_SAMPLE))
            encoder = models.new_encoder(
                context, name, lambda: map(rules.prepare, sample_texts(transaction, old, None))
            )
        new = replace(
            old,
            model=name,
            fingerprint=encoder.fingerprint,
            dimensions=encoder.encode(["width"]).shape[1],
            preparation=rules,
        )
        run.begin("reembed", {"model": name, "clean": rules.clean, "strip": rules.strip})
        return switch(context, old, new, lambda: encoder)


def sample_texts(
    transaction: Transaction, collection: Collection, most: int | None
) -> Iterator[str]:
    """Distinct texts in the order of their hashes, which does not depend on how they arrived."""
    rows = transaction.stream(
        """select (select text from document_rows d where (collection_id, seq) = (%(c)s, s.seq))
           from (select text_hash, min(seq) as seq from document_rows where collection_id = %(c)s
                 group by 1 order by 1 limit %(most)s) s""",
        c=collection.id,
        most=most,
    )
    return (row["text"] for row in rows)


def switch(
    context: Context, old: Collection, new: Collection, load: Callable[[], Encoder]
) -> ReembedResult:
    """Builds the vectors that `new` needs beside the old, then changes over in one transaction."""
    embedded = 0
    with context.database.read() as reader:
        total = collections.document_count(reader, old)
        with context.progress.task("Embedding", total) as advance:
            for page, batch in _pages(reader, new):
                with context.database.write() as transaction:
                    batch.embed(transaction, load)
                    collections.lock_unchanged(transaction, old)
                    batch.save(transaction, load)
                embedded += batch.embedded
                advance(len(page))

    with context.database.write() as transaction:
        now = collections.lock_unchanged(transaction, old)
        moved: list[int] = []
        documents = without_vector = 0
        for page, batch in _pages(transaction, new):
            ids = batch.save(transaction, load)
            moves = [
                (row["seq"], row["vector_id"], id_)
                for row, id_ in zip(page, ids, strict=True)
                if row["vector_id"] != id_
            ]
            _repoint(transaction, now, moves)
            moved += [seq for seq, _, _ in moves]
            embedded += batch.embedded
            documents += len(page)
            without_vector += ids.count(None)
        is_new_model = new.fingerprint != old.fingerprint
        record_model(transaction, new, load().state if is_new_model else None, is_new_model)
        if moved:
            forget_results(transaction, now, np.array(moved), keep_examples=True)
            collections.record_change(transaction, now, vectors=True, rewritten=True)
        vectors.drop_unused(transaction, now, None)
        if is_new_model:
            index.discard(transaction, now)
        if moved:
            placement.refit(transaction, collections.require(transaction, new.name))
    return ReembedResult(new.model, documents, embedded, without_vector)


def _pages(
    transaction: Transaction, new: Collection
) -> Iterator[tuple[list[Row], vectors.VectorBatch]]:
    last = 0
    while page := transaction.rows(
        """select seq, vector_id, text from document_rows
           where collection_id = %(c)s and seq > %(last)s order by seq limit %(page)s""",
        c=new.id,
        last=last,
        page=_PAGE,
    ):
        last = page[-1]["seq"]
        yield page, vectors.VectorBatch(new, [new.preparation.prepare(row["text"]) for row in page])


def _repoint(
    transaction: Transaction,
    collection: Collection,
    moves: list[tuple[int, int | None, int | None]],
) -> None:
    """Documents take their topics along to their new vectors."""
    if not moves:
        return
    seqs, old, new = map(list, zip(*moves, strict=True))
    transaction.execute(
        """with moves as (
               select * from unnest(%(seqs)s::bigint[], %(old)s::bigint[], %(new)s::bigint[])
                   as move (seq, old, new)
           ), carried as (
               insert into assignment_rows
               select %(c)s, new, topic_id, score, is_settled
               from moves join assignment_rows on (collection_id, vector_id) = (%(c)s, old)
               where new is not null order by seq
               on conflict do nothing
           )
           update document_rows d set vector_id = new, version = %(version)s
           from moves where (d.collection_id, d.seq) = (%(c)s, moves.seq)""",
        c=collection.id,
        version=collection.version + 1,
        seqs=seqs,
        old=old,
        new=new,
    )


def record_model(
    transaction: Transaction, new: Collection, state: bytes | None, is_new_model: bool
) -> None:
    transaction.execute(
        """update collections
           set model = %(model)s, fingerprint = %(fingerprint)s, dimensions = %(dimensions)s,
               preparation = %(preparation)s,
               model_state = case when %(is_new_model)s then %(state)s else model_state end
           where collection_id = %(c)s""",
        c=new.id,
        model=new.model,
        fingerprint=new.fingerprint,
        dimensions=new.dimensions,
        preparation=Jsonb(new.preparation.to_json()),
        state=state,
        is_new_model=is_new_model,
    )
