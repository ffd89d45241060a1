"""`check`: what the store would make of a text, without storing it."""

import numpy as np
from sqlalchemy import exists, select

from store.analysis import runner
from store.classify import analysis as predictions
from store.classify.queries import Labeller
from store.context import Context
from store.db import stored_results, tables, vectors
from store.db.collections import SUPPLIED, Collection
from store.db.filters import Filter
from store.db.transaction import Row, Transaction
from store.duplicates.algorithms.likely import CHARACTERS_READ, originals_of_last
from store.duplicates.analysis import DUPLICATES
from store.duplicates.weights import cached_weights
from store.errors import UsageError
from store.readers.options import LONGEST_TEXT
from store.search.queries import Finder, Query
from store.support.arrays import Array
from store.tags import analysis as tags
from store.text.folding import is_blank
from store.text.storable import storable
from store.topics import placement
from store.workflows.results import Check, Duplicate, LikelyOriginal

_BY_MEANING, _BY_WORDS = 100, 25  # candidates for the likely originals
_RARE_TERMS = 12


def check(context: Context, text: str, k: int, threshold: float | None, chosen: Filter) -> Check:
    text = storable(text)[0]
    if is_blank(text):
        raise UsageError("Give some text to check.")
    if len(text) > LONGEST_TEXT:
        raise UsageError(f"The text is over the limit of {LONGEST_TEXT:,} characters.")
    with context.reading() as (transaction, seen):
        if threshold is None:
            threshold = runner.last_settings(transaction, seen, DUPLICATES).threshold
        query = Query(k, threshold, (), False, chosen)
        chosen.condition(transaction, seen)  # a wrong filter fails before the model loads
    (vector,) = context.embed(seen, [text])
    if not vector.any():  # a stored text without a vector has no results either
        return Check(None, None, [], None, [], [])
    cleaned = seen.preparation.lines(text[: 8 * CHARACTERS_READ])

    with context.reading() as (transaction, collection):
        seen.require_same_model(collection)
        finder = Finder(transaction, collection, query, characters=0)
        copies = finder.nearest(transaction, vector, k, threshold)
        originals = _likely(
            context, transaction, collection, finder, vector, cleaned[:CHARACTERS_READ]
        )
        details = _details(transaction, collection, [row["seq"] for row in (*copies, *originals)])
        duplicates = [
            Duplicate(row["id"], row["similarity"], **details[row["seq"]]) for row in copies
        ]
        likely = [
            LikelyOriginal(row["id"], row["score"], row["similarity"], **details[row["seq"]])
            for row in originals
        ]
        topic_id, topic = _topic(context, transaction, collection, vector, text)
        names = tags.tags_of(context, transaction, collection, vector, cleaned)
        labels = _state_of_labels(transaction, collection)
    labeller = context.keep(seen, "labeller", seen.fingerprint, lambda: Labeller(context))
    label = labeller.label(labels, vector, cleaned) if labels else None
    return Check(topic_id, topic, names, label, duplicates, likely)


def warm_up(context: Context) -> None:
    collection = context.current()
    if collection.model != SUPPLIED and not collection.model.startswith("openai:"):
        check(context, "A first text", 1, None, Filter())


def _details(transaction: Transaction, collection: Collection, seqs: list[int]) -> dict[int, Row]:
    row = tables.documents.c
    query = select(*row["seq", "text", "created_at", "metadata"]).where(
        collection.owns(tables.documents), row.seq.in_(seqs)
    )
    return {found.pop("seq"): found for found in transaction.rows(query)}


def _topic(
    context: Context, transaction: Transaction, collection: Collection, vector: Array, text: str
) -> tuple[int | None, str | None]:
    """Returns the id and label of the text's topic.

    A text that is already stored keeps its topic, which a person may have chosen. Any other text is
    placed by the topics' centres.
    """
    version = stored_results.row_version(transaction, collection, placement.KIND)
    centres = context.keep(
        collection,
        "centres",
        version,
        lambda: placement.centres_for_new_texts(transaction, collection),
    )
    if centres is None:
        return None, None
    (nearest,), _ = centres.place(centres.space.project(vector[None]))
    row = transaction.row(
        """select topic_id, label from topic_rows
           where collection_id = %(c)s and is_live and not is_hidden and topic_id = coalesce((
               select coalesce(topic_id, 0) from vectors join assignment_rows using (collection_id, vector_id)
               where (collection_id, input_hash) = (%(c)s, %(hash)s)), %(nearest)s)""",
        c=collection.id,
        hash=vectors.input_hash(collection, collection.preparation.prepare(text)),
        nearest=int(nearest),
    )
    return (row["topic_id"], row["label"]) if row else (None, None)


def _state_of_labels(transaction: Transaction, collection: Collection) -> str | None:
    """Returns a cache key for the classifier, or None if no document has a label.

    A stored classifier's version can be the key, because it is removed as soon as it is out of
    date.
    """
    has_label = exists().where(
        collection.owns(tables.documents), tables.documents.c.label.is_not(None)
    )
    if not transaction.value(select(has_label)):
        return None
    stored = stored_results.row_version(
        transaction, collection, predictions.classifier_kind("linear")
    )
    return stored or f"version {collection.version}"


def _likely(
    context: Context,
    transaction: Transaction,
    collection: Collection,
    finder: Finder,
    vector: Array,
    text: str,
) -> list[Row]:
    near = finder.nearest(transaction, vector, _BY_MEANING)
    if not near:
        return []
    weights = cached_weights(context, transaction, collection)
    rare = weights.rare_terms(text)[:_RARE_TERMS]
    candidates = [*near, *finder.with_terms(transaction, vector, rare, _BY_WORDS)]
    # Keep only the oldest copy of each text. Its copies would raise the background score that it
    # is measured against.
    rows = list({row["vector_id"]: row for row in reversed(candidates)}.values())
    ids = np.array([row["vector_id"] for row in rows])
    positions, scores = originals_of_last(
        weights,
        np.vstack([vectors.read(transaction, collection, ids), vector]),
        [*vectors.texts_of(transaction, collection, ids, CHARACTERS_READ), text],
    )
    return [
        rows[position] | {"score": float(score)}
        for position, score in zip(positions, scores, strict=True)
    ]
