"""`check`: what the store would make of a text, without storing it."""

import numpy as np
from sqlalchemy import exists, func, select

from store.analysis import runner
from store.classify import analysis as predictions
from store.classify.queries import Labeller
from store.context import Context
from store.db import stored_results, tables, vectors
from store.db.collections import SUPPLIED, Collection
from store.db.filters import Filter
from store.db.transaction import Row, Transaction
from store.duplicates.algorithms.one_text import CHARACTERS_READ, ORIGINALS, Usual
from store.duplicates.analysis import DUPLICATES
from store.errors import UsageError, require_threshold
from store.readers.options import LONGEST_TEXT
from store.search.queries import Finder, Query
from store.search.resident import ResidentVectors
from store.support.arrays import Array
from store.tags import analysis as tags
from store.text.preparation import is_blank
from store.text.storable import storable
from store.topics import placement
from store.workflows.results import Check, Duplicate, LikelyOriginal

_BY_MEANING, _BY_WORDS = 25, 15  # candidates for the likely originals
_RARE_TERMS = 12
_RARE_SHARE = 0.01  # of the documents; a commoner term proposes no candidate
_SAMPLE = 5000  # documents that show which terms are rare

_SAMPLED = """
    select terms, vector_id from store.document_rows
    where collection_id = {c} and vector_id is not null and length(terms) < 2000
    order by text_hash limit {most}
"""


def check(context: Context, text: str, k: int, threshold: float | None, chosen: Filter) -> Check:
    text = storable(text)[0]
    if is_blank(text):
        raise UsageError("Give some text to check.")
    if len(text) > LONGEST_TEXT:
        raise UsageError(f"The text is over the limit of {LONGEST_TEXT:,} characters.")
    with context.reading() as (transaction, seen):
        if threshold is None:
            threshold = runner.last_settings(transaction, seen, DUPLICATES).threshold
        query = Query(k, None, (), True, chosen)
        require_threshold(threshold)
        chosen.condition(transaction, seen)  # a wrong filter fails before the model loads
    (vector,) = context.embed(seen, [text])
    if not vector.any():  # stored, it would have no vector, and so none of these
        return Check(None, None, [], None, [], [])
    cleaned = seen.preparation.lines(text[: 8 * CHARACTERS_READ])

    with context.reading() as (transaction, collection):
        seen.require_same_model(collection)
        finder = Finder(context, transaction, collection, query, characters=CHARACTERS_READ)
        near = finder.nearest(transaction, vector, _BY_MEANING)
        if k > len(near) == _BY_MEANING and near[-1]["similarity"] >= threshold:
            near = finder.nearest(transaction, vector, k)
        duplicates = [
            Duplicate(row["id"], row["similarity"])
            for row in near[:k]
            if row["similarity"] >= threshold
        ]
        likely = _likely(context, transaction, collection, finder, vector, text, near[:_BY_MEANING])
        topic_id, topic = _topic(context, transaction, collection, vector, text)
        names = tags.tags_of(context, transaction, collection, vector, cleaned)
        labels = _state_of_labels(transaction, collection)
    labeller = context.keep(seen, "labeller", seen.fingerprint, lambda: Labeller(context))
    label = labeller.label(labels, vector, cleaned) if labels else None
    return Check(topic_id, topic, names, label, duplicates, likely)


def warm_up(context: Context) -> None:
    with context.reading() as (transaction, collection):
        if collection.dimensions:
            anywhere = np.ones(collection.dimensions, np.float32)
            ResidentVectors.of(context, collection).candidates(
                transaction, collection, anywhere, load=True
            )
    if collection.model != SUPPLIED and not collection.model.startswith("openai:"):
        check(context, "A first text", 1, None, Filter())


def _topic(
    context: Context, transaction: Transaction, collection: Collection, vector: Array, text: str
) -> tuple[int | None, str | None]:
    """A text that is stored already has its topic, which a person may have chosen."""
    version = stored_results.row_version(transaction, collection, placement.KIND)
    centres = context.keep(
        collection, "centres", version, lambda: placement.load_centres(transaction, collection)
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
    """None without labels. A stored classifier is removed as soon as it is out of date."""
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
    near: list[Row],
) -> list[LikelyOriginal]:
    if not near:
        return []
    usual, text = _usual(context, transaction, collection), text[:CHARACTERS_READ]
    weights = usual.weights(text)
    rare = [
        term
        for term in sorted(weights, key=lambda term: -weights[term])
        if usual.frequencies.get(term, 0) <= 2 + _RARE_SHARE * usual.documents
    ]
    found = [*near, *finder.with_terms(transaction, vector, rare[:_RARE_TERMS], _BY_WORDS)]
    # The oldest copy of a text stands for the others, which would hide that it stands out.
    rows = list({row["vector_id"]: row for row in reversed(found)}.values())
    embedded = vectors.read(transaction, collection, np.array([row["vector_id"] for row in rows]))
    scores = usual.scores(vector, text, embedded, [row["text"] for row in rows])
    return [
        LikelyOriginal(rows[at]["id"], float(scores[at]), rows[at]["similarity"])
        for at in np.argsort(-scores, kind="stable")[:ORIGINALS]
    ]


def _usual(context: Context, transaction: Transaction, collection: Collection) -> Usual:
    """Sampled again whenever the collection has doubled, until it is several times the sample."""

    def sample() -> Usual:
        sampled = _SAMPLED.format(c=collection.id, most=_SAMPLE)
        ids = np.array(transaction.column(f"select vector_id from ({sampled}) s"), np.int64)
        counts = transaction.rows(
            "select word, ndoc from ts_stat(%(terms)s)", terms=f"select terms from ({sampled}) s"
        )
        mean = vectors.read(transaction, collection, ids).sum(axis=0) / (len(ids) + 1)
        return Usual(mean, len(ids), {row["word"]: row["ndoc"] for row in counts})

    def magnitude() -> int:
        few = (
            select(tables.documents.c.seq)
            .where(collection.owns(tables.documents))
            .limit(4 * _SAMPLE)
        )
        return int(transaction.value(select(func.count()).select_from(few.subquery()))).bit_length()

    size = context.keep(collection, "size", collection.version, magnitude)
    return context.keep(collection, "usual", (collection.fingerprint, size), sample)
