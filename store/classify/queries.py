"""`classify`: predicts the label of one text, or of every document that has none."""

import math
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

from store.analysis import runner
from store.classify import analysis as predictions
from store.classify.analysis import PREDICTIONS, ClassifySettings, Predicted, Trained
from store.classify.results import Classification, Confusion, Prediction, Reason
from store.context import Context
from store.db import collections, tables, vectors
from store.db.collections import Collection
from store.db.transaction import Transaction
from store.errors import EmptyError, StoreError, UsageError
from store.progress import Progress
from store.support.arrays import Array
from store.text.folding import is_blank

_CONFUSIONS_SHOWN = 10
_QUICK_TO_TRAIN = 2000  # texts; up to this many, training runs while the caller waits
_REST = 10  # the pause before training again, as a multiple of the last training's time


def classify_all(context: Context, method: str, *, dry_run: bool) -> Classification:
    def summary(
        transaction: Transaction, collection: Collection, result: Predicted | None
    ) -> Classification:
        assert result
        trained = result.trained
        was_held_out = trained.guesses >= 0
        pairs = list(
            zip(
                *(
                    trained.labels[c[was_held_out]].tolist()
                    for c in (trained.classes, trained.guesses)
                ),
                strict=True,
            )
        )
        mistakes = Counter(pair for pair in pairs if pair[0] != pair[1])
        return Classification(
            method,
            labels=len(trained.labels),
            examples=len(trained.classes),
            held_out=len(pairs),
            accuracy=1 - mistakes.total() / len(pairs) if pairs else None,
            confusions=[
                Confusion(label, guess, count)
                for (label, guess), count in mistakes.most_common(_CONFUSIONS_SHOWN)
            ],
            predicted=collections.count(transaction, collection, tables.predictions),
        )

    # The summary names labels, so it is not stored, and every call has to compute it.
    return runner.run(
        context,
        PREDICTIONS,
        ClassifySettings(method),
        summary,
        even_if_current=True,
        dry_run=dry_run,
    )


@dataclass(frozen=True)
class Ready:
    """A classifier with the vectors that it needs to predict."""

    trained: Trained
    pool: Array

    def predict(self, vector: Array, cleaned: str) -> tuple[str, float, Array]:
        """Returns the label, the confidence, and the nearest rows of the pool."""
        texts = [cleaned[: predictions.CHARACTERS_READ]]
        (best,), (confidence,), (near,) = self.trained.model.predict(vector[None], texts, self.pool)
        return str(self.trained.labels[best]), float(confidence), near


def load_or_train(context: Context, method: str) -> tuple[Ready, Collection]:
    """Returns the stored classifier or trains one. A new one is stored if the database role may write."""
    with context.snapshot() as (snapshot, collection):
        predictions.require_labels(snapshot, collection)
        stored = predictions.load_classifier(snapshot, collection, method)
        trained = stored or predictions.train(context, snapshot, collection, method)
        pool = trained.model.centred(vectors.read(snapshot, collection, trained.pool_ids))
        may_store = snapshot.may_write()
    if may_store and not stored:
        with context.database.write() as transaction:
            if collections.lock_unchanged(transaction, collection).version == collection.version:
                predictions.save_classifier(transaction, collection, method, trained)
    return Ready(trained, pool), collection


def classify_text(context: Context, text: str, method: str) -> Prediction:
    ClassifySettings(method)  # validates the method
    if is_blank(text):
        raise UsageError("Give some text to classify.")
    ready, seen = load_or_train(context, method)
    (vector,) = context.embed(seen, [text])
    label, confidence, near = ready.predict(vector, seen.preparation.lines(text))
    reasons, trained = [], ready.trained
    with context.reading() as (transaction, collection):
        for row in near if method == "nearest" else ():
            examples = transaction.rows(
                """select id, label, least(1, 1 - (embedding <=> %(target)s::vector)) as similarity, text
                   from document_rows join vectors using (collection_id, vector_id)
                   where (collection_id, vector_id, label) = (%(c)s, %(vector)s, %(label)s) order by seq limit 1""",
                c=collection.id,
                target=str(vector.tolist()),
                vector=int(trained.pool_ids[row]),
                label=str(trained.labels[trained.classes[row]]),
            )
            reasons += [Reason(**example) for example in examples]
    return Prediction(label, confidence, reasons)


class Labeller:
    """Labels one text after another, and trains its classifier again when the collection's labels change."""

    def __init__(self, context: Context) -> None:
        self._context = context.for_collection(context.collection, Progress())
        self._lock = threading.Lock()
        self._ready: Ready | None = None
        self._seen: object = None
        self._not_before = 0.0

    def label(self, state: object, vector: Array, cleaned: str) -> str | None:
        """Returns a text's predicted label, or None if the collection has too few or too many labels.

        `state` is any value that changes whenever the labels may have changed.
        """
        with self._lock:
            is_large = self._ready and len(self._ready.pool) > _QUICK_TO_TRAIN
            if state != self._seen and not is_large:
                self._renew(state)
            elif state != self._seen and time.monotonic() > self._not_before:
                # The previous classifier is used meanwhile, because training takes up to a minute.
                self._not_before = math.inf
                threading.Thread(target=self._renew_quietly, args=(state,), daemon=True).start()
            ready = self._ready
        return ready.predict(vector, cleaned)[0] if ready else None

    def _renew(self, state: object) -> None:
        started = time.monotonic()
        try:
            self._ready = load_or_train(self._context, "linear")[0]
        except EmptyError, predictions.TooManyLabels:
            self._ready = None
        finally:
            self._not_before = time.monotonic() + _REST * (time.monotonic() - started)
        self._seen = state

    def _renew_quietly(self, state: object) -> None:
        with suppress(StoreError):  # a later call tries again
            self._renew(state)
