"""`classify`: predicts the label of one text, or of every document that has none."""

from collections import Counter

from store.analyses import predictions
from store.analyses.predictions import PREDICTIONS, Found, Settings
from store.context import Context
from store.db import collections, tables, vectors
from store.db.collections import Collection
from store.db.transaction import Transaction
from store.errors import UsageError
from store.operations.analyse import run_analysis
from store.results import Classification, Confusion, Prediction, Reason
from store.text.preparation import is_blank

_CONFUSIONS_SHOWN = 10


def classify_all(context: Context, method: str, *, dry_run: bool) -> Classification:
    def summary(
        transaction: Transaction, collection: Collection, found: Found | None
    ) -> Classification:
        assert found
        trained = found.trained
        held = trained.guesses >= 0
        pairs = list(
            zip(
                *(trained.labels[c[held]].tolist() for c in (trained.classes, trained.guesses)),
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
    return run_analysis(
        context, PREDICTIONS, Settings(method), summary, even_if_current=True, dry_run=dry_run
    )


def classify_text(context: Context, text: str, method: str) -> Prediction:
    Settings(method)
    if is_blank(text):
        raise UsageError("Give some text to classify.")
    seen = context.current()
    vector = context.embed(seen, [text])
    with context.snapshot() as (snapshot, collection):
        seen.require_same_model(collection)
        predictions.require_labels(snapshot, collection)
        kept = predictions.load_classifier(snapshot, collection, method)
        trained = kept or predictions.train(context, snapshot, collection, method)
        pool = vectors.read(snapshot, collection, trained.pool_ids)
        prepared = collection.preparation.lines(text)[: predictions.CHARACTERS_READ]
        (best,), (confidence,), (near,) = trained.model.predict(vector, [prepared], pool)
        reasons = []
        for row in near if method == "nearest" else ():
            (example,) = snapshot.rows(
                """select id, label, text from document_rows
                   where (collection_id, vector_id, label) = (%(c)s, %(vector)s, %(label)s) order by seq limit 1""",
                c=collection.id,
                vector=int(trained.pool_ids[row]),
                label=str(trained.labels[trained.classes[row]]),
            )
            reasons.append(Reason(**example, similarity=min(1.0, float(pool[row] @ vector[0]))))
        may_store = snapshot.may_write()
    if may_store and not kept:
        with context.database.write() as transaction:
            if collections.lock_unchanged(transaction, collection).version == collection.version:
                predictions.save_classifier(transaction, collection, method, trained)
    return Prediction(str(trained.labels[best]), float(confidence), reasons)
