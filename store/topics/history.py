"""Remembers what each correction changed, and works out the revision that takes it back."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
from psycopg.types.json import Jsonb
from sqlalchemy import select

from store.db import changes, corrections, stored_results, tables
from store.db.collections import Collection
from store.db.transaction import Row, Transaction, array
from store.support.arrays import Array
from store.topics import storage
from store.topics.algorithms.record import ThemeRecord, TopicRecord
from store.topics.algorithms.space import NO_TOPIC, Centres
from store.topics.placement import KIND
from store.topics.results import Event
from store.topics.revision import Revision, Stored

_WORDING = ("label", "keywords", "description", "quoted", "named_size", "namer", "is_written")
_DOCUMENT = tables.documents.c


def record(transaction: Transaction, stored: Stored, revision: Revision, run_id: int) -> int:
    """Saves what `revision` will change, and returns how many documents it moves.

    Call it before the revision is applied.
    """
    facts: dict[int, dict[str, Any]] = {}
    wording: dict[str, dict[str, Any]] = {}
    for topic, after in revision.records.items():
        before = stored.records.get(topic, TopicRecord(topic, is_live=False))
        is_renamed_later = (
            topic in revision.reshaped and after.named_size != before.named_size
        )  # by the namer
        changed = {
            key: value
            for key, value in asdict(before).items()
            if value != getattr(after, key)
            or not after.is_live
            or (is_renamed_later and key in _WORDING)
        }
        # A name that a person gave quotes no document, so it goes in `facts`, which deletions keep.
        old_wording = {
            key: changed.pop(key)
            for key in _WORDING
            if key in changed and not (key == "label" and before.is_named)
        }
        facts[topic] = changed | {"had_wording": bool(old_wording)}
        wording[str(topic)] = old_wording
    examples = transaction.rows(
        """select topic_id, array_agg(vector_id order by rank) as ids
           from example_rows join document_rows using (collection_id, seq)
           where collection_id = %(c)s and topic_id = any(%(topics)s) group by 1""",
        c=stored.collection.id,
        topics=list(revision.records),
    )
    shown = {"examples": {row["topic_id"]: row["ids"] for row in examples}}
    # Until the next run, a name may still have the words of a deleted or edited document.
    last_run = stored_results.find(transaction, stored.collection, KIND)
    is_stale = last_run and changes.any_since(
        transaction, stored.collection, last_run.version, {changes.DELETED, changes.TEXT}
    )
    return int(
        transaction.value(
            """insert into corrections
               select %(c)s, %(run)s, %(facts)s, %(wording)s, coalesce(array_agg(d.seq), '{}'),
                      coalesce(array_agg(coalesce(a.topic_id, 0)), '{}'),
                      (select coalesce(max(seq), 0) from document_rows where collection_id = %(c)s),
                      coalesce(array_agg(coalesce(a.score, 0)), '{}')
               from document_rows d left join assignment_rows a using (collection_id, vector_id)
               where d.collection_id = %(c)s and d.vector_id = any(%(ids)s::bigint[])
               returning cardinality(seqs)""",
            c=stored.collection.id,
            run=run_id,
            facts=Jsonb(facts),
            wording=None if is_stale else Jsonb({**wording, **shown}),
            ids=array(revision.ids),
        )
    )


def record_themes(
    transaction: Transaction, collection: Collection, run_id: int, before: dict[int, ThemeRecord]
) -> None:
    """Saves the themes whose names the revision has changed. Call it after the revision is applied."""
    renamed = [
        {"before": asdict(before[id_]), "after": theme.label}
        for id_, theme in storage.read_themes(transaction, collection).items()
        if theme != before.get(id_, theme)
    ]
    transaction.execute(
        "update corrections set wording = wording || %(themes)s where (collection_id, run_id) = (%(c)s, %(run)s)",
        c=collection.id,
        run=run_id,
        themes=Jsonb({"themes": renamed}),
    )


def restore_themes(
    transaction: Transaction, collection: Collection, correction: Row, now: dict[int, ThemeRecord]
) -> None:
    """Gives back the names of those themes that were still as the correction had left them."""
    for saved in (correction["wording"] or {}).get("themes", ()):
        before = ThemeRecord(**saved["before"])
        if (now[before.theme_id].label, now[before.theme_id].is_named) == (
            saved["after"],
            before.is_named,
        ):
            storage.save_themes(transaction, collection, [before])


def reversal(stored: Stored, correction: Row) -> Revision:
    """Returns the revision that undoes a correction.

    Runs and deletions may have happened since, so it restores only what still exists.
    """
    facts = {int(topic): values for topic, values in correction["earlier"].items()}
    target = correction["parameters"]["topic_id"]
    if correction["kind"] == "move" and any(
        later["topic_id"] == target
        for later in corrections.later_of_kind(stored.snapshot, stored.collection, correction)
    ):
        facts[target].pop("is_shaped", None)  # it still has members that a person chose
    ended = [
        topic
        for topic, values in facts.items()
        if values.get("is_live") is False and stored.records[topic].is_live
    ]
    revived = [
        topic
        for topic, values in facts.items()
        if values.get("is_live") and not stored.records[topic].is_live
    ]
    if ended and not stored.records[target].is_live:
        revived.append(target)
    topics, scores = None, np.empty(0)
    if correction["seqs"]:
        topics, scores = _earlier_topics(stored, correction, target, ended, revived)
    present = set(topics.tolist()) if topics is not None else set()
    # A topic that has ended has no theme, so on revival it joins the other topics' theme.
    theme_id = next(
        filter(None, (stored.records[topic_id].theme_id for topic_id in (target, *facts))), None
    )

    staying = [record for record in stored.records.values() if record.topic_id not in ended]
    records, events = {}, [Event(topic, "merged", target) for topic in ended]
    for topic, values in facts.items():
        now = stored.records[topic]
        if topic in ended:
            records[topic] = replace(now, is_live=False)
        elif now.is_live and topics is not None and topic not in present:
            records[topic] = replace(now, is_live=False)
            events.append(Event(topic, "retired"))
        elif now.is_live or (topic in revived and topic in present):
            restored = _restored(
                staying, now, values, (correction["wording"] or {}).get(str(topic))
            )
            records[topic] = replace(restored, is_live=True, theme_id=restored.theme_id or theme_id)
            if not now.is_live:
                events.append(Event(topic, "split", target))
            elif restored.label != now.label:
                events.append(Event(topic, "renamed"))
    is_reshaped = topics is not None
    reshaped = {
        topic
        for topic, record in records.items()
        if record.is_live and (is_reshaped or not record.label)
    }
    if topics is None:
        return Revision(records, events, reshaped=reshaped)
    is_back = ~np.isnan(scores)
    moved = np.flatnonzero(is_back | (topics != stored.texts.topics))
    members = {topic: set(stored.texts.ids[topics == topic].tolist()) for topic in reshaped}
    examples = {
        int(topic): ids
        for topic, ids in (correction["wording"] or {}).get("examples", {}).items()
        if set(ids) <= members.get(int(topic), set())
    }
    return Revision(
        records,
        events,
        stored.texts.ids[moved],
        topics[moved],
        reshaped,
        examples=examples,
        scores=scores[moved],
    )


def _restored(
    staying: list[TopicRecord],
    now: TopicRecord,
    values: dict[str, Any],
    wording: dict[str, Any] | None,
) -> TopicRecord:
    facts = {key: value for key, value in values.items() if key != "had_wording"}
    restored = replace(now, **facts | (wording or {}))
    others = {record.label.casefold() for record in staying if record.topic_id != now.topic_id}
    is_lost = values["had_wording"] and wording is None
    if not restored.is_named and (is_lost or restored.label.casefold() in others):
        return replace(restored, label="", named_size=None)
    return restored


def _earlier_topics(
    stored: Stored, correction: Row, target: int, ended: list[int], revived: list[int]
) -> tuple[Array, Array]:
    """Each text's topic once the correction is undone, and the score that it had there, or else NaN."""
    texts, collection = stored.texts, stored.collection
    topics = np.where(np.isin(texts.topics, ended), target, texts.topics)
    seqs, ids = stored.snapshot.integers(
        select(_DOCUMENT.seq, _DOCUMENT.vector_id).where(
            collection.owns(tables.documents), _DOCUMENT.vector_id.is_not(None)
        )
    )
    rows = np.searchsorted(texts.ids, ids)
    _, saved, current = np.intersect1d(correction["seqs"], seqs, return_indices=True)
    earlier, moved = np.array(correction["topic_ids"])[saved], rows[current]
    # A document that has been edited out of the topic since stays where it is now.
    is_there = topics[moved] == target
    live = [topic for topic, record in stored.records.items() if record.is_live]
    topics[moved[is_there]] = np.where(np.isin(earlier, [*live, *revived]), earlier, NO_TOPIC)[
        is_there
    ]
    scores, is_back = np.full(len(topics), np.nan), is_there & (topics[moved] == earlier)
    if correction["scores"]:
        scores[moved[is_back]] = np.array(correction["scores"])[saved][is_back]

    # Documents that joined a merged topic later go to the part of it that they are nearest to.
    is_later = (topics == target) & ~np.isin(
        np.arange(len(topics)), rows[seqs <= correction["newest_seq"]]
    )
    parts = np.flatnonzero(np.isin(topics, [target, *revived]) & ~is_later)
    if stored.centres and correction["kind"] == "merge-topics" and is_later.any() and len(parts):
        sample = stored.some_of(parts, 4000)
        centres = Centres.fit(
            stored.centres.space, stored.points(texts.ids[sample]), topics[sample]
        )
        topics[is_later] = stored.nearest(centres, texts.ids[is_later])
    return topics, scores
