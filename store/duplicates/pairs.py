"""Streams every pair of duplicates, within a collection or across two."""

from collections.abc import Iterator
from contextlib import closing

import numpy as np

from store.context import Context
from store.db import collections
from store.duplicates import documents as docs
from store.duplicates.algorithms.screen import candidates
from store.duplicates.results import DuplicateSettings, Pair
from store.encoders.models import are_same_model
from store.errors import StoreError, UsageError


def stream_pairs(
    context: Context, settings: DuplicateSettings, against: str | None
) -> Iterator[Pair]:
    if against == context.collection:
        raise UsageError(
            "--against takes another collection.", "For pairs within one, use --pairs."
        )
    with context.snapshot() as (transaction, first):
        second = collections.require(transaction, against) if against else first
        if (first.fingerprint, first.dimensions) != (
            second.fingerprint,
            second.dimensions,
        ) or not are_same_model(first.model_options.probe, second.model_options.probe):
            raise StoreError(
                f"'{first.name}' and '{second.name}' were embedded with different models, so their "
                "vectors cannot be compared.",
                "`store reembed` both with one that is not lsa.",
            )
        our_settings, their_settings = (
            docs.checked(transaction, side, settings) for side in (first, second)
        )
        ours = docs.read_documents(transaction, first, our_settings)
        theirs = docs.read_documents(transaction, second, their_settings) if against else ours[:0]
        if not len(ours):
            return
        both = np.concatenate([ours, theirs])
        basis = docs.fit_basis(transaction, first, ours, settings.threshold)
        sketches = np.empty((len(both), basis.width), np.float32)
        docs.fill_sketches(transaction, first, ours, basis, sketches[: len(ours)])
        docs.fill_sketches(transaction, second, theirs, basis, sketches[len(ours) :])
        verify = docs.Verifier(transaction, both["vector_id"], first, second)
        points = docs.points(settings, both, sketches, basis.narrow)
        right = np.arange(len(ours), len(both)) if against else None
        with closing(candidates(context.executor, points, np.arange(len(ours)), right)) as chunks:
            for a, b in chunks:
                scores = verify(a, b)
                reached = scores >= settings.threshold
                seqs_a, seqs_b = both["seq"][a[reached]], both["seq"][b[reached]]
                ids_a = docs.column_of(transaction, first, "id", seqs_a)
                ids_b = docs.column_of(transaction, second, "id", seqs_b)
                for x, y, score in zip(
                    seqs_a.tolist(), seqs_b.tolist(), scores[reached].tolist(), strict=True
                ):
                    yield Pair(ids_a[x], ids_b[y], score)
