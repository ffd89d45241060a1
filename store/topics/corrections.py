"""People's corrections. Later runs leave a corrected topic its id and its members."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from store.analysis.results import Correction
from store.context import Context
from store.db import changes, collections, corrections, documents, vectors
from store.db.changes import Changes
from store.db.filters import require_topic
from store.db.transaction import Row
from store.errors import StoreError, UsageError
from store.support.arrays import Array, unit
from store.text.storable import storable
from store.topics import history, placement, storage
from store.topics.algorithms.partition import partition
from store.topics.algorithms.record import TopicRecord
from store.topics.algorithms.space import NO_TOPIC, Centres
from store.topics.naming import name_topics
from store.topics.results import Event
from store.topics.revision import Revision, Stored, apply, completed

_TEXTS_TO_SPLIT = 8000  # the rest go to the nearest part
_MAX_PARTS = 100


def _correct(
    context: Context,
    kind: str,
    parameters: dict[str, Any],
    topic_ids: Sequence[int],
    plan: Callable[[Stored], Revision],
) -> Correction:
    """Waits for a running `cluster`, which would otherwise publish over the correction."""
    with context.exclusive(context.current(), placement.KIND):
        return _revise(context, kind, parameters, topic_ids, plan)


def _revise(
    context: Context,
    kind: str,
    parameters: dict[str, Any],
    topic_ids: Sequence[int],
    plan: Callable[[Stored], Revision],
    undone: Row | None = None,
) -> Correction:
    """Plans on a snapshot, since naming may run the model, and again if documents changed meanwhile."""
    while True:
        with context.snapshot() as (snapshot, seen):
            for topic_id in topic_ids:
                require_topic(snapshot, seen, topic_id)
            stored = Stored(context, snapshot, seen)
            revision = completed(stored, plan(stored))
        with context.database.write() as transaction:
            now = collections.lock_unchanged(transaction, seen)
            if changes.any_since(
                transaction, now, seen.version, {changes.DELETED, changes.TEXT, changes.REEMBEDDED}
            ):
                continue
            if undone:
                run_id = corrections.take_back(transaction, now, context.editor, undone)
            else:
                run_id = corrections.begin(
                    transaction,
                    now,
                    context.editor,
                    kind,
                    parameters,
                    *_claims(kind, stored, revision),
                )
            moved = history.record(transaction, stored, revision, run_id)
            themes = storage.read_themes(transaction, now)
            apply(transaction, now, revision, run_id)
            if undone:
                corrections.forget(transaction, now, run_id)
                history.restore_themes(transaction, now, undone, themes)
            else:
                history.record_themes(transaction, now, run_id, themes)
            # A name changes nothing that another result depends on.
            if (undone["kind"] if undone else kind) != "rename-topic":
                aspects = (
                    [changes.CORRECTED, placement.KIND]
                    if len(revision.ids)
                    else [changes.CORRECTED]
                )
                changes.record(transaction, now, Changes({aspect: [] for aspect in aspects}))
            if undone and not revision.records:
                reason = f"{undone['kind']}, which changed nothing because its topics have ended"
                return Correction(undone["kind"], [], 0, reason)
            return Correction(undone["kind"] if undone else kind, list(revision.records), moved)


def _claims(kind: str, stored: Stored, revision: Revision) -> tuple[list[str], list[str]]:
    """What a correction writes, and what it needs."""
    topics = [f"topic {topic}" for topic in revision.records]
    if kind in ("rename-topic", "hide-topic"):
        return [f"{kind} {topic}" for topic in revision.records], topics
    if kind != "move":
        return topics, []
    sources = set(stored.texts.topics[np.isin(stored.texts.ids, revision.ids)].tolist())
    ended = [f"topic {topic}" for topic, record in revision.records.items() if not record.is_live]
    return [*ended, *(f"text {id_}" for id_ in revision.ids)], [
        *topics,
        *(f"topic {topic}" for topic in sources),
    ]


def rename(context: Context, topic_id: int, name: str) -> Correction:
    """A blank name brings back a built-in one."""
    name = " ".join(storable(name)[0].split())

    def plan(stored: Stored) -> Revision:
        for other in stored.records.values():
            if name and other.topic_id != topic_id and other.label.casefold() == name.casefold():
                raise StoreError(
                    "Another topic is already called that.",
                    f"Choose another name, or join them with `store merge-topics {other.topic_id} {topic_id}`.",
                )
        record, event = stored.records[topic_id], Event(topic_id, "renamed")
        if name:
            return Revision({topic_id: replace(record, label=name, is_named=True)}, [event])
        return Revision(
            {topic_id: replace(record, is_named=False, named_size=None)},
            [event],
            reshaped={topic_id},
        )

    correction = _correct(
        context, "rename-topic", {"topic_id": topic_id, "name": name}, [topic_id], plan
    )
    if not name:
        name_topics(context, [topic_id], only=[topic_id])
    return correction


def hide(context: Context, topic_id: int, *, hidden: bool) -> Correction:
    return _correct(
        context,
        "hide-topic",
        {"topic_id": topic_id, "hidden": hidden},
        [topic_id],
        lambda stored: Revision({topic_id: replace(stored.records[topic_id], is_hidden=hidden)}),
    )


def merge(context: Context, kept: int, others: Sequence[int]) -> Correction:
    absorbed = sorted(set(others) - {kept})
    if not absorbed:
        raise UsageError("Name at least two different topics.", "The first keeps its id and label.")

    def plan(stored: Stored) -> Revision:
        if len({stored.records[topic].is_hidden for topic in (kept, *absorbed)}) > 1:
            raise StoreError(
                "One of these topics is hidden.", "Show it first with `store hide-topic ID --undo`."
            )
        return _moving(stored, np.isin(stored.texts.topics, absorbed), kept, absorbed)

    return _correct(
        context, "merge-topics", {"topic_id": kept, "absorbed": absorbed}, [kept, *absorbed], plan
    )


def move(context: Context, document_ids: Sequence[str], target: int) -> Correction:
    """Documents that the model sees as the same share a topic, so their copies move too."""
    if not document_ids:
        raise UsageError("Name at least one document to move.")

    def plan(stored: Stored) -> Revision:
        ids = {
            id_: documents.require(stored.snapshot, stored.collection, id_)["vector_id"]
            for id_ in document_ids
        }
        for id_, vector_id in ids.items():
            if vector_id is None:
                raise StoreError(f"The document '{id_}' has no vector, so it cannot have a topic.")
        if stored.records[target].is_hidden:
            context.progress.message(f"Topic {target} is hidden, so its documents show no topic.")
        topics, is_moved = stored.texts.topics, np.isin(stored.texts.ids, list(ids.values()))
        emptied = np.setdiff1d(topics[is_moved], [NO_TOPIC, target, *np.unique(topics[~is_moved])])
        revision = _moving(stored, is_moved, target, emptied.tolist())
        # A topic that loses an example, or the document that describes it, needs another.
        sources = (
            storage.topics_showing(stored.snapshot, stored.collection, revision.ids)
            - revision.records.keys()
        )
        records = {topic: replace(stored.records[topic], description="") for topic in sources}
        return replace(revision, records={**revision.records, **records}, reshaped=sources)

    return _correct(
        context, "move", {"topic_id": target, "documents": len(document_ids)}, [target], plan
    )


def _moving(stored: Stored, is_moved: Array, target: int, ended: list[int]) -> Revision:
    texts, record = stored.texts, stored.records[target]
    # Its name is to stay, so its new size does not count as growth.
    size = record.named_size and int(texts.weights[is_moved | (texts.topics == target)].sum())
    records = {target: replace(record, is_shaped=True, named_size=size)}
    records |= {topic: replace(stored.records[topic], is_live=False) for topic in ended}
    ids = texts.ids[is_moved]
    return Revision(
        records, [Event(topic, "merged", target) for topic in ended], ids, np.full(len(ids), target)
    )


def split(context: Context, topic_id: int, count: int, *, name_parts: bool) -> Correction:
    """The largest part keeps the id, and a name that a person gave."""
    if count < 2:
        raise UsageError("--into takes 2 or more.")

    def plan(stored: Stored) -> Revision:
        record, texts = stored.records[topic_id], stored.texts
        rows = np.flatnonzero(texts.topics == topic_id)
        if record.is_hidden:
            raise StoreError(
                f"Topic {topic_id} is hidden.",
                f"Show it first with `store hide-topic {topic_id} --undo`.",
            )
        if stored.centres is None or count > min(len(rows), _MAX_PARTS):
            raise StoreError(
                f"Topic {topic_id} has {len(rows):,} different texts, "
                f"so it can have at most {min(len(rows), _MAX_PARTS):,} parts."
            )
        sample = stored.some_of(rows, _TEXTS_TO_SPLIT)
        points = stored.points(texts.ids[sample])
        wording = vectors.texts_of(stored.snapshot, stored.collection, texts.ids[sample], 300)
        # Without what all its texts share, only their differences remain.
        clusters = partition(unit(points - points.mean(axis=0)), wording, "auto", count).clusters
        parts = np.zeros(len(texts.ids), np.int64)
        parts[sample] = clusters
        rest = np.setdiff1d(rows, sample)
        parts[rest] = stored.nearest(
            Centres.fit(stored.centres.space, points, clusters), texts.ids[rest]
        )

        sizes = np.bincount(parts[rows], texts.weights[rows])
        largest_first = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        born = [max(stored.records) + number for number in range(1, len(largest_first))]
        ids = np.zeros(len(sizes), np.int64)
        ids[largest_first] = [topic_id, *born]
        records = {topic_id: replace(record, is_shaped=True, named_size=None)}
        records |= {
            topic: TopicRecord(topic, record.theme_id, is_shaped=True, tone=record.tone)
            for topic in born
        }
        events = [Event(topic, "split", topic_id) for topic in born]
        return Revision(records, events, texts.ids[rows], ids[parts[rows]], set(records))

    correction = _correct(
        context, "split-topic", {"topic_id": topic_id, "into": count}, [topic_id], plan
    )
    if name_parts:
        name_topics(context, correction.topic_ids, only=correction.topic_ids)
    return correction


def undo(context: Context, correction: Row) -> Correction:
    """The caller holds the lease on the topics."""
    parameters = {"run_id": correction["run_id"]}
    return _revise(
        context,
        "undo",
        parameters,
        [],
        lambda stored: history.reversal(stored, correction),
        correction,
    )
