"""Stores the names and joins that a namer proposed, as one revision of the topics."""

from collections.abc import Container, Mapping
from dataclasses import replace

import numpy as np

from store.db import changes, collections, runs
from store.db.changes import Changes
from store.topics import placement, storage
from store.topics.algorithms import joining
from store.topics.algorithms.name_checks import assign_names
from store.topics.algorithms.plain_names import general_topic_name, plain_theme_name
from store.topics.algorithms.record import ThemeRecord, TopicRecord
from store.topics.naming.session import Session
from store.topics.naming.topic_names import Proposed
from store.topics.results import Event
from store.topics.revision import Revision, Stored, apply, completed


def store_names(session: Session, proposed: Proposed, new: Container[int]) -> list[Event]:
    """Returns the events. The `new` topics get none for their name."""
    context, seen = session.context, proposed.collection
    with context.exclusive(seen, placement.KIND), context.database.write() as transaction:
        collection = collections.lock_unchanged(transaction, seen)
        stored = Stored(context, transaction, collection)
        proposed = _still_valid(stored, proposed)
        records = _renamed(session, stored.records, proposed)
        for topic, heir in proposed.heirs.items():
            if topic == heir:
                records[topic] = _as_general(stored, topic, proposed.briefs[topic].language)
        renamed = [
            topic
            for topic, record in records.items()
            if record.label != stored.records[topic].label
        ]
        events = [Event(topic, "renamed") for topic in renamed if topic not in new]
        revision = completed(stored, _with_joins(stored, Revision(records, events), proposed.heirs))
        run_id = runs.record(transaction, collection, "name-topics", {"namer": session.name})
        apply(transaction, collection, revision, run_id)
        storage.ask_about_themes_again(
            transaction, collection, [records[topic].theme_id for topic in renamed]
        )
        if proposed.heirs:
            changes.record(transaction, collection, Changes({placement.KIND: []}))
    return revision.events


def _still_valid(stored: Stored, proposed: Proposed) -> Proposed:
    """Leaves out the topics that were corrected, or lost one of their examples, while the model wrote."""
    changed = changes.since(stored.snapshot, stored.collection, proposed.collection.version)
    removed = changed.of(changes.DELETED, changes.TEXT)
    valid = {topic for topic, record in proposed.records.items() if stored.records[topic] == record}
    valid -= {
        topic for topic, brief in proposed.briefs.items() if np.isin(brief.seqs, removed).any()
    }
    heirs = {topic: heir for topic, heir in proposed.heirs.items() if {topic, heir} <= valid}
    names = {
        topic: offered for topic, offered in proposed.names.items() if topic in valid - heirs.keys()
    }
    return replace(proposed, names=names, heirs=heirs)


def _renamed(
    session: Session, records: Mapping[int, TopicRecord], proposed: Proposed
) -> dict[int, TopicRecord]:
    """A topic that got no usable name counts as asked too, so that it is not asked about at every run."""
    choices = {
        topic: [*(proposal.name for proposal in offered), records[topic].label]
        for topic, offered in proposed.names.items()
    }
    taken = [
        records[topic].label for topic in records.keys() - choices.keys() - proposed.heirs.keys()
    ]
    labels, renamed = assign_names(choices, taken), {}
    for topic, offered in proposed.names.items():
        record = replace(
            records[topic], namer=session.name, label=labels.get(topic, f"Topic {topic}")
        )
        if chosen := next(
            (proposal for proposal in offered if proposal.name == record.label), None
        ):
            record = replace(record, is_written=not chosen.is_quoted)
        if chosen and session.namer.is_trusted:
            quoted = sorted({*record.quoted, *proposed.briefs[topic].seqs})
            record = replace(
                record, description=chosen.description or record.description, quoted=quoted
            )
        renamed[topic] = record
    return renamed


def _as_general(stored: Stored, topic: int, language: str) -> TopicRecord:
    """Returns the topic with a plain name, in the theme of the general topics, which is made if there is none."""
    record, others = stored.records[topic], stored.records.values()
    themes = storage.read_themes(stored.snapshot, stored.collection)
    theme_id = next(
        (other.theme_id for other in others if other.is_general and other.theme_id), None
    )
    theme = themes[theme_id] if theme_id else ThemeRecord(1 + max(themes))
    if not theme.is_named:
        plain = replace(theme, label=plain_theme_name(language, is_general=True))
        storage.save_themes(stored.snapshot, stored.collection, [plain])
    tone = joining.general_tone(record)
    labels = assign_names(
        {topic: [general_topic_name(tone, language)]}, (other.label for other in others)
    )
    record = replace(record, theme_id=theme.theme_id, label=labels.get(topic, record.label))
    return replace(record, tone=tone, is_general=True, is_written=True)


def _with_joins(stored: Stored, revision: Revision, heirs: Mapping[int, int]) -> Revision:
    if not heirs:
        return revision
    texts, records = stored.texts, dict(revision.records)
    topics = texts.topics.copy()
    for topic, heir in heirs.items():
        topics[texts.topics == topic] = heir
        if topic != heir:
            records[topic] = replace(stored.records[topic], is_live=False)
    sizes = texts.sizes_of(topics)
    for heir in set(heirs.values()):
        size = sizes.get(heir, 0)
        records[heir] = replace(
            records.get(heir, stored.records[heir]), is_joined=True, named_size=size
        )
    events = [
        *revision.events,
        *(Event(topic, "merged", heir) for topic, heir in heirs.items() if topic != heir),
    ]
    is_moved = topics != texts.topics
    return Revision(records, events, texts.ids[is_moved], topics[is_moved])
