"""Streams every pair of duplicates, within a collection or across two."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from store.context import Context
from store.db import collections
from store.db.collections import Collection
from store.db.transaction import Transaction
from store.duplicates import documents as docs
from store.duplicates.algorithms.screen import candidates
from store.duplicates.results import DuplicateSettings, ExamplePair, Pair
from store.encoders.models import are_same_model
from store.errors import StoreError, UsageError
from store.support.arrays import Array
from store.text.difference import difference


def stream_pairs(
    context: Context, settings: DuplicateSettings, against: str | None
) -> Iterator[Pair]:
    return (Pair(*row) for row in _rows(context, settings, against, ["id"]))


def stream_pairs_with_texts(
    context: Context, settings: DuplicateSettings, against: str | None
) -> Iterator[ExamplePair]:
    for id_a, id_b, text_a, text_b, similarity in _rows(context, settings, against, ["id", "text"]):
        yield ExamplePair(id_a, id_b, similarity, difference(text_a, text_b), text_a, text_b)


def leaks(
    context: Context,
    transaction: Transaction,
    collection: Collection,
    threshold: float,
    against: str,
) -> Array:
    """Returns the `seq` of each document that has a near-duplicate in the collection `against`."""
    other = _other(transaction, collection, against)
    chunks = _chunks(context, transaction, collection, other, DuplicateSettings(threshold))
    return np.unique(
        np.concatenate([np.empty(0, np.int64), *(np.unique(ours) for ours, _, _ in chunks)])
    )


def _rows(
    context: Context, settings: DuplicateSettings, against: str | None, columns: Sequence[str]
) -> Iterator[tuple[Any, ...]]:
    """Yields each column of both documents of a pair, and then their similarity."""
    with context.snapshot() as (transaction, first):
        second = _other(transaction, first, against) if against else first
        for seqs_a, seqs_b, scores in _chunks(context, transaction, first, second, settings):
            values = [
                map(docs.column_of(transaction, side, column, seqs).get, seqs.tolist())
                for column in columns
                for side, seqs in ((first, seqs_a), (second, seqs_b))
            ]
            yield from zip(*values, scores.tolist(), strict=True)


def _other(transaction: Transaction, first: Collection, name: str) -> Collection:
    if name == first.name:
        raise UsageError(
            "--against takes another collection.",
            "For pairs within one, use `store find-dupes --pairs`.",
        )
    second = collections.require(transaction, name)
    if (first.fingerprint, first.dimensions) != (
        second.fingerprint,
        second.dimensions,
    ) or not are_same_model(first.model_options.probe, second.model_options.probe):
        raise StoreError(
            f"'{first.name}' and '{second.name}' were embedded with different models, so their "
            "vectors cannot be compared.",
            "`store reembed` both with one that is not lsa.",
        )
    return second


def _chunks(
    context: Context,
    transaction: Transaction,
    first: Collection,
    second: Collection,
    settings: DuplicateSettings,
) -> Iterator[tuple[Array, Array, Array]]:
    """Yields the `seq`s of pairs and their similarities."""
    is_across = second.id != first.id
    our_settings, their_settings = (
        docs.checked(transaction, side, settings) for side in (first, second)
    )
    ours = docs.read_documents(transaction, first, our_settings)
    theirs = docs.read_documents(transaction, second, their_settings) if is_across else ours[:0]
    if not len(ours):
        return
    both = np.concatenate([ours, theirs])
    basis = docs.fit_basis(transaction, first, ours, settings.threshold)
    sketches = np.empty((len(both), basis.width), np.float32)
    docs.fill_sketches(transaction, first, ours, basis, sketches[: len(ours)])
    docs.fill_sketches(transaction, second, theirs, basis, sketches[len(ours) :])
    verify = docs.Verifier(transaction, both["vector_id"], first, second)
    points = docs.points(settings, both, sketches, basis.narrow)
    right = np.arange(len(ours), len(both)) if is_across else None
    with closing(candidates(context.executor, points, np.arange(len(ours)), right)) as chunks:
        for a, b in chunks:
            scores = verify(a, b)
            reached = scores >= settings.threshold
            yield both["seq"][a[reached]], both["seq"][b[reached]], scores[reached]
