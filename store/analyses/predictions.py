"""`classify`: predicts labels for a text, or for every document that has none."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from store.algorithms import classifier
from store.context import Context
from store.db import collections, runs, statistics, vectors
from store.db.collections import Analysis, Collection
from store.db.transaction import Transaction
from store.encoders import models
from store.errors import EmptyError, StoreError, UsageError, require_choice
from store.results import Classification, Confusion, Prediction, Reason
from store.support.arrays import Array, pack, unpack
from store.text.preparation import is_blank

KIND = "predictions"
_MODEL = "classifier"
_MOST_LABELS = 1000
_MOST_LABELLED = 50_000
_MOST_UNLABELLED = 10_000
_CHARACTERS_READ = 600


@dataclass(frozen=True)
class _Trained:
    model: classifier.Classifier
    labels: Array
    pool_ids: Array
    # For each labelled example: its class, and the class predicted while it was held out.
    classes: Array
    guesses: Array


def classify_all(context: Context, method: str, *, dry_run: bool) -> Classification:
    with runs.exclusive(context, KIND) as run, context.reading() as (snapshot, seen):
        trained = _trained(
            context, snapshot, seen, method, may_store=not dry_run, since=seen.vectors_version
        )
        if not dry_run:
            run.begin("classify", {"method": method})
        pool = vectors.read(snapshot, seen, trained.pool_ids)
        (ids,) = snapshot.integers(
            ["vector_id"],
            "from document_rows where collection_id = %(c)s and label is null and vector_id is not null",
            c=seen.id,
        )
        ids = np.unique(ids)
        guessed: list[tuple[int, str, float]] = []
        with context.progress.task("Predicting", len(ids)) as advance:
            for rows, chunk in vectors.read_chunks(snapshot, seen, ids):
                texts = vectors.texts_of(snapshot, seen, ids[rows], _CHARACTERS_READ)
                classes, confidences, _ = trained.model.predict(chunk, texts, pool)
                guessed += zip(
                    ids[rows].tolist(),
                    trained.labels[classes].tolist(),
                    confidences.tolist(),
                    strict=True,
                )
                advance(len(rows))
        with context.database.write(commit=not dry_run) as transaction:
            transaction.stage(
                "guessed", {"vector_id": "bigint", "label": "text", "confidence": "real"}, guessed
            )
            now = collections.lock_unchanged(transaction, seen)
            collections.clear(transaction, now, "prediction_rows")
            predicted = transaction.execute(
                """insert into prediction_rows select collection_id, seq, g.label, confidence
                   from guessed g join document_rows d using (vector_id)
                   where collection_id = %(c)s and d.label is null""",
                c=now.id,
            )
            statistics.refresh(transaction, now.id, "prediction_rows")
            analysis = Analysis(seen.vectors_version + seen.labels_version, {"method": method}, {})
            collections.save_analysis(transaction, now, KIND, analysis)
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
            Confusion(label, guess, count) for (label, guess), count in mistakes.most_common(10)
        ],
        predicted=predicted,
    )


def classify_text(context: Context, text: str, method: str) -> Prediction:
    if is_blank(text):
        raise UsageError("Give some text to classify.")
    with context.reading() as (snapshot, collection):
        vector = models.embed_texts(context, collection, [text])
        may_store = snapshot.value(
            "select has_table_privilege('analyses', 'insert') and not pg_is_in_recovery()"
        )
        trained = _trained(
            context,
            snapshot,
            collection,
            method,
            may_store=may_store,
            since=collection.rewritten_version,
        )
        pool = vectors.read(snapshot, collection, trained.pool_ids)
        prepared = collection.preparation.lines(text)[:_CHARACTERS_READ]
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
        return Prediction(str(trained.labels[best]), float(confidence), reasons)


def _trained(
    context: Context,
    snapshot: Transaction,
    collection: Collection,
    method: str,
    *,
    may_store: bool,
    since: int,
) -> _Trained:
    """The stored model, if it has seen today's labels and the version `since`; else a new one."""
    require_choice("--method", method, classifier.METHODS)
    kind, facts = f"{_MODEL} {method}", {"labels_version": collection.labels_version}
    last = collections.last_analysis(snapshot, collection, kind)
    if last and last.facts == facts and last.version >= since:
        saved = unpack(collections.analysis_state(snapshot, collection, kind))
        own = [saved.pop(name) for name in ("labels", "pool_ids", "classes", "guesses")]
        weight = float(saved.pop("neighbour_weight"))
        return _Trained(classifier.Classifier(**saved, neighbour_weight=weight), *own)
    with context.progress.task("Learning"):
        trained = _train(snapshot, collection, method)
    if may_store:
        arrays = {
            name: value
            for name, value in (vars(trained) | vars(trained.model)).items()
            if name != "model"
        }
        with context.database.write() as transaction:
            now = collections.lock_unchanged(transaction, collection)
            collections.save_analysis(
                transaction, now, kind, Analysis(collection.version, {}, facts), pack(**arrays)
            )
    return trained


def _train(snapshot: Transaction, collection: Collection, method: str) -> _Trained:
    examples = snapshot.rows(
        """select d.vector_id, label from (
               select distinct vector_id, label from document_rows where collection_id = %(c)s and label is not null
           ) d join vectors v on (v.collection_id, v.vector_id) = (%(c)s, d.vector_id)
           order by input_hash, label limit %(most)s""",
        c=collection.id,
        most=_MOST_LABELLED,
    )
    labels, classes = np.unique([example["label"] for example in examples], return_inverse=True)
    if len(labels) < 2:
        found = (
            f"Every labelled document is '{labels[0]}'"
            if len(labels)
            else "No document has a label"
        )
        raise EmptyError(
            f"{found}, and a classifier needs at least two labels. "
            "Give some with `store ingest --label COLUMN` or `store label ID LABEL`."
        )
    if len(labels) > _MOST_LABELS:
        raise StoreError(
            f"There are {len(labels):,} labels; the limit is {_MOST_LABELS:,}. Check the --label column."
        )
    pool_ids = np.array([example["vector_id"] for example in examples])
    # Folds take each label's texts in turn, and a text with two labels stays in one fold.
    turns = np.argsort(np.argsort(classes, kind="stable"))
    _, first, same_text = np.unique(pool_ids, return_index=True, return_inverse=True)
    if method == "linear":
        others = np.setdiff1d(vectors.in_use(snapshot, collection)[0], pool_ids)
        pool_ids = np.concatenate(
            [pool_ids, others[vectors.hash_order(snapshot, collection, others)[:_MOST_UNLABELLED]]]
        )
    texts = vectors.texts_of(snapshot, collection, pool_ids, _CHARACTERS_READ)
    pool = vectors.read(snapshot, collection, pool_ids)
    model, guesses = classifier.train(pool, texts, classes, turns[first[same_text]], method)
    return _Trained(model, labels, pool_ids, classes, guesses)
