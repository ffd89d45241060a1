"""`classify`: predicts a label for every document that has none."""

from collections.abc import Set
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from sqlalchemy import exists, func, select

from store.analysis.base import Analysis, Job, Outcome
from store.context import Context
from store.db import changes, collections, statistics, stored_results, tables, vectors
from store.db.changes import Changes
from store.db.collections import Collection
from store.db.stored_results import StoredResult
from store.db.transaction import Transaction, is_among, staging_table
from store.errors import EmptyError, StoreError, require_choice
from store.support.arrays import Array, pack, unpack
from store.support.workers import Threads

if TYPE_CHECKING:  # every write imports this module, and scikit-learn is slow to load
    from store.classify.algorithms.classifier import Classifier

METHODS = ("linear", "nearest")
CHARACTERS_READ = 600  # a text names its subject early, and n-grams are slow to count
_MAX_LABELS = 1000  # a column with more values is more likely ids or free text
# The most texts of each kind to train on, which keeps training under a minute.
_MAX_LABELLED = 50_000
_MAX_UNLABELLED = 10_000
_GUESSES = staging_table(
    "guesses", tables.vectors.c.vector_id, *tables.predictions.c["label", "confidence"]
)


class TooManyLabels(StoreError):
    pass


@dataclass(frozen=True)
class ClassifySettings:
    method: str = "linear"

    def __post_init__(self) -> None:
        require_choice("--method", self.method, METHODS)


@dataclass(frozen=True)
class Trained:
    model: Classifier
    labels: Array
    # The vectors that the model consults as neighbours: the labelled ones, then any unlabelled ones.
    pool_ids: Array
    # For each labelled example: its class, and the class predicted while it was held out.
    classes: Array
    guesses: Array


@dataclass(frozen=True)
class Predicted:
    method: str
    trained: Trained
    # Each unlabelled vector's id, label and confidence.
    guesses: list[tuple[int, str, float]]


class Predictions(Analysis[ClassifySettings, Predicted]):
    kind = "predictions"
    command = "classify"
    settings_type = ClassifySettings
    result_tables = (tables.predictions,)

    def depends_on(self, settings: ClassifySettings) -> Set[str]:
        return changes.CONTENT | {changes.LABEL}

    def check(self, job: Job[ClassifySettings]) -> None:
        require_labels(job.snapshot, job.collection)

    def compute(self, job: Job[ClassifySettings]) -> Outcome[Predicted]:
        snapshot, collection, method = job.snapshot, job.collection, job.settings.method
        # A stored classifier is not reused after texts were added, because they should serve as neighbours.
        is_unchanged = job.continues and not job.changed.has(changes.ADDED)
        trained = load_classifier(snapshot, collection, method) if is_unchanged else None
        trained = trained or train(job.context, snapshot, collection, method)
        pool = trained.model.centred(vectors.read(snapshot, collection, trained.pool_ids))
        row = tables.documents.c
        (ids,) = snapshot.integers(
            select(row.vector_id)
            .where(
                collection.owns(tables.documents), row.label.is_(None), row.vector_id.is_not(None)
            )
            .distinct()
        )
        guesses: list[tuple[int, str, float]] = []

        def predict(model: Classifier, chunk: tuple[Array, Array, list[str]]) -> tuple[Array, ...]:
            rows, embedded, texts = chunk
            return rows, *model.predict(embedded, texts, pool)

        chunks = (
            (rows, embedded, vectors.texts_of(snapshot, collection, ids[rows], CHARACTERS_READ))
            for rows, embedded in vectors.read_chunks(snapshot, collection, ids)
        )
        with job.context.progress.task("Predicting", len(ids)) as advance:
            for rows, classes, confidences, _ in Threads().map(predict, trained.model, chunks):
                guesses += zip(
                    ids[rows].tolist(),
                    trained.labels[classes].tolist(),
                    confidences.tolist(),
                    strict=True,
                )
                advance(len(rows))
        return Outcome(Predicted(method, trained, guesses), {})

    def stage(self, transaction: Transaction, collection: Collection, result: Predicted) -> None:
        transaction.stage(_GUESSES, result.guesses)

    def publish(
        self, transaction: Transaction, collection: Collection, result: Predicted, run_id: int
    ) -> None:
        collections.clear(transaction, collection, tables.predictions)
        transaction.execute(
            """insert into prediction_rows select collection_id, seq, g.label, confidence
               from guesses g join document_rows d using (vector_id)
               where collection_id = %(c)s and d.label is null""",
            c=collection.id,
        )
        statistics.refresh(transaction, collection.id, tables.predictions)
        save_classifier(transaction, collection, result.method, result.trained)

    def follow(
        self,
        transaction: Transaction,
        collection: Collection,
        stored: StoredResult | None,
        changed: Changes,
    ) -> None:
        rewritten = (changes.DELETED, changes.TEXT, changes.VECTOR)
        if not changed.has(*rewritten, changes.LABEL):
            return
        for method in METHODS:
            stored_results.remove(transaction, collection, classifier_kind(method))
        if stored is None:
            return
        rows = tables.predictions
        remove = rows.delete().where(collection.owns(rows))
        transaction.execute(remove.where(is_among(rows.c.seq, changed.of(*rewritten))))
        if len(changed.of_earlier(changes.DELETED, changes.LABEL)):
            is_in_use = exists().where(tables.same(tables.documents, rows, "label"))
            transaction.execute(remove.where(~is_in_use))


PREDICTIONS = Predictions()


def classifier_kind(method: str) -> str:
    return f"classifier {method}"


def load_classifier(
    transaction: Transaction, collection: Collection, method: str
) -> Trained | None:
    """Returns the stored classifier, or None. It is removed when a document is deleted, or a text or label changes."""
    from store.classify.algorithms.classifier import Classifier

    state = stored_results.state(transaction, collection, classifier_kind(method))
    if not state:
        return None
    saved = unpack(state)
    training_arrays = [saved.pop(name) for name in ("labels", "pool_ids", "classes", "guesses")]
    weight = float(saved.pop("neighbour_weight"))
    return Trained(Classifier(**saved, neighbour_weight=weight), *training_arrays)


def save_classifier(
    transaction: Transaction, collection: Collection, method: str, trained: Trained
) -> None:
    arrays = {
        name: value
        for name, value in (vars(trained) | vars(trained.model)).items()
        if name != "model"
    }
    result = StoredResult(collection.version, {}, {})
    stored_results.save(transaction, collection, classifier_kind(method), result, pack(**arrays))


def require_labels(transaction: Transaction, collection: Collection) -> None:
    row = tables.documents.c
    labels = transaction.value(
        select(func.count(row.label.distinct())).where(
            collection.owns(tables.documents), row.vector_id.is_not(None)
        )
    )
    if labels < 2:
        problem = (
            "All labelled documents have the same label" if labels else "No document has a label"
        )
        raise EmptyError(
            f"{problem}, and a classifier needs at least two labels.",
            "Give some with `store ingest --label COLUMN` or `store label ID LABEL`.",
        )
    if labels > _MAX_LABELS:
        raise TooManyLabels(
            f"There are {labels:,} labels; the limit is {_MAX_LABELS:,}.",
            "Check the --label column.",
        )


def train(context: Context, snapshot: Transaction, collection: Collection, method: str) -> Trained:
    from store.classify.algorithms import classifier

    examples = snapshot.rows(
        """select d.vector_id, label from (
               select distinct vector_id, label from document_rows where collection_id = %(c)s and label is not null
           ) d join vectors v on (v.collection_id, v.vector_id) = (%(c)s, d.vector_id)
           order by input_hash, label limit %(limit)s""",
        c=collection.id,
        limit=_MAX_LABELLED,
    )
    labels, classes = np.unique([example["label"] for example in examples], return_inverse=True)
    pool_ids = np.array([example["vector_id"] for example in examples])
    # Cross-validation deals the examples into folds by this rank, which gives each fold a share of every label.
    # All examples with one text get the rank of the first, and so stay in one fold.
    rank_by_class = np.argsort(np.argsort(classes, kind="stable"))
    _, first, same_text = np.unique(pool_ids, return_index=True, return_inverse=True)
    if method == "linear":
        others = np.setdiff1d(vectors.in_use(snapshot, collection)[0], pool_ids)
        pool_ids = np.concatenate(
            [pool_ids, others[vectors.hash_order(snapshot, collection, others)[:_MAX_UNLABELLED]]]
        )
    texts = vectors.texts_of(snapshot, collection, pool_ids, CHARACTERS_READ)
    pool = vectors.read(snapshot, collection, pool_ids)
    with context.progress.task("Learning"):
        model, guesses = classifier.train(
            pool, texts, classes, rank_by_class[first[same_text]], method
        )
    return Trained(model, labels, pool_ids, classes, guesses)
