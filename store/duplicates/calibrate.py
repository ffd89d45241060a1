"""Evidence for choosing a threshold: real pairs from each band, or precision and recall."""

import os
from pathlib import Path

import numpy as np

from store.analysis import runner
from store.context import Context
from store.db import collections, vectors
from store.db.collections import Collection
from store.db.transaction import Transaction
from store.duplicates import documents as docs
from store.duplicates.algorithms.groups import NO_KEEPER
from store.duplicates.analysis import DUPLICATES, group
from store.duplicates.results import (
    Band,
    DuplicateSettings,
    ExamplePair,
    LabelledCalibration,
    Score,
)
from store.errors import EmptyError, StoreError
from store.support.arrays import Array, evenly_spaced
from store.text.difference import difference

# The lower ends of the bands of similarity.
EDGES = (0.80, 0.85, 0.88, 0.90, 0.92, 0.95, 0.97, 0.99)
EXACT_UP_TO = 20_000  # documents; above this, eight full searches take too long
_SAMPLE = 1500  # documents; enough to estimate a share to about one percentage point
_SAFE_PRECISION = 0.95  # at most one wrong pair in twenty
_ANSWERS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


def bands(context: Context, examples: int) -> list[Band]:
    """Returns, for each band of similarity, how many duplicates its lower end would find, and example pairs."""
    with context.snapshot() as (transaction, collection):
        settings = runner.last_settings(transaction, collection, DUPLICATES)
        documents = docs.read_documents(transaction, collection, settings)
        if len(documents) < 2:
            raise EmptyError("There are fewer than two documents to compare.", "Ingest more first.")
        sample = evenly_spaced(len(documents), _SAMPLE)
        nearest, similarity = _nearest_older(transaction, collection, settings, documents, sample)
        is_estimate = len(documents) > EXACT_UP_TO
        result = []
        with context.progress.task("Counting", len(EDGES)) as advance:
            for low, high in zip(EDGES, (*EDGES[1:], 1.0), strict=True):
                count = round(np.mean(similarity >= low) * len(documents))
                if not is_estimate:
                    at_edge = DuplicateSettings(low, settings.within, settings.within_days)
                    grouped = group(context, transaction, collection, at_edge)
                    count = int((grouped.grouping.keeper != NO_KEEPER).sum()) if grouped else 0
                in_band = np.flatnonzero(
                    (similarity >= low) & (similarity < (high if high < 1 else 2))
                )
                # Exact copies show nothing about a threshold, so they are shown only if nothing else is left.
                in_band = np.random.default_rng(0).permutation(in_band)
                shown = in_band[np.argsort(similarity[in_band] > 0.99999, kind="stable")][:examples]
                pairs = [
                    _example(
                        transaction,
                        collection,
                        documents["seq"][[nearest[index], sample[index]]],
                        similarity[index],
                    )
                    for index in shown
                ]
                result.append(Band(low, high, count, count / len(documents), is_estimate, pairs))
                advance(1)
        return result


def _nearest_older(
    transaction: Transaction,
    collection: Collection,
    settings: DuplicateSettings,
    documents: Array,
    sample: Array,
) -> tuple[Array, Array]:
    """Returns, for each sampled row, the most similar older row that it may pair with, and their similarity."""
    queries = vectors.read(transaction, collection, documents["vector_id"][sample])
    points = docs.points(settings, documents, np.empty(0), 0)
    nearest, best = np.zeros(len(sample), np.int64), np.full(len(sample), -1.0)
    for rows, chunk in vectors.read_chunks(transaction, collection, documents["vector_id"]):
        scores = queries @ chunk.T
        scores[(rows >= sample[:, None]) | ~points.may_pair(sample[:, None], rows)] = -1
        columns, top = scores.argmax(axis=1), scores.max(axis=1)
        nearest, best = np.where(top > best, rows[columns], nearest), np.maximum(top, best)
    return nearest, best


def _example(
    transaction: Transaction, collection: Collection, seqs: Array, similarity: float
) -> ExamplePair:
    ids, texts = (
        docs.column_of(transaction, collection, column, seqs) for column in ("id", "text")
    )
    a, b = seqs.tolist()
    return ExamplePair(
        ids[a],
        ids[b],
        min(1.0, float(similarity)),
        difference(texts[a], texts[b]),
        texts[a],
        texts[b],
    )


def score_labelled(context: Context, path: str | os.PathLike[str]) -> LabelledCalibration:
    """Scores each threshold against the labelled pairs in a file."""
    firsts, seconds, answers = _read_labelled(context, path)
    with context.database.read() as transaction:
        collection = collections.find(transaction, context.collection)
    with context.progress.task("Embedding"):
        a, b = (context.embed(collection, texts) for texts in (firsts, seconds))
    return _scored(np.einsum("ij,ij->i", a, b), np.array(answers))


def score_marked(context: Context) -> LabelledCalibration:
    """Scores each threshold against the pairs that were decided with `mark`."""
    with context.reading() as (transaction, collection):
        rows = transaction.rows(
            """select 1 - (a.embedding <=> b.embedding) as similarity, same from duplicate_decisions m
               join documents a on (a.collection, a.id) = (m.collection, m.document_id)
               join documents b on (b.collection, b.id) = (m.collection, m.other_id)
               where m.collection = %(name)s and a.embedding is not null and b.embedding is not null""",
            name=collection.name,
        )
    if len({row["same"] for row in rows}) < 2:
        raise EmptyError(
            "This needs pairs of both kinds.",
            "Give some with `store mark ID OTHER --same` and `--different`.",
        )
    return _scored(*(np.array([row[name] for row in rows]) for name in ("similarity", "same")))


def _scored(similarity: Array, truth: Array) -> LabelledCalibration:
    """Returns the precision, recall and F1 of each threshold from 0.5 to 1, and the recommended ones."""
    scores = []
    for threshold in np.arange(50, 101) / 100:
        predicted = similarity + 1e-6 >= threshold
        true_positives = np.count_nonzero(predicted & truth)
        precision = true_positives / int(predicted.sum()) if predicted.any() else None
        f1 = 2 * true_positives / int(predicted.sum() + truth.sum())
        scores.append(Score(float(threshold), precision, true_positives / int(truth.sum()), f1))
    cautious = next((score for score in scores if (score.precision or 0) >= _SAFE_PRECISION), None)
    return LabelledCalibration(
        len(truth), scores, max(reversed(scores), key=lambda score: score.f1), cautious
    )


def _read_labelled(
    context: Context, path: str | os.PathLike[str]
) -> tuple[list[str], list[str], list[bool]]:
    from store.readers.columns import choose_columns
    from store.readers.options import IngestOptions
    from store.readers.sources import Input, open_input
    from store.readers.table import Reject
    from store.readers.values import as_text
    from store.text.storable import storable

    options = IngestOptions(text=("text_a", "text_b", "label"))
    firsts, seconds, answers = [], [], []
    with open_input(Input(str(path), path=Path(path)), options, context.progress) as table:
        names = choose_columns(str(path), table, options).text
        for record in table.records:
            if isinstance(record, Reject):
                raise StoreError(
                    f"Line {record.line} of {path} {record.reason}.", "Fix it and try again."
                )
            first, second, label = (
                storable(as_text(record.values.get(name)))[0].strip() for name in names
            )
            answer = _ANSWERS.get(label.lower().removesuffix(".0"))
            if answer is None or not first or not second:
                raise StoreError(
                    f"Line {record.line} of {path} needs two texts and a label: 1 for duplicates, 0 for not."
                )
            firsts.append(first)
            seconds.append(second)
            answers.append(answer)
    if len(set(answers)) < 2:
        raise StoreError(f"{path} needs both kinds of pair: duplicates (1) and others (0).")
    return firsts, seconds, answers
